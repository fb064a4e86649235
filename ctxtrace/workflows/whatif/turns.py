"""Numbers a context's turns. A turn is one reply, with the request before it and the results after it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ctxtrace.model import SETUP, TURNS, Block, Source

_NEVER_DROPPED = SETUP | {Source.SUMMARY, Source.MEMORY, Source.PROFILE}
_HISTORY = TURNS - {Source.USER}

_Stage = Literal["start", "request", "answer", "call", "result"]
"""How far a turn has come. A reply is a "call" if it calls a tool of the application, else an "answer"."""


class Turns:
    """Numbers the turns of one context. Give it the messages in order."""

    def __init__(self) -> None:
        self._number = 0
        self._stage: _Stage = "start"
        self._has_separate_request = False

    @property
    def latest(self) -> int:
        """The number of the turn in progress.

        A request that is outside the history, such as a named part, starts one more turn after an answer.
        """
        return self._number + 1 if self._has_separate_request and self._stage == "answer" else self._number

    def numbers_in(self, message: Sequence[Block]) -> Iterator[int | None]:
        """The turn of each block of the next message, from 1. None for a block that is never dropped."""
        # A template is one prompt with the conversation pasted into it. The rest of it is sent on every call.
        is_template = any(b.role == "assistant" and b.whole and b.whole.role != b.role for b in message)
        is_request = not is_template and any(block.is_request and not block.part for block in message)
        is_request_alone = is_request and not any(map(is_result, message))
        for block in message:
            if _is_never_dropped(block, is_template, is_request):
                self._has_separate_request |= block.is_request
                yield None
            elif is_result(block):
                yield self._advance("result", starts_turn=False)
            elif block.role == "assistant" or block.served or block.source is Source.TOOL_CALLS:
                has_call = self._stage == "call" or (block.source is Source.TOOL_CALLS and not block.served)
                yield self._advance("call" if has_call else "answer", starts_turn=self._stage == "result")
            elif block.source is Source.HISTORY and not block.role:  # an item that names no speaker
                yield self._advance("answer" if block.opens else self._stage, starts_turn=block.opens)
            elif self._stage == "result" and not (is_request_alone or (is_template and block.is_request)):
                yield self._number  # a note that was sent along with the results
            else:
                yield self._advance("request", starts_turn=self._stage != "request")

    def _advance(self, stage: _Stage, starts_turn: bool) -> int:
        """Moves to a stage of the current turn or of a new one, and returns that turn's number."""
        if starts_turn or self._number == 0:
            self._number += 1
        self._stage = stage
        return self._number


def _is_never_dropped(block: Block, is_in_template: bool, is_in_request: bool) -> bool:
    """Whether a block belongs to no turn, so that `keep_turns` always keeps it.

    Instructions that were pasted into a request are not a system prompt, and are dropped with that request.
    """
    is_whole_named_part = block.part and not block.whole
    if block.withheld or (is_whole_named_part and block.source is not Source.HISTORY):
        return True
    if is_result(block) or (is_in_request and block.source is Source.SYSTEM):
        return False
    is_sent_every_call = is_in_template or bool(block.part) or block.role == "system"
    return block.source in _NEVER_DROPPED or (is_sent_every_call and block.source not in _HISTORY)


def is_result(block: Block) -> bool:
    """Whether a block is in the result of a tool that the application ran, whatever source a tag gave it."""
    is_from_provider = block.served or block.withheld
    return not is_from_provider and (block.source is Source.TOOL_RESULTS or block.role == "tool")
