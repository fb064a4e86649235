"""Reads only those files of a folder that may hold a match, which is told from their bytes.

A match lies in one section, and so in one file. A file is passed over only if it is a trace just as the
recorder writes one, and lacks a clue. Any other is read, so that damage and unstored text are reported.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ctxtrace.caching import cache_scope
from ctxtrace.importers.files import files_under, runs_if_log
from ctxtrace.model import Run
from ctxtrace.store import FORMAT
from ctxtrace.traces.load import join_and_warn
from ctxtrace.values.text import readings_of

_HEADER = b'{"ctxtrace":%d,' % FORMAT
_NEEDS_READING = (b'"response":[', b'"response":"', b'"content":false', b'"type":"stopped"')
"""Signs of a reply in chunks, which may split a word, of text that was not stored, and of missing calls."""
_LARGEST_SKIMMED = 64 << 20
"""In bytes. A skimmed file is held in memory whole."""


class _Line(msgspec.Struct):
    """The keys of a trace's header. Any other line has neither."""

    trace: str | None = None
    lost: int = 0


_decoder = msgspec.json.Decoder(_Line)


@cache_scope()  # the files of one run may share their pieces
def runs_with_clues(folder: str, clues: Sequence[re.Pattern[str]]) -> list[Run] | None:
    """The runs under a folder that may hold all the clues, oldest first. None if every file must be read.

    Every file of such a run's id is read too, so that it is joined and numbered as in any other command.
    """
    files = list(files_under(folder))
    passed_over = {file: id for file in files if (id := _id_if_no_match(file, clues))}
    if not passed_over:
        return None
    parts_in = {file: runs_if_log(file) for file in files if file not in passed_over}
    ids = {part.id for parts in parts_in.values() for part in parts}
    parts_in |= {file: runs_if_log(file) for file, id in passed_over.items() if id in ids}
    return join_and_warn([part for file in files for part in parts_in.get(file, ())])


def _id_if_no_match(file: Path, clues: Sequence[re.Pattern[str]]) -> str | None:
    """The id of a file that can be passed over. None if it must be read."""
    try:
        with file.open("rb") as opened:
            if not opened.peek(len(_HEADER)).startswith(_HEADER) or file.stat().st_size > _LARGEST_SKIMMED:
                return None
            data = opened.read()
        header, *rest = _decoder.decode_lines(data)
        text = data.decode()
    except (OSError, ValueError, RecursionError):
        return None
    is_usual = not (
        header.lost or any(line.trace for line in rest) or any(map(data.__contains__, _NEEDS_READING))
    )
    return header.trace if is_usual and not has_clues(text, clues) else None


def has_clues(json_text: str, clues: Sequence[re.Pattern[str]]) -> bool:
    """Whether JSON text holds all the clues, however they are escaped."""
    if "\\u" in json_text:  # no other escape can stand inside a word
        json_text = "\n".join(readings_of(json_text))
    return all(clue.search(json_text) for clue in clues)
