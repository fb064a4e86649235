"""The rule `history-intact`: the history comes back out of order, with something missing, or not at all."""

from collections.abc import Sequence

from ctxtrace.analysis.events import has_new_summary
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.checks.rules.history_intact.forgotten import forgotten_exchange
from ctxtrace.checks.rules.history_intact.omissions import dropped_call, lost_attachment, unsaved_reply
from ctxtrace.checks.rules.history_intact.order import Timeline
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.traces.strangers import latest_request

QUESTION = "Is the history replayed as it happened?"
EXPLANATION = """\
A warning, within one lane and with no compaction at that step, when:

- two messages stand in the opposite order to that in which the trace saw them arise;
- a recorded text reply is missing, while the request that it answered is still there and a newer one follows;
- a user's message is still there on the very next turn, but its image, audio or file is not, and nothing in
  the message says so;
- a request is sent with no history, though it points back at an earlier one ("what did I just say?"), and the
  model answers that it cannot see that. Without both signs, such calls look like unrelated questions.

The model then takes the first wish for the last, answers every question again, or talks about a photo that it
cannot see.

It is info when a finished turn keeps its request and its reply, but not its calls and results. That saves
tokens, but a small model may learn from it to claim an action without calling the tool.

These are not reported: a regenerated or edited turn, a failed or cancelled call, a reply that was shortened
or rejected as malformed, a trim from the front, a reminder that is kept last, parallel results in another
order, passages ranked by relevance, and screenshots that each replace the last. Where the server holds the
history the verdict is `unknown`, and a log whose contexts are rebuilt is skipped. A reply that a guardrail
withheld from the user is a false alarm."""

_QUOTED = 80
"""The most characters of each of two messages in the evidence."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of([trace for trace in traces if trace.run.origin.exact]):
        timeline = Timeline()
        for index, step in enumerate(lane):
            before = step.previous
            is_same_task = before and step.declared.task == before.declared.task
            is_held = step.parameters.previous_reply or step.parameters.conversation
            if before and is_same_task and not is_held and (witnesses := forgotten_exchange(before, step)):
                _report_forgotten(step, before, *witnesses, notes)
            if not before or step.stands_alone or not is_same_task:
                timeline = Timeline()
                timeline.advance(step, None)
                continue
            if is_held:
                notes.unknown(step, "The server holds the history.")
                continue
            notes.passed(step)
            swapped = timeline.advance(step, before)
            reply = unsaved_reply(before, step)
            attachment = lost_attachment(before, step, lane[index + 1 : index + 2])
            call = dropped_call(step)
            if not (swapped or reply or attachment or call) or has_new_summary(step):
                continue
            if _writes_summary(step, lane[index + 1 : index + 2]):  # it may be shown only the older turns
                continue
            if swapped:
                _report_order(step, *swapped, notes)
            if reply:
                _report_reply(step, before, reply, notes)
            if attachment:
                _report_attachment(step, *attachment, notes)
            if call:
                _report_call(step, call, notes)


def _writes_summary(step: Step, following: Sequence[Step]) -> bool:
    """Whether the step's reply is a summary: by its tag, or since one replaces the step's own request."""
    if any(block.source is Source.SUMMARY or "</summary>" in block.text for block in step.answer.blocks):
        return True
    request = latest_request(step)
    return any(has_new_summary(after) and request in after.left for after in following)


def _report_order(step: Step, newer: Block, older: Block, notes: RuleResults) -> None:
    first, second = excerpt(newer.text, _QUOTED), excerpt(older.text, _QUOTED)
    notes.found(
        step,
        "order",
        Severity.WARNING,
        [About("out of order")],
        message="The history is out of order: a message stands before one that came earlier.",
        evidence=f'"{first}" stands before "{second}"',
        hint="Send the oldest message first. Look for a query that sorts by newest, or by a tied time.",
        blocks=[newer, older],
        quotes=[newer.text, older.text],
    )


def _report_reply(step: Step, before: Step, reply: Block, notes: RuleResults) -> None:
    notes.found(
        step,
        "reply",
        Severity.WARNING,
        [About("reply missing")],
        section="history",
        message=f"The reply of step {before.number} is not in the history, so its request looks unanswered.",
        evidence=f'"{excerpt(reply.text)}"',
        hint="Save each reply to the history before the next request, streamed replies too.",
        quotes=[reply.text],
    )


def _report_attachment(step: Step, attachment: Block, message: Block, notes: RuleResults) -> None:
    notes.found(
        step,
        ("attachment", attachment.name),
        Severity.WARNING,
        [About("attachment missing", attachment.name)],
        message=f"A message is sent again without its {attachment.name}, and does not say that it is gone.",
        evidence=f'"{excerpt(message.text)}" came with {attachment.text}',
        hint="Store attachments with their message, or put a note in the place of one that you remove.",
        blocks=[message],
        quotes=[message.text],
    )


def _report_forgotten(step: Step, before: Step, request: Block, reply: Block, notes: RuleResults) -> None:
    asked, answered = excerpt(request.text, _QUOTED, end=True), excerpt(reply.text, _QUOTED)
    notes.found(
        step,
        "forgotten",
        Severity.WARNING,
        [About("no history")],
        message=f"The user refers to an earlier turn, but that of step {before.number} is not sent.",
        evidence=f'"{asked}" was answered "{answered}"',
        hint="Send the earlier turns with each request. Check the session id and the history's budget.",
        blocks=[request],
        quotes=[request.text],
    )


def _report_call(step: Step, call: Block, notes: RuleResults) -> None:
    notes.found(
        step,
        "calls",
        Severity.INFO,
        [About("calls missing")],
        section="history",
        message="The history keeps the last turn's reply, but not the calls and results behind it.",
        evidence=f"{call.name}: {excerpt(call.text)}",
        hint="If the model repeats lookups or claims actions it did not take, keep the last turn's calls.",
    )


RULE = Rule("history-intact", QUESTION, EXPLANATION, _judge, Severity.WARNING)
