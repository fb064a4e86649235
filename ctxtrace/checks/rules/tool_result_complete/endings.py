"""Weak signs that plain text was cut: a round length, a ragged end, and an end unlike that of other text.

Whole text shows each of them now and then, so it takes two to make a cut.
"""

import re
from collections import Counter
from collections.abc import Iterable

from ctxtrace.checks.rules.tool_result_complete.elsewhere import Elsewhere
from ctxtrace.checks.rules.tool_result_complete.listings import LINE_NUMBER
from ctxtrace.patterns import lazy_pattern
from ctxtrace.tokens.count import count

_SENTENCE_END = lazy_pattern(r"[a-z][.!?] [A-Z]|[。！？]")
_DANGLING = lazy_pattern(r"[a-z,] (?:the|an?|of|and|or|to|with|that) ?$")
"""An ending that no sentence has, such as "the" or "and". A list may rightly end in a comma."""
_LONE_LETTER = lazy_pattern(r"(?: [A-Za-z][a-z]{1,15},?){3} [b-df-hj-mprt]\Z")
"""Prose that ends in the first letter of a word, and not in one that is a word or a usual variable."""
_SOURCE_LINE = lazy_pattern(r" +\d+[→\t]|(?:\S+\.\w+[:-])?\d+[:-]\s")
"""A whole line of a file, as a viewer or grep prints it. Such a line does not end in half a word."""
_STOPS = tuple("\n.!?。！？…”」』）")
_ROUND = lazy_pattern(r"[12]?500|\d\d?000+")
"""A length that is likely to be a limit, such as 500, 2500 or 8000."""
_ROUND_IN_PROSE = lazy_pattern(r"[2-9]00|250|256|750|\d+[05]00")
"""A less round length, such as 300 or 256, which counts only if the text stops in mid-sentence."""
_LEAST_POWER_OF_TWO = 512
"""From this length on, a power of two is round too."""
_TAIL_CHARS = 400
"""How much of a text's end is read as its last line."""
_PROSE_LINE_BYTES = 80
"""The length from which a line may be prose."""
_PARAGRAPH_BYTES = 200
"""The length from which a line of words needs a full stop, even if no earlier sentence shows one."""
_CHARS_PER_SYMBOL = 40
"""Prose has at most one symbol of code, such as `{` or `=`, in so many characters."""
_GAP_AT_END = lazy_pattern(r"(?:[^\s\d→:|>$#%,-] |\n[ \t]+|\w=)\Z")
"""An end before the next word or value: a space, an indent or `name=`, but not a prompt such as `$ `."""
_STRAY_INDENT = lazy_pattern(r"\n([ \t]+)[})\]];?\r?\n\1\Z")
"""A closing bracket on a line of its own and then its indent again, as an editor leaves at a file's end."""
_SPACE_AT_END = lazy_pattern(r"[^\s$>#%:*.!?,\ue000-\uf8ff] \Z")
"""A space after a line's last word: not after a prompt, a label, a sentence, an item or a private mark."""
_TERMINAL_CODE = lazy_pattern(r"\x1b\[[\d;?]*[A-Za-z]|\[\??\d[\d;]*[A-Za-z]")
"""A code for a terminal, with or without the escape character that some harnesses strip."""
_NOT_CODE = lazy_pattern(r"""^[+-]?\s*(?://|[#*]|--|@@)| // | # |\"\"\"|'"|"'|`""")
"""A comment, the head of a diff's hunk, or quotes that may span lines or hold one another."""
_STRING = lazy_pattern(r'''"(?:[^"\\]|\\.)*+"''')
_OPEN_STRING = lazy_pattern(r"""^[^"]*(?:[(\[{,]|, |": ?)"[^"]+\Z""")
"""A string that opens as an argument or an item, and does not close."""
_OPEN_ARGUMENT = lazy_pattern(r"\w[(\[](?:[^()\[\]]*, )?[*&]?[\w.]+\Z")
"""A call or an index that stops on a bare name. Code that goes on in the next line breaks after a comma."""
_LINES_COMPARED = 4
"""How many lines before the last must be alike to show how a line ends."""
_HABIT, _NEARLY_ALL = 2, 0.9
"""How many other results show how a tool's results end, and the share of them that must end alike."""
_SHORTEST_COMPARED, _TRAILER_CHARS = 60, 6
"""The length from which a result's end is compared with others, and how much of the end is."""
SHORTEST_CUT = 200
"""The fewest characters that a tool is taken to cut at."""


