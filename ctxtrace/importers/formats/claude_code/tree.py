"""Reads the lines of a Claude Code transcript into a tree of the messages that reached the model."""

from dataclasses import dataclass, field

from ctxtrace.importers.fields import texts_in
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Source, Tag

_KNOWN_TYPES = """user assistant system attachment
    summary progress file-history-snapshot file-history-delta queue-operation last-prompt mode tag
    permission-mode ai-title custom-title pr-link agent-name agent-color agent-setting worktree-state
    attribution-snapshot saved_hook_context bridge-session atis-latch cost-state tools-used
    api-request api-request-shape api-request-blob api-request-route"""
_ECHOES = ("[Request interrupted by user", "<bash-input>", "<bash-stdout>", "<bash-stderr>")
"""How the user messages start that Claude Code writes for an interruption or a shell command."""


@dataclass(eq=False, slots=True)
class Node:
    """A message, or a reply with its results, which the log scatters over lines and sibling branches.

    A root has no messages, and neither has a microcompaction. Only a reply has `time`, `model`, `usage`
    and `setup`.
    """

    parent: "Node | None"
    messages: list[Json]
    agent: str | None
    """The subagent's id, or None for the main agent."""
    clears: tuple[str, ...] = ()
    """The ids of the tool calls whose results are cleared from here on."""
    follows_gap: bool = False
    """Whether this is a root that stands for earlier messages, which the file does not hold."""
    time: Json = None
    model: Json = None
    usage: Json = field(default_factory=dict)
    setup: Json = None
    """The `system` and the `tools` of the reply's request, which newer versions log."""
    results: list[Json] = field(default_factory=list)
    """The results of a reply's tool calls. This list is also the content of its second message."""
    continued: bool = False
    """Whether a later message has been added as a child."""


