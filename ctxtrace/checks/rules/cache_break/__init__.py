"""The rule `cache-break`: a change early in the prompt makes the provider bill the rest again.

A break is the first difference from the previous step's prompt.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from ctxtrace.analysis.events import Kind, events_at
from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, Break, reuse_at
from ctxtrace.analysis.metrics.cache_lifetime import HOUR, is_claude, lifetime_after
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, lanes_of, place_of, title_of
from ctxtrace.checks.rules.cache_break.causes import Cause, needless_cause
from ctxtrace.checks.subjects import origin_of
from ctxtrace.model import TURNS, Step, Trace
from ctxtrace.tokens.catalog import is_free

TOKENS = Threshold("tokens", SHORTEST_CACHED, "The tokens that a change must cost to be reported.")
TRIMS = Threshold("trims", 3, "How many calls out of ten must trim the front for a warning.")

QUESTION = "Does a needless change defeat the prompt cache?"
EXPLANATION = f"""\
A warning when {TOKENS.default:,} tokens or more that could have been reused stand after a needless change: a
clock or an id, tools or keys in a new order, or the front of the history trimmed on {TRIMS.default} calls out
of ten. A compaction or another real edit that costs as much is info. Moving a cache marker is no change.

A provider reuses a prompt only up to the first character that differs, and bills the rest in full.

Tokens that the provider reports as read from its cache are not counted, and a log that was rebuilt from a
conversation gives no warning. A change is only info where there was no cache to lose: the pause before it
was longer than an hour or than the entry's lifetime, or Claude's usage shows that caching was never asked
for. So it is for a local model, which bills nothing. An expiry alone is never a finding. If your provider has
no cache, turn the rule off."""

_RECENT_CALLS = 10
"""The number of consecutive calls among which `TRIMS` are counted."""
_QUOTED_CHARS = 30
"""The characters that are quoted on each side of a change."""

_KINDS_AND_HINTS = {
    Cause.VOLATILE: ("clock or id", "Keep it fixed for the run, or move it to the end of the context."),
    Cause.TOOL_ORDER: ("tool order", "Sort the tools by name before each call."),
    Cause.KEY_ORDER: ("key order", "Write keys in a fixed order, and send earlier turns back as they were."),
}


class _Reason(NamedTuple):
    """Why the cache broke. Breaks with an equal reason make one finding."""

    kind: str
    change: str
    """The clause that opens the message."""
    hint: str
    severity: Severity = Severity.INFO
    has_subject: bool = False
    """Whether the changed block is part of the identity. Which one a trim or a shuffle hits varies by run."""


_SLIDING = _Reason(
    "sliding window",
    "The front of the history is trimmed on call after call",
    "Trim more at a time and less often, so that the calls in between share a prefix.",
    Severity.WARNING,
)
_TRIM = _Reason("trim", "The history was trimmed", "That is the price of a trim, so trim seldom.")
_COMPACTION = _Reason("compaction", "The history was compacted", "That is the price of a compaction.")
_MODEL = _Reason("change of model", "The model changed", "Each model has its own cache, so switch seldom.")


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        breaks: dict[Step, tuple[Break, _Reason]] = {}
        recent_trims: list[int] = []
        is_cache_off = _is_cache_off(lane)
        for index, step in enumerate(lane):
            if broke := _costly_break(step, notes):
                reason = _reason(step, broke, notes.limit(TOKENS))
                if reason is _TRIM:
                    recent_trims = [trim for trim in (*recent_trims, index) if index - trim < _RECENT_CALLS]
                    if len(recent_trims) >= notes.limit(TRIMS):
                        reason = _SLIDING
                if reason.severity is Severity.INFO or step.trace.run.origin.exact:
                    if reason.severity is Severity.WARNING and (is_cache_off or _costs_nothing(step)):
                        reason = reason._replace(severity=Severity.INFO)
                    breaks[step] = broke, reason
        has_sliding_window = any(reason.kind == _SLIDING.kind for _, reason in breaks.values())
        for step, (broke, reason) in breaks.items():
            if not (has_sliding_window and reason is _TRIM):
                _report(step, broke, reason, notes)


def _is_cache_off(lane: Sequence[Step]) -> bool:
    """Whether every call was billed by Claude, which caches only on request, and none used the cache."""
    for step in lane:
        usage = step.answer.usage
        if not usage or usage.cached or usage.cache_written or not is_claude(step):
            return False
    return True


def _costs_nothing(step: Step) -> bool:
    """Whether a break at this step adds nothing to the bill: the model is free, or the cache had expired."""
    return step.answer.billing.is_local or is_free(step.model or "") or _has_expired(step)


def _has_expired(step: Step) -> bool:
    """Whether the previous call was too long ago for its prompt to be in a cache. Few last over an hour."""
    if (before := step.previous) is None:
        return False
    return step.call.time - before.call.time > min(HOUR, lifetime_after(before).longest)


def _costly_break(step: Step, notes: RuleResults) -> Break | None:
    """The step's break, if it costs enough tokens to report. Also notes whether the step can be judged."""
    if step.previous is None or step.previous.total < notes.limit(TOKENS) or step.answer.error:
        return None
    reuse, usage = reuse_at(step), step.answer.usage
    was_mostly_cached = usage and 2 * usage.cached > step.previous.total
    if was_mostly_cached or (reuse and step.trace.run.origin.exact):
        notes.passed(step)
    elif reuse is None:
        notes.unknown(step, "the server holds the history")
    else:
        notes.unknown(step, "the log was rebuilt, and may not show the prompt as it was sent")
    return reuse.broke if reuse and reuse.broke and reuse.broke.stranded >= notes.limit(TOKENS) else None


