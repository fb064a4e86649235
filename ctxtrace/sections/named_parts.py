"""The pieces of named parts, whose names say what their source is."""

from ctxtrace.model import Block, Json, Source
from ctxtrace.names import plain_name, source_named
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.providers.blocks import media, placed
from ctxtrace.providers.read import as_message, read_item, read_tool, read_turn
from ctxtrace.providers.tool_schemas import is_tool_schema
from ctxtrace.values.text import name_of, text_of

GOAL_PARTS = ("goal", "目标", "任务目标")
CONSTRAINT_PARTS = ("constraints", "约束")
_ROLES = {Source.SYSTEM: "system", Source.USER: "user", Source.TOOL_RESULTS: "tool"}


def asks(part: str) -> bool:
    """Whether the part holds the latest request, so that any in the history are earlier ones."""
    return source_named(part) is Source.USER and plain_name(part) not in (*GOAL_PARTS, "task", "任务")


def read_part(part: str, value: Json, has_request: bool) -> list[Block]:
    source = source_named(part) or Source.OTHER
    if source is Source.TOOLS:
        if is_tool_schema(value):
            return read_tool(value)
        source = Source.TOOL_RESULTS
    if as_message(value) is None and not read_item(value):
        if (attached := media(_ROLES.get(source, ""), value)) and attached[0].media:
            attached[0].source, attached[0].part = source, part
            return attached
        text = text_of(value)
        data = value if isinstance(value, dict | list) and text.startswith(("{", "[")) else None
        name = name_of(value) or part
        block = Block(
            source, part if STUB.match(name) else name, text, _ROLES.get(source, ""), part, data=data
        )
        return placed([block], value) if value is not None and (text or source is Source.TOOL_RESULTS) else []
    blocks = read_turn(value, "user")
    for block in blocks:
        if source is Source.HISTORY:
            if block.source is Source.USER and has_request:
                block.source = Source.HISTORY
        elif source is Source.USER:
            block.part = part if block.source is Source.USER and not has_request else ""
        elif block.source in (Source.USER, Source.HISTORY, Source.SYSTEM):
            block.source, block.name, block.part = source, part, part
    return blocks
