"""Turns OpenCode's SQLite database into lines of JSON, each a session as `opencode export` would write it.

The path `opencode.db/ses_ID` names one session, with its subagents. The database is opened read-only, and
only its sessions, messages and parts are read: other tables hold the user's credentials.
"""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ctxtrace.importers.fields import first, parsed
from ctxtrace.model import Json
from ctxtrace.store.find import database_of
from ctxtrace.store.opening import first_bytes
from ctxtrace.store.read import UnreadableTrace
from ctxtrace.values.grouping import grouped

if TYPE_CHECKING:
    from sqlite3 import Connection

_SQLITE = b"SQLite format 3\0"
_TABLES = {"session", "message", "part"}
_FAMILY = """
    WITH RECURSIVE family(id) AS (
        SELECT id FROM session WHERE id = :id OR :id IS NULL
        UNION SELECT session.id FROM session JOIN family ON session.parent_id = family.id
    )
    SELECT id, parent_id, directory, version FROM session JOIN family USING (id) ORDER BY time_created, id"""
"""A session and all that descend from it, or every session for no id. A parent comes before its children."""
_FIRST_PARTS = """
    SELECT part.data FROM part WHERE message_id =
        (SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id LIMIT 1)
    ORDER BY id"""


class Session(NamedTuple):
    """What a list shows of a session."""

    path: Path
    time: float
    """The Unix time of its last change."""
    project: str
    request: str


def is_database(path: Path) -> bool:
    """Whether a path is OpenCode's database, or a session in it. A damaged database goes by its name."""
    file = database_of(path) or path
    if first_bytes(file, len(_SQLITE)) != _SQLITE:
        return False
    with suppress(UnreadableTrace), _connected(file) as database:
        return {name for (name,) in database.execute("SELECT name FROM sqlite_master")} >= _TABLES
    return file.name.startswith("opencode")


def sessions_in(file: Path) -> list[Session]:
    """The sessions that a user started and spoke in. Raises `UnreadableTrace` if the database is damaged."""
    sessions = []
    with _connected(file) as database:
        rows = database.execute(
            "SELECT id, time_updated / 1e3, directory FROM session WHERE parent_id IS NULL"
        )
        for id, time, directory in rows:
            if parts := [parsed(data) for (data,) in database.execute(_FIRST_PARTS, [id])]:
                typed = (first(part, "text") for part in parts if not first(part, "synthetic"))
                sessions.append(Session(file / id, time, directory, str(next(filter(None, typed), ""))))
    return sessions


def session_lines(path: Path) -> Iterator[str]:
    """Yield each session as a line. Raises `UnreadableTrace` if there is none, or the database is damaged."""
    file = database_of(path)
    with _connected(file or path) as database:
        if not (rows := database.execute(_FAMILY, {"id": file and path.name}).fetchall()):
            raise UnreadableTrace(
                f"{file} has no session {path.name}." if file else f"{path} has no session."
            )
        for id, parent, directory, version in rows:
            info = {"id": id, "parentID": parent, "directory": directory, "version": version}
            yield json.dumps({"info": info, "messages": _messages(database, id)}, default=str)


def _messages(database: "Connection", session: str) -> list[Json]:
    """A session's messages with their parts. A row that is not JSON is left as text, to count as damaged."""
    rows = database.execute("SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id", [session])
    parts = grouped((message_id, parsed(data)) for message_id, data in rows)
    messages = []
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for id, data in database.execute(query, [session]):
        info = parsed(data)
        messages.append(
            {"info": info | {"id": id} if isinstance(info, dict) else info, "parts": parts.get(id, [])}
        )
    return messages


@contextmanager
def _connected(file: Path) -> Iterator["Connection"]:
    """A read-only connection, whose errors become `UnreadableTrace`.

    While OpenCode runs, its latest changes are in a `-wal` file. If there is none, `immutable` keeps SQLite
    from making one.
    """
    import sqlite3

    file = file.resolve()
    mode = "mode=ro" if file.with_name(f"{file.name}-wal").exists() else "immutable=1&mode=ro"
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?{mode}", uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        advice = "`opencode export ID` writes a session to a file."
        raise UnreadableTrace(f"{file} cannot be read as OpenCode's database: {error}. {advice}") from None
