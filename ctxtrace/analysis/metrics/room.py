"""Finds what keeps a lane's context inside its window: a harness, the server, or the application's own trims.

A context that nears its window needs nobody's attention if something makes room in time.
"""

from collections.abc import Sequence

from ctxtrace.analysis.events import Kind, events_at
from ctxtrace.caching import trace_cache
from ctxtrace.model import Step, Trace

_COMPACTING_AGENTS = {
    "claude-code": "Claude Code",
    "cline": "Cline",
    "codex": "Codex",
    "copilot-cli": "Copilot CLI",
    "gemini-cli": "Gemini CLI",
    "kimi-code": "Kimi Code",
    "opencode": "OpenCode",
    "pi": "pi",
    "qwen-code": "Qwen Code",
    "vscode-chat": "Copilot",
}
"""The agents that compact their context by themselves, by a log's format or the agent that it names."""
_RELIEFS = {Kind.COMPACTION: "A compaction", Kind.FRONT_TRIMMED: "A trim", Kind.RESULTS_CLEARED: "Clearing"}


def known_keeper(step: Step) -> str | None:
    """A sentence that says who is known to make room when the window fills. None if nobody is."""
    if step.parameters.makes_room:
        return "The request asks the server to make room."
    agent = ready_made_agent(step.trace)
    return f"{agent} compacts by itself." if agent else None


@trace_cache  # `meta` is gathered from every call
def ready_made_agent(trace: Trace) -> str | None:
    """The name of the ready-made agent that a trace comes from, such as "Codex". None for any other."""
    run = trace.run
    return _COMPACTING_AGENTS.get(run.origin.format) or _COMPACTING_AGENTS.get(str(run.meta.get("agent")))


def reliefs_in(lane: Sequence[Step]) -> dict[Step, str]:
    """The steps at which old turns or results made way, each with a name for how, such as "A trim"."""
    reliefs = {}
    for step in lane:
        if step.previous and (step.appended is None or step.summarised):
            kinds = (event.kind for event in events_at(step))
            if name := next(filter(None, map(_RELIEFS.get, kinds)), None):
                reliefs[step] = name
    return reliefs
