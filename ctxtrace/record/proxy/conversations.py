"""Tells which trace and lane a request belongs to, by the ids that coding agents send with it."""

from collections.abc import Mapping
from typing import NamedTuple

TRACE_HEADER = "x-ctxtrace-trace"
_MAX_SUBAGENTS = 10_000


class Conversation(NamedTuple):
    """Where a call is recorded."""

    trace_id: str
    agent: str | None = None
    """The name of a subagent's lane. None leaves the lane to be inferred."""


class Conversations:
    """Names the conversations of one proxy's requests. `default` is the trace for those that name none."""

    def __init__(self, default: str) -> None:
        self._default = default
        self._roots: dict[str, str] = {}
        """For each of OpenCode's subagents, the session at the top. A request names only its parent."""

    def of(self, headers: Mapping[str, str]) -> Conversation:
        """The conversation of a request. `headers` must ignore the case of names."""
        own = self._named_by_client(headers) or Conversation(self._default)
        return Conversation(headers.get(TRACE_HEADER) or own.trace_id, own.agent)

    def _named_by_client(self, headers: Mapping[str, str]) -> Conversation | None:
        if session := headers.get("x-claude-code-session-id"):
            return Conversation(session, headers.get("x-claude-code-agent-id"))
        if session := headers.get("session-id") or headers.get("session_id"):  # Codex
            thread = headers.get("thread-id") or headers.get("thread_id")
            return Conversation(session, None if thread == session else thread)
        if session := headers.get("x-opencode-session") or headers.get("x-session-affinity"):
            if not (parent := headers.get("x-parent-session-id")):
                return Conversation(session)
            self._roots[session] = root = self._roots.get(parent, parent)
            if len(self._roots) > _MAX_SUBAGENTS:
                del self._roots[next(iter(self._roots))]
            return Conversation(root, session)
        return None
