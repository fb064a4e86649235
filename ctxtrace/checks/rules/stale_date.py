"""The rule `stale-date`: the instructions give the model a date for today that a clock contradicts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from ctxtrace.caching import scoped_cache
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.names import plain_name
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.headings import Fences
from ctxtrace.text.dates import Date, dates_in, present_dates
from ctxtrace.traces.tally import tallies

HOURS = Threshold("hours", 36, "The hours by which a date may differ from a clock, as time zones do.")

QUESTION = "Is the model told the right day?"
EXPLANATION = f"""\
A warning when the latest date that the instructions label as now ("Today's date", "Current time", 当前日期,
今天是) is over {HOURS.default} hours from every clock at that step: the time in the reply, a clock tool's
result, and the time of a call that a wrapper saw live. A date with no time stands for its noon. The time of a
dump, of a log's record or of the check is never used. Without a clock the verdict is `unknown`.

A date that was written once, when the process or the session began, sends the model to the wrong day for
"today" and "tomorrow".

Dates with other labels ("Conversation started", "last updated"), dates in documents and examples, and a stale
date that a later message puts right do not count. In a test's cassette, whose prompts must not change, a
stale date is info. One that is fixed on purpose in an evaluation or in role play is a false alarm."""

_HOUR = 3600
_SHORT = 400
"""Characters. The most that a clock's result has, or a section "Context" that lists facts about the call."""
_MOST_DATES = 20
"""How many dates of one block are read. A text with more is a log or a diary."""
_CLOCK_TOOL = lazy_pattern(
    r"""(?x)(?:.*[_.])?(?:(?:get|tell|check|fetch)_?)(?:the_)?(?:(?:current|local|system|utc)_?)*
        (?:date|time|datetime|today|now)(?:_and_time|_time|_date|_now)?(?:_tool)?
    | (?:.*[_.])?current_?(?:date|time|datetime)(?:_time|_tool)?
    | clock|now|today|date|time|datetime|date_time
    | (?:获取|查询)?(?:当前|现在)(?:日期|时间)+"""
)
"""The name of a tool that tells the time, in snake case: `get_current_time`, but not `get_delivery_date`."""
_DATE_COMMAND = lazy_pattern(r"""(?:command|cmd)": ?"date(?: -[uIR])?(?: ['\\"]*\+[^|;&]*)?(?=")""")
"""The arguments of a shell call that only prints the time."""
_EXAMPLE = lazy_pattern(
    r"(?im)<[\w-]*(?:example|document)[^/\n]*>|^[ \t#*]*(?:examples?|示例|例子)\b[^\n]{0,20}$"
)
_EXAMPLE_END = lazy_pattern(r"(?im)</[\w-]*(?:example|document)|^#+ (?!example|示例)")


class _Clock(NamedTuple):
    time: float
    name: str
    """What a message calls it."""


@dataclass
class _Dates:
    """What a context says of the present."""

    told: tuple[Date, Block] | None = None
    """The latest date in the instructions."""
    mentioned: Date | None = None
    """The last one in any other message, which may put that right."""
    clock: _Clock | None = None
    """The last result of a clock tool."""
    is_clock_fresh: bool = False
    """It came after the latest request. An older one shows only that it is now later than that."""
    is_first: bool = True
    """No text has been read yet, so there is no system prompt before the next."""

    def add(self, block: Block, _: Step) -> None:
        if block.source is Source.TOOL_RESULTS:
            if clock := _clock_in(block):
                self.clock, self.is_clock_fresh = clock, True
            elif "date" in (ending := block.text[-_SHORT:]):  # a harness may append its reminder to a result
                self.mentioned = next((date for _, date in present_dates(ending)), self.mentioned)
        elif block.role != "assistant" and block.source is not Source.TOOLS:
            self.is_clock_fresh &= not block.is_request
            for date in _asserted(block):
                if not (_instructs(block) or (self.is_first and _opens_template(block, date))):
                    self.mentioned = date if block.is_request else self.mentioned
                elif not self.told or max(date.readings) >= max(self.told[0].readings):
                    self.told = date, block
            self.is_first = False


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    most = notes.limit(HOURS) * _HOUR
    for lane in lanes_of(traces):
        for step, dates in tallies(lane, _Dates, _Dates.add):
            if not dates.told:
                continue
            date, block = dates.told
            clocks = list(_clocks_at(step, dates, date, most))
            stated = [date, dates.mentioned] if dates.mentioned else [date]
            if not clocks:
                notes.unknown(step, "no clock is in the trace to hold the prompt's date against")
            elif any(abs(each.distance_to(clock.time)) <= most for each in stated for clock in clocks):
                notes.passed(step)
            else:
                _report(step, date, block, clocks[0], notes)


