"""Finds the ADK agents that are shown a task of their own, and nothing of the conversation.

These are a workflow's nodes, and subagents that are called like tools. No event holds the task itself.
"""

from collections.abc import Iterator

from ctxtrace.importers.fields import texts_in
from ctxtrace.importers.formats.adk.events import Event
from ctxtrace.model import Json
from ctxtrace.values.text import as_json


def with_tasks(events: list[Event]) -> Iterator[Event]:
    """Yield the events, with a `scope` on those of a task, and the task before the first of them."""
    node_agents = {event.author for event in events if event.is_reply and event.output is not None}
    arguments: dict[Json, Json] = {}  # of each tool call, by its id
    scopes = set()
    for at, event in enumerate(events):
        call_id = event.branch.rpartition("@")[2]  # a subagent's branch is like `tracker@call-1`
        task = arguments.get(event.scope)
        if not event.scope and call_id in arguments:
            event.scope, task = call_id, arguments[call_id]
            if isinstance(task, dict) and list(task) == ["request"]:
                task = task["request"]
        elif not event.scope and event.author in node_agents:
            event.scope = event.invocation, event.node
        if event.scope and event.scope not in scopes:
            scopes.add(event.scope)
            parts = _node_input(events, at) if task is None else _as_parts(task)
            yield Event("user", "user", parts, event.time, event.invocation, scope=event.scope)
        arguments |= {call["id"]: call.get("args", {}) for call in event.calls() if call.get("id")}
        yield event


def _node_input(events: list[Event], at: int) -> list[Json]:
    """What the node whose first event is at this index was given.

    That is the output of the last node on its branch. If that gave none, it is the user's message.
    """
    node = events[at]
    earlier = (events[index] for index in reversed(range(at)) if events[index].is_within(node.branch))
    last = next(earlier, None)
    if last and last.output is not None:
        return _as_parts(_share_of(last.output, node.node))
    while last and not (last.author == "user" and texts_in(last.parts) and not last.summarises):
        last = next(earlier, None)
    return last.parts if last else []


def _share_of(output: Json, path: str) -> Json:
    """The output, or one item of it for a parallel worker: the second for `flow@1/explain@1/explain@2`."""
    parent, _, own = path.rpartition("/")
    name, _, number = own.partition("@")
    is_worker = parent.rpartition("/")[2].startswith(f"{name}@") and number.isdecimal()
    if is_worker and isinstance(output, list) and 0 < int(number) <= len(output):
        return output[int(number) - 1]
    return output


def _as_parts(value: Json) -> list[Json]:
    return [{"text": value if isinstance(value, str) else as_json(value)}]
