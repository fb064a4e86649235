"""The ways in which an application spoils a value as it turns it into text."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from ctxtrace.analysis.tool_results import body_of, is_relayed, path_of
from ctxtrace.model import Block, Json, Source, Step
from ctxtrace.values.walk import leaves, parsed


class Kind(StrEnum):
    OBJECT = "an object's name in place of its data"
    REPR = "a Python repr"
    TWICE = "JSON encoded twice"
    ESCAPES = "non-ASCII text as \\uXXXX escapes"
    BASE64 = "base64 as text"


class Mangled(NamedTuple):
    kind: Kind
    sample: str
    """The text from where the fault begins."""
    mended: str | None = None
    """What would have done in place of the block's text, where that is known."""
    quote: str = ""
    """The block's own words, if the sample adds to them."""


_NAME = r"""(?:\[object\ (?:Object|Promise|Map|Set|Response)\]
    | <[\w.<>]{1,120}\ object(?:\ [\w.<>]{1,120})?\ at\ 0x[\da-fA-F]+> | <Response\ \[\d{3}[\w ]*\]>)"""
_NAMES = re.compile(rf"\[?{_NAME}(?:,?\s*{_NAME})*+\]?", re.VERBOSE)
_NAME_AS_VALUE = re.compile(
    rf"""(?m)(?:^[ \t*-]{{0,20}}+|[:：][ ]?|\w>){_NAME}(?:,?{_NAME})*+
    (?=[ \t\r]*+$|</|[.,;。，；](?:\s|$))""",
    re.VERBOSE,
)
_REPR = re.compile(
    r"""[\[(]{0,3}\{\s*(?:'[^'\n]{0,200}'|\d+):\ (?:['"\[{(<\d-]|None|True|False|[\w.]+\()
    | \[[\[(]?'[^'\n]*+'[,\]] | \[\((?:-?[\d.]+|None),(?:\ [-\d.]+,)*+\ (?:'|None|Decimal\(|datetime\.)
    | \[?(?:[A-Z]\w*+|namespace)\(\w++=(?:['\[{<\d]|None|True|False|[\w.]+\()
    | (?:OrderedDict|defaultdict|dict_(?:keys|values|items))\( | b'(?=[{\[<\\])""",
    re.VERBOSE,
)
_PYDANTIC = re.compile(
    r"[a-z_]\w*+=(?:'[^'\n]*+'|None|True|False|[\d.]++)\ [a-z_]\w*+=(?:'|\[[A-Z'{]|None\b)"
)
_LIBRARY_REPR = re.compile(r"Document\((?:metadata=\{|page_content=['\"]|id=')")
_MESSAGE_REPR = re.compile(r"\[?(?:\{'(?:type|role|text)': |\w*(?:Block|Message|Content)\(\w+=)")
_HEADING = re.compile(r"<[\w-]{1,40}>|#{1,6} .{1,80}\n|【.{1,40}】|[^\W\d][\w ]{0,40}[:：]")
_PROCESS_FIELD = re.compile(r"""["'](?:stdout|stderr|exit_?[cC]ode|return_?code)["']: ?""")
_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+u(?!00[0-7])([\da-fA-F]{4})")
_FENCED = re.compile(r"(?s)```.*?```")
_IS_BASE64 = bytes(97 if re.match(rb"[\w+/-]", bytes([byte])) else 32 for byte in range(256))
_WRAPPED = re.compile(r"(?:\\r)?\\n|\r?\n")
_SEALED = re.compile(r"(?i)(?:encrypted|signature|token|cursor)\w*+[\\\"':= ]*$")
_BINARY_FILE = re.compile(r"(?i)\.(?:png|jpe?g|gif|webp|pdf|docx|xlsx|zip|mp3|wav)$")
_ASSEMBLED = (Source.TOOL_RESULTS, Source.RETRIEVAL, Source.MEMORY, Source.PROFILE)
_ESCAPED_SHARE = 0.1


def mangled(block: Block, step: Step, escapes: int, base64: int) -> Mangled | None:
    """The block's gravest fault. `escapes` and `base64` are the least amounts that count."""
    if block.source in (Source.TOOLS, Source.REASONING):
        return None
    if block.source is Source.TOOL_CALLS:
        return _twice(block.text, block.data) if isinstance(block.data, str) else None
    text = body_of(block)
    if block.role == "assistant" and block.source is Source.HISTORY:  # otherwise the words are the model's
        return _value(text) if _MESSAGE_REPR.match(text) or _NAMES.fullmatch(text) else None
    if block.source is Source.TOOL_RESULTS and is_relayed(block, step):
        return _relayed(block, text, escapes, base64)
    prose = _FENCED.sub("", text) if "```" in text and not text.startswith(("{", "[")) else text
    is_typed = block.is_request and not text.startswith(("{", "["))
    return (
        _structure(block, text, prose)
        or (None if is_typed else _escaped(text, prose, escapes))
        or _base64(text, prose, base64)
    )


