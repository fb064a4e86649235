"""The events that GitHub Copilot CLI saves, as `session-state/ID/events.jsonl` in its own folder.

Each line is `{"type", "data", "id", "timestamp"}`. An `assistant.message` is a call's reply, or one chunk of
it, and its context is the messages and tool results before it. Subagents' events stand among the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ctxtrace.importers.amend import add_lacks, merge_lanes
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.conversation import missing_setup
from ctxtrace.importers.fields import error_text, first, listed, non_empty, parsed
from ctxtrace.importers.history import History, reply_parts
from ctxtrace.importers.log import Log
from ctxtrace.importers.parts import tool_call
from ctxtrace.model import Json, Lack, Options, Run, Source

FORMAT = "copilot-cli"
_INTERRUPTED = "The execution of this tool, or a previous tool was interrupted."
_KNOWN_KINDS = """abort assistant auto_mode_switch capabilities command commands elicitation exit_plan_mode
    external_tool factory hook mcp mcp_app model pending_messages permission sampling session skill subagent
    session_limits_exhausted system tool tool_search ui user user_input workflow"""
"""What stands before the dot in the types of the published schema. Most of them change no context."""
_AFTER_REPLY = ("abort", "assistant.turn", "session.", "skill.", "system.", "tool.execution", "user.")
"""How the types start that never come between the chunks of a reply. All that change a context are here."""
_REQUEST_ERRORS = ("query", "context_limit", "rate_limit", "quota")
"""The kinds of `session.error` that mean that a model call failed."""


def recognises(record: Json) -> bool:
    """Whether a record opens a session, or is a message of one."""
    match record:
        case {"type": "session.start", "data": {"sessionId": _}}:
            return True
        case {"type": "user.message" | "assistant.message", "data": {"content": str()}}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """The session as one run, with a lane for each subagent."""
    start = next((record for record in log.head if first(record, "type") == "session.start"), None)
    session = _Session(first(start, "data"), log)
    known = set(_KNOWN_KINDS.split())
    for event in log:
        with log.tolerating():
            if event["type"].partition(".")[0] not in known:
                log.unknown[event["type"]] += 1
            elif not event.get("ephemeral"):
                session.read(event)
    yield session.finish()


@dataclass(slots=True)
class _Agent:
    """The main agent or a subagent, with the reply that it is still writing."""

    history: History
    lane: str | None = None
    model: Json = None
    brief: Json = None
    """A subagent's instructions, from the tool call that started it."""
    requests: list[Json] = field(default_factory=list)
    """The user's own words so far, which a compaction keeps."""
    skills: list[str] = field(default_factory=list)
    """The skills loaded since the last call. Newer versions log each a second time, as it was sent."""
    latest_skill: str = ""
    """A compaction keeps this too."""
    compacting: int | None = None
    """How many messages there were when a compaction began. The agent works on while it runs."""
    reply: list[Json] = field(default_factory=list)
    first_chunk: Json = None
    """The event that began the reply. None if no reply is being written."""


