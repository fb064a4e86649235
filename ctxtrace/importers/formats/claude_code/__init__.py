"""Claude Code transcripts, with their subagents' files. A call's context is the branch that leads to it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.formats.claude_code.tree import Node, Tree
from ctxtrace.importers.log import Log, log_at
from ctxtrace.model import Json, Lack, Options, Run, Usage

FORMAT = "claude-code"
_CLEARED = "[Old tool result content cleared]"


def recognises(record: Json) -> bool:
    match record:
        case {"type": str(), "uuid": str(), "parentUuid": _} | {"type": "summary", "leafUuid": str()}:
            return True
        case {"type": "file-history-snapshot" | "queue-operation"}:
            return True
    return False


def usual_logs() -> list[Path]:
    configured = os.environ.get("CLAUDE_CONFIG_DIR")
    homes = [Path(configured)] if configured else [Path.home() / ".claude", Path.home() / ".config/claude"]
    logs = (path for home in homes for path in home.glob("projects/*/*.jsonl"))
    return sorted(path for path in logs if not path.name.startswith("agent-"))


def runs(log: Log) -> Iterator[Run]:
    tree = Tree(log)
    lacks = [Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS, "CLAUDE.md", "some reminders"]
    lacks += [Lack.START_OF_CONVERSATION] * tree.starts_midway
    builder = RunBuilder(tree.session or log.stem, FORMAT, exact=False, lacks=lacks, group="session")
    _add_calls(builder, tree, tree.agent_types, log)
    for path in _subagent_files(log, tree):
        try:
            with log_at(path, builder.run.gaps) as side:
                _add_calls(builder, Tree(side), tree.agent_types, side)
                builder.run.problems += side.problems
        except CtxtraceError as error:
            builder.run.gaps.append(str(error))
    if len({call.options.agent for call in builder.run.calls}) > 1:
        builder.sort_by_time()
        for call in builder.run.calls:  # or a step of its own could be taken for the sequel of a subagent's
            call.options.agent = call.options.agent or "main"
    yield builder.run


def _subagent_files(log: Log, tree: Tree) -> list[Path]:
    if log.path is None or all(reply.agent for reply in tree.replies):
        return []
    folder = log.path.parent
    names = {name for name in (log.stem, tree.session) if re.fullmatch(r"\w[\w. -]{0,200}", name)}
    found = {path for name in names for path in (folder / name / "subagents").rglob("agent-*.jsonl*")}
    # Version 2.0 put them beside the main log, among those of every other conversation.
    ids = (id for id in tree.agent_types if re.fullmatch(r"[\w-]{1,100}", id))
    found.update(folder / f"agent-{id}.jsonl" for id in ids)
    return sorted(filter(Path.is_file, found - {log.path}))


def _add_calls(builder: RunBuilder, tree: Tree, agent_types: dict[str, str], log: Log) -> None:
    for tag in tree.tags:
        builder.tag(tag.text, tag.source, tag.name)
    meta = {"version": tree.version} if tree.version else None
    ending_at: dict[Node, Thread] = {}
    for reply in tree.replies:
        with log.tolerating():
            thread = _thread_to(reply.parent, ending_at, builder)
            options = Options(agent=_lane(reply.agent, agent_types), model=reply.model, meta=meta)
            thread.add_reply(reply.messages[0], usage=_usage(reply.usage), time=reply.time, options=options)
            thread.add(*reply.messages[1:])
            ending_at[reply] = thread


def _thread_to(node: Node | None, ending_at: dict[Node, Thread], builder: RunBuilder) -> Thread:
    """The walk stops at the previous call, unless the branch has forked or results were cleared since."""
    branch: list[Node] = []
    cleared: set[str] = set()
    while node and (cleared or node not in ending_at):
        branch.append(node)
        cleared.update(node.clears)
        node = node.parent
    thread = ending_at.pop(node) if node else Thread(builder)
    if branch and branch[-1].follows_gap:
        thread.add_missing()
    thread.add(*(_without(cleared, message) for each in reversed(branch) for message in each.messages))
    return thread


def _without(cleared: set[str], message: Json) -> Json:
    """The log keeps whole the results that a microcompaction clears."""
    if not cleared or not isinstance(message["content"], list):
        return message
    parts = [
        part | {"content": _CLEARED} if part.get("tool_use_id") in cleared else part
        for part in message["content"]
    ]
    return message | {"content": parts}


def _lane(agent: str | None, agent_types: dict[str, str]) -> str | None:
    if agent is None:
        return None
    purpose, _, id = agent.rpartition("-")  # as in acompact-3f9c2e
    return f"{agent_types.get(agent) or purpose.removeprefix('a') or 'agent'}-{id[:7]}"


def _usage(counts: Json) -> Usage:
    rounds = [each for each in counts.get("iterations") or () if each.get("type") == "message"]
    counts = rounds[-1] if rounds else counts  # a loop on the server sums its rounds
    names = "input", "cache_read_input", "cache_creation_input", "output"
    fresh, cached, written, output = (counts.get(f"{name}_tokens") or 0 for name in names)
    return Usage(fresh + cached + written, cached, written, output)
