"""The rule `tool-result-complete`: a tool result was cut off or empty, or was cleared while still needed.

`truncation.py` recognises a cut, and `notices.py` tells whether the model knew of it.
"""

import re
from collections.abc import Iterator, Sequence

from ctxtrace.analysis.events import results_in, stubs_at
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of, title_of
from ctxtrace.checks.rules.tool_result_complete.notices import asks_for_length, asks_for_lines, notice_in
from ctxtrace.checks.rules.tool_result_complete.truncation import broken_form, round_length, stops_short
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.tokens.families import family_of

SAME_LENGTH = Threshold("same_length", 3, "How many results of one tool, stopping at one length, show a cut.")

QUESTION = "Did every tool result arrive whole?"
EXPLANATION = """\
A warning when a result first appears cut off with no notice: JSON, XML, HTML, a Python value, a table row, a
code block or a sentence that stops in the middle, or text that stops short at a round length or at the same
length as the tool's other results. Also when a result was cleared to a stub and the model then made the same
call and got the same result. A cut that says so, and an empty result, are info.

A model takes a cut list for the whole list. Clearing old results is sound, unless the model still needed
them.

A cut that the call asked for, as with `| head`, is not reported, and plain text cut at an arbitrary place
mostly cannot be told from whole text. A tool that rightly returns a fragment, with nothing in the call to
show that, is a false alarm, and so is whole text whose length is round by chance."""

_EMPTY = ("", "[]", "{}", "null", "None", '""')
_SHORTEST_CAP = 200
"""The fewest characters that a tool is taken to cut at. Shorter results are often of one length anyway."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        arrivals = list(_arrivals(lane, notes))
        capped = _capped([result for _, result in arrivals], notes.limit(SAME_LENGTH))
        for step, result in arrivals:
            _judge_result(step, result, result in capped, notes)
        _judge_clearing(lane, notes)


def _arrivals(lane: Sequence[Step], notes: RuleResults) -> Iterator[tuple[Step, Block]]:
    """Each distinct result, with the step where it first appears. Also notes the steps that have results.

    A stub or a shorter text that later replaces a result is not a new one.
    """
    seen: set[tuple[str, str]] = set()
    for step in lane:
        results = results_in(step.entered)
        if results or Source.TOOL_RESULTS in step.sources:
            notes.passed(step)
        rewritten = {(was.call_id, was.call) for was in results_in(step.left) if was.call}
        for result in results:
            key, is_rewrite = (result.name, result.text), (result.call_id, result.call) in rewritten
            if key not in seen and not is_rewrite:
                seen.add(key)
                yield step, result


def _capped(results: Sequence[Block], min_count: int) -> set[Block]:
    """The results that seem cut at their tool's limit, such as three pages of exactly 777 characters each.

    At least `min_count` must share the tool's greatest length, and most of those must stop short. Their ends
    must differ in layout, since results that fill one form ("... Ticket 17", "... Ticket 18") are alike too.
    """
    longest: dict[str, list[Block]] = {}
    for result in results:
        peers = longest.setdefault(result.name, [])
        if peers and len(result.text) > len(peers[0].text):
            peers.clear()
        if len(result.text) >= (len(peers[0].text) if peers else _SHORTEST_CAP):
            peers.append(result)
    capped: set[Block] = set()
    for peers in longest.values():
        layouts = {re.sub(r"[^\s，。]", "x", result.text[-100:]) for result in peers}
        if len(layouts) >= min_count and 2 * sum(stops_short(result.text) for result in peers) > len(peers):
            capped.update(peers)
    return capped


def _judge_result(step: Step, result: Block, is_capped: bool, notes: RuleResults) -> None:
    """Report a result that is empty, is cut and says so, or is cut with no notice."""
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
    notes.found(
        step,
        (kind, result.name),
        severity,
        [About(kind, tool_of(result))],
        message=f"{title_of(result)} {problem}.",
        evidence=evidence,
        hint=hint,
        blocks=[result],
        quotes=[quote],
    )


def _sign_of_cut(step: Step, result: Block, is_capped: bool) -> str | None:
    """Words for how a result seems cut, such as "stops in the middle of its JSON". None if it seems whole.

    A cut that the call asked for is none. Asking for lines explains unclosed JSON, but not a round length.
    """
    text, call = result.text, result.call.text if result.call else ""
    sign = broken_form(text)
    if not sign or asks_for_lines(call):
        sign = round_length(text, family_of(step.model).vocabulary)
    if not sign and is_capped:
        sign = f"stops short at {len(text):,} characters as others from this tool do"
    return None if not sign or asks_for_length(call, len(text)) else sign


def _judge_clearing(lane: Sequence[Step], notes: RuleResults) -> None:
    """Report the calls that the model made again after their results were cleared to stubs.

    The new result must be the same as the old, unless the lane ends before it arrives.
    """
    cleared: dict[int, Block] = {}  # by the key of its call, each result as it was before it was cleared
    for step in lane:
        for result in results_in(step.entered):
            earlier = cleared.pop(result.call.key, None) if result.call else None
            if earlier and earlier.call and earlier.text == result.text:
                asker = step.previous or step
                _report_refetch(asker if earlier.call.key in _calls_by(asker) else step, earlier, notes)
        cleared |= {was.call.key: was for was in stubs_at(step) if was.call}
    for key in _calls_by(lane[-1]):
        if key in cleared:
            _report_refetch(lane[-1], cleared[key], notes)


def _calls_by(step: Step) -> list[int]:
    """The keys of the tool calls in a step's reply."""
    return [block.key for block in step.reply.blocks if block.source is Source.TOOL_CALLS]


def _report_refetch(step: Step, result: Block, notes: RuleResults) -> None:
    """Report that the reply at this step repeats the call of a result that was cleared."""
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


RULE = Rule("tool-result-complete", QUESTION, EXPLANATION, _judge, Severity.WARNING, [SAME_LENGTH])
