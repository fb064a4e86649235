"""The text of one change in `diff`, as - and + lines with the changed words marked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from rich.cells import cell_len
from rich.text import Text

from ctxtrace.analysis.diff.json_paths import ValueChange, value_changes
from ctxtrace.model import Block
from ctxtrace.report.diff.invisible import SPACES, look_alikes, revealed, unhide, without_line_endings
from ctxtrace.report.style import counted, hanging, visible, wrap
from ctxtrace.text.volatile import Volatile
from ctxtrace.text.word_diff import Segment, segments

_SIGN_COLOURS = {"-": "red", "+": "green"}
_MAX_HUNKS = 12
"""The most hunks, or changed JSON paths, that one edit shows."""
_MAX_LINES = 8
"""The most lines for one side of a hunk."""
_MAX_PATHS_COUNTED = 1_000
_MAX_LOOK_ALIKES = 3
_MAX_PARTS, _MAX_PART_LENGTH = 200, 5_000
"""The segments in one hunk, and the characters read of each. Both are more than its lines can show."""
_MARKED = "reverse"
"""The style of changed words."""
_CONTEXT = 28
"""Unchanged characters shown on each side of a change. Text that is not ASCII gets half as many."""


@dataclass
class _Hunk:
    """Changes that lie close together, with a little unchanged text before and after them."""

    line: int
    """The line of the new text at which it starts."""
    leads: list[str]
    """The text before it, in the old and the new version. The two may differ in a volatile value."""
    body: list[Segment] = field(default_factory=list)
    tails: Sequence[str] = ("", "")
    """The text after it, in the old and the new version."""


def text_lines(sign: str, text: str, width: int, max_lines: int) -> Iterator[Text]:
    """The first lines of a text that was added (`sign` is "+") or removed ("-") as a whole."""
    start = text[: max_lines * width * 2]
    shown = "\n".join(filter(str.strip, start.splitlines())) or start.translate(SPACES) or "(empty)"
    yield from _signed_lines(sign, Text(visible(unhide(shown))), width, max_lines, len(text) - len(start))


def edit_lines(before: Block, after: Block, volatile: Volatile, width: int, colour: bool) -> Iterator[Text]:
    """The lines that show how a block was edited. Without `colour`, a row of ^ marks the changed words."""
    for line in _edit_lines(before, after, volatile, width):
        yield line
        if not colour and (carets := _carets(line)):
            yield Text(carets)


def _edit_lines(before: Block, after: Block, volatile: Volatile, width: int) -> Iterator[Text]:
    """The edit path by path if both blocks are JSON and differ in value, and otherwise word by word."""
    values = list(islice(value_changes(before, after, volatile), _MAX_PATHS_COUNTED + 1))
    for value in values[:_MAX_HUNKS]:
        yield from _value_lines(value, volatile, width)
    if len(values) > _MAX_HUNKS:
        more = counted(len(values) - _MAX_HUNKS, "more path")
        yield _note(f"… and {more if len(values) <= _MAX_PATHS_COUNTED else 'many more paths'}")
    if not values:
        old, new, endings = without_line_endings(before.text, after.text)
        if endings:
            yield from hanging(Text("  "), endings, width, "yellow")
        yield from _word_lines(old, new, volatile, width)


def _value_lines(value: ValueChange, volatile: Volatile, width: int) -> Iterator[Text]:
    """One changed JSON value: its path, then its old and new text."""
    yield from (Text(f"  {line}", "cyan") for line in wrap(unhide(value.path[:400]), width - 2))
    if value.old is not None and value.new is not None:
        yield from _word_lines(value.old, value.new, volatile, width)
    else:
        yield from text_lines("-" if value.old else "+", value.old or value.new or "", width, _MAX_LINES)


def _word_lines(old: str, new: str, volatile: Volatile, width: int) -> Iterator[Text]:
    """The hunks of a word diff, each as - lines and + lines. In a long text each has its line number."""
    hunks = list(islice(_hunks(segments(old, new, volatile)), _MAX_HUNKS + 1))
    numbered = new.count("\n") >= _MAX_LINES
    for number, hunk in enumerate(hunks[:_MAX_HUNKS]):
        if numbered or number:
            yield _note(f"line {hunk.line:,}" if numbered else "…")
        for side, sign in enumerate("-+"):
            if text := _side_text(hunk, side, _SIGN_COLOURS[sign]):
                lengths = (len(part.new if side else part.old) for part in hunk.body)
                unread = sum(max(length - _MAX_PART_LENGTH, 0) for length in lengths)
                yield from _signed_lines(sign, text, width, _MAX_LINES, unread)
        notes = dict.fromkeys(note for part in hunk.body for note in look_alikes(part.old, part.new))
        for note in islice(notes, _MAX_LOOK_ALIKES):
            yield from hanging(Text("  "), note, width, "yellow")
    if len(hunks) > _MAX_HUNKS:
        yield _note("… and more edits" + (f", from line {hunks[-1].line:,} on" if numbered else ""))


def _hunks(parts: Iterable[Segment]) -> Iterator[_Hunk]:
    """Group a word diff's segments into hunks. Changes share one if a little text on one line parts them."""
    hunk, line = _Hunk(1, ["", ""]), 1
    between = None
    for part in parts:
        line += part.new.count("\n")
        if part.changed:
            hunk.body += [between, part] if between else [part]
            between, hunk.tails = None, ("", "")
            continue
        texts = part.old, part.new
        hunk.tails = [_trim_context(text.partition("\n")[0], leading=False) for text in texts]
        if 0 < len(hunk.body) < _MAX_PARTS and "\n" not in part.new and len(part.new) <= 2 * _CONTEXT:
            between = part
            continue
        if hunk.body:
            yield hunk
        hunk = _Hunk(line, [_trim_context(text.rpartition("\n")[2], leading=True) for text in texts])
    if hunk.body:
        yield hunk


