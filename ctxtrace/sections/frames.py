"""Finds passages that a prompt announces in its own words, and then sets off in a *frame*.

    Help the user with the context below.     the lead, which announces them
    ----------                                the frame opens
    Pipes leak.
    ----------                                and closes
    Query: Why?

A line of dashes alone means nothing, since Markdown is full of them. The lead is the evidence. Where a
prompt has no other passages, a weaker mark will do: a vague label or tag, one in mid-line, or quotes.
"""

import re
from collections.abc import Iterator

from ctxtrace.model import Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.heading_filter import INSTRUCTIONS_START, is_personal
from ctxtrace.sections.headings import FINAL_INSTRUCTION, Fences, Heading, first_from
from ctxtrace.sections.template_wording import announces_passages, is_cue, speaks_of_answering

NAME = "context"
"""The name of a section of passages that has no heading."""

_LINE = lazy_pattern(r'(?m)^[ \t]{0,32}+(-{3,}+|={3,}+|_{3,}+|\*{3,}+|""")[ \t\r]*+$')
"""A line that may open or close a frame."""
_PARAGRAPH_BREAK = lazy_pattern(r"\n[ \t\r]*+\n")
_RESUMES = lazy_pattern(
    rf"(?ix)\s*+(?:\Z|{FINAL_INSTRUCTION}|(?:(?:user\ )?(?:question|query)|(?:用户)?问题)[:：])"
)
"""What follows a frame for certain: the end, an instruction or the question."""
_QUESTION = lazy_pattern(r"(?i)[ \t]*+(?:question|query|问题)[:：]")
_INLINE = lazy_pattern(
    r"""(?x)(?: [.!]\ (?:Context|CONTEXT|Documents)
    | \b(?:following|provided|given|this|these)\ (?:\w+\ )?(?:context|documents|passages|excerpts)
    | (?:。|以下|下面的?|如下)(?:上下文|已知信息|参考资料|资料) ) (?::\ ++|：)(?=\S)"""
)
"""A label in the middle of a line, with the passages right after it: "Be brief. Context: Pipes leak."."""
_VAGUE_LABEL = lazy_pattern(
    r"""(?imx)^[ \t]{0,32}+(?P<mark>\#{1,6}\ |[【\[])?
    (?P<title>(?:(?:retrieved|relevant)(?:\ \w+){1,3} | (?:\w+\ ){0,2}
        (?:information|context|evidence|content|documents|excerpts|snippets|chunks|passages|materials))
    | (?:相[关關]|[检檢]索到?的?)\w{1,6} | \w{0,6}(?:信息|[资資]料|[内內]容|材料|片段|上下文))
    (?:\ ?[(（][^\n)）]{1,80}[)）])? (?(mark)[】\]:：]*+|[:：])[ \t\r]*+$"""
)
"""A line that labels some material, whatever its subject: "Episode information:", "【相关话题】"."""
_VAGUE_TAGS = ("data", "information", "info", "content", "facts", "evidence", "qa")
_QUOTED = lazy_pattern(r'[:：]\s*\n(?P<quotation>["“])')
"""A quotation that starts on a line of its own, after a colon."""

# In characters.
_LONGEST_LEAD = 500
_LONGEST_TEMPLATE = 1000
"""How far into a prompt an inline label is looked for. Later on, it is likelier to be part of the prose."""
_LONGEST_CUE = 60
_PROGRAMS_LINE = 5
"""The length from which a line is not the "---" that people type in Markdown."""


def with_frames(headings: list[Heading], text: str, role: str) -> list[Heading]:
    """The headings with one added for each frame, and without those that are part of a frame's passages."""
    frames = list(_between_lines(headings, text, role))
    if not frames and not any(heading.source is Source.RETRIEVAL for heading in headings):
        frames = (
            _after_inline_label(text)
            or _beside_question(headings, text)
            or _in_named_element(headings, text)
            or _quoted_before_cue(text)
        )
    if not frames:
        return headings
    added, kept, end = set(frames), [], 0
    for heading in sorted([*frames, *headings], key=lambda heading: heading.start):
        if heading.start >= end and not _is_overruled(heading, frames[0], text):
            kept.append(heading)
            end = heading.end if heading in added else end
    return kept


def _is_overruled(heading: Heading, frame: Heading, text: str) -> bool:
    """Whether a doubtful retrieval heading only leads up to the frame, or is in a worked example of it."""
    if heading.source is not Source.RETRIEVAL or heading.certain or heading.start >= frame.start:
        return False
    return heading.style == "introduction" or _follows_question(_lead_of(text, frame.start))


