"""The records that Kimi Code saves, as `sessions/PROJECT/ID/agents/NAME/wire.jsonl` in its own folder.

Each line has a dotted `type`. Those that start with `context.` change the history, and an `llm.request`
marks a call. The main agent's file is read together with its subagents' files, which lie beside it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ctxtrace.importers.amend import add_lacks, merge_lanes
from ctxtrace.importers.beside import read_each
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.conversation import missing_setup
from ctxtrace.importers.fields import count, first, listed, parsed, texts_in
from ctxtrace.importers.history import History, reply_parts
from ctxtrace.importers.log import Log
from ctxtrace.importers.parts import tool_call, tool_result
from ctxtrace.importers.usage import (
    usage_in_parts,
)
from ctxtrace.model import Json, Options, Run, Source, Usage

FORMAT = "kimi-code"
_INTERRUPTED = (
    "Tool execution was interrupted before its result was recorded. "
    "Do not assume the tool completed successfully."
)
_FAILED = "<system>ERROR: Tool execution failed.</system>"
_EMPTY = "<system>Tool output is empty.</system>"
_COUNTS = "inputOther inputCacheRead inputCacheCreation output"
_CLEARED = "[Old tool result content cleared]"
_SHORTEST_CLEARED = 400
"""Characters. A microcompaction leaves results of under 100 tokens, and reckons four characters to one."""
_KNOWN_KINDS = """agent config context cron file_history forked full_compaction goal human interaction
    interruptionReminder llm mcp metadata micro_compaction permission plan plan_mode plugin profile prompt
    runtime staleGuard subagent swarm_mode task token_counting tools tower_mode turn usage"""
"""What stands before the dot in the known types. Most of them change no context."""


def recognises(record: Json) -> bool:
    """Whether a record is the header of a wire file, or one that adds to the history."""
    match record:
        case {"type": "metadata", "protocol_version": _, "created_at": _}:
            return True
        case {"type": "context.append_message" | "context.append_loop_event"}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """The file as one run. The main agent's file brings in its subagents', each as a lane."""
    folder = log.path.resolve().parent if log.path else Path()
    in_session = folder.parent.name == "agents"
    id = folder.parent.parent.name if in_session else log.stem
    builder = RunBuilder(id, FORMAT, exact=False, group="session" if in_session else "")
    is_subagent = in_session and folder.name != "main"
    _Wire(builder, folder.name if is_subagent else None).replay(log)
    if in_session and not is_subagent:
        others = sorted(path for path in folder.parent.glob("*/wire.jsonl") if path.parent != folder)
        read_each(
            others, builder.run, lambda other: _Wire(builder, Path(other.name).parent.name).replay(other)
        )
        merge_lanes(builder.run)
    yield builder.run


@dataclass(slots=True)
class _OpenCall:
    """A call that is still being read. Its usage is logged only after its tools have run."""

    time: Json
    usage: Usage | None = None
    error: str | None = None
    parts: list[Json] = field(default_factory=list)
    later: list[Json] = field(default_factory=list)
    """The results and messages that have come since, which go after the reply."""


class _Wire:
    """Replays one agent's records in order, keeping the history as Kimi Code did."""

    def __init__(self, builder: RunBuilder, lane: str | None) -> None:
        self._builder, self._history = builder, History(builder, _INTERRUPTED)
        self._options = Options(agent=lane)
        self._prompt: Json = None
        """The configured system prompt. A request logs its own only if that differs."""
        self._tool_sets: dict[str, list[Json]] = {}
        self._requests: list[Json] = []
        """The messages in the history that the user wrote. An undo and a compaction count these."""
        self._call: _OpenCall | None = None
        self._compaction: _OpenCall | None = None

    def replay(self, log: Log) -> None:
        """Add the log's calls to the run."""
        known = set(_KNOWN_KINDS.split())
        for record in log:
            with log.tolerating():
                if record["type"].partition(".")[0] in known:
                    self._read(record)
                else:
                    log.unknown[record["type"]] += 1
        with log.tolerating():
            self._end_call()

    def _read(self, record: Json) -> None:
        """Apply the next record."""
        match record["type"]:
            case "config.update" | "profile.bind":
                self._prompt = self._history.system = record.get("systemPrompt", self._prompt)
                self._options.model = record.get("modelAlias") or self._options.model
                if cwd := first(record, "cwd environmentDisclosure.cwd"):
                    self._options.meta = {"cwd": cwd}
            case "llm.tools_snapshot" if isinstance(record["tools"], list):
                tools = [{"type": "function", "function": tool} for tool in record["tools"]]
                self._tool_sets[record["hash"]] = tools
            case "llm.request":
                self._read_request(record)
            case "usage.record" if call := self._compaction or self._call:
                call.usage = usage_in_parts(record["usage"], _COUNTS)
            case "context.append_message" if self._call:
                self._call.later.append(record["message"])
            case "context.append_message":
                self._add_message(record["message"])
            case "context.append_loop_event":
                self._read_event(record["event"], record.get("time"))
            case "context.apply_compaction":
                self._compact(record)
            case "full_compaction.cancel":
                self._compaction = None
            case "micro_compaction.apply":
                self._clear_results(record["cutoff"])
            case "context.undo":
                self._undo(record["count"])
            case "context.clear":
                self._end_call()
                self._history.replace([])
                self._requests = []

    def _read_request(self, request: Json) -> None:
        """Begin a call. A retry logs its request again, and is the same call."""
        if request.get("kind") == "compaction":
            self._end_call()
            self._compaction = _OpenCall(request.get("time"))
        else:
            self._compaction = None
            self._call = self._call or _OpenCall(request.get("time"))
        self._options.model = request.get("model") or self._options.model
        self._history.system = request.get("systemPrompt") or self._prompt
        self._history.tools = self._tool_sets.get(request.get("toolsHash"), ())

    def _read_event(self, event: Json, time: Json) -> None:
        """Apply an event of the agent's loop, in which a step is one call and the running of its tools."""
        kind = event["type"]
        if kind == "step.begin":
            self._end_call()
        elif kind == "tool.result" and self._call:
            self._call.later.append(event)
        elif kind == "tool.result":
            self._add_result(event)
        elif kind == "step.end" and self._call:
            usage = usage_in_parts(event.get("usage"), _COUNTS)
            self._call.usage = usage or self._call.usage
            if event.get("finishReason") == "error" and not self._call.parts:
                self._call.error = "the call failed, and the log does not say why"
            self._end_call()
        elif kind in ("content.part", "tool.call"):
            self._call = self._call or _OpenCall(time)  # early versions log no request
            if kind == "tool.call":
                self._call.parts.append(
                    tool_call(event["toolCallId"], event["name"], parsed(event.get("args")))
                )
            else:
                self._call.parts += _plain_parts([event["part"]])

    def _end_call(self) -> None:
        """Add the open call to the run, if there is one, and then what came after it to the history."""
        call, self._call = self._call, None
        if call is None:
            return
        self._add_call(call)
        for later in call.later:
            if "role" in later:
                self._add_message(later)
            else:
                self._add_result(later)

    def _add_call(self, call: _OpenCall) -> None:
        history = self._history
        add_lacks(self._builder.run, *missing_setup(history.system, history.tools))
        history.add_call(call.parts, self._options, time=call.time, usage=call.usage, error=call.error)

    def _add_message(self, logged: Json) -> None:
        """Add a message that no call of this agent wrote: the user's, a reminder, or one from a fork."""
        parts, origin = _plain_parts(logged["content"]), logged.get("origin") or {"kind": "user"}
        if logged["role"] == "tool":
            result = tool_result(logged["toolCallId"], parts, bool(logged.get("isError")))
            self._history.add({"role": "user", "content": [result]})
            return
        for call in listed(logged.get("toolCalls")):
            function = call.get("function") or call  # version 1.0 nests these
            parts.append(tool_call(call["id"], function["name"], parsed(function.get("arguments"))))
        message = {"role": logged["role"], "content": parts}
        if logged["role"] == "user":
            is_typed = origin["kind"] == "user" or origin.get("trigger") == "user-slash"
            is_brief = self._options.agent and not self._history.messages
            if is_typed:
                self._requests.append(message)
            elif not is_brief:
                source = Source.SUMMARY if origin["kind"] == "compaction_summary" else Source.OTHER
                for text in texts_in(parts):
                    self._builder.tag(text, source, str(origin.get("variant") or origin["kind"]))
        self._history.add(message)

    def _add_result(self, event: Json) -> None:
        """Add a tool's result, with the status line and the note that Kimi Code puts around it."""
        result = event["result"]
        failed, parts = bool(result.get("isError")), _plain_parts(result["output"])
        status = "" if parts else _EMPTY
        if failed:
            status = _FAILED
        parts = reply_parts(text=status) + parts + reply_parts(text=result.get("note"))
        is_text = all(part["type"] == "text" for part in parts)
        self._history.add_result(
            event["toolCallId"], "\n".join(texts_in(parts)) if is_text else parts, failed
        )

    def _compact(self, record: Json) -> None:
        """Add the call that wrote a summary, and put the summary in place of the history."""
        self._end_call()
        summary = first(record, "contextSummary summary")
        summary = "".join(texts_in(first(summary, "content") or summary))
        after = self._history.messages[count(record, "compactedCount count") :]
        if call := self._compaction:
            call.parts, self._compaction = reply_parts(text=record.get("summary")), None
            self._add_call(call)
        self._builder.tag(summary, Source.SUMMARY, "summary")
        message = {"role": "user", "content": reply_parts(text=summary)}
        if "keptUserMessageCount" not in record:  # early versions keep the latest turns instead
            self._history.replace([message, *after])
            self._requests = [request for request in self._requests if request in after]
            return
        oldest = count(record, "keptHeadUserMessageCount")
        latest = count(record, "keptUserMessageCount") - oldest
        self._requests[oldest : max(oldest, len(self._requests) - latest)] = []
        self._history.replace([*self._requests, message])

    def _clear_results(self, cutoff: int) -> None:
        """Put a stub in place of each long result among the first `cutoff` messages."""
        self._end_call()
        messages = self._history.messages
        self._history.replace([*map(_cleared, messages[:cutoff]), *messages[cutoff:]])

    def _undo(self, turns: int) -> None:
        """Drop the user's last few requests, and all that followed them."""
        self._end_call()
        self._history.interrupt()
        if 0 < turns <= len(self._requests):
            undone, messages = self._requests[-turns], self._history.messages
            del self._requests[-turns:]
            self._history.replace(messages[: list(map(id, messages)).index(id(undone))])


def _cleared(message: Json) -> Json:
    match message["content"]:
        case [{"type": "tool_result", "content": content} as part] if len(str(content)) >= _SHORTEST_CLEARED:
            return message | {"content": [part | {"content": _CLEARED}]}
    return message


def _plain_parts(content: Json) -> list[Json]:
    """Kimi Code's content, which is a string or a list of parts, in a request format and without blanks."""
    parts = []
    for part in listed(content):
        match part:
            case str(text) | {"type": "text", "text": str(text)}:
                parts += reply_parts(text=text) if text.strip() else []
            case {"type": "think", "think": thinking}:
                parts += reply_parts(thinking=thinking)
            case {"type": "image_url", "imageUrl": image}:
                parts.append({"type": "image_url", "image_url": image})
            case _:
                parts.append(dict(part))
    return parts
