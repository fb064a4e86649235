"""The rule `failure-noise`: failed tool calls pile up in the context."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from ctxtrace.analysis.metrics.room import known_keeper
from ctxtrace.analysis.tool_failures import is_failure, was_cancelled, was_declined
from ctxtrace.analysis.tool_results import has_results, runs_program
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import SETUP, Block, Source, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.traces.tally import tallies

FAILURES = Threshold("failures", 3, "How many failed attempts in the context make a pile.")
SHARE = Threshold("share", 0.2, "The share of the conversation's tokens from which a pile is a warning.")
IN_A_ROW = Threshold("in_a_row", 3, "How many attempts that fail in a row are a warning.")

_TRIFLE = 0.04
"""The share under which failures crowd nothing out: a row's of the conversation, a pile's of the context."""
_LONG_ROW = 2
"""A row that is so many times `IN_A_ROW` is too long, even if it ends well."""

QUESTION = "Are failed calls piling up?"
EXPLANATION = f"""\
A warning when {IN_A_ROW.default} attempts in a row failed, or when {FAILURES.default} or more failed
attempts and their errors hold {SHARE.default:.0%} of the conversation's tokens. Below that,
{FAILURES.default} or more are info. So is a pile that is under {_TRIFLE:.0%} of the whole context, or in
a history that a coding agent or the server clears by itself. A row of different errors is info in such a
history, if the next call succeeds, or if it comes from several tools and is under {_TRIFLE:.0%} of the
conversation. A failed build, test or other command tells the agent what to mend next, so commands give a
warning only for one error that comes again and again in a row. Any row is info if the same tool works
later, unless it is {_LONG_ROW * IN_A_ROW.default} or more long. So is a row of just {IN_A_ROW.default}
calls with bad arguments, if it is under {_TRIFLE:.0%} of the conversation and the next call succeeds. The
calls of one reply are one attempt. A row of commands, or of look-ups that found nothing, ends when the user
speaks. A call failed if the request format flags it, or if its result opens as an error does.

Failed attempts crowd out the task, and a model tends to repeat what it sees.

A call that the user declined or interrupted, one cancelled because its sibling failed, a file that only
mentions errors, and a command that exits with an error after long output, or after none, do not count. An
agent that probes on purpose, expecting refusals, is a false alarm."""

_BLAMED_FROM = 2
"""How often a tool must fail to be a subject of the finding. A live model may slip once with any tool."""
_QUOTED_CHARS = 120
_MISS = lazy_pattern(r"(?i)not found|no such|does not exist|找不到|未找到|不存在")
"""An error that only says that a look-up found nothing."""
_BAD_ARGUMENTS = lazy_pattern(r"(?i)validation|\b(?:argument|parameter)s?\b|[参參][数數]")


@dataclass(slots=True)
class _Pile:
    """A tally of the failed calls in a context."""

    failed: Callable[[Block], bool | None]
    """Tells whether a result is a failure. None means that its call was stopped, and counts as neither."""
    last_result: Block | None = None
    last_failure: Block | None = None
    failures: Counter[str] = field(default_factory=Counter)
    """How often each tool failed. Copies of a pile share it, so it is replaced and never changed."""
    failed_tokens: int = 0
    """The tokens of the failed calls and their results."""
    feedback_tokens: int = 0
    """Those of them that are commands and their output, which the agent ran to learn what is wrong."""
    conversation_tokens: int = 0
    failed_attempts: int = 0
    """How many of the model's replies had a call that failed."""
    streak: tuple[Block, ...] = ()
    """A failed result of each attempt in a row, before the latest, that had nothing but failures."""
    longest_before: tuple[Block, ...] = ()
    """The longest that `streak` has been."""
    failure: Block | None = None
    has_success: bool = False
    """The latest attempt's failed result, and whether it has one that did not fail."""

    def add(self, block: Block, step: Step) -> None:
        """Count the next block of the context."""
        if block.source not in SETUP:
            self.conversation_tokens += step.sizes[block]
        result = block.as_given
        if result.source is not Source.TOOL_RESULTS:
            if block.role == "assistant":
                self._end_attempt()
            elif block.is_request and self.streak and _is_users_to_mend(self.streak[-1]):
                self.streak = ()  # what follows is no blind retry
            return
        if result.opaque or self.failed(result) is None:
            return
        is_new = result is block or result is not self.last_result  # tags may cut one result into many blocks
        if is_new and (result.part or result.served or not result.call):  # nothing shows a batch
            self._end_attempt()
        self.last_result = result
        if not self.failed(result):
            self.has_success = True
            return
        self.last_failure = result
        tokens = step.sizes[block] + (step.sizes[result.call] if is_new and result.call else 0)
        self.failed_tokens += tokens
        self.feedback_tokens += tokens if runs_program(result) else 0
        if is_new:
            self.failures = self.failures + Counter([tool_of(result)])
            self.failed_attempts += self.failure is None
            self.failure = result

    def _end_attempt(self) -> None:
        self.longest_before, self.streak = self.longest_streak, self._streak_now()
        self.failure, self.has_success = None, False

    def _streak_now(self) -> tuple[Block, ...]:
        """`streak` with the latest attempt."""
        if self.has_success:
            return ()
        return (*self.streak, self.failure) if self.failure else self.streak

    @property
    def longest_streak(self) -> tuple[Block, ...]:
        """The longest streak so far, or the latest of the longest."""
        return max(self._streak_now(), self.longest_before, key=len)

    @property
    def share(self) -> float:
        """The share of the conversation's tokens that the failures hold."""
        return min(1, self.failed_tokens / max(1, self.conversation_tokens))


def _is_users_to_mend(failure: Block) -> bool:
    """Whether the user's next message may remove a failure's cause: other details, or a mended set-up."""
    return bool(_MISS.search(failure.text[:_QUOTED_CHARS])) or runs_program(failure)


