"""Each block's tokens for one model in one trace."""

from collections.abc import Iterable

from ctxtrace.model import Block, Source
from ctxtrace.tokens.families import family_of
from ctxtrace.tokens.images import image_tokens
from ctxtrace.tokens.overhead import text_terms

_PRIOR = 500
"""The family's own text ratio weighs as much as this many tokens of reported usage."""


class Sizes(dict[Block, int]):
    """A block is counted when first asked for, and may be corrected once, by the first usage to cover it."""

    def __init__(self, model: str | None) -> None:
        self.family, self._model = family_of(model), model or ""
        self._unscaled: dict[object, float] = {}
        self._settled: dict[object, int] = {}
        self._expected = self._found = float(_PRIOR)

    def __missing__(self, block: Block) -> int:
        size = self._settled.get(identity := _identity(block))
        if size is None and block.opaque:
            size = self._image(block)
        elif size is None:
            if identity not in self._unscaled:
                self._unscaled[identity] = max(0, self.family.tokens(text_terms(block, self.family)))
            size = round(self._unscaled[identity] * self._found / self._expected)
        self[block] = size
        return size

    def is_settled(self, block: Block) -> bool:
        return _identity(block) in self._settled

    def settle(self, blocks: Iterable[Block], scale: float, *, learn: bool) -> None:
        """Fix these blocks' sizes. With `learn`, text that is counted later is scaled as they were."""
        for block in blocks:
            if (identity := _identity(block)) not in self._settled:
                self._settled[identity] = round(self[block] * scale)
                if learn and block.source is not Source.REASONING and identity in self._unscaled:
                    self._expected += self._unscaled[identity]
                    self._found += self._settled[identity]
            self[block] = self._settled[identity]

    def _image(self, block: Block) -> int:
        media = block.media
        if block.name != "image" and not (media and media.type.startswith("image/")):
            return 0
        return image_tokens(self._model, media.dimensions if media else None, block.low_detail)


def _identity(block: Block) -> object:
    """Equal text has one size: a clock in a prompt makes new blocks of the sections beside it."""
    if block.opaque or block.source is Source.REASONING:
        return block
    return block.text if block.data is None else (block.text, block.source)
