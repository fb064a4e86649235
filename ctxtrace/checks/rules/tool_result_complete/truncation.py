"""Finds a cut by the structure that it breaks, such as JSON, markup, a table or a code block."""

import json
import re

from ctxtrace.checks.rules.tool_result_complete.endings import stops_short
from ctxtrace.patterns import lazy_pattern

_JSON_START = lazy_pattern(r'(?:^|: |：|^<\w+>)\s{0,9}(\{\s*"|\[\s*(?:[{\["]|-?[\d.]+,))', re.MULTILINE)
"""The start of JSON, in group 1, at the start of a line or after a label: `Found 40 rows: [{"id"`."""
_NEXT_VALUE = lazy_pattern(r"\s*(?=[{\[])")
_JSON_STRING = lazy_pattern(r""""(?:[^"\\]++|\\.?)*+("?)""")
"""A string of JSON. Group 1 is its closing quote, and empty if it has none."""
_PYTHON_START = lazy_pattern(r"""[\[({]+\s*(?:'|\d+[,:] '|[A-Z]\w*\(\w+=)|[A-Z]\w*\(\w+=""")
"""The start of a Python repr, such as `[{'id'` or `Document(page_content=`."""
_LABEL_OF_RECORDS = lazy_pattern(r"[\w :]{1,60} (?=\[\{'\w+': )")
"""A few words before the repr of some records: "Updated the list to " before `[{'id': 1`."""
_QUOTED = lazy_pattern(r"""'(?:[^'\\\n]++|\\.?)*+('|$)|"(?:[^"\\\n]++|\\.?)*+("|$)""", re.MULTILINE)
"""A string in single or double quotes. Group 1 or 2 is its closing quote, and empty if it has none."""
_TAG = lazy_pattern(r"<([A-Za-z\u4e00-\u9fff][\w:.-]*+)(?:\s[^<>=]*+=[^<>]*+)?(?<!/)>")
"""An opening tag, such as `<item id="1">`, but not `<br/>` or `<Pool object at 0x7f3a>`."""
_NEEDS_NO_END = lazy_pattern("[bh]r|col|img|input|link|meta|source|p|li|d[dt]|t[rdh]|thead|tbody|option")
"""The HTML elements that need no closing tag."""
_HEAD_CHARS = 200
"""How far into a text its JSON or markup may start."""
_ELEMENTS_READ = 8
"""How many of the elements that open a text are checked for their closing tags."""
_ROWS_COMPARED = 8
"""How many of a text's last lines are read as a table."""
_MIN_ROWS = _MIN_COLUMNS = 3


def broken_form(text: str, pairs_fences: bool = True) -> str | None:
    """What a text leaves unfinished, in words that follow "The result". None if its structure is whole.

    Without `pairs_fences`, a code block may stay open.
    """
    if text.endswith("\ufffd") and text.count("\ufffd") <= 3:
        return "stops in the middle of a character"
    body = text.lstrip("\ufeff \r\n").rstrip(".… \r\n")
    if body.startswith("```json") and body.endswith("```") and body.count("```") == 2:
        body = body[3:-3].rstrip(".… \r\n")  # the fence may have been put around it after the cut
    if is_cut_json(body) or _is_cut_string(body):
        return "stops in the middle of its JSON"
    if _is_cut_python(body):
        return "stops in the middle of a Python value"
    if _is_cut_markup(body):
        return "stops in the middle of its XML or HTML"
    is_closed = body[:1] + body[-1:] in ("[]", "{}")  # JSON with a record on each line has commas too
    if not is_closed and _is_cut_table(text):
        return "stops in the middle of a row"
    return "stops in the middle of a code block" if pairs_fences and _is_cut_fence(body) else None


def stops_in_json_string(text: str) -> bool:
    """Whether a text is cut JSON whose last line leaves a string open, as no whole line of JSON does."""
    strings = _JSON_STRING.findall(text.rpartition("\n")[2])
    return bool(strings) and not strings[-1] and is_cut_json(text.strip())


def is_cut_json(text: str) -> bool:
    """Whether a text is JSON or JSON Lines that is valid up to its end, but unfinished: `[{"id": 1, "na`."""
    if not (opening := _JSON_START.search(text, 0, _HEAD_CHARS)):
        return False
    decode = json.JSONDecoder(strict=False).raw_decode
    try:
        value, end = decode(text, opening.start(1))
        while gap := _NEXT_VALUE.match(text, end):
            value, end = decode(text, gap.end())
    except json.JSONDecodeError as error:
        rest = text[error.pos :]  # at a cut: nothing, or the start of a keyword, a number or an escape
        is_begun = any(word.startswith(rest) for word in ("true", "false", "null"))
        is_begun |= bool(re.fullmatch(r"-|[eE][+-]?|\\?u[0-9a-fA-F]{0,4}", rest))
        return is_begun or error.msg.startswith("Unterminated")
    except (ValueError, RecursionError):
        return False
    # Whole JSON may carry cut JSON in a field, as in {"status": 200, "body": "[1, 2"}.
    fields = value.values() if isinstance(value, dict) else ()
    strings = (field for field in fields if isinstance(field, str))
    return any(string.startswith(("{", "[")) and is_cut_json(string) for string in strings)


def _is_cut_string(text: str) -> bool:
    """Whether a text is one JSON string with no end. Escaped line breaks tell it from a quotation."""
    is_string = text.startswith('"') and "\\n" in text and "\n" not in text
    quoted = _QUOTED.match(text) if is_string else None
    return quoted is not None and not quoted[2]


