"""What a request is made of, in the terms that families.toml gives a cost to."""

from collections import defaultdict
from string import ascii_uppercase, digits, punctuation

from ctxtrace.model import Block, Parameters, Source
from ctxtrace.pieces.privacy.no_content import STUB
from ctxtrace.providers.tool_schemas import OUTPUT_SCHEMA, is_deferred, is_definition, plain_output_schema
from ctxtrace.tokens.count import count, count_unstored
from ctxtrace.tokens.families import Family, Terms
from ctxtrace.tokens.schemas import schema_text, tool_text

_CLASSES = {"digit": digits, "symbol": punctuation, "capital": ascii_uppercase, "newline": "\n"}
_CLASS_OF = bytes(
    next((at for at, members in enumerate(_CLASSES.values(), 1) if chr(byte) in members), 0)
    for byte in range(256)
)


def text_terms(block: Block, family: Family) -> Terms:
    """Those of a block's own text. Vocabularies differ most in how they cut what is not a plain word."""
    counter = count_unstored if block.unstored else count
    if is_definition(block):
        if block.name == OUTPUT_SCHEMA:
            kind, (text, terms) = "schema_text", schema_text(block.data, family.schema)
        else:
            kind, (text, terms) = "definition", tool_text(block.data, family.tools)
            terms["tool"] = 1
        if is_deferred(block.data):
            return {}
        return terms | {kind: counter(text, family.vocabulary) * family.ratio}
    terms = {"text": counter(block.text, family.vocabulary) * family.ratio}
    if block.source is Source.TOOL_CALLS and isinstance(block.data, dict):
        terms["argument"] = len(block.data)
    if not family.cost.keys().isdisjoint(_CLASSES):
        plain = STUB.sub("", block.text) if block.unstored else block.text
        classes = plain.encode("ascii", "ignore").translate(_CLASS_OF)
        terms |= {name: classes.count(at) * family.ratio for at, name in enumerate(_CLASSES, 1)}
    return terms


class Framing:
    """The terms of what a provider lays round a context, kept up as blocks are added to it."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._terms: dict[str, float] = defaultdict(float, request=1)
        self._last: Source | None = None
        self._name_sizes: dict[str, int] = {}

    def add(self, block: Block) -> None:
        terms, source = self._terms, block.source
        if is_definition(block):
            if block.name != OUTPUT_SCHEMA:
                terms["tools"] = 1
                terms["late_tools"] += block.opens and not block.part and "message" in terms
            elif self._family.schema != "enforced" and plain_output_schema(block.data) is not None:
                terms["schema"] = 1
            return
        if source is Source.TOOL_CALLS and not block.whole:
            terms["call"] += 1
            terms["further"] += self._last is source
            if block.name not in self._name_sizes:
                self._name_sizes[block.name] = count(block.name, self._family.vocabulary)
            terms["name"] += self._name_sizes[block.name]
        # Formats differ in whether the calls of a turn, or its results, are one message or several.
        goes_on = source is self._last and source in (Source.TOOL_CALLS, Source.TOOL_RESULTS)
        if block.opens and not goes_on and self._last is not Source.REASONING:
            terms["system" if block.role == "system" else "message"] += 1
        self._last = source

    def terms(self, parameters: Parameters) -> Terms:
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
