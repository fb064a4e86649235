"""The structure of a baseline file, for its writer and its reader. docs/trace-format.md describes it."""

from typing import Annotated

import msgspec

from ctxtrace.model import Json, Shape, Source
from ctxtrace.providers.formats.anthropic.edits import REPLY_KEYS
from ctxtrace.store import BASELINE_KEY

FORMAT = "baseline"
"""The `Origin.format` of a run that was read from a baseline."""
KEY = BASELINE_KEY
VERSION = 1
HOLDERS = ("context", "dropped", "reply")
"""The keys of a step that hold pieces, by field."""
PARTIAL = "partial"
"""The field of a reply that is true if its stream broke off."""
REPLY_FIELDS = {"output", PARTIAL, *REPLY_KEYS}
PREVIOUS = "previous"
"""The `previous_response_id` that means the reply to the step before."""

_Position = Annotated[int, msgspec.Meta(ge=1)]


def reply_id(lane: str, step: int) -> str:
    """The id that a baseline gives to a step's reply, in place of the provider's."""
    return f"resp:{lane}@{step}"


class _Strict(msgspec.Struct, forbid_unknown_fields=True):
    """Refuses unknown keys, since a misspelt one would silently change what a gate compares."""


class Declared(_Strict):
    """The options in force at a step."""

    model: str | None = None
    window: _Position | None = None
    task: str | None = None
    goal: str | None = None
    constraints: list[str] | None = None


class StepEntry(_Strict):
    """One step. Where `shape`, `declared` or `parameters` is None, the lane's last one still holds."""

    context: dict[str, Json]
    dropped: dict[str, Json] = {}
    reply: dict[str, Json] = {}
    shape: Shape | None = None
    declared: dict[str, Json] | None = None
    parameters: dict[str, Json] | None = None
    incomplete: bool = False

    def __post_init__(self) -> None:
        if unknown := self.reply.keys() - REPLY_FIELDS:
            raise ValueError(f"a reply has the unknown field {min(unknown)[:60]!r}")


class Place(_Strict):
    """Where a step stands in the file. Positions count from 1."""

    trace: _Position
    lane: str
    step: _Position


class LaneEntry(_Strict):
    """One lane. `start` is the step that its first step's `@keep` and `@drop` refer to."""

    lane: Annotated[str, msgspec.Meta(pattern=r"(?s).")]
    steps: Annotated[list[StepEntry], msgspec.Meta(min_length=1)]
    start: Place | None = msgspec.field(default=None, name="from")


class TagEntry(_Strict):
    """One tag. With `whole`, it applies only to a message that is exactly this text."""

    source: Source
    text: Json
    name: str = ""
    whole: bool = False


class TraceEntry(_Strict):
    """One trace. `id` is empty if the run's id looked generated. `exact` and `lacks` are as in `Origin`."""

    lanes: Annotated[list[LaneEntry], msgspec.Meta(min_length=1)]
    id: str = ""
    exact: bool = True
    lacks: tuple[str, ...] = ()
    tags: list[TagEntry] = []


class Document(_Strict):
    """A whole baseline file. `shared` holds, by name, the pieces that are used in several places."""

    ctxtrace_baseline: int
    traces: Annotated[list[TraceEntry], msgspec.Meta(min_length=1)]
    shared: dict[str, Json] = {}
