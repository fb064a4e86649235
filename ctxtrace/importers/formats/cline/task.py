"""Reads `tasks/ID/api_conversation_history.json`, which holds every message of a task."""

from collections import deque

from ctxtrace.importers import parts
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import first, listed, non_empty, texts_in
from ctxtrace.importers.formats.cline.panel import Edit, Request, edits_beside, requests_beside, usage_of
from ctxtrace.importers.log import Log
from ctxtrace.importers.shrinking import ShrinkingHistory
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store.opening import Unreadable

HISTORY_FILE = "api_conversation_history.json"
_LACKS = Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS
_OPENING = 2
"""Cline never drops the task and the first reply."""
_NO_RESULT = "result missing"
"""What Cline sends for a tool call that has no result."""
_RESULT = lazy_pattern(r"(?s)\[([\w-]+)(?:\]| .*?\]) Result:")
"""Matches `[read_file for 'a.py'] Result:`. The group is the tool."""
_USERS_WORDS = lazy_pattern(r"(?m)^<(task|feedback|answer|user_message)>")
"""Cline puts all that the user types in one of these tags."""
_ASKING_TOOLS = frozenset({"ask_followup_question", "attempt_completion", "plan_mode_respond"})
"""The tools whose result is the user's answer."""
_SUMMARY = "This session is being continued from a previous conversation"
_FOLDER = lazy_pattern(r"# Current Working Directory \((.{1,500}?)\) Files")


def run(log: Log, format: str) -> Run:
    """The task as a run, whose id is the name of its folder."""
    logged = list(log)
    if any(map(_is_from_a_fork, logged)):
        raise Unreadable(
            f"{log.name} is a task of Roo Code or Kilo Code, which ctxtrace does not read. "
            "Record its calls with `ctxtrace proxy`."
        )
    is_in_folder = log.path is not None and log.path.name == HISTORY_FILE
    id = log.path.absolute().parent.name if log.path and is_in_folder else log.stem
    builder = RunBuilder(id, format, exact=False, lacks=_LACKS, group="task")
    requests = requests_beside(log, builder.run) if is_in_folder else {}
    edits = edits_beside(log, builder.run) if is_in_folder else []
    task = _Task(builder, logged, edits)
    for index in range(len(logged)):
        with log.tolerating():
            task.read(index, requests.get(index, Request()))
    return builder.run


def _is_from_a_fork(message: Json) -> bool:
    """Whether a message is from Roo Code or Kilo Code, which cut their history and count tokens otherwise."""
    details = (
        text for text in texts_in(first(message, "content")) if text.startswith("<environment_details>")
    )
    names_mode = any("# Current Mode\n<slug>" in text for text in details)
    return names_mode or bool(first(message, "isSummary isTruncationMarker condenseParent"))


