"""Cline's conversations: a `task` folder up to version 3, and a `session` file from version 4 and its CLI.

Both hold messages in Anthropic's format, and keep those that were no longer sent. Files beside them say which
those were, and opening one of these files opens the conversation.
"""

from collections.abc import Iterator
from pathlib import Path

from ctxtrace.importers.fields import first, texts_in
from ctxtrace.importers.formats.cline import session, task
from ctxtrace.importers.log import Log, log_at
from ctxtrace.model import Json, Run
from ctxtrace.store.opening import Unreadable

FORMAT = "cline"


def recognises(record: Json) -> bool:
    """Whether a record is a session, a task's message, or from one of the files that go with those."""
    match record:
        case {"version": _, "updated_at": _, "messages": list()}:
            return not {"agent", "source_message_count"}.isdisjoint(record)
        case {"role": "assistant", "modelInfo": {"providerId": _}} | {"ts": _, "type": "say", "say": _}:
            return True
        case {"role": "user", "content": list(content)}:
            return any(text.startswith("<environment_details>") for text in texts_in(content))
    return False


def runs(log: Log) -> Iterator[Run]:
    """The conversation that the file holds or belongs to."""
    if any(first(record, "say") for record in log.head):
        yield from _runs_beside(
            log, task.HISTORY_FILE, "what the panel of Cline, Roo Code or Kilo Code showed"
        )
    elif first(log.head[0], "source_message_count"):
        name = f"{log.stem.removesuffix('.compaction')}.messages.json"
        yield from _runs_beside(log, name, "the result of a compaction by Cline")
    elif first(log.head[0], "updated_at"):
        yield from session.runs(log, FORMAT)
    else:
        yield task.run(log, FORMAT)


def _runs_beside(log: Log, name: str, content: str) -> list[Run]:
    """The runs in the file with this name beside a log, which itself holds only this content."""
    path = log.path.with_name(name) if log.path else Path(name)
    if log.path in (None, path) or not path.is_file():
        raise Unreadable(f"{log.name} holds only {content}. Open {name} from the same folder.")
    gaps: list[str] = []
    with log_at(path, gaps) as conversation:
        found = list(runs(conversation))
    for run in found:
        run.gaps += gaps
    return found