def _reason(step: Step, broke: Break, min_tokens: int) -> _Reason:
    """Classify a break as a change of model, a needless change, a compaction, a trim or another edit."""
    if broke.was is None:
        return _MODEL
    if cause := needless_cause(step, broke, min_tokens):
        kind, hint = _KINDS_AND_HINTS[cause]
        has_subject = cause is not Cause.TOOL_ORDER
        place = f" in {place_of(broke.was)}" if has_subject else ""
        return _Reason(kind, f"{cause.capitalize()}{place} changed", hint, Severity.WARNING, has_subject)
    events = {event.kind for event in events_at(step)}
    if Kind.COMPACTION in events:
        return _COMPACTION
    if Kind.FRONT_TRIMMED in events and broke.was.source in TURNS:
        return _TRIM
    hint = "If that happens often, put what changes after what stays, or make the edits in batches."
    return _Reason("edit", f"{title_of(broke.was)} changed", hint, has_subject=True)


def _report(step: Step, broke: Break, reason: _Reason, notes: RuleResults) -> None:
    notes.found(
        step,
        reason,
        reason.severity,
        [About(reason.kind, origin_of(broke.was) if broke.was and reason.has_subject else "")],
        section=broke.was.name if broke.was else "",
        message=f"{reason.change}, so {broke.stranded:,} unchanged tokens are billed again.",
        evidence=f"{broke.was_text!r} became {broke.now_text!r}",
        hint=reason.hint,
        blocks=[broke.now] if broke.now else [],
        quotes=_differing_words(broke),
    )


def _differing_words(broke: Break) -> list[str]:
    """The new text and the old, around the first character that differs. Empty for a change of model."""
    if not (broke.now and broke.was):
        return []
    same = Prefix.similarity(broke.now.text, broke.was.text)
    start, end = max(0, same - _QUOTED_CHARS), same + _QUOTED_CHARS
    return [broke.now.text[start:end], broke.was.text[start:end]]


RULE = Rule("cache-break", QUESTION, EXPLANATION, _judge, Severity.WARNING, [TOKENS, TRIMS])
