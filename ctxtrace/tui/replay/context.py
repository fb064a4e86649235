"""The Context pane: a map of the context, its sections, and the text of the chosen one."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical

from ctxtrace.analysis.diff import step_changes
from ctxtrace.analysis.metrics.window import window_for
from ctxtrace.model import Block, Source, Step
from ctxtrace.pieces.rebuild import request_of
from ctxtrace.report.check.evidence import Place
from ctxtrace.report.curve import short_count
from ctxtrace.report.show import blank_note, note_lines, section_heading, title_with_id
from ctxtrace.report.style import counted, percent
from ctxtrace.report.tokens.overlap import overlap_note
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.drops import Drops
from ctxtrace.tui.replay.outline import Entry, Outline, group_lines
from ctxtrace.tui.replay.sections import Reader, Sections
from ctxtrace.tui.sending.screen import send_again
from ctxtrace.tui.widgets.canvas import Canvas, spread
from ctxtrace.tui.widgets.document import laid_out
from ctxtrace.tui.widgets.pager import Item, LazyItems, Pager
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.work import start_job

_LONG_TEXT_CHARS = 100_000
"""A text at least this long is laid out off the UI thread."""
_FULLNESS_WIDTH = 14
"""Cells beside the map for a figure such as "42% of 128k"."""


class ContextPane(Vertical):
    """A map of one step's context, over the list of its sections and the text of the chosen entry."""

    BINDINGS: ClassVar = [
        Binding("o", "regroup", show=False, tooltip="Sections by source, or in order"),
        Binding("r", "reply", show=False, tooltip="The reply"),
        Binding("R", "request", show=False, tooltip="The request as sent"),
        Binding("y", "copy(False)", show=False, tooltip="Copy the section"),
        Binding("Y", "copy(True)", show=False, tooltip="Copy the request"),
        Binding("x", "drop", "Drop", tooltip="Mark the section or the source to drop, or unmark it"),
        Binding("X", "keep_all", show=False, tooltip="Clear all marks"),
        Binding("s", "send", "Send", tooltip="Send the step again, less what is marked. Asks first"),
    ]

    def __init__(self, on_reading: Callable[[], None]) -> None:
        """`on_reading` is called when the reader takes the whole pane, and when it gives it back."""
        super().__init__(id="context")
        self._report_reading = on_reading
        self._reader = Reader(lambda: self._widen_reader(False))
        self._list, self._map = Sections(self._reader, self._show_entry), Canvas("map", self._pick)
        self._grouped, self._expanded = True, set[Source]()
        self._drops, self._drops_bar = Drops(), Canvas("drops")

    def compose(self) -> ComposeResult:
        """Put the map over the list and the reader, and a line about any marks under them."""
        yield from (self._map, Horizontal(self._list, self._reader), self._drops_bar)

    @property
    def is_reading(self) -> bool:
        """Whether the reader fills the pane."""
        return self._reader.can_focus

    @property
    def active_half(self) -> Pager:
        """The widget that is to have the focus: the reader if it fills the pane, else the list."""
        return self._reader if self.is_reading else self._list

    def show_step(self, data: ReplayData, step: Step, place: Place) -> None:
        """List a step's sections, and choose the block that `place` names.

        If it names none, or one that the step lacks, choose the outline's default entry.
        """
        self._data, self._place = data, place
        self._outline = outline = Outline(step, self._drops)
        entry = outline.entry_of(place.block) if place.block else None
        if entry is None:
            entry = outline.default_entry(after=self._list.target)
        self._choose(entry, keep_scroll=False)
        if step.previous and step.appended is None:  # only a diff can tell what was edited or moved
            start_job(self, "marks", partial(_marks_at, step), partial(self._set_marks, outline))

    @property
    def words(self) -> str:
        """The text to offer for blame: the evidence or hit that led to the chosen block, else its text."""
        block, place = self._outline.block_of(self._entry), self._place
        if block and place.block and block.key == place.block.key and place.words:
            return place.words
        return block.text if block else ""

    def on_picker_opened(self, opened: Picker.Opened) -> None:
        """Expand or collapse a source's group. Read any other entry across the whole pane."""
        opened.stop()
        if isinstance(opened.target, Source):
            self._expanded ^= {opened.target}
            self._choose(opened.target)
        else:
            self._widen_reader(True)

    def action_regroup(self) -> None:
        """Switch the list between groups by source and the order of the context."""
        self._grouped = not self._grouped
        self._choose(self._entry)

    def action_reply(self) -> None:
        """Choose the first block of the reply."""
        if self._outline.reply:
            self._choose(self._outline.reply[0])
        else:
            self.notify("This step's reply was not recorded.")

    def action_request(self) -> None:
        """Choose the request as it was sent."""
        self._choose("request")

    def action_copy(self, whole_request: bool) -> None:
        """Copy the request's JSON, or the text of the chosen entry, to the clipboard."""
        entry, step = self._entry, self._outline.step
        if whole_request or entry == "request":
            start_job(self, "copy", partial(_request_json, step), self._copy)
        elif isinstance(entry, Source):
            self._copy("\n\n".join(step.blocks[index].text for index in self._outline.groups[entry]))
        elif block := self._outline.block_of(entry):
            self._copy(block.text)

    def action_drop(self) -> None:
        """Mark the chosen section, or all those of the chosen source, or take the marks off."""
        entry, outline = self._entry, self._outline
        indexes = outline.groups[entry] if isinstance(entry, Source) else [entry]
        if blocks := [outline.step.blocks[index] for index in indexes if isinstance(index, int)]:
            self._drops.toggle(blocks)
            self._choose(entry)
        else:
            self.notify("Choose a section of the context to drop.")

    def action_keep_all(self) -> None:
        """Clear the marks, at every step."""
        self._drops.clear()
        self._choose(self._entry)

    def action_send(self) -> None:
        """Offer to send the step again without the marked sections."""
        step = self._outline.step
        send_again(self, step, [step.blocks[index] for index in self._drops.indexes_in(step)])

    @property
    def _entry(self) -> Entry:
        """The chosen entry of the list."""
        return self._outline.entries[self._list.cursor]

    def _copy(self, text: str) -> None:
        """Put a text on the clipboard, with lone surrogates escaped, and say so."""
        self.app.copy_to_clipboard(text.encode(errors="backslashreplace").decode())
        self.notify(f"Copied {counted(len(text), 'character')}.", timeout=2)

    def _widen_reader(self, wide: bool) -> None:
        """Give the reader the whole pane and the focus, or bring the list back."""
        self._reader.can_focus, self._list.display = wide, not wide
        self.active_half.focus()
        self._report_reading()

    def _choose(self, entry: Entry, keep_scroll: bool = True) -> None:
        """Rebuild the list so that it holds an entry, and put the cursor there."""
        row = self._outline.arrange(self._grouped, self._expanded, entry)
        self._list.offer(LazyItems(len(self._outline.entries), self._outline.item), row, keep_scroll)
        self._drops_bar.display = bool(dropped := self._drops.indexes_in(self._outline.step))
        self._drops_bar.show(partial(_drops_lines, self._outline, dropped))

    def _set_marks(self, outline: Outline, marks: dict[int, str]) -> None:
        """Replace an outline's marks with those from a diff, if it is still the one shown."""
        if outline is self._outline and marks != outline.marks:
            outline.marks = marks
            self._choose(self._entry)

    def _pick(self, column: int) -> None:
        """Choose the section at a column of the map."""
        index = self._outline.map.section_at(column, self._map.size.width - _FULLNESS_WIDTH)
        if index is not None:
            self._choose(index)

    def _show_entry(self) -> None:
        """Mark the chosen entry on the map, and show its text in the reader, scrolled to any hit."""
        data, entry, outline, marked = self._data, self._entry, self._outline, self._place.marked
        self._map.show(lambda width: [_map_line(outline, entry, width, not self.app.no_color)])
        self.workers.cancel_group(self, "text")
        heading, block = Item(partial(_heading_lines, data, outline, entry)), outline.block_of(entry)

        def lay_out() -> tuple[Sequence[Item], int]:
            layout = data.layout_of(block) if block else laid_out(_request_json(outline.step))
            return layout.items(heading, marked), layout.first_hit(marked)

        if isinstance(entry, Source):
            self._reader.show([heading, Item(partial(group_lines, outline, entry))])
        elif block and len(block.text) < _LONG_TEXT_CHARS:
            self._reader.show(*lay_out())
        else:
            if not block:  # a long request takes a while to put together
                self._reader.show([heading])
            start_job(self, "text", lay_out, lambda result: self._reader.show(*result))


