"""The rule `message-shape`: an empty message, a malformed call, or the assistant speaking last."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ctxtrace.analysis.acceptance import Acceptance
from ctxtrace.checks.refusable import weighed
from ctxtrace.checks.rule import About, Description, Rule, RuleResults, Severity, excerpt
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers.read import as_message, read_turn
from ctxtrace.providers.shapes import has_broken_arguments, refuses_blank_text
from ctxtrace.traces.tally import tallies

_EMPTY, _ARGUMENTS, _NAMELESS, _ASSISTANT_LAST = (
    "empty",
    "broken arguments",
    "nameless call",
    "assistant last",
)
_SAYS_BLANK = lazy_pattern(r"(?i)empty|blank|white ?space|为空")


class _Fault(NamedTuple):
    kind: str
    block: Block
    is_usually_taken: bool = False
    """Blank text beside a call, or white space beside words. It counts only if a refusal speaks of it."""

    @property
    def about(self) -> About:
        return About(self.kind, {_EMPTY: self.block.role, _ARGUMENTS: self.block.name}.get(self.kind, ""))


_Faults = dict[Hashable, _Fault]
"""The first fault of each form in a context. A provider that takes one form may still refuse another."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for trace in traces:
        notes.passed(*trace.steps)
        found: list[tuple[Step, Hashable, _Fault]] = []
        for lane in trace.lanes.values():
            for step, faults in tallies(lane, _Faults, _add):
                found += ((step, form, fault) for form, fault in _faults_at(step, faults))
                if step.answer.refused and any(block.unstored for block in step.entered):
                    notes.unknown(step, "The text was not stored.")
        descriptions: dict[tuple[_Fault, Severity], Description] = {}
        for step, fault, acceptance in weighed(found):
            if severity := _severity(step, fault, acceptance):
                if (fault, severity) not in descriptions:
                    descriptions[fault, severity] = _description(step, fault, severity is Severity.ERROR)
                described = descriptions[fault, severity]._asdict()
                notes.found(step, fault.about, severity, [fault.about], blocks=[fault.block], **described)


def _add(faults: _Faults, block: Block, _: Step) -> None:
    """Note the block's fault, if it has one."""
    if block.source is Source.TOOL_CALLS:
        is_as_sent = not (block.served or block.whole or block.unstored or block.opaque)
        if is_as_sent and not block.name.strip():
            faults.setdefault(_NAMELESS, _Fault(_NAMELESS, block))
        elif is_as_sent and has_broken_arguments(block) and "[masked:" not in block.text:
            faults.setdefault((_ARGUMENTS, block.data is None), _Fault(_ARGUMENTS, block))
    elif block.empty or block.text.isspace():
        if block.role in ("", "tool") or block.whole or block.part or block.source is Source.REASONING:
            return
        fault = _Fault(_EMPTY, block, _is_usually_taken(block))
        faults.setdefault((_EMPTY, block.name, fault.is_usually_taken), fault)


def _is_usually_taken(blank: Block) -> bool:
    """Whether a blank block's message has a call, a result or an attachment, or words beside white space."""
    others = read_turn(blank.piece.value, blank.role) if blank.piece else []
    filled = [other for other in others if other.source is not Source.REASONING]
    if any(other.opaque or other.source in (Source.TOOL_CALLS, Source.TOOL_RESULTS) for other in filled):
        return True
    return not blank.empty and any(other.text.strip() for other in filled)


def _faults_at(step: Step, faults: _Faults) -> Iterator[tuple[Hashable, _Fault]]:
    """The faults of a step's request, by their forms."""
    yield from faults.items()
    if not (step.blocks and step.call.outcome) or step.call.shape == "parts":  # parts come in any order
        return
    last = step.blocks[-1]
    is_message = last.piece and as_message(last.piece.value) and last.source is not Source.SUMMARY
    if is_message and (last.whole or last).role == "assistant":
        turn = takewhile(lambda block: block.role == "assistant", reversed(step.blocks))
        if not any(block.source is Source.TOOL_CALLS and not block.whole for block in turn):
            yield _ASSISTANT_LAST, _Fault(_ASSISTANT_LAST, last)


def _severity(step: Step, fault: _Fault, acceptance: Acceptance) -> Severity | None:
    """How grave a fault is, given what the provider made of it. None if it is not worth a word."""
    if acceptance is Acceptance.ACCEPTED:
        return Severity.INFO if fault.kind in (_ARGUMENTS, _NAMELESS) else None
    if acceptance is Acceptance.REFUSED:
        is_unproven = fault.is_usually_taken and not _SAYS_BLANK.search(step.answer.error or "")
        return None if is_unproven else Severity.ERROR
    if fault.block.role == "assistant" and fault.block.piece is step.blocks[-1].piece:
        return None  # a prefill, or a dump that was taken after the reply
    if fault.kind == _EMPTY and (fault.is_usually_taken or not refuses_blank_text(step.call, step.model)):
        return None
    return None if fault.kind == _ASSISTANT_LAST else Severity.WARNING


def _description(step: Step, fault: _Fault, is_refused: bool) -> Description:
    block = fault.block
    if fault.kind == _ARGUMENTS:
        message = f"The arguments of the {block.name} call are not one JSON object"
        evidence = f"{block.call_id or block.name}: {excerpt(block.text, 120, end=True)}"
        hint = "Replace arguments that do not parse with {} before the call goes into the history."
    elif fault.kind == _NAMELESS:
        message = "The request holds a tool call with no name"
        evidence = _place_of(block, step)
        hint = "Drop a call with no name, and its result, before the reply goes into the history."
    elif fault.kind == _EMPTY:
        message = f"The request holds an {block.name}"
        if not block.empty:
            message = f"The request holds {block.role} text that is only white space"
        evidence = _place_of(block, step)
        hint = "Leave out empty text and messages when you store a turn, or put a few words in their place."
    else:
        message = "The request ends on an assistant message"
        evidence = excerpt(block.text, 120) or block.name
        hint = "End on a user message or a tool result. Send a note from the harness in the user's role."
    if is_refused:
        message += ", and the provider refused it"
        evidence += f"\nThe provider: {excerpt(step.answer.error or '')}"
    return Description(block.name, f"{message}.", evidence, hint, [block.text])


def _place_of(blank: Block, step: Step) -> str:
    """Where a blank block stands, since it has no words to be found by."""
    at = step.blocks.index(blank)
    if not at:
        return "It opens the context."
    before = step.blocks[at - 1]
    return f"Section {at + 1}, after {before.name}: {excerpt(before.text, 80, end=True)}"


RULE = Rule(
    "message-shape",
    "Is every message well formed?",
    """\
An error when the provider refused a request that has one of these faults:

- A text block or a whole message is empty or white space, and the message has no call, result or attachment.
- A replayed call has no name, or its `arguments` is a string that is not one JSON object, as when a reply was
  cut off.
- The request ends on an assistant message that has no pending call.

The first two stay in the history, so every later request is refused too. With no reply on record, the first
is a warning in the Anthropic and Bedrock formats, and the second in any format. If the same model took a
request with the fault anywhere in the trace, a malformed call is info and the rest is not reported.

Blank text beside a call, and white space beside words, count only if the refusal speaks of empty text. Empty
results, `""` as arguments, free-text tools and Gemini's signed empty parts are never reported. A dump taken
before your framework cleans the history is a false alarm.""",
    _judge,
    Severity.ERROR,
    needs_text=False,
)
