"""Estimates each block's tokens for one model in one trace, and corrects them by reported usage."""

from collections.abc import Iterable

from ctxtrace.model import Block, Source
from ctxtrace.tokens.families import family_of
from ctxtrace.tokens.images import image_tokens
from ctxtrace.tokens.overhead import text_terms

_PRIOR = 500
"""The weight of the family's own estimate against what is learned from usage, in tokens of that usage."""


class Sizes(dict[Block, int]):
    """Maps each block to its tokens, and counts a block when it is first looked up.

    The first reported usage that covers a block *settles* it: its size is corrected once, and then stays.
    """

    def __init__(self, model: str | None) -> None:
        self.family, self._model = family_of(model), model or ""
        self._unscaled: dict[object, float] = {}
        """The family's own estimate for each text, by `_identity`."""
        self._settled: dict[object, int] = {}
        self._estimated = self._billed = float(_PRIOR)
        """The estimated and the settled tokens that were learned from. Their ratio scales new text."""

    def __missing__(self, block: Block) -> int:
        identity = _identity(block)
        size = self._settled.get(identity)
        if size is None and block.opaque:
            size = self._image_tokens(block)
        elif size is None:
            if identity not in self._unscaled:
                self._unscaled[identity] = max(0, self.family.tokens(text_terms(block, self.family)))
            size = round(self._unscaled[identity] * self._billed / self._estimated)
        self[block] = size
        return size

    def is_settled(self, block: Block) -> bool:
        """Whether the size of this block, or of one with the same text, is final."""
        return _identity(block) in self._settled

    def settle(self, blocks: Iterable[Block], scale: float, *, learn: bool) -> None:
        """Scales the blocks' sizes and makes them final. With `learn`, later text is scaled likewise."""
        for block in blocks:
            if (identity := _identity(block)) not in self._settled:
                self._settled[identity] = round(self[block] * scale)
                if learn and block.source is not Source.REASONING and identity in self._unscaled:
                    self._estimated += self._unscaled[identity]
                    self._billed += self._settled[identity]
            self[block] = self._settled[identity]

    def _image_tokens(self, block: Block) -> int:
        """The tokens of an opaque block if it is an image, else 0."""
        media = block.media
        if block.name != "image" and not (media and media.type.startswith("image/")):
            return 0
        return image_tokens(self._model, media.dimensions if media else None, block.low_detail)


def _identity(block: Block) -> object:
    """The key under which blocks share one size: their text. Reasoning and opaque blocks share none.

    When a timestamp in a prompt changes, all of that prompt's blocks are new, but should keep their sizes.
    """
    if block.opaque or block.source is Source.REASONING:
        return block
    return block.text if block.data is None else (block.text, block.source)
