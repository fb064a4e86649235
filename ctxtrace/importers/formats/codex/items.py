"""What Codex does to the items of its history between logging them and sending them."""

import math
import re

from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import texts_in
from ctxtrace.model import Json, Source

NEVER_SENT = ("ghost_snapshot", "other", "compaction_trigger")
_COMPACTIONS = ("compaction", "compaction_summary", "context_compaction")
_INJECTED = re.compile(
    r"""(?P<memory>\#\ AGENTS\.md\ instructions|<user_instructions>)
    | <(?P<element>skill|[a-z]+_\w+)[ >].*</(?P=element)>\s*\Z
    | Warning:\ (apply_patch\ was\ requested|The\ maximum\ number\ of\ unified\ exec)
    | Message\ Type:\ (?!NEW_TASK)""",
    re.VERBOSE | re.DOTALL,
)
_ENCRYPTED = "<encrypted_content></encrypted_content>"
_SUMMARY_OPENER = "Another language model started to solve"
_BYTES_PER_TOKEN = 4
_ALLOWANCE = 1.2
"""Output enters the history cut to this multiple of the truncation policy."""


def as_sent(logged: Json, policy: Json, builder: RunBuilder) -> Json:
    """None for an item of an unknown type. Text that Codex put in the user's mouth is tagged."""
    item = {key: value for key, value in logged.items() if not key.startswith("internal_")}
    kind = item.get("type", "message" if "role" in item else "")
    if kind in _COMPACTIONS:
        return {"type": "compaction", "encrypted_content": item.get("encrypted_content")}
    if kind == "agent_message":
        parts = [part if "text" in part else _text(_ENCRYPTED) for part in item["content"]]
        kind, item = "message", {"type": "message", "role": "user", "content": parts}
    if kind == "message" and item["role"] == "user":
        for text in texts_in(item["content"]):
            if found := _INJECTED.match(text):
                source, name = (Source.MEMORY, "AGENTS.md") if found["memory"] else (Source.OTHER, "injected")
                builder.tag(text, source, found["element"] or name)
    if kind.endswith("_call_output"):
        if isinstance(output := item.get("output"), dict):  # as the first versions wrote it
            item["output"] = output = output.get("content", output)
        if policy and isinstance(output, str):
            item["output"] = _truncated(output, policy)
    return item if kind in ("message", "reasoning") or kind.endswith(("_call", "_output")) else None


def is_output(item: Json) -> bool:
    kind = item.get("type", "")
    return bool(item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call"))


def aborted(output: list[Json], after: list[Json]) -> list[Json]:
    """The results that Codex makes up for calls that never got one."""
    answered = {str(item.get("call_id")) for item in after}
    return [
        {"type": f"{item['type']}_output", "call_id": item.get("call_id"), "output": "aborted"}
        for item in output
        if item.get("type") in ("function_call", "custom_tool_call")
        and str(item.get("call_id")) not in answered
    ]


def compacted(history: list[Json], record: Json) -> list[Json]:
    summary = record.get("message")
    if (kept := record.get("replacement_history")) is None:
        kept = [item for item in history if _is_request(item)]
        kept += [{"type": "message", "role": "user", "content": [_text(summary)]}] if summary else []
    if summary or any(item.get("type") in _COMPACTIONS for item in kept):
        return list(kept)
    return [*kept, {"type": "compaction"}]  # the server made a summary, which the log leaves out


def rolled_back(history: list[Json], turns: int) -> list[Json]:
    starts = [at for at, item in enumerate(history) if _is_request(item)]
    if not starts:
        return history
    end = starts[-turns:][0]
    # What was injected for a turn goes with it, unless that is the first.
    while end > starts[0] and history[end - 1].get("role") in ("user", "developer") and end - 1 not in starts:
        end -= 1
    return history[:end]


def _is_request(item: Json) -> bool:
    texts = texts_in(item.get("content"))
    return item.get("role") == "user" and not any(
        _INJECTED.match(text) or text.startswith(_SUMMARY_OPENER) for text in texts
    )


def _truncated(text: str, policy: Json) -> str:
    unit, size = ("tokens", _BYTES_PER_TOKEN) if policy["mode"] == "tokens" else ("chars", 1)
    budget, data = math.ceil(policy["limit"] * _ALLOWANCE) * size, text.encode(errors="replace")
    if len(data) <= budget:
        return text
    ends = data[: budget // 2], data[len(data) - (budget - budget // 2) :]
    head, tail = (end.decode(errors="ignore") for end in ends)
    gone = math.ceil((len(data) - budget) / size) if unit == "tokens" else len(text) - len(head) - len(tail)
    return f"{head}…{gone} {unit} truncated…{tail}"


def _text(text: str) -> Json:
    return {"type": "input_text", "text": text}
