"""The request bodies that Claude Code writes to a folder under `OTEL_LOG_RAW_API_BODIES=file:FOLDER`.

Each call has a `UUID.request.json` and, if it was answered, an `ID.response.json`. Only `index.jsonl` says
which belong together. All conversations share the folder, and a request names its own in `metadata.user_id`.
The text of thinking blocks is redacted.
"""

from collections.abc import Iterator
from copy import copy, deepcopy
from functools import lru_cache
from pathlib import Path

from ctxtrace.caching import scoped_cache
from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.bodies import request_in, response_in
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import first, parsed
from ctxtrace.importers.log import Log, log_at
from ctxtrace.model import Json, Lack, Options, Run

FORMAT = "claude-code-bodies"
_CONVERSATIONS_KEPT = 1000
_MAIN_PURPOSES = ("repl_main_thread", "sdk")


def recognises(record: Json) -> bool:
    """Whether a record is a request that names its session, and has `betas`, which is sent as a header."""
    match record:
        case {"messages": list(), "betas": list()}:
            return bool(_session_of(record))
    return False


def runs(log: Log) -> Iterator[Run]:
    """A run for the file's request. Those of one conversation in a folder are joined later."""
    for request in log:
        with log.tolerating():
            builder = copy(_first_builder(_session_of(request)))
            builder.run = deepcopy(builder.run)
            entry, response = _outcome_of(log.path, builder.run.gaps) if log.path else (None, None)
            time = first(entry, "timestamp") or (log.path and log.path.stat().st_mtime)
            options = Options(agent=_lane_of(entry), meta={"agent": "claude-code"})
            builder.add_call(request_in(request), response_in(response), time=time, options=options)
            yield builder.run


@scoped_cache(_CONVERSATIONS_KEPT)
def _first_builder(session: str) -> RunBuilder:
    """An empty builder whose copies share its pieces, so that what each request repeats is paid for once."""
    return RunBuilder(session, FORMAT, exact=True, lacks=[Lack.REASONING], group="session")


def _session_of(request: Json) -> Json:
    """The conversation's id, from a `user_id` that is JSON text or, in older versions, `..._session_ID`."""
    user = first(request, "metadata.user_id")
    return first(parsed(user), "session_id") or str(user).partition("_session_")[2]


def _lane_of(entry: Json) -> str | None:
    """A lane's name from an index entry's purpose, such as `compact` or `agent:builtin:Explore`.

    A side call copies most of the main agent's context, and without a name would seem to continue it.
    """
    if not (purpose := str(first(entry, "query_source") or "")):
        return None
    return "main" if purpose.startswith(_MAIN_PURPOSES) else purpose.rpartition(":")[2]


def _outcome_of(path: Path, gaps: list[str]) -> tuple[Json, Json]:
    """The index's entry for the request in this file, and the response that it names. Either may be None."""
    index, entry, response = path.with_name("index.jsonl"), None, None
    try:
        if index.is_file():
            entry = _entries_in(index.resolve(), index.stat().st_mtime_ns).get(path.name)
        if name := first(entry, "response_file"):
            with log_at(path.parent / Path(name).name, gaps) as log:  # the index could name `../x`
                response = next(iter(log), None)
    except CtxtraceError as error:
        gaps.append(str(error))
    return entry, response


@lru_cache(maxsize=1)
def _entries_in(index: Path, changed_at: int) -> dict[str, Json]:
    """An index's entries by request file. It is read once for the whole folder, and again if it changes."""
    with log_at(index, []) as log:
        return {str(first(entry, "request_file")): entry for entry in log}
