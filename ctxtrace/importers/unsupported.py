"""Names the logs that ctxtrace cannot read, so that each is refused for what it is and is never misread.

Each function takes one record, and gives what the error calls its file, or None.
"""

from ctxtrace.importers.fields import first, listed
from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern

_IFLOW_REPLY_ID = lazy_pattern(r"response-\d{13}")
_AIDER_HEADING = lazy_pattern(r"# aider chat started at |TO LLM \d{4}-")
_COUNTS_INPUT = lazy_pattern(r"(?i)(?:input|prompt)[_.]?tokens?(?:_?count)?\\*\"[^,\d]{0,60}[1-9]")
"""Matches `"input_tokens": 12` and `"promptTokenCount": 12`, also inside a JSON string."""


def look_alike(record: Json) -> str | None:
    """A log that an importer would take for its own format, and read wrongly."""
    match record:
        case {"parentUuid": _, "message": {"id": str(id)}} if _IFLOW_REPLY_ID.match(id):
            return "an iFlow CLI log"  # each line repeats some of the last, under the same parent
        case {"role": "_system_prompt" | "_checkpoint" | "_usage"}:
            return "a log of the older Kimi CLI"
        case {"type": "user" | "assistant", "content": _} if not record.keys() & {"role", "id", "uuid"}:
            if first(record, "synthetic_reason model_id tool_calls"):
                return "a Grok CLI log"
        case {"type": "message", "session_id": _, "role": _, "text": _}:
            return "Droid's stream-json output"
    for message in listed(first(record, "messages conversation") or record):
        kinds = {str(first(part, "type")) for part in listed(first(message, "parts content"))}
        if "toolRequest" in kinds:
            return "a goose session"
        if "step-start" in kinds and first(message, "role"):  # one message holds several calls
            return "a list of the Vercel AI SDK's UI messages"
    return None


def other_format(record: Json) -> str | None:
    """A log in a format that no importer recognises."""
    match record:
        case {"role": "user" | "assistant", "message": {"content": list()}}:
            return "a Cursor transcript"
        case {"conversations": [{"from": _, "value": _}, *_]}:
            return "a ShareGPT data set"
        case (
            {"run_type": str(), "inputs": _}
            | {"post": [{"run_type": _}, *_]}
            | {"patch": [{"dotted_order": _}, *_]}
        ):
            return "a list of LangSmith runs"
        case {"type": "system", "subtype": "init", "session_id": _}:
            return "an agent's stream-json output"
        case {"type": "thread.started", "thread_id": _}:
            return "the output of `codex exec --json`"
        case {"type": "session_start", "id": _, "cwd": _}:
            return "a Droid session"
        case {"step_index": _, "source": _, "type": "USER_INPUT"}:
            return "an Antigravity transcript"
        case {"message": {"type": "TurnBegin", "payload": _}}:
            return "a log of the older Kimi CLI"
        case {"kind": "request" | "response", "parts": [{"part_kind": _}, *_]}:
            return "a list of Pydantic AI messages"
        case {"mapping": dict(), "current_node": _}:
            return "a ChatGPT export"
        case {"chat_messages": list(), "uuid": _}:
            return "a Claude.ai export"
    return None


def part_of_log(records: list[Json]) -> str | None:
    """What a file is, and what to open instead, if it only goes with a log and holds no request itself."""
    match records:
        case [{"type": "message", "role": "assistant", "stop_reason": _}]:
            return "a model's reply without its request. Open the folder that holds both"
        case [{"request_file": _, "session_id": _}, *_]:
            return "the index of Claude Code's request bodies. Open its folder"
        case [{"agentId": "model-calls", "parentUuid": _}, *_]:
            return "Claude Code's record of its side calls. Open the conversation's own transcript"
    return None


def text_format(first_line: str) -> str | None:
    """A log that is not JSON, by its first line."""
    return "an Aider history" if _AIDER_HEADING.match(first_line) else None


def counts_input_tokens(text: str) -> bool:
    """Whether some of a log's JSON gives a count of input tokens, which shows that a model was called."""
    return bool(_COUNTS_INPUT.search(text))
