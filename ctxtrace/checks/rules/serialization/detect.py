"""Detects the ways in which an application mangles a value as it makes text of it.

Each detector returns a `Mangled`, or None if the text is sound. They take `text`, the block's text without
a label such as "Observation:", and `prose`, the part of that which may count: usually all but fenced code.
"""

import re
from enum import StrEnum
from typing import NamedTuple

from ctxtrace.analysis.tool_results import body_of, is_relayed, path_of, runs_program
from ctxtrace.model import Block, Json, Source, Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.values.walk import leaves, parsed


class Kind(StrEnum):
    """A way of mangling a value. The member's value is what a message calls it."""

    OBJECT = "an object's name in place of its data"
    REPR = "a Python repr"
    TWICE = "JSON encoded twice"
    ESCAPES = "non-ASCII text as \\uXXXX escapes"
    BASE64 = "base64 as text"
    SURROGATE = "half of a character (a lone surrogate)"
    MOJIBAKE = "text that was decoded in the wrong encoding"
    GLYPHS = "a font's codes in place of its text"
    ENTITIES = "text escaped for HTML"


class Mangled(NamedTuple):
    """The fault of one block."""

    kind: Kind
    sample: str
    """The text from where the fault begins."""
    mended: str | None = None
    """The block's text as it should have been, if that is known. It gives the tokens that were wasted."""
    quote: str = ""
    """The text to search the block for, where `sample` has something added and would not be found."""
    is_mild: bool = False
    """The model reads it as well as the sound form, and at about the same cost."""


_NAME = r"""(?:\[object\ (?:Object|Promise|Map|Set|Response)\]
    | <[\w.<>]{1,120}\ object(?:\ [\w.<>]{1,120})?\ at\ 0x[\da-fA-F]+> | <Response\ \[\d{3}[\w ]*\]>)"""
"""What an object prints in place of its data: `[object Object]`, `<Pool object at 0x7f3a>` and the like."""
_NAMES = lazy_pattern(rf"\[?{_NAME}(?:,?\s*{_NAME})*+\]?", re.VERBOSE)
"""One such name, or a list of them."""
_NAME_AS_VALUE = lazy_pattern(
    rf"""(?m)(?:^[ \t*-]{{0,20}}+|[:：][ ]?|\w>){_NAME}(?:,?{_NAME})*+
    (?=[ \t\r]*+$|</|[.,;。，；](?:\s|$))""",
    re.VERBOSE,
)
"""A name that fills a line or a field: "Customer: [object Object]", not "It shows [object Object] here"."""
_REPR = lazy_pattern(
    r"""[\[(]{0,3}\{\s*(?:'[^'\n]{0,200}'|\d+):\ (?:['"\[{(<\d-]|None|True|False|[\w.]+\()
    | \[[\[(]?'[^'\n]*+'[,\]] | \[\((?:-?[\d.]+|None),(?:\ [-\d.]+,)*+\ (?:'|None|Decimal\(|datetime\.)
    | \[?(?:[A-Z]\w*+|namespace)\(\w++=(?:['\[{<\d]|None|True|False|[\w.]+\()
    | (?:OrderedDict|defaultdict|dict_(?:keys|values|items))\( | b'(?=[{\[<\\])""",
    re.VERBOSE,
)
"""The start of a Python repr, such as `{'id': 7}`, `['red', 'green']`, `Order(id=7)` or `b'{`."""
_ESCAPE_OR_CALL = lazy_pattern(r"\\|\w\(")
"""What makes the repr of a list harder to read than a table: `\\n`, `Decimal(` or `datetime.date(`."""
_PYDANTIC = lazy_pattern(
    r"[a-z_]\w*+=(?:'[^'\n]*+'|None|True|False|[\d.]++)\ [a-z_]\w*+=(?:'|\[[A-Z'{]|None\b)"
)
"""The start of a Pydantic model's `str`, such as `meta=None content=[Text(...)]`, but not `status=ok n=3`."""
_LIBRARY_REPR = lazy_pattern(r"Document\((?:metadata=\{|page_content=['\"]|id=')")
"""The repr of a LangChain document, such as `Document(page_content='Open at 9.')`."""
_MESSAGE_REPR = lazy_pattern(r"\[?(?:\{'(?:type|role|text)': |\w*(?:Block|Message|Content)\(\w+=)")
"""The start of the repr of a reply, such as `[TextBlock(text='Hello')]` or `{'role': 'assistant'}`."""
_HEADING = lazy_pattern(r"<[\w-]{1,40}>|#{1,6} .{1,80}\n|【.{1,40}】|[^\W\d][\w ]{0,40}[:：]")
"""A heading or a label, such as "<profile>", "## User profile" or "Result:"."""
_PROCESS_FIELD = lazy_pattern(r"""["'](?:stdout|stderr|exit_?[cC]ode|return_?code)["']: ?""")
"""A key of the record in which an application wraps a program's output, such as `"stdout":`."""
_ESCAPE = lazy_pattern(r"\\(?<!\\\\)\\*+u(?!00[0-7])([\da-fA-F]{4})")
r"""The escape of a character outside ASCII, such as `\u4e2d`. Group 1 is its hex digits."""
FENCED = lazy_pattern(r"(?s)```.*?```")
_BASE64_MAP = b"".join(b"a" if re.match(rb"[\w+/-]", bytes([byte])) else b" " for byte in range(256))
_LINE_BREAK = lazy_pattern(r"(?:\\r)?\\n|\r?\n")
_SEALED = lazy_pattern(r"(?i)(?:encrypted|protected|opaque|signature|token|cursor)\w*+[\\\"':= ]*$")
"""Text that ends in the key of a value that is meant to be opaque, such as `"encrypted_content": "`."""
_BINARY_FILE = lazy_pattern(r"(?i)\.(?:png|jpe?g|gif|webp|pdf|docx|xlsx|zip|mp3|wav)$")
_ASSEMBLED = (Source.TOOL_RESULTS, Source.RETRIEVAL, Source.MEMORY, Source.PROFILE)
"""The sources whose text an application makes from values."""
_ESCAPED_SHARE = 0.1
"""The share of a text's characters that escapes must make up."""
_FEW_ESCAPES = 20
"""With fewer escaped line breaks and backslashes than this, JSON in a field of other JSON is only info."""
_BASE64_LINE = 60
"""The characters that a line of base64 has at least, even if it is wrapped."""
_MIN_DISTINCT = 40
"""How many different characters a run must have to be base64."""