def _is_cut_python(text: str) -> bool:
    """Whether a text is a Python repr with a bracket left open, such as `[{'id': 1, 'tags': ['a',`."""
    label = _LABEL_OF_RECORDS.match(text)
    if not (label or _PYTHON_START.match(text)):
        return False
    bare = _QUOTED.sub("", text[label.end() :] if label else text)
    # A repr runs on over lines only by indenting them.
    is_one_value = not re.search(r"\n\S", bare)
    return is_one_value and sum(map(bare.count, "([{")) > sum(map(bare.count, ")]}"))


def _is_cut_markup(text: str) -> bool:
    """Whether one of the top-level elements that open a text never closes, as in "<feed><item>a</item>".

    What the elements hold need not be well formed. Only a label such as "Result:" may come before them.
    """
    start = text.find("<", 0, _HEAD_CHARS)
    if start < 0 or not (re.fullmatch(r"(?:.*[:：]\s*)?", text[:start]) or text.startswith("<?xml", start)):
        return False
    for _ in range(_ELEMENTS_READ):
        if text.startswith(("<?", "<!"), start):
            end = text.find(">", start)
        elif not (tag := _TAG.match(text, start)):
            return False
        elif _NEEDS_NO_END.fullmatch(tag[1].lower()):
            end = tag.end() - 1
        elif (closing := text.rfind(f"</{tag[1]}>")) >= 0:
            end = text.find(">", closing)
        elif tag[1].lower() in ("html", "head", "body"):  # a whole page may leave these open
            return "</html" not in text[-2000:].lower() and (not text.endswith(">") or _has_open_box(text))
        elif "." in tag[1]:  # the head of an object's printout, such as "<xarray.Dataset>"
            return False
        else:  # unclosed, unless it is only a name in brackets, as in "<stdin>:1: warning"
            inside = text[tag.end() :]
            return (
                inside.startswith(("\n", "\r\n", "<")) or bool(start and inside[:1].strip()) or "</" in inside
            )
        start = text.find("<", end)
        if end < 0 or start < 0 or text[end + 1 : start].strip():
            return False
        if text.find(">", start) < 0:
            return True
    return False


def _has_open_box(page: str) -> bool:
    """Whether a page leaves open a container element that HTML requires to be closed."""
    return any(page.count(f"<{name}") > page.count(f"</{name}") for name in ("div", "table", "script", "ul"))


def _is_cut_table(text: str) -> bool:
    """Whether a Markdown or CSV table ends in an unfinished row, such as "8,Ito" after rows of four cells.

    The row must start like those before it, so a last line such as "9 rows" or "Total,252.50" is no cut.
    """
    *rows, last = (row.rstrip("\r") for row in text[-8000:].split("\n")[-_ROWS_COMPARED:])
    if len(rows) < _MIN_ROWS or not last.strip():
        return False
    if re.fullmatch(r"\d{1,9}\t", last) and rows[-1].startswith(f"{int(last) - 1}\t"):
        return False  # a file's empty last line, after its line number
    if last.startswith("|"):
        is_ruled = all(row.startswith("|") and row.endswith("|") for row in rows[-_MIN_ROWS:])
        return is_ruled and last.count("|") < min(row.count("|") for row in rows[-_MIN_ROWS:])
    for separator in (mark for mark in ",\t;" if all(row.count(mark) >= _MIN_COLUMNS - 1 for row in rows)):
        *table, cells = (re.sub(r'"[^"]*"', "", row).split(separator) for row in (*rows, last))
        width = len(table[-1])
        # Prose and code put a space after a comma, and indent with tabs.
        is_table = all(len(row) == width and row[-1][:1] != " " for row in table)
        if separator == "\t":
            # Code after a line number, as grep prints it, fills two columns however deep it is indented.
            is_table &= all(sum(map(bool, row)) >= _MIN_COLUMNS for row in table)
            # The empty cells at the end of the last row may have been stripped with the line break.
            width = min(len("\t".join(row).rstrip("\t").split("\t")) for row in table)
        if is_table and width >= _MIN_COLUMNS and all(row[:1] not in " \t" for row in rows):
            starts_alike = any(_outline(cells[0]) == _outline(row[0]) for row in table)
            is_unfinished = len(cells) < width or last.count('"') % 2 == 1
            if (len(cells) > 1 or cells[0].isdigit()) and starts_alike and is_unfinished:
                return True
    return False


def _outline(cell: str) -> str:
    """A cell's pattern of digits and other text, such as "a0" for "SKU-17", or "total" for such a label."""
    if re.match("(?i)total|sum|合计|总计|合計", cell):
        return "total"
    return re.sub(r"\d+", "0", re.sub(r"\D+", "a", cell))


def _is_cut_fence(text: str) -> bool:
    """Whether a text ends inside a fenced code block.

    A fence with no language may be closing a block that opened in mid-line or before the text begins. So it
    counts only if it is the one fence, and the text stops short.
    """
    if "```" not in text or text.endswith("```"):
        return False
    opened = language = ""
    for fence, label in re.findall(r"(?m)^ {0,3}(`{3,5}+)([^`\n]*+)$", text):
        if not opened:
            opened, language = fence, label.strip()
        elif len(fence) >= len(opened) and not label.strip():
            opened = ""
        elif fence == opened:  # nested without longer fences, so there is no telling which closes which
            return False
    is_opening = bool(language) or (text.count("```") == 1 and stops_short(text))
    return bool(opened) and is_opening and "```" not in text[text.rfind("\n" + opened) + len(opened) + 1 :]
