"""Finds the ADK agents that are shown a task of their own, and nothing of the conversation.

These are a workflow's nodes, and subagents that are called like tools. No event holds the task itself.
"""

from collections.abc import Iterator

from ctxtrace.importers.formats.adk.events import Event, text_parts
from ctxtrace.model import Json


def with_tasks(events: list[Event]) -> Iterator[Event]:
    """Yield the events, with a `scope` on those that belong to a task, and the task before the first of them.

    A node's task is taken to be the latest output on its branch, or else the user's message.
    """
    nodes = {(event.invocation, event.node) for event in events if event.output and event.is_reply}
    arguments: dict[Json, Json] = {}  # of each tool call, by its id
    outputs: list[Event] = []
    scopes = set()
    for event in events:
        call_id = event.branch.rpartition("@")[2]  # a subagent's branch is like `tracker@call-1`
        task = arguments.get(event.scope)
        if not event.scope and call_id in arguments:
            event.scope, task = call_id, arguments[call_id]
            if list(task) == ["request"]:
                task = task["request"]
        elif not event.scope and (event.invocation, event.node) in nodes:
            event.scope = event.invocation, event.node
        if event.scope and event.scope not in scopes:
            scopes.add(event.scope)
            earlier = (
                each.output or each.parts for each in reversed(outputs) if each.is_within(event.branch)
            )
            parts = next(earlier, []) if task is None else text_parts(task)
            yield Event("user", "user", parts, event.time, event.invocation, scope=event.scope)
        arguments |= {call["id"]: call.get("args", {}) for call in event.calls() if call.get("id")}
        if event.output or (event.author == "user" and event.parts and not event.summarises):
            outputs.append(event)
        yield event
