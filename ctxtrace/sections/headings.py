"""Finding the headings, XML elements and introductions in a text, outside what it only quotes."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from ctxtrace.model import Source
from ctxtrace.sections.heading_words import (
    HARNESS_TAGS,
    QUOTING_TAGS,
    SUMMARY_OPENER,
    Meaning,
    introduced_by,
    meaning_of,
)

_MARK = re.compile(
    r"""^[ \t\ufeff]{0,32}+(?:
        (?P<hashes>\#{1,6})[ \t]++(?P<markdown>\S.{0,120})$
        | (?:={2,80}+|-{3,80}+)[ ]?(?P<rule>[^\s=-].{0,60}?)[ ]?(?:={2,80}+|-{3,80}+)[ \t\r]{0,32}$
        | 【(?P<lenticular>[^】\n]{1,40})】
        | \[(?P<bracket>[^\]\n]{1,60})\](?!\()
        | \*\*(?P<bold>[^*\n]{1,40})\*\*
        | (?P<label>[^\W\d][^:：<\n]{0,60}+)[:：]
        | (?=[\w\[(（])
    ) | <(?P<xml>[^\W\d][\w-]{0,40}+)(?:[ ][^<>\n]{0,300}+)?>""",
    re.VERBOSE | re.MULTILINE,
)
_CLOSING_TAG = re.compile(r"</([\w-]{1,41})>")
_FENCE = re.compile(r'(?m)^[ \t]{0,32}+(`{3,}+(?!.*`)|~{3,}+|"""(?!.*"""))(.*)')
_RULE = re.compile(r"\s{0,40}+([-=]{3,80}+)[ \t\r]*+\n")
ORDER = r"""(?:(?:now|please),?\ )?(?:(?:given|using|use|based\ on)\ (?:only\ )?(?:the|this|these)\ (?:\w+\ )?
        (?:context|information|documents|sources|passages|above)
    | (?:answer|respond|reply)\ (?:in|the|with|only|using|briefly|based)\b | when\ answer
    | if\ you\ (?:don't|do\ not)\ know | begin!)
    | 请?(?:根据|基于|结合|依据)(?:以上|上述|上面|上下文) | 请?回答(?:要|时|用户)"""
"""How the instructions that follow pasted material open."""
_CLOSER = re.compile(
    rf"""^[ \t]{{0,32}}+(?:
        (?P<rule>[-=]{{3,80}}+)(?=\s{{0,40}}+(?:\Z|{ORDER}|(?:question|query|问题)[:：]))
        | (?=(?:the\ )?above\ (?:is|are)\ the\ (?:knowledge|context)
            | 以上[是为就]{{1,2}}(?:知识库|参考|检索|资料)))""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_LINE_END = re.compile(r"[ \t\r*:：]*+(?:\n|\Z)")
_LONGEST_INTRODUCTION = 600


class Heading(NamedTuple):
    start: int
    end: int
    style: str
    title: str
    meaning: Meaning | None
    closed: bool = False
    """It ends where its block does, as an XML element does."""
    inline: bool = False
    """More follows on its line."""


class Fences:
    """A fence that nothing closes is none: a passage may be cut off in the middle of its code."""

    def __init__(self, text: str) -> None:
        self._edges: list[int] = []
        opened = None
        for line in _FENCE.finditer(text):
            if opened is None:
                opened = line
            elif line[1].startswith(opened[1]) and not line[2].strip():
                self._edges += opened.start(), line.end()
                opened = None

    def __contains__(self, at: int) -> bool:
        return bisect_left(self._edges, at + 1) % 2 == 1


def marks_of(text: str, role: str) -> Iterator[Heading]:
    fences, closings = Fences(text), _closings(text)
    resume = 0
    for found in _MARK.finditer(text):
        if found.start() < resume or found.start() in fences:
            continue
        if found.lastgroup == "xml":
            mark = _element(found, closings, role)
            quotes = mark and QUOTING_TAGS.fullmatch(mark.title)
        else:
            mark, quotes = _heading(found), None
            if not mark and role != "assistant" and found.lastgroup in (None, "label"):
                mark = _introduction(text, found.start())
            mark = mark and _enclosed(text, mark, closings)
        if mark:
            if quotes or (mark.closed and mark.meaning and mark.meaning.source is not Source.SYSTEM):
                resume = mark.end
            yield mark


def _closings(text: str) -> dict[str, list[int]]:
    """Where blocks can end: by an element's name, by a rule's dashes, or under "" by a sentence."""
    closings: dict[str, list[int]] = {}
    for found in _CLOSING_TAG.finditer(text):
        closings.setdefault(found[1], []).append(found.end())
    for found in _CLOSER.finditer(text):
        closings.setdefault(found["rule"] or "", []).append(found.end())
    return closings


def _next(ends: list[int], start: int) -> int | None:
    return ends[at] if (at := bisect_left(ends, start)) < len(ends) else None


def _heading(found: re.Match[str]) -> Heading | None:
    text, start, style = found.string, found.start(), found.lastgroup
    if style in (None, "label", "bracket") and SUMMARY_OPENER.match(text[start : start + 200].lstrip()):
        return Heading(start, found.end(), "opener", "summary", Meaning(Source.SUMMARY, True))
    if not style:
        return None
    title = found[style].strip(" \r:：#*")
    meaning, inline = meaning_of(title), not _LINE_END.match(text, found.end())
    if meaning and inline and style in ("label", "bold") and title.isascii() and title.isalpha():
        meaning = meaning._replace(certain=False)  # "Memory: 16 GB"
    if meaning or style in ("markdown", "rule") or (style == "lenticular" and not title.isdigit()):
        return Heading(start, found.end(), found["hashes"] or style, title, meaning, inline=inline)
    return None


def _introduction(text: str, start: int) -> Heading | None:
    """The sentence is an instruction, so the block starts under it."""
    end = text.find("\n", start, start + _LONGEST_INTRODUCTION) + 1
    line = text[start:end].strip()
    if end and (found := introduced_by(line, line.endswith((":", "：")) or bool(_RULE.match(text, end)))):
        return Heading(end, end, "introduction", found[0], Meaning(found[1], False))
    return None


def _enclosed(text: str, mark: Heading, closings: dict[str, list[int]]) -> Heading:
    """Passages may stand between two rules, or between "Here is…" and "The above is…"."""
    if not mark.meaning or mark.meaning.source is not Source.RETRIEVAL:
        return mark
    rule = _RULE.match(text, mark.end)
    end = _next(closings.get("", []), mark.end) if mark.style == "introduction" else None
    end = end or (_next(closings.get(rule[1], []), rule.end()) if rule else None)
    return mark._replace(end=end, closed=True, meaning=Meaning(Source.RETRIEVAL, True)) if end else mark


def _element(tag: re.Match[str], closings: dict[str, list[int]], role: str) -> Heading | None:
    text, name = tag.string, tag["xml"]
    if not (end := _next(closings.get(name, []), tag.end())):
        return None
    is_harness = role == "user" and HARNESS_TAGS.fullmatch(name)
    meaning = Meaning(Source.OTHER, True) if is_harness else meaning_of(name.replace("-", " "))
    opens_line = not text[max(0, tag.start() - 33) : tag.start()].rpartition("\n")[2].strip()
    # Within a line it may be only a mention: "quote from the <documents></documents> tags".
    holds_text = meaning and meaning.source is not Source.SYSTEM and end - tag.end() > len(name) + 6
    if opens_line or (holds_text and text.find(f"<{name}", tag.end(), end) < 0):
        return Heading(tag.start(), end, "xml", name, meaning, closed=True)
    return None
