"""The sessions that pi saves, and OpenClaw, which is built on it.

After a header, each line is an entry with an `id` and a `parentId`. A call's context is the branch that leads
to its reply, from the latest compaction on. Files of version 1 have no ids, and each entry follows the last.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ctxtrace.importers import parts
from ctxtrace.importers.amend import add_lacks
from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.fields import error_text, first, listed, non_empty, texts_in
from ctxtrace.importers.log import Log
from ctxtrace.importers.usage import (
    usage_in_parts,
)
from ctxtrace.model import Json, Lack, Options, Run, Source

FORMAT = "pi"
_KNOWN_TYPES = """message compaction branch_summary custom_message context_edit
    model_change thinking_level_change custom label session_info usage"""
_KNOWN_ROLES = "system", "user", "assistant", "toolResult", "bashExecution", "custom", "hookMessage"
_SUMMARIES = {
    "compaction": "The conversation history before this point was compacted into the following summary:"
    "\n\n<summary>\n{}\n</summary>",
    "branch_summary": "The following is a summary of a branch that this conversation came back from:"
    "\n\n<summary>\n{}</summary>",
}
"""How each type of summary is put to the model."""
_NO_RESULT = "No result provided"
"""What pi sends for a tool call that never got a result."""
_OPENCLAW_NOTES = ("delivery-mirror", "gateway-injected")
"""The "models" of the assistant messages that OpenClaw writes itself, without a call."""


def recognises(record: Json) -> bool:
    """Whether a record is a session's header, or one of its tool results or replies."""
    match record:
        case {"type": "session", "id": str(), "timestamp": _, "cwd": _}:
            return True
        case {"type": "message", "message": {"role": "toolResult"} | {"stopReason": _, "api": _}}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each header. Files that were joined with `cat` have several."""
    session = None
    for record in log:
        with log.tolerating():
            if record["type"] == "session":
                if session:
                    yield session.finished()
                session = _Session(record, log)
            else:
                session = session or _Session({}, log)
                session.read(record)
    if session:
        yield session.finished()


@dataclass(eq=False, slots=True)
class _Entry:
    """A line of the log, in its place in the tree."""

    record: Json
    parent: "_Entry | None"
    follows_gap: bool = False
    """Whether the file lacks what came before it."""
    first_kept: "_Entry | None" = None
    """For a compaction, the oldest entry that it left in the context."""


class _Session:
    """Reads a session's entries in order, and adds a call for each reply."""

    def __init__(self, header: Json, log: Log) -> None:
        self._log = log
        self._builder = RunBuilder(header.get("id") or log.stem, FORMAT, exact=False, group="session")
        self._meta = non_empty(cwd=header.get("cwd"))
        self._entries: dict[Json, _Entry] = {}
        """By id, or in version 1 by the number of the line, where the header is 0."""
        self._latest: _Entry | None = None
        self._context: _Context | None = None
        """The context that ends at the latest entry. None if it has to be rebuilt."""
        self._has_setup = False

    def read(self, record: Json) -> None:
        """Attach an entry to the tree, and add a call if it is a reply."""
        if record["type"] not in _KNOWN_TYPES.split():
            self._log.unknown[str(record["type"])] += 1
        elif record["type"] == "message" and _role(record) not in _KNOWN_ROLES:
            self._log.unknown[str(_role(record))] += 1
        if record.get("id") in self._entries:
            return
        entry = self._attached(record)
        rewrites = record["type"] in ("compaction", "context_edit") or _role(record) == "system"
        if rewrites or entry.parent is not self._latest:
            self._context = None
        self._latest = entry
        if _role(record) == "assistant" and record["message"].get("model") not in _OPENCLAW_NOTES:
            self._context = self._context or self._context_at(entry.parent)
            self._context.add_reply(record, self._meta)
        elif self._context:
            self._context.add(record)

    def finished(self) -> Run:
        if not self._has_setup:
            add_lacks(self._builder.run, Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS)
        return self._builder.run

    def _attached(self, record: Json) -> _Entry:
        """A new entry in the tree. One whose parent is on a damaged line follows the latest entry."""
        entry = _Entry(record, self._latest)
        if "parentId" in record:
            if record["parentId"] is None or record["parentId"] in self._entries:
                entry.parent = self._entries.get(record["parentId"])
            entry.follows_gap = bool(record["parentId"]) and entry.parent is None
        entry.first_kept = self._entries.get(first(record, "firstKeptEntryId firstKeptEntryIndex"))
        self._entries[record.get("id") or len(self._entries) + 1] = entry
        return entry

    def _context_at(self, end: _Entry | None) -> "_Context":
        """The context that ends at an entry, built afresh."""
        entries = _in_context(end)
        records = [entry.record for entry in entries]
        system, tools = _setup(records)
        self._has_setup |= bool(system)
        context = _Context(self._builder, system, tools)
        if entries and entries[0].follows_gap and records[0]["type"] != "compaction":
            add_lacks(self._builder.run, Lack.START_OF_CONVERSATION)
            context.thread.add_missing()
        edits = {str(each.get("targetId")): each for each in records if each["type"] == "context_edit"}
        for record in records:
            with self._log.tolerating():
                edit = edits.get(record.get("id"))
                if edit is None:
                    context.add(record)
                elif edit["replacement"] is not None:
                    context.add(record, edit["replacement"]["content"])
        return context


def _in_context(entry: _Entry | None) -> list[_Entry]:
    """The entries of a branch that reach the model: the latest compaction, what it kept, and what follows."""
    newer: list[_Entry] = []
    while entry and entry.record["type"] != "compaction":
        newer.append(entry)
        entry = entry.parent
    if entry is None:
        return newer[::-1]
    compaction, kept = entry, []
    while compaction.first_kept and entry is not compaction.first_kept:
        if (entry := entry.parent) is None:  # it is on another branch, so nothing is kept
            return [compaction, *reversed(newer)]
        if entry.record["type"] != "compaction" and _role(entry.record) != "system":
            kept.append(entry)
    return [compaction, *reversed(kept), *reversed(newer)]


