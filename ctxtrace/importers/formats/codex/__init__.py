"""Codex rollouts: the history item by item, in which each run of model output was one call."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.formats.codex import items as items
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage

FORMAT = "codex"
_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_NOT_CONTEXT = ("world_state", "inter_agent_communication_metadata", "session_state", "state")


def recognises(record: Json) -> bool:
    match record:
        case {"type": kind, "payload": dict()}:
            return kind in _ENVELOPES
        case {"record_type": "state"} | {"id": str(), "timestamp": str(), "instructions": _}:
            return True
    return False


def usual_logs() -> list[Path]:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    folders = home / "sessions", home / "archived_sessions"
    return sorted(path for folder in folders for path in folder.rglob("rollout-*.jsonl"))


def runs(log: Log) -> Iterator[Run]:
    # A fork also holds its parent's header, after its own.
    rollout = _Rollout(next(filter(None, map(_header, log.head)), {}), log)
    for record in log:
        with log.tolerating():
            rollout.read(record)
    rollout.settle()
    yield rollout.builder.run


def _header(record: Json) -> Json:
    match record:
        case {"type": "session_meta", "payload": dict(header)}:
            return header
        case {"id": str(), "timestamp": str()} if "type" not in record:
            return record
    return None


@dataclass(slots=True)
class _Call:
    """Held back until the next begins: its usage may be logged before its output or after its results."""

    options: Options
    time: Json
    usage: Usage | None = None
    usage_first: bool = False
    scripted: bool = False
    ended: bool = False
    output: list[Json] = field(default_factory=list)
    after: list[Json] = field(default_factory=list)


class _Rollout:
    def __init__(self, header: Json, log: Log) -> None:
        self._log = log
        prompt = header.get("base_instructions")
        self._setup = (
            prompt.get("text") if isinstance(prompt, dict) else prompt,
            header.get("dynamic_tools") or (),
        )
        lacks = [Lack.SYSTEM_PROMPT] * (not prompt) + [Lack.TOOL_DEFINITIONS, Lack.REASONING]
        self.builder = RunBuilder(header.get("id") or log.stem, FORMAT, exact=False, lacks=lacks)
        meta = {"version": header.get("cli_version"), "forked_from": header.get("forked_from_id")}
        self._options = Options(meta={key: value for key, value in meta.items() if value})
        self._time = header.get("timestamp")
        self._history: list[Json] = []
        self._thread = Thread(self.builder, *self._setup)
        if not header:  # the file starts mid-run
            self._thread.add_missing()
        self._call: _Call | None = None
        self._policy: Json = None
        self._total: Json = None
        self._usage_follows = self._in_review = False

    def read(self, record: Json) -> None:
        self._time = record.get("timestamp") or self._time
        payload = record.get("payload")
        match kind := record.get("type") or record.get("record_type"):
            case "response_item":
                self._item(payload)
            case "event_msg":
                self._event(payload)
            case "turn_context":
                self.settle()
                self._options = replace(self._options, model=payload.get("model"))
                self._policy = payload.get("truncation_policy")
                self._usage_follows = self._in_review = False
            case "compacted":
                self.settle()
                if payload.get("message"):
                    self.builder.tag(payload["message"], Source.SUMMARY, "summary")
                self._restart(items.compacted(self._history, payload))
            case "inter_agent_communication":
                self._item(
                    {"type": "agent_message", "content": [{"type": "input_text", "text": payload["content"]}]}
                )
            case _ if kind in _NOT_CONTEXT or _header(record):
                pass
            case _ if payload is None:  # the first versions wrote items bare
                self._item(record)
            case _:
                self._log.unknown[str(kind)] += 1

    def settle(self) -> None:
        call, self._call = self._call, None
        if call is None:
            return
        if call.scripted and not call.usage:
            self._thread.add(*call.output)
        else:
            self._thread.add_reply(*call.output, usage=call.usage, time=call.time, options=call.options)
        after = items.aborted(call.output, call.after) + call.after
        self._thread.add(*after)
        self._history += call.output + after

    def _event(self, event: Json) -> None:
        match event:
            case {"type": "token_count", "info": dict(info)}:
                self._count(info)
            case {"type": "task_started" | "turn_started", "model_context_window": int(window)}:
                self._options = replace(self._options, window=window)
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0:
                self.settle()
                self._restart(items.rolled_back(self._history, turns))
            case {"type": "entered_review_mode" | "exited_review_mode"}:
                self._in_review = True

    def _count(self, info: Json) -> None:
        """Counts are repeated, and after a compaction there is one that is only an estimate."""
        moved, self._total = info["total_token_usage"] != self._total, info["total_token_usage"]
        last = info["last_token_usage"]
        if not (moved and last["input_tokens"]):
            return
        self._options = replace(
            self._options, window=info.get("model_context_window") or self._options.window
        )
        if self._call and self._call.usage_first and self._call.output and self._options.model:
            # Versions that log usage first open each call with a turn_context. So that was a repeat.
            self._call.usage, self._call.usage_first = None, False
        if self._call is None or self._call.usage:
            self.settle()
            self._call = _Call(self._options, self._time, usage_first=not self._usage_follows)
        call = self._call
        call.ended = self._usage_follows = not call.usage_first
        call.options = replace(call.options, window=self._options.window)
        cached, written = last.get("cached_input_tokens", 0), last.get("cache_write_input_tokens", 0)
        call.usage = Usage(last["input_tokens"], cached, written, last.get("output_tokens", 0))

    def _item(self, logged: Json) -> None:
        if logged.get("type") in items.NEVER_SENT:
            return
        if (item := items.as_sent(logged, self._policy, self.builder)) is None:
            self._log.unknown[str(logged.get("type"))] += 1
        elif items.is_output(item):
            # Versions that log usage first also log each result straight after its call.
            if not self._call or self._call.ended or (self._call.after and not self._call.usage_first):
                self.settle()
                self._call = _Call(self._options, self._time, scripted=self._in_review)
            self._call.output.append(item)
        elif self._call:
            self._call.after.append(item)
            self._call.ended |= "role" in item
        else:
            self._history.append(item)
            self._thread.add(item)

    def _restart(self, history: list[Json]) -> None:
        sent = (items.as_sent(item, None, self.builder) for item in history)
        self._history = [item for item in sent if item]
        self._thread = Thread(self.builder, *self._setup)
        self._thread.add(*self._history)
