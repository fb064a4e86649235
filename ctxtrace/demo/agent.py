"""The demo's agent loop. Two releases differ only in how they assemble the context."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ctxtrace.demo import world
from ctxtrace.demo.script import TASKS, Task, answer
from ctxtrace.model import Json
from ctxtrace.record.api import dump_context

WINDOW = 4000
SUMMARISE_AFTER = 2
"""Requests. When one more arrives, the history is folded into a summary."""


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    order: tuple[str, ...]
    resets_history: bool
    drops_failures: bool
    summary_sentences: int
    """How many sentences of each request the summary keeps."""


GOOD = Release("good-release", "1.4", ("history", "retrieve"), True, True, summary_sentences=3)
BAD = Release("bad-release", "1.5", ("retrieve", "history"), False, False, summary_sentences=1)


def run(release: Release) -> Path:
    """Serve each customer in turn. Returns the trace's file."""
    history: list[Json] = []
    tools = world.Tools()
    for task in TASKS:
        history = [] if release.resets_history else history
        labels = {"version": release.version}
        with dump_context(
            release.name,
            task=task.name,
            goal=task.goal,
            constraints=task.constraints,
            window=WINDOW,
            meta=labels,
        ) as recording:
            history = _serve(task, release, history, tools)
    assert recording.path
    return recording.path


def _serve(task: Task, release: Release, history: list[Json], tools: world.Tools) -> list[Json]:
    summary, start = None, len(history)
    for number, (request, moves) in enumerate(task.turns.items()):
        if number == SUMMARISE_AFTER:
            summary, history = _summarise(history[start:], release.summary_sentences), history[-1:]
        history.append({"role": "user", "content": request})
        passages = world.retrieve(request)
        for move in moves:
            failed = True
            while failed:
                parts = {"history": history, "retrieve": passages}
                context = {
                    "system": world.SYSTEM_PROMPT,
                    "tools": world.TOOLS,
                    "profile": task.profile,
                    "summary": summary,
                }
                context |= {name: parts[name] for name in release.order}
                reply = answer(move, context)
                dump_context(parts=context, model="scripted", response=reply)
                if release.drops_failures and _is_failure(history[-1]):
                    del history[-2:]
                history += [reply, *(_result_of(call, tools) for call in reply.get("tool_calls", ()))]
                failed = _is_failure(history[-1])
    return history


def _result_of(call: Json, tools: world.Tools) -> Json:
    try:
        result = json.dumps(
            getattr(tools, call["function"]["name"])(**json.loads(call["function"]["arguments"]))
        )
    except TimeoutError as error:
        result = f"TimeoutError: {error}"
    return {"role": "tool", "tool_call_id": call["id"], "content": result}


def _is_failure(message: Json) -> bool:
    return message["role"] == "tool" and not message["content"].startswith(("{", "["))


def _summarise(history: list[Json], sentences: int) -> str:
    asked = [re.split(r"(?<=\.) ", message["content"]) for message in history if message["role"] == "user"]
    wishes = " ".join(sentence for request in asked for sentence in request[:sentences])
    return f"Earlier, the customer said: {wishes}"
