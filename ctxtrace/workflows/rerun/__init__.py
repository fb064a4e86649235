"""Sends a step again, as it was or edited, and counts how often the replies show a behaviour.

original = Original(step)
plan = Plan(original, dropped(original, original.parts, "retrieval"), samples=5)
result = rerun(plan, Sender(original, max_calls=plan.most_calls, command="rerun"))
"""

from dataclasses import dataclass
from typing import NamedTuple

from ctxtrace.client.behaviour import Behaviour
from ctxtrace.client.rates import Rate
from ctxtrace.client.sender import Sender
from ctxtrace.client.variants import Original, Part
from ctxtrace.model import Reply

_FEWEST_RETRIES = 3


@dataclass(frozen=True)
class Plan:
    """What to send, and how often."""

    original: Original
    parts: list[Part]
    """The context with any edits."""
    samples: int = 5
    behaviour: Behaviour | None = None

    @property
    def is_edited(self) -> bool:
        return self.parts != self.original.parts

    @property
    def variants(self) -> list[list[Part]]:
        """The contexts to send in each round. An edit is compared with the original only for a behaviour."""
        return [self.parts, self.original.parts] if self.is_edited and self.behaviour else [self.parts]

    @property
    def most_calls(self) -> int:
        """The calls that are needed, and half as many again for those that a busy provider turns away."""
        needed = self.samples * len(self.variants)
        return needed + max(_FEWEST_RETRIES, needed // 2)


class Sample(NamedTuple):
    """The replies to one context."""

    replies: list[Reply]
    """Those that came, failed calls included."""
    rate: Rate | None
    """How many of those that did not fail show the behaviour. None if no behaviour was named."""


@dataclass(frozen=True)
class Rerun:
    """What came of a plan. A context that was not sent has no sample."""

    plan: Plan
    sender: Sender
    unedited: Sample | None
    edited: Sample | None

    @property
    def is_done(self) -> bool:
        """Whether it ran to its end, and each context got a reply."""
        samples = filter(None, (self.unedited, self.edited))
        has_replies = all(any(not reply.error for reply in sample.replies) for sample in samples)
        return has_replies and not self.sender.interrupted

    @property
    def differs(self) -> bool | None:
        """Whether the two rates' intervals lie apart. None unless both contexts got replies."""
        rates = [sample.rate for sample in (self.unedited, self.edited) if sample]
        intervals = sorted(rate.interval for rate in rates if rate and rate.total)
        return intervals[0][1] < intervals[1][0] if len(intervals) == 2 else None


def rerun(plan: Plan, sender: Sender) -> Rerun:
    """Sends the plan's contexts by turns, so that an early stop leaves about as many replies to each."""
    variants = plan.variants
    replies = sender.send(variants * plan.samples)
    first, *others = (_sample(replies[at :: len(variants)], plan.behaviour) for at in range(len(variants)))
    if plan.is_edited:
        return Rerun(plan, sender, unedited=next(iter(others), None), edited=first)
    return Rerun(plan, sender, unedited=first, edited=None)


def _sample(replies: list[Reply | None], behaviour: Behaviour | None) -> Sample:
    came = [reply for reply in replies if reply]
    good = [reply for reply in came if not reply.error]
    return Sample(came, Rate(sum(map(behaviour.shown_in, good)), len(good)) if behaviour else None)
