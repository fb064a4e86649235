"""The Agent Trajectory Interchange Format (ATIF), as Harbor's agents write it, such as Terminus-2.

The file is one JSON object with a `schema_version`, an `agent` and `steps`. A step comes from the system, the
user or the agent, and an agent's step is a call that saw the steps before it. A trajectory may embed those of
its subagents, and may refer to subagent and continuation files in the same folder.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.conversation import missing_setup
from ctxtrace.importers.fields import count, first, non_empty, texts_in
from ctxtrace.importers.log import Log, log_at
from ctxtrace.importers.usage import (
    reads_usage,
    token_count,
)
from ctxtrace.model import Json, Options, Run, Source, Usage

FORMAT = "atif"
_HANDOFF = (
    "You are picking up work from a previous AI agent",
    "Here are the answers the other agent provided",
)
"""How Terminus-2 opens the two messages that carry its summary."""


def recognises(record: Json) -> bool:
    """Whether a record has `steps` and a `schema_version` such as "ATIF-v1.7"."""
    match record:
        case {"schema_version": str(version), "steps": list()}:
            return version.upper().startswith("ATIF")
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each trajectory, with the calls of its subagents and continuations."""
    for record in log:
        with log.tolerating():
            reader = _Reader(record, log)
            reader.read(record, log.path, "main")
            if missing := reader.missing:
                files = f"{len(missing)} of the files that it refers to, such as {missing[0][:80]!r}"
                reader.builder.run.problems.append(f"{log.name}: its folder does not hold {files}.")
            yield reader.builder.run


class _Reader:
    """Builds one run from a trajectory and from all those that it embeds or refers to."""

    def __init__(self, root: Json, log: Log) -> None:
        self._log = log
        self.missing: list[str] = []
        """The references that lead to no trajectory in the log's folder."""
        self._folder = log.path.parent.resolve() if log.path else None
        self._opened = {log.path.resolve()} if log.path else set()
        self._lane_counts = Counter(["main"])
        agent = root.get("agent") or {}
        self._agent_name = str(agent.get("name"))
        meta_keys = {"name": "agent", "version": "version"}
        self._meta = {meta_key: agent[key] for key, meta_key in meta_keys.items() if key in agent}
        has_system = any(first(step, "source") == "system" for step in root["steps"][:1])
        lacks = missing_setup(has_system, agent.get("tool_definitions"))
        group = str(self._folder or "")
        self.builder = RunBuilder(_run_id(root, log), FORMAT, exact=False, lacks=lacks, group=group)

    def read(self, trajectory: Json, path: Path | None, lane: str) -> None:
        """Add the calls of a trajectory and of its continuations to a lane. `path` is its file."""
        while trajectory:
            self._read_steps(trajectory, path, lane)
            trajectory, path = self._open(trajectory.get("continued_trajectory_ref"), path)

    def _read_steps(self, trajectory: Json, path: Path | None, lane: str) -> None:
        """Add the calls of one trajectory, and those of each subagent at the step that refers to it.

        Embedded subagents that no step refers to come last.
        """
        agent = trajectory.get("agent") or {}
        tools = agent.get("tool_definitions") or ()
        inline = trajectory.get("subagent_trajectories") or ()
        embedded = {each.get("trajectory_id") or index: each for index, each in enumerate(inline)}
        thread = Thread(self.builder, tools=tools)
        opening: list[Json] = []  # the system prompt, then the first other message
        for step in trajectory["steps"]:
            with self._log.tolerating():
                if step["source"] not in ("system", "user", "agent"):
                    self._log.unknown[str(step["source"])] += 1
                    continue
                message, results = _message_of(step), (step.get("observation") or {}).get("results") or []
                refs = [ref for result in results for ref in result.get("subagent_trajectory_ref") or ()]
                replaces = _replaces_context(step, refs)
                by_agent = step["source"] == "agent" and not step.get("is_copied_context")
                if by_agent and step.get("llm_call_count") != 0:
                    model = step.get("model_name") or agent.get("model_name")
                    options = Options(agent=lane, model=model, meta=self._meta)
                    thread.add_reply(message, usage=_usage(step), time=step.get("timestamp"), options=options)
                elif not replaces and (message["content"] or "tool_calls" in message):
                    begun = bool(opening) and opening[-1]["role"] != "system"
                    if not begun:
                        opening.append(message)
                    self._tag_message(message, begun)
                    thread.add(message)
                subagents = [self._read_subagent(ref, embedded, path) for ref in refs]
                if replaces:
                    thread = Thread(self.builder, tools=tools)
                    thread.add(*self._new_context(opening, results, subagents))
                else:
                    thread.add(*self._result_messages(message, results))
        for subagent in embedded.values():
            self.read(subagent, path, self._lane_for(subagent))

    def _read_subagent(self, ref: Json, embedded: dict[Json, Json], path: Path | None) -> Json:
        """Read the subagent that `ref` names, and return its trajectory. None if it cannot be opened.

        One that is in `embedded` is removed from there, so that it is read only once.
        """
        if (subagent := embedded.pop(ref.get("trajectory_id"), None)) is None:
            subagent, path = self._open(ref.get("trajectory_path"), path)
        if subagent:
            self.read(subagent, path, self._lane_for(subagent))
        return subagent

    def _lane_for(self, subagent: Json) -> str:
        """A new lane name for a subagent: `scout`, then `scout-2`. The main agent's name is cut off."""
        name = _name_of(subagent).removeprefix(f"{self._agent_name}-")
        self._lane_counts[name] += 1
        return name if self._lane_counts[name] == 1 else f"{name}-{self._lane_counts[name]}"

    def _open(self, reference: str | None, origin: Path | None) -> tuple[Json, Path | None]:
        """The trajectory and the path of the file that `reference` names, relative to the file `origin`.

        Both are None if the file has been read already, is outside the log's folder, or holds no trajectory.
        """
        path = (origin.parent / reference).resolve() if origin and reference else None
        if not reference or path in self._opened:
            return None, None
        is_inside = path and self._folder and path.is_relative_to(self._folder)
        if path and is_inside and (trajectory := _trajectory_at(path, self.builder.run.gaps)):
            self._opened.add(path)
            return trajectory, path
        self.missing.append(str(reference))
        return None, None

    def _tag_message(self, message: Json, begun: bool) -> None:
        """Tag a handoff as a summary, and a system message as an event if the conversation has begun."""
        for text in texts_in(message["content"]):
            if message["role"] == "user" and text.startswith(_HANDOFF):
                self.builder.tag(text, Source.SUMMARY, "handoff")
            elif message["role"] == "system" and begun:
                self.builder.tag(text, Source.OTHER, "system event")

    def _result_messages(self, message: Json, results: list[Json]) -> list[Json]:
        """The messages for a step's results: one for each tool call, then the rest as observations.

        A result that names no call answers the first unanswered one. One result may stand for all of a step's
        calls, and the others then get an empty answer.
        """
        answers: dict[Json, Json] = {call["id"]: None for call in message.get("tool_calls", ())}
        observations = []
        for result in sorted(results, key=lambda result: result.get("source_call_id") is None):
            call_id, content = result.get("source_call_id"), result.get("content") or ""
            if call_id is None:
                call_id = next((id for id, answer in answers.items() if answer is None), None)
            if call_id in answers and answers[call_id] is None:
                answers[call_id] = content
            elif content:
                observations.append(self._as_user(content, Source.TOOL_RESULTS, "observation"))
        answered = [{"role": "tool", "tool_call_id": id, "content": answers[id] or ""} for id in answers]
        return answered + observations

    def _new_context(self, opening: list[Json], results: list[Json], subagents: list[Json]) -> list[Json]:
        """The messages that start the new context, after a step that replaces the old one."""
        if summaries := [result["content"] for result in results if result.get("content")]:
            prompt = [message for message in opening if message["role"] == "system"]
            return prompt + [self._as_user(summary, Source.SUMMARY, "summary") for summary in summaries]
        # The Terminus-2 agent logs no summary, only the subagents that it ran to hand over. Its context is
        # the opening messages, and the exchange of the subagent that asked questions about the work so far.
        questioners = [each for each in subagents if each and _name_of(each).endswith("-questions")]
        return opening + [_message_of(step) for each in questioners for step in each["steps"]]

    def _as_user(self, content: Json, source: Source, name: str) -> Json:
        """A user message with this content, which is tagged with the source and the name."""
        for text in texts_in(content):
            self.builder.tag(text, source, name)
        return {"role": "user", "content": content}


