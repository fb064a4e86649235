"""The three experiments that a search is made of: try one variant, bisect, and confirm.

Suspects are numbers here. A variant is the set of those that are *undone*: removed, or changed back.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, cycle, islice, pairwise
from math import exp, log

from ctxtrace.client.rates import Rate
from ctxtrace.workflows.why.evidence import chance_of_fluke, log_fit

Variant = frozenset[int]
Ask = Callable[[Sequence[Variant]], list[bool | None]]
"""Sends variants, and tells for each reply whether it shows the behaviour. None is a call that failed."""

_AT_ONCE = 3
"""How many calls are made before their replies are weighed. More are quicker, and waste more."""
_FIRST_SAMPLE, _LARGEST_SAMPLE = 10, 40
_RAREST = 0.15
"""A behaviour that is rarer than this cannot be traced within a usual budget."""
_ODDS = 50
"""How much likelier one answer must be than the other, when a single variant is tried."""
_SURE = 0.9
"""How likely one suspect must be for a bisection to end."""
_MOST_FLUKE = 0.01
_MOST_LEFT = 0.6
"""A confirmed cause leaves at most this share of the behaviour's rate when it is undone."""


class Experiments:
    """Runs experiments on one behaviour. Each sharpens the rates by which the next is judged."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self.baseline = Rate()
        """The replies to the context as it was."""
        self._with_cause = self._without = Rate()
        """The replies of the finished experiments, by whether the cause was found to be in the variant."""
        self._tried: dict[Variant, Rate] = {}

    def reproduces(self) -> bool:
        """Whether the context as it was gives the behaviour often enough to search for its cause."""
        while self.baseline.total < _LARGEST_SAMPLE - _FIRST_SAMPLE:
            self.baseline = self.baseline.plus(self._sample([frozenset()], _FIRST_SAMPLE))
            is_absent = self.baseline.total > _FIRST_SAMPLE and not self.baseline.hits
            if self.baseline.share >= 0.5 or is_absent:
                break
        self._with_cause = self.baseline
        return self.baseline.share >= _RAREST

    def persists(self, variant: Variant) -> bool:
        """Whether a variant still gives the behaviour. It is sent until that is clear."""
        if not variant:
            return True
        before = tally = self.tried(variant)
        while abs(lead := self._lead(tally)) < log(_ODDS) and tally.total < _LARGEST_SAMPLE:
            self._tried[variant] = tally = tally.plus(self._sample([variant], _AT_ONCE))
        if lead > 0:
            self._with_cause = self._with_cause.plus(tally.minus(before))
        else:
            self._without = self._without.plus(tally.minus(before))
        return lead > 0

    def tried(self, variant: Variant) -> Rate:
        """The replies that `persists` has had to a variant."""
        return self._tried.get(variant, Rate())

    def has_survived(self, variant: Variant) -> bool:
        """Whether a fair number of replies so far show that a variant keeps most of the behaviour's rate."""
        tally = self.tried(variant)
        return tally.total >= _FIRST_SAMPLE and not _has_fallen(self.baseline, tally)

    def turning_point(self, order: Sequence[int], weights: Sequence[float], undone: Variant) -> int:
        """The suspect with which the behaviour begins, as those in `order` are put back one by one.

        `undone` stay undone throughout. Each probe keeps the start of `order`, so the provider's cache serves
        it. Probes go where they split the remaining doubt evenly, which starts out as `weights`.
        """
        probes: dict[int, Rate] = {}  # by how many suspects were kept
        while True:
            chances = self._chances(weights, probes)
            best = max(range(len(order)), key=chances.__getitem__)
            if chances[best] >= _SURE:
                break
            cuts = _even_cuts(chances)
            for cut, shown in zip(cuts, self._ask([undone.union(order[cut:]) for cut in cuts]), strict=True):
                probes[cut] = probes.get(cut, Rate()).plus(_tally([shown]))
        self._with_cause, self._without = self._sorted(probes, best)
        return order[best]

    def confirm(self, undone: Variant, controls: Sequence[Variant]) -> tuple[bool, Rate, Rate]:
        """Whether undoing these suspects ends the behaviour, with the tallies of `controls` and of that.

        Only replies that had no part in choosing the suspects count.
        """
        with_cause, without = Rate(), self.tried(undone)
        for size in range(_FIRST_SAMPLE, _LARGEST_SAMPLE + 1, _FIRST_SAMPLE):
            with_cause = with_cause.plus(self._sample(controls, size - with_cause.total))
            self._tried[undone] = without = without.plus(self._sample([undone], size - without.total))
            if _has_clearly_fallen(with_cause, without):
                return True, with_cause, without
            if not _has_fallen(with_cause, without) and size > _FIRST_SAMPLE:
                break
        return False, with_cause, without

    def is_below(self, variant: Variant, with_cause: Rate) -> bool:
        """Like `confirm`, for a further suspect, against the tally that the controls have given."""
        for size in (_FIRST_SAMPLE, 2 * _FIRST_SAMPLE):
            tally = self.tried(variant)
            self._tried[variant] = tally = tally.plus(self._sample([variant], size - tally.total))
            if _has_clearly_fallen(with_cause, tally):
                return True
        return False

    def is_above(self, variant: Variant, without: Rate) -> bool:
        """Whether a variant that keeps one cause gives the behaviour clearly more often than with none."""
        tally = self.tried(variant)
        while not _has_clearly_fallen(tally, without) and tally.total < _LARGEST_SAMPLE:
            self._tried[variant] = tally = tally.plus(self._sample([variant], _AT_ONCE))
        return _has_clearly_fallen(tally, without)

    def _sample(self, variants: Sequence[Variant], size: int) -> Rate:
        """The tally of `size` calls, which take the variants in turn."""
        return _tally(self._ask(list(islice(cycle(variants), size)))) if size > 0 else Rate()

    def _lead(self, tally: Rate) -> float:
        """The logarithm of the odds that the variant with this tally holds the cause."""
        if_held = log_fit(self._with_cause.plus(tally), self._without)
        return if_held - log_fit(self._with_cause, self._without.plus(tally))

    def _chances(self, weights: Sequence[float], probes: dict[int, Rate]) -> list[float]:
        """Each suspect's chance of being the turning point. Those between two probes fit equally well."""
        spans = list(pairwise([0, *sorted(probes), len(weights)]))
        fits = [log_fit(*self._sorted(probes, start)) for start, _ in spans]
        best = max(fits)
        chances = [
            weight * exp(fit - best)
            for (start, end), fit in zip(spans, fits, strict=True)
            for weight in weights[start:end]
        ]
        total = sum(chances)
        return [chance / total for chance in chances]

    def _sorted(self, probes: dict[int, Rate], turning_point: int) -> tuple[Rate, Rate]:
        """All replies so far, with and without the cause, if the turning point has this index."""
        with_cause, without = self._with_cause, self._without
        for cut, tally in probes.items():
            if cut > turning_point:
                with_cause = with_cause.plus(tally)
            else:
                without = without.plus(tally)
        return with_cause, without


def _even_cuts(chances: Sequence[float]) -> list[int]:
    """Where to probe next: the places between two suspects that are nearest to splitting the doubt evenly."""
    before = list(accumulate(chances))[:-1]  # the chance that lies before each place
    cuts = []
    for index in range(_AT_ONCE):
        share = 0.3 + 0.4 * index / (_AT_ONCE - 1)  # near the middle, since a single reply may mislead
        at = bisect_left(before, share)
        near = [place for place in (at - 1, at) if 0 <= place < len(before)]
        cuts.append(1 + min(near, key=lambda place: abs(before[place] - share)))
    return cuts


def _has_fallen(with_cause: Rate, without: Rate) -> bool:
    return without.share <= _MOST_LEFT * with_cause.share


def _has_clearly_fallen(with_cause: Rate, without: Rate) -> bool:
    return _has_fallen(with_cause, without) and chance_of_fluke(with_cause, without) <= _MOST_FLUKE


def _tally(shown: Sequence[bool | None]) -> Rate:
    return Rate(shown.count(True), len(shown) - shown.count(None))
