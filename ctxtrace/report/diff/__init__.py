"""A diff as text and as JSON."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict

from rich.text import Text

from ctxtrace.analysis.diff import Change, Diff
from ctxtrace.analysis.diff.parameters import ParameterChange
from ctxtrace.model import Json, Source, Step
from ctxtrace.report.check import gap_lines
from ctxtrace.report.diff.divergence import parting_json, parting_lines
from ctxtrace.report.diff.edits import edit_lines, text_lines
from ctxtrace.report.diff.summary import signed, summary_lines
from ctxtrace.report.style import counted, fit, hanging, source_label, wrap
from ctxtrace.workflows.gate import Breach, Gate

_KINDS = {"added": "green", "removed": "red", "edited": "yellow", "moved": "cyan"}
_JSON_KEYS = ("kind", "source", "section", "token_delta", "traces", "steps")
_MOST_SPANS = 4
_OTHER_FORM = "Their fingerprints differ in form (see show --raw), or in a value that is masked."


def gate_json(gate: Gate) -> dict[str, Json]:
    return {
        "format": 1,
        "identical": gate.diff.identical,
        "changes": [{key: getattr(change, key) for key in _JSON_KEYS} for change in gate.diff.changes],
        "partings": list(map(parting_json, gate.diff.partings)),
        "parameters": list(map(asdict, gate.diff.parameters)),
        "looked_past": gate.diff.looked_past,
        "incomplete": list(gate.gaps),
        "ok": gate.ok,
        "breaches": [
            {"limit": each.limit, "traces": each.pair.ids, "message": each.message} for each in gate.breaches
        ],
    }


def gate_lines(gate: Gate, width: int, colour: bool = False) -> Iterator[Text]:
    yield from opening_lines(gate, width)
    if gate.failed:
        for changes in told_once(gate.diff.changes):
            yield from (Text(), *repeated_lines(changes, gate.diff, width, colour))
    elif gate.ok and gate.diff.changes:
        yield Text("✓ Within the limits.", "green")
    for breach in gate.breaches:
        yield from (Text(), *breach_lines(breach, width))
    if gate.gaps:
        yield from (Text(), *gap_lines(gate.gaps, width))


def opening_lines(gate: Gate, width: int) -> Iterator[Text]:
    result = gate.diff
    before, after = sides_of(gate, width // 2)
    if not (result.changes or gate.breaches):
        yield from hanging(
            Text(), f"No differences{scope_of(gate)} between {before} and {after}.", width, "dim"
        )
        yield from _aside_lines(gate, width)
        rows = () if gate.policy.only else (row for pair in result.pairs for row in pair.steps)
        if not result.looked_past and any(
            old and new and old.fingerprint != new.fingerprint for old, new in rows
        ):
            yield from hanging(Text(), _OTHER_FORM, width, "dim")
        return
    yield from hanging(Text("--- ", "red"), before, width, "bold")
    yield from hanging(Text("+++ ", "green"), after, width, "bold")
    yield from (Text(), *summary_lines(gate, width), Text())
    if story := story_of(gate, width):
        yield from (*story, Text())
    yield from hanging(Text(), tally_of(gate), width, "bold")
    yield from _aside_lines(gate, width)


def _aside_lines(gate: Gate, width: int) -> Iterator[Text]:
    """What differs beside the changes: the parameters, and the values that were looked past."""
    yield from parameter_lines(gate, width)
    if note := looked_past_note(gate):
        yield from hanging(Text(), note, width, "dim")


def looked_past_note(gate: Gate) -> str:
    if not (number := gate.diff.looked_past):
        return ""
    return f"Looked past {counted(number, 'value')}, such as a clock or a fresh id (see --exact)."


def parameter_lines(
    gate: Gate, width: int, changes: Sequence[ParameterChange] | None = None
) -> Iterator[Text]:
    """A line for each changed model or parameter, or for the given ones. One in many traces is told once."""
    repeats: dict[str, list[ParameterChange]] = {}
    for change in gate.diff.parameters if changes is None else changes:
        said = f"{fit(change.name, 60)}: {_setting(change.before)} → {_setting(change.after)}"
        repeats.setdefault(said, []).append(change)
    head = Text("✗ changed ", "bold red") if gate.fails_on_parameters else Text("changed ", "bold yellow")
    for said, (first, *others) in repeats.items():
        if len(gate.diff.pairs) > 1:
            said += f", in {_traces(first, len(others), width // 3)}"
        elif not gate.diff.of_steps:
            said += f", in {_steps(first)}"
        yield from hanging(head, said, width)


def _setting(value: Json) -> str:
    if value is None:
        return "not set"
    return fit(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 100)


def story_of(gate: Gate, width: int) -> list[Text]:
    """Where two runs part. Of single steps it would only repeat the changes, and of folders bury them."""
    result = gate.diff
    is_worth_telling = gate.failed and len(result.pairs) == 1 and len(result.pairs[0].steps) > 1
    partings = result.partings if is_worth_telling and not result.only else ()
    return [line for parting in partings for line in parting_lines(parting, width)]


def sides_of(gate: Gate, room: int) -> tuple[str, str]:
    before, after = (_describe(side.steps, gate.diff.of_steps, room) for side in gate.amounts)
    return before, after


def scope_of(gate: Gate) -> str:
    only = [source for source in Source if source in gate.policy.only]
    if only:
        return f" in {', '.join(only)}"
    return " in the context" if gate.diff.parameters and not gate.diff.changes else ""


def tally_of(gate: Gate) -> str:
    kinds = Counter[str](change.kind for change, *_ in told_once(gate.diff.changes))
    tally = ", ".join(f"{kinds[kind]:,} {kind}" for kind in _KINDS if kinds[kind])
    return counted(kinds.total(), "change") + scope_of(gate) + f": {tally}" * bool(tally)


def told_once(changes: Sequence[Change]) -> list[list[Change]]:
    """One edit to a shared prompt shows in every trace of a folder."""
    repeats: dict[Hashable, list[Change]] = {}
    for number, change in enumerate(changes):
        repeats.setdefault(change.identity or number, []).append(change)
    return list(repeats.values())


def repeated_lines(
    changes: Sequence[Change], result: Diff, width: int, colour: bool = False
) -> Iterator[Text]:
    """One change, and the traces and the steps that have it."""
    change, *others = changes
    head, *body = change_lines(change, width, colour)
    yield head
    if not result.of_steps:
        traces = f"{_traces(change, len(others), width // 3)}, " if len(result.pairs) > 1 else ""
        note = ", not always with this text" * change.varies
        yield from hanging(Text("  "), f"in {traces}{_steps(change)}{note}", width, "dim")
    yield from body


def breach_lines(breach: Breach, width: int) -> Iterator[Text]:
    trace = breach.pair.ids[1] or breach.pair.ids[0] or ""
    yield Text.assemble((f"✗ {breach.limit}  ", "bold red"), (fit(trace, width - 20), "dim"))
    yield from hanging(Text("  "), breach.message, width)
    if breach.finding and breach.finding.evidence:
        yield from (Text.assemble(("  │ ", "red"), line) for line in wrap(breach.finding.evidence, width - 4))


def change_lines(change: Change, width: int, colour: bool = True, excerpt: int = 4) -> Iterator[Text]:
    """A heading, then the text that changed. It leaves out which traces and steps."""
    yield _heading(change, width)
    before, after = change.before, change.after
    if change.kind == "edited" and before and after and before.text == after.text:
        old, new = (each.name + ", flagged as an error" * each.block.failed for each in (before, after))
        yield from hanging(Text("  "), f"{old} → {new}", width)
    elif change.kind == "edited" and before and after:
        yield from edit_lines(before.block, after.block, change.mask, width, colour)
    elif (section := after or before) and change.lone_step:
        label = " ".join(dict.fromkeys((section.source, section.name)))
        yield Text(f"  {fit(f'{label}: {section.text[: 8 * width]}', width - 2)}", "dim")
    elif section and change.kind == "moved":
        yield Text(f"  {fit(section.text, width - 2)}", "dim")
    elif section:
        yield from text_lines("+" if after else "-", section.text, width, excerpt)


def _heading(change: Change, width: int) -> Text:
    head = Text.assemble((f"{change.kind:<8}", f"bold {_KINDS[change.kind]}"))
    name, figure = (
        change.section,
        f"{signed(change.token_delta)} token{'s' * (abs(change.token_delta) != 1)}",
    )
    if change.lone_step:
        if None not in change.traces:
            name = f"{counted(len(change.steps), 'whole step')} of lane {change.lone_step.lane}"
        figure += " in the first" * (len(change.steps) > 1)
    else:
        head += source_label(change.source) + "  "
    if change.kind == "moved":
        figure = fit(change.whereabouts, width // 2)
    head.append(fit(name, max(width - head.cell_len - len(figure) - 2, 8)), "bold").append(
        f"  {figure}", "dim"
    )
    head.truncate(width, overflow="ellipsis")
    return head


def _describe(steps: Sequence[Step], of_steps: bool, room: int) -> str:
    traces = list(dict.fromkeys(step.trace for step in steps))
    name = fit(traces[0].id, room) if len(traces) == 1 else counted(len(traces), "trace")
    if of_steps:
        from ctxtrace.report.show import SHORT_FINGERPRINT

        return f"{name}@{steps[0].number} ({steps[0].fingerprint[:SHORT_FINGERPRINT]})"
    return f"{name} ({counted(len(steps), 'step')})"


def _traces(change: Change | ParameterChange, more: int, room: int) -> str:
    names = " → ".join(fit(name, room) for name in dict.fromkeys(change.traces) if name is not None)
    return names + f" (and {counted(more, 'more trace')})" * bool(more)


def _steps(change: Change | ParameterChange) -> str:
    before, after = (_spans([number for pair in change.steps if (number := pair[side])]) for side in (0, 1))
    numbers = f"{before} → {after}" if before and after and before != after else before or after
    return f"step{'s' * (len(change.steps) > 1)} {numbers}"


def _spans(numbers: Sequence[int]) -> str:
    spans: list[tuple[int, int]] = []
    for number in sorted(numbers):
        spans.append((spans.pop()[0] if spans and spans[-1][1] == number - 1 else number, number))
    words = [f"{first}-{last}" if first < last else str(first) for first, last in spans]
    return ", ".join(words if len(words) <= _MOST_SPANS else [*words[: _MOST_SPANS - 1], "…", words[-1]])
