"""Does a needless change defeat the prompt cache?"""

from collections.abc import Sequence
from typing import NamedTuple

from ctxtrace.analysis.events import Kind, events_at
from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, Break, reuse_at
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, lanes_of, place_of, subject_of
from ctxtrace.checks.rules.cache_break.causes import Cause, needless_cause
from ctxtrace.checks.subjects import origin_of
from ctxtrace.model import TURNS, Step, Trace

TOKENS = Threshold("tokens", SHORTEST_CACHED, "The tokens that a change must cost to be reported.")
TRIMS = Threshold("trims", 3, "How many calls out of ten must trim the front for a warning.")
_CALLS = 10
_QUOTED = 30
"""Characters on each side of a change."""

_EDIT = "edit"
_KINDS = {Cause.VOLATILE: "clock or id", Cause.TOOL_ORDER: "tool order", Cause.KEY_ORDER: "key order"}
_HINTS = {
    Cause.VOLATILE: "Keep it fixed for the run, or move it to the end of the context.",
    Cause.TOOL_ORDER: "Sort the tools by name before each call.",
    Cause.KEY_ORDER: "Write keys in a fixed order, and send earlier turns back as they were.",
}


class _Reason(NamedTuple):
    kind: str
    severity: Severity
    change: str
    hint: str


_SLIDING = _Reason(
    "sliding window",
    Severity.WARNING,
    "The front of the history is trimmed on call after call",
    "Trim more at a time and less often, so that the calls in between share a prefix.",
)
_TRIM = _Reason(
    "trim", Severity.INFO, "The history was trimmed", "That is the price of a trim, so trim seldom."
)
_COMPACTION = _Reason(
    "compaction", Severity.INFO, "The history was compacted", "That is the price of a compaction."
)
_MODEL = _Reason(
    "change of model", Severity.INFO, "The model changed", "Each model has its own cache, so switch seldom."
)


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        breaks: dict[Step, tuple[Break, _Reason]] = {}
        trims: list[int] = []
        for at, step in enumerate(lane):
            if broke := _costly_break(step, notes):
                reason = _reason(step, broke, notes.limit(TOKENS))
                if reason is _TRIM:
                    trims = [*(earlier for earlier in trims if at - earlier < _CALLS), at]
                    reason = _SLIDING if len(trims) >= notes.limit(TRIMS) else reason
                if reason.severity is Severity.INFO or step.trace.run.origin.exact:
                    breaks[step] = broke, reason
        slides = any(reason is _SLIDING for _, reason in breaks.values())
        for step, (broke, reason) in breaks.items():
            if not (slides and reason is _TRIM):
                _report(step, broke, reason, notes)


def _costly_break(step: Step, notes: RuleResults) -> Break | None:
    """Also notes whether the step can be judged."""
    if step.previous is None or step.previous.total < notes.limit(TOKENS) or step.reply.error:
        return None
    reuse, usage = reuse_at(step), step.reply.usage
    if usage and 2 * usage.cached > step.previous.total:
        notes.passed(step)
    elif reuse is None:
        notes.unknown(step, "the server holds the history")
    elif not step.trace.run.origin.exact:
        notes.unknown(step, "the log was rebuilt, and may not show the prompt as it was sent")
    else:
        notes.passed(step)
    return reuse.broke if reuse and reuse.broke and reuse.broke.stranded >= notes.limit(TOKENS) else None


def _reason(step: Step, broke: Break, least: int) -> _Reason:
    if broke.was is None:
        return _MODEL
    if cause := needless_cause(step, broke, least):
        place = "" if cause is Cause.TOOL_ORDER else f" in {place_of(broke.was)}"
        return _Reason(_KINDS[cause], Severity.WARNING, f"{cause.capitalize()}{place} changed", _HINTS[cause])
    kinds = {event.kind for event in events_at(step)}
    if Kind.COMPACTION in kinds:
        return _COMPACTION
    if Kind.FRONT_TRIMMED in kinds and broke.was.source in TURNS:
        return _TRIM
    return _Reason(
        _EDIT,
        Severity.INFO,
        f"{subject_of(broke.was)} changed",
        "If that happens often, put what changes after what stays, or make the edits in batches.",
    )


def _report(step: Step, broke: Break, reason: _Reason, notes: RuleResults) -> None:
    # Which block a trim or a shuffle of tools happens to hit first differs from run to run.
    has_place = reason.kind in (_KINDS[Cause.VOLATILE], _KINDS[Cause.KEY_ORDER], _EDIT)
    notes.found(
        step,
        reason,
        reason.severity,
        [About(reason.kind, origin_of(broke.was) if broke.was and has_place else "")],
        section=broke.was.name if broke.was else "",
        message=f"{reason.change}, so {broke.stranded:,} unchanged tokens are billed again.",
        evidence=f"{broke.was_text!r} became {broke.now_text!r}",
        hint=reason.hint,
        blocks=[broke.now] if broke.now else [],
        quotes=_differing_words(broke),
    )


def _differing_words(broke: Break) -> list[str]:
    """The new text and the old, round the first character that differs."""
    from rapidfuzz.distance import Prefix

    if not (broke.now and broke.was):
        return []
    at = Prefix.similarity(broke.now.text, broke.was.text)
    return [block.text[max(0, at - _QUOTED) : at + _QUOTED] for block in (broke.now, broke.was)]


RULE = Rule(
    "cache-break",
    "Does a needless change defeat the prompt cache?",
    f"""\
A warning when {TOKENS.default:,} tokens or more that could have been reused stand after a needless change: a
clock or an id, tools or keys in a new order, or the front of the history trimmed on {TRIMS.default} calls out
of ten. A compaction or another real edit that costs as much is info. Moving a cache marker is no change.

A provider reuses a prompt only up to the first character that differs, and bills the rest in full.

Tokens that the provider reports as read from its cache are not counted, and a log that was rebuilt from a
conversation gives no warning. If your provider has no cache, or calls are too far apart for one, turn the
rule off.""",
    _judge,
    Severity.WARNING,
    [TOKENS, TRIMS],
)
