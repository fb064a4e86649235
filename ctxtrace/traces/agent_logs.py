"""Lists the logs in the coding agents' usual folders, for `list --agents` and for the viewer's offer."""

import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ctxtrace.importers.containers.opencode_db import sessions_in
from ctxtrace.importers.usual.folders import LOGS_OF
from ctxtrace.importers.usual.preview import Preview, preview_of
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.store.read import UnreadableTrace

_CHARS_MASKED, _CHARS_KEPT = 1000, 200
"""More of a request is masked than is kept, since a credential that is cut short is not recognised."""


class AgentLog(NamedTuple):
    """One conversation of a coding agent."""

    agent: str
    path: Path
    """What opens it, as the reference of any command."""
    time: float
    """The Unix time of its last change."""
    preview: Preview | None = None
    """None until `with_previews` has read it."""


def find_agent_logs() -> list[AgentLog]:
    """Every agent's logs, newest first. Only a database is read yet."""
    logs = []
    for agent, find in LOGS_OF.items():
        for path in dict.fromkeys(find()):
            with suppress(OSError):  # it has just been deleted, or is a broken link
                if agent == "opencode":
                    logs += _sessions(agent, path)
                elif stat.S_ISREG((status := path.stat()).st_mode):
                    logs.append(AgentLog(agent, path, status.st_mtime))
    return sorted(logs, key=lambda log: (-log.time, log.path))


def _sessions(agent: str, database: Path) -> list[AgentLog]:
    """The conversations in OpenCode's database. A damaged one is listed itself, to say why when opened."""
    try:
        sessions = sessions_in(database)
    except UnreadableTrace:
        return [AgentLog(agent, database, database.stat().st_mtime, Preview())]
    return [AgentLog(agent, each.path, each.time, Preview(each.project, each.request)) for each in sessions]


def with_previews(logs: Iterable[AgentLog]) -> Iterator[tuple[AgentLog, Preview]]:
    """Yields each log with its masked preview, and leaves out the conversations that are empty."""
    masked_project = cache(masked)
    for log in logs:
        if preview := log.preview or preview_of(log.path):
            request = " ".join(masked(preview.request[:_CHARS_MASKED]).split())
            yield log, Preview(masked_project(preview.project), request[:_CHARS_KEPT])
