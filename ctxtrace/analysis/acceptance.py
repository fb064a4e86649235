"""Says whether the provider took a step's request. Rules weigh a fault in the request by that."""

from enum import Enum, auto

from ctxtrace.caching import trace_cache
from ctxtrace.model import Step, Trace
from ctxtrace.providers.failures import names_another_cause
from ctxtrace.values.grouping import grouped


class Acceptance(Enum):
    """What the provider made of a step's context."""

    ACCEPTED = auto()
    """The model answered, or the call was billed."""
    REFUSED = auto()
    """The provider would not take the request, and its context may be why."""
    UNKNOWN = auto()
    """No reply is on record, or the call failed for another reason: its length, a rate limit, a bad key."""


def acceptance_of(step: Step) -> Acceptance:
    """What the provider made of the context. A request that it took on a later try counts as accepted."""
    if was_answered(step) or (step.answer.error and _was_accepted_later(step)):
        return Acceptance.ACCEPTED
    if step.answer.refused and not names_another_cause(step.answer.error or ""):
        return Acceptance.REFUSED
    return Acceptance.UNKNOWN


def was_answered(step: Step) -> bool:
    """Whether this very call has a reply or usage. An empty reply is a reply."""
    reply, outcome = step.answer, step.call.outcome
    if reply.blocks or reply.reported:
        return True
    return bool(outcome and outcome.response is not None and not reply.error)


def _was_accepted_later(step: Step) -> bool:
    """Whether the same request was sent again and answered. A fingerprint leaves out ids and settings."""
    return any(
        later.number > step.number
        and (later.model, later.call.frame) == (step.model, step.call.frame)
        and [piece.value for piece in later.call.pieces] == [piece.value for piece in step.call.pieces]
        for later in _answered_by_fingerprint(step.trace).get(step.fingerprint, ())
    )


@trace_cache
def _answered_by_fingerprint(trace: Trace) -> dict[str, list[Step]]:
    return grouped((step.fingerprint, step) for step in trace.steps if was_answered(step))
