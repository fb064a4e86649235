"""The keys by which a diff compares blocks: equal for blocks that differ only in what it looks past."""

import json
from collections.abc import Callable, Collection, Iterable

from ctxtrace.analysis.diff.fresh import is_data
from ctxtrace.model import Block, Source, Step
from ctxtrace.providers.tool_schemas import is_definition, plain_definition
from ctxtrace.text.volatile import Volatile


class Keys(dict[Block, int]):
    """Each block's key, worked out when it is first asked for."""

    def __init__(self, fresh: Collection[str] | None) -> None:
        """`fresh` holds the timestamps and ids to look past in prompts. With None, the keys are exact."""
        self.exact = fresh is None
        self.mask = Volatile(self.exact)
        """Hides every timestamp and id: for results and replies, and for judging which texts are alike."""
        self._prompt_mask = Volatile(self.exact, only=fresh)
        self._by_key: dict[int, int] = {}

    def __missing__(self, block: Block) -> int:
        if block.key not in self._by_key:
            self._by_key[block.key] = self._steady_key(block)
        key = self[block] = self._by_key[block.key]
        return key

    def mask_for(self, block: Block) -> Volatile:
        """The mask that hides what is looked past in this block."""
        return self.mask if is_data(block) else self._prompt_mask

    def of(self, blocks: Iterable[Block]) -> list[int]:
        return list(map(self.__getitem__, blocks))

    def digests(
        self, steps: Iterable[Step], wanted: Callable[[Block], bool] | None = None
    ) -> dict[Step, int]:
        """Equal for steps whose wanted blocks are. In call order, one that only grew costs what it added."""
        tallies: dict[Step | None, tuple[int, int]] = {}
        for step in steps:
            carried = None if step.appended is None else tallies.get(step.previous)
            count, total = carried or (0, 0)
            own = self.of(filter(wanted, step.to_scan if carried else step.blocks))
            tallies[step] = count + len(own), total + sum(map(hash, enumerate(own, count)))
        return {step: total for step, (_, total) in tallies.items() if step}

    def _steady_key(self, block: Block) -> int:
        mask = self.mask_for(block)
        if is_definition(block):
            spelt = json.dumps(plain_definition(block.data), sort_keys=True, ensure_ascii=False)
            return hash((block.kind, mask(spelt)))
        if (masked := mask(block.text)) == block.text:
            return block.key
        if block.data is not None:
            masked = mask(json.dumps(block.data, sort_keys=True, ensure_ascii=False))
        is_titled = block.part and block.source is Source.RETRIEVAL and block.name != block.part
        return hash((block.kind, masked, mask(block.name) if is_titled else "", block.failed))