class Habit:
    """How one tool's results end. If the others end in a line break, one that does not may be cut."""

    def __init__(self, texts: Iterable[str]) -> None:
        long_enough = [text for text in texts if len(text) >= _SHORTEST_COMPARED]
        self._trailers = Counter(text[-_TRAILER_CHARS:] for text in long_enough)
        self._closings = Counter(text[-1] for text in long_enough if not stops_short(text))

    def broken_by(self, text: str) -> str:
        """The ending that the other results have and this one lacks. Empty if there is none.

        That is a trailer such as "bash-$" that all of them have, or a closing mark if nearly all have one.
        """
        others = self._trailers.total() - 1
        if len(text) < _SHORTEST_COMPARED or others < _HABIT or not stops_short(text):
            return ""
        ((trailer, times),) = self._trailers.most_common(1)
        if times == others and not text.endswith(trailer):
            return trailer
        return self._closings.most_common(1)[0][0] if self._closings.total() >= _NEARLY_ALL * others else ""


def plain_cut(text: str, vocabulary: str, usual_ending: str, elsewhere: Elsewhere) -> str | None:
    """The sign of a cut, in words that follow "The result", if two weak signs agree. Otherwise None.

    `usual_ending` is the result of `Habit.broken_by`, and `vocabulary` counts tokens. These need no second
    sign: half of a phrase that is whole `elsewhere`, half of a call in code, and prose that ends in "the".
    """
    if not stops_short(text):
        return None
    is_listing, line = _is_listing(text), _last_line(text)
    if "\ufffd" in line or elsewhere.ends_a_line(line):  # binary data ends anyhow
        return None
    if len(text) >= _SHORTEST_COMPARED and (
        elsewhere.surely_finishes_word(line) or _LONE_LETTER.search(line)
    ):
        return "stops in the middle of a word"
    if elsewhere.finishes_passage(text) or elsewhere.finishes_path(line):
        return "stops in the middle of a line"
    if _is_mid_code(line):
        return "stops in the middle of a value"
    broken = _broken_tokens(line, elsewhere)
    if is_listing and "a word" in broken and _SOURCE_LINE.match(text[-_TAIL_CHARS:].rpartition("\n")[2]):
        return "stops in the middle of a word"
    if size := round_length(text, vocabulary):
        unit = broken[0] if broken else _unfinished_line(text)
        if unit and not (is_listing and unit == "a sentence"):  # a file's heading or item has no full stop
            return f"stops in the middle of {unit} at {size}"
        if usual_ending and not is_listing:
            return f"stops short at {size}, unlike the others from this tool"
    ragged = len(broken) + bool(len(text) >= _SHORTEST_COMPARED and _SPACE_AT_END.search(line))
    # Lines that go on elsewhere do not show twice that a closing mark is missing, so it must be a trailer.
    may_go_on = ragged or len(usual_ending) > 1
    if ragged + bool(usual_ending) > 1 or (may_go_on and elsewhere.finishes_line(line)):
        return f"stops in the middle of {broken[0] if broken else 'a line'}"
    # A missing full stop is one sign, however it is seen, so only a program's own ending counts here.
    is_programs = usual_ending and not usual_ending.endswith(_STOPS[1:])
    if is_programs and not _STRAY_INDENT.search(text[-_TAIL_CHARS:]) and (unit := _unfinished_line(text)):
        return f"stops in the middle of {unit}"
    is_dangling = _DANGLING.search(text[-12:]) and _is_mid_sentence(text) and not is_listing
    return "stops in the middle of a sentence" if is_dangling else None


def round_length(text: str, vocabulary: str = "") -> str | None:
    """A text's length in words, such as "2,000 characters", if that is round in characters or bytes.

    Prose that stops in mid-sentence may have a less round length, or a round number of `vocabulary`'s tokens.
    """
    is_prose = _is_mid_sentence(text) and not _is_listing(text)
    lengths = [(len(text), "characters")]
    if not text.isascii():
        size = len(text.encode(errors="replace"))
        lost = 1 if text[-1].isascii() else 3  # part of a character may have been dropped
        lengths += [(size + more, "bytes") for more in range(lost)]
    if is_prose and vocabulary:
        lengths.append((count(text, vocabulary), "tokens"))
    for size, unit in lengths:
        is_round = _ROUND.fullmatch(str(size)) or (size >= _LEAST_POWER_OF_TWO and size.bit_count() == 1)
        if is_round or (is_prose and _ROUND_IN_PROSE.fullmatch(str(size))):
            return f"{size:,} {unit}"
    return None


def stops_short(text: str) -> bool:
    """Whether a text ends without closing punctuation or a line break. Half of all whole results do too."""
    if text.endswith(("*", "._")):  # emphasis closes after the full stop
        return not text.rstrip("*_").endswith(_STOPS[1:])
    return not text.endswith((*_STOPS, *"}])>", " |", '."', '"""', "```"))


