"""The rows of a step's list of sections."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

from rich.text import Text

from ctxtrace.model import TURNS, Block, Source, Step
from ctxtrace.report.curve import WindowMap
from ctxtrace.report.events import origin_lines
from ctxtrace.report.style import SOURCE_LOOKS, fit, wrap
from ctxtrace.tui.widgets.canvas import spread
from ctxtrace.tui.widgets.pager import Item

MARKS = {"moved": ("↕", "cyan"), "edited": ("~", "yellow"), "added": ("+", "green")}
_FEW = 3
_UNSEEN = "The provider counted these tokens, but the trace does not hold their text."
Entry = int | Source | Block | Literal["request"]
"""A section's place in the context, a group's heading, a block of the reply, or the request as sent."""


class Outline(Sequence[Item]):
    """Of a source with many sections, only a few and those that changed, unless it is `opened`."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.sources = step.block_sources()
        self.tokens = step.block_tokens(self.sources)
        self.map = WindowMap(self.sources, self.tokens)
        self.groups: dict[Source, list[int]] = {source: [] for source in dict.fromkeys(self.sources)}
        for at, source in enumerate(self.sources):
            self.groups[source].append(at)
        self.groups |= {Source.UNSEEN: []} if step.sources.get(Source.UNSEEN) else {}
        self.marks: Mapping[int, str] = dict.fromkeys(self._new_places(), "added")
        failure = [Block(Source.OTHER, "the call failed", step.reply.error)] if step.reply.error else []
        self.reply = [*step.reply.blocks, *failure]
        self.entries: list[Entry] = []

    def arrange(self, grouped: bool, opened: Collection[Source], chosen: Entry) -> int:
        """Gives the row of the chosen entry, which is never left out."""
        self._grouped, self._hidden = grouped, dict.fromkeys(self.groups, 0)
        self.entries = [] if grouped else list(range(len(self.sources)))
        for source, places in self.groups.items() if grouped else ():
            shown = places
            if source not in opened and len(places) > 2 * _FEW:
                few = places[-_FEW:] if source in TURNS else places[:_FEW]
                wanted = (
                    at for at in (*self.marks, chosen) if type(at) is int and self.sources[at] is source
                )
                shown = sorted({*few, *wanted})
            self._hidden[source] = len(places) - len(shown)
            self.entries += [source, *shown]
        self.entries += [*self.reply, "request"]
        if isinstance(chosen, Source) and not grouped:
            return next(iter(self.groups[chosen]), 0)
        return self.entries.index(chosen)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, at: Any) -> Any:
        return Item(lambda width: [self._line(self.entries[at], width)], self.entries[at])

    def entry_of(self, block: Block) -> Entry | None:
        places = (at for at, own in enumerate(self.step.blocks) if own.key == block.key)
        return next(places, next((own for own in self.step.reply.blocks if own.key == block.key), None))

    @property
    def most_telling(self) -> Entry:
        """The largest section that is new, else the request."""
        places = self.marks or self.groups.get(Source.USER) or range(len(self.sources))
        return (
            max(places, key=lambda at: (not self.step.blocks[at].opaque, self.tokens[at]))
            if places
            else "request"
        )

    def _new_places(self) -> Sequence[int]:
        step = self.step
        if not step.previous:
            return ()
        if step.appended is not None:
            return range(len(step.previous.blocks), len(step.blocks))
        entered = set(step.entered)
        return [at for at, block in enumerate(step.blocks) if block in entered]

    def _line(self, entry: Entry, width: int) -> Text:
        if isinstance(entry, Source):
            tokens, count = self.step.sources.get(entry, 0), len(self.groups[entry])
            hidden = self._hidden[entry]
            label = (f"{'▸' if hidden else '▾' if count else '·'} {entry}", f"bold {SOURCE_LOOKS[entry][0]}")
            share = f" {tokens / max(1, self.step.total):.0%}" + f", {count - hidden:,} of {count:,}" * bool(
                hidden
            )
            return spread(Text.assemble(label, (share, "dim")), Text(f"{tokens:,}", "bold"), width)
        if isinstance(entry, str):
            return Text("  the request as sent", "italic")
        if isinstance(entry, Block):
            return Text.assemble(("  reply ", "italic"), _title(entry, width - 8))
        source = self.sources[entry]
        label = ("" if self._grouped else f"{source:<13}", SOURCE_LOOKS[source][0])
        head = Text.assemble(MARKS.get(self.marks.get(entry, ""), " "), " ", label)
        return spread(
            head + _title(self.step.blocks[entry], width), Text(f"{self.tokens[entry]:,}", "dim"), width
        )


def group_lines(outline: Outline, source: Source, width: int) -> Iterator[Text]:
    if source is Source.UNSEEN:
        yield from (*map(Text, wrap(_UNSEEN, width)), *origin_lines(outline.step.trace, width))
    for at in sorted(outline.groups[source], key=lambda at: -outline.tokens[at])[:50]:
        block = outline.step.blocks[at]
        yield Text.assemble(
            (f"{outline.tokens[at]:>7,}  ", "dim"), fit(f"{block.name}: {block.text[:400]}", width - 9)
        )


def _title(block: Block, width: int) -> Text:
    name = "" if block.name in ("system prompt", block.part, block.source) else fit(block.name, width)
    title = Text(fit(f"{name} {block.text[: 2 * width] * (block.source is not Source.TOOLS)}", width))
    title.stylize("dim" if name else "", len(name))
    return title
