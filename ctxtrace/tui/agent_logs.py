"""The list of coding agents' logs, which the viewer offers while there is no trace of ctxtrace's own."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from ctxtrace.importers.usual.preview import Preview
from ctxtrace.model import Run
from ctxtrace.report.agent_logs import heading_line, log_line
from ctxtrace.report.style import counted, fit
from ctxtrace.traces.agent_logs import AgentLog, with_previews
from ctxtrace.traces.build import build_trace
from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.following import follow
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.screen import Replay
from ctxtrace.tui.screen import View
from ctxtrace.tui.trace_list.rows import TraceRow
from ctxtrace.tui.widgets.canvas import Canvas, spread
from ctxtrace.tui.widgets.footer import Footer
from ctxtrace.tui.widgets.pager import Item, LazyItems, Pager
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.widgets.prompt import Prompt
from ctxtrace.tui.work import start_job

_Row = tuple[AgentLog, Preview]
_BATCH_LOGS = 200
"""How many logs are previewed between two redraws."""


class AgentLogs(View):
    """Logs to filter and replay, newest first. It lies over the empty list of traces, until that has one."""

    TITLE = "Agents' logs"
    BINDINGS: ClassVar = [
        Binding("slash", "filter", "Filter", tooltip="Filter by agent, project or first request"),
        Binding("escape", "set_filter", "Show all"),
        Binding("escape", "app.back", "How to record"),
    ]
    PARTS: ClassVar = {"Lists": [Pager, Picker]}

    def __init__(self, logs: Sequence[AgentLog]) -> None:
        super().__init__()
        self._unread = logs
        self._rows: list[_Row] = []
        self._shown: list[_Row] = []
        """The rows that pass the filter."""
        self._title, self._head, self._list = Canvas("title"), Canvas("head"), Picker()
        self._filter_text, self._activity = "", ""
        self._following: asyncio.Task[None] | None = None
        """Keeps the open replay up to date with its log."""
        self._has_traces = False

    def compose(self) -> ComposeResult:
        """Stack the title, the column headings, the list and the footer."""
        yield from (self._title, self._head, self._list, Footer("footer"))

    def on_mount(self) -> None:
        """Start to fill the list."""
        self._head.show(lambda width: [heading_line(width)])
        self._add_rows([])

    def on_screen_resume(self) -> None:
        """Stop following the log whose replay was closed, and make way if a trace was recorded meanwhile."""
        if self._following:
            self._following.cancel()
        if self._has_traces:
            self.app.pop_screen()

    async def update_runs(self, runs: Sequence[Run]) -> None:
        """Make way for the list of traces, as soon as there is one and no other screen is on top."""
        self._has_traces = bool(runs)
        if runs and self.is_active:
            self.app.pop_screen()

    def on_picker_opened(self, opened: Picker.Opened) -> None:
        """Read the opened log in the background, replay it, and follow it as its agent writes on."""

        def read() -> tuple[TraceWatcher, ReplayData]:
            watcher = TraceWatcher(str(opened.target.path))
            return watcher, ReplayData(build_trace(watcher.runs[-1]))

        def show(result: tuple[TraceWatcher, ReplayData]) -> None:
            watcher, data = result
            replay = Replay(data, TraceRow(watcher.runs[-1]).opening_step)
            self.app.push_screen(replay)
            self._following = asyncio.create_task(follow(watcher, lambda: [replay]))

        self._set_activity("Reading…")
        start_job(self, "open", read, show, on_end=self._set_activity)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer "Show all" only with a filter."""
        return action != "set_filter" or bool(self._filter_text)

    def action_filter(self) -> None:
        """Ask for words to filter by, and apply them as they are typed."""
        prompt = Prompt("Filter", self._filter_text, on_edit=self.action_set_filter)
        self.app.push_screen(prompt, self.action_set_filter)

    def action_set_filter(self, text: str | None = None) -> None:
        """List only the logs that match every word of `text`. None lists them all."""
        self._filter_text, self._shown = text or "", []
        self._show_matches(self._rows, cursor=0)
        self.refresh_bindings()

    def _add_rows(self, rows: list[_Row]) -> None:
        """Show more rows, and read the next batch in the background."""
        self._rows += rows
        self._show_matches(rows, max(0, self._list.cursor))
        batch, self._unread = self._unread[:_BATCH_LOGS], self._unread[_BATCH_LOGS:]
        if batch:
            start_job(self, "preview", lambda: list(with_previews(batch)), self._add_rows)

    def _show_matches(self, rows: list[_Row], cursor: int) -> None:
        """Add those of these rows that pass the filter to the ones shown."""

        def matches(log: AgentLog, preview: Preview) -> bool:
            text = f"{log.agent} {preview.project} {preview.request}".casefold()
            return all(word in text for word in self._filter_text.casefold().split())

        def item(index: int) -> Item:
            line = partial(log_line, *shown[index])
            return Item(lambda width: [line(width)], shown[index][0])

        self._shown = shown = self._shown + [row for row in rows if matches(*row)]
        self._list.offer(LazyItems(len(shown), item), cursor, keep_scroll=True)
        self._title.show(self._title_lines)

    def _set_activity(self, text: str = "") -> None:
        self._activity = text
        self._title.show(self._title_lines)

    def _title_lines(self, width: int) -> list[Text]:
        """The title: why these logs are shown, how many there are or match, and what is being done."""
        count = f"No trace yet. Your coding agents have {counted(len(self._rows), 'log')}"
        if self._filter_text:
            matching = f'match "{fit(self._filter_text, 30)}"'
            count = f"{len(self._shown):,} of {counted(len(self._rows), 'log')} {matching}"
        return [
            spread(Text.assemble(("ctxtrace", "bold"), f"  {count}"), Text(self._activity, "bold"), width)
        ]
