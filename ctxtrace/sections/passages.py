"""The passages of a pasted retrieval block, and the labels by which a reply may cite them."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from ctxtrace.model import Block, Source
from ctxtrace.sections.heading_words import meaning_of
from ctxtrace.sections.headings import Fences

_NOUN = r"(?:source|doc(?:ument)?|passage|chunk|result|context|citation|id|来源|资料|文档|片段|段落)"
_NUMBER = re.compile(
    rf"""^[ \t]{{0,32}}+(?:\#{{1,6}}[ ]|[-*=]{{2,8}}[ ]?)?(?:
    (?:{_NOUN}[ ]?)?[\[【](?:{_NOUN}[ :：#-]{{0,2}})?(\d{{1,3}})[\]】]
    | {_NOUN}[ :：#]{{0,2}}(\d{{1,3}})(?=[ ]?[:：(（*=-]|[ \r]{{0,4}}$))""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_LISTED = re.compile(r"(?m)^[ \t]{0,32}+(\d{1,3})(?:[.)] |、)")
_BULLET = re.compile(r"(?m)^[-*•] ")
_CHILD = re.compile(r"\s*+<([^\W\d][\w-]{0,40}+)[ >]")
_METADATA = re.compile(r"(?i)\s*+(source|title|file_?name|file_path|page_label|document|来源|标题)[:：]")
_SEPARATOR = re.compile(r"(?m)^[ \t]{0,32}+(?:-{3,}+|={3,}+|\*{3,}+)[ \t\r]*+\n\s*+")
_PARAGRAPH = re.compile(r"[.!?。！？][\"”)）]?[ \t\r]*+\n[ \t\r]*+\n\s*+")
_INDEX = re.compile(r'\A(<[\w-]+) (?:index|id)="?\d{1,3}"?(?=[ >])')
_FIELD = re.compile(
    r"""(?:\b(?:id|index|source(?:name)?|name|title|file_?(?:name|path))|来源|标题)
    (?:"?[ ]?[=:：][ ]?"?|>)([^"<>\n\]】]{1,80})""",
    re.VERBOSE | re.IGNORECASE,
)
_OPENING = re.compile(r"(?m)^\s{0,32}+(?:(\d{1,3})(?:[.)] |、)|[\[【]([^\]】\n]{1,80})[\]】])")
_HEAD = 300


class Numbering:
    """Where a text's numbered passages are. What stands between [1] and [2] belongs to [1]."""

    def __init__(self, text: str, openers: list[int]) -> None:
        self._items = list(_NUMBER.finditer(text)) if openers or ":" in text or "：" in text else []
        self._starts, self._openers = [item.start() for item in self._items], openers

    def runs_past(self, start: int, at: int) -> bool:
        """Whether a list that began after `start` goes on after `at`, with no new heading of its own."""
        later = bisect_left(self._starts, at)
        if not 0 < later < len(self._items) or self._starts[later - 1] < start:
            return False
        before, after = self._items[later - 1 : later + 1]
        reopens = bisect_left(self._openers, at) < bisect_left(self._openers, after.start())
        return _number(after) == _number(before) + 1 and not reopens


def passages_of(block: Block) -> Iterator[tuple[Block, str]]:
    """Each passage with what it says. That leaves out its number, so a new order reads as a move."""
    text = block.text
    heading = _heading_of(block)
    body = text[len(heading) :]
    is_element = heading.lstrip().startswith("<")
    if (
        is_element
        and (meaning := meaning_of(block.name))
        and not meaning.certain
        and _is_singular(block.name)
    ):
        yield block, _INDEX.sub(r"\1", text.strip())
        return
    starts = _starts(body, is_pasted=block.whole is not None)
    edges = [0, *(len(heading) + start for start in starts[1:]), len(text)]
    for start, end in pairwise(edges):
        words = text[max(start, len(heading)) : end].strip()
        words = words.removesuffix(f"</{block.name}>") if is_element else words
        words = _SEPARATOR.sub("", words + "\n").strip()
        number = _NUMBER.match(words) or _LISTED.match(words)
        words = words[number.end() :] if number else _INDEX.sub(r"\1", words)
        passage = block.cut(start, end, opens=block.opens and not start)
        yield (passage, heading.strip() + words) if block.whole or starts[1:] else (block, text)


def labels_of(block: Block) -> list[str]:
    """A passage's number, id and source name. Of a tool result, the numbers of the items that it lists."""
    if block.source is not Source.RETRIEVAL:
        return re.findall(r"\n[\[【](\d{1,3})[\]】]", "\n" + block.text)
    head = block.text[len(_heading_of(block)) :][:_HEAD].lstrip("-= \r\n")
    opening = _NUMBER.match(head) or _OPENING.match(head)
    names = [block.name] if block.name != block.part and not meaning_of(block.name) else []
    return [*([opening[1] or opening[2]] if opening else []), *_FIELD.findall(block.text[:_HEAD]), *names]


def _heading_of(block: Block) -> str:
    """The heading or the opening tag that a block was cut at, if it starts with that."""
    at = block.text.find(block.name, 0, 60 + len(block.name)) if block.whole else -1
    if at < 0 or re.search(r"\w", lead := block.text[:at]) or not block.name:
        return ""
    closing = r"[^<>]{0,300}>" if lead.endswith("<") else r"[^\w\n\[【<{]{0,90}(?=\s|$)|[:：】\]*]+"
    rest = re.compile(closing).match(block.text, at + len(block.name))
    is_heading = rest and (lead.strip() or rest[0].lstrip().startswith((":", "：")))
    return block.text[: rest.end()] if rest and is_heading else ""


def _is_singular(tag: str) -> bool:
    return tag.lower().rstrip("_-0123456789") in ("doc", "document", "passage", "chunk", "文档")


def _number(item: re.Match[str]) -> int:
    return int(item[item.lastindex or 0])


def _starts(body: str, is_pasted: bool) -> list[int]:
    """The way that the first passage opens shows how the others do. A named part may be one passage,
    so it is cut only where it is plainly a list."""
    rule = _SEPARATOR.match(body, len(body) - len(body.lstrip()))
    first = rule.end() if rule else len(body) - len(body.lstrip())
    line = body.rfind("\n", 0, first) + 1
    body, fences = "\n" * line + " " * (first - line) + body[first:], Fences(body)
    for pattern in (_NUMBER, _LISTED) if is_pasted else (_NUMBER,):
        if opening := pattern.match(body, line):
            items = [opening]
            for item in pattern.finditer(body, opening.end()):
                follows = _number(item) == _number(items[-1]) + 1
                is_id = "id" in item[0].lower() and item.start() not in fences
                items += [item] * (follows or is_id)
            return [item.start() for item in items]
    if (child := _CHILD.match(body)) and f"</{child[1]}>" in body and (is_pasted or _is_singular(child[1])):
        return [0, *(found.end() for found in re.finditer(rf"</{child[1]}>\s*+(?=<{child[1]}[ >])", body))]
    if not is_pasted:
        return [0]
    field = _METADATA.match(body)
    ways = (
        (found.end() for found in _SEPARATOR.finditer(body)),
        (found.start() for found in re.finditer(rf"(?m)^{field[1]}[:：]", body)) if field else (),
        (found.start() for found in _BULLET.finditer(body)) if _BULLET.match(body, line) else (),
        () if field else (found.end() for found in _PARAGRAPH.finditer(body)),
    )
    last = len(re.sub(r"</[\w-]{1,41}>\Z", "", body.rstrip()).rstrip("-= \r\n"))
    cuts = ([at for at in way if first < at < last and at not in fences] for way in ways)
    return [0, *next(filter(None, cuts), [])]
