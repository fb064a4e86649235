"""How to tell a text that was cut off from one that ended. Each sign is worded to follow "The result"."""

import json
import re
from collections.abc import Sequence

from ctxtrace.tokens.count import count

_JSON_START = re.compile(r'(?:^|: |：|^<\w+>)\s{0,9}(\{\s*"|\[\s*(?:[{\["]|-?[\d.]+,))', re.MULTILINE)
_NEXT_VALUE = re.compile(r"\s*(?=[{\[])")
_PYTHON_START = re.compile(r"""[\[({]+\s*(?:'|\d+[,:] '|[A-Z]\w*\(\w+=)|[A-Z]\w*\(\w+=""")
_QUOTED = re.compile(r"""'(?:[^'\\\n]++|\\.?)*+('|$)|"(?:[^"\\\n]++|\\.?)*+("|$)""", re.MULTILINE)
_TAG = re.compile(r"<([A-Za-z\u4e00-\u9fff][\w:.-]*+)(?:\s[^<>=]*+=[^<>]*+)?(?<!/)>")
_NEEDS_NO_END = re.compile("[bh]r|col|img|input|link|meta|source|p|li|d[dt]|t[rdh]|thead|tbody|option")
_SENTENCE_END = re.compile(r"[a-z][.!?] [A-Z]|[。！？]")
_DANGLING = re.compile(r"(?:[a-z,] (?:the|an?|of|and|or|to|with|that)|[a-z],|[，、]) ?$")
_STOPS = tuple("\n.!?。！？…”」』）")
_ROUND = re.compile(r"[12]?500|\d\d?000+")
_ROUND_IN_PROSE = re.compile(r"[2-9]00|250|256|750|\d+[05]00")
_ROWS_COMPARED = 8


def broken_form(text: str) -> str | None:
    """Something was opened and is not closed."""
    if text.endswith("\ufffd") and text.count("\ufffd") <= 3:
        return "stops in the middle of a character"
    body = text.lstrip("\ufeff \r\n").rstrip(".… \r\n")
    if body.startswith("```json") and body.endswith("```"):  # the fence was put round it after the cut
        body = body[3:-3].rstrip(".… \r\n") if body.count("```") == 2 else body
    if _is_cut_json(body) or _is_cut_string(body):
        form = "its JSON"
    elif _is_cut_python(body):
        form = "a Python value"
    elif _is_cut_markup(body):
        form = "its XML or HTML"
    elif _is_cut_table(text):
        form = "a row"
    elif _is_cut_fence(body):
        form = "a code block"
    else:
        return None
    return f"stops in the middle of {form}"


def round_length(text: str, vocabularies: Sequence[str]) -> str | None:
    """It stops short at a length that somebody chose. The plainer the break, the less round it need be."""
    is_prose = _is_mid_sentence(text)
    lengths = [(len(text), "characters")]
    if not text.isascii():
        size = len(text.encode(errors="replace"))
        lost = 3 if is_prose and not text[-1].isascii() else 1  # part of a character may have been dropped
        lengths += [(size + more, "bytes") for more in range(lost)]
    if is_prose:
        lengths += [(count(text, vocabulary), "tokens") for vocabulary in vocabularies]
    for size, unit in lengths:
        is_round = _ROUND.fullmatch(str(size)) or (size >= 512 and size.bit_count() == 1)
        if (is_round or (is_prose and _ROUND_IN_PROSE.fullmatch(str(size)))) and stops_short(text):
            return f"stops short at {size:,} {unit}"
    return "stops in the middle of a sentence" if is_prose and _DANGLING.search(text[-12:]) else None


def stops_short(text: str) -> bool:
    """It ends in no way that whole texts do. Many a whole text is like that, so alone this says little."""
    if any(text.count(opening) > text.count(closing) for opening, closing in ("{}", "[]", "()")):
        return True
    return not text.endswith((*_STOPS, *"}])>", '."', '"""', "```"))


def _is_mid_sentence(text: str) -> bool:
    tail = text[-400:]
    line = tail.rpartition("\n")[2]
    is_words = sum(map(line.count, '{}<>=_/|"\t')) * 40 <= len(line)
    is_long = len(line.encode(errors="replace")) >= 80
    return is_long and is_words and not line.rstrip().endswith(_STOPS) and bool(_SENTENCE_END.search(tail))


