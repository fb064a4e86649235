"""Reads a tool's definition or an output schema, whichever request format spelled it."""

from ctxtrace.model import Block, Json, Source

OUTPUT_SCHEMA = "output schema"
"""The name of the block that holds the schema which a reply must follow."""

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_ONLY_IN_TOOLS = {*_SCHEMA_KEYS[:3], "functionDeclarations", "function_declarations", "toolSpec"}
_NAMES_NO_PROPERTY = ("type", "title", "description", "$schema", "additionalProperties", "required")


def is_definition(block: Block) -> bool:
    """Whether the block is a tool's definition or an output schema, with its JSON in `data`."""
    return block.source is Source.TOOLS and isinstance(block.data, dict)


def is_tool_schema(value: Json) -> bool:
    """Whether a value in a part named `tools` defines a tool, and is not a tool's result."""
    match value:
        case {"type": "function"} | {"name": str(), "description": str()}:
            return "id" not in value
    return isinstance(value, dict) and not _ONLY_IN_TOOLS.isdisjoint(value)


def is_described(spec: dict[str, Json]) -> bool:
    """Whether the application wrote a description or a schema. A provider's own tools have neither."""
    return "name" in spec and any(key in spec for key in ("description", *_SCHEMA_KEYS))


def is_deferred(spec: dict[str, Json]) -> bool:
    """Whether the model is shown this tool only after it has searched for it."""
    return bool(spec.get("defer_loading"))


def is_tool_search(spec: dict[str, Json]) -> bool:
    """Whether this is Anthropic's tool for finding deferred tools, whose description the server adds."""
    return str(spec.get("type")).startswith("tool_search_tool_")


def as_loaded(spec: Json) -> Json:
    """A tool, or a namespace of tools, as a search has loaded it: no longer deferred."""
    if not isinstance(spec, dict):
        return spec
    loaded = _without_deferral(spec)
    if isinstance(loaded.get("tools"), list):
        loaded["tools"] = [_without_deferral(tool) for tool in loaded["tools"] if isinstance(tool, dict)]
    return loaded


def _without_deferral(spec: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in spec.items() if key != "defer_loading"}


def has_openapi_schema(spec: dict[str, Json]) -> bool:
    """Whether Gemini reads the tool's schema as OpenAPI, and not as JSON Schema."""
    return "parameters" in spec


def plain_definition(spec: dict[str, Json]) -> dict[str, Json]:
    """The definition with its schema under `parameters`, and without `"type": "function"`."""
    plain = {key: value for key, value in spec.items() if (key, value) != ("type", "function")}
    for key in _SCHEMA_KEYS:
        if key in plain and "parameters" not in plain:
            schema = plain.pop(key)
            is_wrapped = isinstance(schema, dict) and list(schema) == ["json"]  # as Bedrock has it
            plain["parameters"] = schema["json"] if is_wrapped else schema
    return plain


def plain_output_schema(spec: dict[str, Json]) -> dict[str, Json] | None:
    """An output format without its provider's wrapping. None if it asks for any JSON and has no schema."""
    match spec:
        case {"type": "json_object"}:
            return None
        case {"json_schema": dict(inner)} | {"structure": {"jsonSchema": dict(inner)}}:
            return inner
    return spec


def namespace_of(definition: Block) -> str | None:
    """The namespace in which a tool's name must be unique: "" for the request's own list of tools.

    None for a tool that has no name, or that a message or an item of the conversation brought.
    """
    entry = definition.piece.value if definition.piece else None
    if "name" not in definition.data or not isinstance(entry, dict) or "role" in entry:
        return None
    if entry.get("type") == "namespace":
        return str(entry.get("name"))
    return None if "tools" in entry else ""


def takes_nothing(spec: dict[str, Json]) -> bool:
    """Whether the application's own tool has no schema, or one that names no property."""
    plain = plain_definition(spec)
    if "parameters" not in plain:
        return "description" in plain and plain.keys() <= {"name", "description", "strict"}
    schema = plain["parameters"] or {}
    return isinstance(schema, dict) and all(key in _NAMES_NO_PROPERTY for key in schema if schema[key])


def is_listed_by_server(definition: Block) -> bool:
    """Whether a definition is from the provider's listing of an MCP server, whose tools the provider runs."""
    holder = definition.piece.value if definition.piece else None
    if isinstance(holder, dict) and definition.path[:1] == ("content",) and definition.path[1:]:
        holder = holder["content"][definition.path[1]]
    return isinstance(holder, dict) and holder.get("type") in ("mcp_list_tools", "mcp_tool_listing")