class Tree:
    """One transcript file as a tree of `Node`s. `replies` has a node for each call, in the file's order."""

    def __init__(self, log: Log) -> None:
        self.session = self.version = ""
        self.starts_midway = False
        """Whether the file lacks the start of a conversation."""
        self.tags: list[Tag] = []
        self.agent_types: dict[str, str] = {}
        """The type of each subagent that the log names, such as "Explore", by id. Empty if not known."""
        self._replies: dict[str, Node] = {}
        self._tool_uses: dict[str, tuple[Node, Json]] = {}
        """The tool calls that have no result yet, by id: the reply and its `tool_use` part."""
        self._context_end: dict[str | None, Node] = {}
        """For each line's uuid, the node at which the context ends after that line."""
        self._without_node: set[str] = set()
        """The uuids of the lines that added nothing to the context."""
        self._latest: dict[Json, Node] = {}
        """Where the context ends after the latest line of each sidechain. None is the main agent's key."""
        self._preserved: Json = None
        """Which old messages the latest compaction kept, until they have been put back."""
        self._setups: dict[str, Json] = {}
        """Each logged system prompt and tools, by their hash and by the id of each request with them."""
        known = set(_KNOWN_TYPES.split())
        for line in log:
            with log.tolerating():
                if line["type"] not in known:
                    log.unknown[str(line["type"])] += 1
                elif line["type"] == "api-request-shape":
                    self._setups.setdefault(line["shapeHash"], dict(line["shape"]))
                elif line["type"] == "api-request":
                    self._setups[line["id"]] = self._setups.get(line["shapeHash"])
                if "uuid" in line and line["uuid"] not in self._context_end:  # a resumed run replays lines
                    self._read_line(line)
        self.replies = list(self._replies.values())

    def _read_line(self, line: Json) -> None:
        """Attach a line to the tree. A compaction, or a line with no parent, starts a new root."""
        self.session = str(line.get("sessionId") or self.session)
        self.version = str(line.get("version") or self.version)
        sidechain = str(line.get("agentId") or "") if line.get("isSidechain") else None
        if (parent := self._context_end.get(line.get("parentUuid"))) is None and line.get("parentUuid"):
            # Its parent is before the start of the file, or on a damaged line.
            parent = self._latest.get(sidechain)
        if parent is None or line.get("subtype") == "compact_boundary":
            agent = str(line["uuid"])[:8] if sidechain == "" else sidechain  # version 1 has no agent ids
            cut_off = parent is None and bool(line.get("parentUuid"))
            self.starts_midway |= cut_off
            parent = Node(None, [], parent.agent if parent else agent, follows_gap=cut_off)
        if (node := self._node_for(line, parent)) is None:
            self._without_node.add(line["uuid"])
        self._context_end[line["uuid"]] = node or parent
        self._restore_preserved(line)
        self._latest[sidechain] = self._context_end[line["uuid"]]

    def _node_for(self, line: Json, parent: Node) -> Node | None:
        """Add a line's content after `parent`, and return the node at which the context then ends.

        None if the line adds nothing to the context.
        """
        match line:
            case {"type": "assistant", "message": {"model": "<synthetic>", "content": content}}:
                synthetic = {"role": "assistant", "content": content}
                return None if line.get("isApiErrorMessage") else _child(parent, synthetic)
            case {"type": "assistant", "message": message}:
                return self._read_reply(line, message, parent)
            case {"type": "user", "message": {"content": content}}:
                return self._read_user(line, content, parent)
            case {"subtype": "microcompact_boundary", "microcompactMetadata": {"compactedToolIds": ids}}:
                return Node(parent, [], parent.agent, tuple(map(str, ids)))
            case {"subtype": "compact_boundary"}:
                details = line.get("compactMetadata") or {}
                self._preserved = details.get("preservedMessages") or details.get("preservedSegment")
            case {"subtype": "local_command", "content": str(text)}:
                return self._tag_and_inject(text, "local command", parent)
            case {"attachment": {"type": "queued_command", "prompt": prompt}}:
                return _add_injected(parent, {"role": "user", "content": prompt})
            case {"attachment": {"type": str(kind)} as attachment} if text := _attached_text(attachment):
                return self._tag_and_inject(text, kind, parent)
            case {"type": "progress", "data": {"agentId": str(agent)}}:
                self.agent_types.setdefault(agent, "")
        return None

    def _read_reply(self, line: Json, message: Json, parent: Node) -> Node:
        """Add an assistant line to its reply's node. One reply is logged as several lines with one id."""
        parts, id = _parts(message["content"]), message.get("id") or line["uuid"]
        if (reply := self._replies.get(id)) is None:
            reply = self._replies[id] = _child(parent, {"role": "assistant", "content": []})
            reply.time, reply.model = line.get("timestamp"), message.get("model")
            reply.setup = self._setups.get(line.get("requestRef"))
        reply.messages[0]["content"] += parts
        usage = message.get("usage") or {}
        if any(count for name, count in usage.items() if name.endswith("input_tokens")):
            reply.usage = usage
        for part in parts:
            if part.get("type") == "tool_use":
                self._tool_uses[part["id"]] = reply, part
        return reply

    def _read_user(self, line: Json, content: Json, parent: Node) -> Node:
        """Add a user line's tool results to the replies that called for them, and the rest as a message."""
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
        return _add_injected(parent, message) if line.get("isMeta") else _child(parent, message)

    def _tag_and_inject(self, text: str, name: str, parent: Node) -> Node:
        """Add text that Claude Code sent as a user message, and tag it with this name."""
        self.tags.append(Tag(Source.MEMORY if name == "nested_memory" else Source.OTHER, name, text))
        return _add_injected(parent, {"role": "user", "content": text})

    def _restore_preserved(self, line: Json) -> None:
        """Append the old messages that a compaction kept, if this line is the one that they go after.

        That is the line that the compaction names as its anchor, or else the summary.
        """
        if not self._preserved:
            return
        anchor = self._preserved.get("anchorUuid")
        is_anchor = line["uuid"] == anchor if anchor else line.get("isCompactSummary")
        if not is_anchor:
            return
        preserved, self._preserved = self._preserved, None
        ends = self._context_end
        if uuids := preserved.get("uuids"):
            nodes = (ends[uuid] for uuid in uuids if uuid in ends and uuid not in self._without_node)
            kept, tail = list(dict.fromkeys(nodes)), uuids[-1]
        else:
            tail = preserved.get("tailUuid")
            kept = self._nodes_between(preserved.get("headUuid"), tail)
        for old in kept:
            ends[line["uuid"]] = _child(ends[line["uuid"]], *old.messages)
        if tail in ends:  # the next line names either the anchor or the tail as its parent
            ends[tail] = ends[line["uuid"]]

    def _nodes_between(self, head: str, tail: str) -> list[Node]:
        """The nodes of the lines from `head` to `tail`, in order. Empty if `tail` does not follow `head`."""
        first, node, between = self._context_end.get(head), self._context_end.get(tail), []
        while node and node is not first:
            between.append(node)
            node = node.parent
        if node and head not in self._without_node:
            between.append(node)
        return between[::-1] if node else []


def _child(parent: Node, *messages: Json) -> Node:
    """A new node with these messages, which continues `parent`."""
    parent.continued = True
    return Node(parent, list(messages), parent.agent)


def _add_injected(parent: Node, message: Json) -> Node:
    """Add a message that was injected after `parent`, and return the node that holds it.

    If `parent` is a reply whose tools are still running, the message joins that node. It is then in the
    context whichever result the next reply names as its parent.
    """
    calls_tools = parent.model and any(
        part.get("type") == "tool_use" for part in parent.messages[0]["content"]
    )
    if parent.continued or not calls_tools:
        return _child(parent, message)
    parent.messages.append(message)
    return parent


def _parts(content: Json) -> list[Json]:
    """A message's content as a new list of parts."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [dict(part) for part in content]


def _attached_text(attachment: Json) -> str:
    """The text of an attachment, or "" for a type that is not taken to reach the model.

    The log has only the attachment's fields, without the wording that Claude Code put around them.
    """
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