def _failed(result: Block) -> bool | None:
    """Whether a call failed. None if it was cancelled, or if the user stopped it."""
    if was_cancelled(result):
        return None
    if not is_failure(result):
        return False
    return None if was_declined(result) else True


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    failed, recurs = cache(_failed), cache(_recurs)
    trifle = min(_TRIFLE, notes.limit(SHARE))
    for lane in lanes_of(traces):
        got_past, works_again = cache(partial(_got_past, lane)), cache(partial(_works_again, lane))
        piles: dict[Step, _Pile] = {}
        noisy: dict[Step, _Pile] = {}
        for step, pile in tallies(lane, lambda: _Pile(failed), _Pile.add):
            if any(block.source is Source.HISTORY for block in step.withheld):
                notes.unknown(step, "Part of the history is not in the trace.")
            elif has_results(step):
                notes.passed(step)
            if pile.failed_attempts >= notes.limit(FAILURES):
                piles[step] = replace(pile)
            wasted = pile.failed_tokens - pile.feedback_tokens
            is_large = wasted >= max(notes.limit(SHARE) * pile.conversation_tokens, trifle * step.total)
            streak = pile.longest_streak
            is_bad_row = False
            if len(streak) >= notes.limit(IN_A_ROW):
                is_costly = _tokens_of(streak, step) >= trifle * pile.conversation_tokens
                is_stuck = (is_costly or _is_one_tool(streak)) and not (
                    known_keeper(step) or got_past(streak)
                )
                is_long = len(streak) >= _LONG_ROW * notes.limit(IN_A_ROW)
                is_slip = len(streak) == notes.limit(IN_A_ROW) and _blames_arguments(streak[-1])
                is_repeated = recurs(streak) and not (is_slip and not is_costly and got_past(streak))
                is_bad_row = (is_stuck or is_repeated) and (is_long or not works_again(streak))
            if is_bad_row or (is_large and step in piles and not known_keeper(step)):
                noisy[step] = replace(pile)
        # A lane that gets a warning gets no info for its milder steps.
        for step, pile in (noisy or piles).items():
            _report(step, pile, Severity.WARNING if noisy else Severity.INFO, notes)


def _tokens_of(results: Sequence[Block], step: Step) -> int:
    """The tokens of these results and their calls, other than commands."""
    wasted = (result for result in results if not runs_program(result))
    return sum(step.sizes[result] + (step.sizes[result.call] if result.call else 0) for result in wasted)


def _recurs(streak: tuple[Block, ...]) -> bool:
    """Whether failures in a row are one error that comes again and again."""
    errors = Counter(re.sub(r"\d+", "", result.text[-_QUOTED_CHARS:]) for result in streak)
    return max(errors.values(), default=0) >= min(len(streak), IN_A_ROW.default)


def _blames_arguments(failure: Block) -> bool:
    """Whether an error says that the call was wrong, so that nothing shows the tool to be broken."""
    return bool(_BAD_ARGUMENTS.search(failure.text[:_QUOTED_CHARS]))


def _is_one_tool(streak: tuple[Block, ...]) -> bool:
    """Whether failures in a row are those of one tool. A shell is many tools in one, so it does not count."""
    return len(set(map(tool_of, streak))) == 1 and not any(map(runs_program, streak))


def _got_past(lane: Sequence[Step], streak: tuple[Block, ...]) -> bool:
    """Whether the next result after some failures in a row is a success, so that the agent found its way."""
    return next((not _failed(result) for result in _results_after(lane, streak[-1])), False)


def _works_again(lane: Sequence[Step], streak: tuple[Block, ...]) -> bool:
    """Whether the tool that failed last succeeds later, so that the model was at fault and not the tool."""
    later = _results_after(lane, streak[-1])
    return any(tool_of(result) == tool_of(streak[-1]) and _failed(result) is False for result in later)


def _results_after(lane: Sequence[Step], last: Block) -> list[Block]:
    """The results that a lane gets after this one."""
    arrived = (block for step in lane for block in step.appended or step.entered)
    results = [block.as_given for block in arrived if block.source is Source.TOOL_RESULTS]
    later = results[results.index(last) :] if last in results else []
    return [result for result in later if result is not last]


def _report(step: Step, pile: _Pile, severity: Severity, notes: RuleResults) -> None:
    result, total = pile.last_failure, pile.failures.total()
    assert result
    blamed = [tool for tool, count in pile.failures.items() if count >= _BLAMED_FROM] or list(pile.failures)
    calls = f"{total} failed calls hold" if total > 1 else "A failed call holds"
    share = f"{int(100 * pile.share)}%" if pile.share >= 0.01 else "under 1%"
    is_streak = len(pile.longest_streak) >= max(2, notes.limit(IN_A_ROW))
    streak = f" {len(pile.longest_streak)} failed in a row." if is_streak else ""
    label = "" if result.whole else f"{result.name}: "
    reason_is_last = "Traceback" in result.text or "Output:" in result.text
    notes.found(
        step,
        "pile",
        severity,
        [About("failing", tool) for tool in blamed],
        message=f"{calls} {share} of the conversation.{streak}",
        evidence=label + excerpt(result.text, _QUOTED_CHARS, end=reason_is_last),
        hint="Replace failed attempts with one line on what was tried, or stop retrying sooner.",
        blocks=[result],
        quotes=[result.text[-_QUOTED_CHARS:] if reason_is_last else result.text],
    )


RULE = Rule(
    "failure-noise",
    QUESTION,
    EXPLANATION,
    _judge,
    Severity.WARNING,
    [FAILURES, SHARE, IN_A_ROW],
    weighs_history=True,
)
