"""Tells a text that was cut off from one that ended.

`broken_form` and `round_length` return the sign of a cut, in words that follow "The result", or else None.
"""

import json
import re

from ctxtrace.tokens.count import count

_JSON_START = re.compile(r'(?:^|: |：|^<\w+>)\s{0,9}(\{\s*"|\[\s*(?:[{\["]|-?[\d.]+,))', re.MULTILINE)
"""The start of JSON, in group 1, at the start of a line or after a label: `Found 40 rows: [{"id"`."""
_NEXT_VALUE = re.compile(r"\s*(?=[{\[])")
_PYTHON_START = re.compile(r"""[\[({]+\s*(?:'|\d+[,:] '|[A-Z]\w*\(\w+=)|[A-Z]\w*\(\w+=""")
"""The start of a Python repr, such as `[{'id'` or `Document(page_content=`."""
_QUOTED = re.compile(r"""'(?:[^'\\\n]++|\\.?)*+('|$)|"(?:[^"\\\n]++|\\.?)*+("|$)""", re.MULTILINE)
"""A string in single or double quotes. Group 1 or 2 is its closing quote, and empty if it has none."""
_TAG = re.compile(r"<([A-Za-z\u4e00-\u9fff][\w:.-]*+)(?:\s[^<>=]*+=[^<>]*+)?(?<!/)>")
"""An opening tag, such as `<item id="1">`, but not `<br/>` or `<Pool object at 0x7f3a>`."""
_NEEDS_NO_END = re.compile("[bh]r|col|img|input|link|meta|source|p|li|d[dt]|t[rdh]|thead|tbody|option")
"""The HTML elements that need no closing tag."""
_SENTENCE_END = re.compile(r"[a-z][.!?] [A-Z]|[。！？]")
_DANGLING = re.compile(r"(?:[a-z,] (?:the|an?|of|and|or|to|with|that)|[a-z],|[，、]) ?$")
"""An ending that no sentence has: a comma, or a word such as "the" or "and"."""
_STOPS = tuple("\n.!?。！？…”」』）")
_ROUND = re.compile(r"[12]?500|\d\d?000+")
"""A length that is likely to be a limit, such as 500, 2500 or 8000."""
_ROUND_IN_PROSE = re.compile(r"[2-9]00|250|256|750|\d+[05]00")
"""A less round length, such as 300 or 256, which counts only if the text stops in mid-sentence."""
_LEAST_POWER_OF_TWO = 512
"""From this length on, a power of two is round too."""
_HEAD_CHARS = 200
"""How far into a text its JSON or markup may start."""
_ELEMENTS_READ = 8
"""How many of the elements that open a text are checked for their closing tags."""
_ROWS_COMPARED = 8
"""How many of a text's last lines are read as a table."""
_MIN_ROWS = _MIN_COLUMNS = 3
_PROSE_LINE_BYTES = 80
"""The length from which a line may be prose."""
_CHARS_PER_SYMBOL = 40
"""Prose has at most one symbol of code, such as `{` or `=`, in so many characters."""


def broken_form(text: str) -> str | None:
    """The sign of a cut, if a text leaves a character, JSON, a repr, markup, a row or a fence unfinished."""
    if text.endswith("\ufffd") and text.count("\ufffd") <= 3:
        return "stops in the middle of a character"
    body = text.lstrip("\ufeff \r\n").rstrip(".… \r\n")
    if body.startswith("```json") and body.endswith("```") and body.count("```") == 2:
        body = body[3:-3].rstrip(".… \r\n")  # the fence may have been put around it after the cut
    if _is_cut_json(body) or _is_cut_string(body):
        return "stops in the middle of its JSON"
    if _is_cut_python(body):
        return "stops in the middle of a Python value"
    if _is_cut_markup(body):
        return "stops in the middle of its XML or HTML"
    if _is_cut_table(text):
        return "stops in the middle of a row"
    return "stops in the middle of a code block" if _is_cut_fence(body) else None