def _instructs(block: Block) -> bool:
    """Whether the application itself speaks in a block: a prompt, a framework's reminder or a named part."""
    if block.source is Source.RETRIEVAL:
        return "context" in block.name.lower() and block.role == "system" and len(block.text) <= _SHORT
    return block.source in (Source.SYSTEM, Source.OTHER, Source.PROFILE)


def _opens_template(request: Block, date: Date) -> bool:
    """Whether one of a request's first lines starts with the date's label, as in a prompt template."""
    return request.is_request and f"\n{date.text}" in f"\n{request.text[:_SHORT]}"


@scoped_cache(maxsize=1024)
def _asserted(block: Block) -> list[Date]:
    """The dates that a block gives as the present, outside code and examples. A part's name is a label."""
    text = f"{block.part}: {block.text}" if block.part else block.text
    return [date for at, date in islice(present_dates(text), _MOST_DATES) if not _is_quoted(text, at)]


def _is_quoted(text: str, position: int) -> bool:
    """Whether a position lies in fenced code, or in an example or a document that has not ended yet."""
    openings = [found.end() for found in _EXAMPLE.finditer(text[:position])]
    if openings and not _EXAMPLE_END.search(text[openings[-1] : position]):
        return True
    return position in Fences(text)


def _clock_in(result: Block) -> _Clock | None:
    """The time that a clock tool gave. None for any other result, or if the call asked about another day."""
    if len(result.text) > _SHORT or result.failed or "20" not in result.text:
        return None
    arguments = result.call.text if result.call else ""
    is_clock = _is_clock_tool(result.name) and not re.search(r"(?<![+:\d])\d|(?i:days|offset)", arguments)
    if not (is_clock or ('"date' in arguments and _DATE_COMMAND.search(arguments))):
        return None
    dates = dates_in(result.text)
    is_clear = dates and len(dates[0].readings) == 1
    return _Clock(dates[0].readings[0], f"the {result.name} result") if is_clear else None


@scoped_cache(maxsize=256)
def _is_clock_tool(name: str) -> bool:
    return bool(_CLOCK_TOOL.fullmatch(plain_name(name)))


def _clocks_at(step: Step, dates: _Dates, told: Date, most: float) -> Iterator[_Clock]:
    """The clocks that a step's date can be held against. `most` is the seconds by which they may differ."""
    if step.answer.created:
        yield _Clock(step.answer.created, "the reply's own time")
    if dates.clock and (dates.is_clock_fresh or told.distance_to(dates.clock.time) > most):
        yield dates.clock
    outcome = step.call.outcome
    if outcome and outcome.ms is not None and step.call.time:  # only a wrapper times a call
        yield _Clock(step.call.time, "the time of the call")


def _report(step: Step, date: Date, block: Block, clock: _Clock, notes: RuleResults) -> None:
    days = date.distance_to(clock.time) / (24 * _HOUR)
    now = datetime.fromtimestamp(clock.time, UTC)
    is_cassette = step.trace.run.origin.format == "vcrpy"
    notes.found(
        step,
        "stale",
        Severity.INFO if is_cassette else Severity.WARNING,
        [About("wrong day")],
        message=f"The date that the model is given for today is about {abs(days):,.0f} days "
        f"{'behind' if days > 0 else 'ahead of'} the clock.",
        evidence=f'"{excerpt(date.text, 80)}", but {clock.name} says {now:%Y-%m-%d %H:%M}',
        hint="Work the date out for each call, not once when the process or the session starts.",
        blocks=[block],
        quotes=[date.text],
    )


RULE = Rule("stale-date", QUESTION, EXPLANATION, _judge, Severity.WARNING, [HOURS])