def _is_cut_json(text: str) -> bool:
    """Sound JSON, or JSON Lines, up to its last character, yet unfinished."""
    if not (found := _JSON_START.search(text, 0, 200)):
        return False
    decode = json.JSONDecoder(strict=False).raw_decode
    try:
        value, end = decode(text, found.start(1))
        while gap := _NEXT_VALUE.match(text, end):
            value, end = decode(text, gap.end())
    except json.JSONDecodeError as error:
        rest = text[error.pos :]
        is_begun = any(word.startswith(rest) for word in ("true", "false", "null"))
        is_begun |= bool(re.fullmatch(r"-|[eE][+-]?|\\?u[0-9a-fA-F]{0,4}", rest))
        return is_begun or error.msg.startswith("Unterminated")
    except (ValueError, RecursionError):
        return False
    # A whole envelope may carry the cut text.
    fields = value.values() if isinstance(value, dict) else ()
    return any(
        isinstance(item, str) and item.startswith(("{", "[")) and _is_cut_json(item) for item in fields
    )


def _is_cut_string(text: str) -> bool:
    """Text that was sent as one JSON string. Its escapes tell it from a quotation."""
    is_string = text.startswith('"') and "\\n" in text and "\n" not in text
    return is_string and bool((quoted := _QUOTED.match(text)) and not quoted[2])


def _is_cut_python(text: str) -> bool:
    if not _PYTHON_START.match(text):
        return False
    bare = _QUOTED.sub("", text)
    # A repr runs on over lines only by indenting them.
    is_one_value = not re.search(r"\n\S", bare)
    return is_one_value and sum(map(bare.count, "([{")) > sum(map(bare.count, ")]}"))


def _is_cut_markup(text: str) -> bool:
    """One of the elements that open it never closes. What they hold need not be well formed."""
    at = text.find("<", 0, 200)
    if at < 0 or not (re.fullmatch(r"(?:.*[:：]\s*)?", text[:at]) or text.startswith("<?xml", at)):
        return False
    for _ in range(8):
        if text.startswith(("<?", "<!"), at):
            end = text.find(">", at)
        elif not (tag := _TAG.match(text, at)):
            return False
        elif _NEEDS_NO_END.fullmatch(name := tag[1].lower()):
            end = tag.end() - 1
        elif (closing := text.rfind(f"</{tag[1]}>")) >= 0:
            end = text.find(">", closing)
        elif name in ("html", "head", "body"):  # a page may leave these open
            return "</html" not in text[-2000:].lower() and (not text.endswith(">") or _has_open_box(text))
        else:  # not a placeholder such as <stdin>
            inside = text[tag.end() :]
            return inside.startswith(("\n", "\r\n", "<")) or bool(at and inside) or "</" in inside
        if end < 0 or (at := text.find("<", end)) < 0 or text[end + 1 : at].strip():
            return False
        if text.find(">", at) < 0:
            return True
    return False


def _has_open_box(page: str) -> bool:
    return any(page.count(f"<{name}") > page.count(f"</{name}") for name in ("div", "table", "script", "ul"))


def _is_cut_table(text: str) -> bool:
    """The last row is like those before it, as far as it goes."""
    *rows, last = (row.rstrip("\r") for row in text[-8000:].split("\n")[-_ROWS_COMPARED:])
    if len(rows) < 3 or not last.strip():
        return False
    if last.startswith("|"):
        is_ruled = all(row.startswith("|") and row.endswith("|") for row in rows[-3:])
        return is_ruled and last.count("|") < min(row.count("|") for row in rows[-3:])
    for separator in (mark for mark in ",\t;" if all(row.count(mark) >= 2 for row in rows)):
        *cells, own = (re.sub(r'"[^"]*"', "", row).split(separator) for row in (*rows, last))
        width = len(cells[-1])
        # Prose and code put a space after a comma, and indent with tabs.
        is_table = all(len(row) == width and row[-1][:1] != " " for row in cells)
        if is_table and width >= 3 and all(row[:1] not in " \t" for row in rows):
            is_alike = any(_outline(own[0]) == _outline(row[0]) for row in cells)
            if (len(own) > 1 or own[0].isdigit()) and is_alike and (len(own) < width or last.count('"') % 2):
                return True
    return False


def _outline(cell: str) -> str:
    """Enough to tell a row of data from a line of totals."""
    return (
        "total"
        if re.match("(?i)total|sum|合计|总计|合計", cell)
        else re.sub(r"\d+", "0", re.sub(r"\D+", "a", cell))
    )


def _is_cut_fence(text: str) -> bool:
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
