"""Searches for the few suspects that cause a behaviour.

1. Send the context as it was. If the behaviour is rare, it is *not reproduced*.
2. Undo every suspect, and failing that each half. If the behaviour persists, it has *no cause* among them.
3. Bisect for a suspect, and undo it in the whole context. While the behaviour persists, there is another that
   is enough by itself: bisect again. Then leave out any that turn out not to matter.
4. Confirm on fresh replies, and that each suspect is enough by itself. If that fails, go back to 3.
5. If one suspect was found and is not enough by itself, bisect for those that it needs.
"""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from ctxtrace.client.rates import Rate
from ctxtrace.workflows.why.experiments import Ask, Experiments, Variant

_MOST_CAUSES = 5
_ATTEMPTS = 2
"""How often a stage of the search may come to nothing before it is given up."""
_CONTROLS = 10
_UNLIKELY = 0.02
"""How a suspect is weighted if an earlier bisection has all but cleared it."""
_NEIGHBOURS_SHARE = 0.25
"""The chance that a second cause is in the same section as the first."""


class Verdict(StrEnum):
    FOUND = "found"
    NO_CAUSE = "no-cause"
    NOT_REPRODUCED = "not-reproduced"
    INCONCLUSIVE = "inconclusive"


class OutOfCalls(Exception):
    """No more calls may be made. Raised by the function that sends the variants."""


class Candidate(NamedTuple):
    """What the search knows of a suspect. It is known by its index, and later ones are undone first."""

    weight: float
    """How likely it is to be a cause, before anything is sent."""
    size: int
    section: int
    """Equal for the suspects of one section."""
    is_request: bool = False
    """It is part of what the model was asked, so it is not undone as a control or sought as a partner."""


@dataclass
class Finding:
    """What a search has found so far."""

    verdict: Verdict = Verdict.INCONCLUSIVE
    causes: list[int] = field(default_factory=list)
    """They are only leads unless the verdict is `found`."""
    relation: Literal["all", "any"] = "all"
    with_cause: Rate = field(default_factory=Rate)
    without: Rate = field(default_factory=Rate)
    is_finished: bool = False
    """False if the calls ran out first."""


def search(candidates: Sequence[Candidate], ask: Ask, try_halves: bool = True) -> Finding:
    """What causes the behaviour that `ask` tests for. After `OutOfCalls` or Ctrl-C, what is known."""
    run = _Search(candidates, Experiments(ask))
    with suppress(OutOfCalls, KeyboardInterrupt):
        run.to_the_end(try_halves)
        run.found.is_finished = True
    found = run.found
    if found.verdict is not Verdict.FOUND:
        found.with_cause = run.experiments.baseline
    if found.verdict is Verdict.INCONCLUSIVE:
        if run.experiments.has_survived(frozenset(found.causes)):
            found.causes = []
        found.without = run.experiments.tried(frozenset(found.causes))
    return found


class _Search:
    def __init__(self, candidates: Sequence[Candidate], experiments: Experiments) -> None:
        self.experiments, self.found = experiments, Finding()
        self._candidates = candidates
        self._in_play = list(range(len(candidates)))
        """The suspects that, all undone, end the behaviour."""

    def to_the_end(self, try_halves: bool) -> None:
        if not self.experiments.reproduces():
            self.found.verdict = Verdict.NOT_REPRODUCED
            return
        # A model may also fall into a behaviour for want of any context. The halves guard against that.
        every, middle = self._in_play, len(self._in_play) // 2
        groups = [every, every[middle:], every[:middle]] if try_halves else [every]
        ending = next((group for group in groups if not self.experiments.persists(frozenset(group))), None)
        self.found.without = self.experiments.tried(frozenset(ending or every))
        if ending is None:
            self.found.verdict = Verdict.NO_CAUSE
            return
        self._in_play = ending
        for _ in range(_ATTEMPTS):
            if self._find_those_to_undo() and self._confirm():
                if len(self.found.causes) == 1:
                    self._find_partners()
                return

    def _find_those_to_undo(self) -> bool:
        """Finds the fewest suspects whose undoing ends the behaviour. False if it would take too many."""
        causes: list[int] = []
        self.found.causes = causes
        while self.experiments.persists(frozenset(causes)):
            others = [each for each in self._in_play if each not in causes]
            if len(causes) == _MOST_CAUSES or not others:
                causes.clear()  # the behaviour has survived them all
                return False
            weights = self._weights(others, causes[-1], later=True) if causes else self._weights(others)
            causes.append(self.experiments.turning_point(others, weights, frozenset(causes)))
            # A model acts oddly on a mere start of its context, so the first suspect may be false.
            if len(causes) == 2 and not self.experiments.persists(frozenset(causes[1:])):
                del causes[0]
        for cause in causes[:-1]:
            if not self.experiments.persists(frozenset(causes) - {cause}):
                causes.remove(cause)
        return True

    def _confirm(self) -> bool:
        causes = self.found.causes
        is_confirmed, *tallies = self.experiments.confirm(frozenset(causes), self._controls(causes))
        self.found.with_cause, self.found.without = tallies
        if not is_confirmed:
            return False
        if len(causes) > 1:
            for cause in causes:
                if not self.experiments.is_above(frozenset(causes) - {cause}, self.found.without):
                    causes.remove(cause)
                    return self._confirm()
        self.found.verdict = Verdict.FOUND
        self.found.relation = "any" if len(causes) > 1 else "all"
        return True

    def _find_partners(self) -> None:
        """Adds the suspects that the cause needs beside it. Undoing any one ends the behaviour too."""
        causes, misses = self.found.causes, 0
        others = [
            each for each in self._in_play if each not in causes and not self._candidates[each].is_request
        ]
        while len(causes) < _MOST_CAUSES and misses < _ATTEMPTS:
            if self.experiments.persists(frozenset(others)):
                return
            weights = self._weights(others, causes[-1], later=False)
            partner = self.experiments.turning_point(others, weights, frozenset())
            others.remove(partner)
            alone = frozenset({partner})
            if self.experiments.persists(alone) or not self.experiments.is_below(
                alone, self.found.with_cause
            ):
                misses += 1
            else:
                causes.append(partner)

    def _weights(self, order: list[int], known: int | None = None, later: bool = True) -> list[float]:
        """The suspects' weights. Once one cause is `known`, the next is `later` than it or else earlier."""
        weights = [self._candidates[each].weight for each in order]
        if known is None:
            return weights
        section = self._candidates[known].section
        neighbours = {each for each in order if self._candidates[each].section == section}
        bonus = _NEIGHBOURS_SHARE * sum(weights) / max(len(neighbours), 1)
        for index, each in enumerate(order):
            if each in neighbours:
                weights[index] += bonus
            if (each > known) != later:
                weights[index] *= _UNLIKELY
        return weights

    def _controls(self, causes: list[int]) -> list[Variant]:
        """Variants that keep the causes and undo other suspects of about their sizes instead.

        If those ended the behaviour too, the cause would be the mere fact of an edit.
        """
        others = [at for at, each in enumerate(self._candidates) if at not in causes and not each.is_request]
        if len(others) < _CONTROLS:  # too few to outvote one that the cause needs
            return [frozenset()]
        random.Random(0).shuffle(others)
        sizes = [self._candidates[cause].size for cause in causes]
        alike = [sorted(others, key=lambda at: abs(self._candidates[at].size - size)) for size in sizes]
        return [frozenset(ranked[rank] for ranked in alike) for rank in range(_CONTROLS)]
