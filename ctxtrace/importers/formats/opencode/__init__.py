"""OpenCode's sessions, as `opencode export` writes them and as `containers` reads them from its database.

A session is a list of messages, each with `info` and `parts`. A reply's parts from `step-start` on are one
call, and a `tool` part holds both the call and its result. The list keeps what the model no longer sees:
the turns before a compaction, and the results that were cleared.
"""

from collections.abc import Iterator

from ctxtrace.importers.amend import add_lacks, merge_lanes
from ctxtrace.importers.builder import RunBuilder, Thread, seconds
from ctxtrace.importers.fields import error_text, first, listed, non_empty
from ctxtrace.importers.formats.opencode.sent import STAND_INS, is_sent_back, messages_of, reply_of, steps_in
from ctxtrace.importers.log import Log
from ctxtrace.importers.usage import reads_usage, token_count, uncached_count
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage

FORMAT = "opencode"
_LACKS = Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS, "AGENTS.md"
_PART_TYPES = {"text", "reasoning", "file", "tool", "step-start", "step-finish", *STAND_INS}
_PART_TYPES |= {"snapshot", "patch", "agent", "retry"}  # which the model is not sent


def recognises(record: Json) -> bool:
    """Whether a record is an exported session, or one message of a session."""
    match record:
        case {"info": {"id": str(id)}, "messages": list()} | {
            "info": {"sessionID": str(id)},
            "parts": list(),
        }:
            return id.startswith("ses")
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each session. A subagent's session is a lane of its parent's, if that came earlier."""
    builders: dict[Json, RunBuilder] = {}
    for session in _sessions(log):
        with log.tolerating():
            info = session["info"]
            lane = None
            if builder := builders.get(info.get("parentID")):
                agent = next(
                    filter(None, (first(each, "info.agent") for each in session["messages"])), "agent"
                )
                lane = f"{agent}-{info['id'][-7:]}"  # ids start with the time, so their ends differ most
            else:
                builder = RunBuilder(info["id"], FORMAT, exact=False, lacks=_LACKS, group="session")
            builders[info["id"]] = builder
            _Session(builder, info, lane).read(session["messages"], log)
    for builder in dict.fromkeys(builders.values()):
        merge_lanes(builder.run)
        yield builder.run


def _sessions(log: Log) -> Iterator[Json]:
    """Yield the exported sessions, and then those of any loose messages, as OpenCode's server lists them."""
    loose: dict[str, list[Json]] = {}
    for record in log:
        if id := first(record, "info.sessionID"):
            loose.setdefault(str(id), []).append(record)
        else:
            yield record
    yield from ({"info": {"id": id}, "messages": messages} for id, messages in loose.items())


