"""Gemini's Interactions API, where a conversation is a list of typed steps that the server may hold."""

from dataclasses import replace

from ctxtrace.model import Billing, Block, Call, Json, Parameters, Usage
from ctxtrace.providers import blocks
from ctxtrace.providers.counts import CountNames, figure, label, usage_of
from ctxtrace.providers.deltas import Fragments, StreamReader, append, merge, parsed_arguments, without_nulls
from ctxtrace.providers.provider import Layout, Output, Provider, Route, holding

ROLE_OF_STEP = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
"""The steps that are messages."""
_CONTENT_TYPES = ("text", "image", "audio", "video", "document")
_OTHER_REPLY_KEYS = ("output", "content", "type")
"""What tells an unfinished response or item of the Responses API from an interaction."""
_COUNTS = CountNames("total_input_tokens", "total_output_tokens", "total_cached_tokens")
_PARAMETERS = """agent agent_config background store previous_interaction_id environment labels service_tier
    response_mime_type response_modalities webhook_config"""


def _read_parameters(call: Call, found: Parameters) -> None:
    if isinstance(call.frame.get("previous_interaction_id"), str):
        found.previous_reply = call.frame["previous_interaction_id"]
    match call.frame:
        case {"generation_config": {"tool_choice": "any" | {"allowed_tools": {"mode": "any"}}}}:
            found.must_call_tool = True


def is_content(value: Json) -> bool:
    """Whether a value is a part of a message. An `input` that lists such parts is one user message."""
    return isinstance(value, dict) and value.get("type") in _CONTENT_TYPES and "role" not in value


def _read_part(value: Json, role: str) -> list[Block] | None:
    match value:
        case {"type": "thought"}:
            text = "\n".join(str(part.get("text", "")) for part in blocks.objects_in(value.get("summary")))
            return blocks.signed(blocks.reasoning(text), value.get("signature"))
        # The Responses API has calls of these types too, but with a `call_id` and without a signature.
        case {"type": "function_call", "name": name, "id": call_id} if "call_id" not in value:
            return blocks.tool_call(name, value.get("arguments", {}), call_id)
        case {"type": str(kind), "signature": _} if kind.endswith("_call"):
            name = value.get("name") or kind.removesuffix("_call")
            return blocks.served(blocks.tool_call(name, value.get("arguments", {}), value.get("id")))
        case {"type": "tool_search_result", "result": list(specs)}:
            return [block for spec in specs for block in blocks.definition(spec)]
        case {"type": str(kind), "call_id": call_id} if kind.endswith("_result"):
            failed = value.get("is_error") is True
            result = blocks.tool_result(value.get("result"), call_id, value.get("name"), failed)
            return blocks.served(result, kind != "function_result")
    return None


def tools_in(message: dict[str, Json]) -> list[Block]:
    """The tools that a system step adds."""
    return [block for spec in blocks.listed(message.get("added_tools")) for block in blocks.definition(spec)]


def _read_output(body: Json) -> Output | None:
    match body:
        case {"usage": {"total_input_tokens": _}} | {"object": "interaction"}:
            pass
        case {"steps": list(), "status": _} | {"outputs": list(), "status": _}:  # `outputs` is the older name
            pass
        case {"id": str(), "status": "in_progress" | "queued"} if body.keys().isdisjoint(_OTHER_REPLY_KEYS):
            pass  # a background interaction, which has no steps yet
        case _:
            return None
    steps = blocks.listed(body.get("steps") or body.get("outputs"))
    said = [step for step in steps if not (isinstance(step, dict) and step.get("type") == "user_input")]
    counts = body.get("usage")
    billing = Billing(tier=label(body.get("service_tier")))
    if not (usage := _usage(counts)):
        return Output(said, None, billing)
    searches = blocks.objects_in(counts.get("grounding_tool_count"))
    billing.web_searches = sum(
        figure(item, "count") for item in searches if item.get("type") == "google_search"
    )
    fetched = figure(counts, "total_tool_use_tokens")  # what Google's own tools added
    first = figure(counts, "initial_input_tokens") or usage.input
    if fetched or first < usage.input:
        billing.rounds = [usage, Usage(fetched)] if fetched else [usage]
    if first < usage.input:  # an agent went round several times, and the total is only a bill
        usage = Usage(first, output=usage.output)
    return Output(said, usage, billing)


