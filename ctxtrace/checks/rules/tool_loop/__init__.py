"""tool-loop."""

import re
from collections.abc import Iterator, Sequence

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.rules.tool_loop.calls import Exchange, Exchanges
from ctxtrace.model import Block, Step, Trace

REPEATS = Threshold("repeats", 3, "How many times the same call must get the same result.")
LONGEST_CYCLE = 4

_BUSY = "running|pending|queued|processing|in[ _-]?progress|starting|building|waiting"
_WAITING = re.compile(
    rf"""(?:\A\W*|\b(?:status|state|phase)\W{{1,5}})(?:{_BUSY})\b(?!\ \w)
    | \b(?:still|currently|(?:process|job|task|command|build|script)(?:\ \S{{1,40}})?(?:\ is)?)\ (?:{_BUSY})\b
    | \bnot\ (?:yet\ )?(?:ready|finished)\b | \bno\ new\ output\b | "running":\ ?true
    | (?:运行|運行|执行|執行|处理|處理|进行|進行|排队|排隊|生成|构建)中 | 尚未完成
    | [仍还還正]在(?:运行|運行|执行|執行|处理|處理|排队)""",
    re.VERBOSE | re.IGNORECASE,
)
_PAUSE = re.compile(r"(?i)(?:\b|_)(?:sleep|wait)(?:\b|_)")
_CLEARED = re.compile(r"(?i)\b(?:cleared|omitted|elided|pruned)\b|已(?:清除|清理|省略)")


class _Loops(Exchanges):
    def __init__(self, repeats: int) -> None:
        super().__init__()
        self._repeats = max(2, repeats)
        self._read = 0
        self._turn: list[Exchange] = []
        self._streaks = dict.fromkeys(range(1, LONGEST_CYCLE + 1), 0)
        """For each length of cycle, how many exchanges in a row repeat the one that far back."""

    def new(self) -> Iterator[tuple[list[Exchange], int, bool]]:
        """Each cycle that the added blocks repeat, how often its first call stands, and if it goes on."""
        start, self._read = self._read, len(self.found)
        for exchange in self.found[start:]:
            turn = self._turn
            if exchange is None:
                turn.clear()
                continue
            for length, streak in self._streaks.items():
                self._streaks[length] = (
                    streak + 1 if length <= len(turn) and exchange.repeats(turn[-length]) else 0
                )
            turn.append(exchange)
            for length, streak in self._streaks.items():
                if (times := (streak - 1) // length + 2) >= self._repeats:
                    yield turn[-length - streak : -streak], times, exchange is self.found[-1]
                    break


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        loops = _Loops(notes.limit(REPEATS))
        known: set[frozenset[int]] = set()
        for step in lane:
            if (blocks := _continuation(step)) is None:
                blocks, loops = step.blocks, _Loops(notes.limit(REPEATS))
            for block in blocks:
                loops.add(block)
            if any(loops.found):
                notes.passed(step)
            latest = {frozenset(each.question for each in loop[0]): loop for loop in loops.new()}
            for key, (cycle, times, goes_on) in latest.items():
                if (goes_on or key not in known) and not _is_excused(cycle):
                    known.add(key)
                    _report(step, key, cycle, times, notes)


def _continuation(step: Step) -> Sequence[Block] | None:
    """What follows the last result already read, so that a trim does not hide the loop that it causes."""
    if step.appended is not None or not step.previous:
        return step.appended
    last = next((block for block in reversed(step.previous.blocks) if block.call), None)
    if not (last and last.call_id):
        return None
    places = [at for at, block in enumerate(step.blocks) if block.call and block.call_id == last.call_id]
    return step.blocks[places[0] + 1 :] if len(places) == 1 else None


def _is_excused(cycle: list[Exchange]) -> bool:
    """It waits for something, or its results only look alike because they were cleared."""
    texts = [re.sub(r"^\s*Observation:", "", block.text) for each in cycle for block in each.results]
    return (
        any(_WAITING.search(text[:300]) or _WAITING.search(text[-300:]) for text in texts)
        or all(len(text) < 200 and _CLEARED.search(text) for text in texts)
        or all(_PAUSE.search(each.tool) or _PAUSE.search(each.command[:30]) for each in cycle)
    )


def _report(step: Step, key: frozenset[int], cycle: list[Exchange], times: int, notes: RuleResults) -> None:
    first = cycle[0]
    among = f", in a cycle of {' → '.join(each.tool for each in cycle)}" * (len(cycle) > 1)
    notes.found(
        step,
        key,
        Severity.WARNING,
        [About("loop", each.tool) for each in cycle],
        section=first.tool,
        message=f"The same {first.tool} call got the same result {times} times{among}.",
        evidence=f"{excerpt(first.command, 80)} → {excerpt(first.results[0].text, 80) or '(no text)'}",
        hint="Have the result say what to try instead, and stop the agent when it repeats a call.",
        blocks=[first.call],
        quotes=[first.command, first.results[0].text],
    )


RULE = Rule(
    "tool-loop",
    "Is the agent repeating itself?",
    f"""\
A warning when the same tool, with the same arguments, gets the same result {REPEATS.default} times with no
user turn between, alone or in a cycle of up to {LONGEST_CYCLE} calls. Spacing is set aside, as are request
ids, and the ids and times in a result. Calls written as text, such as `Action:` lines or a code block, count
too.

The model learns nothing from a repeat, pays for the whole context again, and grows likelier to repeat once
more.

Polling that makes progress, waiting on something reported as still running, and running a check again after
an edit are not loops. A tool that does new work each time and always answers alike, such as a key press that
returns "ok", is a false alarm.""",
    _judge,
    Severity.WARNING,
    [REPEATS],
)
