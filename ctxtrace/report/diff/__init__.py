"""The report of `diff`: a summary of both sides, each change, and each limit that was exceeded."""

import json
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import asdict

from rich.text import Text

from ctxtrace.analysis.diff import Change, Diff
from ctxtrace.analysis.diff.call_ids import id_faults
from ctxtrace.analysis.diff.parameters import ParameterChange
from ctxtrace.model import Json, Source, Step
from ctxtrace.report.check import evidence_lines, gap_lines
from ctxtrace.report.diff.divergence import parting_json, parting_lines
from ctxtrace.report.diff.edits import edit_lines, text_lines
from ctxtrace.report.diff.summary import signed, summary_lines
from ctxtrace.report.show import SHORT_FINGERPRINT, blank_note
from ctxtrace.report.style import (
    consecutive_ranges,
    counted,
    fit,
    hanging,
    plural,
    source_label,
    spaced,
    wrapped,
)
from ctxtrace.values.grouping import grouped
from ctxtrace.workflows.gate import Breach, Gate

_KIND_COLOURS = {"added": "green", "removed": "red", "edited": "yellow", "moved": "cyan"}
_JSON_KEYS = ("kind", "source", "section", "token_delta", "traces", "steps")
_MAX_RANGES = 4
_FINGERPRINT_NOTE = "Their fingerprints differ in form (see show --raw), or in a value that is masked."


def gate_json(gate: Gate) -> dict[str, Json]:
    """The whole JSON report of a diff."""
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
        "accepted": [{"traces": pair.ids, **finding.as_json()} for pair, finding in gate.accepted],
    }


def gate_lines(
    gate: Gate, width: int, colour: bool = False, shown: Container[Hashable] = ()
) -> Iterator[Text]:
    """The whole text report of a diff. It lists the changes only if the gate failed.

    A change whose identity is in `shown` gets only its heading, since an earlier report has its text.
    """
    yield from opening_lines(gate, width)
    if gate.failed:
        for changes in group_repeats(gate.diff.changes):
            if changes[0].identity in shown:
                yield from (Text(), _heading(changes[0], width), Text("  as in an earlier failure", "dim"))
            else:
                yield from (Text(), *group_lines(changes, gate.diff, width, colour))
    elif gate.ok and gate.diff.changes:
        yield Text("✓ Within the limits.", "green")
    for breach in gate.breaches:
        yield from (Text(), *breach_lines(breach, width))
    if gate.gaps:
        yield from (Text(), *gap_lines(gate.gaps, width))


