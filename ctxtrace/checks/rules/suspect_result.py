"""The rule `suspect-result`: a call succeeded, but its data has an odd null or times in mixed zones."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ctxtrace.analysis.events import results_in
from ctxtrace.analysis.tool_failures import is_failure
from ctxtrace.analysis.tool_results import body_of, has_results, is_relayed
from ctxtrace.checks.per_block import Group, faults_by_key
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.checks.subjects import origin_of, tool_of, without_ids
from ctxtrace.model import Block, Json, Source, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.traces.tally import tallies
from ctxtrace.values.walk import leaves, parsed

QUESTION = "Does a tool's data look wrong?"
EXPLANATION = """\
Info when a field is null that the same tool fills at least twice as often. Also when one context holds times
in different zones, times with and without a zone, or times from two tools with no zone stated anywhere.

Such a call looks like a success. The model makes up the missing value, or compares the times as they stand.

Files, a program's output, failed calls, and fields such as `error` and `next_cursor` do not count. An
optional field that is seldom empty, and a journey between two zones, are false alarms."""

_NULL_BY_DESIGN = lazy_pattern(
    r"(?i)error|warning|next|prev|cursor|page|parent|(?:^|[._])(?:notes?|comments?)$"
)
"""The path of a field that is often null on purpose, such as `error` or `next_cursor`."""
_TIME = lazy_pattern(
    r"""-(?<=\d{4}-)\d\d-\d\d[T\ ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?
    (?:(?!(?<=[T\ ]\d\d:\d\d)-)  # 09:00-10:00 is a span
    \ ?\(?(?:(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>0\d|1[0-4]|(?<=[CT].)\d)
        (?::?(?P<minutes>00|30|45))?(?![\d:])
        | (?P<name>(?:Z|UTC|GMT|[A-Z]{1,2}[SDE]T)\b|北京时间)))?""",
    re.VERBOSE,
)
"""A date and a time, with its zone if it has one, as in "2025-03-01T17:00:00+08:00" or "... 09:00 EST".

The match starts after the year, since a pattern that opens with a plain character is faster to search for.
"""
_ZONE_WORDS = lazy_pattern(
    r"""(?i:time[ _]?zone|local\ time|\btz\b|utc|gmt) | \b(?:[ECMP][SD]T|CES?T|[BIJ]ST)\b
    | \b(?:Asia|Europe|America|Australia|Africa)/ | 时区|時區|北京时间|当地时间""",
    re.VERBOSE,
)
"""Words that say which zone is meant, such as "timezone", "UTC" or "Asia/Tokyo"."""
_OFFSETS = {"Z": 0, "UTC": 0, "GMT": 0, "北京时间": 480}
"""Minutes from UTC, for the names that mean only one offset."""
_UNSTATED = "unstated"
"""The zone of a time that gives none."""
_DIFFERENT = "in different zones"
_Zone = int | str
"""Minutes from UTC, or an abbreviation, which can mean several offsets."""


class _Clash(NamedTuple):
    """Two times that cannot safely be compared."""

    steps: list[Step]
    """The steps whose context holds both."""
    problem: str
    """The words that complete "The context holds times"."""
    times: list[tuple[Block, str]]


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        notes.passed(*(step for step in lane if has_results(step)))
        _judge_nulls(lane, notes)
        _judge_zones(lane, notes)


def _is_tool_data(block: Block, step: Step) -> bool:
    """Whether a block is a tool's own data, and not a file, a program's output or an error."""
    return block.source is Source.TOOL_RESULTS and not is_relayed(block, step) and not is_failure(block)


def _judge_nulls(lane: Sequence[Step], notes: RuleResults) -> None:
    """Report the odd nulls in a lane's JSON results, as one finding for each tool."""
    by_tool: defaultdict[str, list[Block]] = defaultdict(list)
    for step in lane:
        for result in results_in(step.entered):
            if body_of(result).startswith(("{", "[")) and _is_tool_data(result, step):
                by_tool[result.name].append(result)
    odd: dict[Block, list[tuple[str, str]]] = {}
    for results in by_tool.values():
        for block, path, evidence in _odd_nulls(results):
            odd.setdefault(block, []).append((path, evidence))
    if not odd:
        return
    groups = faults_by_key(lane, lambda block, _: [(block.name, odd[block])] if block in odd else [])
    for key, group in groups.items():
        block, first_nulls = group.first
        path, evidence = first_nulls[-1]
        for step in group.steps:
            fields = (name for _, nulls in group.arrivals.get(step, ()) for name, _ in nulls)
            notes.found(
                step,
                key,
                Severity.INFO,
                [About("null", f"{without_ids(name)} of {tool_of(block)}") for name in fields],
                message=f"{path} is null in a {block.name} result, though the tool otherwise fills it.",
                evidence=evidence,
                hint="See whether the lookup failed. If so, have the tool say that, or the model may guess.",
                blocks=[block],
                quotes=[f'"{path.rpartition(".")[2]}": null'],
            )


def _odd_nulls(results: list[Block]) -> Iterator[tuple[Block, str, str]]:
    """Each null in one tool's results whose field is usually filled: the result, the path and the evidence.

    The field must be filled twice as often as it is null, and be null only once or in at most a third of the
    results. Prices of 5, 6, null and 7 have an odd null. With 5, null, 6 and null the price is optional.
    """
    if not any("null" in result.text for result in results):
        return
    filled: defaultdict[str, list[Json]] = defaultdict(list)
    nulls: defaultdict[str, list[Block]] = defaultdict(list)
    for result in results:
        for path, value in leaves(parsed(body_of(result))):
            if value is None:
                nulls[path].append(result)
            else:
                filled[path].append(value)
    for path, holders in nulls.items():
        is_rare = len(holders) == 1 or 3 * len(set(holders)) <= len(results)
        if path and is_rare and len(filled[path]) >= 2 * len(holders) and not _NULL_BY_DESIGN.search(path):
            name, example = excerpt(path, 60, end=True), excerpt(str(filled[path][0]), 40)
            evidence = f"{name}: null, against {len(filled[path]):,} values such as {example}"
            yield from ((holder, name, evidence) for holder in holders)


def _judge_zones(lane: Sequence[Step], notes: RuleResults) -> None:
    """Report a lane's earliest clash of time zones. A prompt that states a zone excuses times without one."""
    by_zone = faults_by_key(lane, _times_by_zone)
    clashes = list(_between_zones(by_zone))
    if not clashes and _UNSTATED in by_zone:
        clashes += _between_tools(lane, by_zone[_UNSTATED])
    clashes = [clash for clash in clashes if clash.steps]
    clashes = [clash for clash in clashes if clash.problem == _DIFFERENT or not _states_zone(clash.steps[0])]
    if not clashes:
        return
    steps, problem, times = min(clashes, key=lambda clash: clash.steps[0].number)
    for step in steps:
        notes.found(
            step,
            ("zones",),  # a tuple, so that it cannot be a tool's name
            Severity.INFO,
            [About("time zones", origin_of(block)) for block, _ in times],
            message=f"The context holds times {problem}.",
            evidence="; ".join(f"{block.name}: {time}" for block, time in times),
            hint="Give every time in one zone, and say which.",
            blocks=[times[1][0]],
            quotes=[time for _, time in times],
        )


def _between_zones(by_zone: dict[_Zone, Group[str]]) -> Iterator[_Clash]:
    """A clash for each two zones, if a tool gave either. "EST" and "-05:00" may agree, so they have none."""
    for (zone, group), (other_zone, other) in combinations(by_zone.items(), 2):
        times = [group.first, other.first]
        is_unstated = _UNSTATED in (zone, other_zone)
        are_comparable = is_unstated or isinstance(zone, int) == isinstance(other_zone, int)
        if are_comparable and any(block.source is Source.TOOL_RESULTS for block, _ in times):
            steps = sorted(set(group.steps) & set(other.steps), key=lambda step: step.number)
            yield _Clash(steps, "with and without a zone" if is_unstated else _DIFFERENT, times)


def _between_tools(lane: Sequence[Step], unstated: Group[str]) -> Iterator[_Clash]:
    """The clash, if any, of two tools' times that have no zone. One tool is likely to agree with itself."""
    first = unstated.first
    if second := next((time for time in unstated.faults.items() if time[0].name != first[0].name), None):
        contexts = tallies(lane, set[int], lambda keys, block, _: keys.add(block.key))
        steps = [step for step, keys in contexts if {first[0].key, second[0].key} <= keys]
        yield _Clash(steps, "from two tools, with no zone stated", [first, second])


def _states_zone(step: Step) -> bool:
    """Whether the system prompt, the profile or a tool's definition mentions a time zone."""
    setup = (block for block in step.blocks if block.source in (Source.SYSTEM, Source.TOOLS, Source.PROFILE))
    return any(_ZONE_WORDS.search(block.text) for block in setup)


def _times_by_zone(block: Block, step: Step) -> Iterator[tuple[_Zone, str]]:
    """Each zone in a system prompt or a tool's data, with the first time that is given in it.

    A time without a zone counts only in a result that mentions no zone anywhere.
    """
    is_prompt = block.source is Source.SYSTEM
    has_time = (is_prompt or block.source is Source.TOOL_RESULTS) and _TIME.search(block.text)
    if not has_time or not (is_prompt or _is_tool_data(block, step)):
        return
    zones: dict[_Zone, str] = {}
    for time in _TIME.finditer(block.text):
        zone: _Zone = _OFFSETS.get(time["name"], time["name"] or _UNSTATED)
        if time["sign"]:
            minutes = 60 * int(time["hours"]) + int(time["minutes"] or 0)
            zone = -minutes if time["sign"] == "-" else minutes
        zones.setdefault(zone, block.text[time.start() - len("YYYY") : time.end()])
    if _UNSTATED in zones and (is_prompt or _ZONE_WORDS.search(block.text)):
        del zones[_UNSTATED]
    yield from zones.items()


RULE = Rule("suspect-result", QUESTION, EXPLANATION, _judge, Severity.INFO)
