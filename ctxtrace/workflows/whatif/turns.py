"""Which turn each block is in. A turn is one reply, with the request before it and the results after it."""

from collections.abc import Iterator, Sequence

from ctxtrace.model import SETUP, TURNS, Block, Source

_STANDING = SETUP | {Source.SUMMARY, Source.MEMORY, Source.PROFILE}
_TRANSCRIPT = TURNS - {Source.USER}


class Turns:
    """To be given the messages of a context, in order."""

    def __init__(self) -> None:
        self._number = 0
        self._last = ""
        self._is_asked_apart = False

    @property
    def latest(self) -> int:
        """A request that stands apart from the history, as a named part does, opens a turn too."""
        return self._number + (self._is_asked_apart and self._last == "words")

    def of(self, message: Sequence[Block]) -> Iterator[int | None]:
        """For each block, counting from 1. None for what no window drops."""
        # One prompt with the conversation pasted into it: the rest of it is sent anew on every call.
        is_template = any(b.role == "assistant" and b.whole and b.whole.role != b.role for b in message)
        asks = not is_template and any(b.is_request and not b.part for b in message)
        starts_anew = asks and not any(map(is_result, message))
        for block in message:
            if _stands(block, is_template, asks):
                self._is_asked_apart |= block.is_request
                yield None
            elif is_result(block):
                yield self._take("result", opens=False)
            elif block.role == "assistant" or block.served or block.source is Source.TOOL_CALLS:
                calls = self._last == "call" or (block.source is Source.TOOL_CALLS and not block.served)
                yield self._take("call" if calls else "words", opens=self._last == "result")
            elif block.source is Source.HISTORY and not block.role:  # an item that names no speaker
                yield self._take("words" if block.opens else self._last, opens=block.opens)
            elif self._last == "result" and not (starts_anew or (is_template and block.is_request)):
                yield self._number  # a note that was sent along with the results
            else:
                yield self._take("request", opens=self._last != "request")

    def _take(self, kind: str, opens: bool) -> int:
        self._number, self._last = max(1, self._number + opens), kind
        return self._number


def _stands(block: Block, is_template: bool, is_in_request: bool) -> bool:
    """Instructions that were pasted into a request are no system prompt, and leave with that request."""
    if block.withheld or (block.part and not block.whole and block.source is not Source.HISTORY):
        return True
    if is_result(block) or (is_in_request and block.source is Source.SYSTEM):
        return False
    is_laid_round = is_template or bool(block.part) or block.role == "system"
    return block.source in _STANDING or (is_laid_round and block.source not in _TRANSCRIPT)


def is_result(block: Block) -> bool:
    """Of a tool that the application ran, whatever source a tag gave its words."""
    is_own = not (block.served or block.withheld)
    return is_own and (block.source is Source.TOOL_RESULTS or block.role == "tool")
