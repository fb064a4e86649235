"""Finds a cut in the lines of a file, as a viewer or a search prints them: `12→…` or `app.py:12:…`."""

import re

from ctxtrace.analysis.tool_results import path_of
from ctxtrace.model import Block
from ctxtrace.patterns import lazy_pattern

LINE_NUMBER = lazy_pattern(r"[ \t]*+(?:[^\s:]{1,300}?[:-])?\d++[-:→\t]")
"""The start of a line that a search or a viewer picked from a file, such as `12→` or `app.py:12:`."""
_LINES_COMPARED = 3
_TAIL_CHARS = 3000
"""How much of a text's end is read for its last lines."""
_FEWEST_ALIKE = 2
"""How many earlier lines must start with the last one."""
_BEFORE_MORE = lazy_pattern(r"[A-Za-z](?:/| *)\Z")
"""The end of a word, a folder or a column, but not of a prompt such as `$ `."""
_STRING_OR_COMMENT = lazy_pattern(r""""(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'|//.*""")
_VIEWER = lazy_pattern(r"(?i)(?:read|view|open)[ _-]?(?:file)?")
_BRACED_FILE = lazy_pattern(
    r"\.(?:[ch]|cc|[ch]pp|cs|go|rs|java|kt|swift|scala|dart|php|[cm]?[jt]sx?|json|s?css|proto|tf)\Z"
)
"""The path of a file in a language whose blocks close with a brace."""
_START = lazy_pattern(r"(?i)offset|start\w*")
"""The name of an argument that says where to start reading."""
_PAGE = 100
"""Lines. A listing whose length is a multiple of this may be a viewer's page, which it explains itself."""
_INSIDE_BLOCK = lazy_pattern(r"(?:\t| {2})[ \t]*+[^\s})\]/*.]|\t\t| {5}")
"""A line that no such file ends on: an indented statement, or anything that is indented twice."""


def stops_in_line_number(text: str) -> bool:
    """Whether numbered lines end in part of the next one's path or number, as in "app.py:12:x\\napp.p"."""
    *lines, last = text[-_TAIL_CHARS:].split("\n")[-_LINES_COMPARED - 1 :]
    numbered = [line for line in lines if line != "--"]  # grep's mark between groups of lines
    if not last or len(numbered) < 2 or LINE_NUMBER.match(last) or not all(map(LINE_NUMBER.match, numbered)):
        return False
    previous = re.match(r"\s*(\d{1,9})", numbered[-1])
    if previous and last.strip() == str(int(previous[1]) + 1):
        return numbered[-1].startswith("→", previous.end())  # a tab may be stripped from an empty last line
    return any(re.sub(r"\d", "0", line).startswith(re.sub(r"\d", "0", last)) for line in numbered)


def stops_in_shared_start(text: str) -> bool:
    """Whether the last line is only the start of several before it, as in a list of paths or of test results.

    It must stop inside a word or before the next, since `du` ends on the folder of the paths before it.
    """
    *lines, last = text[-_TAIL_CHARS:].split("\n")
    if len(last.strip()) < 2 or not _BEFORE_MORE.search(last[-10:]):
        return False
    rests = [line[len(last) :] for line in lines if line.startswith(last)]
    if len(rests) < _FEWEST_ALIKE:
        return False
    if last.endswith(" "):
        return all(rest.strip() for rest in rests)
    return all(rest[:1].isalnum() for rest in rests)


def shows_file(result: Block) -> bool:
    """Whether a result comes from a tool that shows one file and does nothing else."""
    return bool(_VIEWER.fullmatch(result.name) and path_of(result))


def stops_inside_block(result: Block) -> bool:
    """Whether a source file that should run to its end stops inside a function or another block.

    It should, unless the call set some limit that the listing may have reached.
    """
    if not (result.call and shows_file(result) and _BRACED_FILE.search(path_of(result))):
        return False
    if result.text.startswith("<"):
        return False  # the viewer puts tags around the file, and may add notes after them
    lines = result.text.split("\n")
    if len(lines) % _PAGE <= 1 or _may_have_met_limit(result.call, path_of(result), len(lines)):
        return False
    is_numbered = LINE_NUMBER.match(lines[0])
    for line in reversed(lines):
        number = LINE_NUMBER.match(line) if is_numbered else None
        code = line[number.end() :] if number else line
        if code.strip() and not code.strip().isdigit():
            # A statement at the top level may end on an indented line.
            is_top_level = code.rstrip()[-1] in ";)" and result.text.count("{") <= result.text.count("}")
            is_inside = bool(_INSIDE_BLOCK.match(code)) and not is_top_level
            is_inside = is_inside or (code[0] in " \t" and _leaves_block_open(result.text))
            return bool(number or not is_numbered) and is_inside
    return False


def _leaves_block_open(code: str) -> bool:
    """Whether a brace is still open at the end of some code, which may start in the middle of its file."""
    depth = 0
    for brace in re.findall("[{}]", _STRING_OR_COMMENT.sub("", code)):
        depth = depth + 1 if brace == "{" else max(0, depth - 1)
    return depth > 0


def _may_have_met_limit(call: Block, path: str, lines: int) -> bool:
    """Whether a call has an argument, besides its file and its start, that could end it after these lines."""
    for name, value in call.data.items():
        if value in (path, None) or name == "description" or _START.fullmatch(name):
            continue
        if not (name == "limit" and isinstance(value, int) and lines < value):
            return True
    return False
