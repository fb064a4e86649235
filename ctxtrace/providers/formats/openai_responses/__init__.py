"""OpenAI Responses, where calls, results and reasoning are items beside the messages."""

from ctxtrace.model import Call, Json, Parameters
from ctxtrace.providers.blocks import objects_in
from ctxtrace.providers.formats.openai_responses.parts import read_part, read_tool
from ctxtrace.providers.formats.openai_responses.stream import Stream
from ctxtrace.providers.formats.openai_responses.usage import read_output
from ctxtrace.providers.provider import HAS_INPUT, Provider, Route

_ECHOED = ("tools", "instructions", "text")


def _read_parameters(call: Call, found: Parameters) -> None:
    frame = call.frame
    if "input" in call.fields:
        found.api = "responses"
    if isinstance(frame.get("max_output_tokens"), int):
        found.max_output = frame["max_output_tokens"]
    if isinstance(frame.get("previous_response_id"), str):
        found.previous_reply = frame["previous_response_id"]
    match frame.get("conversation"):
        case str(name) | {"id": str(name)}:
            found.conversation = name
    found.compacts = any(
        edit.get("type") == "compaction" for edit in objects_in(frame.get("context_management"))
    )
    found.makes_room |= found.compacts or frame.get("truncation") == "auto"
    read_reasoning_mode(frame, found)


def read_reasoning_mode(body: Json, found: Parameters) -> None:
    """Notes whether earlier turns' reasoning is shown again, as a request asks or as its response states."""
    match body:
        case {"reasoning": {"context": "all_turns" | "current_turn" as mode}}:
            found.keeps_reasoning = mode == "all_turns"


def sealed_summaries(items: Json) -> list[str]:
    """The encrypted text of each summary in a list of items, or in a response."""
    if isinstance(items, dict):
        items = items.get("output")
    texts = (item.get("encrypted_content") for item in objects_in(items) if item.get("type") == "compaction")
    return [text for text in texts if isinstance(text, str)]


def without_echo(response: Json) -> Json:
    """The response without its copy of the request's tools and instructions, which are stored already."""
    match response:
        case {"object": "response"}:
            return {key: value for key, value in response.items() if key not in _ECHOED}
    return response


PROVIDER = Provider(
    routes=[Route("responses compact", r"(?:/deployments/([^/]+))?/responses(?:/compact)?", HAS_INPUT)],
    read_parameters=_read_parameters,
    read_output=read_output,
    streams=[Stream],
    read_part=read_part,
    read_tool=read_tool,
)
