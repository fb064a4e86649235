"""Which headings of a text to believe: a program's name their sources, a person's and a model's do not."""

import re

from ctxtrace.model import Source
from ctxtrace.sections.headings import Heading

ASSEMBLED = (Source.RETRIEVAL, Source.MEMORY, Source.PROFILE, Source.SUMMARY, Source.HISTORY)
ITEM = re.compile(r"[ \t]*+(?:[-*•] |\d+[.)、]|[\[【]\d+[\]】]|[^\n:：.。]{1,24}[:：] ?\S)")
"""A line of a list, or a field with its value."""
STANDING = re.compile(
    r"""\W*+(?:(?:you\ are|you're|act\ as|your\ (?:task|job|role)|always|never|be|answer|respond|reply)\b
    | 你是|您是|你[将將]|作[为為]|请?回答|[请請]?(?:根[据據]|基[于於])(?:以下|下面|下列))""",
    re.VERBOSE | re.IGNORECASE,
)
"""How standing instructions open."""
_PERSONAL = re.compile(
    r"\b(?:I|[Mm]y)\b(?! don't know| do not know)|(?<![“\"「])我(?!们|們|不知道)|[?？]\s*\Z"
)
_ANSWERED = re.compile(r"(?im)^[ \t]*+(?:answer|答案?|回答)[:：][ \t]*+\S")


def is_personal(text: str) -> bool:
    """Whether it opens as a person writes, and not as a template does."""
    opening = text[:400].strip().partition("\n")[0]
    return bool(_PERSONAL.search(opening)) and not (STANDING.match(opening) or ITEM.match(opening))


def asks(mark: Heading) -> bool:
    is_request = mark.meaning is not None and mark.meaning.source is Source.USER
    return is_request and bool(re.search("(?i)question|query|[问問]", mark.title))


def believed(text: str, marks: list[Heading], role: str, is_script: bool) -> list[Heading]:
    """An everyday word keeps its meaning only in a text that was plainly assembled from sources."""
    if role == "assistant":
        return [
            mark for mark in marks if _is_inserted(mark, mark is marks[0] and not text[: mark.start].strip())
        ]
    if role == "user" and marks and _opens_document(text, marks[0]):
        marks = list(filter(_is_deliberate, marks))
    question = next(filter(asks, reversed(marks)), None)  # earlier ones are examples, or a pasted FAQ's
    if question and _ANSWERED.search(text, question.end, question.end + 400):
        question = None
    is_labelled = question or any(mark.meaning == (Source.USER, True) for mark in marks)
    is_template = role == "user" and bool(STANDING.match(text) or (is_labelled and not is_personal(text)))
    asks_last = bool(question or (marks and marks[-1].closed and text[marks[-1].end :].strip()))
    assembled = any(
        mark.meaning.source in ASSEMBLED and (mark.meaning.certain or is_template or _is_context(mark, role))
        for mark in marks
        if mark.meaning
    )

    def holds(mark: Heading, source: Source) -> bool:
        if _is_deliberate(mark):
            return source is not Source.USER or role == "user" or mark.style != "xml" or asks(mark)
        if source is Source.USER:
            is_request = mark is question if asks(mark) else role == "user" and not asks_last
            return is_request and (assembled or is_script)
        if source is Source.SUMMARY and mark.start == 0:
            return mark.style in ("label", "bracket", "xml")
        if source is Source.TOOLS:
            return mark.style == "introduction" and (role == "system" or is_script or is_template)
        if source is Source.TOOL_RESULTS:
            return role == "user" and (assembled or (mark.start == 0 and mark.style == "bracket"))
        return assembled

    return [
        mark
        if not mark.meaning or mark.meaning.certain or holds(mark, mark.meaning.source)
        else mark._replace(meaning=None)
        for mark in marks
    ]


def _is_inserted(mark: Heading, is_first: bool) -> bool:
    """Whether the application put it in the assistant's turn."""
    if mark.meaning == (Source.SUMMARY, True):
        return is_first
    is_tool = mark.meaning is not None and mark.meaning.source is Source.TOOL_RESULTS
    return is_tool and (_is_deliberate(mark) or mark.style == "bracket")


def _opens_document(text: str, first: Heading) -> bool:
    """Whether a person has said a few words, and then pasted something with headings of its own."""
    lead = text[: first.start].strip()
    is_shown = is_personal(lead) or (lead.endswith((":", "：")) and not STANDING.match(lead))
    return is_shown and first.style[0] == "#" and not (first.meaning and first.meaning.certain)


def _is_deliberate(mark: Heading) -> bool:
    """Whether only a program that assembles a prompt would write it so. HTML has a summary too."""
    return mark.style in ("rule", "lenticular") or (mark.style == "xml" and mark.title != "summary")


def _is_context(mark: Heading, role: str) -> bool:
    if mark.style == "label":
        return role == "system" and mark.title.lower() in ("context", "上下文")
    return _is_deliberate(mark) or (role == "system" and mark.style == "introduction")
