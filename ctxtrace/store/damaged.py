"""Tells a trace that cannot be read from a file that never was one."""

import json
import re
from contextlib import suppress
from pathlib import Path

from ctxtrace.model import Run
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store.names import stem_in
from ctxtrace.store.opening import start_of
from ctxtrace.store.read import NotATrace

_START_LENGTH = 1 << 16
"""How many characters at the start of a file are looked at."""

_JSON_START = lazy_pattern(r'\s*+(?:.*+\n\s*+)??(?=\{\s*+"|\[\s*+[\[{])')
"""Whitespace and at most one other line, up to the `{"`, `[{` or `[[` that opens JSON."""
_TRACE_SIGNS = lazy_pattern(
    r"""\A\s*\{\s*"ctxtrace":\s*\d+\s*(,\s*"?\w*)?\s*\Z   # a header that is cut off early
    | "ctxtrace":\s*\d+,\s*"(trace|process|lost)"         # a header, perhaps indented or sorted
    | "type":\s*"piece",\s*"hash":
    | "type":\s*"step",\s*"call":""",
    re.VERBOSE,
)
"""Text that only a trace has, such as `"ctxtrace":1,"trace"` or `"type":"step","call":`."""
_TRACE_ID = lazy_pattern(r'"trace":\s*("(?:[^"\\]|\\.)*+")')
"""`"trace":"order-42"`. The group is the id, still as JSON."""


def json_start(text: str) -> int | None:
    """Where JSON starts: on the first line, or on the second if the first is torn. None for other text."""
    match = _JSON_START.match(text)
    return match.end() if match else None


def looks_like_trace(path: Path) -> bool:
    """Whether a file has a trace's name (`order-42-90140eb1.4ba8a2176106.jsonl`) or starts like a trace."""
    if stem_in(path):
        return True
    start = start_of(path, _START_LENGTH)
    if start is None:  # only the name is left to go by
        return path.name.lower().endswith((".jsonl", ".jsonl.gz"))
    return json_start(start) is not None and bool(_TRACE_SIGNS.search(start))


def trace_id_left_in(path: Path) -> str | None:
    """The trace id in what remains of a damaged header, or None if it is lost."""
    header = (start_of(path, _START_LENGTH) or "").partition('"type"')[0]
    if match := _TRACE_ID.search(header):
        with suppress(ValueError):
            return str(json.loads(match[1]))
    return None


def unread_run(path: Path, cause: Exception, id: str = "") -> Run:
    """A run with no call, which stands for a file that cannot be read and holds the cause as its gap."""
    gap = str(cause)
    if stem_in(path) and start_of(path, 1) == "":
        gap = f"{path} is empty: calls could not be recorded. A warning gave the cause at the time."
    elif isinstance(cause, NotATrace) and looks_like_trace(path):
        gap = f"{path} looks like a trace, but its header is torn or its lines were reformatted."
    return Run(id, gaps=[gap], file=path)
