"""The sessions of Google's Agent Development Kit: `{"app_name", "user_id", "events": [...]}`.

All the agents of a session write to one list of events, and each is shown its own selection of them. `events`
reads an event, and `tasks`, `no_history` and `context` make that selection. Instructions and tools are not in
the session.
"""

from collections.abc import Iterator

from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import first, listed, non_empty
from ctxtrace.importers.formats.adk.context import AgentContext
from ctxtrace.importers.formats.adk.events import Event, event_from, is_event
from ctxtrace.importers.formats.adk.no_history import agents_without_history
from ctxtrace.importers.formats.adk.tasks import with_tasks
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Run

FORMAT = "adk"


def recognises(record: Json) -> bool:
    """Whether a record is a session, or one event of a list such as the server's `/run` returns."""
    return _is_session(record) or is_event(record)


def runs(log: Log) -> Iterator[Run]:
    """One run for each session, and one for any events that stand alone."""
    loose = []
    for record in log:
        if _is_session(record):
            yield _run(record, log)
        elif is_event(record):
            loose.append(record)
        else:
            log.unknown["no events"] += 1
    if loose:
        yield _run({"events": loose}, log)


def _is_session(record: Json) -> bool:
    events = first(record, "events")
    return isinstance(events, list) and any(map(is_event, events))


def _run(session: Json, log: Log) -> Run:
    events = _events_in(session, log)
    lacks = [Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS]
    if not any(event.author == "user" for event in events):
        lacks.append(Lack.START_OF_CONVERSATION)
    builder = RunBuilder(first(session, "id") or log.stem, FORMAT, exact=False, lacks=lacks)
    meta = non_empty(app=first(session, "app_name appName"))
    # A callback or an agent of plain code writes in the model's role too, but with no usage.
    has_usage = any(event.usage for event in events)
    history: list[Event] = []
    contexts: dict[tuple[str, str, Json], AgentContext] = {}
    events = list(with_tasks(events))
    without_history = agents_without_history(events)
    for event in events:
        if event.rewinds_to:
            invocations = [each.invocation for each in history]
            if event.rewinds_to in invocations:
                del history[invocations.index(event.rewinds_to) :]
                contexts.clear()
            continue
        if event.is_reply and (event.usage or event.model or event.error or not has_usage):
            with log.tolerating():
                key = event.author, event.branch, event.scope
                if key not in contexts:
                    has_history = bool(event.scope) or event.author not in without_history
                    contexts[key] = AgentContext(builder, *key, has_history)
                options = Options(agent=event.author, model=event.model, meta=meta)
                contexts[key].add_call(history, event, options)
        history.append(event)
    return builder.run


def _events_in(session: Json, log: Log) -> list[Event]:
    """A session's events, with each reply as one event, even if it was streamed."""
    events: list[Event] = []
    for record in listed(session["events"]):
        with log.tolerating():
            if record.get("partial"):
                continue
            event = event_from(record)
            if events and event.continues(events[-1]):
                event.parts[:0] = events.pop().parts
            events.append(event)
    return events