class _Task:
    """Adds a task's messages to the context one by one, and cuts or edits it as Cline did for each call."""

    def __init__(self, builder: RunBuilder, logged: list[Json], edits: list[Edit]) -> None:
        self._builder, self._logged, self._edits = builder, logged, deque(edits)
        self._history = ShrinkingHistory(builder, kept_first=1)
        self._dropped_to = 0
        self._edited: dict[int, dict[int, str]] = {}
        """The texts that now replace parts, by the index of the message and then of the part."""
        folder = _FOLDER.search("\n".join(texts_in(first(logged[0], "content"))))
        self._meta = non_empty(cwd=folder and folder[1])

    def read(self, index: int, request: Request) -> None:
        """Add the message at this index, with a call if it is a reply."""
        logged = self._logged[index]
        if logged["role"] not in ("user", "assistant"):
            raise ValueError("a message of no known role")
        if logged["role"] == "user":
            self._history.add(self._as_sent(index, index - 1))
            return
        if self._apply_changes(index, request):
            kept = [*range(min(_OPENING, index)), *range(max(_OPENING, self._dropped_to + 1), index)]
            self._history.replace(list(map(self._as_sent, kept, [-1, *kept])))
        options = Options(model=first(logged, "modelInfo.modelId") or request.model, meta=self._meta)
        usage, time = request.usage or _usage(logged), request.time or logged.get("ts")
        self._history.add_reply(self._as_sent(index, index - 1), usage, time, options)

    def _apply_changes(self, index: int, request: Request) -> bool:
        """Note what was dropped and edited before the call for a reply. Returns whether anything was."""
        dropped_to = request.dropped_to
        changed = dropped_to is not None and dropped_to != self._dropped_to and dropped_to < index - 1
        if changed:
            self._dropped_to = dropped_to or 0
        while self._edits and self._edits[0].time < request.time:
            edit = self._edits.popleft()
            self._edited.setdefault(edit.message, {})[edit.part] = edit.text
            changed = True
        return changed

    def _as_sent(self, index: int, previous: int) -> Json:
        """The message at an index, as it is sent after the one at `previous`."""
        logged = self._logged[index]
        content = _content(logged)
        for place, text in self._edited.get(index, {}).items():
            if place < len(content):
                content[place] = _with_text(content[place], text)
        if logged["role"] == "user":
            before = _content(self._logged[previous]) if previous >= 0 else []
            calls = [part for part in before if part["type"] == "tool_use"]
            content = _with_results_paired(_results_apart(content), calls, previous == index - 1)
            for text in texts_in(content):
                self._tag(text)
        return parts.message(logged["role"], content)

    def _tag(self, text: str) -> None:
        """Give a source to a text in a user message, unless the user wrote it."""
        result = _RESULT.match(text)
        if _SUMMARY in text[: 2 * len(_SUMMARY)]:
            self._builder.tag(text, Source.SUMMARY, "summary")
        elif text.startswith("<environment_details>"):
            self._builder.tag(text, Source.OTHER, "environment_details")
        elif result:
            self._builder.tag(text, Source.TOOL_RESULTS, result[1])
        elif not _USERS_WORDS.search(text):
            self._builder.tag(text, Source.OTHER, "injected")


def _content(message: Json) -> list[Json]:
    """A message's content as a new list of parts."""
    return [parts.text(part) if isinstance(part, str) else part for part in listed(message["content"])]


def _with_text(part: Json, text: str) -> Json:
    """A text part, or a result that starts with one, with another text. Any other part is left as it is."""
    match part:
        case {"type": "text"}:
            return parts.text(text)
        case {"type": "tool_result", "content": [{"type": "text"}, *rest]}:
            return part | {"content": [parts.text(text), *rest]}
    return part


def _results_apart(content: list[Json]) -> list[Json]:
    """The parts, with each result that is logged as text in one part of its own.

    Older versions wrote a result's heading as a separate part. A text that quotes the user is cut in two.
    """
    apart: list[Json] = []
    follows_heading = False
    for part in content:
        if part["type"] != "text":
            apart.append(part)
            follows_heading = False
            continue
        text = part["text"]
        if follows_heading:
            text = f"{apart.pop()['text']}\n{text}"
        result = _RESULT.match(text)
        may_quote_user = result[1] in _ASKING_TOOLS if result else not text.startswith("<")
        if may_quote_user and (quote := _USERS_WORDS.search(text)):
            apart.append(parts.text(text[: quote.start()]))
            text = text[quote.start() :]
        apart.append(parts.text(text))
        follows_heading = result is not None and result[0] == text
    return apart


def _with_results_paired(content: list[Json], calls: list[Json], follows_calls: bool) -> list[Json]:
    """A user message's parts, starting with one result for each tool call in the message before it.

    A result that is logged as plain text answers the next open call, as tools run in order. `follows_calls`
    is false just after a cut, where the results belong to a dropped reply.
    """
    results = {part["tool_use_id"]: part for part in content if part["type"] == "tool_result"}
    unanswered = deque(call for call in calls if follows_calls and call["id"] not in results)
    rest = []
    for part in content:
        if unanswered and part["type"] == "text" and _RESULT.match(part["text"]):
            call_id = unanswered.popleft()["id"]
            results[call_id] = parts.tool_result(call_id, part["text"])
        elif part["type"] != "tool_result":
            rest.append(part)
    return [results.get(call["id"]) or parts.tool_result(call["id"], _NO_RESULT) for call in calls] + rest


def _usage(reply: Json) -> Usage | None:
    """The usage that newer versions log with a reply. Its `cached` is reads and writes together."""
    counts = first(reply, "metrics.tokens")
    return usage_of(first(reply, "modelInfo.providerId"), counts, "prompt cached - completion")
