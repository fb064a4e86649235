"""Works out what one agent of an ADK session was shown, as ADK does before each call."""

from dataclasses import replace

from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.fields import first, texts_in
from ctxtrace.importers.formats.adk.events import Event
from ctxtrace.model import Json, Options, Source

_PREAMBLE = "For context:"
"""Opens the retelling of another agent's event. Newer versions say more, but a session names no version."""


class AgentContext:
    """The events that one agent sees on one branch, and the calls that it makes on them."""

    def __init__(self, builder: RunBuilder, agent: str, branch: str, scope: Json, has_history: bool) -> None:
        """Without `has_history`, the agent is shown only the current turn."""
        self._has_history = has_history
        self._builder, self._agent, self._branch, self._scope = builder, agent, branch, scope
        self._read_count = 0
        """How many of the session's events have been looked at."""
        self._shown: list[Event] = []
        self._called: set[Json] = set()
        """The ids of the agent's own tool calls."""
        self._answered: set[Json] = set()
        """The ids of the tool calls that have a result."""
        self._thread = Thread(builder)

    def add_call(self, history: list[Event], reply: Event, options: Options) -> None:
        """Add the call that wrote `reply`. `history` is the session so far, and may only have grown."""
        unread, self._read_count = history[self._read_count :], len(history) + 1
        for event in unread:
            if event.scope == self._scope and event.is_within(self._branch) and _is_sent(event):
                if not self._has_history and event.starts_turn_of(self._agent):
                    self._restart([])
                if self._has_history or not event.summarises:
                    self._show(event)
        contents = [_content(reply)] if _is_sent(reply) else []
        self._thread.add_reply(
            *contents, usage=reply.usage, time=reply.time, error=reply.error, options=options
        )
        if contents:
            self._shown.append(reply)
            self._called.update(call.get("id") for call in reply.calls())

    def _show(self, event: Event) -> None:
        if event.summarises:
            self._compact(event, *event.summarises)
            return
        if event.author not in ("user", self._agent):
            event = self._retold(event)
        elif event.author == "user" and not self._called.issuperset(_result_ids(event)):
            return  # an answer to what a workflow or another agent asked
        elif not self._answered.isdisjoint(_result_ids(event)):
            event = self._update_results(event)
        self._answered.update(_result_ids(event))
        if event.parts:
            self._shown.append(event)
            self._thread.add(_content(event))

    def _retold(self, event: Event) -> Event:
        """Another agent's event as ADK retells it in the user's role, without its thoughts."""
        parts = [_retold_part(part, event.author) for part in event.parts if not part.get("thought")]
        if parts:
            parts.insert(0, {"text": _PREAMBLE})
        for text in texts_in(parts):  # so that none of it is taken for the user's request
            self._builder.tag(text, Source.HISTORY, event.author if text != _PREAMBLE else None)
        return replace(event, role="user", parts=parts)

    def _update_results(self, event: Event) -> Event:
        """Put a tool's later result in place of its first, and return what is left of the event.

        A tool has two if it ran for long, or had to be confirmed.
        """
        later = {_result_id(part): part for part in event.parts if _result_id(part) in self._answered}
        updated = [[later.get(_result_id(part), part) for part in each.parts] for each in self._shown]
        self._restart([replace(each, parts=parts) for each, parts in zip(self._shown, updated, strict=True)])
        return replace(event, parts=[part for part in event.parts if _result_id(part) not in later])

    def _compact(self, summary: Event, start: float, end: float) -> None:
        """Put a summary in place of the events in its span of time, and of the summaries within that."""
        kept = []
        for event in self._shown:
            first_time, last_time = event.summarises or (event.time, event.time)
            if first_time < start or last_time > end:
                kept.append(event)
        for text in texts_in(summary.parts):
            self._builder.tag(text, Source.SUMMARY)
        self._restart(sorted([*kept, replace(summary, time=end)], key=lambda event: event.time))

    def _restart(self, shown: list[Event]) -> None:
        self._shown, self._thread = shown, Thread(self._builder)
        self._answered = {id for event in shown for id in _result_ids(event)}
        self._thread.add(*map(_content, shown))


def _is_sent(event: Event) -> bool:
    """Whether ADK puts an event in a request: it has a role, and more than unsigned thoughts."""
    return bool(event.role) and any(
        not part.get("thought") or "thought_signature" in part for part in event.parts
    )


def _content(event: Event) -> Json:
    return {"role": event.role, "parts": event.parts}


def _result_id(part: Json) -> Json:
    return first(part, "function_response.id")


def _result_ids(event: Event) -> list[Json]:
    return list(filter(None, map(_result_id, event.parts)))


def _retold_part(part: Json, author: str) -> Json:
    match part:
        case {"text": text}:
            return {"text": f"[{author}] said: {text}"}
        case {"function_call": {"name": name} as call}:
            return {"text": f"[{author}] called tool `{name}` with parameters: {call.get('args')}"}
        case {"function_response": {"name": name} as result}:
            return {"text": f"[{author}] `{name}` tool returned result: {result.get('response')}"}
    return part
