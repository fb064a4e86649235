"""The rollouts that Codex writes, as `sessions/.../rollout-*.jsonl` in its own folder.

Each line is `{"timestamp", "type", "payload"}`: a header, an item of the history in the Responses format, or
an event such as a token count or a compaction. Calls are not marked. Each unbroken series of items by the
model is the reply of one call, whose context is the history before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.fields import non_empty
from ctxtrace.importers.formats.codex import items
from ctxtrace.importers.log import Log
from ctxtrace.importers.usage import reads_usage, token_count
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage
from ctxtrace.providers.counts import as_count

FORMAT = "codex"
_RECORD_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_NOT_CONTEXT = (
    "token_usage_record",
    "world_state",
    "inter_agent_communication_metadata",
    "session_state",
    "state",
)
"""Record types that are known and that add nothing to the context."""


def recognises(record: Json) -> bool:
    """Whether a record has one of a rollout's types, or is a header or a state of the first versions."""
    match record:
        case {"type": kind, "payload": dict()}:
            return kind in _RECORD_TYPES
        case {"record_type": "state"} | {"id": str(), "timestamp": str(), "instructions": _}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """The rollout as one run."""
    # A fork also holds its parent's header, after its own.
    rollout = _Rollout(next(filter(None, map(_header, log.head)), {}), log)
    for record in log:
        with log.tolerating():
            rollout.read(record)
    rollout.flush()
    yield rollout.builder.run


def _header(record: Json) -> Json:
    """The header's fields, if the record is a rollout's header. Else None."""
    match record:
        case {"type": "session_meta", "payload": dict(header)}:
            return header
        case {"id": str(), "timestamp": str()} if "type" not in record:
            return record
    return None


def _lists_tools(record: Json) -> bool:
    """Whether a record is the item of the history in which newer models are given their tools."""
    match record:
        case {"type": "response_item", "payload": {"type": "additional_tools"}}:
            return True
    return False


@dataclass(slots=True)
class _PendingCall:
    """A call that is still being read.

    It is added to the run only when the next begins, because its usage may be logged before its output or
    after its results.
    """

    options: Options
    time: Json
    usage: Usage | None = None
    usage_first: bool = False
    """Whether the token count came before the output."""
    scripted: bool = False
    """Whether the output came in review mode, where Codex inserts replies. With no usage, it is no call."""
    ended: bool = False
    """Whether any more output by the model belongs to the next call."""
    output: list[Json] = field(default_factory=list)
    after: list[Json] = field(default_factory=list)
    """The items that follow the output, such as tool results and user messages."""