def _setup(records: list[Json]) -> tuple[str, list[Json]]:
    """The system prompt and the tools, which newer versions log as system messages that amend each other."""
    texts: list[str] = []
    sections: dict[str, Json] = {}
    tools: dict[str, Json] = {}
    for record in records:
        message = record["message"] if _role(record) == "system" else record.get("systemMessage")
        if message:
            texts += texts_in(message.get("content"))
            sections |= message.get("sections") or {}
            for tool in listed(message.get("toolsRemoved")):
                tools.pop(tool["name"], None)
            tools |= {tool["name"]: tool for tool in listed(message.get("toolsAdded"))}
    return "\n\n".join(texts + texts_in(list(sections.values()))), list(tools.values())


class _Context:
    """A growing context, to which entries are added in the form that pi sends them in."""

    def __init__(self, builder: RunBuilder, system: str, tools: list[Json]) -> None:
        self.thread = Thread(builder, system, tools)
        self._builder = builder
        self._unanswered: dict[Json, None] = {}
        """The ids of the latest reply's tool calls that have no result yet, in order."""

    def add_reply(self, record: Json, meta: Json) -> None:
        """Add the call that wrote an assistant message. A failed or aborted reply is never sent back."""
        self._answer_open_calls()
        message = record["message"]
        reply = [] if _failure(message) else [parts.message("assistant", _parts(message.get("content")))]
        self.thread.add_reply(
            *reply,
            usage=usage_in_parts(message.get("usage"), "input cacheRead cacheWrite output"),
            time=record.get("timestamp"),
            error=_failure(message),
            options=Options(model=message.get("model"), meta=meta),
        )
        self._unanswered = _call_ids(reply[0]["content"] if reply else [])

    def add(self, record: Json, edited: Json = None) -> None:
        """Add what the model is shown of an entry, if anything. `edited` replaces its content."""
        message = record["message"] if record["type"] == "message" else record
        content = _parts(message.get("content") if edited is None else edited)
        match _role(record) or record["type"]:
            case "user":
                self._add_turn("user", content)
            case "assistant" if not _failure(message):
                self._add_turn("assistant", content)
                self._unanswered = _call_ids(content)
            case "toolResult" if message.get("toolCallId") in self._unanswered:
                del self._unanswered[message["toolCallId"]]
                self._add_result(message["toolCallId"], content, bool(message.get("isError")))
            case "bashExecution" if not message.get("excludeFromContext"):
                self._add_tagged([parts.text(_shell_text(message))], Source.OTHER, "shell command")
            case "custom_message" | "hookMessage" | "custom" if content:
                self._add_tagged(content, Source.OTHER, str(message.get("customType") or "injected"))
            case "compaction" | "branch_summary" as kind if record.get("summary"):
                summary = _SUMMARIES[kind].format(record["summary"])
                self._add_tagged([parts.text(summary)], Source.SUMMARY, "summary")

    def _add_tagged(self, content: list[Json], source: Source, name: str) -> None:
        """Add a user message that the user did not write."""
        for text in texts_in(content):
            self._builder.tag(text, source, name)
        self._add_turn("user", content)

    def _add_turn(self, role: str, content: list[Json]) -> None:
        self._answer_open_calls()
        self.thread.add(parts.message(role, content))

    def _answer_open_calls(self) -> None:
        for call_id in self._unanswered:
            self._add_result(call_id, _NO_RESULT, failed=True)
        self._unanswered = {}

    def _add_result(self, call_id: Json, content: Json, failed: bool) -> None:
        self.thread.add(parts.message("user", [parts.tool_result(call_id, content, failed)]))


def _role(record: Json) -> Json:
    """The role of an entry's message. None if the entry is no message."""
    return first(record, "message.role") if record["type"] == "message" else None


def _failure(reply: Json) -> str | None:
    """Why a call failed or was stopped. None if it finished."""
    if reply.get("stopReason") not in ("error", "aborted"):
        return None
    return error_text(reply.get("errorMessage")) or reply["stopReason"]


def _parts(content: Json) -> list[Json]:
    """A message's content in a request format."""
    converted = []
    for part in listed(content):
        match part:
            case str(text) | {"type": "text", "text": str(text)}:
                converted += [parts.text(text)] if text else []
            case {"type": "thinking", "thinking": str(text)}:
                converted += [parts.thinking(text)] if text else []
            case {"type": "image", "mimeType": str(mime_type)}:
                converted.append(parts.media(mime_type, part.get("data") or ""))
            case {"type": "toolCall"}:
                converted.append(parts.tool_call(part.get("id"), part.get("name"), part.get("arguments")))
            case _:
                converted.append(part)
    return converted


def _call_ids(content: list[Json]) -> dict[Json, None]:
    return dict.fromkeys(part["id"] for part in content if first(part, "type") == "tool_use")


def _shell_text(ran: Json) -> str:
    """What the model is told of a command that the user ran with `!`."""
    output = f"```\n{ran['output']}\n```" if ran.get("output") else "(no output)"
    notes = [f"Ran `{ran['command']}`\n{output}"]
    if ran.get("cancelled"):
        notes.append("(command cancelled)")
    elif ran.get("exitCode"):
        notes.append(f"Command exited with code {ran['exitCode']}")
    if ran.get("truncated") and ran.get("fullOutputPath"):
        notes.append(f"[Output truncated. Full output: {ran['fullOutputPath']}]")
    return "\n\n".join(notes)
