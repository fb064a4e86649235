"""The transcripts that Claude Code saves, as `projects/PROJECT/ID.jsonl` in its own folder.

Each line is a message, a part of a reply or an event, with a `uuid` and the `parentUuid` of the line that it
follows. The lines form a tree, and a call's context is the branch that leads to its reply. Subagents have
files of the same shape, which are read with the main one.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ctxtrace.importers.amend import add_lacks, merge_lanes
from ctxtrace.importers.beside import read_each
from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.conversation import missing_setup
from ctxtrace.importers.fields import first, listed
from ctxtrace.importers.formats.claude_code.tree import Node, Tree
from ctxtrace.importers.log import Log
from ctxtrace.model import Json, Lack, Options, Run

FORMAT = "claude-code"
_CLEARED = "[Old tool result content cleared]"
"""What the model is shown in place of a result that a microcompaction cleared."""


def recognises(record: Json) -> bool:
    """Whether a record is a line of the tree, or one of the bookkeeping lines that may start a file."""
    match record:
        case {"type": str(), "uuid": str(), "parentUuid": _} | {"type": "summary", "leafUuid": str()}:
            return True
        case {"type": "file-history-snapshot" | "queue-operation"}:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """The transcript and its subagents' files as one run."""
    tree = Tree(log)
    lacks = [*_missing_setup(tree), "CLAUDE.md", "some reminders"]
    if tree.starts_midway:
        lacks.append(Lack.START_OF_CONVERSATION)
    builder = RunBuilder(tree.session or log.stem, FORMAT, exact=False, lacks=lacks, group="session")
    _add_calls(builder, tree, tree.agent_types, log)
    subagents = _subagent_files(log, tree)
    read_each(subagents, builder.run, lambda each: _add_calls(builder, Tree(each), tree.agent_types, each))
    merge_lanes(builder.run)
    yield builder.run


def _missing_setup(tree: Tree) -> list[Lack]:
    """The system prompt and the tool definitions, unless the log has them for every reply."""
    is_logged = all(reply.setup for reply in tree.replies)
    return missing_setup(is_logged, is_logged)


def _subagent_files(log: Log, tree: Tree) -> list[Path]:
    """The files of this transcript's subagents. Empty if the log has no reply by the main agent."""
    if log.path is None or all(reply.agent for reply in tree.replies):
        return []
    folder = log.path.parent
    # Only plain names, such as a UUID, are put in a path: the log could hold `../x`.
    names = {name for name in (log.stem, tree.session) if re.fullmatch(r"\w[\w. -]{0,200}", name)}
    paths = {path for name in names for path in (folder / name / "subagents").rglob("agent-*.jsonl*")}
    # Version 2.0 put them beside the main log, among those of every other conversation.
    ids = (id for id in tree.agent_types if re.fullmatch(r"[\w-]{1,100}", id))
    paths.update(folder / f"agent-{id}.jsonl" for id in ids)
    return sorted(filter(Path.is_file, paths - {log.path}))


def _add_calls(builder: RunBuilder, tree: Tree, agent_types: dict[str, str], log: Log) -> None:
    """Add a call for each reply in a tree. `agent_types` comes from the main transcript's tree."""
    add_lacks(builder.run, *_missing_setup(tree))
    for tag in tree.tags:
        builder.tag(tag.text, tag.source, tag.name)
    meta = {"version": tree.version} if tree.version else None
    ending_at: dict[Node, Thread] = {}
    for reply in tree.replies:
        with log.tolerating():
            thread = _thread_to(reply.parent, reply.setup, ending_at, builder)
            options = Options(agent=_lane(reply.agent, agent_types), model=reply.model, meta=meta)
            thread.add_reply(reply.messages[0], usage=reply.usage, time=reply.time, options=options)
            thread.add(*reply.messages[1:])
            ending_at[reply] = thread


def _thread_to(node: Node | None, setup: Json, ending_at: dict[Node, Thread], builder: RunBuilder) -> Thread:
    """A thread that holds `setup`, and the context from the root of the tree to `node`.

    `ending_at` has the threads that end at earlier replies. The one on this branch is taken out and extended.
    A new thread is built if there is none, as after a fork, if results have been cleared since, or if the
    system prompt or the tools have changed.
    """
    branch: list[Node] = []
    cleared: set[str] = set()
    while node and (cleared or node not in ending_at or node.setup is not setup):
        branch.append(node)
        cleared.update(node.clears)
        node = node.parent
    system, tools = first(setup, "system"), listed(first(setup, "tools"))
    thread = ending_at.pop(node) if node else Thread(builder, system, tools)
    if branch and branch[-1].follows_gap:
        thread.add_missing()
    messages = [message for each in reversed(branch) for message in each.messages]
    thread.add(*(_with_results_cleared(cleared, message) for message in messages))
    return thread


def _with_results_cleared(cleared: set[str], message: Json) -> Json:
    """The message with a stub for the result of each tool call in `cleared`. The log keeps them whole."""
    if not cleared or not isinstance(message["content"], list):
        return message
    parts = [
        part | {"content": _CLEARED} if part.get("tool_use_id") in cleared else part
        for part in message["content"]
    ]
    return message | {"content": parts}


def _lane(agent: str | None, agent_types: dict[str, str]) -> str | None:
    """A subagent's lane, such as `Explore-a41f09c` or `compact-3f9c2e`. None for the main agent."""
    if agent is None:
        return None
    purpose, _, id = agent.rpartition("-")  # as in acompact-3f9c2e
    return f"{agent_types.get(agent) or purpose.removeprefix('a') or 'agent'}-{id[:7]}"
