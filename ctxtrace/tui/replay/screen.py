"""The replay's screen: which step and pane are shown, and the keys that move between them."""

import asyncio
from collections.abc import Collection, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import ContentSwitcher

from ctxtrace.checks.rule import Finding
from ctxtrace.model import Run, Step
from ctxtrace.report.check.evidence import Place, place_of_finding, place_of_row
from ctxtrace.report.check.explain import Row
from ctxtrace.traces.build import interpret
from ctxtrace.tui.replay import bars, bindings
from ctxtrace.tui.replay.changes import ChangesPane
from ctxtrace.tui.replay.context import ContextPane
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.health import health_items
from ctxtrace.tui.replay.lanes import lane_items
from ctxtrace.tui.replay.playhead import Playhead
from ctxtrace.tui.replay.search import SearchPane, words_of
from ctxtrace.tui.replay.sections import Sections
from ctxtrace.tui.screen import View
from ctxtrace.tui.widgets.canvas import Canvas
from ctxtrace.tui.widgets.footer import Footer
from ctxtrace.tui.widgets.pager import Pager
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.widgets.prompt import ask
from ctxtrace.tui.widgets.timeline import Timeline
from ctxtrace.tui.work import later, off_thread

_PACE = 0.4
"""Seconds for each step, when playing."""


