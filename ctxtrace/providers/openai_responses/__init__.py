"""OpenAI Responses, where calls, results and reasoning are items beside the messages."""

from ctxtrace.model import Block as Block
from ctxtrace.model import Call, Json, Parameters
from ctxtrace.model import Source as Source
from ctxtrace.providers.deltas import StreamReader as StreamReader
from ctxtrace.providers.deltas import append as append
from ctxtrace.providers.deltas import joined_up as joined_up
from ctxtrace.providers.openai_responses.parts import read_part, read_tool
from ctxtrace.providers.openai_responses.stream import Stream
from ctxtrace.providers.openai_responses.usage import read_output
from ctxtrace.providers.provider import HAS_INPUT, Provider, Route
from ctxtrace.providers.provider import Output as Output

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
    match frame.get("reasoning"):
        case {"context": "all_turns"}:
            found.keeps_reasoning = True


def can_be_continued(reply_id: str) -> bool:
    """Whether a later request can name this reply in place of sending its history."""
    return reply_id.startswith("resp")


def without_echo(response: Json) -> Json:
    """The response without its copy of the request's tools and instructions, which are stored already."""
    match response:
        case {"object": "response"}:
            return {key: value for key, value in response.items() if key not in _ECHOED}
    return response


PROVIDER = Provider(
    routes=[Route("responses", r"(?:/deployments/([^/]+))?/responses", HAS_INPUT)],
    read_parameters=_read_parameters,
    read_output=read_output,
    streams=[Stream],
    read_part=read_part,
    read_tool=read_tool,
)
