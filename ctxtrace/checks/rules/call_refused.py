"""The rule `call-refused`: the provider refused a request, and no other rule says why."""

from collections import Counter
from collections.abc import Sequence

from ctxtrace.analysis.acceptance import Acceptance, acceptance_of, was_answered
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, first_lines, lanes_of, place_of
from ctxtrace.checks.subjects import without_ids
from ctxtrace.model import Block, Step, Trace
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.providers.failures import message_named

_SUBJECT_LENGTH = 80
"""So much of a refusal tells it from others. What follows often quotes the request."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        accepted: Step | None = None
        described: set[tuple[str, Severity]] = set()
        next_answered = _next_answered(lane)
        for step in lane:
            if acceptance_of(step) is Acceptance.ACCEPTED:
                notes.passed(step)
                accepted = step if was_answered(step) else accepted
            elif not step.answer.refused:
                if _cause_is_hidden(step):
                    notes.unknown(step, "The call failed, and the reason was not stored.")
            elif not notes.has_other_error(step):
                key = without_ids(step.answer.error or "")
                severity = Severity.INFO if _was_taken_later(step, next_answered[step]) else Severity.WARNING
                if (key, severity) in described:
                    notes.found(step, key, severity, [], message="", evidence="", hint="")
                else:
                    described.add((key, severity))
                    _report(step, key, severity, accepted, notes)


def _next_answered(lane: Sequence[Step]) -> dict[Step, Step | None]:
    """For each step, the first later one that the model answered."""
    found: dict[Step, Step | None] = {}
    answered = None
    for step in reversed(lane):
        found[step] = answered
        if was_answered(step):
            answered = step
    return found


def _was_taken_later(step: Step, later: Step | None) -> bool:
    """Whether a later request only added messages to a refused one and was answered, so it was not at fault.

    A request that ends on the assistant or on a call may be mended by just that.
    """
    if not later or (later.model, later.call.frame) != (step.model, step.call.frame):
        return False
    sent, taken = ([piece.value for piece in each.call.pieces] for each in (step, later))
    ends_on_request = bool(step.blocks) and step.blocks[-1].role == "user"
    return ends_on_request and taken[: len(sent)] == sent


def _cause_is_hidden(step: Step) -> bool:
    """Whether `content = false` left a failure with neither words nor a status."""
    outcome = step.call.outcome
    return bool(outcome and not outcome.status and STUB.fullmatch(step.answer.error or ""))


def _report(step: Step, key: str, severity: Severity, accepted: Step | None, notes: RuleResults) -> None:
    """Report a refusal. `accepted` is the lane's last step that the provider took."""
    lines = [f"The provider: {excerpt(step.answer.error or '', 300)}"]
    blocks: list[Block] = []
    if named := message_named(step.answer.error or "", step.call.outcome and step.call.outcome.response):
        field, index = named
        pieces = dict(fields_of(step.call)).get(field, ())
        if blocks := [block for block in step.blocks if index < len(pieces) and block.piece is pieces[index]]:
            lines.append(f"{field}[{index}] starts with {_described(blocks[0])}")
    if accepted:
        added = _added(accepted, step)
        blocks = blocks or added
        lines.append(f"Since step {accepted.number}, the last that it took, {_change(accepted, step, added)}")
    taken = _strict_orders(accepted) if accepted and accepted.model == step.model else {}
    if acceptance_of(step) is Acceptance.REFUSED:
        for order, block in _strict_orders(step).items():
            if order not in taken:
                quote = "" if block.unstored else f": {excerpt(block.text, 60)}"
                lines.append(f"Some hosts refuse {order}{quote}")
    notes.found(
        step,
        key,
        severity,
        [About("refused", excerpt(key, _SUBJECT_LENGTH))],
        message="The provider refused the request.",
        evidence="\n".join(lines),
        hint="Compare it with a request that was taken: ctxtrace diff lists the sections and the parameters.",
        blocks=blocks,
    )


def _strict_orders(step: Step) -> dict[str, Block]:
    """The orders of roles in a request that only some hosts refuse, each with the first message at fault."""
    if step.call.shape == "parts":  # the application has yet to put these in order
        return {}
    orders: dict[str, Block] = {}
    last: Block | None = None
    for block in (block.whole or block for block in step.blocks if block.opens):
        if block.role == "system" and last:
            orders.setdefault("a system message after the first turn", block)
        elif block.role == "assistant" and not last:
            orders.setdefault("a conversation that opens with the assistant", block)
        elif block.role == "user" and last and last.role == "user":
            orders.setdefault("two user messages in a row", block)
        if block.role not in ("", "system"):
            last = block
    return orders


def _added(accepted: Step, step: Step) -> list[Block]:
    """The blocks that the accepted step lacked, and any further copies of those that it had.

    What the model itself wrote is the least likely cause, so it comes last.
    """
    unmatched = Counter(block.key for block in accepted.blocks)
    added = []
    for block in step.blocks:
        unmatched[block.key] -= 1
        if unmatched[block.key] < 0:
            added.append(block)
    return sorted(added, key=lambda block: block.role == "assistant")


def _change(accepted: Step, step: Step, added: list[Block]) -> str:
    """The end of a sentence on what is new in the refused request."""
    model = f"the model became {step.model} and " if step.model != accepted.model else ""
    if not added:
        return f"{model}nothing was added."
    return f"{model}this was added:\n{first_lines(list(map(_described, added)))}"


def _described(block: Block) -> str:
    if block.empty:
        return f"an {block.name}"
    return place_of(block) if block.unstored else f"{place_of(block)}: {excerpt(block.text, 80)}"


RULE = Rule(
    "call-refused",
    "Did the provider take the request?",
    """\
A warning when the provider refused a request and no built-in rule gives an error at that step. It quotes the
provider, names the message if the refusal gives an index, and lists what was added since the last request
that was taken. It also points at an order of roles that some hosts refuse: a late system message, two user
messages in a row, or the assistant speaking first. Repeats of a refusal are one finding. A rule that is
turned off explains nothing, so with `--select call-refused` every refusal is reported.

A refusal is a 400, 413 or 422, or an error of a type such as `invalid_request_error`, `INVALID_ARGUMENT` or
`ValidationException`. It is known from a wrapper, from a log, or from a dump's `response=`, which may be the
exception. Its cause often stays in the history, so that every later request is refused too.

Rate limits, overloads, time-outs, a bad key or model name, an empty account and a request that is later
taken unchanged are not reported, and one that is taken with more messages after it is info. `near-limit`
reports a refusal for length. A gateway may count messages in its own way, so that the index points at a
neighbour. A test that provokes a refusal is a false alarm.""",
    _judge,
    Severity.WARNING,
    needs_text=False,
)
