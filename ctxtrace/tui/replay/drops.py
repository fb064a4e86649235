"""Which sections are marked to be left out when a step is sent again."""

from collections.abc import Sequence

from ctxtrace.model import Block, Step


class Drops:
    """The marked sections. A mark goes by what a section says, so it holds at every step that has it.

    It also outlasts a live trace being read again, which makes new blocks.
    """

    def __init__(self) -> None:
        self._marked: set[tuple[int, str]] = set()

    def __bool__(self) -> bool:
        return bool(self._marked)

    def __contains__(self, block: Block) -> bool:
        return _identity(block) in self._marked

    def toggle(self, blocks: Sequence[Block]) -> None:
        """Mark all of these blocks, or unmark them if they are all marked already."""
        identities = set(map(_identity, blocks))
        if identities <= self._marked:
            self._marked -= identities
        else:
            self._marked |= identities

    def clear(self) -> None:
        self._marked.clear()

    def indexes_in(self, step: Step) -> list[int]:
        """The indexes of a step's marked sections."""
        return [index for index, block in enumerate(step.blocks) if block in self] if self else []


def _identity(block: Block) -> tuple[int, str]:
    """The id tells a call or a result from a retry that says the same."""
    return block.key, block.call_id
