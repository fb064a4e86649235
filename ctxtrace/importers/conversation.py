"""Turns a list of messages into calls. Each reply is taken to have been shown every message before it."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.fields import first
from ctxtrace.model import Json, Lack, Options, Usage


class Turn(NamedTuple):
    """One message of a conversation, with what the log says about the call that wrote it."""

    message: Json
    is_reply: bool
    """Whether the model wrote the message, in a call that is not in the run yet."""
    usage: Usage | None = None
    model: Json = None
    time: Json = None


def is_by_model(message: Json) -> bool:
    """Whether a message has the model's role, or is a Responses item for reasoning or a tool call."""
    if role := first(message, "role"):
        return str(role).lower() in ("assistant", "model", "ai", "bot")
    return str(first(message, "type")).endswith(("reasoning", "_call"))


def missing_setup(system: Json, tools: Json) -> list[Lack]:
    """Which of the system prompt and the tool definitions a log lacks, given what it has of each."""
    setup = {Lack.SYSTEM_PROMPT: system, Lack.TOOL_DEFINITIONS: tools}
    return [lack for lack, logged in setup.items() if not logged]


def is_system_message(message: Json) -> bool:
    """Whether a message has one of the two roles of a system prompt."""
    return first(message, "role") in ("system", "developer")


class Conversation:
    """A growing list of messages, which adds a call to the run for each reply among them."""

    def __init__(
        self, builder: RunBuilder, meta: Json, system: Json = None, tools: Sequence[Json] = ()
    ) -> None:
        self.messages: list[Json] = []
        self.awaits_reply = False
        """Whether a message has been added since the last reply."""
        self._thread, self._meta = Thread(builder, system, tools), meta

    def is_prefix_of(self, turns: Sequence[Turn]) -> bool:
        """Whether these turns start with all the messages so far."""
        return self.messages == [turn.message for turn in turns[: len(self.messages)]]

    def grow_to(self, turns: Sequence[Turn]) -> None:
        """Add the turns that follow the messages so far, with a call for each reply."""
        reply: list[Turn] = []
        for turn in turns[len(self.messages) :]:
            # Only the Responses format spreads one reply over several items.
            if reply and not (turn.is_reply and any(map(_is_responses_item, (turn, reply[-1])))):
                self.add_call(*reply)
                reply = []
            if turn.is_reply and self.messages:  # an opening greeting answers nothing
                reply.append(turn)
            else:
                self._thread.add(turn.message)
                self.awaits_reply = True
            self.messages.append(turn.message)
        if reply:
            self.add_call(*reply)

    def add_call(self, *reply: Turn, model: Json = None) -> None:
        """Add a call whose reply is these turns. With no turn, add an unanswered call to `model`."""
        last = reply[-1] if reply else Turn(None, True, model=model)
        options = Options(model=last.model, meta=self._meta)
        messages = [turn.message for turn in reply]
        self._thread.add_reply(*messages, usage=last.usage, time=last.time, options=options)
        self.awaits_reply = False


def _is_responses_item(turn: Turn) -> bool:
    """Whether the message is an item of the Responses format.

    An Anthropic response has a `type` too, and is told apart by its `stop_reason`.
    """
    return "type" in turn.message and "stop_reason" not in turn.message
