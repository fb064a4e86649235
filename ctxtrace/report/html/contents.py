"""A run's contexts in the room of its distinct content: each text and each section once."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from rapidfuzz.distance import Postfix, Prefix

from ctxtrace.model import Block, Json, Source, Step
from ctxtrace.text.sequences import gaps, matches

_WORTH_SHARING = 100
"""Characters."""


class Contents:
    """Steps must be given in call order."""

    def __init__(self) -> None:
        self.texts: list[Json] = []
        """A string, or [an earlier text, how much of its start, what comes between, how much of its end]."""
        self.sections: list[tuple[Source, str, int, int, int]] = []
        """Source, name, text, estimated tokens, and the first step that has it."""
        self._texts: dict[str, int] = {}
        self._last_whole: dict[str, str] = {}
        self._sections: dict[tuple[Source, str, int, int], int] = {}
        self._numbering: dict[int, Callable[[Block], int]] = {}
        self._requests: dict[Step, list[int]] = {}
        self._now = 0

    def context(self, step: Step) -> Json:
        """Its sections by number, with [start, length] for each run of the previous step's."""
        before, self._now = step.previous, step.number
        if before and step.appended is not None and step.sizes is before.sizes:
            return [[0, len(before.blocks)], *self.numbers(step, step.appended)]
        old, new = self.numbers(before, before.blocks) if before else [], self.numbers(step, step.blocks)
        common = matches(old, new)
        runs: list[Json] = []
        for at, (_, gained) in enumerate(gaps(common, len(old), len(new))):
            runs += new[gained.start : gained.stop]
            runs += [[match.a, match.size] for match in common[at : at + 1]]
        return runs

    def requests(self, step: Step) -> list[int]:
        """The places of the sections that are `user` at this step. Earlier requests are `history`."""
        known = self._requests[step.previous] if step.previous and step.appended is not None else []
        start = len(step.blocks) - len(step.to_scan)
        if new := [at for at, block in enumerate(step.to_scan, start) if block.source is Source.USER]:
            known = [at for at in (*known, *new) if step.source_at(at) is Source.USER]
        self._requests[step] = known
        return known

    def numbers(self, step: Step, blocks: Sequence[Block]) -> list[int]:
        if (sizes := id(step.sizes)) not in self._numbering:
            self._numbering[sizes] = cache(partial(self._section, step))
        return list(map(self._numbering[sizes], blocks))

    def _section(self, sized_by: Step, block: Block) -> int:
        section = block.source, block.name, self._text(block), sized_by.sizes[block]
        if section not in self._sections:
            self._sections[section] = len(self.sections)
            self.sections.append((*section, self._now))
        return self._sections[section]

    def _text(self, block: Block) -> int:
        if block.text not in self._texts:
            self._texts[block.text] = len(self.texts)
            self.texts.append(self._stored(block.text, block.name))
        return self._texts[block.text]

    def _stored(self, text: str, name: str) -> Json:
        """A long prompt with a clock in it is a new text at every step, and nearly all of it is old."""
        like = self._last_whole.get(name, "")
        head = Prefix.similarity(like, text)
        tail = min(Postfix.similarity(like, text), min(len(like), len(text)) - head)
        if head + tail < max(_WORTH_SHARING, len(text) // 2):
            self._last_whole[name] = text
            return text
        end = len(text) - tail
        return [self._texts[like], _script_length(text[:head]), text[head:end], _script_length(text[end:])]


def _script_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