def _usage(counts: Json) -> Usage | None:
    """The usage, with thinking added to the output, and with the tokens of audio and images named."""
    if not isinstance(counts, dict):
        return None

    def tokens(kind: str, modality: str) -> int:
        details = blocks.objects_in(counts.get(f"{kind}_tokens_by_modality"))
        return sum(figure(item, "tokens") for item in details if item.get("modality") == modality)

    usage = usage_of(
        counts,
        _COUNTS,
        input_audio=tokens("input", "audio") - tokens("cached", "audio"),
        cache_audio_read=tokens("cached", "audio"),
        output_audio=tokens("output", "audio"),
        output_image=tokens("output", "image"),
    )
    return usage and replace(usage, output=usage.output + figure(counts, "total_thought_tokens"))


def _read_error(body: Json) -> str | None:
    match body:
        case {"status": "failed", "errors": [{"message": str(why)}, *_]}:
            return why
        case {"status": "failed", "steps": list()} | {"status": "failed", "object": "interaction"}:
            return "the interaction failed"
    return None


class _Stream(StreamReader):
    """The events from `interaction.created` to `interaction.completed`, which has the usage but no steps."""

    def __init__(self) -> None:
        self._body: dict[str, Json] = {"object": "interaction"}
        self._steps: dict[int, dict[str, Json]] = {}

    @staticmethod
    def claims(event: dict[str, Json]) -> bool:
        return str(event.get("event_type")).startswith(("interaction.", "step."))

    def add(self, event: dict[str, Json]) -> None:
        match event:
            case {"event_type": "step.start", "step": dict(step)}:
                self._steps[event["index"]] = merge({}, step)
            case {"event_type": "step.delta", "delta": dict(delta)}:
                _add_delta(self._steps.setdefault(event["index"], {"type": "model_output"}), delta)
            case {"interaction": dict(interaction)}:
                self._body |= without_nulls(interaction)
                self.stopped = self.over = event["event_type"] == "interaction.completed"

    def body(self) -> dict[str, Json]:
        for step in self._steps.values():
            if type(step.get("arguments")) is Fragments:
                step["arguments"] = parsed_arguments(step["arguments"])
        return self._body | {"steps": list(self._steps.values()) or self._body.get("steps") or []}


def _add_delta(step: dict[str, Json], delta: dict[str, Json]) -> None:
    """Text and arguments grow. Anything else, such as a signature or an image, comes whole."""
    match delta:
        case {"type": "arguments_delta"}:
            append(step, "arguments", delta.get("arguments") or "")
        case {"type": "thought_summary", "content": dict(part)}:
            _add_part(step, "summary", part)
        case _ if is_content(delta):
            _add_part(step, "content", delta)
        case _:
            step |= {key: value for key, value in without_nulls(delta).items() if key != "type"}


def _add_part(step: dict[str, Json], key: str, part: dict[str, Json]) -> None:
    parts = step[key] = step.get(key) or []
    if not (parts and "text" in parts[-1] and "text" in part):
        parts.append({})
    merge(parts[-1], part, ("text",))


PROVIDER = Provider(
    routes=[
        Route(
            "interactions",
            r"/v1\w*(?:/projects/.+)?/interactions",
            holding(r'"(?:model|agent)"\s*:\s*"', r'"(?:input|previous_interaction_id)"\s*:'),
        )
    ],
    read_parameters=_read_parameters,
    read_output=_read_output,
    streams=[_Stream],
    read_part=_read_part,
    read_error=_read_error,
    layouts=[Layout("input", {}, _PARAMETERS, ("previous_interaction_id", "agent background"))],
)
