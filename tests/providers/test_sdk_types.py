"""Walks the types of the providers' SDKs, builds a value of each from its annotations, and reads it.

When an SDK gains a type that nothing reads, a test here fails and names it.
"""

import enum
import re
from collections.abc import Iterable, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

import pytest
from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

from ctxtrace.providers.read import read_system, read_tool, read_turn

TEXT = "Refunds take five days."
SOURCES = {
    "tool_calls": r"\w*tool_use|\w+(?<!generation)_call|program|mcp_approval_request|toolUse|executable_code",
    "tool_results": r"\w*tool_result|(?!tool_search)\w+_output|\w+_response|toolResult|code_execution_result",
    "tools": r"tool_addition|tool_removal|mcp_tool_listing|mcp_list_tools|additional_tools|tool_search_output"
    r"|configuration_update|toolAddition|toolRemoval",
    "reasoning": r"\w*thinking|reasoning|reasoningContent|thought|thought_signature",
    "summary": "compaction",
    "retrieval": "search_result|searchResult",
}
"""A source that the types of these names must give. Any other must give some source, and none `other`."""
TEXTLESS = r"fallback|compaction_trigger|cachePoint|\w+_metadata|media_resolution|media_processing"
"""The types that the model is not shown, or that only describe the content beside them."""


def alternatives(hint):
    """The members of a union, without None and without wrappers such as `Required`."""
    origin = get_origin(hint)
    if origin in (Union, UnionType):
        return [each for member in get_args(hint) for each in alternatives(member)]
    if getattr(origin, "_name", getattr(origin, "__name__", "")) in ("Annotated", "Required", "NotRequired"):
        return alternatives(get_args(hint)[0])
    return [] if hint is NoneType else [hint]


@cache
def fields_of(hint):
    if is_typeddict(hint):
        return get_type_hints(hint)
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return {name: field.annotation for name, field in hint.model_fields.items()}
    return None


def values_of(hint, depth=3):
    """Values of a type, with every field set. Each member of each union is in one, down to `depth` objects."""
    values = []
    for one in alternatives(hint):
        if get_origin(one) is Literal:
            values.append(get_args(one)[0])
        elif get_origin(one) in (list, Iterable, Sequence):
            values += [[item] for item in values_of(get_args(one)[0], depth)]
        elif (fields := fields_of(one)) is not None:
            values += (
                varied({key: values_of(each, depth - 1) for key, each in fields.items()}) if depth else []
            )
        elif isinstance(one, enum.EnumType):
            values.append(list(one)[-1].value)
        else:
            values.append({str: TEXT, bytes: TEXT, int: 1, float: 0.5, bool: True}.get(one, {"a": TEXT}))
    return values


def varied(choices):
    """Objects that between them hold each of the choices for each key."""
    count = max(map(len, choices.values()), default=1) or 1
    return [{key: each[n % len(each)] for key, each in choices.items() if each} for n in range(count)]


def values_of_shape(shape):
    """The same for one of botocore's shapes."""
    if shape.type_name == "list":
        return [[item] for item in values_of_shape(shape.member)]
    if shape.type_name != "structure":
        return [(getattr(shape, "enum", None) or [TEXT])[0] if shape.type_name in ("string", "blob") else 1]
    choices = {key: values_of_shape(member) for key, member in shape.members.items()}
    if shape.is_tagged_union:
        return [{key: value} for key, each in choices.items() for value in each]
    return varied(choices)


def bedrock(name):
    session = pytest.importorskip("botocore.session").get_session()
    return values_of_shape(session.get_service_model("bedrock-runtime").shape_for(name))


def sdk_values(path):
    module, _, name = path.rpartition(".")
    return values_of(getattr(pytest.importorskip(module), name))


def misread(name, blocks):
    """Whether the blocks of a value of the named type lack its source."""
    sources = {block.source.value for block in blocks}
    if re.fullmatch(TEXTLESS, name):
        return bool(sources)
    expected = {source for source, names in SOURCES.items() if re.fullmatch(names, name)}
    return not sources or "other" in sources or not expected <= sources


def in_message(part, role="user"):
    return read_turn({"role": role, "content": [part]}, role)


@pytest.mark.parametrize(
    ("union", "role"),
    [
        ("anthropic.types.ContentBlockParam", "user"),
        ("anthropic.types.ContentBlock", "assistant"),
        ("anthropic.types.beta.BetaContentBlockParam", "user"),
        ("anthropic.types.beta.BetaContentBlock", "assistant"),
        ("openai.types.chat.ChatCompletionContentPartParam", "user"),
    ],
)
def test_content_blocks(union, role):
    values = sdk_values(union)
    assert values
    assert {part["type"] for part in values if misread(part["type"], in_message(part, role))} == set()


@pytest.mark.parametrize(
    ("union", "role"),
    [
        ("openai.types.responses.ResponseInputItemParam", "user"),
        ("openai.types.responses.ResponseOutputItem", "assistant"),
        ("openai.types.beta.BetaResponseInputItemParam", "user"),
        ("openai.types.beta.BetaResponseOutputItem", "assistant"),
        ("openai.types.chat.ChatCompletionMessageParam", "user"),
        ("openai.types.chat.ChatCompletionMessage", "assistant"),
    ],
)
def test_items_and_messages(union, role):
    named = [(item.get("type") or item["role"], item) for item in sdk_values(union)]
    assert named
    assert {name for name, item in named if misread(name, read_turn(item, role))} == set()


@pytest.mark.parametrize("spelling", ["snake_case", "camelCase", "with nulls"])
def test_gemini_parts(spelling):
    part = pytest.importorskip("google.genai.types").Part
    wrong = set()
    for name, field in part.model_fields.items():
        for value in values_of(field.annotation):
            given = {field.alias if spelling == "camelCase" else name: value}
            if spelling == "with nulls":
                given = dict.fromkeys(part.model_fields) | given
            if misread(name, in_message(given)):
                wrong.add(name)
    assert wrong == set()


def test_bedrock_blocks():
    read = [(part, in_message(part)) for part in bedrock("ContentBlock")]
    read += [(part, read_system(part)) for part in bedrock("SystemContentBlock")]
    assert {name for (name,), blocks in read if misread(name, blocks)} == set()


def test_the_parts_of_a_result_are_read_as_text_or_media():
    results = [{"toolResult": {"content": [part]}} for part in bedrock("ToolResultContentBlock")]
    results += sdk_values("anthropic.types.beta.BetaToolResultBlockParam")
    read = [in_message(result) for result in results]
    assert {block.source for blocks in read for block in blocks} == {"tool_results"}
    as_json = [blocks[0].text for blocks in read if blocks[0].text.startswith("[{")]
    assert [text for text in as_json if not re.search("tool_reference|browser_state", text)] == []


@pytest.mark.parametrize(
    "union",
    [
        "anthropic.types.beta.BetaToolUnionParam",
        "openai.types.responses.ToolParam",
        "openai.types.chat.ChatCompletionToolUnionParam",
        "google.genai.types.ToolDict",
        "bedrock",
    ],
)
def test_tools(union):
    tools = (
        [tool for tool in bedrock("Tool") if "cachePoint" not in tool]
        if union == "bedrock"
        else sdk_values(union)
    )
    assert {frozenset(block.source for block in read_tool(tool)) for tool in tools} == {frozenset({"tools"})}