def _name_of(subagent: Json) -> str:
    """The name of the agent that a subagent's trajectory records, or else "subagent"."""
    return str((subagent.get("agent") or {}).get("name") or "subagent")


def _run_id(trajectory: Json, log: Log) -> Json:
    """The id of the run that a trajectory belongs to.

    A subagent or a continuation in `NAME.PART.json` takes the id of `NAME.json` beside it, so that a folder
    counts no call twice.
    """
    extra = (trajectory.get("agent") or {}).get("extra") or {}
    if log.path and extra.keys() & {"parent_session_id", "continuation_index"}:
        whole = _trajectory_at(log.path.with_name(f"{log.stem.rpartition('.')[0]}.json"), gaps=[])
        if whole and whole.get("session_id"):
            return whole["session_id"]
    return extra.get("parent_session_id") or first(trajectory, "session_id trajectory_id") or log.stem


def _trajectory_at(path: Path, gaps: list[str]) -> Json:
    """The trajectory in a file, or None. If the file cannot be read, the cause is added to `gaps`."""
    try:
        if path.is_file():
            with log_at(path, gaps) as log:
                return next(filter(recognises, log.head), None)
    except CtxtraceError as error:
        gaps.append(str(error))
    except OSError:  # the reference is not a valid file name
        pass
    return None


def _replaces_context(step: Json, refs: list[Json]) -> bool:
    """Whether a step is a compaction that replaces the context. `refs` are its subagent references."""
    if step["source"] != "system":
        return False
    if management := (step.get("extra") or {}).get("context_management"):
        return bool(management.get("boundary") == "replace")
    # Before version 1.7, only the step's text and references show it.
    return bool(refs) and "summarization" in "".join(texts_in(step.get("message"))).lower()


def _message_of(step: Json) -> Json:
    """A step's own text, reasoning and tool calls as a Chat Completions message."""
    role = "assistant" if step["source"] == "agent" else step["source"]
    tool_calls = []
    for call in step.get("tool_calls") or ():
        function = {"name": call["function_name"], "arguments": call.get("arguments")}
        tool_calls.append({"id": call["tool_call_id"], "function": function})
    extras = non_empty(reasoning_content=step.get("reasoning_content"), tool_calls=tool_calls)
    return {"role": role, "content": step.get("message")} | extras


@reads_usage
def _usage(step: Json) -> Usage | None:
    """A step's usage. None if it is a sum over several calls, which is not the size of any context."""
    if count(step, "llm_call_count") > 1:
        return None
    counts = step.get("metrics")
    prompt, cached = token_count(counts, "prompt_tokens"), token_count(counts, "cached_tokens")
    written = token_count(counts, "extra.cache_creation_input_tokens")
    return Usage(prompt, cached, written, token_count(counts, "completion_tokens"))
