"""The prompt-cache part of `tokens`: what could be reused, what broke the prefix, and what was missed."""

import re
from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, Break, Reuse, reuse_at
from ctxtrace.analysis.metrics.cache_misses import Miss, MissCause, misses_in
from ctxtrace.model import Json, Step
from ctxtrace.report.style import fit, hanging, plural
from ctxtrace.report.tokens.cost import dollars
from ctxtrace.text.listing import first_few
from ctxtrace.values.grouping import grouped

_MAX_CAUSES = 3
_MAX_STEPS_NAMED = 4
_WHITESPACE_SIGNS = {"\n": "↵", "\r": "␍", "\t": "→", " ": "·"}
_MIN_STRANDED = 100
"""Tokens. A break with fewer unchanged tokens after it costs next to nothing, and is not listed."""
MISS_WORDS = {
    MissCause.EXPIRED: "the entry expired",
    MissCause.PREFIX: "the prefix changed",
    MissCause.COMPACTION: "the history was compacted",
    MissCause.MODEL: "the model changed",
    MissCause.PARAMETERS: "the choice of tool or of thinking changed",
    MissCause.UNSEEN: "text that the trace lacks changed",
    MissCause.UNEXPLAINED: "the trace shows no cause",
}


def reuse_json(step: Step) -> dict[str, Json]:
    """The tokens that a step could reuse from the previous one, what broke the prefix, and its miss."""
    reusable, broke = reuse_at(step) or (None, None)
    miss = misses_in(step.trace).get(step)
    return {
        "reusable": reusable,
        "cache_break": _break_json(broke) if broke else None,
        "cache_miss": miss._asdict() if miss else None,
    }


def _break_json(broke: Break) -> Json:
    return {
        "source": broke.was and broke.was.source,
        "section": broke.was and broke.was.name,
        "was": broke.was_text,
        "now": broke.now_text,
        "stranded": broke.stranded,
    }


def cache_lines(lane: Sequence[Step], width: int) -> Iterator[Text]:
    """A lane's cache reuse and its costliest breaks. Nothing if its prompts are too short to cache."""
    cacheable = (step for step in lane if step.previous and step.previous.total >= SHORTEST_CACHED)
    reuses = {step: reuse for step in cacheable if (reuse := reuse_at(step))}
    if not reuses:
        return
    yield from hanging(Text("Cache   ", "bold"), _summary(reuses), width)
    causes: dict[str, dict[Step, Break]] = {}
    for step, (_, broke) in reuses.items():
        if broke and broke.stranded >= _MIN_STRANDED:
            cause = f"a change in {broke.was.source}" if broke.was else "a change of model"
            causes.setdefault(cause, {})[step] = broke
    stranded = {cause: sum(broke.stranded for broke in breaks.values()) for cause, breaks in causes.items()}
    for cause in sorted(causes, key=lambda cause: -stranded[cause])[:_MAX_CAUSES]:
        first = next(iter(causes[cause].values()))
        text = f"{_step_list(list(causes[cause]))}: {cause}, ahead of {stranded[cause]:,} unchanged tokens"
        yield from hanging(Text(" " * 8), text, width)
        if not (first.now and first.now.unstored):
            for side, excerpt in (("was", first.was_text), ("now", first.now_text)):
                yield Text.assemble((f"{side:>13} ", "dim"), fit(_show_whitespace(excerpt), width - 14))
    if len(causes) > _MAX_CAUSES:
        yield Text(f"{'':8}{fit('--format json has the lesser breaks.', width - 8)}", "dim")


def miss_lines(lane: Sequence[Step], width: int) -> Iterator[Text]:
    """A line for each cause of a lane's cache misses, the one that missed most tokens first."""
    misses = misses_in(lane[0].trace)
    by_cause = grouped((misses[step].cause, step) for step in lane if step in misses)
    label = "Misses  "
    for steps in sorted(by_cause.values(), key=lambda steps: -sum(misses[step].tokens for step in steps)):
        text = f"{_step_list(steps)}: {miss_summary([misses[step] for step in steps])}"
        yield from hanging(Text(label, "bold"), text, width)
        label = " " * len(label)


def miss_summary(misses: Sequence[Miss]) -> str:
    """Misses of one cause in words: "the entry expired after 12 min; 9,000 tokens, $0.0311 extra"."""
    text = MISS_WORDS[misses[0].cause]
    if misses[0].cause is MissCause.EXPIRED:
        pauses = sorted(miss.pause or 0 for miss in misses)
        text += " after " + " to ".join(dict.fromkeys(map(_duration, (pauses[0], pauses[-1]))))
    text += f"; {sum(miss.tokens for miss in misses):,} tokens"
    costs = [miss.cost for miss in misses if miss.cost is not None]
    return f"{text}, {dollars(sum(costs))} extra" if len(costs) == len(misses) else text


def _duration(seconds: float) -> str:
    """A pause such as "12 min" or "10.5 h"."""
    minutes = seconds / 60
    return f"{minutes:.0f} min" if minutes < 100 else f"{minutes / 60:,.1f} h"


def _summary(reuses: dict[Step, Reuse]) -> str:
    """The share of tokens that could be reused, and the share that was read from the cache."""
    reusable, sent = sum(reuse.reusable for reuse in reuses.values()), sum(step.total for step in reuses)
    text = f"{reusable / max(1, sent):.0%} of the tokens could be reused from the step before"
    read = {step: step.answer.usage.cached for step in reuses if step.answer.usage}
    if not any(read.values()):
        return text + ("; no read was reported." if read else ".")
    return f"{text}; {sum(read.values()) / max(1, sum(step.total for step in read)):.0%} were read."


def _show_whitespace(excerpt: str) -> str:
    """The excerpt with signs for white space, which may be the change. One space between words stays."""
    return re.sub(r"[^\S ]|(?<!\S) | (?!\S)", lambda match: _WHITESPACE_SIGNS.get(match[0], "␣"), excerpt)


def _step_list(steps: Sequence[Step]) -> str:
    """A short list of step numbers, such as "steps 2, 3, 5, 8 and 4 more"."""
    named = first_few([str(step.number) for step in steps], _MAX_STEPS_NAMED)
    return f"{plural(len(steps), 'step')} {named}"