def opening_lines(gate: Gate, width: int) -> Iterator[Text]:
    """What comes before the changes: the two sides, their figures, where they diverge, and the counts."""
    before, after = side_names(gate, width // 2)
    if not (gate.diff.changes or gate.breaches):
        text = f"No differences{scope_phrase(gate)} between {before} and {after}."
        yield from wrapped(text, width, "dim")
        yield from _aside_lines(gate, width)
        if not (gate.limits.only or gate.diff.looked_past) and _fingerprints_differ(gate.diff):
            yield from wrapped(_FINGERPRINT_NOTE, width, "dim")
        return
    yield from hanging(Text("--- ", "red"), before, width, "bold")
    yield from hanging(Text("+++ ", "green"), after, width, "bold")
    yield from (Text(), *spaced([summary_lines(gate, width), divergence_lines(gate, width)]))
    yield from wrapped(change_counts(gate), width, "bold")
    yield from _aside_lines(gate, width)


def _fingerprints_differ(diff: Diff) -> bool:
    """Whether any two paired steps have different fingerprints."""
    step_pairs = (steps for pair in diff.pairs for steps in pair.steps)
    return any(old and new and old.fingerprint != new.fingerprint for old, new in step_pairs)


def _aside_lines(gate: Gate, width: int) -> Iterator[Text]:
    """The differences that are not changes of context: parameters, call ids, and what was passed over."""
    yield from parameter_lines(gate, width)
    for step, fault in (found for pair in gate.diff.pairs for found in id_faults(pair.steps)):
        note = f"Call ids are not compared, but in {step.trace.id}@{step.number} {fault}."
        yield from wrapped(fit(note, 300), width, "yellow")
    if note := passed_over_note(gate):
        yield from wrapped(note, width, "dim")


def passed_over_note(gate: Gate) -> str:
    """How many volatile values the diff ignored, and how many new findings are accepted. Empty for none."""
    notes = []
    if number := gate.diff.looked_past:
        notes.append(f"Looked past {counted(number, 'value')}, such as a clock or a fresh id (see --exact).")
    if number := len(gate.accepted):
        notes.append(f"{counted(number, 'new finding')} {'is' if number == 1 else 'are'} accepted.")
    return " ".join(notes)


def parameter_lines(gate: Gate, width: int, changes: Sequence[ParameterChange] = ()) -> Iterator[Text]:
    """A line for each changed model or parameter, or for those given. Repeats across traces share a line."""
    repeats: dict[str, list[ParameterChange]] = {}
    for change in changes or gate.diff.parameters:
        text = f"{fit(change.name, 60)}: {_parameter_value(change.before)} → {_parameter_value(change.after)}"
        repeats.setdefault(text, []).append(change)
    head = Text("✗ changed ", "bold red") if gate.fails_on_parameters else Text("changed ", "bold yellow")
    for text, (first, *others) in repeats.items():
        if len(gate.diff.pairs) > 1:
            text += f", in {_trace_names(first, len(others), width // 3)}"
        elif not gate.diff.of_steps:
            text += f", in {_step_numbers(first)}"
        yield from hanging(head, text, width)


def _parameter_value(value: Json) -> str:
    """A parameter's value on one line. None is "not set"."""
    if value is None:
        return "not set"
    return fit(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 100)


def divergence_lines(gate: Gate, width: int) -> list[Text]:
    """Where two runs first diverge, if the gate failed and all sources of one pair of runs were compared.

    Empty otherwise: for single steps it would only repeat the changes, and for folders it would bury them.
    """
    diff = gate.diff
    is_two_runs = len(diff.pairs) == 1 and len(diff.pairs[0].steps) > 1
    partings = diff.partings if gate.failed and is_two_runs and not diff.only else ()
    return [line for parting in partings for line in parting_lines(parting, width)]


def side_names(gate: Gate, room: int) -> tuple[str, str]:
    """The names of the two sides, such as "run-1 (12 steps)". Each id is cut to `room` cells."""
    before, after = (_side_name(side.steps, gate.diff.of_steps, room) for side in gate.amounts)
    return before, after


def scope_phrase(gate: Gate) -> str:
    """What a count of changes covers: " in system, tools", " in the context", or "" for everything."""
    only = [source for source in Source if source in gate.limits.only]
    if only:
        return f" in {', '.join(only)}"
    return " in the context" if gate.diff.parameters and not gate.diff.changes else ""


def change_counts(gate: Gate) -> str:
    """The count of distinct changes, such as "3 changes: 1 added, 2 edited"."""
    kinds = Counter[str](change.kind for change, *_ in group_repeats(gate.diff.changes))
    tally = ", ".join(f"{kinds[kind]:,} {kind}" for kind in _KIND_COLOURS if kinds[kind])
    return counted(kinds.total(), "change") + scope_phrase(gate) + (f": {tally}" if tally else "")


def group_repeats(changes: Sequence[Change]) -> list[list[Change]]:
    """Group the changes that are the same in several traces, such as one edit to a shared prompt."""
    repeats = grouped((change.identity or number, change) for number, change in enumerate(changes))
    return list(repeats.values())


def group_lines(group: Sequence[Change], diff: Diff, width: int, colour: bool = False) -> Iterator[Text]:
    """The first change of a group from `group_repeats`, with the traces and the steps that have it."""
    change, *others = group
    head, *body = change_lines(change, width, colour)
    yield head
    if not diff.of_steps:
        traces = f"{_trace_names(change, len(others), width // 3)}, " if len(diff.pairs) > 1 else ""
        note = ", not always with this text" if change.varies else ""
        yield from hanging(Text("  "), f"in {traces}{_step_numbers(change)}{note}", width, "dim")
    yield from body


def breach_lines(breach: Breach, width: int) -> Iterator[Text]:
    """One exceeded limit: its name, the trace, the reason, and the evidence if it is a new finding."""
    trace = breach.pair.ids[1] or breach.pair.ids[0] or ""
    yield Text.assemble((f"✗ {breach.limit}  ", "bold red"), (fit(trace, width - 20), "dim"))
    yield from hanging(Text("  "), breach.message, width)
    if breach.finding:
        yield from evidence_lines(breach.finding, "red", width)


def change_lines(change: Change, width: int, colour: bool = True, excerpt: int = 4) -> Iterator[Text]:
    """One change: a heading, then its text. Of added or removed text, `excerpt` lines are shown."""
    yield _heading(change, width)
    before, after = change.before, change.after
    if change.kind == "edited" and before and after and before.text == after.text:
        old, new = (s.name + (", flagged as an error" if s.block.failed else "") for s in (before, after))
        yield from hanging(Text("  "), f"{old} → {new}", width)
    elif change.kind == "edited" and before and after:
        yield from edit_lines(before.block, after.block, change.volatile, width, colour)
    elif (section := after or before) and change.lone_step:
        label = " ".join(dict.fromkeys((section.source, section.name)))
        yield Text(f"  {fit(f'{label}: {section.text[: 8 * width]}', width - 2)}", "dim")
    elif section and change.kind == "moved":
        yield Text(f"  {fit(section.text, width - 2)}", "dim")
    elif section and (blank := blank_note(section.text)):
        yield Text(f"  {fit(blank, width - 2)}", "dim")
    elif section:
        yield from text_lines("+" if after else "-", section.text, width, excerpt)


def _heading(change: Change, width: int) -> Text:
    """A change's first line: its kind, source and section, then its tokens or where it moved to."""
    head = Text.assemble((f"{change.kind:<8}", f"bold {_KIND_COLOURS[change.kind]}"))
    name = change.section
    note = f"{signed(change.token_delta)} {plural(abs(change.token_delta), 'token')}"
    if change.lone_step:
        if None not in change.traces:
            name = f"{counted(len(change.steps), 'whole step')} of lane {change.lone_step.lane}"
        if len(change.steps) > 1:
            note += " in the first"
    else:
        head += source_label(change.source) + "  "
    if change.kind == "moved":
        note = fit(change.whereabouts, width // 2)
    head.append(fit(name, max(width - head.cell_len - len(note) - 2, 8)), "bold").append(f"  {note}", "dim")
    head.truncate(width, overflow="ellipsis")
    return head


def _side_name(steps: Sequence[Step], is_one_step: bool, room: int) -> str:
    """A side's name: "run-1@3 (3fa9c1d20b7e)", "run-1 (12 steps)" or "4 traces (30 steps)"."""
    traces = list(dict.fromkeys(step.trace for step in steps))
    name = fit(traces[0].id, room) if len(traces) == 1 else counted(len(traces), "trace")
    if is_one_step:
        return f"{name}@{steps[0].number} ({steps[0].fingerprint[:SHORT_FINGERPRINT]})"
    return f"{name} ({counted(len(steps), 'step')})"


def _trace_names(change: Change | ParameterChange, more: int, room: int) -> str:
    """The traces that have a change, such as "old → new (and 2 more traces)"."""
    names = " → ".join(fit(name, room) for name in dict.fromkeys(change.traces) if name is not None)
    return f"{names} (and {counted(more, 'more trace')})" if more else names


def _step_numbers(change: Change | ParameterChange) -> str:
    """The steps that have a change, such as "steps 2-4", or "step 2 → 3" if the sides' numbers differ."""
    before = _ranges([old for old, _ in change.steps if old])
    after = _ranges([new for _, new in change.steps if new])
    numbers = f"{before} → {after}" if before and after and before != after else before or after
    return f"{plural(len(change.steps), 'step')} {numbers}"


def _ranges(numbers: Sequence[int]) -> str:
    """Numbers as ranges, such as "1-3, 7". Of many ranges, only the first few and the last are given."""
    words = [f"{first}-{last}" if first < last else str(first) for first, last in consecutive_ranges(numbers)]
    return ", ".join(words if len(words) <= _MAX_RANGES else [*words[: _MAX_RANGES - 1], "…", words[-1]])
