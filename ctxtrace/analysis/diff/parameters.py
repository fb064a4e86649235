"""Compares the model and the request parameters of paired steps, such as `tool_choice` and `max_tokens`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ctxtrace.analysis.diff.pairing import StepPair, TraceIds
from ctxtrace.model import Json, Step
from ctxtrace.pieces.slots import PARAMETERS
from ctxtrace.providers import keys

_ALWAYS_IN_BASELINES = (PARAMETERS | keys.COMMON_PARAMETERS) - {*keys.MODEL, *keys.VARYING_PARAMETERS}
"""The keys that every baseline keeps, so if it lacks one, so did the request. Other keys prove nothing."""
IN_BASELINES = _ALWAYS_IN_BASELINES | keys.RARE_PARAMETERS
"""The request keys that a baseline keeps. Any other may be a user's id, a time or a nonce."""


@dataclass(slots=True)
class ParameterChange:
    """One parameter whose value differs between two traces. A value of None means "not set"."""

    name: str
    before: Json
    after: Json
    traces: TraceIds
    steps: list[list[int | None]] = field(default_factory=list)
    """The two step numbers of each pair of steps that has this change."""


def parameter_changes(pairs: Sequence[StepPair], traces: TraceIds) -> list[ParameterChange]:
    """The changed parameters in one pair of traces. One that repeats over many steps is given once."""
    changes: dict[str, ParameterChange] = {}
    for before, after in pairs:
        if before and after:
            for name, old, new in _differences(before, after):
                change = ParameterChange(name, old, new, traces)
                change = changes.setdefault(json.dumps([name, old, new]), change)
                change.steps.append([before.number, after.number])
    return list(changes.values())


def _differences(before: Step, after: Step) -> Iterator[tuple[str, Json, Json]]:
    """Yields the name, the old value and the new value of each parameter that differs between two steps.

    A request that was rebuilt from a log lacks its parameters. Then only the models are compared, and only
    if both are known.
    """
    are_exact = before.trace.run.origin.is_verbatim and after.trace.run.origin.is_verbatim
    if before.model != after.model and (are_exact or (before.model and after.model)):
        yield "model", before.model, after.model
    if not are_exact or before.call.frame == after.call.frame:
        return
    frames = [before.call.frame, after.call.frame]
    compared = {*before.call.frame, *after.call.frame}
    for step in (before, after):
        if step.trace.run.origin.format == "baseline":
            compared &= _ALWAYS_IN_BASELINES.union(step.call.frame)
            frames = [{key: keys.steady_value(key, value) for key, value in each.items()} for each in frames]
    old, new = (dict(_flat({key: frame.get(key) for key in compared})) for frame in frames)
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield name, old.get(name), new.get(name)


def _flat(parameters: dict[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    """Each value under a dotted name, such as `generationConfig.temperature`. `tool_choice` stays whole."""
    for key, value in parameters.items():
        if key in keys.NOT_PARAMETERS or key in keys.MODEL:  # the model is compared separately
            continue
        if isinstance(value, dict) and key not in keys.TOOL_CHOICE:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
