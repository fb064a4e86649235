"""Chooses the tools that a variant offers: the application's, and never one that the provider would run."""

from collections.abc import Iterable

from ctxtrace.client.pairs import valid_name
from ctxtrace.model import Block, Json
from ctxtrace.providers.tool_schemas import is_definition, is_listed_by_server, namespace_of, plain_definition
from ctxtrace.providers.writing.writer import Tool, Writer


class Toolbox:
    """Writes the definitions of one format's steps."""

    def __init__(self, writer: Writer, is_native: bool) -> None:
        self._writer, self._is_native = writer, is_native

    def can_offer(self, block: Block) -> bool:
        """Whether a block defines a tool that the application runs."""
        if not is_definition(block) or is_listed_by_server(block):
            return False
        if (entry := self._entry_of(block)) is not None:
            return self._writer.is_applications_tool(entry, block.data)
        return "name" in block.data and block.data.get("type") in (None, "function", "custom")

    def offered(self, definitions: Iterable[Block]) -> list[Tool]:
        """The entries for a request's tools. Of several definitions with one name, the first is kept."""
        tools: dict[object, Tool] = {}
        names = set()
        for block in definitions:
            entry = self._entry_of(block)
            name = namespace_of(block) or "", valid_name(block.name) if entry is None else block.name
            if name in names:
                continue
            names.add(name)
            if entry is None:
                spec = _plain_spec(block)
                tools[block] = Tool(self._writer.tool(spec), [spec])
            else:
                tools.setdefault(name[0] or block.piece, Tool(entry, [])).specs.append(block.data)
        return list(tools.values())

    def _entry_of(self, block: Block) -> Json:
        """The entry of the recorded tools that holds a definition. None if one must be written."""
        entry = block.piece.value if block.piece and self._is_native else None
        is_in_conversation = "name" in block.data and namespace_of(block) is None
        return entry if isinstance(entry, dict) and "role" not in entry and not is_in_conversation else None


def _plain_spec(block: Block) -> dict[str, Json]:
    """A definition's name, description and schema, and nothing that only one format knows."""
    plain = plain_definition(block.data)
    schema = plain.get("parameters")
    spec = {"name": valid_name(block.name)}
    if plain.get("description"):
        spec["description"] = plain["description"]
    return spec | {
        "parameters": schema if schema and isinstance(schema, dict) else {"type": "object", "properties": {}}
    }
