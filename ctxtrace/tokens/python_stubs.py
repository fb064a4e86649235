"""Writes a tool as a Python function, with a data class for each nested object.

Google does not publish how Gemini 2.5 is shown a tool. Of the forms that were tried, this one agrees best
with its bills: a nested object costs far more than its names and values do.
"""

from ctxtrace.model import Json
from ctxtrace.values.walk import object_or_empty

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_DEEPEST = 12
"""How many levels of nested schemas are written out."""
_MAX_REFERENCES = 200
"""How many `$ref`s of one tool are spelled out, so that references cannot multiply the work."""


def python_stub(name: str, description: str, parameters: dict[str, Json]) -> str:
    """The data classes that a tool's parameters need, then its signature and docstring."""
    writer = _Writer(parameters)
    fields, notes = writer.fields_of(parameters, _class_name(name), 0)
    signature = "".join(f"    {field},\n" for field in fields)
    function = f"def {name}(\n{signature}) -> dict:\n{_docstring(description, 'Args', notes)}"
    return "\n".join([*writer.classes, function])


class _Writer:
    """Writes schemas as type annotations, and gathers the classes that they name."""

    def __init__(self, root: dict[str, Json]) -> None:
        self.classes: list[str] = []
        self._definitions = object_or_empty(root.get("$defs")) | object_or_empty(root.get("definitions"))
        self._references_left = _MAX_REFERENCES

    def fields_of(self, schema: Json, owner: str, depth: int) -> tuple[list[str], list[str]]:
        """An object's properties as annotated names, and as the lines of a docstring."""
        required = schema.get("required")
        needed = set(map(str, required)) if isinstance(required, list) else set()
        fields, notes = [], []
        for name, item in object_or_empty(schema.get("properties")).items():
            kind = self._annotation(item, owner + _class_name(name), depth + 1)
            fields.append(f"{name}: {kind}" if name in needed else f"{name}: {kind} | None = None")
            notes.append(f"{name}: {object_or_empty(item).get('description') or ''}")
        return fields, notes

    def _annotation(self, schema: Json, name: str, depth: int) -> str:
        """The type for a schema. If it is an object, a class called `name` is written for it."""
        match schema if depth < _DEEPEST else None:
            case {"$ref": str(path)} if self._references_left:  # one that refers to itself is unrolled
                self._references_left -= 1
                return self._annotation(self._definitions.get(path.rpartition("/")[2]), name, depth + 1)
            case {"enum": list(values)}:
                return f"Literal{values}"
            case {"anyOf": list(kinds)} | {"oneOf": list(kinds)} | {"allOf": list(kinds)}:
                return " | ".join(self._annotation(kind, name, depth + 1) for kind in kinds)
            case {"properties": dict(properties)} if properties:
                fields, notes = self.fields_of(schema, name, depth)
                body = _docstring(str(schema.get("description") or ""), "Attributes", notes)
                body += "".join(f"  {field}\n" for field in fields)
                self.classes.append(f"@dataclasses.dataclass(kw_only=True)\nclass {name}:\n{body}")
                return name
            case {"items": items}:
                return f"list[{self._annotation(items, name, depth + 1)}]"
            case {"type": str(kind)}:
                return _TYPES.get(kind.lower(), "dict")
        return "Any"


def _docstring(summary: str, heading: str, notes: list[str]) -> str:
    """A docstring in Google's style, with the notes under a heading."""
    listing = "".join(f"    {note}\n" for note in notes)
    return f'  """{summary}\n\n  {heading}:\n{listing}  """\n'


def _class_name(name: str) -> str:
    """`GetWeather` for `get_weather`."""
    return name.title().replace("_", "")
