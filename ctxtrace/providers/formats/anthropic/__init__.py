"""Anthropic Messages, and the text completions of its older models."""

from ctxtrace.model import Block, Call, Parameters
from ctxtrace.patterns import lazy_pattern
from ctxtrace.providers.formats.anthropic.edits import asks_for_room, keeps_earlier_thinking
from ctxtrace.providers.formats.anthropic.parts import read_part
from ctxtrace.providers.formats.anthropic.stream import CompletionStream, MessageStream
from ctxtrace.providers.formats.anthropic.usage import read_output
from ctxtrace.providers.provider import HAS_MESSAGES, Provider, Route

_SESSION = lazy_pattern(r'_session_[\da-f-]{36}\Z|"session_id": ?"[^"]*"')
"""The part of Claude Code's `user_id` that changes with each session of one person."""


def is_attribution(block: Block) -> bool:
    """Whether a system block is Claude Code's note to Anthropic's server, which keeps it from the model.

    It differs in every request. Another provider's model does read it, and its cache breaks.
    """
    return block.text.startswith("x-anthropic-billing-header:") and "\n" not in block.text


def _read_parameters(call: Call, found: Parameters) -> None:
    match call.frame.get("additionalModelRequestFields") or call.frame:  # the first is Claude on Bedrock
        case {"thinking": {"type": "enabled"}} | {"reasoning_config": {"type": "enabled"}}:
            found.thinking = True
    if call.frame.get("thinking") == {"type": "disabled"}:
        found.thinking = False
    if keeps_earlier_thinking(call.frame):
        found.keeps_reasoning = True
    found.makes_room |= asks_for_room(call.frame)
    match call.frame.get("metadata"):
        case {"user_id": str(owner)} if owner:
            found.owner = _SESSION.sub("", owner)
    match call.frame.get("thread"):
        case {"type": "continue", "previous_message_id": str(previous)}:
            found.inherits_setup, found.previous_reply = True, previous
        case {"type": "continue"}:  # as a baseline writes it, with the id beside it
            found.inherits_setup = True


PROVIDER = Provider(
    routes=[
        Route("messages", r"/v1/messages", HAS_MESSAGES),
        # Claude on Vertex AI
        Route("rawPredict streamRawPredict", r"/models/(?!count-tokens:)([^/:]+):\w+", HAS_MESSAGES),
    ],
    read_parameters=_read_parameters,
    read_output=read_output,
    streams=[MessageStream, CompletionStream],
    read_part=read_part,
)
