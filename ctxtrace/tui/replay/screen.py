"""The replay screen: which step and pane are shown, and the actions that move between them."""

import asyncio
from collections.abc import Collection, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.widgets import ContentSwitcher

from ctxtrace.checks.accepted import AcceptedFinding
from ctxtrace.checks.identity import is_alarm
from ctxtrace.checks.rule import Finding
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Run, Step
from ctxtrace.report.accept import accept_summary
from ctxtrace.report.check.evidence import Place, place_of_finding, place_of_row
from ctxtrace.report.check.explain import Row
from ctxtrace.report.style import visible
from ctxtrace.traces.build import build_trace
from ctxtrace.tui.replay import bars, bindings
from ctxtrace.tui.replay.changes import ChangesPane
from ctxtrace.tui.replay.context import ContextPane
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.health import Fold, health_items
from ctxtrace.tui.replay.lanes import lane_items
from ctxtrace.tui.replay.playhead import Playhead
from ctxtrace.tui.replay.search import SearchPane, sentence_of
from ctxtrace.tui.replay.sections import Sections
from ctxtrace.tui.screen import View
from ctxtrace.tui.sending.screen import ask_why
from ctxtrace.tui.widgets.canvas import Canvas
from ctxtrace.tui.widgets.footer import Footer
from ctxtrace.tui.widgets.pager import Pager
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.widgets.prompt import ask
from ctxtrace.tui.widgets.timeline import Timeline
from ctxtrace.tui.work import off_thread, start_job
from ctxtrace.workflows.accept import accept_findings

_SECONDS_PER_STEP = 0.4
"""The pace of playing."""
_ROOMY_ROWS = 32
"""In a terminal with fewer rows, the curve makes way for a section that is being read."""


