"""A list of messages as calls: each reply is taken to have been shown all that stands before it."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxtrace.importers.builder import Calls
from ctxtrace.importers.fields import first
from ctxtrace.model import Json, Options, Usage


class Turn(NamedTuple):
    message: Json
    replies: bool
    """The model wrote it, in a call that is not in the run yet."""
    usage: Usage | None = None
    model: Json = None
    time: Json = None


def by_model(message: Json) -> bool:
    if role := first(message, "role"):
        return str(role).lower() in ("assistant", "model", "ai", "bot")
    return str(first(message, "type")).endswith(("reasoning", "_call"))


def lacking(messages: Sequence[Json], system: Json = None, tools: Json = None) -> list[str]:
    system = system or first(messages[0], "role") in ("system", "developer")
    return ["system prompt"] * (not system) + ["tool definitions"] * (not tools)


class Conversation:
    def __init__(self, calls: Calls, meta: Json, system: Json = None, tools: Sequence[Json] = ()) -> None:
        self.messages: list[Json] = []
        self.waiting = False
        """Something has been said since the last reply."""
        self._thread, self._meta = calls.thread(system, tools), meta

    def leads_to(self, turns: Sequence[Turn]) -> bool:
        return self.messages == [turn.message for turn in turns[: len(self.messages)]]

    def grow_to(self, turns: Sequence[Turn]) -> None:
        reply: list[Turn] = []
        for turn in turns[len(self.messages) :]:
            # Only the Responses format spreads one reply over several items, and they have a `type`.
            if reply and not (turn.replies and (_is_item(turn) or _is_item(reply[-1]))):
                self.call(*reply)
                reply = []
            if turn.replies and self.messages:  # an opening greeting answers nothing
                reply.append(turn)
            else:
                self._thread.add(turn.message)
                self.waiting = True
            self.messages.append(turn.message)
        if reply:
            self.call(*reply)

    def call(self, *reply: Turn, model: Json = None) -> None:
        last = reply[-1] if reply else Turn(None, True, model=model)
        options = Options(model=last.model, meta=self._meta)
        self._thread.reply(
            *(turn.message for turn in reply), usage=last.usage, time=last.time, options=options
        )
        self.waiting = False


def _is_item(turn: Turn) -> bool:
    return "type" in turn.message and "stop_reason" not in turn.message
