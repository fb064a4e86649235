"""Finds pairs that are whole but that some providers refuse: a shared id, or a message in between."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ctxtrace.analysis.acceptance import Acceptance
from ctxtrace.checks.refusable import weighed
from ctxtrace.checks.rule import About, RuleResults, Severity, excerpt, place_of
from ctxtrace.model import Block, Source, Step
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.providers.read import as_message, read_item
from ctxtrace.traces.tally import Copyable

_SHARED_ID, _SEPARATED = "shared id", "separated"


class Misplaced(NamedTuple):
    """A call, and the earlier call with its id or the first block that stands before its result."""

    kind: str
    call: Block
    other: Block
    result: Block | None = None


class Order(Copyable):
    """A tally of the calls in a context that share an id, or that something parts from their results."""

    def __init__(self) -> None:
        self.faults: dict[Hashable, Misplaced] = {}
        """The first fault of each form. A provider that takes one form may still refuse another."""
        self._by_id: dict[str, Block] = {}
        self._waiting: dict[str, Block] = {}
        """The calls after which only calls and results have come."""
        self._parted: dict[str, Block] = {}
        """For each other open call, the first block that came between."""

    def add(self, block: Block) -> None:
        """Read the next block of the context."""
        if block.served or block.is_async:
            return
        if block.call_id and block.source is Source.TOOL_CALLS:
            self._add_call(block)
        elif block.as_given.role == "tool":
            self._add_result(block.as_given)
        elif self._waiting and block.source not in (Source.TOOLS, Source.REASONING) and not block.withheld:
            self._part_by(block)

    def _add_call(self, call: Block) -> None:
        if earlier := self._by_id.get(call.call_id):
            form = _SHARED_ID, call.call_id in self._waiting
            self.faults.setdefault(form, Misplaced(_SHARED_ID, call, earlier))
        if self._waiting and _is_in_message(call):
            self._part_by(call)
        self._parted.pop(call.call_id, None)
        self._by_id[call.call_id] = self._waiting[call.call_id] = call

    def _add_result(self, result: Block) -> None:
        self._waiting.pop(result.call_id, None)
        if other := self._parted.pop(result.call_id, None):
            fault = Misplaced(_SEPARATED, self._by_id[result.call_id], other, result)
            self.faults.setdefault((_SEPARATED, other.role), fault)

    def _part_by(self, block: Block) -> None:
        """Note that a block stands after the waiting calls, unless it is more of their own message."""
        if block.piece is not next(reversed(self._waiting.values())).piece:
            self._parted.update(dict.fromkeys(self._waiting, block))
            self._waiting = {}


def _is_in_message(call: Block) -> bool:
    """Whether a call is a part of a message, and not an item of its own as in the Responses API."""
    return bool(call.piece and as_message(call.piece.value) and not read_item(call.piece.value))


def report_misplaced(faults: Sequence[tuple[Step, Hashable, Misplaced]], notes: RuleResults) -> None:
    """Report those of a trace's faults that the provider refused, or may refuse."""
    for step, fault, acceptance in weighed(faults):
        is_refused = acceptance is Acceptance.REFUSED
        if acceptance is Acceptance.ACCEPTED or not _is_in_one_list(step, fault):
            continue
        if is_refused or not _is_one_reply(fault):
            _report(step, fault, is_refused, notes)


def _is_in_one_list(step: Step, fault: Misplaced) -> bool:
    """Whether the order of the blocks is the request's. Named parts come in any order, and may overlap."""
    if step.call.shape != "parts":
        return True
    wanted = {block.piece for block in (fault.call, fault.other, fault.result) if block}
    return any(wanted.issubset(pieces) for _, pieces in fields_of(step.call))


def _is_one_reply(fault: Misplaced) -> bool:
    """Whether what stands between is just more of the model's reply, which most providers take."""
    if fault.kind != _SEPARATED or fault.other.role != "assistant":
        return False
    return fault.other.source is Source.TOOL_CALLS or not _is_in_message(fault.call)


def _report(step: Step, fault: Misplaced, is_refused: bool, notes: RuleResults) -> None:
    call, other = fault.call, fault.other
    if fault.kind == _SHARED_ID:
        message = "Two calls have one id"
        lines = [f"{call.call_id}: {each.name} {excerpt(each.text, 80)}" for each in (other, call)]
        hint = "Give each call an id that no other call in the history has, and its result the same."
    else:
        between = f"an {other.name}" if other.empty else place_of(other)
        message = f"The {call.name} call is parted from its result by {between}"
        lines = [f"{call.call_id}, then {other.name}: {excerpt(other.text, 120)}"]
        hint = "Put a call's results directly after it, and anything that arrived meanwhile after them."
    if is_refused:
        message += ", and the provider refused the request"
        lines.append(f"The provider: {excerpt(step.answer.error or '')}")
    notes.found(
        step,
        fault.kind,
        Severity.ERROR if is_refused else Severity.WARNING,
        [About(fault.kind)],  # which tool it hits varies by run
        message=f"{message}.",
        evidence="\n".join(lines),
        hint=hint,
        blocks=[call, other],
        quotes=[other.text],
    )
