"""Keeps the history that a server holds, for the calls that name it in place of sending it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ctxtrace.model import Block, Parameters, Reply, Source
from ctxtrace.providers.blocks import withheld

Setup = dict[str, list[Block]]
"""The blocks that stand before a conversation, by their slot: `tools`, `schema` or `system`."""


class _Held(NamedTuple):
    setup: Setup
    turns: list[Block]


class HeldHistory:
    """What the server holds under each id. It is kept only while some call is still to name that id."""

    def __init__(self, calls: Iterable[Parameters]) -> None:
        self._uses_left = Counter(filter(None, map(_history_id, calls)))
        self._held: dict[str, _Held] = {}

    def fill_in(
        self, setup: Setup, turns: list[Block], parameters: Parameters, reply: Reply
    ) -> tuple[Setup, list[Block]]:
        """A call's setup and turns with what the server adds to them. Give it the calls in order.

        What no earlier call shows becomes one stand-in block.
        """
        if history_id := _history_id(parameters):
            held = self._held.get(history_id) or _Held(
                {"system": _stand_in(Source.SYSTEM, "prompt")}, _stand_in(Source.HISTORY, "history")
            )
            turns = held.turns + turns
            if parameters.inherits_setup:
                both = {slot: held.setup.get(slot, []) for slot in ("tools", "system")}
                setup = {"tools": [], "schema": []} | both | {slot: own for slot, own in setup.items() if own}
            self._uses_left[history_id] -= 1
            if self._uses_left[history_id] <= 0:
                self._held.pop(history_id, None)
        for name in (reply.id, parameters.conversation):
            if name and self._uses_left[name] > 0:
                # A reply that was queued or broke off went on without us, and the server holds all of it.
                rest = _stand_in(Source.HISTORY, "reply") if reply.partial or not reply.blocks else []
                self._held[name] = _Held(setup, turns + reply.blocks + rest)
        return setup, turns


def _history_id(parameters: Parameters) -> str | None:
    return parameters.previous_reply or parameters.conversation or parameters.cached_content


def _stand_in(source: Source, what: str) -> list[Block]:
    blocks = withheld(source, f"{what} held by the server")
    blocks[0].key = hash((blocks[0].kind, blocks[0].text)) or 1
    return blocks
