"""Tells which trace and lane a request belongs to, by the ids that coding agents send with it."""

import json
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

TRACE_HEADER = "x-ctxtrace-trace"
_MAX_SUBAGENTS = 10_000
_ID_CHARACTERS = 7
"""How much of a subagent's id its lane's name has. Codex's and OpenCode's ids start with the time."""
_OPENCODE_HEADERS = ("x-opencode-session-id", "x-opencode-session", "x-session-affinity")


class Conversation(NamedTuple):
    """Where a call is recorded."""

    trace_id: str
    agent: str | None = None
    """The name of a subagent's lane, such as `Explore-a41f09c`. None leaves the lane to be inferred."""


class Conversations:
    """Names the conversations of one proxy's requests. `default` is the trace for those that name none."""

    def __init__(self, default: str) -> None:
        self._default = default
        self._roots: dict[str, str] = {}
        """For each of OpenCode's subagents, the session at the top. A request names only its parent."""
        self._latest_of_codex: str | None = None

    def of(self, headers: Mapping[str, str], session_in_body: str | None = None) -> Conversation:
        """The conversation of a request. `headers` must ignore the case of names."""
        own = _of_claude_code(headers) or self._of_codex(headers) or self._of_opencode(headers)
        own = own or Conversation(session_in_body or self._default)
        chosen = unquote(headers.get(TRACE_HEADER, ""))  # Node can send a Chinese id only percent-encoded
        return Conversation(chosen or own.trace_id, own.agent)

    def _of_codex(self, headers: Mapping[str, str]) -> Conversation | None:
        if not (session := headers.get("session-id") or headers.get("session_id")):
            return None
        if _codex_metadata(headers, "thread_source") == "thread_title":
            # The call for a title is a session of its own, which does not say whose title it is.
            return Conversation(self._latest_of_codex or session, "title")
        self._latest_of_codex = session
        thread = headers.get("thread-id") or headers.get("thread_id") or session
        if thread == session:
            return Conversation(session)
        task = _codex_metadata(headers, "agent_name").rpartition("/")[2]  # as in /root/find_bug
        return Conversation(session, f"{task or 'agent'}-{thread[-_ID_CHARACTERS:]}")

    def _of_opencode(self, headers: Mapping[str, str]) -> Conversation | None:
        if not (session := next(filter(None, map(headers.get, _OPENCODE_HEADERS)), None)):
            return None
        if not (parent := headers.get("x-parent-session-id")):
            return Conversation(session)
        self._roots[session] = root = self._roots.get(parent, parent)
        if len(self._roots) > _MAX_SUBAGENTS:
            del self._roots[next(iter(self._roots))]
        return Conversation(root, f"agent-{session[-_ID_CHARACTERS:]}")


def _of_claude_code(headers: Mapping[str, str]) -> Conversation | None:
    if not (session := headers.get("x-claude-code-session-id")):
        return None
    if not (agent := headers.get("x-claude-code-agent-id")):
        return Conversation(session)
    purpose, _, agent_id = agent.rpartition("-")  # as in acompact-3f9c2e
    kind = headers.get("x-claude-code-agent-type") or purpose.removeprefix("a") or "agent"
    return Conversation(session, f"{kind}-{agent_id[:_ID_CHARACTERS]}")


def _codex_metadata(headers: Mapping[str, str], key: str) -> str:
    """A value in the JSON header with which Codex describes a turn. Empty if there is none."""
    try:
        return str(json.loads(headers["x-codex-turn-metadata"])[key] or "")
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
