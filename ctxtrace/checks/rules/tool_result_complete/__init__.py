"""The rule `tool-result-complete`: a tool result was cut off or empty, or was cleared while still needed.

`truncation.py` recognises a cut in structured text, `listings.py` one in a file's lines, and `endings.py` one
in plain text, with the help of `elsewhere.py`. `promises.py` compares a result with its own count, and
`notices.py` tells whether the model knew of a cut.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ctxtrace.analysis.events import results_in, stubs_at
from ctxtrace.analysis.tool_failures import is_failure, was_declined
from ctxtrace.analysis.tool_results import body_of, has_results
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of, title_of
from ctxtrace.checks.rules.tool_result_complete.elsewhere import Elsewhere, surroundings
from ctxtrace.checks.rules.tool_result_complete.endings import (
    SHORTEST_CUT,
    Habit,
    ends_in_terminal_code,
    plain_cut,
    round_length,
    stops_short,
)
from ctxtrace.checks.rules.tool_result_complete.listings import (
    LINE_NUMBER,
    shows_file,
    stops_in_line_number,
    stops_in_shared_start,
    stops_inside_block,
)
from ctxtrace.checks.rules.tool_result_complete.notices import (
    asks_for_length,
    asks_for_lines,
    asks_for_part_of_lines,
    notice_in,
    runs_script,
    without_field_slices,
)
from ctxtrace.checks.rules.tool_result_complete.promises import broken_promise
from ctxtrace.checks.rules.tool_result_complete.truncation import (
    broken_form,
    is_cut_json,
    stops_in_json_string,
)
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.tokens.families import family_of
from ctxtrace.values.grouping import grouped

SAME_LENGTH = Threshold("same_length", 3, "How many results of one tool, stopping at one length, show a cut.")

QUESTION = "Did every tool result arrive whole?"
EXPLANATION = """\
A warning when a result first appears cut off with no notice, and one of these shows it:

- JSON, XML, HTML, a Python value, a table row, a code block, a call in code or a sentence stops halfway.
- It ends in half a word or a line that the run's other results and calls spell out.
- It has fewer items or lines than it announces, as in "Found 9 files" or the head of a diff's hunk.
- A source file stops inside a block before any limit of the call, or a listing stops in a line's number.
- It has the same greatest length as others from its tool, whichever end it has lost.
- It has two weaker signs, such as a round length, an open quote or bracket, and an end unlike that of the
  tool's other results.

Also a warning when a result was cleared to a stub and the model then made the same call and got the same
result. A cut that says so, and an empty result, are info. So are two more, unless the length is round or is
the tool's limit: a cut in the output of a script, such as `python fix.py`, which may print an excerpt on
purpose, and a file without line numbers that only stops in mid-line or mid-sentence, as the file itself may.

A model takes a cut list for the whole list. Clearing old results is sound, unless the model still needed
them.

