"""Says how the request that is sent differs from the one that was recorded."""

from collections.abc import Iterator, Mapping
from enum import Enum

from ctxtrace.model import Block, Json, Source, Step
from ctxtrace.pieces.privacy.masking import MARKER
from ctxtrace.providers.tool_schemas import is_deferred, is_definition
from ctxtrace.providers.writing import lost_in_conversion
from ctxtrace.providers.writing.writer import Writer
from ctxtrace.values.text import as_json

_MOST_NAMES = 5


class Omission(Enum):
    """Why a block is never sent, as a sentence. `{}` stands for the names of such blocks."""

    PROVIDERS_TOOL = "Tools that the provider runs are switched off: {}."
    THINKING = "The model's earlier thinking is left out, since it cannot go into a changed request."
    WITHHELD = "What the trace does not hold is left out: {}."
    MEDIA = "Attachments that are not stored, or that this request cannot carry, are left out: {}."
    SCHEMA = "The output schema is left out."
    TOOL_CHANGE = "Orders to add or withdraw a tool in mid-conversation are left out: {}."
    EMPTY = "Empty messages are left out."


def notes_on(
    step: Step, writer: Writer, is_native: bool, omitted: Mapping[Block, Omission], unchanged: Json
) -> list[str]:
    """One sentence for each way in which the `unchanged` request differs from what the model was shown."""
    notes = [] if is_native else [_on_format(step, writer), *_on_parameters(step)]
    if lacks := step.trace.run.origin.lacks:
        notes.append(f"The log lacks: {', '.join(map(str, lacks))}.")
    if masked := len(MARKER.findall(as_json(unchanged))):
        notes.append(f"Masked values are sent as their markers: {masked}.")
    for why in Omission:
        if names := list(dict.fromkeys(block.name for block in omitted if omitted[block] is why)):
            more = ", ..." if len(names) > _MOST_NAMES else ""
            notes.append(why.value.format(", ".join(names[:_MOST_NAMES]) + more))
    return [*notes, *_on_server(step, writer), *_on_pairs(step)]


def _on_format(step: Step, writer: Writer) -> str:
    origin = step.trace.run.origin
    if step.call.shape == "parts":
        return f"The named parts are joined in order as {writer.name}, perhaps not as the application does."
    if not origin.is_verbatim:
        return f"The context is rebuilt from a log ({origin.format}), and is sent as {writer.name}."
    return f"The messages are written anew as {writer.name}."


def _on_parameters(step: Step) -> Iterator[str]:
    if lost := lost_in_conversion(step.call.frame):
        yield f"Parameters that do not carry over are left out: {', '.join(lost)}."


def _on_server(step: Step, writer: Writer) -> Iterator[str]:
    if writer.runs_tools_by_parameter:
        yield "The request's options for tools that the provider runs are switched off."
    if any(block.served for block in step.blocks):
        yield "Earlier calls and results of the provider's own tools are sent as plain text."
    tools = [block for block in step.blocks if is_definition(block)]
    first = next((at for at, block in enumerate(step.blocks) if block.source is not Source.TOOLS), 0)
    is_late = step.call.shape == "request" and any(map(is_definition, step.blocks[first:]))
    if is_late or any(is_deferred(tool.data) for tool in tools):
        yield "Tools that were to be loaded later are offered from the start."
    asked = step.parameters
    if (asked.previous_reply or asked.conversation) and not any(block.withheld for block in step.blocks):
        yield "The history that the server held is rebuilt from the earlier steps."
    if asked.makes_room or any(
        block.cleared or (block.source is Source.SUMMARY and block.name == "compaction")
        for block in step.blocks
    ):
        yield "The context is sent as the model read it, after any clearing or summary by the server."


def _on_pairs(step: Step) -> Iterator[str]:
    answered = {block.call for block in step.blocks}
    calls = (
        block
        for block in step.blocks
        if block.source is Source.TOOL_CALLS and not (block.whole or block.part)
    )
    if any(call not in answered and not call.served for call in calls):
        yield "A call that had no result is given a stand-in."
    if any(
        block.role == "tool" and block.call_id and not (block.call or block.served) for block in step.blocks
    ):
        yield "A result that had no call is sent as the user's text."
