"""Cutting one text at its headings and XML tags, with no character lost."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ctxtrace.model import Block, Source
from ctxtrace.sections.heading_filter import ASSEMBLED, ITEM, STANDING, asks, believed, is_personal
from ctxtrace.sections.headings import ORDER, Heading, marks_of
from ctxtrace.sections.passages import Numbering
from ctxtrace.sections.scratchpad import calls_in, is_result, scratchpad_of

_LIST_END = re.compile(r"[^\s:：][ \t\r]*+\n[ \t\r]*+\n\s*+(?![*•>{\[\d-]|Tool Name:|[a-z]\w*+[(:])(?=\S)")
_ORDER = re.compile(rf"(?ix)\s*(?:{ORDER}|(?:(?:helpful\ )?answer|回答|答案)[:：]\s*\Z)")
_PLEA = re.compile(r"(?i)\s*(?:please |请|請|帮我|幫我|我想|我要|I (?:want|need)\b)")
_SPEAKER = re.compile(
    r"(?im)^[ \t]*+(?:(user|human|customer|用户|用戶|客户)|assistant|ai|agent|助手|客服)[:：][ \t]*"
)
_LABELS = ("label", "bracket", "bold", "introduction", "opener")
"""Styles that are no heading unless they name a source."""
_PASTED = (Source.RETRIEVAL, Source.TOOL_RESULTS, Source.SUMMARY, Source.HISTORY)
"""Other people's text, whose own headings mean nothing."""
_LISTS = (Source.PROFILE, Source.MEMORY, Source.TOOLS)
_LONGEST_REQUEST = 400


class Span(NamedTuple):
    """It runs to the start of the next. Without a source, it is the text's own."""

    start: int
    source: Source | None
    name: str
    role: str = ""
    """Who speaks in a span of history. With no role it is a transcript."""
    tagged: bool = False


def spans_of(block: Block) -> list[Span]:
    text, role = block.text, block.role
    if role != "system" and is_result(text):
        return [Span(0, Source.TOOL_RESULTS, "Observation")]
    turns = scratchpad_of(
        text, role, may_be_quoted=role == "system" or (role == "user" and is_personal(text))
    )
    head = text[: turns[0][0]] if turns else text
    marks = believed(head, list(marks_of(head, role)), role, is_script=bool(turns))
    spans = _filled(head, list(_walk(head, marks, block)))
    if role == "user":
        spans = _with_instructions(head, spans)
    for start, is_observation in turns:
        said = Span(start, Source.HISTORY, "assistant", "assistant")
        if is_observation or role != "assistant" or spans[-1].source:
            spans.append(Span(start, Source.TOOL_RESULTS, "Observation") if is_observation else said)
    if turns or role == "assistant":
        spans = [cut for span, end in with_ends(spans, text) for cut in _with_calls(text, span, end, role)]
    return _filled(text, spans)


def _with_calls(text: str, span: Span, end: int, role: str) -> Iterator[Span]:
    yield span
    if span.role == "assistant" or (role == "assistant" and span.source is None):
        for start, stop, tool in calls_in(text[span.start : end]):
            yield Span(span.start + start, Source.TOOL_CALLS, tool, "assistant")
            yield span._replace(start=span.start + stop)


def turns_of(transcript: Block) -> list[tuple[Block, str]]:
    """A history pasted as "User: ... Assistant: ...", as each turn and the words spoken in it.

    A bare "Assistant:" at the end is no reply: it cues one, so the turn before it is the request.
    """
    text, speakers = transcript.text, list(_SPEAKER.finditer(transcript.text))
    edges = [speaker.start() for speaker in speakers] + [len(text)]
    turns = [(transcript.cut(0, edges[0]), text[: edges[0]])] if edges[0] or not speakers else []
    for speaker, end in zip(speakers, edges[1:], strict=True):
        role = "user" if speaker[1] else "assistant"
        turn = transcript.cut(speaker.start(), end, name=role, role=role, part="")
        turns.append((turn, text[speaker.end() : end].rstrip()))
    match turns[-2:]:
        case [(asked, words), (cue, "")] if asked.is_request and cue.role == "assistant":
            turns[-2:] = [(replace(asked, source=Source.USER, text=asked.text + cue.text), words)]
    return turns


def with_ends(spans: list[Span], text: str) -> Iterator[tuple[Span, int]]:
    return zip(spans, [*(span.start for span in spans[1:]), len(text)], strict=True)


def _filled(text: str, spans: list[Span]) -> list[Span]:
    """Blank space goes with the span before it."""
    first, *rest = [span for span, end in with_ends(spans, text) if text[span.start : end].strip()] or spans[
        :1
    ]
    return [first._replace(start=0), *rest]


