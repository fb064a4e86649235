"""The Agent Trajectory Interchange Format, with the subagent and continuation files that a log refers to."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ctxtrace.errors import CtxtraceError
from ctxtrace.importers.builder import RunBuilder, Thread
from ctxtrace.importers.fields import texts_in
from ctxtrace.importers.log import Log, log_at
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage

FORMAT = "atif"
_HANDOFF = (
    "You are picking up work from a previous AI agent",
    "Here are the answers the other agent provided",
)
"""How Terminus-2 opens the two messages that carry its summary."""


def recognises(record: Json) -> bool:
    match record:
        case {"schema_version": str(version), "steps": list()}:
            return version.upper().startswith("ATIF")
    return False


def runs(log: Log) -> Iterator[Run]:
    for record in log:
        with log.tolerating():
            reader = _Reader(record, log)
            reader.read(record, log.path, "main")
            if missing := reader.missing:
                files = f"{len(missing)} of the files that it refers to, such as {missing[0][:80]!r}"
                reader.builder.run.problems.append(f"{log.name}: its folder does not hold {files}.")
            yield reader.builder.run


class _Reader:
    def __init__(self, root: Json, log: Log) -> None:
        self._log = log
        self.missing: list[str] = []
        self._folder = log.path.parent.resolve() if log.path else None
        self._opened = {log.path.resolve()} if log.path else set()
        self._names = Counter(["main"])
        agent = root.get("agent") or {}
        self._name = str(agent.get("name"))
        self._meta = {
            key: agent[own] for key, own in (("agent", "name"), ("version", "version")) if own in agent
        }
        prompted = any(
            isinstance(step, dict) and step.get("source") == "system" for step in root["steps"][:1]
        )
        lacks = [Lack.SYSTEM_PROMPT] * (not prompted) + [Lack.TOOL_DEFINITIONS] * (
            not agent.get("tool_definitions")
        )
        self.builder = RunBuilder(
            _run_id(root, log), FORMAT, exact=False, lacks=lacks, group=str(self._folder or "")
        )

    def read(self, trajectory: Json, path: Path | None, name: str) -> None:
        while trajectory:
            self._steps(trajectory, path, name)
            trajectory, path = self._open(trajectory.get("continued_trajectory_ref"), path)

    def _steps(self, trajectory: Json, path: Path | None, name: str) -> None:
        agent = trajectory.get("agent") or {}
        tools = agent.get("tool_definitions") or ()
        subagents = trajectory.get("subagent_trajectories") or ()
        embedded = {each.get("trajectory_id") or at: each for at, each in enumerate(subagents)}
        thread = Thread(self.builder, tools=tools)
        opening: list[Json] = []  # the system prompt, then the first other message
        for step in trajectory["steps"]:
            with self._log.tolerating():
                if step["source"] not in ("system", "user", "agent"):
                    self._log.unknown[str(step["source"])] += 1
                    continue
                said, results = _said(step), (step.get("observation") or {}).get("results") or []
                refs = [ref for result in results for ref in result.get("subagent_trajectory_ref") or ()]
                replaces = _replaces_context(step, refs)
                if (
                    step["source"] == "agent"
                    and not step.get("is_copied_context")
                    and step.get("llm_call_count") != 0
                ):
                    model = step.get("model_name") or agent.get("model_name")
                    options = Options(agent=name, model=model, meta=self._meta)
                    thread.add_reply(said, usage=_usage(step), time=step.get("timestamp"), options=options)
                elif not replaces and (said["content"] or "tool_calls" in said):
                    begun = bool(opening) and opening[-1]["role"] != "system"
                    opening += [] if begun else [said]
                    self._tag_words(said, begun)
                    thread.add(said)
                delegated = [found for ref in refs if (found := self._delegate(ref, embedded, path))]
                if replaces:
                    thread = Thread(self.builder, tools=tools)
                    thread.add(*self._carried_over(opening, results, delegated))
                else:
                    thread.add(*self._observed(said, results))
        for subagent in embedded.values():
            self.read(subagent, path, self._name_for(subagent))

    def _delegate(self, ref: Json, embedded: dict[Json, Json], path: Path | None) -> Json:
        if (subagent := embedded.pop(ref.get("trajectory_id"), None)) is None:
            subagent, path = self._open(ref.get("trajectory_path"), path)
        if subagent:
            self.read(subagent, path, self._name_for(subagent))
        return subagent

    def _name_for(self, subagent: Json) -> str:
        name = str((subagent.get("agent") or {}).get("name") or "subagent").removeprefix(f"{self._name}-")
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}-{self._names[name]}"

    def _open(self, reference: str | None, origin: Path | None) -> tuple[Json, Path | None]:
        if not reference:
            return None, None
        path = (origin.parent / reference).resolve() if origin else None
        if path in self._opened:
            return None, None
        is_inside = path and self._folder and path.is_relative_to(self._folder)
        if path and is_inside and (found := _trajectory_at(path, self.builder.run.gaps)):
            self._opened.add(path)
            return found, path
        self.missing.append(str(reference))
        return None, None

    def _tag_words(self, message: Json, begun: bool) -> None:
        for text in texts_in(message["content"]):
            if message["role"] == "user" and text.startswith(_HANDOFF):
                self.builder.tag(text, Source.SUMMARY, "handoff")
            elif message["role"] == "system" and begun:
                self.builder.tag(text, Source.OTHER, "system event")

    def _observed(self, said: Json, results: list[Json]) -> list[Json]:
        """A result need not name its call, and one result may stand for all of a step's calls."""
        answers: dict[Json, Json] = {call["id"]: None for call in said.get("tool_calls", ())}
        spoken = []
        for result in sorted(results, key=lambda result: result.get("source_call_id") is None):
            call_id, content = result.get("source_call_id"), result.get("content") or ""
            if call_id is None:
                call_id = next((id for id, answer in answers.items() if answer is None), None)
            if call_id in answers and answers[call_id] is None:
                answers[call_id] = content
            elif content:
                spoken.append(self._as_user(content, Source.TOOL_RESULTS, "observation"))
        answered = [
            {"role": "tool", "tool_call_id": id, "content": text or ""} for id, text in answers.items()
        ]
        return answered + spoken

    def _carried_over(self, opening: list[Json], results: list[Json], delegated: list[Json]) -> list[Json]:
        if summaries := [result["content"] for result in results if result.get("content")]:
            prompt = [message for message in opening if message["role"] == "system"]
            return prompt + [self._as_user(summary, Source.SUMMARY, "summary") for summary in summaries]
        # Terminus-2 logs only references. It keeps its first message, and the exchange that asked questions.
        asking = [
            each for each in delegated if str((each.get("agent") or {}).get("name")).endswith("-questions")
        ]
        return opening + [_said(step) for each in asking for step in each["steps"]]

    def _as_user(self, content: Json, source: Source, name: str) -> Json:
        for text in texts_in(content):
            self.builder.tag(text, source, name)
        return {"role": "user", "content": content}


