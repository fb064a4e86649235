"""Measures a request in the terms that families.toml gives costs for: each block's text, and the framing."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from string import ascii_uppercase, digits, punctuation

from ctxtrace.model import Block, Json, Parameters, Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.providers.tool_schemas import (
    OUTPUT_SCHEMA,
    is_deferred,
    is_definition,
    is_tool_search,
    plain_output_schema,
)
from ctxtrace.tokens.count import count, count_unstored
from ctxtrace.tokens.families import Family, Terms
from ctxtrace.tokens.schemas import schema_text, tool_text

_CLASSES = {"digit": digits, "symbol": punctuation, "capital": ascii_uppercase, "newline": "\n"}
"""The kinds of character that can cost extra. Vocabularies differ most in how they cut these."""
_CLASS_OF = bytes(
    next((number for number, members in enumerate(_CLASSES.values(), 1) if chr(byte) in members), 0)
    for byte in range(256)
)
"""A table for `bytes.translate` that gives each character the number of its class, from 1, or else 0."""
_THOUGHT = lazy_pattern(r"<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


def text_terms(block: Block, family: Family) -> Terms:
    """The terms of a block's own text, without the framing around it. A deferred tool has none."""
    counter = count_unstored if block.unstored else count
    if is_definition(block):
        if is_deferred(block.data):
            return {}
        if block.name == OUTPUT_SCHEMA:
            text, terms = schema_text(block.data, family.schema)
            return terms | {"schema_text": counter(text, family.vocabulary) * family.ratio}
        text, terms = tool_text(block.data, family.tools)
        terms |= {"tool": 1, "definition": counter(text, family.vocabulary) * family.ratio}
        if is_tool_search(block.data):
            terms |= {"tool_search": 1}
        return terms if family.tools == "json" else terms | _character_terms(text, block, family)
    text = _text_as_read(block, family)
    terms = {"text": counter(text, family.vocabulary) * family.ratio}
    if block.source is Source.TOOL_CALLS and isinstance(block.data, dict):
        terms["argument"] = len(block.data)
    return terms | _character_terms(text, block, family)


def _character_terms(text: str, block: Block, family: Family) -> dict[str, float]:
    """How many characters of each class a block's text has. Empty if none of them costs extra."""
    if family.cost.keys().isdisjoint(_CLASSES):
        return {}
    plain = STUB.sub("", text) if block.unstored else text
    classes = plain.encode("ascii", "ignore").translate(_CLASS_OF)
    return {name: classes.count(number) * family.ratio for number, name in enumerate(_CLASSES, 1)}


def _text_as_read(block: Block, family: Family) -> str:
    """A block's text as the family's provider counts it."""
    if family.drops_think_tags and block.source is Source.HISTORY and block.role == "assistant":
        return _THOUGHT.sub("", block.text)
    if family.data == "values" and block.source in (Source.TOOL_CALLS, Source.TOOL_RESULTS):
        try:
            if block.text.startswith(("{", "[")) and not _was_sent_as_string(block):
                return " ".join(_keys_and_values(json.loads(block.text)))
        except (ValueError, RecursionError):
            pass
    return block.text


def _was_sent_as_string(block: Block) -> bool:
    """Whether the block's text is a string in the request, and does not just spell out an object there."""
    value = block.piece.value if block.piece else None
    try:
        for key in block.path:
            value = value[key]  # type: ignore[index]
    except (LookupError, TypeError):
        return False
    return isinstance(value, str)


def _keys_and_values(value: Json) -> Iterator[str]:
    """The keys and the strings in a JSON value, which are all that Google's own local tokenizer counts."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _keys_and_values(item)
    elif isinstance(value, list):
        for item in value:
            yield from _keys_and_values(item)
    elif isinstance(value, str):
        yield value


class Framing:
    """A running count of a context's *framing*: the tokens that a provider puts around the text."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._terms: dict[str, float] = defaultdict(float, request=1)
        self._last_source: Source | None = None

    def __copy__(self) -> "Framing":
        twin = Framing(self._family)
        twin._terms.update(self._terms)
        twin._last_source = self._last_source
        return twin

    def add(self, block: Block) -> None:
        """Counts the framing of the context's next block."""
        terms, source = self._terms, block.source
        if is_definition(block):
            if block.name != OUTPUT_SCHEMA:
                terms["tools"] = 1
                terms["late_tools"] += block.opens and not block.part and "message" in terms
            elif self._family.schema != "enforced" and plain_output_schema(block.data) is not None:
                terms["schema"] = 1
            return
        if source is Source.TOOL_CALLS and not block.whole:  # a call written as text has no framing
            terms["call"] += 1
            terms["further"] += self._last_source is source
            terms["name"] += count(block.name, self._family.vocabulary)
        # Formats differ in whether a turn's reasoning and calls, or its results, are one message or several.
        # They count as one in all formats.
        continues_batch = source is self._last_source and source in (Source.TOOL_CALLS, Source.TOOL_RESULTS)
        if block.opens and not continues_batch and self._last_source is not Source.REASONING:
            terms["system" if block.role == "system" else "message"] += 1
        self._last_source = source

    def terms(self, parameters: Parameters) -> Terms:
        """The terms of the blocks added so far, and those that the request's parameters add."""
        terms = dict(self._terms)
        if "tools" in terms:
            terms["forced"] = parameters.must_call_tool
            terms["preamble"] = self._family.preamble[parameters.must_call_tool]
            terms["forced_name"] = count(parameters.tool_to_call or "", self._family.vocabulary)
            terms["chat_tools"] = parameters.api != "responses"
        if "further" in terms:
            terms["chat_further"] = terms["further"] * (parameters.api != "responses")
        if "schema" in terms:
            terms["chat_schema"] = parameters.api != "responses"
        if parameters.thinking:
            terms["thinking"] = 1
        return terms
