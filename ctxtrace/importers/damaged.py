"""Decides whether a file that cannot be read is a damaged log, or never was a log."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store.damaged import json_start
from ctxtrace.store.opening import start_of

_START_CHARS = 1 << 20
"""How many characters are read from the start of the file."""
_MAX_RECORDS = 50
_MAX_DEPTH = 50
"""Levels of nesting that are enough to recognise any format."""

_LOG_NAME = lazy_pattern(r"(?i)(\.har|\.traj|\.traj\.json|^rollout-.*\.jsonl)(\.gz|\.zst)?$")
"""Names that only logs have, such as `site.har`, `fix.traj.json` or `rollout-1.jsonl.gz`."""
_JSON_NAME = lazy_pattern(r"(?i)\.(jsonl?|ndjson)(\.gz)?$")
_TOKEN = lazy_pattern(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}",:]')
"""A whole JSON string such as `"name"`, a bracket, a comma, a colon, or the quote of an unfinished string."""
_OPENING = lazy_pattern(r"[\[{]")
_CLOSING = {"{": "}", "[": "]"}
_FORMAT_KEYS = lazy_pattern(
    r""" "(parentUuid|resourceSpans|trajectory_format|parentObservationId)":
    | "schema_version":\s*"ATIF
    | "trajectory":\s*\[\s*\{\s*"action":
    | "exit_status":\s*"\w*",\s*"submission":
    | "messages":\s*\[\s*\{\s*"content": """,
    re.VERBOSE,
)
"""Text such as `"parentUuid":`, which shows a format even if the file ends before its importer can tell."""


def looks_like_log(path: Path) -> bool:
    """Whether the file's name, or what is left of its first records, is that of a known log format.

    `{"messages": [{"role": "user", "content": "Hel` was a log, and `{"name": "left-p` was not.
    """
    if _LOG_NAME.search(path.name):
        return True
    start = start_of(path, _START_CHARS)
    if start is None:  # only the name is left to go by
        return bool(_JSON_NAME.search(path.name))
    if json_start(start) is None:
        return False
    if _FORMAT_KEYS.search(start):
        return True
    from ctxtrace.importers.formats import IMPORTERS  # late: every trace folder has a `.gitignore`

    for value in islice(values_in_start(start), _MAX_RECORDS):
        records = [value, *value[:_MAX_RECORDS]] if isinstance(value, list) else [value]
        if any(importer.recognises(record) for importer in IMPORTERS for record in records):
            return True
    return False


def values_in_start(text: str) -> Iterator[Json]:
    """Yield the JSON values in the start of a file. A damaged one is closed where it breaks, and is last."""
    position = json_start(text) or 0
    decode = json.JSONDecoder(strict=False).raw_decode  # lets undecoded bytes through
    while opening := _OPENING.search(text, position):
        position = opening.start()
        try:
            value, position = decode(text, position)
        except json.JSONDecodeError as error:
            yield _closed(text[position : error.pos])
            return
        except (ValueError, RecursionError):
            yield _closed(text[position:])
            return
        yield value


def _closed(text: str) -> Json:
    """Parse JSON that is cut short by closing its brackets: `{"a": [1,` gives `{"a": [1, ""]}`.

    None if that does not make it valid.
    """
    closing: list[str] = []
    end = 0
    for token in _TOKEN.finditer(text):
        if token[0] == '"' or len(closing) > _MAX_DEPTH:
            break
        if token[0] in _CLOSING:
            closing.append(_CLOSING[token[0]])
        elif token[0] in _CLOSING.values() and closing:
            closing.pop()
        end = token.end()
    for missing in ("", '""', ':""', '"":""'):  # nothing, a value, a key's value, or a key and its value
        with suppress(ValueError):
            return json.loads(text[:end] + missing + "".join(reversed(closing)), strict=False)
    return None