def _run_id(trajectory: Json, log: Log) -> Json:
    """`NAME.PART.json` beside `NAME.json` is a part of that run, so that a folder counts no call twice."""
    extra = (trajectory.get("agent") or {}).get("extra") or {}
    if log.path and extra.keys() & {"parent_session_id", "continuation_index"}:
        whole = _trajectory_at(log.path.with_name(f"{log.stem.rpartition('.')[0]}.json"), gaps=[])
        if whole and whole.get("session_id"):
            return whole["session_id"]
    return (
        extra.get("parent_session_id")
        or trajectory.get("session_id")
        or trajectory.get("trajectory_id")
        or log.stem
    )


def _trajectory_at(path: Path, gaps: list[str]) -> Json:
    try:
        if path.is_file():
            with log_at(path, gaps) as log:
                return next(filter(recognises, log.head), None)
    except CtxtraceError as error:
        gaps.append(str(error))
    except OSError:  # the reference is no possible name of a file
        pass
    return None


def _replaces_context(step: Json, refs: list[Json]) -> bool:
    if step["source"] != "system":
        return False
    if management := (step.get("extra") or {}).get("context_management"):
        return bool(management.get("boundary") == "replace")
    # Before version 1.7, only the step's words and references tell.
    return bool(refs) and "summarization" in "".join(texts_in(step.get("message"))).lower()


def _said(step: Json) -> Json:
    role = "assistant" if step["source"] == "agent" else step["source"]
    tool_calls = [
        {
            "id": call["tool_call_id"],
            "function": {"name": call["function_name"], "arguments": call.get("arguments")},
        }
        for call in step.get("tool_calls") or ()
    ]
    more = {"reasoning_content": step.get("reasoning_content"), "tool_calls": tool_calls}
    return {"role": role, "content": step.get("message")} | {
        key: value for key, value in more.items() if value
    }


def _usage(step: Json) -> Usage | None:
    if (step.get("llm_call_count") or 1) > 1:  # a sum over several calls is not the size of any context
        return None
    counts = step.get("metrics") or {}
    written = (counts.get("extra") or {}).get("cache_creation_input_tokens", 0)
    return Usage(
        counts.get("prompt_tokens", 0),
        counts.get("cached_tokens", 0),
        written,
        counts.get("completion_tokens", 0),
    )
