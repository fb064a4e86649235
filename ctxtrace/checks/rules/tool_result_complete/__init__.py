"""Did every tool result arrive whole?"""

import re
from collections.abc import Iterator, Sequence

from ctxtrace.analysis.events import results_in, stubs_at
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of, subject_of
from ctxtrace.checks.rules.tool_result_complete.notices import asks_for_length, asks_for_lines, notice_in
from ctxtrace.checks.rules.tool_result_complete.truncation import broken_form, round_length, stops_short
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.tokens.families import family_of

SAME_LENGTH = Threshold("same_length", 3, "How many results of one tool, stopping at one length, show a cut.")

_EMPTY = ("", "[]", "{}", "null", "None", '""')
_LEAST_LIMIT = 200
"""Characters. Shorter results are often of one length by nature."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        arrivals = list(_arrivals(lane, notes))
        capped = _capped([result for _, result in arrivals], notes.limit(SAME_LENGTH))
        for step, result in arrivals:
            _inspect(step, result, result in capped, notes)
        _judge_clearing(lane, notes)


def _arrivals(lane: Sequence[Step], notes: RuleResults) -> Iterator[tuple[Step, Block]]:
    """Each distinct result where it first appears. What later takes its place is no new result."""
    seen: set[tuple[str, str]] = set()
    for step in lane:
        results = results_in(step.entered)
        if results or Source.TOOL_RESULTS in step.sources:
            notes.passed(step)
        rewritten = {(was.call_id, was.call) for was in results_in(step.left) if was.call}
        for result in results:
            if (key := (result.name, result.text)) not in seen and (
                result.call_id,
                result.call,
            ) not in rewritten:
                seen.add(key)
                yield step, result


def _capped(results: Sequence[Block], least: int) -> set[Block]:
    """A tool's longest results, if several stop short at the very same length and fill no common form."""
    longest: dict[str, list[Block]] = {}
    for result in results:
        peers = longest.setdefault(result.name, [])
        if peers and len(result.text) > len(peers[0].text):
            peers.clear()
        if len(result.text) >= (len(peers[0].text) if peers else _LEAST_LIMIT):
            peers.append(result)
    capped: set[Block] = set()
    for peers in (peers for peers in longest.values() if len(peers) >= least):
        layouts = {re.sub(r"[^\s，。]", "x", result.text[-100:]) for result in peers}
        if len(layouts) >= least and 2 * sum(stops_short(result.text) for result in peers) > len(peers):
            capped.update(peers)
    return capped


def _inspect(step: Step, result: Block, is_capped: bool, notes: RuleResults) -> None:
    text = result.text
    sign = _sign_of_cut(step, result, is_capped)
    if text.strip() in _EMPTY:
        if any(block.opaque and block.source is not Source.REASONING for block in step.entered):
            return  # it came as an image or a file
        severity, problem, evidence = Severity.INFO, "is empty", text.strip() or "(no text)"
        kind, quote = "empty", text
        hint = "Say in words that nothing was found, so that the model does not take it for a failure."
    elif notice := notice_in(text, looks_cut=bool(sign)):
        severity, problem = Severity.INFO, "was cut, and says so"
        kind, quote = "cut with notice", text[max(0, notice.start() - 40) : notice.end() + 60]
        evidence = excerpt(quote)
        hint = "Make sure that the model has a way to get the rest."
    elif sign:
        severity, problem = Severity.WARNING, f"{sign}, with no notice to the model"
        kind, quote = "cut", text.rstrip()[-80:]
        evidence = excerpt(text, 80, end=True)
        hint = "Cut at a whole item, and say how much was left out and how to get it."
    else:
        return
    message = f"{subject_of(result)} {problem}."
    notes.found(
        step,
        (kind, result.name),
        severity,
        [About(kind, tool_of(result))],
        section=result.name,
        message=message,
        evidence=evidence,
        hint=hint,
        blocks=[result],
        quotes=[quote],
    )


def _sign_of_cut(step: Step, result: Block, is_capped: bool) -> str | None:
    """A call for some lines explains a form left open, but not a stop at a round length."""
    text, call = result.text, result.call.text if result.call else ""
    sign = broken_form(text)
    if not sign or asks_for_lines(call):
        sign = round_length(text, [family_of(step.model).vocabulary])
    if not sign and is_capped:
        sign = f"stops short at {len(text):,} characters as others from this tool do"
    return None if not sign or asks_for_length(call, len(text)) else sign


def _judge_clearing(lane: Sequence[Step], notes: RuleResults) -> None:
    cleared: dict[int, Block] = {}
    for step in lane:
        for result in results_in(step.entered) if cleared else ():
            earlier = cleared.pop(result.call.key, None) if result.call else None
            if earlier and earlier.call and earlier.text == result.text:
                asker = step.previous if step.previous and earlier.call.key in _asked(step.previous) else step
                _fetched_again(asker, earlier, notes)
        cleared |= {was.call.key: was for was in stubs_at(step) if was.call}
    for key in _asked(lane[-1]):
        if key in cleared:
            _fetched_again(lane[-1], cleared[key], notes)


def _asked(step: Step) -> list[int]:
    return [block.key for block in step.reply.blocks if block.source is Source.TOOL_CALLS]


def _fetched_again(step: Step, result: Block, notes: RuleResults) -> None:
    assert result.call
    notes.found(
        step,
        ("again", result.name),
        Severity.WARNING,
        [About("fetched again", tool_of(result))],
        section=result.name,
        message=f"A {result.name} result was cleared, and the model had to make the same call again.",
        evidence=f"{result.name} {excerpt(result.call.text)}",
        hint="Clear only results that the task has finished with, or keep more of the latest ones.",
        blocks=[result.call],
        quotes=[result.call.text],
    )


RULE = Rule(
    "tool-result-complete",
    "Did every tool result arrive whole?",
    """\
A warning when a result first appears cut off with no notice: JSON, XML, HTML, a Python value, a table row, a
code block or a sentence that stops in the middle, or text that stops short at a round length or at the same
length as the tool's other results. Also when a result was cleared to a stub and the model then made the same
call and got the same result. A cut that says so, and an empty result, are info.

A model takes a cut list for the whole list. Clearing old results is sound, unless the model still needed
them.

A cut that the call asked for, as with `| head`, is not reported, and plain text cut at an arbitrary place
mostly cannot be told from whole text. A tool that rightly returns a fragment, with nothing in the call to
show that, is a false alarm, and so is whole text whose length is round by chance.""",
    _judge,
    Severity.WARNING,
    [SAME_LENGTH],
)
