"""The rule `tool-loop`: the agent makes the same call, or cycle of calls, and gets the same results."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxtrace.analysis.events import results_in
from ctxtrace.analysis.tool_failures import is_failure
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.rules.tool_loop.calls import Exchange, Exchanges
from ctxtrace.model import Block, Step, Trace
from ctxtrace.patterns import lazy_pattern

REPEATS = Threshold("repeats", 3, "How many times the same call must get the same result.")
LONGEST_CYCLE = 4
"""The most calls in a cycle."""
_GRACE = 1
"""How many more repeats a model may make, if the calls succeed or time out and it then moves on by itself."""

QUESTION = "Is the agent repeating itself?"
EXPLANATION = f"""\
A warning when the same tool, with the same arguments, gets the same result {REPEATS.default} times in one
turn, alone or in a cycle of up to {LONGEST_CYCLE} calls. Spacing is set aside, as are request ids, and
the ids and times in a result. Calls written as text, such as `Action:` lines or a code block, count too.
It is info if the calls succeed or time out, and the model moves on by itself after at most one more repeat.
Calls that fail are info if the model makes no more repeats and soon succeeds with another call.

The model learns nothing from a repeat, pays for the whole context again, and grows likelier to repeat once
more.

Polling that makes progress, sleeps between looks or is woken by a timer, waiting on something reported as
still running, and running a check again after an edit are not loops. Calls that were blanked, as with
`[redacted]`, are `unknown`. A tool that does new work each time and always answers alike, such as a key press
that returns "ok", is a false alarm."""

_BUSY = "running|pending|queued|processing|in[ _-]?progress|starting|building|waiting"
_WAITING = lazy_pattern(
    rf"""(?:\A\W*|\b(?:status|state|phase)\W{{1,5}})(?:{_BUSY})\b(?!\ \w)
    | \b(?:still|currently|(?:process|job|task|command|build|script)(?:\ \S{{1,40}})?(?:\ is)?)\ (?:{_BUSY})\b
    | \bnot\ (?:yet\ )?(?:ready|finished)\b | \bno\ (?:new\ output|\w+\ yet)\b | "running":\ ?true
    | (?:运行|運行|执行|執行|处理|處理|进行|進行|排队|排隊|生成|构建)中 | 尚未完成
    | [仍还還正]在(?:运行|運行|执行|執行|处理|處理|排队)""",
    re.VERBOSE | re.IGNORECASE,
)
"""A result that says work is under way, such as `"status": "running"`, but not "Error running command"."""
_TIMED_OUT = lazy_pattern(r"(?i)\btimed[ _-]?out\b|timeout(?:error|exception)|超[时時]|逾時")
"""A failure that may pass by itself, so that it is sound to try the same call again."""
_PAUSE = lazy_pattern(r"(?i)(?:\b|_)(?:sleep|wait)(?:\b|_)")
"""A tool or a command that only waits, such as `wait_for_job` or `sleep 5`."""
_CLEARED = lazy_pattern(
    r"(?is)\b(?:cleared|omitted|elided|pruned)\b|已(?:清除|清理|省略)"
    r"|\A\[[\w.-]+\] .*\d (?:lines?|char\w*|bytes|tokens)\b[\w ]*\)?\Z"
)
"""The stub of a result: "[Old tool result content cleared]", or a tool and a size, "[run] ls (9 lines)"."""
_BLANKED = lazy_pattern(
    r"""(?i)\s*(?:[\[<(*_][\w -]{0,30}(?:redacted|masked|hidden|scrubbed)[\w :-]{0,30}[\]>)*_]
    | [\[<](?:\w+[ _])?(?:result|output|response|content)[\]>]
    | redacted[\w-]* | \*{3,} | \W?\w{0,4}(?:脱敏|脫敏|已隐藏|已隱藏)\W?)\s*""",
    re.VERBOSE,
)
"""All that is left of a text that was blanked for privacy: "[redacted]", "[output]" or "【已脱敏】"."""
_LONGEST_STUB = 200
"""Characters. A result of this length is not a stub."""
_STATUS_CHARS = 300
"""How much of each end of a result is searched for `_WAITING`."""


class _Sighting(NamedTuple):
    """A step at which a cycle of calls has been made so many times."""

    step: Step
    cycle: list[Exchange]
    times: int


class _LoopFinder(Exchanges):
    """Finds repeated cycles of exchanges as the blocks of a context are added."""

    def __init__(self, repeats: int) -> None:
        super().__init__()
        self._repeats = max(2, repeats)
        self._examined = 0
        """How many of the exchanges `new_loops` has looked at."""
        self._since_user: list[Exchange] = []
        self._streaks = dict.fromkeys(range(1, LONGEST_CYCLE + 1), 0)
        """For each length of cycle, how many exchanges in a row repeat the one that far back."""

    def new_loops(self) -> Iterator[tuple[list[Exchange], int, bool]]:
        """Yield a loop for each exchange, added since the last call, that repeats a cycle often enough.

        A loop is the shortest such cycle, how often its first call has been made, and whether that exchange
        is the latest. The calls A B A B A give the cycle A B, 3 times.
        """
        start, self._examined = self._examined, len(self.exchanges)
        recent = self._since_user
        for exchange in self.exchanges[start:]:
            if exchange is None:
                recent.clear()
                continue
            for length, streak in self._streaks.items():
                is_repeat = length <= len(recent) and exchange.repeats(recent[-length])
                self._streaks[length] = streak + 1 if is_repeat else 0
            recent.append(exchange)
            for length, streak in self._streaks.items():
                if (times := (streak - 1) // length + 2) >= self._repeats:
                    yield recent[-length - streak : -streak], times, exchange is self.exchanges[-1]
                    break


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        finder = _LoopFinder(notes.limit(REPEATS))
        sightings: dict[frozenset[int], list[_Sighting]] = {}
        for step in lane:
            if (blocks := _continuation(step)) is None:
                blocks, finder = step.blocks, _LoopFinder(notes.limit(REPEATS))
            for block in blocks:
                finder.add(block)
            if any(finder.exchanges):
                notes.passed(step)
            by_calls = {frozenset(each.call_key for each in loop[0]): loop for loop in finder.new_loops()}
            for key, (cycle, times, goes_on) in by_calls.items():
                if any(map(_is_blanked, cycle)):
                    notes.unknown(step, "Calls or results were blanked, so different ones look alike.")
                elif (goes_on or key not in sightings) and not _is_excused(cycle):
                    sightings.setdefault(key, []).append(_Sighting(step, cycle, times))
        for key, seen in sightings.items():
            is_stuck = any(_is_stuck(each, lane, notes.limit(REPEATS)) for each in seen)
            for each in seen:
                _report(each, key, Severity.WARNING if is_stuck else Severity.INFO, notes)


def _is_stuck(seen: _Sighting, lane: Sequence[Step], repeats: int) -> bool:
    """Whether a loop is more than a slip: it is long, repeats a lasting failure, or ends the lane."""
    if seen.times > repeats + _GRACE or seen.step is lane[-1]:
        return True
    has_failure = any(_is_lasting_failure(each.results[0].as_given) for each in seen.cycle)
    return has_failure and not (seen.times == repeats and _finds_another_way(seen, lane))


def _finds_another_way(seen: _Sighting, lane: Sequence[Step]) -> bool:
    """Whether a call outside the cycle succeeds within the next few steps."""
    tried = {each.call.key for each in seen.cycle}
    start = lane.index(seen.step) + 1
    results = (result for step in lane[start : start + LONGEST_CYCLE] for result in results_in(step.entered))
    return any(each.call and each.call.key not in tried and not is_failure(each) for each in results)


def _is_lasting_failure(result: Block) -> bool:
    return is_failure(result) and not _TIMED_OUT.search(result.text[:_STATUS_CHARS])


def _continuation(step: Step) -> Sequence[Block] | None:
    """The step's blocks that have not been read yet, or None if the whole context must be read again.

    After a trim these are the blocks after the previous step's last result, so that the trim does not hide
    a loop that it causes.
    """
    if step.appended is not None or not step.previous:
        return step.appended
    last = next((block for block in reversed(step.previous.blocks) if block.call), None)
    if not (last and last.call_id):
        return None
    places = [n for n, block in enumerate(step.blocks) if block.call and block.call_id == last.call_id]
    return step.blocks[places[0] + 1 :] if len(places) == 1 else None


def _is_blanked(exchange: Exchange) -> bool:
    """Whether the result, or every argument of the call, was replaced with a marker such as "[redacted]"."""
    data = exchange.call.data
    arguments = [str(value) for value in data.values()] if isinstance(data, dict) else [exchange.command]
    return any(
        texts and all(len(text) < _LONGEST_STUB and _BLANKED.fullmatch(text) for text in texts)
        for texts in (arguments, [block.text for block in exchange.results])
    )


def _is_excused(cycle: list[Exchange]) -> bool:
    """Whether a cycle waits for something, or its results only look alike because they were cleared."""
    results = (block.text.replace("\\n", "\n") for each in cycle for block in each.results)  # as in JSON
    texts = [re.sub(r"^\s*Observation:", "", text) for text in results]
    return (
        any(_WAITING.search(text[:_STATUS_CHARS]) or _WAITING.search(text[-_STATUS_CHARS:]) for text in texts)
        or all(len(text) < _LONGEST_STUB and _CLEARED.search(text) for text in texts)
        or any(_PAUSE.search(each.tool) or _PAUSE.search(each.command[:30]) for each in cycle)
    )


def _report(seen: _Sighting, key: frozenset[int], severity: Severity, notes: RuleResults) -> None:
    step, cycle, times = seen
    first = cycle[0]
    among = f", in a cycle of {' → '.join(each.tool for each in cycle)}" if len(cycle) > 1 else ""
    notes.found(
        step,
        key,
        severity,
        [About("loop", each.tool) for each in cycle],
        section=first.tool,
        message=f"The same {first.tool} call got the same result {times} times{among}.",
        evidence=f"{excerpt(first.command, 80)} → {excerpt(first.results[0].text, 80) or '(no text)'}",
        hint="Have the result say what to try instead, and stop the agent when it repeats a call.",
        blocks=[first.call],
        quotes=[first.command, first.results[0].text],
    )


RULE = Rule("tool-loop", QUESTION, EXPLANATION, _judge, Severity.WARNING, [REPEATS])
