"""The Context pane: a map of the window, the sections, and the text of the chosen one."""

import json
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from ctxtrace.analysis.diff import step_changes
from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.model import Block, Source, Step
from ctxtrace.pieces.rebuild import request_of
from ctxtrace.report.check.evidence import Place
from ctxtrace.report.curve import short
from ctxtrace.report.show import heading, note_lines
from ctxtrace.report.style import counted
from ctxtrace.report.tokens.overlap import overlap_note
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.outline import Entry, Outline, group_lines
from ctxtrace.tui.replay.sections import Reader, Sections
from ctxtrace.tui.widgets.canvas import Canvas, Lines
from ctxtrace.tui.widgets.document import Layout, laid_out
from ctxtrace.tui.widgets.pager import Item
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.work import later

_LONG = 100_000
"""Characters. A longer text is laid out off the UI thread."""
_FULLNESS_WIDTH = 14


class ContextPane(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "regroup", show=False, tooltip="Sections by source, or in order"),
        Binding("r", "reply", show=False, tooltip="The reply"),
        Binding("R", "request", show=False, tooltip="The request as sent"),
        Binding("y", "copy(False)", show=False, tooltip="Copy the section"),
        Binding("Y", "copy(True)", show=False, tooltip="Copy the request"),
    ]

    def __init__(self) -> None:
        super().__init__(id="context")
        self._reader = Reader(lambda: self.read(False))
        self._list, self._map = Sections(self._reader, self._show_entry), Canvas("map", self._pick)
        self._grouped, self._opened = True, set[Source]()
        self._place = Place(1)

    def compose(self) -> ComposeResult:
        yield from (self._map, Horizontal(self._list, self._reader))

    def take_focus(self) -> None:
        (self._reader if self._reader.can_focus else self._list).focus()

    def read(self, alone: bool) -> None:
        self._reader.can_focus, self._list.display = alone, not alone
        self.take_focus()

    def show_step(self, study: ReplayData, step: Step, place: Place) -> None:
        """Someone who is reading replies or requests goes on doing so."""
        was, self._study, self._place = self._list.target, study, place
        self._outline = outline = Outline(step)
        entry = outline.entry_of(place.block) if place.block else None
        if entry is None and (was == "request" or (isinstance(was, Block) and outline.reply)):
            entry = outline.reply[0] if isinstance(was, Block) else "request"
        self._choose(outline.most_telling if entry is None else entry, hold=False)
        if step.previous and step.appended is None:
            later(self, "marks", lambda: _marks_at(step), lambda marks: self._mark(outline, marks))

    @property
    def words(self) -> str:
        """Those that led here, while their section is the chosen one."""
        block, place = self._block(self._entry), self._place
        is_evidence = block and place.block and block.key == place.block.key
        return (is_evidence and place.words) or (block.text[:2000] if block else "")

    def on_picker_opened(self, opened: Picker.Opened) -> None:
        opened.stop()
        if isinstance(source := opened.target, Source):
            self._opened ^= {source}
            self._choose(source)
        else:
            self.read(True)

    def action_regroup(self) -> None:
        self._grouped = not self._grouped
        self._choose(self._entry)

    def action_reply(self) -> None:
        if self._outline.reply:
            self._choose(self._outline.reply[0])
        else:
            self.notify("This step's reply was not recorded.")

    def action_request(self) -> None:
        self._choose("request")

    def action_copy(self, whole: bool) -> None:
        def copy(text: str) -> None:
            self.app.copy_to_clipboard(text.encode(errors="backslashreplace").decode())
            self.notify(f"Copied {counted(len(text), 'character')}.", timeout=2)

        entry, step = self._entry, self._outline.step
        if isinstance(entry, Source) and not whole:
            copy("\n\n".join(step.blocks[at].text for at in self._outline.groups[entry]))
        elif (block := self._block(entry)) and not whole:
            copy(block.text)
        else:
            later(self, "copy", lambda: _request_text(step), copy)

    @property
    def _entry(self) -> Entry:
        return self._outline.entries[self._list.cursor]

    def _block(self, entry: Entry) -> Block | None:
        return (
            self._outline.step.blocks[entry]
            if isinstance(entry, int)
            else None
            if isinstance(entry, str)
            else entry
        )

    def _choose(self, entry: Entry, hold: bool = True) -> None:
        self._list.offer(self._outline, self._outline.arrange(self._grouped, self._opened, entry), hold)

    def _mark(self, outline: Outline, marks: dict[int, str]) -> None:
        if outline is self._outline and marks != outline.marks:
            outline.marks = marks
            self._choose(self._entry)

    def _pick(self, cell: int) -> None:
        if (at := self._outline.map.section_at(cell, self._map.size.width - _FULLNESS_WIDTH)) is not None:
            self._choose(at)

    def _show_entry(self) -> None:
        entry, outline, marked = self._entry, self._outline, self._place.marked
        self._map.show(lambda width: [_map_line(outline, entry, width, not self.app.no_color)])
        self.workers.cancel_group(self, "text")
        head, block = Item(self._head(entry)), self._block(entry)

        def laid() -> tuple[Layout, int]:
            layout = self._study.layout_of(block) if block else laid_out(_request_text(outline.step))
            return layout, layout.first_hit(marked)

        def show(found: tuple[Layout, int]) -> None:
            self._reader.show(found[0].items(head, marked), found[1], to_hit=bool(found[1]))

        if isinstance(entry, Source):
            self._reader.show([head, Item(partial(group_lines, outline, entry))])
        elif block and len(block.text) < _LONG:
            show(laid())
        else:
            if not block:  # a long request takes a while to put together
                self._reader.show([head])
            later(self, "text", laid, show)

    def _head(self, entry: Entry) -> Lines:
        outline, step = self._outline, self._outline.step
        if isinstance(entry, Source):
            tokens = counted(step.sources.get(entry, 0), "token")
            return lambda width: [
                heading(entry, "the largest first" * bool(outline.groups[entry]), tokens, width)
            ]
        if isinstance(entry, str):
            return lambda width: [heading(Source.OVERHEAD, "", "as sent", width, "request")]
        if isinstance(entry, Block):
            note = "partial" if step.reply.partial else "not input"
            return lambda width: [heading(Source.OVERHEAD, entry.name, note, width, "reply")]
        block, tokens = step.blocks[entry], counted(outline.tokens[entry], "token")
        overlap = self._study.overlaps.get(step, {}).get(block.key)
        return lambda width: [
            heading(outline.sources[entry], block.name, tokens, width),
            *note_lines(overlap_note(overlap) if overlap else "", width),
        ]


def _marks_at(step: Step) -> dict[int, str]:
    changes = step_changes(step.previous, step)
    return {at: change.kind for change in changes if (at := change.places[1]) is not None}


def _request_text(step: Step) -> str:
    return json.dumps(request_of(step.call), indent=2, ensure_ascii=False)


def _map_line(outline: Outline, entry: Entry, width: int, colour: bool) -> Text:
    window, step = window_at(outline.step), outline.step
    fullness = f"{step.total / window:.0%} of {short(window)}" if window else f"{step.total:,}"
    line = outline.map.line(width - _FULLNESS_WIDTH, colour, entry if isinstance(entry, int) else None)
    return line.append(fullness.rjust(width - line.cell_len), "dim")
