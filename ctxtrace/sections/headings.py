"""Finds the headings, XML elements and introducing lines in a text, skipping code and other quoted text."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from ctxtrace.model import Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.heading_words import (
    FRAMEWORK_TAGS,
    QUOTING_TAGS,
    SUMMARY_OPENER,
    introduced_by,
    meaning_of,
)
from ctxtrace.sections.template_wording import asks_to_answer_from_passages

_CANDIDATE = lazy_pattern(
    r"""^[ \t\ufeff]{0,32}+(?:
        (?P<hashes>\#{1,6})[ \t]++(?P<markdown>\S.{0,120})$
        | (?:={2,80}+|-{3,80}+)[ ]?(?P<banner>[^\s=-].{0,60}?)[ ]?(?:={2,80}+|-{3,80}+)[ \t\r]{0,32}$
        | 【(?P<lenticular>[^】\n]{1,40})】
        | \[(?P<bracket>[^\]\n]{1,60})\](?!\()
        | <(?P<angle>[^\W\d]\w*+(?:[ ]\w++){1,3})>[ \t\r]*+$
        | \*\*(?P<bold>[^*\n]{1,40})\*\*
        | (?P<label>[^\W\d][^:：<\n]{0,60}+)[:：]
        | (?=[\w\[(（])
    ) | <(?P<xml>[^\W\d][\w-]{0,40}+)(?:[ ][^<>\n]{0,300}+)?>""",
    re.VERBOSE | re.MULTILINE,
)
"""What may be a heading. The groups are named after the styles that `Heading.style` shows. A line of prose
matches with no group, since it may be an introduction or a summary's first words."""
_CLOSING_TAG = lazy_pattern(r"</([\w-]{1,41})>")
_FENCE = lazy_pattern(r'(?m)^[ \t]{0,32}+(`{3,}+(?!.*`)|~{3,}+|"""(?!.*"""))(.*)')
"""A line that opens or closes a fence, such as "```python", "~~~" or three double quotes."""
_DIVIDER = lazy_pattern(r"\s{0,40}+([-=]{3,80}+)[ \t\r]*+\n")
"""A line of dashes or equals signs, such as "-----"."""
FINAL_INSTRUCTION = r"""(?:(?:now|please),?\ )?(?:
    (?:given|using|use|based\ on)\ (?:only\ )?(?:the|this|these)\ (?:\w+\ )?
        (?:context|information|documents|sources|passages|above)
    | (?:answer|respond|reply)\ (?:in|the|with|only|using|briefly|based)\b | when\ answer
    | if\ you\ (?:don't|do\ not)\ know | begin!)
    | 请?(?:根据|基于|结合|依据)(?:以上|上述|上面|上下文) | 请?回答(?:要|时|用户)"""
"""The first words of an instruction after pasted text: "Given the context", "Answer in", "根据以上"."""
_MORE_INSTRUCTIONS = lazy_pattern(
    rf"(?ix)(?:[ \t]*+(?:{FINAL_INSTRUCTION}|(?:do\ not|don't|always|never|keep)\b).*+\n){{1,8}}"
)
_END_OF_PASSAGES = lazy_pattern(
    rf"""^[ \t]{{0,32}}+(?:
        (?P<divider>[-=]{{3,80}}+)(?=\s{{0,40}}+(?:\Z|{FINAL_INSTRUCTION}|(?:question|query|问题)[:：]))
        | (?=(?:the\ )?above\ (?:is|are)\ the\ (?:knowledge|context)
            | 以上[是为就]{{1,2}}(?:知识库|参考|检索|资料)))""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
"""A divider before an instruction, a question or the end; or a line like "The above is the context"."""
_EXAMPLE = lazy_pattern(r"(?im)^\W{0,80}+(?:examples?|示例)\b[ #\d]*+\W*$|\bfor example:[ \t\r]*$")
_END_OF_EXAMPLES = lazy_pattern(
    r"(?im)^[^\w\n]*+(?:end of examples?|begin!|now,? it(?:'s| is) your turn|示例[结結]束)"
)
"""The lines that open and close a prompt's worked examples."""
_LINE_END = lazy_pattern(r"[ \t\r*:：]*+(?:\n|\Z)")
"""The rest of a heading's line, if that has only spaces, colons and asterisks."""

# In characters.
_LONGEST_INTRODUCTION = 600
_LONGEST_SUMMARY_OPENER = 200
_DEEPEST_INDENT = 32
_SHORTEST_INLINE_CONTENT = 4


class Heading(NamedTuple):
    """Anything that may start a block in a text: a heading, a label, an XML element or a sentence."""

    start: int
    end: int
    style: str
    """How it is written:

        "#" to "######"   ## Memory
        banner            === Memory ===
        lenticular        【记忆】
        bracket           [Memory]
        angle             <Chat History>, which is never closed
        bold              **Memory**
        label             Memory:
        xml               <memory>...</memory>
        introduction      Here is the knowledge base:
        summary opener    This session is being continued from...
        frame             passages between lines, which `frames.py` finds
        transcript        a conversation to sum up, which `transcripts.py` finds
        summary turn      an earlier summary at the start of that conversation
    """
    title: str
    source: Source | None
    """The source that it names. None if it names none, or is not trusted to."""
    certain: bool
    """It names its source so clearly that it needs no other evidence. False if it has no source."""
    closed: bool = False
    """The end of its block is marked, as an XML element's is. `end` is then the end of the whole block."""
    inline: bool = False
    """More text follows on its line, as in "Memory: 16 GB"."""

    @property
    def is_markdown(self) -> bool:
        """Whether it is written with hashes."""
        return self.style[0] == "#"

    @property
    def is_question(self) -> bool:
        """Whether it labels the user's question, as "Query:" does. "Task:" and "Goal:" do not."""
        return self.source is Source.USER and bool(re.search("(?i)question|query|[问問]", self.title))


class Fences:
    """The code fences of a text. `position in fences` tells whether a position is inside one.

    A fence that is never closed does not count, since a passage may be cut off in the middle of its code.
    """

    def __init__(self, text: str) -> None:
        self._edges: list[int] = []
        opening = None
        for line in _FENCE.finditer(text):
            if opening is None:
                opening = line
            elif line[1].startswith(opening[1]) and not line[2].strip():
                self._edges += opening.start(), line.end()
                opening = None

    def __contains__(self, position: int) -> bool:
        return bisect_left(self._edges, position + 1) % 2 == 1


def headings_in(text: str, role: str) -> Iterator[Heading]:
    """The headings of a message's text, in order.

    None is looked for inside a code fence, a quoting element such as `<file>`, or a closed block of any
    source but `system`.
    """
    fences, closings = Fences(text), _closings(text)
    skip_to = 0
    for match in _CANDIDATE.finditer(text):
        if match.start() < skip_to or match.start() in fences:
            continue
        heading = _element(match, closings, role) if match.lastgroup == "xml" else _line_heading(match)
        if not heading and role != "assistant" and match.lastgroup in (None, "label"):
            heading = _introduction(text, match.start())
        if not heading:
            continue
        if heading.source is Source.RETRIEVAL and not heading.closed:
            heading = _closed_if_delimited(text, heading, closings)
        is_quotation = heading.style == "xml" and QUOTING_TAGS.fullmatch(heading.title)
        if is_quotation or (heading.closed and heading.source not in (None, Source.SYSTEM)):
            skip_to = heading.end
        yield heading


def examples_in(text: str) -> range:
    """The positions of a prompt's worked examples, if both their start and their end are marked."""
    start = _EXAMPLE.search(text)
    end = _END_OF_EXAMPLES.search(text, start.end()) if start else None
    return range(start.start(), end.end()) if start and end else range(0)


def _closings(text: str) -> dict[str, list[int]]:
    """The positions at which a block can be closed, by what closes it.

    The key is an XML element's name, a divider's own characters, or "" for "The above is the context".
    """
    closings: dict[str, list[int]] = {}
    for match in _CLOSING_TAG.finditer(text):
        closings.setdefault(match[1], []).append(match.end())
    for match in _END_OF_PASSAGES.finditer(text):
        closings.setdefault(match["divider"] or "", []).append(match.end())
    return closings


def first_from(positions: list[int], start: int) -> int | None:
    """The first of the sorted positions that is not before `start`, or None."""
    index = bisect_left(positions, start)
    return positions[index] if index < len(positions) else None


def _line_heading(match: re.Match[str]) -> Heading | None:
    """The heading at the start of a line, or None. A label, bracket or bold text must name a source."""
    text, start, style = match.string, match.start(), match.lastgroup
    first_words = text[start : start + _LONGEST_SUMMARY_OPENER].lstrip()
    if style in (None, "label", "bracket") and SUMMARY_OPENER.match(first_words):
        return Heading(start, match.end(), "summary opener", "summary", Source.SUMMARY, certain=True)
    if not style:
        return None
    title, inline = match[style].strip(" \r:：#*"), not _LINE_END.match(text, match.end())
    source, certain = meaning_of(title)
    if inline and style in ("label", "bold") and title.isascii() and title.isalpha():
        certain = False  # one English word may be a field's name: "Memory: 16 GB"
    if source or style in ("markdown", "banner") or (style == "lenticular" and not title.isdigit()):
        return Heading(start, match.end(), match["hashes"] or style, title, source, certain, inline=inline)
    return None


def _introduction(text: str, start: int) -> Heading | None:
    """The heading for a line such as "Here is the knowledge base:", or None for any other line.

    The line itself is an instruction, so the heading is empty and stands at the start of the next line, or
    after any further instructions there. One that says to answer from the passages is certain.
    """
    end = text.find("\n", start, start + _LONGEST_INTRODUCTION) + 1
    line = text[start:end].strip()
    has_colon = line.endswith((":", "："))
    if not end or not (named := introduced_by(line, has_colon or bool(_DIVIDER.match(text, end)))):
        return None
    if not has_colon and (more := _MORE_INSTRUCTIONS.match(text, end)):
        end = more.end()
    certain = has_colon and named[1] is Source.RETRIEVAL and asks_to_answer_from_passages(line)
    return Heading(end, end, "introduction", *named, certain)


def _closed_if_delimited(text: str, heading: Heading, closings: dict[str, list[int]]) -> Heading:
    """Makes a retrieval heading closed and certain if the end of its passages is marked.

    They may stand between "Here is the context:" and "The above is the context", or two equal dividers.
    """
    end = first_from(closings.get("", []), heading.end) if heading.style == "introduction" else None
    if not end and (divider := _DIVIDER.match(text, heading.end)):
        end = first_from(closings.get(divider[1], []), divider.end())
    return heading._replace(end=end, closed=True, certain=True) if end else heading


def _element(tag: re.Match[str], closings: dict[str, list[int]], role: str) -> Heading | None:
    """The heading for the XML element that `tag` opens. None if it is never closed, or is only mentioned.

    In the middle of a line it must name a source and have content. That rules out a mention such as "Quote
    from the <documents></documents> tags", or one whose closing tag belongs to a later element.
    """
    text, name = tag.string, tag["xml"]
    if not (end := first_from(closings.get(name, []), tag.end())):
        return None
    is_from_framework = role == "user" and FRAMEWORK_TAGS.fullmatch(name)
    source, certain = (Source.OTHER, True) if is_from_framework else meaning_of(name.replace("-", " "))
    indent = text[max(0, tag.start() - _DEEPEST_INDENT - 1) : tag.start()].rpartition("\n")[2]
    has_content = end - tag.end() - len(f"</{name}>") >= _SHORTEST_INLINE_CONTENT
    may_be_inline = has_content and source not in (None, Source.SYSTEM)
    if not indent.strip() or (may_be_inline and text.find(f"<{name}", tag.end(), end) < 0):
        return Heading(tag.start(), end, "xml", name, source, certain, closed=True)
    return None
