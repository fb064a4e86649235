"""The lines of a Claude Code transcript as a tree of what reached the model."""

from dataclasses import dataclass, field

from ctxtrace.importers.fields import texts_in
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Source, Tag

_KINDS = """user assistant system attachment
    summary progress file-history-snapshot file-history-delta queue-operation last-prompt mode tag
    permission-mode ai-title custom-title pr-link agent-name agent-color agent-setting worktree-state
    attribution-snapshot saved_hook_context"""
_ECHOES = ("[Request interrupted by user", "<bash-input>", "<bash-stdout>", "<bash-stderr>")


@dataclass(eq=False, slots=True)
class Node:
    """A message, or a reply with its results, which the log scatters over lines and sibling branches."""

    parent: "Node | None"
    messages: list[Json]
    agent: str | None
    clears: tuple[str, ...] = ()
    """The calls whose results are cleared from here on."""
    follows_gap: bool = False
    time: Json = None
    model: Json = None
    usage: Json = field(default_factory=dict)
    results: list[Json] = field(default_factory=list)
    continued: bool = False


class Tree:
    def __init__(self, log: Log) -> None:
        self.session = self.version = ""
        self.starts_midway = False
        self.tags: list[Tag] = []
        self.agent_types: dict[str, str] = {}
        """The subagents that the log names, by id."""
        self._replies: dict[str, Node] = {}
        self._tool_uses: dict[str, tuple[Node, Json]] = {}
        self._at: dict[str | None, Node] = {}
        """For each line, the end of the context as that line leaves it."""
        self._silent: set[str] = set()
        self._latest: dict[Json, Node] = {}
        self._preserved: Json = None
        known = set(_KINDS.split())
        for line in log:
            with log.tolerating():
                if line["type"] not in known:
                    log.unknown[str(line["type"])] += 1
                if "uuid" in line and line["uuid"] not in self._at:  # a resumed run replays lines
                    self._read(line)
        self.replies = list(self._replies.values())

    def _read(self, line: Json) -> None:
        self.session = str(line.get("sessionId") or self.session)
        self.version = str(line.get("version") or self.version)
        chain = str(line.get("agentId") or "") if line.get("isSidechain") else None
        if (parent := self._at.get(line.get("parentUuid"))) is None and line.get("parentUuid"):
            # Its parent is before the start of the file, or on a damaged line.
            parent = self._latest.get(chain)
        if parent is None or line.get("subtype") == "compact_boundary":
            first = chain if chain != "" else str(line["uuid"])[:8]  # version 1 has sidechains without ids
            cut_off = parent is None and bool(line.get("parentUuid"))
            self.starts_midway |= cut_off
            parent = Node(None, [], parent.agent if parent else first, follows_gap=cut_off)
        if (node := self._node(line, parent)) is None:
            self._silent.add(line["uuid"])
        self._at[line["uuid"]] = node or parent
        self._restore_preserved(line)
        self._latest[chain] = self._at[line["uuid"]]

    def _node(self, line: Json, parent: Node) -> Node | None:
        match line:
            case {"type": "assistant", "message": {"model": "<synthetic>", "content": content}}:
                said = {"role": "assistant", "content": content}
                return None if line.get("isApiErrorMessage") else _child(parent, said)
            case {"type": "assistant", "message": message}:
                return self._reply(line, message, parent)
            case {"type": "user", "message": {"content": content}}:
                return self._user(line, content, parent)
            case {"subtype": "microcompact_boundary", "microcompactMetadata": {"compactedToolIds": ids}}:
                return Node(parent, [], parent.agent, tuple(map(str, ids)))
            case {"subtype": "compact_boundary"}:
                details = line.get("compactMetadata") or {}
                self._preserved = details.get("preservedMessages") or details.get("preservedSegment")
            case {"subtype": "local_command", "content": str(text)}:
                return self._injected(text, "local command", parent)
            case {"attachment": {"type": "queued_command", "prompt": prompt}}:
                return _beside_results(parent, {"role": "user", "content": prompt})
            case {"attachment": {"type": str(kind)} as attachment} if text := _attached_text(attachment):
                return self._injected(text, kind, parent)
            case {"type": "progress", "data": {"agentId": str(agent)}}:
                self.agent_types.setdefault(agent, "")
        return None

    def _reply(self, line: Json, message: Json, parent: Node) -> Node:
        parts, id = _parts(message["content"]), message.get("id") or line["uuid"]
        if (reply := self._replies.get(id)) is None:
            reply = self._replies[id] = _child(parent, {"role": "assistant", "content": []})
            reply.time, reply.model = line.get("timestamp"), message.get("model")
        reply.messages[0]["content"] += parts
        usage = message.get("usage") or {}
        if any(count for name, count in usage.items() if name.endswith("input_tokens")):
            reply.usage = usage
        self._tool_uses.update(
            (part["id"], (reply, part)) for part in parts if part.get("type") == "tool_use"
        )
        return reply

    def _user(self, line: Json, content: Json, parent: Node) -> Node:
        rest = []
        for part in _parts(content):
            if part.get("tool_use_id") not in self._tool_uses:
                rest.append(part)
                continue
            reply, use = self._tool_uses.pop(part["tool_use_id"])
            if not reply.results:
                reply.messages.insert(1, {"role": "user", "content": reply.results})
            reply.results.append(part)
            # A result's parent is the line of its call, which is not always where the context ends.
            parent = parent if parent.clears else reply
            match line.get("toolUseResult"):
                case {"agentId": str(agent)}:
                    self.agent_types[agent] = str(use["input"].get("subagent_type") or "")
        for text in texts_in(rest):
            if line.get("isCompactSummary"):
                self.tags.append(Tag(Source.SUMMARY, "summary", text))
            elif line.get("isMeta") or text.startswith(_ECHOES):
                self.tags.append(Tag(Source.OTHER, "injected", text))
        if not rest:
            return parent
        message = {"role": "user", "content": rest if isinstance(content, list) else content}
        return _beside_results(parent, message) if line.get("isMeta") else _child(parent, message)

    def _injected(self, text: str, name: str, parent: Node) -> Node:
        self.tags.append(Tag(Source.MEMORY if name == "nested_memory" else Source.OTHER, name, text))
        return _beside_results(parent, {"role": "user", "content": text})

    def _restore_preserved(self, line: Json) -> None:
        """A compaction may keep some old messages, which go after its anchor: usually the summary."""
        anchor = self._preserved and self._preserved.get("anchorUuid")
        if not self._preserved or not (line["uuid"] == anchor if anchor else line.get("isCompactSummary")):
            return
        preserved, self._preserved = self._preserved, None
        if uuids := preserved.get("uuids"):
            spoken = (uuid for uuid in uuids if uuid in self._at and uuid not in self._silent)
            kept, tail = list(dict.fromkeys(map(self._at.__getitem__, spoken))), uuids[-1]
        else:
            tail = preserved.get("tailUuid")
            kept = self._stretch(preserved.get("headUuid"), tail)
        for old in kept:
            self._at[line["uuid"]] = _child(self._at[line["uuid"]], *old.messages)
        if tail in self._at:  # what follows names either as its parent
            self._at[tail] = self._at[line["uuid"]]

    def _stretch(self, head: str, tail: str) -> list[Node]:
        first, node, between = self._at.get(head), self._at.get(tail), []
        while node and node is not first:
            between.append(node)
            node = node.parent
        return [node] * (head not in self._silent) + between[::-1] if node else []


