"""Tool definitions and output schemas as providers write them into the prompt, not as they are sent."""

import json
from collections.abc import Iterator

from ctxtrace.model import Json
from ctxtrace.providers.tool_schemas import has_openapi_schema, plain_definition, plain_output_schema
from ctxtrace.values.text import as_json

_ENFORCED = ("additionalProperties", "required")
"""OpenAI holds a reply to these while it is decoded, and does not show them."""
_NAMED = ("properties", "$defs", "definitions")
"""Keywords whose keys are the application's names."""
_FLAT = 4
"""How deep the type of a function's own parameter lies in its definition."""
_DEEPEST = 12


def tool_text(spec: dict[str, Json], style: str) -> tuple[str, dict[str, float]]:
    """A function's text, and the terms that stand for the markup round it where that is not public."""
    name, description = str(spec.get("name", "")), str(spec.get("description") or "")
    parameters = _object(plain_definition(spec).get("parameters"))
    if style == "typescript":
        argument = f"_: {_notes(parameters)}{_Types(parameters).of(parameters)}"
        argument *= bool(parameters.get("properties"))
        return f"{_comment(description)}type {name} = ({argument}) => any;\n\n", {}
    if style in ("values", "openapi"):
        if style == "openapi" and not has_openapi_schema(spec):
            parameters = {}
        return _values({"name": name, "description": description, "parameters": parameters})
    return as_json({"description": description, "name": name, "parameters": parameters}), {}


def schema_text(output_format: dict[str, Json], style: str) -> tuple[str, dict[str, float]]:
    """The same for an output schema. There is no text where the provider only enforces it."""
    spec = plain_output_schema(output_format)
    if style == "enforced" or spec is None:
        return "", {}
    schema = spec.get("schema", spec)
    if style == "openapi":  # which Google's SDKs write with types in capitals; JSON Schema is only enforced
        return _values({"parameters": schema}) if str(spec.get("type")).isupper() else ("", {})
    if style == "compact":
        text = json.dumps(_shown(schema), ensure_ascii=False, separators=(",", ":"))
        return f"## {spec.get('name', '')}\n\n{_comment(spec.get('description'))}{text}", {}
    return schema if isinstance(schema, str) else as_json(schema), {}


class _Types:
    """JSON Schema as the TypeScript that OpenAI's models read."""

    def __init__(self, root: dict[str, Json]) -> None:
        self._unwritten = _object(root.get("$defs")) | _object(root.get("definitions"))

    def of(self, schema: Json, depth: int = 0) -> str:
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
                lines = (self._line(name, own, name in needed, depth) for name, own in properties.items())
                return "{\n" + "".join(lines) + "}"
            case {"items": items}:
                return self.of(items, depth + 1) + "[]"
            case {"type": list(names)}:
                return " | ".join(map(str, names))
            case {"type": str(name)}:
                return name
        return "any"

    def _line(self, name: str, schema: Json, required: bool, depth: int) -> str:
        own = _object(schema)
        default = f" // default: {own['default']}" if own.get("default") is not None else ""
        kind = self.of(own, depth + 1)
        return f"{_notes(own)}{name}{'' if required else '?'}: {kind},{default}\n"


def _values(spec: Json) -> tuple[str, dict[str, float]]:
    words = list(_words(spec, 0))
    terms: dict[str, float] = {
        "keyword": sum(word is None for word, _ in words),
        "nested": sum(depth > _FLAT for _, depth in words),
    }
    return " ".join(word for word, _ in words if word), terms


def _words(value: Json, depth: int, named: bool = False) -> Iterator[tuple[str | None, int]]:
    """Names and values, with None for each keyword, and how deep each lies."""
    if depth > 2 * _DEEPEST:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            if named or (item and key != "additionalProperties"):
                yield key if named else None, depth
                yield from _words(item, depth + 1, not named and key in _NAMED)
    elif isinstance(value, list):
        for item in value:
            yield from _words(item, depth + isinstance(item, dict | list))
    else:
        yield str(value).lower() if str(value).isupper() else str(value), depth


def _shown(value: Json, depth: int = 0, named: bool = False) -> Json:
    if depth > 2 * _DEEPEST:
        return None
    if isinstance(value, dict):
        return {
            key: _shown(item, depth + 1, not named and key in _NAMED)
            for key, item in value.items()
            if named or key not in _ENFORCED
        }
    return [_shown(item, depth + 1) for item in value] if isinstance(value, list) else value


def _notes(schema: dict[str, Json]) -> str:
    return _comment(schema.get("title")) + _comment(schema.get("description"))


def _comment(text: Json) -> str:
    return "".join(f"// {line}\n" for line in str(text or "").splitlines())


def _object(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}
