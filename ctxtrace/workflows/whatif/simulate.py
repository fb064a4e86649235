"""A recorded run as it would have been sent under another context policy, with its replies held fixed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxtrace.analysis.metrics.cost import Bill
from ctxtrace.model import Step, Trace, Usage
from ctxtrace.traces.lanes import connect
from ctxtrace.workflows.whatif.edits import Edits
from ctxtrace.workflows.whatif.measure import add_tokens, bill_for, settle_reply, usages_of
from ctxtrace.workflows.whatif.policy import Assembly, TrimPolicy


class Billed(NamedTuple):
    step: Step
    usage: Usage
    bill: Bill | None


@dataclass(frozen=True)
class Simulation:
    before: list[Billed]
    after: list[Billed]
    """The same steps, in the same lanes, in a trace of their own."""
    first_applied: dict[str, int]
    """The step at which each part of the policy first changes something."""


class Sums(NamedTuple):
    tokens: int
    peak: int
    cached: int
    cost: float | None
    """Of the steps that have a price."""
    cost_without_cache: float | None


def replay(steps: Sequence[Step], policy: TrimPolicy) -> Simulation:
    """`steps` are those of one trace, from its first."""
    trace, edits = steps[0].trace, Edits()
    twin = Trace(trace.id, [], trace.run, trace.unfound_tags)
    result = Simulation([], [], {})
    for whole in trace.lanes.values():
        if not (lane := [step for step in whole if step.number <= steps[-1].number]):
            continue
        assembly = Assembly(policy, edits)
        replayed = [
            Step(
                *(
                    step.number,
                    twin,
                    step.call,
                    assembly.context_at(step),
                    step.reply,
                    step.parameters,
                    step.lane,
                ),
                model=step.model,
                declared=step.declared,
                sizes=step.sizes,
            )
            for step in lane
        ]
        connect(replayed)
        add_tokens(lane, replayed)
        for was, now, (old, new) in zip(lane, replayed, list(usages_of(lane, replayed)), strict=True):
            settle_reply(was, now, new)
            result.before.append(Billed(was, old, bill_for(was, old)))
            result.after.append(Billed(now, new, bill_for(now, new)))
        for name, number in assembly.first_applied.items():
            result.first_applied[name] = min(number, result.first_applied.get(name, number))
    for side in (result.before, result.after):
        side.sort(key=lambda billed: billed.step.number)
    twin.steps = [billed.step for billed in result.after]
    return result


def sums_of(side: Sequence[Billed]) -> Sums:
    bills = [billed.bill for billed in side if billed.bill]
    uncached = (Bill(Usage(usage.input, output=usage.output), prices) for usage, prices in bills)
    return Sums(
        sum(billed.step.total for billed in side),
        max(billed.step.total for billed in side),
        sum(billed.usage.cached for billed in side),
        sum(bill.total for bill in bills) if bills else None,
        sum(bill.total for bill in uncached) if bills else None,
    )
