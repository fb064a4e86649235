"""Reads an event of an ADK session, which Python saves in snake case and the web UI in camel case."""

from dataclasses import dataclass

from ctxtrace.importers.fields import error_text, first, listed, texts_in
from ctxtrace.importers.usage import (
    reads_usage,
    token_count,
)
from ctxtrace.model import Json, Usage
from ctxtrace.patterns import lazy_pattern

_CAPITAL = lazy_pattern("[A-Z]")
_CLIENT_FUNCTIONS = "adk_request_credential", "adk_request_confirmation", "adk_framework"
"""ADK writes calls of these to talk to the application. No model makes or sees them."""


@dataclass(slots=True)
class Event:
    """One entry of a session. Its `parts` are Gemini's, in snake case."""

    author: str
    role: Json
    parts: list[dict[str, Json]]
    time: float
    invocation: Json = None
    branch: str = ""
    """The path of agents that it happened under, such as `root.left`. Parallel agents have different ones."""
    scope: Json = None
    """What sets apart the events of one task. Only the agent that has the task sees them."""
    node: str = ""
    """Its place in a workflow, such as `review@1/critic@1`."""
    output: Json = None
    """What its node hands to the next one."""
    usage: Usage | None = None
    model: Json = None
    error: str | None = None
    summarises: tuple[float, float] | None = None
    """For a compaction, the times of the first and the last event that its parts replace."""
    rewinds_to: Json = None
    """The invocation from which on this event undoes the session."""

    @property
    def is_reply(self) -> bool:
        """Whether it has the form of a model's reply or failure. The output of code has the same role."""
        if self.author == "user" or self.summarises:
            return False
        has_words = any("code_execution_result" not in part for part in self.parts)
        return self.role == "model" and has_words if self.parts else bool(self.error or self.usage)

    def continues(self, before: "Event") -> bool:
        """Whether both are from one call. A stream's text and its tool calls can be saved apart."""
        if (self.author, self.invocation, self.node) != (before.author, before.invocation, before.node):
            return False
        if not (self.is_reply and before.is_reply and before.parts):
            return False
        if self.usage and before.usage and self.usage.input != before.usage.input:
            return False
        return bool(self.calls()) and not before.calls()

    def is_within(self, branch: str) -> bool:
        """Whether an agent on this branch may see it: it is from the same branch, or from one above."""
        return not (branch and self.branch) or f"{branch}.".startswith(f"{self.branch}.")

    def starts_turn_of(self, agent: str) -> bool:
        """Whether an agent's current turn starts here: someone else speaks, and not just to hand over."""
        names = [first(part, "function_call.name function_response.name") for part in self.parts]
        if self.author == agent or self.summarises or "transfer_to_agent" in names:
            return False
        is_result = self.author == "user" and any(names)
        return bool(self.role) and not is_result and any(not part.get("thought") for part in self.parts)

    def calls(self) -> list[Json]:
        return [part["function_call"] for part in self.parts if "function_call" in part]


def is_event(record: Json) -> bool:
    """Whether a record has the fields that ADK gives to every event."""
    match record:
        case {"author": str(), "actions": dict()}:
            return "invocation_id" in record or "invocationId" in record
        case {"author": str(), "content": {"parts": list()}}:
            return bool(first(record, "invocation_id invocationId"))
    return False


def event_from(record: Json) -> Event:
    fields = _in_snake_case(record, depth=3)
    compaction = first(fields, "actions.compaction")
    content = first(compaction, "compacted_content") or fields.get("content")
    parts = [_in_snake_case(part, depth=2) for part in listed(first(content, "parts"))]
    if any(first(part, "function_call.name function_response.name") in _CLIENT_FUNCTIONS for part in parts):
        parts = []
    event = Event(
        str(fields["author"]),
        first(content, "role"),
        [part for part in parts if any(part.values())],
        float(fields.get("timestamp", 0)),
        fields.get("invocation_id"),
        branch=str(fields.get("branch", "")),
        scope=fields.get("isolation_scope"),
        node=str(first(fields, "node_info.path") or ""),
        output=record.get("output"),
        usage=_usage(fields.get("usage_metadata")),
        model=fields.get("model_version"),
        error=None if parts else error_text(first(fields, "error_message error_code")),
        rewinds_to=first(fields, "actions.rewind_before_invocation_id"),
    )
    if event.output is None and first(fields, "node_info.message_as_output"):
        event.output = "".join(texts_in([part for part in event.parts if not part.get("thought")]))
    if compaction:
        event.summarises = float(compaction["start_timestamp"]), float(compaction["end_timestamp"])
    return event


def _in_snake_case(value: Json, depth: int) -> Json:
    """The value with snake-case keys and no nulls, down to `depth`. Below lies the application's data."""
    if not (depth and isinstance(value, dict)):
        return value
    return {
        _CAPITAL.sub(r"_\g<0>", key).lower(): _in_snake_case(item, depth - 1)
        for key, item in value.items()
        if item is not None
    }


@reads_usage
def _usage(counts: Json) -> Usage | None:
    prompt, cached = (
        token_count(counts, "prompt_token_count"),
        token_count(counts, "cached_content_token_count"),
    )
    output = token_count(counts, "candidates_token_count")
    thoughts = token_count(counts, "thoughts_token_count")
    if token_count(counts, "total_token_count") != prompt + output:  # through LiteLLM, they are in the output
        output += thoughts
    return Usage(prompt, cached, output=output) if prompt else None
