"""A tool's definition, whichever request format spelt it."""

from ctxtrace.model import Block, Json, Source

_SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


def is_definition(block: Block) -> bool:
    return block.source is Source.TOOLS and isinstance(block.data, dict)


def plain_definition(spec: dict[str, Json]) -> dict[str, Json]:
    """With its schema under `parameters`, and without the `type` that only says that it is a function."""
    plain = {key: value for key, value in spec.items() if (key, value) != ("type", "function")}
    for key in _SCHEMA_KEYS:
        if key in plain and "parameters" not in plain:
            schema = plain.pop(key)
            is_wrapped = isinstance(schema, dict) and list(schema) == ["json"]  # as Bedrock has it
            plain["parameters"] = schema["json"] if is_wrapped else schema
    return plain