def _trim_context(text: str, leading: bool) -> str:
    """Cut unchanged text to the few words next to a change. `leading` text comes before the change."""
    near = text[::-1] if leading else text  # so that the end next to the change comes first
    room = _CONTEXT if near[: _CONTEXT // 2].isascii() else _CONTEXT // 2
    if len(near) > room + 4:
        space = near.rfind(" ", room // 2, room + 1)
        near = near[: space + 1 if space > 0 else room] + "…"
    return near[::-1] if leading else near


def _side_text(hunk: _Hunk, side: int, colour: str) -> Text:
    """The old (`side` 0) or new (1) text of a hunk, with changed words marked. Whole lines are not marked."""
    first, *others = hunk.body
    words, lead, tail = first.old + first.new, hunk.leads[side], hunk.tails[side]
    is_whole_lines = (words[0] == "\n" and not tail) or (words[-1] == "\n" and not lead)
    only_adds_or_removes = not (others or (first.old and first.new))
    if is_whole_lines and words.strip() and only_adds_or_removes:
        return Text(visible(unhide((first.new if side else first.old)[:_MAX_PART_LENGTH].strip("\n"))))
    text = Text(visible(lead))
    for part in hunk.body:
        words, other = (part.new, part.old) if side else (part.old, part.new)
        if part.changed:
            ends_line = part is hunk.body[-1] and not tail
            shown = revealed(words[:_MAX_PART_LENGTH], other[:_MAX_PART_LENGTH], ends_line)
            text.append(visible(shown), f"{_MARKED} {colour}")
        else:
            text.append(visible(words))
    return text.append(visible(tail))


def _carets(line: Text) -> str:
    """A row of ^ to go under the marked words of a line. Empty if all of the line is marked, or none."""
    row, plain = "", line.plain
    for start, end, style in line.spans:
        if _MARKED in str(style):
            row = row.ljust(cell_len(plain[:start])) + "^" * cell_len(plain[start:end])
    return row if row.count("^") < cell_len(plain[2:].strip('",')) else ""


def _signed_lines(sign: str, text: Text, width: int, max_lines: int, unread: int = 0) -> Iterator[Text]:
    """Wrapped text with `sign` before each line, then a count of the rest, `unread` characters included."""
    plain, done = text.plain, 0
    for line in islice(wrap(plain[: (max_lines + 1) * width].removesuffix("\n"), width - 2), max_lines):
        start = plain.index(line, done)
        done = start + len(line)
        shown = Text.assemble(f"{sign} ", text[start:done] if line else "", style=_SIGN_COLOURS[sign])
        shown.rstrip()
        yield shown
    if rest := len(plain[done:].strip()) + unread:
        yield _note(f"… {counted(rest, 'more character')}")


def _note(words: str) -> Text:
    """A dim, indented line between the - and + lines."""
    return Text(f"  {words}", "dim")