def mangled(block: Block, step: Step, min_escapes: int, min_base64: int) -> Mangled | None:
    """A block's worst fault, or None. The minimums are a number of escapes, and characters of base64."""
    if block.source in (Source.TOOLS, Source.REASONING):
        return None
    if block.source is Source.OTHER and block.text.startswith("{") and f'"{block.name}"' in block.text:
        return None  # a part of an unknown type, named after it: this JSON is not what the model was shown
    if block.source is Source.TOOL_CALLS:
        return _in_json_string(block.text, block.data)
    text = body_of(block)
    if block.role == "assistant" and block.source is Source.HISTORY:
        # The model wrote a reply, unless the application stored the whole message object in its place.
        return _as_repr(text) if _MESSAGE_REPR.match(text) or _NAMES.fullmatch(text) else None
    if block.source is Source.TOOL_RESULTS and is_relayed(block, step):
        return _in_relayed(block, text, min_escapes, min_base64)
    is_json = text.startswith(("{", "["))
    prose = FENCED.sub("", text) if "```" in text and not is_json else text
    fault = _in_whole_value(block, text) or _in_prose(block, prose)
    if not fault and (is_json or not block.is_request):  # a user may type escapes on purpose
        fault = _escapes(text, _without_own_escapes(prose) if is_json else prose, min_escapes)
    return fault or _base64(prose, min_base64)


def _in_relayed(block: Block, text: str, min_escapes: int, min_base64: int) -> Mangled | None:
    """The fault in a result that shows a file or a program's output.

    Those may hold anything. Only the record around an output, or a binary file sent as base64, is the
    application's doing.
    """
    if text.startswith("{") and _PROCESS_FIELD.search(text[:200] + text[-200:]):
        # An escape that the program printed has a second backslash.
        return _as_repr(text) or _escapes(text, text.replace("\\\\", "  "), min_escapes)
    if _BINARY_FILE.search(path_of(block)) or re.search('"encoding": ?"base64"', text[:500] + text[-500:]):
        fault = _base64(text, min_base64)
        return fault and fault._replace(is_mild=runs_program(block))  # the model chose the command
    return Mangled(Kind.OBJECT, text) if text == "[object Object]" else None


def _in_whole_value(block: Block, text: str) -> Mangled | None:
    """The fault of a text that is one value, alone or under a heading, as in "Result: {'id': 7}"."""
    values = [text]
    heading = _HEADING.match(text) if block.source in _ASSEMBLED else None
    if heading and "rror" not in heading[0]:  # "Error:" may quote anything
        values.append(text[heading.end() :].strip().removesuffix(f"</{heading[0][1:]}").rstrip())
    for value in values:
        data = parsed(value)
        fault = _as_repr(value) if data is None else _in_json_string(text, data) or _in_fields(text, data)
        if fault:
            return fault
    return None


def _in_prose(block: Block, prose: str) -> Mangled | None:
    """An object's name, or a list of document reprs, that a template put in the middle of other text."""
    if block.source in (Source.SUMMARY, Source.OTHER) or (block.is_request and not block.whole):
        return None  # these may only quote a fault
    if ("[object " in prose or " at 0x" in prose) and not block.failed:
        for name in _NAME_AS_VALUE.finditer(prose):
            line = prose[max(0, name.start() - 60) : name.end()].rpartition("\n")[2]
            if not re.search(r"Error|Exception", line):
                return Mangled(Kind.OBJECT, line)
    if block.source is not Source.TOOL_RESULTS and (document := _LIBRARY_REPR.search(prose)):
        before = prose[: document.start()]
        if before.endswith("[") and not before.endswith("= ["):  # an assignment is code
            return Mangled(Kind.REPR, prose[document.start() - 1 :])
    return None


