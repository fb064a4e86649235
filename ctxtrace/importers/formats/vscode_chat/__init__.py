"""VS Code's chats: what "Chat: Export Chat" writes, and the files in a workspace's `chatSessions` folder.

A chat is a list of `requests`, one for each message by the user. Copilot's agent logs each of its calls as
one of the request's `toolCallRounds`. Other modes log only the reply that was displayed.
"""

from collections.abc import Iterator

from ctxtrace.importers.amend import add_lacks
from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import error_text, first, listed, parsed, texts_in
from ctxtrace.importers.formats.vscode_chat import content
from ctxtrace.importers.formats.vscode_chat.patches import WHOLE, chats_in
from ctxtrace.importers.history import History, reply_parts
from ctxtrace.importers.log import Log
from ctxtrace.importers.parts import tool_call
from ctxtrace.importers.usage import reads_usage, token_count
from ctxtrace.model import Json, Lack, Options, Run, Source, Usage

FORMAT = "vscode-chat"
_LACKS = (Lack.SYSTEM_PROMPT, Lack.TOOL_DEFINITIONS, "instruction files")


def recognises(record: Json) -> bool:
    """Whether a record is a chat, or the first line of one that is saved as patches."""
    match record:
        case {"kind": kind, "v": {"requests": list(), "sessionId": _}}:
            return bool(kind == WHOLE)
        case {"responderUsername": _, "requests": list()} | {
            "requests": [{"requestId": _, "variableData": _}, *_]
        }:
            return True
    return False


def runs(log: Log) -> Iterator[Run]:
    """One run for each chat."""
    for chat in chats_in(log):
        with log.tolerating():
            builder = RunBuilder(chat.get("sessionId") or log.stem, FORMAT, exact=False, lacks=_LACKS)
            reader = _Chat(builder, chat["requests"])
            for request in chat["requests"]:
                with log.tolerating():
                    reader.read(request)
            yield builder.run


class _Chat:
    """Replays a chat's requests in order, keeping the history as Copilot did."""

    def __init__(self, builder: RunBuilder, requests: list[Json]) -> None:
        self._builder, self._history = builder, History(builder)
        self._opening: list[Json] = []
        """The message about the workspace, which stays first even after a summary."""
        self._results: dict[str, Json] = {}
        """By call id. If a request reaches its limit of rounds, the next has its last results."""
        self._summaries: dict[str, str] = {}
        """By the id of the last round that each stands for, which may be in an earlier request."""
        for request in requests:
            if isinstance(results := first(request, "result.metadata.toolCallResults"), dict):
                self._results |= results
            for summary in listed(first(request, "result.metadata.summaries result.metadata.summary")):
                self._summaries[str(first(summary, "toolCallRoundId"))] = first(summary, "text")

    def read(self, request: Json) -> None:
        """Add a request, and a call for each of its rounds."""
        metadata = first(request, "result.metadata")
        self._add_request(request, metadata)
        rounds = listed(first(metadata, "toolCallRounds"))
        if not rounds and (text := content.displayed_text(request.get("response"))):
            rounds = [{"response": text}]
        for round in rounds:
            self._add_round(round, request, is_last=round is rounds[-1])
            if summary := round.get("summary") or self._summaries.get(round.get("id")):
                self._builder.tag(summary, Source.SUMMARY, "summary")
                self._history.replace([*self._opening, {"role": "user", "content": summary}])
        if any(round.get("thinking") for round in rounds):  # reasoning is sent only within its request
            self._history.replace(filter(None, map(_without_thinking, self._history.messages)))

    def _add_request(self, request: Json, metadata: Json) -> None:
        """Add the user's message, with the attachments and reminders that Copilot rendered around it."""
        if not self._opening and (parts := content.rendered_parts(first(metadata, "renderedGlobalContext"))):
            for text in texts_in(parts):
                self._builder.tag(text, Source.OTHER, "workspace")
            self._opening = [{"role": "user", "content": parts}]
            self._history.replace(self._opening + self._history.messages)
        parts = []
        for part in content.rendered_parts(first(metadata, "renderedUserMessage")):
            if typed := content.typed_in(part.get("text", "")):
                parts += self._history.request_parts(part["text"], typed, "editor context")
            else:
                parts.append(part)
        if not parts and request.get("confirmation") and first(metadata, "toolCallRounds"):
            return  # a click on "Continue" or "Try Again", which sends nothing new
        if not parts and first(request, "variableData.variables"):
            add_lacks(self._builder.run, "attachments")
        if parts := parts or content.rendered_parts(first(request, "message.text message")):
            self._history.add({"role": "user", "content": parts})

    def _add_round(self, round: Json, request: Json, is_last: bool) -> None:
        """Add a call and its results. A request's usage and its error are those of its last call."""
        calls = [
            tool_call(call["id"], call["name"], parsed(call["arguments"]))
            for call in listed(round.get("toolCalls"))
        ]
        parts = reply_parts("".join(texts_in(first(round, "thinking.text"))), round.get("response")) + calls
        model = first(request, "result.metadata.resolvedModel modelId")
        self._history.add_call(
            parts,
            Options(model=str(model or "").removeprefix("copilot/")),
            time=round.get("timestamp") or request.get("timestamp"),
            usage=_usage(request) if is_last else None,
            error=error_text(first(request, "result.errorDetails")) if is_last and not parts else None,
        )
        unanswered = {call["id"] for call in calls} - self._results.keys()
        if unanswered and not is_last:  # the next round was shown results that the log lacks
            add_lacks(self._builder.run, Lack.CONTENT)
            self._history.incomplete = True
        for call in calls:
            result = self._results.get(call["id"])
            self._history.add_result(call["id"], content.result_content(result) if result else "")
        if unanswered and is_last:  # the user stopped it, and Copilot leaves such calls out from then on
            kept = (_without_calls(unanswered, message) for message in self._history.messages)
            self._history.replace(filter(None, kept))
        if text := round.get("hookContext"):
            self._history.add_injected(text, "hook")


@reads_usage
def _usage(request: Json) -> Usage | None:
    """The usage of a request's last call, which newer versions log. They do not say how much was cached."""
    total = token_count(request, "result.metadata.promptTokens result.usage.promptTokens promptTokens")
    output = token_count(request, "result.metadata.outputTokens result.usage.completionTokens")
    return Usage(total, output=output) if total else None


def _without_thinking(message: Json) -> Json:
    """The message without its reasoning, or None if it has nothing else."""
    if message["role"] != "assistant":
        return message
    parts = [part for part in message["content"] if part["type"] != "thinking"]
    return message | {"content": parts} if parts else None


def _without_calls(ids: set[str], message: Json) -> Json:
    """The message without these tool calls and their results, or None if it has no others."""
    parts = listed(message["content"])
    kept = [part for part in parts if first(part, "id tool_use_id") not in ids]
    if len(kept) == len(parts):
        return message
    return message | {"content": kept} if any(part["type"] == "tool_use" for part in kept) else None
