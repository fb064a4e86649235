"""Tells another tool's log that cannot be read from a broken file that never was a log."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ctxtrace.importers.formats import IMPORTERS
from ctxtrace.model import Json
from ctxtrace.store.damaged import json_start
from ctxtrace.store.opening import start_of

_START = 1 << 20
"""Characters that are looked at."""
_RECORDS = 50
_DEPTH = 50
"""Levels of nesting that are enough to recognise any format."""

_LOG_NAME = re.compile(r"(?i)(\.har|\.traj|\.traj\.json|^rollout-.*\.jsonl)(\.gz)?$")
_JSON_NAME = re.compile(r"(?i)\.(jsonl?|ndjson)(\.gz)?$")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}",:]')
_OPENING = re.compile(r"[\[{]")
_CLOSING = {"{": "}", "[": "]"}
_FORMAT_KEYS = re.compile(
    r""" "(parentUuid|resourceSpans|trajectory_format|parentObservationId)":
    | "schema_version":\s*"ATIF
    | "trajectory":\s*\[\s*\{\s*"action":
    | "exit_status":\s*"\w*",\s*"submission":
    | "messages":\s*\[\s*\{\s*"content": """,
    re.VERBOSE,
)
"""These give a format away before the keys that its importer asks for have come."""


def looks_like_log(path: Path) -> bool:
    """Whether an importer recognises what is left of the file's first records.

    `{"messages": [{"role": "user", "content": "Hel` was a log, and `{"name": "left-p` was not.
    """
    if _LOG_NAME.search(path.name):
        return True
    start = start_of(path, _START)
    if start is None:  # only the name is left to go by
        return bool(_JSON_NAME.search(path.name))
    if (at := json_start(start)) is None:
        return False
    if _FORMAT_KEYS.search(start):
        return True
    for value in islice(_values(start, at), _RECORDS):
        records = [value, *value[:_RECORDS]] if isinstance(value, list) else [value]
        if any(importer.recognises(record) for importer in IMPORTERS for record in records):
            return True
    return False


def _values(text: str, at: int) -> Iterator[Json]:
    """The JSON values from `at` on. The first that is damaged is closed where it breaks, and is the last."""
    decode = json.JSONDecoder(strict=False).raw_decode  # lets undecoded bytes through
    while opening := _OPENING.search(text, at):
        at = opening.start()
        try:
            value, at = decode(text, at)
        except json.JSONDecodeError as error:
            yield _closed(text[at : error.pos])
            return
        except (ValueError, RecursionError):
            yield _closed(text[at:])
            return
        yield value


def _closed(text: str) -> Json:
    """Cut JSON with its open brackets closed: `{"a": [1,` is `{"a": [1, ""]}`."""
    closing: list[str] = []
    end = 0
    for token in _TOKEN.finditer(text):
        if token[0] == '"' or len(closing) > _DEPTH:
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
