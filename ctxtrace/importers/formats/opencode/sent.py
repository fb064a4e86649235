"""Turns OpenCode's logged messages into the ones that it sends to the model."""

from ctxtrace.importers import parts
from ctxtrace.importers.builder import seconds
from ctxtrace.importers.fields import first, listed
from ctxtrace.model import Json

STAND_INS = {"compaction": "What did we do so far?", "subtask": "The following tool was executed by the user"}
"""The text that is sent for these types of part."""
_CLEARED = "[Old tool result content cleared]"
_INTERRUPTED = "[Tool execution was interrupted]"
_SENT_AS_TEXT = "text/plain", "application/x-directory"
"""An attachment of these types has its content in a text part beside it."""


def messages_of(message: Json, time: float) -> list[Json]:
    """What is sent for a logged message in a call at this time."""
    if message["info"]["role"] != "user":
        return [each for step in steps_in(message) for each in reply_of(step, time) if each["content"]]
    content = []
    for part in message["parts"]:
        match part:
            case {"type": "text", "text": str(text)} if text and not part.get("ignored"):
                content.append(parts.text(text))
            case {"type": "file"} if part["mime"] not in _SENT_AS_TEXT:
                content.append(_attachment(part))
            case {"type": kind} if kind in STAND_INS:
                content.append(parts.text(STAND_INS[kind]))
    return [parts.message("user", content)] if content else []


def is_sent_back(reply: Json) -> bool:
    """Whether a reply joins the context. A failed one does not, unless the user stopped it in mid-answer."""
    if error := reply["info"].get("error"):
        has_answer = any(part["type"] in ("text", "tool") for part in reply["parts"])
        return has_answer and first(error, "name") == "MessageAbortedError"
    return True


def steps_in(reply: Json) -> list[list[Json]]:
    """A reply's parts, cut at each `step-start` that follows a finished step. There is at least one step.

    A retry repeats `step-start`. What the failed attempt wrote stays in the reply, so it is the same step.
    """
    steps: list[list[Json]] = [[]]
    is_finished = False
    for part in reply["parts"]:
        if part["type"] == "step-start" and is_finished:
            steps.append([])
            is_finished = False
        steps[-1].append(part)
        is_finished |= part["type"] == "step-finish"
    return steps


def reply_of(step: list[Json], time: float) -> list[Json]:
    """A step's assistant message, and then a message with its tools' results if it called any."""
    content, results = [], []
    for part in step:
        match part:
            case {"type": "text", "text": str(text)} if text:
                content.append(parts.text(text))
            case {"type": "reasoning", "text": str(text)} if text:
                content.append(parts.thinking(text))
            case {"type": "tool", "state": state}:
                content.append(parts.tool_call(part["callID"], part["tool"], state.get("input")))
                results.append(_result(part["callID"], state, time))
    return [parts.message("assistant", content), *([parts.message("user", results)] if results else [])]


def _result(call_id: Json, state: Json, time: float) -> Json:
    """A tool's result as it is sent at this time. The log keeps the output of one that was cleared."""
    match state:
        case {"status": "completed"} if 0 < seconds(first(state, "time.compacted")) <= time:
            return parts.tool_result(call_id, _CLEARED)
        case {"status": "completed", "output": str(output)}:
            files = list(map(_attachment, listed(state.get("attachments"))))
            return parts.tool_result(call_id, [parts.text(output), *files] if files else output)
        case {"status": "error", "metadata": {"interrupted": True, "output": str(output)}}:
            return parts.tool_result(call_id, output)
    return parts.tool_result(call_id, state.get("error") or _INTERRUPTED, failed=True)


def _attachment(file: Json) -> Json:
    """An attached image or document, whose `url` is a data URL."""
    return parts.media(file["mime"], file["url"].partition(";base64,")[2])
