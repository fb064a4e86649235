"""Repeats what Codex does to the items of its history between logging them and sending them."""

import math
import re

from ctxtrace.importers.builder import RunBuilder
from ctxtrace.importers.fields import texts_in
from ctxtrace.model import Json, Source
from ctxtrace.patterns import lazy_pattern

NEVER_SENT = ("ghost_snapshot", "other", "compaction_trigger")
"""Types of item that are logged in the history and never reach the model."""
_COMPACTIONS = ("compaction", "compaction_summary", "context_compaction")
_INJECTED = lazy_pattern(
    r"""(?P<memory>\#\ AGENTS\.md\ instructions|<user_instructions>)
    | <(?P<element>skill|[a-z]+_\w+)[ >].*</(?P=element)>\s*\Z
    | Warning:\ (apply_patch\ was\ requested|The\ maximum\ number\ of\ unified\ exec)
    | Message\ Type:\ (?!NEW_TASK)""",
    re.VERBOSE | re.DOTALL,
)
"""The start of a user message that Codex wrote itself.

For example `# AGENTS.md instructions for /shop`, a whole `<environment_context>...</environment_context>`, or
`Warning: apply_patch was requested`.
"""
_ENCRYPTED = "<encrypted_content></encrypted_content>"
"""Stands in for a part of another agent's message that has no readable text."""
_SUMMARY_OPENER = "Another language model started to solve"
_BYTES_PER_TOKEN = 4
_ALLOWANCE = 1.2
"""A tool's output is cut to this multiple of the truncation policy's limit as it enters the history."""


def as_sent(logged: Json, policy: Json, builder: RunBuilder) -> Json:
    """A logged item as the model was sent it, or None for an item of an unknown type.

    A tool's output is cut by the truncation `policy`, if there is one. User messages that Codex wrote itself
    are tagged in the builder.
    """
    item = {key: value for key, value in logged.items() if not key.startswith("internal_")}
    kind = item.get("type", "message" if "role" in item else "")
    if kind in _COMPACTIONS:
        return {"type": "compaction", "encrypted_content": item.get("encrypted_content")}
    if kind == "agent_message":
        parts = [part if "text" in part else text_part(_ENCRYPTED) for part in item["content"]]
        kind, item = "message", {"type": "message", "role": "user", "content": parts}
    if kind == "message" and item["role"] == "user":
        for text in texts_in(item["content"]):
            if injected := _INJECTED.match(text):
                if injected["memory"]:
                    builder.tag(text, Source.MEMORY, "AGENTS.md")
                else:
                    builder.tag(text, Source.OTHER, injected["element"] or "injected")
    if kind.endswith("_call_output"):
        if isinstance(output := item.get("output"), dict):  # as the first versions wrote it
            item["output"] = output = output.get("content", output)
        if policy and isinstance(output, str):
            item["output"] = _truncated(output, policy)
    is_known = kind in ("message", "reasoning", "additional_tools") or kind.endswith(("_call", "_output"))
    return item if is_known else None


def is_output(item: Json) -> bool:
    """Whether the model wrote this item: an assistant message, reasoning or a tool call."""
    kind = item.get("type", "")
    return bool(item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call"))


def aborted_results(output: list[Json], after: list[Json]) -> list[Json]:
    """The results that Codex makes up for the tool calls in `output` that have no result in `after`."""
    answered = {str(item.get("call_id")) for item in after}
    return [
        {"type": f"{item['type']}_output", "call_id": item.get("call_id"), "output": "aborted"}
        for item in output
        if item.get("type") in ("function_call", "custom_tool_call")
        and str(item.get("call_id")) not in answered
    ]


def compacted(history: list[Json], record: Json) -> list[Json]:
    """The history after a compaction: the record's replacement, or else the requests and the summary."""
    summary = record.get("message")
    if (kept := record.get("replacement_history")) is None:
        kept = [item for item in history if _is_request(item)]
        if summary:
            kept.append({"type": "message", "role": "user", "content": [text_part(summary)]})
    if summary or any(item.get("type") in _COMPACTIONS for item in kept):
        return list(kept)
    return [*kept, {"type": "compaction"}]  # the server made a summary, which the log leaves out


def rolled_back(history: list[Json], turns: int) -> list[Json]:
    """The history without its last `turns` turns, each of which starts at a user's request."""
    starts = [index for index, item in enumerate(history) if _is_request(item)]
    if not starts:
        return history
    end = starts[-turns:][0]
    # The messages that were injected ahead of a turn are removed with it, except for the first turn.
    while end > starts[0] and history[end - 1].get("role") in ("user", "developer") and end - 1 not in starts:
        end -= 1
    return history[:end]


def _is_request(item: Json) -> bool:
    """Whether an item is a user message that is neither injected by Codex nor a summary."""
    texts = texts_in(item.get("content"))
    return item.get("role") == "user" and not any(
        _INJECTED.match(text) or text.startswith(_SUMMARY_OPENER) for text in texts
    )


def _truncated(text: str, policy: Json) -> str:
    """The text with its middle cut out to fit the policy, as in `compiling…5 tokens truncated…done`."""
    unit, size = ("tokens", _BYTES_PER_TOKEN) if policy["mode"] == "tokens" else ("chars", 1)
    budget, data = math.ceil(policy["limit"] * _ALLOWANCE) * size, text.encode(errors="replace")
    if len(data) <= budget:
        return text
    ends = data[: budget // 2], data[len(data) - (budget - budget // 2) :]
    head, tail = (end.decode(errors="ignore") for end in ends)
    removed = (
        math.ceil((len(data) - budget) / size) if unit == "tokens" else len(text) - len(head) - len(tail)
    )
    return f"{head}…{removed} {unit} truncated…{tail}"


def text_part(text: str) -> Json:
    """A text part of a user message, in the Responses format."""
    return {"type": "input_text", "text": text}
