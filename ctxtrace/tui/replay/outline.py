"""The rows of the Context pane's list."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from rich.text import Text

from ctxtrace.model import TURNS, Block, Source, Step
from ctxtrace.report.curve import WindowMap
from ctxtrace.report.events import origin_lines
from ctxtrace.report.style import SOURCE_LOOKS, fit, wrapped
from ctxtrace.tui.replay.drops import Drops
from ctxtrace.tui.widgets.canvas import spread
from ctxtrace.tui.widgets.pager import Item

_MARKS = {"moved": ("↕", "cyan"), "edited": ("~", "yellow"), "added": ("+", "green")}
_DROP_MARK = ("[drop]", "bold red")
_SHORTLIST_SECTIONS = 3
"""How many sections a collapsed group lists. A group of up to twice as many is never collapsed."""
_LARGEST_SECTIONS = 50
"""How many sections the reader lists for a source."""
_UNSEEN_NOTE = "The provider counted these tokens, but the trace does not hold their text."
Entry = int | Source | Block | Literal["request"]
"""A row of the list: a section's index, a group's heading, a block of the reply, or the request as sent."""


class Outline:
    """A step's sections, reply and request, as the rows of a list. `arrange` decides which rows there are."""

    def __init__(self, step: Step, drops: Drops) -> None:
        self.step, self._drops = step, drops
        self.sources = step.block_sources()
        self.tokens = step.block_tokens(self.sources)
        self.map = WindowMap(self.sources, self.tokens)
        self.groups: dict[Source, list[int]] = {source: [] for source in dict.fromkeys(self.sources)}
        """The indexes of each source's sections."""
        for index, source in enumerate(self.sources):
            self.groups[source].append(index)
        if step.sources.get(Source.UNSEEN):
            self.groups[Source.UNSEEN] = []
        self.marks = dict.fromkeys(self._new_sections(), "added")
        """The kind of change to each section that changed. All start as "added", which needs no diff."""
        failure = [Block(Source.OTHER, "the call failed", step.answer.error)] if step.answer.error else []
        self.reply = [*step.answer.blocks, *failure]

    def arrange(self, grouped: bool, expanded: Collection[Source], chosen: Entry) -> int:
        """Fill `entries` with the sections, by source or in order. Returns the row of the `chosen` entry.

        A long group is collapsed unless it is in `expanded`.
        """
        self._grouped, self._listed = grouped, dict[Source, int]()  # how many sections each group lists
        self.entries: list[Entry] = [] if grouped else list(range(len(self.sources)))
        if grouped:
            for source, indexes in self.groups.items():
                is_whole = source in expanded or len(indexes) <= 2 * _SHORTLIST_SECTIONS
                listed = indexes if is_whole else self._shortlist(source, chosen)
                self._listed[source] = len(listed)
                self.entries += [source, *listed]
        self.entries += [*self.reply, "request"]
        if isinstance(chosen, Source) and not grouped:
            return next(iter(self.groups[chosen]), 0)
        return self.entries.index(chosen)

    def item(self, row: int) -> Item:
        """The list item for a row. Its target is the entry."""
        return Item(lambda width: [self._line(self.entries[row], width)], self.entries[row])

    def entry_of(self, block: Block) -> Entry | None:
        """The first section with the same key as a block, else such a block of the reply, else None."""
        in_context = (index for index, other in enumerate(self.step.blocks) if other.key == block.key)
        in_reply = (other for other in self.step.answer.blocks if other.key == block.key)
        return next(in_context, next(in_reply, None))

    def block_of(self, entry: Entry) -> Block | None:
        """The block that an entry shows. None for a group's heading and for the request."""
        if isinstance(entry, int):
            return self.step.blocks[entry]
        return entry if isinstance(entry, Block) else None

    def default_entry(self, after: object) -> Entry:
        """The entry to start on. If the one chosen before, `after`, was a reply or a request, so is this.

        Else it is the largest new section, or failing that the user's largest, or failing that the largest
        of all. Readable text is preferred to images and the like.
        """
        if isinstance(after, Block) and self.reply:
            return self.reply[0]
        if after == "request" or not self.sources:
            return "request"
        indexes = self.marks or self.groups.get(Source.USER) or range(len(self.sources))
        return max(indexes, key=lambda index: (not self.step.blocks[index].opaque, self.tokens[index]))

    def _new_sections(self) -> Sequence[int]:
        """The indexes of the sections that the previous step lacks. Empty for the first step of a lane."""
        if not self.step.previous:
            return ()
        if self.step.appended is not None:
            return range(len(self.step.previous.blocks), len(self.step.blocks))
        entered = set(self.step.entered)
        return [index for index, block in enumerate(self.step.blocks) if block in entered]

    def _shortlist(self, source: Source, chosen: Entry) -> list[int]:
        """The sections that a collapsed group lists.

        They are the first few (the last few of a conversation), those that changed or are marked to drop,
        and the chosen one.
        """
        indexes = self.groups[source]
        few = indexes[-_SHORTLIST_SECTIONS:] if source in TURNS else indexes[:_SHORTLIST_SECTIONS]
        wanted = (index for index in (*self.marks, chosen) if isinstance(index, int))
        dropped = (
            [index for index in indexes if self.step.blocks[index] in self._drops] if self._drops else []
        )
        if len(dropped) < len(indexes):  # for a whole group, the heading says enough
            few = [*few, *dropped]
        return sorted({*few, *(index for index in wanted if self.sources[index] is source)})

    def _line(self, entry: Entry, width: int) -> Text:
        """The row for one `Entry`. That of a section, given by its index, has its mark, title and tokens."""
        if isinstance(entry, Source):
            return self._group_line(entry, width)
        if isinstance(entry, str):
            return Text("  the request as sent", "italic")
        if isinstance(entry, Block):
            return Text.assemble(("  reply ", "italic"), _title(entry, width - 8))
        source, mark = self.sources[entry], _MARKS.get(self.marks.get(entry, ""), " ")
        label = ("" if self._grouped else f"{source:<13}", SOURCE_LOOKS[source][0])
        title = _title(self.step.blocks[entry], width)
        if self.step.blocks[entry] in self._drops:
            title.stylize("strike")
            title = Text.assemble(_DROP_MARK, " ", title)
        left = Text.assemble(mark, " ", label, title)
        return spread(left, Text(f"{self.tokens[entry]:,}", "dim"), width)

    def _group_line(self, source: Source, width: int) -> Text:
        """A group's heading, such as "▸ history 40%, 3 of 20", with its tokens at the right."""
        tokens, count = self.step.sources.get(source, 0), len(self.groups[source])
        arrow, figures = "▾" if count else "·", f" {tokens / max(1, self.step.total):.0%}"
        if self._listed[source] < count:
            arrow, figures = "▸", f"{figures}, {self._listed[source]:,} of {count:,}"
        label = Text.assemble((f"{arrow} {source}", f"bold {SOURCE_LOOKS[source][0]}"), (figures, "dim"))
        if self._drops and (
            dropped := sum(self.step.blocks[at] in self._drops for at in self.groups[source])
        ):
            label.append(f", drop {dropped:,}", "bold red")
        return spread(label, Text(f"{tokens:,}", "bold"), width)


def group_lines(outline: Outline, source: Source, width: int) -> Iterator[Text]:
    """What the reader shows for a group: its largest sections, or for `unseen` why there are none."""
    if source is Source.UNSEEN:
        yield from (*wrapped(_UNSEEN_NOTE, width), *origin_lines(outline.step.trace, width))
    for index in sorted(outline.groups[source], key=lambda index: -outline.tokens[index])[:_LARGEST_SECTIONS]:
        block, tokens = outline.step.blocks[index], outline.tokens[index]
        yield Text.assemble((f"{tokens:>7,}  ", "dim"), fit(f"{block.name}: {block.text[:400]}", width - 9))


def _title(block: Block, width: int) -> Text:
    """A block's name, unless it is a generic one, and the start of its text. A tool shows only its name."""
    name = "" if block.name in ("system prompt", block.part, block.source) else fit(block.name, width)
    excerpt = "" if block.source is Source.TOOLS else block.text[: 2 * width]
    title = Text(fit(f"{name} {excerpt}", width))
    title.stylize("dim" if name else "", len(name))
    return title