def _walk(text: str, marks: list[Heading], block: Block) -> Iterator[Span]:
    """Only a system prompt is cut at headings that name no source: a person's message stays whole."""
    names_sections = block.role == "system"
    own = Span(0, None, block.name)
    opener: Heading | None = None
    numbering = Numbering(text, [mark.start for mark in marks if mark.meaning == (Source.RETRIEVAL, True)])
    prompt_styles: set[str] = set()
    in_document = False
    yield own
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if opener and opener.meaning:
            is_listed = opener.meaning.source is Source.RETRIEVAL and numbering.runs_past(
                opener.start, mark.start
            )
            if is_listed or not _ends(text, opener, mark, prompt_styles, in_document):
                in_document |= mark.style[0] == "#" and not _is_deeper(mark, opener)
                continue
            if end := _end_of_block(text, opener, mark.start, seeks_request=False):
                yield own._replace(start=end)
        prompt_styles.add(mark.style)
        if mark.meaning is None:
            if opener or (names_sections and mark.style not in _LABELS):
                own = Span(mark.start, None, mark.title if names_sections else block.name)
                yield own
            opener = None
            continue
        yield Span(mark.start, mark.meaning.source, mark.title)
        opener, in_document = None if mark.closed else mark, False
        holds_more = mark.meaning.source is Source.SYSTEM and following and following.start < mark.end
        if mark.closed and not holds_more:
            yield own._replace(start=mark.end)
    seeks_request = block.role == "user" and not any(map(asks, marks))
    if opener and (end := _end_of_block(text, opener, len(text), seeks_request)):
        yield own._replace(start=end)


def _is_deeper(mark: Heading, opener: Heading) -> bool:
    return opener.style[0] == mark.style[0] == "#" and len(mark.style) > len(opener.style)


def _ends(text: str, opener: Heading, mark: Heading, prompt_styles: set[str], in_document: bool) -> bool:
    """Whether a mark ends the block that `opener` began, or is a part of it."""
    assert opener.meaning
    source, meaning = opener.meaning.source, mark.meaning
    is_heading = mark.style not in _LABELS and not _is_deeper(mark, opener)
    if meaning is None and source in (*_PASTED, Source.USER):
        return is_heading and mark.style in prompt_styles and not in_document
    if meaning is None:
        return is_heading and mark.style != "xml"
    if mark.style == "introduction" and meaning.source is source:
        return False
    if source not in _PASTED or asks(mark) or mark.start == opener.start:
        return True
    if mark.style[0] == "#":  # "Memory" is as likely a chapter of a manual
        is_plain = not meaning.certain or (mark.title.lower() == "memory" and source is not Source.SUMMARY)
        if mark.style in prompt_styles:
            return is_heading and not (in_document and is_plain)
        return opener.style[0] != "#" and not (in_document or is_plain)
    is_field = mark.inline and mark.style in ("label", "bold")
    if meaning.certain:
        stands_apart = text[max(0, mark.start - 3) : mark.start].count("\n") > 1
        is_field &= meaning.source in _LISTS or (opener.style == "opener" and meaning.source is Source.USER)
        return not is_field or stands_apart or mark.style == opener.style
    if mark.style == "xml" or (mark.style == "label" and source is Source.SUMMARY):
        return False
    return not is_field or (meaning.source is Source.USER and mark.style in prompt_styles)


def _end_of_block(text: str, opener: Heading, limit: int, seeks_request: bool) -> int | None:
    """Nothing closes a heading, so the words must show where the prompt goes on after its block."""
    assert opener.meaning
    source = opener.meaning.source
    if source in _LISTS and opener.style in _LABELS and (prose := _LIST_END.search(text, opener.end, limit)):
        return prose.end()
    if source not in (*_LISTS, *_PASTED) or opener.style == "opener":
        return None
    body = text[opener.end : limit].rstrip()
    paragraph = max(body.rfind("\n\n"), body.rfind("\n\r\n")) + 1
    for start in (paragraph, body.rfind("\n") + 1):
        before, last = body[:start].rstrip(), body[start:].strip()
        if not before or len(last) > _LONGEST_REQUEST or _SPEAKER.match(last):
            continue
        is_request = seeks_request and not ITEM.match(last)
        if is_request and not last.endswith(("?", "？")):
            is_due = STANDING.match(text) or (source in _LISTS and opener.start)
            ends_list = ITEM.match(before.rpartition("\n")[2]) or _PLEA.match(last)
            is_request = start == paragraph and bool(
                is_due or (ends_list and source not in (Source.SUMMARY, Source.TOOL_RESULTS))
            )
        if is_request or (source is not Source.TOOL_RESULTS and _ORDER.match(last)):
            return opener.end + len(body) - len(last)
    return None


def _with_instructions(text: str, spans: list[Span]) -> list[Span]:
    """In a user message assembled from sources, what is not the request is standing instructions."""
    sources = {span.source for span in spans}
    if sources <= {None, Source.OTHER, Source.SYSTEM}:
        return spans
    own = {span: text[span.start : end] for span, end in with_ends(spans, text) if span.source is None}
    is_complete = Source.USER in sources and not sources.isdisjoint(ASSEMBLED)
    requests = {
        span for span, words in own.items() if is_personal(words) and (span is spans[-1] or not is_complete)
    }
    last = next(reversed(own), None)
    if last and Source.USER not in sources and (last.start or not STANDING.match(text)):
        requests.add(last)
    return [
        Span(span.start, Source.SYSTEM, "instructions") if span in own and span not in requests else span
        for span in spans
    ]
