"""The report of `list --agents`, whose rows the viewer shows too."""

from collections.abc import Iterable, Iterator
from pathlib import PureWindowsPath

from rich.cells import set_cell_size
from rich.text import Text

from ctxtrace.importers.usual.preview import Preview
from ctxtrace.model import Json
from ctxtrace.report.style import fit, local_time, on_one_line, utc_time
from ctxtrace.traces.agent_logs import AgentLog

_TIME_CELLS, _AGENT_CELLS, _MOST_PROJECT_CELLS = 16, 11, 24


def log_json(log: AgentLog, preview: Preview) -> Json:
    """One log as JSON."""
    return {
        "agent": log.agent,
        "file": str(log.path),
        "changed": utc_time(log.time),
        "project": preview.project or None,
        "first_request": preview.request or None,
    }


def heading_line(width: int) -> Text:
    """The titles of the columns of `log_line`."""
    return Text(_row("changed", "agent", "project", "first request", width), "dim")


def log_line(log: AgentLog, preview: Preview, width: int) -> Text:
    """One log as a row, with the last part of its project's path, which may be from any system."""
    project = PureWindowsPath(preview.project).name or preview.project
    return Text(_row(local_time(log.time), log.agent, project, preview.request, width))


def agent_log_lines(logs: Iterable[tuple[AgentLog, Preview]], width: int) -> Iterator[Text]:
    """A row for each log as it is read, and under it the whole path, to be copied into a command."""
    for index, (log, preview) in enumerate(logs):
        if not index:
            yield heading_line(width)
        yield log_line(log, preview, width)
        yield Text("  " + on_one_line(str(log.path)), "dim")


def _row(time: str, agent: str, project: str, request: str, width: int) -> str:
    """The cells in columns whose widths depend on `width` alone, so that no row waits for the others."""
    sizes = _TIME_CELLS, _AGENT_CELLS, min(_MOST_PROJECT_CELLS, width // 6)
    cells = [
        set_cell_size(fit(cell, size), size) for cell, size in zip((time, agent, project), sizes, strict=True)
    ]
    return "  ".join([*cells, fit(request, max(1, width - sum(sizes) - 2 * len(sizes)))])
