"""Puts a deferred tool's definition where the model reads it: after the message that loads it.

    sent   refund (deferred), A, search, result that names refund, B
    read   refund (deferred), A, search, result that names refund, refund, B

The deferred one has no tokens. Anthropic's server adds the other, so no request holds it.
"""

from dataclasses import replace

from ctxtrace.model import Block, Piece
from ctxtrace.providers.formats.anthropic.parts import tools_loaded_by
from ctxtrace.providers.tool_schemas import as_loaded, is_deferred, is_definition
from ctxtrace.values.text import as_json


class DeferredTools:
    """The deferred tools of one run. Show it each piece as that is first read."""

    def __init__(self) -> None:
        self._definitions: dict[str, Block] = {}
        """By name, the latest definition of each deferred tool, in its loaded form."""
        self.names_in: dict[Piece, list[str]] = {}
        """The pieces that load tools, and the names of those tools."""

    def note_piece(self, piece: Piece, blocks: list[Block]) -> list[Block]:
        """Notes the tools that a piece defers or loads. Returns the new loaded forms, which need a key."""
        if names := tools_loaded_by(piece.value):
            self.names_in[piece] = names
        new = []
        for block in blocks:
            if is_definition(block) and is_deferred(block.data):
                spec = as_loaded(block.data)
                new.append(replace(block, text=as_json(spec), data=spec, opens=False))
                self._definitions[block.name] = new[-1]
        return new

    def load(self, piece: Piece, context: list[Block]) -> None:
        """Appends to `context` the definitions that a piece of `names_in` loads, unless it has them."""
        for name in self.names_in[piece]:
            if (definition := self._definitions.get(name)) and definition not in context:
                context.append(definition)
