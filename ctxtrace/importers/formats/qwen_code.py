"""The chats that Qwen Code saves, as `projects/PROJECT/chats/ID.jsonl` in its own folder.

The lines form a tree by `uuid` and `parentUuid`, as Claude Code's do, but hold messages in Gemini's format.
A call's context is the branch that leads to its reply, from the latest compression on. Subagents have files
of the same shape, which are read with the main one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from ctxtrace.importers.amend import merge_lanes
from ctxtrace.importers.beside import files_named, read_each
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import first, listed, non_empty, texts_in
from ctxtrace.importers.log import Log
from ctxtrace.importers.shrinking import ShrinkingHistory
from ctxtrace.importers.usage import (
    reads_usage,
    token_count,
)
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage

FORMAT = "qwen-code"
_LACKS = Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS, "QWEN.md", "some reminders"
_INJECTED = "notification", "cron", "goal_runtime"
"""The subtypes of the user messages that Qwen Code writes itself."""


def recognises(record: Json) -> bool:
    """Whether a record is a line of the tree with a message in Gemini's format, or with a system event."""
    match record:
        case {"uuid": str(), "parentUuid": _, "message": {"parts": list()}}:
            return True
        case {"uuid": str(), "parentUuid": _, "type": "system", "systemPayload": _}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """The chat and its subagents' files as one run."""
    session = str(next(filter(None, (first(line, "sessionId") for line in log.head)), log.stem))
    builder = RunBuilder(session, FORMAT, exact=False, lacks=_LACKS, group="session")
    _add_calls(builder, log)
    if log.path:
        subagents = files_named(log.path.absolute().parent.parent / "subagents", session, "agent-*.jsonl")
        read_each(subagents, builder.run, partial(_add_calls, builder))
    merge_lanes(builder.run)
    yield builder.run


@dataclass(eq=False, slots=True)
class _Node:
    """A line that changes the context: a message, or a history that replaces all before it."""

    line: Json
    parent: "_Node | None"
    messages: list[Json]


def _add_calls(builder: RunBuilder, log: Log) -> None:
    """Add a call for each reply in one file."""
    history = ShrinkingHistory(builder)
    latest = None
    for reply in _replies(builder, log):
        with log.tolerating():
            node, branch = reply.parent, []
            while node and node is not latest:
                branch.append(node)
                node = node.parent
            if node is not latest:  # after a rewind or a compression
                history.replace([])
            history.add(*(message for each in reversed(branch) for message in each.messages))
            line, latest = reply.line, reply
            meta = non_empty(version=line.get("version"), cwd=line.get("cwd"))
            options = Options(agent=_lane(line), model=line.get("model"), meta=meta)
            options.window = line.get("contextWindowSize")
            history.add_reply(reply.messages[0], _usage(line), line.get("timestamp"), options)


def _replies(builder: RunBuilder, log: Log) -> list[_Node]:
    """Read a file into a tree, and return the nodes of its replies in order."""
    replies: list[_Node] = []
    context_end: dict[str, _Node | None] = {}
    """For each line's uuid, the node at which the context ends after that line."""
    end = None
    for line in log:
        with log.tolerating():
            # A line whose parent is damaged follows the line before it.
            parent = context_end.get(line["parentUuid"], end) if line["parentUuid"] else None
            earlier = context_end.get(line["uuid"])
            if earlier and earlier.line["uuid"] == line["uuid"]:
                end = _extended(earlier, line)
            elif parent and _continues(parent.line, line):
                end = _extended(parent, line)
            else:
                end = _node_for(line, parent, builder, log)
                if end and end.line is line and line["type"] == "assistant":
                    replies.append(end)
            context_end[line["uuid"]] = end
    return replies


def _node_for(line: Json, parent: _Node | None, builder: RunBuilder, log: Log) -> _Node | None:
    """The node at which the context ends after a line. That is `parent` if the line changes nothing."""
    match line:
        case {"subtype": "chat_compression", "systemPayload": {"compressedHistory": list(messages)}}:
            # Only a summary comes with this answer. Cleared results are logged in the same way.
            for summary, answer in pairwise(messages[:4]):
                if any(text.startswith("Got it. Thanks for the add") for text in texts_in(answer["parts"])):
                    for text in texts_in(summary["parts"]):
                        builder.tag(text, Source.SUMMARY, "summary")
            return _Node(line, None, list(map(_message, messages)))
        case {"subtype": "agent_bootstrap", "systemPayload": {"history": list(messages)}}:
            return _Node(line, None, list(map(_message, messages)))
        case {"type": "system"} | {"subtype": "realtime_message"}:
            return parent
        case {"type": "user" | "assistant" | "tool_result"}:
            message = _message(line.get("message") or {"role": "model"})
            if line.get("subtype") in _INJECTED:
                for text in texts_in(message["parts"]):
                    builder.tag(text, Source.OTHER, line["subtype"])
            return _Node(line, parent, [message])
    log.unknown[str(line["type"])] += 1
    return parent


def _continues(earlier: Json, line: Json) -> bool:
    """Whether a line is more of the same reply. A subagent logs each tool call on a line of its own."""
    is_bare = line["type"] == "assistant" and not first(line, "usageMetadata model agentRound")
    return is_bare and earlier["type"] == "assistant" and bool(line.get("isSidechain"))


def _extended(node: _Node, line: Json) -> _Node:
    """Add a line's parts and usage to the message that it continues."""
    node.messages[-1]["parts"] += listed(first(line, "message.parts"))
    node.line |= non_empty(usageMetadata=line.get("usageMetadata"), model=line.get("model"))
    return node


def _message(logged: Json) -> Json:
    return {"role": logged["role"], "parts": list(listed(logged.get("parts")))}


def _lane(line: Json) -> str | None:
    """A subagent's lane, which is its id, such as `Explore-a41f09`. None for the main agent."""
    return str(line.get("agentId") or "agent") if line.get("isSidechain") else None


@reads_usage
def _usage(line: Json) -> Usage | None:
    """A reply's usage. Some providers count thinking only in the total."""
    counts = line.get("usageMetadata")
    prompt, cached = token_count(counts, "promptTokenCount"), token_count(counts, "cachedContentTokenCount")
    output = max(token_count(counts, "candidatesTokenCount"), token_count(counts, "totalTokenCount") - prompt)
    return Usage(prompt, cached, 0, output) if prompt else None
