"""Does a tool's data look wrong, though the call succeeded?"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations

from ctxtrace.analysis.events import results_in
from ctxtrace.analysis.tool_failures import is_failure
from ctxtrace.analysis.tool_results import body_of, is_relayed
from ctxtrace.checks.per_block import Group, present
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.checks.subjects import origin_of, tool_of, without_ids
from ctxtrace.model import Block, Json, Source, Step, Trace
from ctxtrace.values.walk import leaves, parsed

_NULL_BY_DESIGN = re.compile(
    r"(?i)error|warning|next|prev|cursor|page|parent|(?:^|[._])(?:notes?|comments?)$"
)
# It opens with a plain character, which lets a search skip ahead. The year stands before it.
_TIME = re.compile(
    r"""-(?<=\d{4}-)\d\d-\d\d[T\ ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?
    (?:(?!(?<=[T\ ]\d\d:\d\d)-)  # 09:00-10:00 is a span
    \ ?\(?(?:(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>0\d|1[0-4]|(?<=[CT].)\d)
        (?::?(?P<minutes>00|30|45))?(?![\d:])
        | (?P<name>(?:Z|UTC|GMT|[A-Z]{1,2}[SDE]T)\b|北京时间)))?""",
    re.VERBOSE,
)
_ZONE_WORDS = re.compile(
    r"""(?i:time[ _]?zone|local\ time|\btz\b|utc|gmt) | \b(?:[ECMP][SD]T|CES?T|[BIJ]ST)\b
    | \b(?:Asia|Europe|America|Australia|Africa)/ | 时区|時區|北京时间|当地时间""",
    re.VERBOSE,
)
_OFFSETS = {"Z": 0, "UTC": 0, "GMT": 0, "北京时间": 480}
_UNSTATED = "unstated"
_Zone = int | str
"""Minutes from UTC, or an abbreviation, which can mean several offsets."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        for step in lane:
            if Source.TOOL_RESULTS in step.sources:
                notes.passed(step)
        _nulls(lane, notes)
        _zones(lane, notes)


def _own_data(block: Block, step: Step) -> bool:
    return block.source is Source.TOOL_RESULTS and not is_relayed(block, step) and not is_failure(block)


def _nulls(lane: Sequence[Step], notes: RuleResults) -> None:
    records: defaultdict[str, list[Block]] = defaultdict(list)
    for step in lane:
        for result in results_in(step.entered):
            if body_of(result).startswith(("{", "[")) and _own_data(result, step):
                records[result.name].append(result)
    odd: dict[Block, list[tuple[str, str]]] = {}
    for results in records.values():
        for block, fault in _odd_nulls(results):
            odd.setdefault(block, []).append(fault)
    groups = present(lane, lambda block, _: [(block.name, odd[block])] if block in odd else []) if odd else {}
    for key, group in groups.items():
        block, faults = group.first
        path, evidence = faults[-1]
        for step in group.steps:
            fields = (name for _, own in group.arrivals.get(step, ()) for name, _ in own)
            notes.found(
                step,
                key,
                Severity.INFO,
                [About("null", f"{without_ids(name)} of {tool_of(block)}") for name in fields],
                section=block.name,
                message=f"{path} is null in a {block.name} result, though the tool otherwise fills it.",
                evidence=evidence,
                hint="See whether the lookup failed. If so, have the tool say that, or the model may guess.",
                blocks=[block],
                quotes=[f'"{path.rpartition(".")[2]}": null'],
            )


def _odd_nulls(results: list[Block]) -> Iterator[tuple[Block, tuple[str, str]]]:
    """For the results of one tool. A field is optional if it is often null."""
    if not any("null" in result.text for result in results):
        return
    filled: Counter[str] = Counter()
    nulls: defaultdict[str, list[Block]] = defaultdict(list)
    usual: dict[str, Json] = {}
    for result in results:
        for path, value in leaves(parsed(body_of(result))):
            if value is None:
                nulls[path].append(result)
            else:
                filled[path] += 1
                usual.setdefault(path, value)
    for path, holders in nulls.items():
        is_rare = len(holders) == 1 or 3 * len(set(holders)) <= len(results)
        if path and is_rare and filled[path] >= 2 * len(holders) and not _NULL_BY_DESIGN.search(path):
            name, value = excerpt(path, 60, end=True), excerpt(str(usual[path]), 40)
            evidence = f"{name}: null, against {filled[path]:,} values such as {value}"
            yield from ((holder, (name, evidence)) for holder in holders)


def _zones(lane: Sequence[Step], notes: RuleResults) -> None:
    groups = present(lane, _times)
    clashes: list[tuple[list[Step], str, list[tuple[Block, str]]]] = []
    for (zone, group), (other_zone, other) in combinations(groups.items(), 2):
        pair = [group.first, other.first]
        if _clash(zone, other_zone) and any(block.source is Source.TOOL_RESULTS for block, _ in pair):
            problem = "with and without a zone" if _UNSTATED in (zone, other_zone) else "in different zones"
            clashes.append((sorted(set(group.steps) & set(other.steps), key=_number), problem, pair))
    if not clashes and _UNSTATED in groups:
        clashes += _from_two_tools(groups[_UNSTATED])
    clashes = [
        (steps, problem, pair)
        for steps, problem, pair in clashes
        if steps and ("different" in problem or not _states_zone(steps[0]))
    ]
    for steps, problem, pair in sorted(clashes, key=lambda clash: clash[0][0].number)[:1]:
        for step in steps:
            notes.found(
                step,
                ("zones",),
                Severity.INFO,
                [About("time zones", origin_of(block)) for block, _ in pair],
                section=pair[1][0].name,
                message=f"The context holds times {problem}.",
                evidence="; ".join(f"{block.name}: {time}" for block, time in pair),
                hint="Give every time in one zone, and say which.",
                blocks=[pair[1][0]],
                quotes=[time for _, time in pair],
            )


def _number(step: Step) -> int:
    return step.number


def _from_two_tools(group: Group[str]) -> Iterator[tuple[list[Step], str, list[tuple[Block, str]]]]:
    """One tool is likely to agree with itself."""
    first = group.first
    if second := next((seen for seen in group.faults.items() if seen[0].name != first[0].name), None):
        wanted = {first[0].key, second[0].key}
        held: set[int] = set()
        steps = []
        for step in group.steps:
            held = (set() if step.appended is None else held) | wanted.intersection(
                b.key for b in step.to_scan
            )
            steps += [step] if held == wanted else []
        yield steps, "from two tools, with no zone stated", [first, second]


def _clash(zone: Hashable, other: Hashable) -> bool:
    return _UNSTATED in (zone, other) or isinstance(zone, int) == isinstance(other, int)


def _states_zone(step: Step) -> bool:
    """The prompt or a tool's definition may say what a bare time means."""
    setup = (block for block in step.blocks if block.source in (Source.SYSTEM, Source.TOOLS, Source.PROFILE))
    return any(_ZONE_WORDS.search(block.text) for block in setup)


def _times(block: Block, step: Step) -> Iterator[tuple[_Zone, str]]:
    is_prompt = block.source is Source.SYSTEM
    if not (is_prompt or block.source is Source.TOOL_RESULTS) or not _TIME.search(block.text):
        return
    if not (is_prompt or _own_data(block, step)):
        return
    zones: dict[_Zone, str] = {}
    for time in _TIME.finditer(block.text):
        zone: _Zone = _OFFSETS.get(time["name"], time["name"] or _UNSTATED)
        if time["sign"]:
            zone = int(f"{time['sign']}1") * (60 * int(time["hours"]) + int(time["minutes"] or 0))
        zones.setdefault(zone, block.text[time.start() - 4 : time.end()])
    if _UNSTATED in zones and (is_prompt or _ZONE_WORDS.search(block.text)):
        del zones[_UNSTATED]
    yield from zones.items()


RULE = Rule(
    "suspect-result",
    "Does a tool's data look wrong?",
    """\
Info when a field is null that the same tool fills at least twice as often. Also when one context holds times
in different zones, times with and without a zone, or times from two tools with no zone stated anywhere.

Such a call looks like a success. The model makes up the missing value, or compares the times as they stand.

Files, a program's output, failed calls, and fields such as `error` and `next_cursor` do not count. An
optional field that is seldom empty, and a journey between two zones, are false alarms.""",
    _judge,
    Severity.INFO,
)
