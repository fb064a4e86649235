"""Reads a context that was dumped as named parts, such as `{"system": ..., "docs": [...], "query": ...}`."""

from ctxtrace.model import Block, Json, Source
from ctxtrace.names import plain_name, source_named
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.providers.blocks import media, placed
from ctxtrace.providers.read import as_message, read_item, read_tool, read_turn
from ctxtrace.providers.tool_schemas import is_tool_schema
from ctxtrace.values.text import name_of, text_of

GOAL_PARTS = ("goal", "目标", "任务目标")
CONSTRAINT_PARTS = ("constraints", "约束")
"""The names of the parts that also act as the options `goal` and `constraints`."""
_ROLES = {Source.SYSTEM: "system", Source.USER: "user", Source.TOOL_RESULTS: "tool"}


def holds_request(part: str) -> bool:
    """Whether a part of this name holds the latest request: "query" does, and "goal" or "task" does not."""
    return source_named(part) is Source.USER and plain_name(part) not in (*GOAL_PARTS, "task", "任务")


def read_part(part: str, value: Json, has_request: bool) -> list[Block]:
    """The blocks of one piece of a named part. The part's name sets their source.

    `has_request` says that some part holds the latest request, so user messages in the history are older.
    """
    source = source_named(part) or Source.OTHER
    if source is Source.TOOLS:
        if is_tool_schema(value):
            return read_tool(value)
        source = Source.TOOL_RESULTS
    if as_message(value) is None and not read_item(value):
        return _read_plain_value(part, source, value)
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


def _read_plain_value(part: str, source: Source, value: Json) -> list[Block]:
    """The block of a value that is no message: an image, a file, a text or JSON.

    None and an empty text give no block, except that an empty tool result is kept.
    """
    role = _ROLES.get(source, "")
    if (attached := media(role, value)) and attached[0].media:
        attached[0].source, attached[0].part = source, part
        return attached
    text, name = text_of(value), name_of(value) or part
    if value is None or (not text and source is not Source.TOOL_RESULTS):
        return []
    data = value if isinstance(value, dict | list) and text.startswith(("{", "[")) else None
    return placed([Block(source, part if STUB.match(name) else name, text, role, part, data=data)], value)