class _Session:
    """Reads one session's messages in order, and adds its calls to a run."""

    def __init__(self, builder: RunBuilder, info: Json, lane: str | None) -> None:
        self._builder, self._lane = builder, lane
        self._meta = non_empty(version=info.get("version"), cwd=info.get("directory"))
        self._thread = Thread(builder)
        self._shown: list[Json] = []
        """The logged messages that are in the context."""
        self._next_clearing = float("inf")
        """When the next of their tool results is cleared."""
        self._is_redacted = str(info.get("title")).startswith("[redacted:")  # by `opencode export --sanitize`
        if self._is_redacted:
            add_lacks(builder.run, Lack.CONTENT)

    def read(self, messages: list[Json], log: Log) -> None:
        for message in messages:
            with log.tolerating():
                info = message["info"]
                time = seconds(first(info, "time.created"))
                log.unknown.update({str(part["type"]) for part in message["parts"]} - _PART_TYPES)
                if self._next_clearing <= time:
                    self._restart(self._shown, time)
                if info["role"] == "user":
                    self._tag_injected(message)
                    self._add(message, time)
                elif info["role"] != "assistant":
                    log.unknown[str(info["role"])] += 1
                elif info.get("summary") is True:
                    self._read_summary(message, time)
                else:
                    self._read_reply(message, time)

    def _read_reply(self, message: Json, time: float) -> None:
        """Add a call for each step of a reply. A command that the user ran is logged as one with no step."""
        info = message["info"]
        steps = steps_in(message)
        is_call = info.get("error") or _usage(info) or any(map(_is_step_part, message["parts"]))
        if not is_call:
            self._add(message, time)
        elif not is_sent_back(message):
            self._add_call(self._thread, [], info, steps[-1], self._lane)
        else:
            for step in steps:
                reply, *results = reply_of(step, time)
                self._add_call(self._thread, [reply], info, step, self._lane)
                self._thread.add(*results)
            self._note_shown(message, time)

    def _read_summary(self, message: Json, time: float) -> None:
        """Add the call that wrote a summary, and go on from the summary if the call succeeded.

        The summariser's request is not logged, and differs from one version to the next.
        """
        info, step = message["info"], steps_in(message)[-1]
        reply = reply_of(step, time)[0]
        unknown_request = Thread(self._builder)
        unknown_request.add_missing()
        self._add_call(unknown_request, [reply], info, step, "compaction")
        if info.get("error") or not first(info, "finish time.completed"):
            return
        for part in message["parts"]:
            if part["type"] == "text":
                self._builder.tag(part["text"], Source.SUMMARY, "summary")
        self._restart(self._kept_by(message), time)

    def _kept_by(self, summary: Json) -> list[Json]:
        """The context after a compaction: the request for it, the summary, and any recent turns it kept."""
        places = {each["info"].get("id"): place for place, each in enumerate(self._shown)}
        asked_at = places.get(summary["info"].get("parentID"))
        if asked_at is None:
            return [summary]
        request = self._shown[asked_at]
        compaction = next((part for part in request["parts"] if part["type"] == "compaction"), None)
        if compaction is None:  # before version 1.0, the summary followed an ordinary request
            return [summary]
        tail_at = places.get(compaction.get("tail_start_id") or "", asked_at)
        return [request, summary, *self._shown[tail_at:asked_at]]

    def _add_call(self, thread: Thread, reply: list[Json], info: Json, step: list[Json], lane: Json) -> None:
        finish = next((part for part in step if part["type"] == "step-finish"), None)
        has_steps = any(map(_is_step_part, step))
        error = None if finish and reply else error_text(first(info, "error.data.message error.name"))
        thread.add_reply(
            *reply,
            usage=_usage(finish if has_steps else info),
            time=first(info, "time.created"),
            error=error,
            options=Options(agent=lane, model=info.get("modelID"), meta=self._meta),
            incomplete=self._is_redacted,
        )

    def _restart(self, messages: list[Json], time: float) -> None:
        """Build the context afresh from these messages, as they were sent at this time."""
        self._thread, self._shown, self._next_clearing = Thread(self._builder), [], float("inf")
        for message in messages:
            self._add(message, time)

    def _add(self, message: Json, time: float) -> None:
        self._thread.add(*messages_of(message, time))
        self._note_shown(message, time)

    def _note_shown(self, message: Json, time: float) -> None:
        self._shown.append(message)
        clearings = (seconds(first(part, "state.time.compacted")) for part in message["parts"])
        self._next_clearing = min([self._next_clearing, *(when for when in clearings if when > time)])

    def _tag_injected(self, message: Json) -> None:
        """Tag the texts of a user message that OpenCode wrote, such as an attached file's content."""
        for part in listed(message["parts"]):
            if part["type"] == "text" and part.get("synthetic"):
                self._builder.tag(part["text"], Source.OTHER, "injected")
            elif part["type"] in STAND_INS:
                self._builder.tag(STAND_INS[part["type"]], Source.OTHER, "injected")


def _is_step_part(part: Json) -> bool:
    return part["type"] in ("step-start", "step-finish")


@reads_usage
def _usage(holder: Json) -> Usage | None:
    """The usage in a reply or a `step-finish`, whose `input` leaves out cached tokens. None if there is none.

    Only newer versions leave reasoning out of `output`, and they have a `total`.
    """
    tokens = first(holder, "tokens")
    cached, written = token_count(tokens, "cache.read"), token_count(tokens, "cache.write")
    total = uncached_count(tokens, "input") + cached + written
    output = max(token_count(tokens, "output"), token_count(tokens, "total") - total)
    return Usage(total, cached, written, output) if total else None