def _as_repr(text: str) -> Mangled | None:
    """The fault if all of a text is an object's name or a repr: "{'id': 7}", not "{'id': 7} is its shape"."""
    if _NAMES.fullmatch(text):
        return Mangled(Kind.OBJECT, text)
    if _REPR.match(text):
        closer = {"b": "'", "{": "}", "[": "]"}.get(text[0], ")")
        is_rows = text.startswith(("[(", "['")) and not _ESCAPE_OR_CALL.search(text)
        return Mangled(Kind.REPR, text, is_mild=is_rows) if text.endswith(closer) else None
    return Mangled(Kind.REPR, text) if _PYDANTIC.match(text) and "\n" not in text else None


def _in_json_string(text: str, value: Json) -> Mangled | None:
    """The fault if a value that was decoded from `text` is a string that holds more JSON, or a repr."""
    if not isinstance(value, str):
        return None
    inner: Json = value
    while isinstance(inner, str):
        inner = parsed(inner.strip())
    if isinstance(inner, dict | list) and '"' in value:
        return Mangled(Kind.TWICE, text, value)
    return _as_repr(value)


def _in_fields(text: str, data: Json) -> Mangled | None:
    """The fault in a field of the JSON `data`, which was decoded from `text`.

    JSON or a repr in a field counts only if it is a third of the text. A short one may be the record's data.
    """
    if not ('\\"' in text or "'" in text or "[object " in text or " at 0x" in text):
        return None
    for path, value in leaves(data):
        if isinstance(value, str) and value.startswith(("{", "[", "<", '"{', '"[')):
            if _NAMES.fullmatch(value):
                return Mangled(Kind.OBJECT, f"{path}: {value}", quote=value)
            if 3 * len(value) >= len(text) and (fault := _in_json_string(text, value)):
                if not fault.mended:
                    return fault
                # One level of escaped quotes costs next to nothing. More levels or many line breaks do.
                mended = re.sub(r'\\n *|\\+(?=")', "", text)
                is_cheap = len(text) - len(mended) < _ESCAPED_SHARE * len(text)
                is_mild = is_cheap or text.count("\\n") + text.count("\\\\") < _FEW_ESCAPES
                return fault._replace(mended=mended, is_mild=is_mild)
    return None


def _without_own_escapes(text: str) -> str:
    """JSON without the escapes that its strings spell out, as lines of source code do.

    They have a second backslash. So have those of JSON inside JSON, which are the application's and stay.
    """
    if "\\\\u" not in text or not isinstance(data := parsed(text), dict | list):
        return text
    strings = (value for _, value in leaves(data) if isinstance(value, str) and "\\u" in value)
    return text if any(parsed(string) is not None for string in strings) else text.replace("\\\\", "  ")


def _escapes(text: str, prose: str, min_count: int) -> Mangled | None:
    """The fault if many characters are written as escapes, which `json.dumps` does by default."""
    escapes = list(_ESCAPE.finditer(prose)) if prose.count("\\u") >= min_count else []
    if len(escapes) < max(1, min_count) or len(r"\uXXXX") * len(escapes) < _ESCAPED_SHARE * len(text):
        return None
    with_surrogates = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    mended = with_surrogates.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Mangled(Kind.ESCAPES, prose[max(0, escapes[0].start() - 24) :], mended)


def _base64(prose: str, min_length: int) -> Mangled | None:
    """The fault if the text holds a long run of base64, on one line or wrapped, as in a `data:` URL."""
    if len(prose) < min_length or b"a" * min(_BASE64_LINE, min_length) not in _base64_map(prose):
        return None
    joined = _LINE_BREAK.sub("", prose).replace("\\/", "/")
    runs = [
        run.span()
        for run in re.finditer(rb"(?<!a)a{%d,}" % max(1, min_length), _base64_map(joined))
        if _is_random(joined[run.start() : run.start() + 4000])
        and not _SEALED.search(joined[max(0, run.start() - 40) : run.start()])
    ]
    if not runs:
        return None
    edges = [0, *(edge for run in runs for edge in run), len(joined)]
    without_runs = "".join(joined[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    start = runs[0][0]
    quote = joined[max(0, start - 50) : start + 24]
    return Mangled(Kind.BASE64, f"{quote}…", without_runs, quote)


def _base64_map(text: str) -> bytes:
    """The text with "a" for each character that base64 uses and a space for any other, to search quickly."""
    return text.encode("ascii", "replace").translate(_BASE64_MAP)


def _is_random(run: str) -> bool:
    """Whether a run is as varied as base64, with at least 30% capitals. Hex, a gene and paths are not."""
    return 10 * sum(map(str.isupper, run)) >= 3 * len(run) and len(set(run)) >= _MIN_DISTINCT
