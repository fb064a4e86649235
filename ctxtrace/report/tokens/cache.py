"""What a lane could have read from the provider's cache, what it read, and what broke the prefix."""

import re
from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.analysis.metrics.cache import SHORTEST_CACHED, Break, Reuse, reuse_at
from ctxtrace.model import Json, Step
from ctxtrace.report.style import fit, hanging

MOST_BREAKS = 3
_STEPS_NAMED = 4
_BLANKS = {"\n": "↵", "\r": "␍", "\t": "→", " ": "·"}
_LEAST_STRANDED = 100
"""Tokens. A break with less behind it costs next to nothing."""


def reuse_json(step: Step) -> dict[str, Json]:
    reusable, broke = reuse_at(step) or (None, None)
    return {
        "reusable": reusable,
        "cache_break": broke
        and {
            "source": broke.was and broke.was.source,
            "section": broke.was and broke.was.name,
            "was": broke.was_text,
            "now": broke.now_text,
            "stranded": broke.stranded,
        },
    }


def cache_lines(lane: Sequence[Step], width: int) -> Iterator[Text]:
    """Nothing for prompts that are too short to be cached."""
    reuses = {
        step: reuse
        for step in lane
        if step.previous and step.previous.total >= SHORTEST_CACHED and (reuse := reuse_at(step))
    }
    if not reuses:
        return
    yield from hanging(Text("Cache   ", "bold"), _summary(reuses), width)
    places: dict[str, dict[Step, Break]] = {}
    for step, (_, broke) in reuses.items():
        if broke and broke.stranded >= _LEAST_STRANDED:
            places.setdefault(_place(broke), {})[step] = broke
    stranded = {place: sum(broke.stranded for broke in breaks.values()) for place, breaks in places.items()}
    for place in sorted(places, key=lambda place: -stranded[place])[:MOST_BREAKS]:
        first = next(iter(places[place].values()))
        text = f"{_steps(list(places[place]))}: {place}, ahead of {stranded[place]:,} unchanged tokens"
        yield from hanging(Text(" " * 8), text, width)
        for side, excerpt in (("was", first.was_text), ("now", first.now_text)):
            if not (first.now and first.now.unstored):
                yield Text.assemble((f"{side:>13} ", "dim"), fit(_spelt(excerpt), width - 14))
    if len(places) > MOST_BREAKS:
        yield Text(f"{'':8}{fit('--format json has the lesser breaks.', width - 8)}", "dim")


def _summary(reuses: dict[Step, Reuse]) -> str:
    reusable, sent = sum(reuse.reusable for reuse in reuses.values()), sum(step.total for step in reuses)
    text = f"{reusable / max(1, sent):.0%} of the tokens could be reused from the step before"
    read = {step: step.reply.usage.cached for step in reuses if step.reply.usage}
    if not any(read.values()):
        return text + ("; no read was reported." if read else ".")
    text += f"; {sum(read.values()) / max(1, sum(step.total for step in read)):.0%} were read."
    missed = [step for step in read if reuses[step].reusable >= max(SHORTEST_CACHED, 2 * read[step] + 1)]
    return f"{text} Under half of the prefix was read at {_steps(missed)}." if missed else text


def _spelt(excerpt: str) -> str:
    """White space may be all that differs, so only a single space between words stays blank."""
    return re.sub(r"[^\S ]|(?<!\S) | (?!\S)", lambda found: _BLANKS.get(found[0], "␣"), excerpt)


def _place(broke: Break) -> str:
    return f"a change in {broke.was.source}" if broke.was else "a change of model"


def _steps(steps: Sequence[Step]) -> str:
    named = ", ".join(str(step.number) for step in steps[:_STEPS_NAMED])
    more = f" and {len(steps) - _STEPS_NAMED:,} more" * (len(steps) > _STEPS_NAMED)
    return f"step{'s' * (len(steps) > 1)} {named}{more}"