class Replay(View):
    """Shows a trace from step `number`: a title, the curve, the checklist, and one of five panes."""

    TITLE = "Replay"
    AUTO_FOCUS = "Sections"
    BINDINGS: ClassVar = bindings.KEYS
    PARTS: ClassVar = {"Lists": [Pager, Picker], "Context": [Sections, ContextPane], "Changes": [ChangesPane]}

    def __init__(self, data: ReplayData, number: int = 1, sought: str = "") -> None:
        """With `sought`, it opens on a search for that text."""
        super().__init__()
        self._sought = sought
        self._playhead, self._pane = Playhead(data, number), bars.PANES[0]
        self._timeline = Timeline(lambda step: self._go(Place(step.number)))
        self._context_pane = ContextPane(self._fit_curve)
        self._changes, self._search = ChangesPane(), SearchPane(lambda: self.action_pane("search"))
        self._title, self._checklist, self._tabs = map(Canvas, ("title", "checklist", "tabs"))
        pickers = (self._changes, Picker("health"), Picker("lanes"), self._search)
        self._pickers = dict(zip(bars.PANES[1:], pickers, strict=True))
        """Every pane but Context, by name."""
        self._came_from: tuple[int, str] | None = None
        """The step and the pane that Escape returns to, after a row was opened."""
        self._shows_curve = {False: True, True: False}
        """Whether the curve is shown, by whether the text needs its rows."""
        self._is_unfolded = False
        """The Health pane lists the constraints that never change."""
        self._latest_runs: Sequence[Run] = ()
        self._update_lock = asyncio.Lock()

    def compose(self) -> ComposeResult:
        """Stack the bars and the curve over the panes, of which one is shown at a time."""
        panes = ContentSwitcher(self._context_pane, *self._pickers.values(), initial=self._pane)
        yield from (self._title, self._timeline, self._checklist, self._tabs, panes, Footer("footer"))

    def on_mount(self) -> None:
        """Make the timer for playing, and show the first pane."""
        self._play_timer = self.set_interval(_SECONDS_PER_STEP, self._play_next, pause=True)
        self.action_pane(self._pane)
        if self._sought:
            self._search.search(self._playhead.step, self._sought)

    def on_resize(self) -> None:
        """Hide or show the curve for the new height."""
        self._fit_curve()

    def on_picker_opened(self, opened: Picker.Opened) -> None:
        """Show what the opened row points to in the Context pane. Evidence is sought in the background."""

        def show(place: Place) -> None:
            came_from = (step.number, self._pane) if self._pane != "context" else self._came_from
            self._go(place, "context")
            self._came_from = came_from

        step = self._playhead.step
        match target := opened.target:
            case Place():
                show(target)
            case Finding():
                start_job(self, "evidence", lambda: place_of_finding(target, step.trace), show)
            case Row():
                start_job(self, "evidence", lambda: place_of_row(target, step.trace, step), show)
            case Fold():
                self._is_unfolded, health = not self._is_unfolded, self._pickers["health"]
                items = health_items(self._playhead.data, step, self._is_unfolded)
                health.offer(items, health.cursor, keep_scroll=True)

    async def update_runs(self, runs: Sequence[Run]) -> None:
        """Load the trace again if it has changed. Only at the last step do the panes move on with it."""
        async with self._update_lock:
            self._latest_runs = runs
            if run := self._playhead.run_to_load(runs):
                try:
                    data = await off_thread(lambda: ReplayData(build_trace(run)), "live")
                except CtxtraceError as error:  # such as a file of accepted findings that is being edited
                    self.notify(visible(str(error)), severity="error", markup=False)
                    return
                if not self._playhead.is_same_run(run):  # drop whatever points into the old run
                    self._came_from = None
                    self._search.clear_results()
                    self.workers.cancel_group(self, "evidence")
                went_to_end = self._playhead.load(data)
                if went_to_end and self.is_running:
                    self._go(Place(self._playhead.step_count))
            self._show_bars()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Let Escape return to a row, or clear a search, only when there is one. Accept only in Health."""
        if action == "accept":
            return self._pane == "health"
        return {"return": bool(self._came_from), "end_search": self._search.has_hits}.get(action, True)

    def action_step(self, by: int) -> None:
        """Go to the next (1) or the previous (-1) step, and stop playing."""
        number = max(1, min(self._playhead.step.number + by, self._playhead.step_count))
        if number != self._playhead.step.number or self._playhead.is_playing:
            self._go(Place(number))

    def action_end(self, last: bool) -> None:
        """Go to the last step, and from there to any rerun, or else to the first step."""
        self._go(Place(self._playhead.step_count if last else 1))
        if last and self._latest_runs:
            self.run_worker(self.update_runs(self._latest_runs))

    def action_in_lane(self, by: int) -> None:
        """Go to the next (1) or the previous (-1) step of the current lane, if there is one."""
        step = self._playhead.step
        self._go(Place((self._playhead.nearest(self._playhead.data.lanes[step.lane], by) or step).number))

    def action_event(self, by: int) -> None:
        """Show the changes of the next (1) or the previous (-1) step that has an event."""
        self._go_to_next(self._playhead.data.events, by, "changes", "events")

    def action_next(self, by: int) -> None:
        """Go to the next (1) or the previous (-1) search hit, or if there are none, error or warning."""
        if self._search.has_hits:
            self._search.open_next(by)
        else:
            self._go_to_next(self._playhead.data.alarms, by, "health", "errors or warnings")

    def action_jump(self) -> None:
        """Ask for a step's number, and go there."""

        def jump(typed: str) -> None:
            if number := self._playhead.parse_number(typed):
                self._go(Place(number))
            else:
                self.notify(f"The steps are 1 to {self._playhead.step_count:,}.")

        ask(self, "Go to step", "", jump)

    def action_play(self) -> None:
        """Pause, or start playing from the next step. After the last step comes the first."""
        number, starts = self._playhead.step.number, not self._playhead.is_playing
        self._go(Place(number % self._playhead.step_count + 1 if starts else number), playing=starts)

    def action_next_pane(self, by: int) -> None:
        """Show the next (1) or the previous (-1) pane."""
        self.action_pane(bars.PANES[(bars.PANES.index(self._pane) + by) % len(bars.PANES)])

    def action_pane(self, pane: str) -> None:
        """Show a pane by its name."""
        self._go(Place(self._playhead.step.number), pane)

    def action_pin(self) -> None:
        """Make this step the one that the Changes pane compares with, or unpin it if it is already."""
        playhead = self._playhead
        playhead.pinned = None if playhead.pinned is playhead.step else playhead.step
        self._go(Place(playhead.step.number), "changes" if playhead.pinned else None)

    def action_shares(self) -> None:
        """Switch the curve between tokens and shares."""
        self._timeline.toggle_shares()

    def action_zoom(self) -> None:
        """Hide or show the curve."""
        self._shows_curve[self._text_needs_room] = not self._timeline.display
        self._fit_curve()

    def action_search(self) -> None:
        """Ask for some words, and search the trace for them."""
        ask(self, "Search", "", lambda words: self._search.search(self._playhead.step, words))

    def action_blame(self) -> None:
        """Ask for a sentence to follow through the trace, and suggest one from the chosen row."""
        chosen = self._context_pane.words if self._pane == "context" else self._pickers[self._pane].target
        ask(self, "Blame", sentence_of(chosen), lambda words: self._search.blame(self._playhead.step, words))

    def action_why(self) -> None:
        """Offer to find the cause of a behaviour at this step."""
        ask_why(self, self._playhead.step)

    def action_accept(self) -> None:
        """Ask for a reason, and add the chosen error or warning to the file of accepted findings."""
        finding, trace = self._pickers["health"].target, self._playhead.data.trace
        if not (isinstance(finding, Finding) and is_alarm(finding)) or isinstance(finding, AcceptedFinding):
            self.notify("Choose an error or a warning that is not accepted yet.")
            return

        def accept(reason: str) -> None:
            try:
                done = accept_findings([(trace, finding)], reason)
                self._playhead.data.reread_accepted()
            except CtxtraceError as error:
                self.notify(visible(str(error)), severity="error", markup=False)
            else:
                self._go(Place(self._playhead.step.number))
                self.notify(accept_summary(done), markup=False)

        ask(self, f"Accept {finding.rule}, because", "", accept)

    def action_return(self) -> None:
        """Go back to the step and the pane from which a row was opened, with the pane as it was left."""
        if self._came_from:
            number, pane = self._came_from
            self._playhead.go(number)
            self._switch_pane(pane)
            self._show_bars()

    def action_end_search(self) -> None:
        """Clear the search, so that `n` goes to findings again."""
        self._search.clear_results()

    def _play_next(self) -> None:
        """Play one more step, and stop at the last."""
        number = min(self._playhead.step_count, self._playhead.step.number + 1)
        self._go(Place(number), playing=number < self._playhead.step_count)

    def _go_to_next(self, steps: Collection[Step], by: int, pane: str, kind: str) -> None:
        """Show a pane at the next (1) or the previous (-1) of these steps, wrapping round at the end.

        If there are none, say that the trace has no `kind`, such as "events".
        """
        if steps:
            step = self._playhead.nearest(steps, by) or min(steps, key=lambda step: step.number * by)
            self._go(Place(step.number), pane)
        else:
            self.notify(f"This trace has no {kind}.")

    def _go(self, place: Place, pane: str | None = None, playing: bool = False) -> None:
        """Move to a place, and to another pane if one is named. Only the pane in view is filled."""
        self._playhead.go(place.step, playing)
        data, step = self._playhead.data, self._playhead.step
        if pane:
            self._switch_pane(pane)
        self._show_bars()
        if self._pane == "context":
            self._context_pane.show_step(data, step, place)
        elif self._pane == "changes":
            self._changes.show_step(step, self._playhead.pinned or step.previous)
        elif self._pane == "health":
            self._pickers["health"].offer(health_items(data, step, self._is_unfolded))
        elif self._pane == "lanes":
            items, indexes = lane_items(data)
            self._pickers["lanes"].offer(items, indexes[step.lane], keep_scroll=True)

    def _switch_pane(self, pane: str) -> None:
        """Bring a pane into view and focus it, without filling it."""
        self._pane = self.query_one(ContentSwitcher).current = pane
        self._came_from = None
        self._tabs.show(lambda width: [bars.tabs_line(pane, len(self._playhead.data.lanes), width)])
        self._pickers.get(pane, self._context_pane.active_half).focus()
        self._fit_curve()
        self.refresh_bindings()

    @property
    def _text_needs_room(self) -> bool:
        """Whether a section is being read in a short terminal."""
        return self._pane == "context" and self._context_pane.is_reading and self.size.height < _ROOMY_ROWS

    def _fit_curve(self) -> None:
        self._timeline.display = self._shows_curve[self._text_needs_room]

    def _show_bars(self) -> None:
        """Make the title, the checklist, the curve and the timer for playing agree with the playhead."""
        data, step, status = self._playhead.data, self._playhead.step, self._playhead.status
        if self._playhead.is_playing:
            self._play_timer.resume()
        else:
            self._play_timer.pause()
        self._title.show(lambda width: [bars.title_line(step, status, width)])
        self._checklist.show(lambda _: [bars.checklist_line(data.health, step)])
        self._timeline.show(data.lanes[step.lane], step, data.alarms, data.events)