A cut that the call asked for, as with `| head`, and what a user wrote in declining a call are not reported.
Plain text that was cut often cannot be told from whole text. A tool that rightly returns a fragment, with
nothing in the call to show that, is a false alarm."""

_FEWEST_SHARING = 3
"""So many tools with one limit show that the application cuts for them all, which is one finding."""
_BETWEEN_WORDS = ("stops in the middle of a line", "stops in the middle of a sentence")
"""The signs that break no word, value or structure. A file may well end so itself."""
_EMPTY = ("", "[]", "{}", "null", "None", '""')


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        arrivals = list(_arrivals(lane, notes))
        by_tool = grouped((result.name, result) for _, result in arrivals)
        capped = {result for own in by_tool.values() for result in _capped(own, notes.limit(SAME_LENGTH))}
        habits = {tool: Habit(result.text for result in own) for tool, own in by_tool.items()}
        around = surroundings([result for _, result in arrivals])
        tools_at = Counter(length for length, _ in {(len(result.text), result.name) for result in capped})
        for step, result in arrivals:
            sign = _sign_of_cut(step, result, habits[result.name], around[result], result in capped)
            _judge_result(step, result, sign, tools_at[len(result.text)] if result in capped else 0, notes)
        _judge_clearing(lane, notes)


def _arrivals(lane: Sequence[Step], notes: RuleResults) -> Iterator[tuple[Step, Block]]:
    """Each distinct result, with the step where it first appears. Also notes the steps that have results.

    A stub or a shorter text that later replaces a result is not a new one.
    """
    seen: set[tuple[str, str]] = set()
    for step in lane:
        results = results_in(step.entered)
        if results or has_results(step):
            notes.passed(step)
        rewritten = {(was.call_id, was.call) for was in results_in(step.left) if was.call}
        for result in results:
            key, is_rewrite = (result.name, result.text), (result.call_id, result.call) in rewritten
            if key not in seen and not is_rewrite:
                seen.add(key)
                yield step, result


def _capped(results: Sequence[Block], min_count: int) -> list[Block]:
    """Those of one tool's results that seem cut at its limit, such as three pages of 777 characters each.

    At least `min_count` must share the greatest length, or two if it is round, and most must stop short.
    Their ends must differ in layout, since results that fill one form ("... Ticket 17") are alike too.
    """
    longest = max(SHORTEST_CUT, *(len(result.text) for result in results))
    peers = [result for result in results if len(result.text) == longest]
    layouts = {re.sub(r"[^\s，。]", "x", result.text[-100:]) for result in peers}
    is_shared = len(layouts) >= min_count or (len(layouts) >= 2 and round_length(peers[0].text))
    return peers if is_shared and 2 * sum(stops_short(result.text) for result in peers) > len(peers) else []


def _judge_result(step: Step, result: Block, sign: str | None, capped_tools: int, notes: RuleResults) -> None:
    """Report a result that is empty, is cut and says so, or has this `sign` of a cut and no notice.

    If the result is as long as its tool allows, `capped_tools` is how many tools have that limit. Else 0.
    """
    text, culprit = result.text, result.name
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
        is_bare_file = shows_file(result) and not LINE_NUMBER.match(text)
        may_end_so = runs_script(_call_text(step, result)) or (is_bare_file and sign in _BETWEEN_WORDS)
        is_at_limit = capped_tools or round_length(text)
        severity = Severity.INFO if may_end_so and not is_at_limit else Severity.WARNING
        problem = f"{sign}, with no notice to the model"
        kind, quote = "cut", text.rstrip()[-80:]
        evidence = excerpt(text, 80, end=True)
        if capped_tools:  # a tool may keep the end of an output and drop its start
            evidence = f"{excerpt(text, 80)}\n{evidence}"
        if capped_tools >= _FEWEST_SHARING:
            culprit = f"limit of {len(text)}"
            limit = f"{len(text):,} characters, a limit that {capped_tools} tools share"
            problem = f"is cut to {limit}, with no notice to the model"
        hint = "Cut at a whole item, and say how much was left out and how to get it."
    else:
        return
    notes.found(
        step,
        (kind, culprit),
        severity,
        [About(kind, tool_of(result))],
        message=f"{title_of(result)} {problem}.",
        evidence=evidence,
        hint=hint,
        blocks=[result],
        quotes=[quote],
    )


def _sign_of_cut(
    step: Step, result: Block, habit: Habit, elsewhere: Elsewhere, is_capped: bool
) -> str | None:
    """Words for how a result seems cut, such as "stops in the middle of its JSON". None if it seems whole.

    A cut that the call asked for is none. Asking for lines explains unclosed JSON, but not half a word.
    """
    text, call = result.text, _call_text(step, result)
    # An error may quote any part of a file, and a file's author may have left a code block open.
    pairs_fences = not is_failure(result) and (not shows_file(result) or bool(round_length(text)))
    sign, usual_ending = broken_form(text, pairs_fences), habit.broken_by(text)
    sign = sign or broken_promise(text)
    if sign and is_failure(result) and text.rstrip().endswith("}"):
        sign = None  # a whole error, which quotes the broken value that it is about
    if sign and asks_for_lines(result.name, call) and not _breaks_a_line(text, call):
        sign = None
    if sign and is_cut_json(text.strip()):
        call = without_field_slices(call)
    if usual_ending and is_failure(result):  # an error message has a form of its own
        usual_ending = ""
    if not sign and is_capped:
        sign = f"is cut to {len(text):,} characters as others from this tool are"
    if not sign and ends_in_terminal_code(text) and not round_length(text):
        return None
    cuts_lines = asks_for_part_of_lines(call)
    if not sign and (round_length(text) or not cuts_lines):
        sign = plain_cut(text, family_of(step.model).vocabulary, usual_ending, elsewhere)
    if not sign and (stops_in_line_number(text) or (stops_in_shared_start(text) and not cuts_lines)):
        sign = "stops in the middle of a line"
    if not sign and stops_inside_block(result):
        sign = "stops inside a block, before the end of its file"
    return None if not sign or asks_for_length(call, len(text)) or was_declined(result) else sign


def _breaks_a_line(text: str, call: str) -> bool:
    """Whether JSON stops inside a string although the call asked only for whole lines."""
    return stops_in_json_string(text) and not asks_for_part_of_lines(call)


def _call_text(step: Step, result: Block) -> str:
    """The text of a result's call. An agent that writes its calls in prose ends its last reply with it."""
    if result.call:
        return result.call.text
    if (body := body_of(result)).startswith("<") and not body.endswith(">"):
        return ""  # no command can ask for the envelope round its output to be left open
    reply = step.previous.answer.blocks if step.previous else ()
    return reply[-1].text if reply else ""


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
    return [block.key for block in step.answer.blocks if block.source is Source.TOOL_CALLS]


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
