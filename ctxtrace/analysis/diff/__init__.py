"""What one context, run or folder of runs added, removed, edited and moved against another."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

from ctxtrace.analysis.diff.align import Difference
from ctxtrace.analysis.diff.changes import Change, gather, section_change
from ctxtrace.analysis.diff.fresh import fresh_values
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.looked_past import count_looked_past
from ctxtrace.analysis.diff.only import compared_sources
from ctxtrace.analysis.diff.pairing import StepPair, pair_steps, pair_traces
from ctxtrace.analysis.diff.parameters import ParameterChange, parameter_changes
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Source, Step, Trace
from ctxtrace.traces.load import Ref, resolve

if TYPE_CHECKING:
    from ctxtrace.analysis.diff.divergence import Parting

__all__ = [
    "Change",
    "Diff",
    "TracePair",
    "compare",
    "compared_sources",
    "diff",
    "keys_for",
    "side_of",
    "step_changes",
]

Comparable = Trace | Step | Sequence[Trace] | Ref
Side = Step | Sequence[Trace]


@dataclass(frozen=True, slots=True)
class TracePair:
    """Two traces and their steps side by side. None stands where there is no partner."""

    before: Trace | None
    after: Trace | None
    steps: list[StepPair]
    changes: list[Change] = field(default_factory=list)

    @property
    def ids(self) -> list[str | None]:
        return [trace.id if trace else None for trace in (self.before, self.after)]


@dataclass(frozen=True)
class Diff:
    """Public: `identical` and `changes`."""

    changes: list[Change]
    pairs: list[TracePair] = field(repr=False)
    of_steps: bool = field(repr=False)
    """Two single steps were compared, not runs."""
    only: frozenset[Source] | None = field(repr=False)
    """The sources that were compared; None for all."""
    keys: Keys = field(repr=False, compare=False)

    @property
    def identical(self) -> bool:
        """Whether the contexts are the same, and in an exact diff the models and parameters too."""
        return not (self.changes or (self.keys.exact and self.parameters))

    @cached_property
    def parameters(self) -> list[ParameterChange]:
        """The models and request parameters that differ between paired steps."""
        return [change for pair in self.pairs for change in parameter_changes(pair.steps, pair.ids)]

    @cached_property
    def looked_past(self) -> int:
        """How many timestamps, ids and `volatile` matches differ, and were not counted as changes."""
        return count_looked_past(
            [row for pair in self.pairs for row in pair.steps], self.changes, self.keys, self.only
        )

    @cached_property
    def partings(self) -> "list[Parting]":
        """Where each pair of runs that differ first parts. None for two steps or for a trace left over."""
        from ctxtrace.analysis.diff.divergence import parting_of

        return [
            parting_of(pair.steps, pair.ids, pair.changes, self.keys)
            for pair in self.pairs
            if pair.before and pair.after and pair.changes and not self.of_steps
        ]


def diff(
    a: Comparable, b: Comparable, *, exact: bool = False, only: Collection[Source | str] | None = None
) -> Diff:
    """Compare two steps, two runs or two folders, each given as an object or by a reference.

    Unless `exact`, a clock, a fresh id or a match of the `volatile` setting is no difference, and nor is
    another model or parameter. `only` names the sources to compare, for a live model. An extra or missing
    step is then a change only if it holds a section of those sources that the other run never has.
    """
    sources = None if only is None else compared_sources(only)
    before, after = side_of(a), side_of(b)
    return compare(before, after, keys_for(before, after, exact), sources)


def keys_for(before: Side, after: Side, exact: bool) -> Keys:
    """The keys to compare two sides by, which look past the values that the sides show to be fresh."""
    if exact:
        return Keys(None)
    if isinstance(before, Step) and isinstance(after, Step) and before.trace is after.trace:
        return Keys(fresh_values([before, after]))
    sides = ([side.trace] if isinstance(side, Step) else side for side in (before, after))
    return Keys(fresh_values(*([step for trace in traces for step in trace.steps] for traces in sides)))


def compare(before: Side, after: Side, keys: Keys, sources: frozenset[Source] | None) -> Diff:
    """What `diff` does once it has loaded the sides and chosen the keys."""
    if isinstance(before, Step) and isinstance(after, Step):
        pairs = [TracePair(before.trace, after.trace, [(before, after)])]
    elif isinstance(before, Step) or isinstance(after, Step):
        raise CtxtraceError(
            "a step cannot be compared with a whole run. Give a step on both sides (REF@N) or on neither."
        )
    else:
        pairs = [TracePair(x, y, _steps(x, y, keys)) for x, y in pair_traces(before, after, keys)]
    for pair in pairs:
        pair.changes.extend(gather(pair.steps, pair.ids, keys, sources))
    changes = [change for pair in pairs for change in pair.changes]
    return Diff(changes, pairs, isinstance(before, Step), sources, keys)


def step_changes(before: Step | None, after: Step, *, exact: bool = False) -> list[Change]:
    """What changed from one step to another. With no earlier step, every section is added."""
    if before:
        return diff(before, after, exact=exact).changes
    added = (Difference("added", None, at) for at in range(len(after.blocks)))
    changes = [section_change(difference, None, after, [None, after.trace.id]) for difference in added]
    for change in changes:
        change.steps.append([None, after.number])
    return changes


def side_of(given: Comparable) -> Side:
    """The step or the traces that an argument of `diff` stands for."""
    if isinstance(given, Trace):
        return [given]
    if isinstance(given, Step) or (
        isinstance(given, list | tuple) and all(isinstance(x, Trace) for x in given)
    ):
        return given
    if isinstance(given, str | PathLike):
        return resolve(given)
    raise TypeError(f"diff() takes traces, steps or references to them, not {type(given).__name__}.")


def _steps(before: Trace | None, after: Trace | None, keys: Keys) -> list[StepPair]:
    if before and after:
        return pair_steps(before, after, keys)
    lone = before or after
    return [(step, None) if before else (None, step) for step in (lone.steps if lone else ())]