def _relayed(block: Block, text: str, escapes: int, base64: int) -> Mangled | None:
    """Only what the application put round a program's output, or made of a file, can be its fault."""
    if text.startswith("{") and _PROCESS_FIELD.search(text[:200] + text[-200:]):
        # An escape that the program printed has a second backslash.
        return _value(text) or _escaped(text, text.replace("\\\\", "  "), escapes)
    if _BINARY_FILE.search(path_of(block)) or re.search('"encoding": ?"base64"', text[:500] + text[-500:]):
        return _base64(text, text, base64)
    return Mangled(Kind.OBJECT, text) if text == "[object Object]" else None


def _structure(block: Block, text: str, prose: str) -> Mangled | None:
    for value in _values(block, text):
        data = parsed(value)
        if found := _value(value) if data is None else _twice(text, data) or _in_fields(text, data):
            return found
    if block.source in (Source.SUMMARY, Source.OTHER) or (block.is_request and not block.whole):
        return None  # these may quote a fault
    if ("[object " in prose or " at 0x" in prose) and not block.failed:
        for name in _NAME_AS_VALUE.finditer(prose):
            line = prose[max(0, name.start() - 60) : name.end()].rpartition("\n")[2]
            if not re.search(r"Error|Exception", line):
                return Mangled(Kind.OBJECT, line)
    if block.source is not Source.TOOL_RESULTS and (documents := _LIBRARY_REPR.search(prose)):
        is_listed = prose[documents.start() - 1 : documents.start()] == "["
        if is_listed and "= [" not in prose[max(0, documents.start() - 3) : documents.start()]:
            return Mangled(Kind.REPR, prose[documents.start() - 1 :])
    return None


def _values(block: Block, text: str) -> Iterator[str]:
    """The whole text, and what stands under the heading of something that the application filled in."""
    yield text
    if block.source in _ASSEMBLED and (heading := _HEADING.match(text)) and "rror" not in heading[0]:
        yield text[heading.end() :].strip().removesuffix(f"</{heading[0][1:]}").rstrip()


def _value(text: str) -> Mangled | None:
    if _NAMES.fullmatch(text):
        return Mangled(Kind.OBJECT, text)
    if _REPR.match(text):
        closer = "'" if text[0] == "b" else {"{": "}", "[": "]"}.get(text[0], ")")
        return Mangled(Kind.REPR, text) if text.endswith(closer) else None
    return Mangled(Kind.REPR, text) if _PYDANTIC.match(text) and "\n" not in text else None


def _twice(text: str, value: Json) -> Mangled | None:
    inner = value
    while isinstance(inner, str):
        inner = parsed(inner.strip())
    if isinstance(value, str) and isinstance(inner, dict | list) and '"' in value:
        return Mangled(Kind.TWICE, text, value)
    return _value(value) if isinstance(value, str) else None


def _in_fields(text: str, data: Json) -> Mangled | None:
    """A short string of JSON in a record is that record's own business."""
    if not ('\\"' in text or "'" in text or "[object " in text or " at 0x" in text):
        return None
    for path, value in leaves(data):
        if isinstance(value, str) and value.startswith(("{", "[", "<", '"{', '"[')):
            if _NAMES.fullmatch(value):
                return Mangled(Kind.OBJECT, f"{path}: {value}", quote=value)
            if 3 * len(value) >= len(text) and (found := _twice(text, value)):
                return found._replace(mended=found.mended and text.replace('\\"', '"'))
    return None


def _escaped(text: str, prose: str, least: int) -> Mangled | None:
    if prose.count("\\u") < max(1, least):
        return None
    found = list(_ESCAPE.finditer(prose))
    if not found or len(found) < least or 6 * len(found) < _ESCAPED_SHARE * len(text):
        return None
    halves = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    mended = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Mangled(Kind.ESCAPES, prose[max(0, found[0].start() - 24) :], mended)


def _base64(text: str, prose: str, least: int) -> Mangled | None:
    if len(prose) < least or b"a" * min(60, least) not in _classes(prose):
        return None
    joined = _WRAPPED.sub("", prose).replace("\\/", "/")
    runs = [
        run.span()
        for run in re.finditer(rb"(?<!a)a{%d,}" % max(1, least), _classes(joined))
        if _is_random(joined[run.start() : run.start() + 4000])
        and not _SEALED.search(joined[max(0, run.start() - 40) : run.start()])
    ]
    if not runs:
        return None
    edges = [0, *(edge for run in runs for edge in run), len(joined)]
    rest = "".join(joined[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    start = runs[0][0]
    quote = joined[max(0, start - 50) : start + 24]
    return Mangled(Kind.BASE64, f"{quote}…", rest, quote)


def _classes(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_IS_BASE64)


def _is_random(run: str) -> bool:
    """Hex, a gene and a list of paths run on too, but without this mix of cases."""
    return 10 * sum(map(str.isupper, run)) >= 3 * len(run) and len(set(run)) >= 40