class _Rollout:
    """Replays a rollout's records in order, keeping the history as Codex did, and builds the run."""

    def __init__(self, header: Json, log: Log) -> None:
        self._log = log
        prompt = header.get("base_instructions")
        self._system = prompt.get("text") if isinstance(prompt, dict) else prompt
        self._tools = header.get("dynamic_tools") or ()
        lacks = [Lack.TOOL_DEFINITIONS, Lack.REASONING]
        if any(map(_lists_tools, log.head)):  # then the history has the prompt too
            self._system, self._tools, lacks = None, (), [Lack.REASONING]
        elif not prompt:
            lacks.insert(0, Lack.SYSTEM_PROMPT)
        self.builder = RunBuilder(header.get("id") or log.stem, FORMAT, exact=False, lacks=lacks)
        meta = non_empty(version=header.get("cli_version"), forked_from=header.get("forked_from_id"))
        self._options = Options(meta=meta)
        self._time = header.get("timestamp")
        self._history: list[Json] = []
        self._thread = Thread(self.builder, self._system, self._tools)
        if not header:  # the file starts mid-run
            self._thread.add_missing()
        self._call: _PendingCall | None = None
        self._truncation_policy: Json = None
        self._total_usage: Json = None
        """The running total in the latest token count."""
        self._usage_follows = False
        """Whether token counts have been seen to follow their output since the last turn_context."""
        self._in_review = False

    def read(self, record: Json) -> None:
        """Apply the next record of the log."""
        self._time = record.get("timestamp") or self._time
        payload = record.get("payload")
        match kind := record.get("type") or record.get("record_type"):
            case "response_item":
                self._read_item(payload)
            case "event_msg":
                self._read_event(payload)
            case "turn_context":
                self.flush()
                self._options = replace(self._options, model=payload.get("model"))
                self._truncation_policy = payload.get("truncation_policy")
                self._usage_follows = self._in_review = False
            case "compacted":
                self.flush()
                if payload.get("message"):
                    self.builder.tag(payload["message"], Source.SUMMARY, "summary")
                self._restart(items.compacted(self._history, payload))
            case "inter_agent_communication":
                parts = [items.text_part(payload["content"])]
                self._read_item({"type": "agent_message", "content": parts})
            case _ if kind in _NOT_CONTEXT or _header(record):
                pass
            case _ if payload is None:  # the first versions wrote items bare
                self._read_item(record)
            case _:
                self._log.unknown[str(kind)] += 1

    def flush(self) -> None:
        """Add the pending call to the run, if there is one, and its items to the history."""
        call, self._call = self._call, None
        if call is None:
            return
        if call.scripted and not call.usage:
            self._thread.add(*call.output)
        else:
            self._thread.add_reply(*call.output, usage=call.usage, time=call.time, options=call.options)
        after = items.aborted_results(call.output, call.after) + call.after
        self._thread.add(*after)
        self._history += call.output + after

    def _read_event(self, event: Json) -> None:
        """Apply an event that gives usage, the window, a rollback or review mode. Ignore any other."""
        match event:
            case {"type": "token_count", "info": dict(info)}:
                self._read_token_count(info)
            case {"type": "task_started" | "turn_started", "model_context_window": window} if window:
                self._options = replace(self._options, window=window)
            case {"type": "thread_rolled_back", "num_turns": logged} if (turns := int(logged)) > 0:
                self.flush()
                self._restart(items.rolled_back(self._history, turns))
            case {"type": "entered_review_mode" | "exited_review_mode"}:
                self._in_review = True

    def _read_token_count(self, info: Json) -> None:
        """Give a token count to the pending call, or start a call with it if that has one already.

        Repeated counts are ignored, and so is the estimate with no input tokens that follows a compaction.
        """
        total_moved = info["total_token_usage"] != self._total_usage
        self._total_usage = info["total_token_usage"]
        last = info["last_token_usage"]
        if not total_moved or as_count(last["input_tokens"]) == 0:
            return
        window = info.get("model_context_window") or self._options.window
        self._options = replace(self._options, window=window)
        if self._call and self._call.usage_first and self._call.output and self._options.model:
            # Versions that log usage first open each call with a turn_context, and none has come.
            # So the count that seemed to open this call was a repeat, and this one is the call's own.
            self._call.usage, self._call.usage_first = None, False
        if self._call is None or self._call.usage:
            self.flush()
            self._call = _PendingCall(self._options, self._time, usage_first=not self._usage_follows)
        call = self._call
        call.ended = self._usage_follows = not call.usage_first
        call.options = replace(call.options, window=window)
        call.usage = _usage(last)

    def _read_item(self, logged: Json) -> None:
        """Add a history item to a call's output, to what follows that output, or else to the history."""
        if logged.get("type") in items.NEVER_SENT:
            return
        if (item := items.as_sent(logged, self._truncation_policy, self.builder)) is None:
            self._log.unknown[str(logged.get("type"))] += 1
        elif items.is_output(item):
            # Versions that log usage first also log each result straight after its call.
            if not self._call or self._call.ended or (self._call.after and not self._call.usage_first):
                self.flush()
                self._call = _PendingCall(self._options, self._time, scripted=self._in_review)
            self._call.output.append(item)
        elif self._call:
            self._call.after.append(item)
            self._call.ended |= "role" in item
        else:
            self._history.append(item)
            self._thread.add(item)

    def _restart(self, history: list[Json]) -> None:
        """Replace the history after a compaction or a rollback, and start a new thread with it."""
        sent = (items.as_sent(item, None, self.builder) for item in history)
        self._history = [item for item in sent if item]
        self._thread = Thread(self.builder, self._system, self._tools)
        self._thread.add(*self._history)


@reads_usage
def _usage(counts: Json) -> Usage | None:
    """A call's usage, whose `input_tokens` includes cached tokens."""
    names = "input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"
    total, cached, written, output = (token_count(counts, name) for name in names)
    return Usage(total, cached, written, output)