def ends_in_terminal_code(text: str) -> bool:
    """Whether a text ends in a whole code for a terminal, as a log does that stops at the shell's prompt."""
    tail = text[-_TAIL_CHARS:]
    return any(code.end() == len(tail) and code[0][0] == "\x1b" for code in _TERMINAL_CODE.finditer(tail))


def _is_listing(text: str) -> bool:
    """Whether a text ends in a numbered line of a file, which need not end in a full stop."""
    return bool(LINE_NUMBER.match(text[-_TAIL_CHARS:].rpartition("\n")[2]))


def _last_line(text: str) -> str:
    """The end of a text's last line, without its number or indent. Empty if it ends in a terminal's code."""
    line = text[-_TAIL_CHARS:].rpartition("\n")[2]
    number = LINE_NUMBER.match(line)
    line = _TERMINAL_CODE.split(line[number.end() :] if number else line)[-1]
    return line.lstrip() if len(line) < _TAIL_CHARS else line


def _broken_tokens(line: str, elsewhere: Elsewhere) -> list[str]:
    """What the end of a line breaks in two: "a word", "a value", both or neither."""
    is_broken = {"a word": elsewhere.finishes_word(line), "a value": _is_mid_value(line)}
    return [unit for unit in is_broken if is_broken[unit]]


def _unfinished_line(text: str) -> str | None:
    """What a text's last line leaves unfinished: "a sentence" or "a line". None if it may be whole."""
    tail = text[-_TAIL_CHARS:]
    if _is_mid_sentence(text) or (
        _is_prose(tail.rpartition("\n")[2], _PARAGRAPH_BYTES) and tail[-1].isalnum()
    ):
        return "a sentence"
    return "a line" if _GAP_AT_END.search(tail) or _is_unlike_lines_before(text) else None


def _is_mid_sentence(text: str) -> bool:
    """Whether a text ends in a long line of prose, with no full stop although earlier sentences have one."""
    tail = text[-_TAIL_CHARS:]
    line = tail.rpartition("\n")[2]
    is_open = _is_prose(line, _PROSE_LINE_BYTES) and not line.rstrip().endswith(_STOPS)
    return is_open and bool(_SENTENCE_END.search(tail))


def _is_prose(line: str, min_bytes: int) -> bool:
    """Whether a line is this long, and made of words and not of code or of one token such as a hash."""
    if len(line.encode(errors="replace")) < min_bytes or (
        line.isascii() and line.count(" ") < len(line) / 20
    ):
        return False
    return sum(map(line.count, '{}<>=_/|"\t')) * _CHARS_PER_SYMBOL <= len(line)


def _is_mid_value(line: str) -> bool:
    """Whether a line stops inside quotes or brackets, as `log("se` does. Code may break after `(` or `,`."""
    if len(line) < _TAIL_CHARS and line.replace('\\"', "").count('"') % 2 == 1 and not line.endswith('"'):
        return True
    line = line.replace("“ ", " ")  # an opening quote touches its word
    is_open = any(
        line.rfind(opening) > line.rfind(closing) for opening, closing in ("()", "[]", "（）", "“”")
    )
    return is_open and not line.rstrip().endswith(tuple("{[(,:+&|\\"))


def _is_mid_code(line: str) -> bool:
    """Whether a line of code stops in a string or an argument, as `log("se` and `log(na` do."""
    if _NOT_CODE.search(line) or len(line) >= _TAIL_CHARS:
        return False
    bare = _STRING.sub("x", line)
    return bool(_OPEN_STRING.search(bare) if '"' in bare else _OPEN_ARGUMENT.search(bare))


def _is_unlike_lines_before(text: str) -> bool:
    """Whether the last line lacks the full stop, or the last fields, that the lines before it all have.

    After lines such as "09:12 id=7 state=sent", the line "09:13 id=8" is unfinished, and "12 rows" is not.
    """
    lines = [line.rstrip("\r") for line in text[-10 * _TAIL_CHARS :].split("\n") if line.strip()]
    if len(lines) <= _LINES_COMPARED:
        return False
    *before, last = lines[-_LINES_COMPARED - 1 :]
    if all(line.endswith(_STOPS) for line in before) and last[-1].isalnum():
        return True
    *shapes, shape = (re.sub(r"\w+(?: +\w+)*", "a", line) for line in (*before, last))
    is_form = len(set(shapes)) == 1 and shape.strip() != "a" and not re.fullmatch(r"\s*\d+\W", last)
    return is_form and shapes[0] != shape and shapes[0].startswith(shape)