def round_length(text: str, vocabulary: str) -> str | None:
    """The sign of a cut, if a text stops short at a round length, such as 2,000 characters or bytes.

    Prose that stops in mid-sentence may have a less round length, or a round number of `vocabulary`'s tokens.
    If it ends in a word such as "the", any length will do.
    """
    is_prose = _is_mid_sentence(text)
    lengths = [(len(text), "characters")]
    if not text.isascii():
        size = len(text.encode(errors="replace"))
        lost = 3 if is_prose and not text[-1].isascii() else 1  # part of a character may have been dropped
        lengths += [(size + more, "bytes") for more in range(lost)]
    if is_prose:
        lengths.append((count(text, vocabulary), "tokens"))
    for size, unit in lengths:
        is_round = _ROUND.fullmatch(str(size)) or (size >= _LEAST_POWER_OF_TWO and size.bit_count() == 1)
        if (is_round or (is_prose and _ROUND_IN_PROSE.fullmatch(str(size)))) and stops_short(text):
            return f"stops short at {size:,} {unit}"
    return "stops in the middle of a sentence" if is_prose and _DANGLING.search(text[-12:]) else None


def stops_short(text: str) -> bool:
    """Whether a text leaves a bracket open, or ends without closing punctuation or a line break.

    Many whole texts do too, so this is evidence only together with a suspicious length.
    """
    if any(text.count(opening) > text.count(closing) for opening, closing in ("{}", "[]", "()")):
        return True
    return not text.endswith((*_STOPS, *"}])>", '."', '"""', "```"))


def _is_mid_sentence(text: str) -> bool:
    """Whether a text ends in a long line of prose, with no full stop although earlier sentences have one."""
    tail = text[-400:]
    line = tail.rpartition("\n")[2]
    is_words = sum(map(line.count, '{}<>=_/|"\t')) * _CHARS_PER_SYMBOL <= len(line)
    is_long = len(line.encode(errors="replace")) >= _PROSE_LINE_BYTES
    return is_long and is_words and not line.rstrip().endswith(_STOPS) and bool(_SENTENCE_END.search(tail))


def _is_cut_json(text: str) -> bool:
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
    return any(string.startswith(("{", "[")) and _is_cut_json(string) for string in strings)


def _is_cut_string(text: str) -> bool:
    """Whether a text is one JSON string with no end. Escaped line breaks tell it from a quotation."""
    is_string = text.startswith('"') and "\\n" in text and "\n" not in text
    quoted = _QUOTED.match(text) if is_string else None
    return quoted is not None and not quoted[2]


def _is_cut_python(text: str) -> bool:
    """Whether a text is a Python repr with a bracket left open, such as `[{'id': 1, 'tags': ['a',`."""
    if not _PYTHON_START.match(text):
        return False
    bare = _QUOTED.sub("", text)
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
        else:  # unclosed, unless it is only a name in brackets, as in "<stdin>:1: warning"
            inside = text[tag.end() :]
            return inside.startswith(("\n", "\r\n", "<")) or bool(start and inside) or "</" in inside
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
    if last.startswith("|"):
        is_ruled = all(row.startswith("|") and row.endswith("|") for row in rows[-_MIN_ROWS:])
        return is_ruled and last.count("|") < min(row.count("|") for row in rows[-_MIN_ROWS:])
    for separator in (mark for mark in ",\t;" if all(row.count(mark) >= _MIN_COLUMNS - 1 for row in rows)):
        *table, cells = (re.sub(r'"[^"]*"', "", row).split(separator) for row in (*rows, last))
        width = len(table[-1])
        # Prose and code put a space after a comma, and indent with tabs.
        is_table = all(len(row) == width and row[-1][:1] != " " for row in table)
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
    """Whether a text ends inside a fenced code block."""
    if "```" not in text or text.endswith("```"):
        return False
    opened = ""
    for fence, label in re.findall(r"(?m)^ {0,3}(`{3,5}+)([^`\n]*+)$", text):
        if not opened:
            opened = fence
        elif len(fence) >= len(opened) and not label.strip():
            opened = ""
        elif fence == opened:  # nested without longer fences, so there is no telling which closes which
            return False
    return bool(opened) and "```" not in text[text.rfind("\n" + opened) + len(opened) + 1 :]