def _child(parent: Node, *messages: Json) -> Node:
    parent.continued = True
    return Node(parent, list(messages), parent.agent)


def _beside_results(parent: Node, message: Json) -> Node:
    """What is injected while tools run is sent, whichever result the next reply hangs from."""
    awaiting = parent.model and any(part.get("type") == "tool_use" for part in parent.messages[0]["content"])
    if parent.continued or not awaiting:
        return _child(parent, message)
    parent.messages.append(message)
    return parent


def _parts(content: Json) -> list[Json]:
    return (
        [{"type": "text", "text": content}] if isinstance(content, str) else [dict(part) for part in content]
    )


def _attached_text(attachment: Json) -> str:
    """The log has an attachment's fields, and not the words that were put round them."""
    match attachment:
        case (
            {"type": "skill_listing" | "hook_additional_context", "content": text}
            | {"type": "hook_success", "hookEvent": "SessionStart" | "UserPromptSubmit", "content": text}
            | {"type": "deferred_tools_delta" | "agent_listing_delta", "addedLines": text}
            | {"type": "mcp_instructions_delta", "addedBlocks": text}
            | {"type": "nested_memory", "content": {"content": text}}
            | {"type": "file", "content": {"file": {"content": text}}}
            | {"type": "edited_text_file", "snippet": text}
            | {"type": "plan_file_reference", "planContent": text}
        ):
            return "\n".join(texts_in(text))
    return ""
