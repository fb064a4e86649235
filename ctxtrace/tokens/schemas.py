"""Writes out tool definitions and output schemas as the model reads them, so that they can be counted.

A provider does not show the model the JSON that was sent. Each family has a *style* in families.toml:

    json         the JSON, with spaces
    typescript   a tool as `type search = (_: {query: string}) => any;`
    python       a tool as `def search(query: str) -> dict:` with a docstring (see python_stubs.py)
    compact      an output schema as JSON without spaces, under a heading
    values       only the names and values of a tool, since the markup around them is not public
    openapi      like `values`, but a schema is shown only if it is OpenAPI, not JSON Schema
    enforced     nothing: the output schema only constrains decoding
"""

import json
from collections.abc import Iterator

from ctxtrace.model import Json
from ctxtrace.providers.tool_schemas import has_openapi_schema, plain_definition, plain_output_schema
from ctxtrace.tokens.python_stubs import python_stub
from ctxtrace.values.text import as_json
from ctxtrace.values.walk import object_or_empty

_ENFORCED = ("additionalProperties", "required")
"""The keywords that OpenAI enforces while it decodes a reply, and does not show to the model."""
_HOLD_NAMES = ("properties", "$defs", "definitions")
"""The keywords under which the keys are the application's own names, and not more keywords."""
_PARAMETER_DEPTH = 4
"""The JSON depth of a top-level parameter's type in a tool's definition. Anything deeper is `nested`."""
_DEEPEST = 12
"""How many levels of nested schemas are written out. Each can take two levels of JSON."""


def tool_text(spec: dict[str, Json], style: str) -> tuple[str, dict[str, float]]:
    """A tool's definition as text in a style, and the terms that stand for any markup that is not public."""
    name, description = str(spec.get("name", "")), str(spec.get("description") or "")
    parameters = object_or_empty(plain_definition(spec).get("parameters"))
    if style == "typescript":
        argument = ""
        if parameters.get("properties"):
            argument = f"_: {_doc_comments(parameters)}{_TypeScript(parameters).of(parameters)}"
        return f"{_comment(description)}type {name} = ({argument}) => any;\n\n", {}
    if style == "python":
        return python_stub(name, description, parameters), {}
    if style == "openapi" and not has_openapi_schema(spec):
        parameters = {}
    if style in ("values", "openapi"):
        return _values({"name": name, "description": description, "parameters": parameters})
    return as_json({"description": description, "name": name, "parameters": parameters}), {}


def schema_text(output_format: dict[str, Json], style: str) -> tuple[str, dict[str, float]]:
    """An output schema as text in a style, and the terms for its markup. Empty if it is only enforced."""
    spec = plain_output_schema(output_format)
    if style == "enforced" or spec is None:
        return "", {}
    schema = spec.get("schema", spec)
    if style == "openapi":  # Google's SDKs write OpenAPI's types in capitals, such as "OBJECT"
        return _values({"parameters": schema}) if str(spec.get("type")).isupper() else ("", {})
    if style == "compact":
        text = json.dumps(_without_enforced(schema), ensure_ascii=False, separators=(",", ":"))
        return f"## {spec.get('name', '')}\n\n{_comment(spec.get('description'))}{text}", {}
    return schema if isinstance(schema, str) else as_json(schema), {}


class _TypeScript:
    """Writes a JSON Schema as the TypeScript type that OpenAI's models read."""

    def __init__(self, root: dict[str, Json]) -> None:
        self._unwritten = object_or_empty(root.get("$defs")) | object_or_empty(root.get("definitions"))

    def of(self, schema: Json, depth: int = 0) -> str:
        """The type for the root schema or a part of it. "any" if it is unknown or nested too deep."""
        match schema if depth < _DEEPEST else None:
            case {"$ref": str(path)}:  # spelled out once, so that references cannot multiply the work
                name = path.rpartition("/")[2]
                return self.of(self._unwritten.pop(name), depth + 1) if name in self._unwritten else name
            case {"enum": list(values)}:
                return " | ".join(map(as_json, values))
            case {"const": value}:
                return as_json(value)
            case {"anyOf": list(kinds)} | {"oneOf": list(kinds)} | {"allOf": list(kinds)}:
                return " | ".join(self.of(kind, depth + 1) for kind in kinds)
            case {"properties": dict(properties)} if properties:
                required = schema.get("required")
                needed = set(map(str, required)) if isinstance(required, list) else set()
                lines = (self._line(name, item, name in needed, depth) for name, item in properties.items())
                return "{\n" + "".join(lines) + "}"
            case {"items": items}:
                return self.of(items, depth + 1) + "[]"
            case {"type": list(names)}:
                return " | ".join(map(str, names))
            case {"type": str(name)}:
                return name
        return "any"

    def _line(self, name: str, schema: Json, required: bool, depth: int) -> str:
        """One property of an object, under its comments: `limit?: integer, // default: 10`."""
        schema = object_or_empty(schema)
        default = f" // default: {schema['default']}" if schema.get("default") is not None else ""
        kind = self.of(schema, depth + 1)
        return f"{_doc_comments(schema)}{name}{'' if required else '?'}: {kind},{default}\n"


def _values(spec: Json) -> tuple[str, dict[str, float]]:
    """The style `values`: a definition's names and values, and its counts of keywords and nested words."""
    words = list(_words(spec, 0))
    keywords = sum(word is None for word, _ in words)
    nested = sum(depth > _PARAMETER_DEPTH for _, depth in words)
    terms = {"keyword": keywords, "word": len(words) - keywords, "nested": nested}
    return " ".join(word for word, _ in words if word), dict(terms)


def _words(value: Json, depth: int, named: bool = False) -> Iterator[tuple[str | None, int]]:
    """Yields each name and value in a schema with its depth, and None in place of each keyword.

    `named` says that the keys of `value` are the application's names. Capitals, as in "STRING", are lowered.
    """
    if depth > 2 * _DEEPEST:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            if named or (item and key != "additionalProperties"):
                yield key if named else None, depth
                yield from _words(item, depth + 1, not named and key in _HOLD_NAMES)
    elif isinstance(value, list):
        for item in value:
            yield from _words(item, depth + isinstance(item, dict | list))
    else:
        yield str(value).lower() if str(value).isupper() else str(value), depth


def _without_enforced(value: Json, depth: int = 0, named: bool = False) -> Json:
    """A schema without the keywords that are only enforced. `named` is as in `_words`."""
    if depth > 2 * _DEEPEST:
        return None
    if isinstance(value, dict):
        return {
            key: _without_enforced(item, depth + 1, not named and key in _HOLD_NAMES)
            for key, item in value.items()
            if named or key not in _ENFORCED
        }
    return [_without_enforced(item, depth + 1) for item in value] if isinstance(value, list) else value


def _doc_comments(schema: dict[str, Json]) -> str:
    """A schema's title and description as TypeScript comments."""
    return _comment(schema.get("title")) + _comment(schema.get("description"))


def _comment(text: Json) -> str:
    """The text with "// " before each line. Empty for None."""
    return "".join(f"// {line}\n" for line in str(text or "").splitlines())