def _between_lines(headings: list[Heading], text: str, role: str) -> Iterator[Heading]:
    """The frames that open with a line of dashes or the like. One that never closes is an open heading."""
    lines = list(_LINE.finditer(text))
    announced = [line for line in lines if _is_announced(line, role)]
    if not announced:
        return
    ends: dict[str, list[int]] = {}
    sure_ends: dict[str, list[int]] = {}
    for line in lines:
        ends.setdefault(line[1], []).append(line.end())
        if _prompt_resumes(text, line.end()):
            sure_ends.setdefault(line[1], []).append(line.end())
    fences = Fences(text)
    ahead = headings[::-1]
    done, last = 0, None
    for line in announced:
        while ahead and ahead[-1].start <= line.start():
            last = ahead.pop()
            done = max(done, last.end) if last.closed and last.source is not Source.SYSTEM else done
        if line.start() < done or (line[1] != '"""' and line.start() in fences):
            continue
        end = first_from(sure_ends.get(line[1], []), line.end() + 1)
        has_heading = last and last.source is Source.RETRIEVAL and not text[last.end : line.start()].strip()
        if not end and has_heading:  # the lines may stand between the passages
            continue
        if end := end or first_from(ends[line[1]], line.end() + 1):
            yield Heading(line.start(), end, "frame", NAME, Source.RETRIEVAL, certain=True, closed=True)
            done = end
        elif len(line[1]) >= _PROGRAMS_LINE:
            yield Heading(line.start(), line.end(), "frame", NAME, Source.RETRIEVAL, certain=True)


def _lead_of(text: str, position: int) -> str:
    """The paragraph before a position, as far back as any line of dashes."""
    paragraph = _PARAGRAPH_BREAK.split(text[max(0, position - _LONGEST_LEAD) : position].rstrip())[-1]
    return _LINE.split(paragraph)[-1]


def _follows_question(lead: str) -> bool:
    return bool(_QUESTION.match(lead.rpartition("\n")[2]))


def _is_announced(line: re.Match[str], role: str) -> bool:
    """Whether the words before a line of dashes say that passages follow.

    In a user's message, they or the message's end must also speak of answering, since a person may well write
    "Proofread the following document". Passages may also stand between the question and a bare "Answer:".
    """
    text, lead = line.string, _lead_of(line.string, line.start())
    last_line = lead.rpartition("\n")[2]
    if _follows_question(lead):
        before_cue = text[-_LONGEST_CUE - len(line[1]) :].rpartition(line[1])
        is_last_frame = bool(before_cue[1] and is_cue(before_cue[2]))
        return is_last_frame and text.find(line[1], line.end()) == text.rfind(line[1])
    if not announces_passages(lead if len(line[1]) >= _PROGRAMS_LINE else last_line):
        return False
    is_about_answering = speaks_of_answering(lead) or speaks_of_answering(text[-_LONGEST_LEAD:])
    return role != "user" or bool(is_about_answering and not is_personal(last_line))


def _prompt_resumes(text: str, position: int) -> bool:
    """Whether what follows a position is the prompt's own text again, and not one more passage."""
    after = text[position : position + _LONGEST_LEAD]
    return bool(_RESUMES.match(after) or INSTRUCTIONS_START.match(after) or is_cue(after))


def _beside_question(headings: list[Heading], text: str) -> list[Heading]:
    """An open heading for the material of a template that labels its question.

    The material stands under a vague label, or else between an announcement and the question.
    """
    question = next((heading for heading in reversed(headings) if heading.is_question), None)
    if not question or is_personal(text):
        return []
    named = {heading.start for heading in headings if heading.source}
    fences = Fences(text)
    for label in _VAGUE_LABEL.finditer(text[: question.end + _LONGEST_TEMPLATE]):
        if (
            label.start() not in named
            and label.start() not in fences
            and not label["title"].startswith("回答")
        ):
            style = "lenticular" if label["mark"] == "【" else (label["mark"] or "label").strip()
            style = "bracket" if style == "[" else style
            return [Heading(label.start(), label.end(), style, label["title"], Source.RETRIEVAL, False)]
    gap = _PARAGRAPH_BREAK.search(text, 0, _LONGEST_LEAD)
    if gap and gap.end() < question.start == min(named) and announces_passages(text[: gap.start()]):
        return [Heading(gap.end(), gap.end(), "introduction", NAME, Source.RETRIEVAL, certain=False)]
    return []


def _in_named_element(headings: list[Heading], text: str) -> list[Heading]:
    """A frame for an element with a vague name that the prompt refers to: "Answer from <Data></Data>."."""
    for element in headings:
        if element.style == "xml" and element.title.lower() in _VAGUE_TAGS:
            around = text[: element.start] + text[element.end :]
            lines = (line for line in around.splitlines() if f"<{element.title}>" in line)
            if any(map(speaks_of_answering, lines)):
                return [element._replace(source=Source.RETRIEVAL, certain=True)]
            break
    return []


def _after_inline_label(text: str) -> list[Heading]:
    """An open heading for passages that go on in the line of an instruction to answer from them."""
    start = text[:_LONGEST_TEMPLATE]
    label = _INLINE.search(start) if speaks_of_answering(start) else None
    if not label or not speaks_of_answering(start[: label.end()]) or label.start() in Fences(text):
        return []
    return [Heading(label.end(), label.end(), "introduction", NAME, Source.RETRIEVAL, certain=False)]


def _quoted_before_cue(text: str) -> list[Heading]:
    """A frame for a document in quotation marks, between an instruction and a bare "Summary:" at the end."""
    body, _, last_line = text.rstrip().rpartition("\n")
    if not is_cue(last_line) or not (body := body.rstrip()).endswith(('"', "”")):
        return []
    if not (opening := _QUOTED.search(body[:_LONGEST_LEAD])):
        return []
    start = opening.start("quotation")
    return [Heading(start, len(body), "frame", NAME, Source.RETRIEVAL, certain=True, closed=True)]
