"""The page's data on contexts, packed so that each distinct text and section is stored once.

`run.js` unpacks it.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

from rapidfuzz.distance import Postfix, Prefix

from ctxtrace.model import Block, Json, Source, Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.report.show import shown_id
from ctxtrace.text.sequences import gaps, matches

_MIN_SHARED = 100
"""Characters that a text must share with an earlier one to be stored as a difference from it."""
_ESCAPE = lazy_pattern(r'\\([nrt"\\])')
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


def readable(text: str, block: Block) -> str:
    """A block's text, or a part of it, as the page shows it.

    In the JSON of a tool call or a definition the escapes are undone, so that a script reads as lines.
    """
    return text if block.data is None else _ESCAPE.sub(lambda match: _ESCAPED[match[1]], text)


class Contents:
    """Numbers the distinct texts and sections of a trace. Its steps must be given in call order."""

    def __init__(self) -> None:
        self.texts: list[Json] = []
        """Each is a string, or [an earlier text's number, shared start length, middle, shared end length]."""
        self.sections: list[tuple[Source, str, int, int, str]] = []
        """Each is (source, name, text number, estimated tokens, call id)."""
        self._text_numbers: dict[str, int] = {}
        self._last_whole: dict[str, str] = {}
        """By section name, the last text that was stored in full."""
        self._section_numbers: dict[tuple[Source, str, int, int, str], int] = {}
        """Each section's index in `sections`."""
        self._numbering: dict[int, Callable[[Block], int]] = {}
        """A cached `_section_number` for each model, since sizes differ by model. By `id(step.sizes)`."""
        self._requests: dict[Step, list[int]] = {}
        """The result of `requests` for each step so far."""

    def context(self, step: Step) -> Json:
        """A step's section numbers, with [start, length] for each stretch copied from the previous step."""
        before = step.previous
        if before and step.appended is not None and step.sizes is before.sizes:
            return [[0, len(before.blocks)], *self.numbers(step, step.appended)]
        old = self.numbers(before, before.blocks) if before else []
        new = self.numbers(step, step.blocks)
        common = matches(old, new)
        parts: list[Json] = []
        for index, (_, gained) in enumerate(gaps(common, len(old), len(new))):
            parts += new[gained.start : gained.stop]
            parts += [[match.a, match.size] for match in common[index : index + 1]]  # none after the last gap
        return parts

    def requests(self, step: Step) -> list[int]:
        """The indexes of the sections that are `user` at this step. Earlier requests are `history`."""
        known = self._requests[step.previous] if step.previous and step.appended is not None else []
        start = len(step.blocks) - len(step.to_scan)
        if new := [at for at, block in enumerate(step.to_scan, start) if block.source is Source.USER]:
            known = [at for at in (*known, *new) if step.source_at(at) is Source.USER]
        self._requests[step] = known
        return known

    def numbers(self, step: Step, blocks: Sequence[Block]) -> list[int]:
        """The section number of each block, with its size at `step`. New sections are added."""
        if (sizes := id(step.sizes)) not in self._numbering:
            self._numbering[sizes] = cache(partial(self._section_number, step))
        return list(map(self._numbering[sizes], blocks))

    def _section_number(self, sized_by: Step, block: Block) -> int:
        """A block's index in `sections`, with its tokens as at `sized_by`. It is added if it is new."""
        section = block.source, block.name, self._text_number(block), sized_by.sizes[block], shown_id(block)
        if section not in self._section_numbers:
            self._section_numbers[section] = len(self.sections)
            self.sections.append(section)
        return self._section_numbers[section]

    def _text_number(self, block: Block) -> int:
        """The index of a block's text in `texts`. It is added if it is new."""
        text = readable(block.text, block)
        if text not in self._text_numbers:
            self._text_numbers[text] = len(self.texts)
            self.texts.append(self._packed(text, block.name))
        return self._text_numbers[text]

    def _packed(self, text: str, name: str) -> Json:
        """A text as an item of `texts`: whole, or as a difference from the last whole one of its name.

        A long prompt with a clock in it is a new text at every step, and nearly all of it is old.
        """
        base = self._last_whole.get(name, "")
        head = Prefix.similarity(base, text)
        tail = min(Postfix.similarity(base, text), min(len(base), len(text)) - head)
        if head + tail < max(_MIN_SHARED, len(text) // 2):
            self._last_whole[name] = text
            return text
        end = len(text) - tail
        return [self._text_numbers[base], _js_length(text[:head]), text[head:end], _js_length(text[end:])]


def _js_length(text: str) -> int:
    """A text's length as JavaScript counts it, in UTF-16 code units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
