"""Compares two steps, runs or folders of runs, and finds the sections added, removed, edited and moved.

The stages of a diff, and the modules that do them:

1. Find the volatile values (`fresh_values`), and give each block a key that ignores them (`keys`).
2. Pair the traces, and then their steps (`pairing`, with `pair_stateless` for independent calls).
3. Line up the blocks of each pair of steps (`align`), and tell an edit from a removal and an addition
   (`pair_edited`). `incremental` skips what earlier steps settled; `source_filter` applies `only`.
4. Turn the differences into changes (`changes`), one for all the steps that repeat it (`recurring`).

The rest is worked out on demand: changed parameters (`parameters`), the count of ignored values
(`looked_past`), where two runs diverge (`divergence`), what the second lacks there (`missing`), and the
changed values in JSON (`json_paths`). docs/diff.md describes the behaviour.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from os import PathLike
from typing import TYPE_CHECKING

from ctxtrace.analysis.diff.align import Difference
from ctxtrace.analysis.diff.changes import Change as Change
from ctxtrace.analysis.diff.changes import collect_changes, section_change
from ctxtrace.analysis.diff.fresh_values import fresh_values
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.diff.looked_past import count_looked_past
from ctxtrace.analysis.diff.pairing import StepPair, TraceIds, pair_steps, pair_traces
from ctxtrace.analysis.diff.parameters import ParameterChange, parameter_changes
from ctxtrace.analysis.diff.source_filter import compared_sources
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Source, Step, Trace
from ctxtrace.traces.load import Ref, resolve

if TYPE_CHECKING:
    from ctxtrace.analysis.diff.divergence import Divergence

Comparable = Trace | Step | Sequence[Trace] | Ref
"""What `diff` accepts as an argument."""
Side = Step | Sequence[Trace]
"""One side of a diff once it is loaded: a single step, or whole traces."""


@dataclass(frozen=True, slots=True)
class TracePair:
    """Two paired traces, their paired steps, and the changes. None means that there is no partner."""

    before: Trace | None
    after: Trace | None
    steps: list[StepPair]
    changes: list[Change] = field(default_factory=list)

    @property
    def ids(self) -> TraceIds:
        return [trace.id if trace else None for trace in (self.before, self.after)]


@dataclass(frozen=True)
class Diff:
    """The result of comparing two sides. Only `identical` and `changes` are public."""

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
        step_pairs = [step_pair for pair in self.pairs for step_pair in pair.steps]
        return count_looked_past(step_pairs, self.changes, self.keys, self.only)

    @cached_property
    def partings(self) -> "list[Divergence]":
        """Where each pair of differing runs diverges. Single steps and unpaired traces have no entry."""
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
    """The block keys for comparing two sides. Unless `exact`, they ignore the volatile values found."""
    if exact:
        return Keys(None)
    if isinstance(before, Step) and isinstance(after, Step) and before.trace is after.trace:
        return Keys(fresh_values([before, after]))
    sides = ([side.trace] if isinstance(side, Step) else side for side in (before, after))
    return Keys(fresh_values(*([step for trace in traces for step in trace.steps] for traces in sides)))


def compare(before: Side, after: Side, keys: Keys, sources: frozenset[Source] | None) -> Diff:
    """Compares two loaded sides by the given keys. `sources` limits it to those; None means all."""
    if isinstance(before, Step) and isinstance(after, Step):
        pairs = [TracePair(before.trace, after.trace, [(before, after)])]
    elif isinstance(before, Step) or isinstance(after, Step):
        raise CtxtraceError(
            "a step cannot be compared with a whole run. Give a step on both sides (REF@N) or on neither."
        )
    else:
        pairs = [TracePair(x, y, _step_pairs(x, y, keys)) for x, y in pair_traces(before, after, keys)]
    for pair in pairs:
        pair.changes.extend(collect_changes(pair.steps, pair.ids, keys, sources))
    changes = [change for pair in pairs for change in pair.changes]
    return Diff(changes, pairs, isinstance(before, Step), sources, keys)


def step_changes(before: Step | None, after: Step) -> list[Change]:
    """What changed from one step to another. With no earlier step, every section is added."""
    if before:
        return diff(before, after).changes
    added = (Difference("added", None, index) for index in range(len(after.blocks)))
    changes = [section_change(difference, None, after, [None, after.trace.id]) for difference in added]
    for change in changes:
        change.steps.append([None, after.number])
    return changes


def side_of(given: Comparable) -> Side:
    """The step or the traces that an argument of `diff` stands for."""
    if isinstance(given, Trace):
        return [given]
    if isinstance(given, Step):
        return given
    if isinstance(given, list | tuple) and all(isinstance(item, Trace) for item in given):
        return given
    if isinstance(given, str | PathLike):
        return resolve(given)
    raise TypeError(f"diff() takes traces, steps or references to them, not {type(given).__name__}.")


def _step_pairs(before: Trace | None, after: Trace | None, keys: Keys) -> list[StepPair]:
    """The paired steps of two traces. If one trace is None, each step of the other is paired with None."""
    if before and after:
        return pair_steps(before, after, keys)
    return list(zip_longest(before.steps if before else (), after.steps if after else ()))