class Replay(View):
    TITLE = "Replay"
    AUTO_FOCUS = "Sections"
    BINDINGS: ClassVar[list[BindingType]] = bindings.KEYS
    PARTS: ClassVar = {
        "Lists": (Pager, Picker),
        "Context": (Sections, ContextPane),
        "Changes": (ChangesPane,),
    }

    def __init__(self, study: ReplayData, number: int = 1) -> None:
        super().__init__()
        self._at, self._pane = Playhead(study, number), bars.PANES[0]
        self._timeline, self._context_pane = Timeline(), ContextPane()
        self._changes, self._search = ChangesPane(), SearchPane(lambda: self.action_pane("search"))
        self._title, self._checklist, self._tabs = map(Canvas, ("title", "checklist", "tabs"))
        lists = (self._changes, Picker("health"), Picker("lanes"), self._search)
        self._lists = dict(zip(bars.PANES[1:], lists, strict=True))
        self._came_from: tuple[int, str] | None = None
        self._runs: Sequence[Run] = ()
        self._reading = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield from (self._title, self._timeline, self._checklist, self._tabs)
        yield from (ContentSwitcher(self._context_pane, *self._lists.values(), initial=self._pane), Footer())

    def on_mount(self) -> None:
        self._player = self.set_interval(_PACE, self._play_on, pause=True)
        self.action_pane(self._pane)

    def on_timeline_picked(self, picked: Timeline.Picked) -> None:
        self._go(Place(picked.step.number))

    def on_picker_opened(self, opened: Picker.Opened) -> None:
        def show(place: Place) -> None:
            origin = (step.number, self._pane) if self._pane != "context" else self._came_from
            self._go(place, "context")
            self._came_from = origin

        study, step = self._at.study, self._at.step
        match target := opened.target:
            case Place():
                show(target)
            case Finding():
                later(self, "evidence", lambda: place_of_finding(target, study.trace), show)
            case Row():
                later(self, "evidence", lambda: place_of_row(target, study.trace, step), show)

    async def reread(self, runs: Sequence[Run]) -> None:
        """From the last step it moves on with the trace. Anywhere else, the panes hold still."""
        async with self._reading:
            self._runs = runs
            if run := self._at.to_read(runs):
                study = await off_thread(lambda: ReplayData(interpret(run)), "live")
                if not self._at.is_of(run):  # nothing that points into the old run holds in this one
                    self._came_from = None
                    self._search.forget()
                    self.workers.cancel_group(self, "evidence")
                if self._at.take(study) and self.is_running:
                    self._go(Place(self._at.count))
            self._show_bars()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"retrace": bool(self._came_from), "end_search": self._search.has_hits}.get(action, True)

    def action_step(self, by: int) -> None:
        number = max(1, min(self._at.step.number + by, self._at.count))
        if number != self._at.step.number or self._at.is_playing:
            self._go(Place(number))

    def action_end(self, last: int) -> None:
        self._go(Place(self._at.count if last else 1))
        if last and self._runs:
            self.run_worker(self.reread(self._runs))

    def action_in_lane(self, by: int) -> None:
        at = self._at
        self._go(Place((at.nearest(at.study.lanes[at.step.lane], by) or at.step).number))

    def action_event(self, by: int) -> None:
        self._go_round(self._at.study.events, by, "changes", "This trace has no events.")

    def action_next(self, by: int) -> None:
        if self._search.has_hits:
            self._search.open_next(by)
        else:
            self._go_round(self._at.study.alarms, by, "health", "This trace has no errors or warnings.")

    def action_jump(self) -> None:
        def jump(typed: str) -> None:
            if number := self._at.numbered(typed):
                self._go(Place(number))
            else:
                self.notify(f"The steps are 1 to {self._at.count:,}.")

        ask(self, "Go to step", "", jump)

    def action_play(self) -> None:
        at, plays = self._at, not self._at.is_playing
        self._go(Place(at.step.number % at.count + 1 if plays else at.step.number), playing=plays)

    def action_turn(self, by: int) -> None:
        self.action_pane(bars.PANES[(bars.PANES.index(self._pane) + by) % len(bars.PANES)])

    def action_pane(self, pane: str) -> None:
        self._go(Place(self._at.step.number), pane)

    def action_pin(self) -> None:
        at = self._at
        at.pinned = None if at.pinned is at.step else at.step
        self._go(Place(at.step.number), "changes" if at.pinned else None)

    def action_shares(self) -> None:
        self._timeline.toggle_shares()

    def action_zoom(self) -> None:
        self._timeline.display = not self._timeline.display

    def action_search(self) -> None:
        ask(self, "Search", "", lambda words: self._search.search(self._at.step, words))

    def action_blame(self) -> None:
        chosen = self._lists[self._pane].target if self._pane in self._lists else self._context_pane.words
        ask(self, "Blame", words_of(chosen), lambda words: self._search.blame(self._at.step, words))

    def action_retrace(self) -> None:
        if self._came_from:
            number, pane = self._came_from
            self._at.go(number)
            self._turn_to(pane)
            self._show_bars()

    def action_end_search(self) -> None:
        self._search.forget()

    def _play_on(self) -> None:
        number = min(self._at.count, self._at.step.number + 1)
        self._go(Place(number), playing=number < self._at.count)

    def _go_round(self, steps: Collection[Step], by: int, pane: str, otherwise: str) -> None:
        if steps:
            step = self._at.nearest(steps, by) or min(steps, key=lambda step: step.number * by)
            self._go(Place(step.number), pane)
        else:
            self.notify(otherwise)

    def _go(self, place: Place, pane: str | None = None, playing: bool = False) -> None:
        """Only the pane in view is filled."""
        self._at.go(place.step, playing)
        study, step = self._at.study, self._at.step
        if pane:
            self._turn_to(pane)
        self._show_bars()
        if self._pane == "context":
            self._context_pane.show_step(study, step, place)
        elif self._pane == "changes":
            self._changes.show_step(step, self._at.pinned or step.previous)
        elif self._pane == "health":
            self._lists["health"].offer(health_items(study, step))
        elif self._pane == "lanes":
            items, places = lane_items(study)
            self._lists["lanes"].offer(items, places[step.lane], hold=True)

    def _turn_to(self, pane: str) -> None:
        self._pane = self.query_one(ContentSwitcher).current = pane
        self._came_from = None
        self._tabs.show(lambda width: [bars.tabs_line(pane, len(self._at.study.lanes), width)])
        (self._lists[pane].focus if pane in self._lists else self._context_pane.take_focus)()
        self.refresh_bindings()

    def _show_bars(self) -> None:
        study, step, states = self._at.study, self._at.step, self._at.states
        (self._player.resume if self._at.is_playing else self._player.pause)()
        self._title.show(lambda width: [bars.title_line(step, states, width)])
        self._checklist.show(lambda _: [bars.checklist_line(study, step)])
        self._timeline.show(study.lanes[step.lane], step, study.alarms, study.events)
