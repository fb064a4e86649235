"""What a baseline holds, for its writer and its reader. docs/trace-format.md describes it."""

from typing import Annotated, Literal

import msgspec

from ctxtrace.model import Json, Shape, Source
from ctxtrace.store import BASELINE_KEY

FORMAT = "baseline"
KEY = BASELINE_KEY
VERSION = 1
HOLDERS = ("context", "dropped", "reply")
"""The keys of a step that hold pieces, by field."""
PREVIOUS = "previous"
"""As a `previous_response_id`: the reply to the step before."""

_Position = Annotated[int, msgspec.Meta(ge=1)]


def reply_id(lane: str, step: int) -> str:
    return f"resp:{lane}@{step}"


class _Strict(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key would otherwise change what a gate compares, and silently."""


class Declared(_Strict):
    model: str | None = None
    window: _Position | None = None
    task: str | None = None
    goal: str | None = None
    constraints: list[str] | None = None


class StepEntry(_Strict):
    context: dict[str, Json]
    dropped: dict[str, Json] = {}
    reply: dict[Literal["output"], Json] = {}
    shape: Shape | None = None
    declared: dict[str, Json] | None = None
    parameters: dict[str, Json] | None = None


class Place(_Strict):
    trace: _Position
    lane: str
    step: _Position


class LaneEntry(_Strict):
    lane: Annotated[str, msgspec.Meta(pattern=r"(?s).")]
    steps: Annotated[list[StepEntry], msgspec.Meta(min_length=1)]
    start: Place | None = msgspec.field(default=None, name="from")


class TagEntry(_Strict):
    source: Source
    text: Json
    name: str = ""
    whole: bool = False


class TraceEntry(_Strict):
    lanes: Annotated[list[LaneEntry], msgspec.Meta(min_length=1)]
    id: str = ""
    exact: bool = True
    lacks: tuple[str, ...] = ()
    tags: list[TagEntry] = []


class Document(_Strict):
    ctxtrace_baseline: int
    traces: Annotated[list[TraceEntry], msgspec.Meta(min_length=1)]
    shared: dict[str, Json] = {}