class _Session:
    """Replays a session's events in order, keeping each agent's history as Copilot did."""

    def __init__(self, start: Json, log: Log) -> None:
        self._log = log
        self._builder = RunBuilder(first(start, "sessionId") or log.stem, FORMAT, exact=False)
        self._meta = non_empty(version=first(start, "copilotVersion"), cwd=first(start, "context.cwd"))
        self._main = _Agent(History(self._builder, _INTERRUPTED), model=first(start, "selectedModel"))
        self._subagents: dict[str, _Agent] = {}
        """By the id of the tool call that started each, and also by its own id where it has one."""
        self._briefs: dict[str, Json] = {}
        self._lacks: list[Lack | str] = [] if start else [Lack.START_OF_CONVERSATION]

    def read(self, event: Json) -> None:
        """Apply the next event."""
        kind, data = event["type"], event.get("data") or {}
        if kind == "subagent.started":
            subagent = self._subagent(data["toolCallId"], data.get("agentName"))
            subagent.model = data.get("model")
            self._subagents[event.get("agentId") or data["toolCallId"]] = subagent
            return
        owner = data.get("parentToolCallId") or event.get("agentId")
        agent = self._subagent(owner) if owner else self._main
        if kind == "assistant.message":
            self._read_chunk(agent, event)
        elif kind.startswith(_AFTER_REPLY):
            agent.model = agent.model or data.get("model")  # older versions name it only with a result
            self._end_reply(agent)
            self._apply(agent, kind, data, event.get("timestamp"))

    def finish(self) -> Run:
        """Add the replies that are still open, and return the run."""
        agents = [self._main, *self._subagents.values()]
        for agent in agents:
            with self._log.tolerating():
                self._end_reply(agent)
        has_system = all(agent.history.system for agent in agents)
        run = self._builder.run
        add_lacks(run, *missing_setup(has_system, None), *self._lacks)
        merge_lanes(run)
        return run

    def _subagent(self, id: str, name: Json = None) -> _Agent:
        """The subagent with this id, made on first use."""
        if id not in self._subagents:
            history, lane = History(self._builder, _INTERRUPTED), f"{name or 'agent'}-{id[-7:]}"
            self._subagents[id] = _Agent(history, lane, brief=self._briefs.get(id))
        return self._subagents[id]

    def _apply(self, agent: _Agent, kind: str, data: Json, time: Json) -> None:
        """Apply an event that may change an agent's history or its model."""
        history = agent.history
        match kind:
            case "system.message" if data.get("role") != "developer":
                history.system = data["content"]  # it is logged again for later requests
            case "system.message":
                history.add({"role": "developer", "content": data["content"]})
            case "system.notification" | "session.mode_notice_delivered" if data.get("content"):
                history.add_injected(data["content"], "notification")
            case "skill.invoked":
                agent.skills.append(data["content"])
                agent.latest_skill = data["content"]
            case "user.message":
                self._read_user(agent, data)
            case "tool.execution_complete":
                if data.get("success") and "result" not in data:  # as in the transcripts that VS Code writes
                    self._lacks.append(Lack.CONTENT)
                    history.incomplete = True
                content = first(data, "result.content error.message") or ""
                history.add_result(data["toolCallId"], content, failed=data.get("success") is False)
            case "abort" | "session.resume":
                history.interrupt()
            case "session.model_change":
                agent.model = data.get("newModel")
            case "session.error" if data.get("errorType") in _REQUEST_ERRORS and history.messages:
                history.add_call([], self._options(agent), time=time, error=error_text(data))
            case "session.compaction_start":
                agent.compacting = len(history.messages)
            case "session.compaction_complete":
                if data.get("success") and data.get("summaryContent"):
                    self._compact(agent, data["summaryContent"])
                agent.compacting = None
            case "session.context_cleared":
                history.replace([])
                agent.requests, agent.latest_skill = [], ""
            case "session.import_legacy":
                history.replace(data["legacySession"]["chatMessages"])
            case "session.truncation" if data.get("tokensRemovedDuringTruncation"):
                self._lacks.append("which messages its truncation removed")

    def _read_user(self, agent: _Agent, data: Json) -> None:
        """Add a user message as it was sent. Copilot gives a `source` to those that it writes itself."""
        history, typed = agent.history, data["content"]
        sent, source = data.get("transformedContent") or typed, str(data.get("source") or "user")
        is_brief = agent.lane and not history.messages
        if source.startswith("skill"):
            del agent.skills[:1]
            history.add_injected(sent, "skill")
        elif source == "user" or is_brief:
            agent.requests.append(typed)
            history.add({"role": "user", "content": history.request_parts(sent, typed, "reminder")})
        else:
            history.add_injected(sent, "injected")
        if data.get("attachments"):
            self._lacks.append("attachments")

    def _read_chunk(self, agent: _Agent, event: Json) -> None:
        """Add an `assistant.message` to the reply that is being written, or begin a reply with it."""
        data = event["data"]
        if first(agent.first_chunk, "data.apiCallId") != first(data, "apiCallId"):
            self._end_reply(agent)
        calls = [
            tool_call(request["toolCallId"], request["name"], parsed(request.get("arguments")))
            for request in listed(data.get("toolRequests"))
        ]
        self._briefs |= {call["id"]: brief for call in calls if (brief := first(call, "input.prompt"))}
        agent.reply += reply_parts(data.get("reasoningText"), data.get("content")) + calls
        agent.first_chunk = agent.first_chunk or event
        agent.model = data.get("model") or agent.model

    def _end_reply(self, agent: _Agent) -> None:
        """Add the call whose reply is being written, if there is one."""
        chunk, parts = agent.first_chunk, agent.reply
        agent.first_chunk, agent.reply = None, []
        if chunk is None:
            return
        if agent.brief and not agent.history.messages:
            agent.history.add({"role": "user", "content": agent.brief})
        while agent.skills:
            agent.history.add_injected(agent.skills.pop(0), "skill")
        agent.history.add_call(parts, self._options(agent), time=chunk.get("timestamp"))

    def _options(self, agent: _Agent) -> Options:
        return Options(agent=agent.lane, model=agent.model, meta=self._meta)

    def _compact(self, agent: _Agent, summary: str) -> None:
        """Replace the messages from before the compaction began with the user's words and the summary."""
        messages = agent.history.messages
        start = len(messages) if agent.compacting is None else min(agent.compacting, len(messages))
        while 0 < start < len(messages) and _is_result(messages[start]):  # a result keeps its call
            start -= 1
        self._builder.tag(summary, Source.SUMMARY, "summary")
        if agent.latest_skill:
            self._builder.tag(agent.latest_skill, Source.OTHER, "skill")
        kept = filter(None, (*agent.requests, summary, agent.latest_skill))
        agent.history.replace([{"role": "user", "content": text} for text in kept] + messages[start:])


def _is_result(message: Json) -> bool:
    return any(first(part, "type") == "tool_result" for part in listed(message["content"]))
