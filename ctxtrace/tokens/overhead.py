"""Measures a request in the terms that families.toml gives costs for: each block's text, and the framing."""

from collections import defaultdict
from string import ascii_uppercase, digits, punctuation

from ctxtrace.model import Block, Parameters, Source
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.providers.tool_schemas import OUTPUT_SCHEMA, is_deferred, is_definition, plain_output_schema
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
        return terms | {"tool": 1, "definition": counter(text, family.vocabulary) * family.ratio}
    terms = {"text": counter(block.text, family.vocabulary) * family.ratio}
    if block.source is Source.TOOL_CALLS and isinstance(block.data, dict):
        terms["argument"] = len(block.data)
    if not family.cost.keys().isdisjoint(_CLASSES):
        plain = STUB.sub("", block.text) if block.unstored else block.text
        classes = plain.encode("ascii", "ignore").translate(_CLASS_OF)
        terms |= {name: classes.count(number) * family.ratio for number, name in enumerate(_CLASSES, 1)}
    return terms


class Framing:
    """A running count of a context's *framing*: the tokens that a provider puts around the text."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._terms: dict[str, float] = defaultdict(float, request=1)
        self._last_source: Source | None = None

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
        if "schema" in terms:
            terms["chat_schema"] = parameters.api != "responses"
        if parameters.thinking:
            terms["thinking"] = 1
        return terms
