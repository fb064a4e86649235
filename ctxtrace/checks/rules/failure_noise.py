"""Are failed calls piling up?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from ctxtrace.analysis.tool_failures import is_failure, was_cancelled
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import SETUP, Block, Source, Step, Trace

FAILURES = Threshold("failures", 3, "How many failed calls in the context make a pile.")
SHARE = Threshold("share", 0.2, "The share of the conversation's tokens from which a pile is a warning.")
IN_A_ROW = Threshold("in_a_row", 3, "How many calls that fail in a row are a warning.")

_BLAMED_FROM = 2
"""The failures from which a tool is a subject of the pile. A live model may well slip once with any tool."""


@dataclass(slots=True)
class _Pile:
    """The failures in a context, kept up as blocks are added to it."""

    latest: Block | None = None
    failures: int = 0
    held: int = 0
    conversation: int = 0
    streak: int = 0
    in_a_row: int = 0
    reading: Block | None = None
    """The last result, which tags may have cut into several blocks."""
    by_tool: dict[str, int] = field(default_factory=dict)
    """How often each tool failed. Copies of a pile share it, so it is replaced and never changed."""

    def add(self, block: Block, sizes: Mapping[Block, int], failed: Callable[[Block], bool | None]) -> None:
        self.conversation += 0 if block.source in SETUP else sizes[block]
        result = block.as_given
        if result.source is not Source.TOOL_RESULTS or result.opaque or failed(result) is None:
            return
        is_new, self.reading = result is block or result is not self.reading, result
        if not failed(result):
            self.streak = 0
            return
        self.latest, self.failures, self.streak = result, self.failures + is_new, self.streak + is_new
        self.held += sizes[block] + (sizes[result.call] if result.call and is_new else 0)
        self.in_a_row = max(self.in_a_row, self.streak)
        if is_new:
            tool = tool_of(result)
            self.by_tool = self.by_tool | {tool: self.by_tool.get(tool, 0) + 1}

    @property
    def blamed(self) -> list[str]:
        """The tools that failed repeatedly, or else all that failed."""
        return [tool for tool, count in self.by_tool.items() if count >= _BLAMED_FROM] or list(self.by_tool)

    @property
    def share(self) -> float:
        return min(1, self.held / max(1, self.conversation))


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    failed = cache(lambda result: None if was_cancelled(result) else is_failure(result))
    for lane in lanes_of(traces):
        piles: dict[Step, _Pile] = {}
        noisy: dict[Step, _Pile] = {}
        pile = _Pile()
        for step in lane:
            pile = _Pile() if step.appended is None else replace(pile)
            for block in step.to_scan:
                pile.add(block, step.sizes, failed)
            if any(block.source is Source.HISTORY for block in step.withheld):
                notes.unknown(step, "Part of the history is not in the trace.")
            elif pile.reading:
                notes.passed(step)
            if pile.failures >= notes.limit(FAILURES):
                piles[step] = pile
            if pile.in_a_row >= notes.limit(IN_A_ROW) or (step in piles and pile.share >= notes.limit(SHARE)):
                noisy[step] = pile
        for step, pile in (noisy or piles).items():
            _report(step, pile, Severity.WARNING if noisy else Severity.INFO, notes)


def _report(step: Step, pile: _Pile, severity: Severity, notes: RuleResults) -> None:
    latest = pile.latest
    assert latest
    calls = f"{pile.failures} failed calls hold" if pile.failures > 1 else "A failed call holds"
    share = f"{int(100 * pile.share)}%" if pile.share >= 0.01 else "under 1%"
    streak = f" {pile.in_a_row} failed in a row." * (pile.in_a_row >= max(2, notes.limit(IN_A_ROW)))
    says_why_last = "Traceback" in latest.text or "Output:" in latest.text
    notes.found(
        step,
        "pile",
        severity,
        [About("failing", tool) for tool in pile.blamed],
        section=latest.name,
        message=f"{calls} {share} of the conversation.{streak}",
        evidence=f"{latest.name}: " * (not latest.whole) + excerpt(latest.text, 120, end=says_why_last),
        hint="Replace failed attempts with one line on what was tried, or stop retrying sooner.",
        blocks=[latest],
        quotes=[latest.text[-120:] if says_why_last else latest.text],
    )


RULE = Rule(
    "failure-noise",
    "Are failed calls piling up?",
    f"""\
A warning when {IN_A_ROW.default} calls in a row failed, or when {FAILURES.default} or more failed calls and
their errors hold {SHARE.default:.0%} of the conversation's tokens. Below that, {FAILURES.default} or more are
info. A call failed if the request format flags it, or if its result opens as an error does.

Failed attempts crowd out the task, and a model tends to repeat what it sees.

A file that only mentions errors, a call cancelled because its sibling failed, and a command that exits with
an error after long output, or after none, do not count. An agent that probes on purpose, expecting refusals,
is a false alarm.""",
    _judge,
    Severity.WARNING,
    [FAILURES, SHARE, IN_A_ROW],
)
