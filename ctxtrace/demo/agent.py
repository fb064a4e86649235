"""The demo's agent loop. The two releases differ only in how they assemble the context."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from ctxtrace.demo import world
from ctxtrace.demo.script import TASKS, Task, answer, is_failure
from ctxtrace.model import Json
from ctxtrace.record.api import dump_context

_WINDOW_TOKENS = 4000
_REQUESTS_BEFORE_SUMMARY = 2
"""When one more request arrives, a summary replaces the history."""


class Release(NamedTuple):
    """One version of the agent: the choices that it makes in assembling a context."""

    name: str
    version: str
    order: tuple[str, ...]
    """The order of the history and the retrieved passages."""
    resets_history: bool
    """Each customer starts with an empty history."""
    drops_failures: bool
    """A failed tool call leaves the history once it has been retried."""
    summary_sentences: int
    """How many sentences of each request the summary keeps."""


GOOD = Release("good-release", "1.4", ("history", "retrieve"), True, True, summary_sentences=3)
BAD = Release("bad-release", "1.5", ("retrieve", "history"), False, False, summary_sentences=1)


def run(release: Release) -> Path:
    """Serve each customer in turn. Returns the trace's file."""
    history: list[Json] = []
    tools = world.Tools()
    for task in TASKS:
        with dump_context(
            release.name,
            task=task.name,
            goal=task.goal,
            constraints=task.constraints,
            window=_WINDOW_TOKENS,
            meta={"version": release.version},
        ) as recording:
            history = _serve(task, release, [] if release.resets_history else history, tools)
    assert recording.path
    return recording.path


def _serve(task: Task, release: Release, history: list[Json], tools: world.Tools) -> list[Json]:
    """Play one customer's conversation and record each model call. Returns the history at the end."""
    setup = {"system": world.SYSTEM_PROMPT, "tools": world.TOOLS, "profile": task.profile}
    summary, start = None, len(history)
    for index, (request, moves) in enumerate(task.turns.items()):
        if index == _REQUESTS_BEFORE_SUMMARY:
            summary, history = _summarise(history[start:], release.summary_sentences), history[-1:]
        history.append({"role": "user", "content": request})
        parts = {"history": history, "retrieve": world.retrieve(request)}
        context = {**setup, "summary": summary, **{name: parts[name] for name in release.order}}
        for move in moves:
            failed = True
            while failed:  # a move is repeated until its tool call succeeds
                reply = answer(move, context)
                dump_context(parts=context, model="scripted", response=reply)
                if release.drops_failures and is_failure(history[-1]):
                    del history[-2:]
                history.extend([reply, *(_result_of(call, tools) for call in reply.get("tool_calls", ()))])
                failed = is_failure(history[-1])
    return history


def _result_of(call: Json, tools: world.Tools) -> Json:
    """Run a tool call, and give its result or its timeout as a tool message."""
    tool, arguments = getattr(tools, call["function"]["name"]), json.loads(call["function"]["arguments"])
    try:
        result = json.dumps(tool(**arguments))
    except TimeoutError as error:
        result = f"TimeoutError: {error}"
    return {"role": "tool", "tool_call_id": call["id"], "content": result}


def _summarise(history: list[Json], sentences: int) -> str:
    """A summary made of the first few sentences of each request."""
    requests = (message["content"] for message in history if message["role"] == "user")
    kept = (sentence for request in requests for sentence in re.split(r"(?<=\.) ", request)[:sentences])
    return f"Earlier, the customer said: {' '.join(kept)}"