def _heading_lines(data: ReplayData, outline: Outline, entry: Entry, width: int) -> Iterator[Text]:
    """The heading over an entry's text. A section also gets a note if the reply overlaps it."""
    step = outline.step
    if isinstance(entry, Source):
        tokens = counted(step.sources.get(entry, 0), "token")
        yield section_heading(entry, "the largest first" if outline.groups[entry] else "", tokens, width)
    elif isinstance(entry, Block):
        note = "partial" if step.answer.partial else "not input"
        yield section_heading(Source.OVERHEAD, title_with_id(entry), note, width, "reply")
    elif isinstance(entry, int):
        block, tokens = step.blocks[entry], counted(outline.tokens[entry], "token")
        yield section_heading(outline.sources[entry], title_with_id(block), tokens, width)
        yield from note_lines(blank_note(block.text), width)
        if overlap := data.overlaps.get(step, {}).get(block.key):
            yield from note_lines(overlap_note(overlap), width)
    else:
        yield section_heading(Source.OVERHEAD, "", "as sent", width, "request")


def _drops_lines(outline: Outline, dropped: list[int], width: int) -> Iterator[Text]:
    """How much is marked to drop, and what to press next."""
    tokens = counted(sum(outline.tokens[index] for index in dropped), "token")
    summary = Text(f"Drop {counted(len(dropped), 'section')}, {tokens}", "bold red")
    yield spread(summary, Text("s sends the rest, X clears the marks", "dim"), width)


def _marks_at(step: Step) -> dict[int, str]:
    """The kind of change to each section since the previous step, by the section's index in this one."""
    changes = step_changes(step.previous, step)
    return {change.places[1]: change.kind for change in changes if change.places[1] is not None}


def _request_json(step: Step) -> str:
    """The step's request as it was sent, indented."""
    return json.dumps(request_of(step.call), indent=2, ensure_ascii=False)


def _map_line(outline: Outline, entry: Entry, width: int, colour: bool) -> Text:
    """The map of the context, then how full the window is, or the total tokens if the window is unknown."""
    window, step = window_for(outline.step), outline.step
    fullness = f"{step.total:,}"
    if window:
        fullness = f"{percent(step.total / window.tokens)} of {short_count(window.tokens)}"
    notes = " (assumed)" if window and window.alternative else ""
    if step.uncounted:
        notes += f", ~{short_count(sum(step.uncounted.values()))} not counted"
    room = width - _FULLNESS_WIDTH - len(notes)
    line = outline.map.line(room, colour, entry if isinstance(entry, int) else None)
    return line.append((fullness + notes).rjust(width - line.cell_len), "dim")
