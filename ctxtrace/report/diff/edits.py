"""The inside of a change: its text as - and + lines, with the changed words marked."""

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

COLOURS = {"-": "red", "+": "green", " ": "dim"}

_MOST_HUNKS = 12
_MOST_LINES = 8
_MOST_COUNTED = 1_000
_MOST_TWINS = 3
_MOST_PARTS = 200  # of a hunk, which is more than its lines can show
_MOST_READ = 5_000  # characters of one part, likewise
_MARKED = "reverse"
_CONTEXT = 28  # characters either side of a change; half as many in Chinese


@dataclass
class _Hunk:
    """Changes close together, and a little of the unchanged text round them."""

    line: int
    leads: list[str]
    """On either side: they may differ in a timestamp."""
    body: list[Segment] = field(default_factory=list)
    tails: Sequence[str] = ("", "")


def text_lines(sign: str, text: str, width: int, most: int) -> Iterator[Text]:
    """The start of a text that came or went whole."""
    start = text[: most * width * 2]
    shown = "\n".join(filter(str.strip, start.splitlines())) or start.translate(SPACES) or "(empty)"
    yield from _signed(sign, Text(visible(unhide(shown))), width, most, len(text) - len(start))


def edit_lines(
    before: Block, after: Block, mask: Volatile, width: int, colour: bool = True
) -> Iterator[Text]:
    """Without `colour`, a row of ^ under a line marks its changed words."""
    for line in _edit_lines(before, after, mask, width):
        yield line
        if not colour and (carets := _carets(line)):
            yield Text(carets)


def _edit_lines(before: Block, after: Block, mask: Volatile, width: int) -> Iterator[Text]:
    values = list(islice(value_changes(before, after, mask), _MOST_COUNTED + 1))
    for value in values[:_MOST_HUNKS]:
        yield from _value_lines(value, mask, width)
    if len(values) > _MOST_HUNKS:
        more = counted(len(values) - _MOST_HUNKS, "more path")
        yield _note(f"… and {more if len(values) <= _MOST_COUNTED else 'many more paths'}")
    if not values:
        old, new, endings = without_line_endings(before.text, after.text)
        if endings:
            yield from hanging(Text("  "), endings, width, "yellow")
        yield from _word_lines(old, new, mask, width)


def _value_lines(value: ValueChange, mask: Volatile, width: int) -> Iterator[Text]:
    yield from (Text(f"  {line}", "cyan") for line in wrap(unhide(value.path[:400]), width - 2))
    if value.old is not None and value.new is not None:
        yield from _word_lines(value.old, value.new, mask, width)
    else:
        yield from text_lines("-" if value.old else "+", value.old or value.new or "", width, _MOST_LINES)


def _word_lines(old: str, new: str, mask: Volatile, width: int) -> Iterator[Text]:
    hunks = list(islice(_hunks(segments(old, new, mask)), _MOST_HUNKS + 1))
    numbered = new.count("\n") >= _MOST_LINES
    for number, hunk in enumerate(hunks[:_MOST_HUNKS]):
        if numbered or number:
            yield _note(f"line {hunk.line:,}" if numbered else "…")
        for side, sign in enumerate("-+"):
            if text := _side(hunk, side, COLOURS[sign]):
                unread = sum(max(len(part.new if side else part.old) - _MOST_READ, 0) for part in hunk.body)
                yield from _signed(sign, text, width, _MOST_LINES, unread)
        twins = dict.fromkeys(note for part in hunk.body for note in look_alikes(part.old, part.new))
        for note in islice(twins, _MOST_TWINS):
            yield from hanging(Text("  "), note, width, "yellow")
    if len(hunks) > _MOST_HUNKS:
        yield _note("… and more edits" + (f", from line {hunks[-1].line:,} on" if numbered else ""))


def _hunks(parts: Iterable[Segment]) -> Iterator[_Hunk]:
    hunk, line = _Hunk(1, ["", ""]), 1
    between = None
    for part in parts:
        line += part.new.count("\n")
        if part.changed:
            hunk.body += [between, part] if between else [part]
            between, hunk.tails = None, ("", "")
            continue
        texts = part.old, part.new
        hunk.tails = [_context(text.partition("\n")[0], leading=False) for text in texts]
        if 0 < len(hunk.body) < _MOST_PARTS and "\n" not in part.new and len(part.new) <= 2 * _CONTEXT:
            between = part
            continue
        if hunk.body:
            yield hunk
        hunk = _Hunk(line, [_context(text.rpartition("\n")[2], leading=True) for text in texts])
    if hunk.body:
        yield hunk


def _context(text: str, leading: bool) -> str:
    near = text[::-1] if leading else text  # so that the end next to the change comes first
    room = _CONTEXT if near[: _CONTEXT // 2].isascii() else _CONTEXT // 2
    if len(near) > room + 4:
        space = near.rfind(" ", room // 2, room + 1)
        near = near[: space + 1 if space > 0 else room] + "…"
    return near[::-1] if leading else near


def _side(hunk: _Hunk, side: int, colour: str) -> Text:
    first, *others = hunk.body
    words, lead, tail = first.old + first.new, hunk.leads[side], hunk.tails[side]
    is_whole_lines = (words[0] == "\n" and not tail) or (words[-1] == "\n" and not lead)
    if is_whole_lines and words.strip() and not (others or (first.old and first.new)):
        return Text(visible(unhide((first.new if side else first.old)[:_MOST_READ].strip("\n"))))
    text = Text(visible(lead))
    for part in hunk.body:
        words, other = (part.new, part.old) if side else (part.old, part.new)
        if part.changed:
            ends_line = part is hunk.body[-1] and not tail
            text.append(
                visible(revealed(words[:_MOST_READ], other[:_MOST_READ], ends_line)), f"{_MARKED} {colour}"
            )
        else:
            text.append(visible(words))
    return text.append(visible(tail))


def _carets(line: Text) -> str:
    """Nothing if all of the line changed, or none of it."""
    row, plain = "", line.plain
    for start, end, style in line.spans:
        if _MARKED in str(style):
            row = row.ljust(cell_len(plain[:start])) + "^" * cell_len(plain[start:end])
    return row if row.count("^") < cell_len(plain[2:].strip('",')) else ""


def _signed(sign: str, text: Text, width: int, most: int, unread: int = 0) -> Iterator[Text]:
    plain, done = text.plain, 0
    for line in islice(wrap(plain[: (most + 1) * width].removesuffix("\n"), width - 2), most):
        start = plain.index(line, done)
        done = start + len(line)
        shown = Text.assemble(f"{sign} ", text[start:done] if line else "", style=COLOURS[sign])
        shown.rstrip()
        yield shown
    if rest := len(plain[done:].strip()) + unread:
        yield _note(f"… {counted(rest, 'more character')}")


def _note(words: str) -> Text:
    return Text(f"  {words}", "dim")
