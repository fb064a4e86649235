"""Cuts one text into spans at its headings and scratchpad turns. Every character is in exactly one span."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from ctxtrace.caching import scoped_cache
from ctxtrace.model import Block, Source
from ctxtrace.sections.block_ends import (
    LABEL_STYLES,
    SPEAKER,
    ends_block,
    is_final_instruction,
    is_subheading,
    unmarked_end,
)
from ctxtrace.sections.frames import with_frames
from ctxtrace.sections.heading_filter import INSERTED_SOURCES, INSTRUCTIONS_START, is_personal, trusted
from ctxtrace.sections.heading_words import NOTIFICATION
from ctxtrace.sections.headings import Heading, headings_in
from ctxtrace.sections.passages import Numbering
from ctxtrace.sections.scratchpad import calls_in, is_result, scratchpad_turns
from ctxtrace.sections.summary_wording import Wording
from ctxtrace.sections.template_wording import announces_passages, is_cue, refers_to_question
from ctxtrace.sections.transcripts import TRANSCRIPT, with_transcript

NOTIFICATION_NAME = "notification"
"""The name of a section that a harness sent in the user's role."""


class Span(NamedTuple):
    """A stretch of a text that will become a block. It ends where the next span starts."""

    start: int
    source: Source | None
    """None if it keeps the source of the text that it is cut from."""
    name: str
    role: str = ""
    """Who speaks, in a span of history or a tool call. History with no role is a transcript of many turns."""
    tagged: bool = False
    """Its source was set by `tag()`."""


def spans_of(block: Block) -> list[Span]:
    """Cuts a block's text into spans. There is at least one, and the first starts at 0."""
    return list(_spans(block.text, block.role, block.name))


@scoped_cache(maxsize=1 << 8)
def _spans(text: str, role: str, name: str) -> list[Span]:
    """The work of `spans_of`. It is cached, since the traces of one service share their prompt."""
    if role != "system" and is_result(text):
        return [Span(0, Source.TOOL_RESULTS, "Observation")]
    may_be_quoted = role == "system" or (role == "user" and is_personal(text))
    turns = scratchpad_turns(text, role, may_be_quoted)
    prompt = text[: turns[0][0]] if turns else text
    headings = list(headings_in(prompt, role))
    if role != "assistant":
        headings = with_transcript(with_frames(headings, prompt, role), prompt, role)
    headings = trusted(headings, prompt, role, has_scratchpad=bool(turns))
    spans = _without_blanks(list(_cut_at_headings(prompt, headings, role, name)), prompt)
    if role == "user" and NOTIFICATION.match(text):
        spans = [span if span.source else Span(span.start, Source.OTHER, NOTIFICATION_NAME) for span in spans]
    elif role == "user":
        spans = _with_instructions(spans, prompt)
    for start, is_observation in turns:
        if is_observation:
            spans.append(Span(start, Source.TOOL_RESULTS, "Observation"))
        elif role != "assistant" or spans[-1].source:  # otherwise the assistant's own span goes on
            spans.append(Span(start, Source.HISTORY, "assistant", "assistant"))
    if turns or role == "assistant":
        spans = list(_cut_at_calls(spans, text, role))
    return _without_blanks(spans, text)


def turns_of(transcript: Block) -> list[tuple[Block, str]]:
    """Cuts a history pasted as "User: ... Assistant: ..." into turns, each with its words without the label.

    A bare "Assistant:" at the end only cues the reply, so the turn before it is the latest request. Text
    before the first turn is a summary if it reports what the speakers did.
    """
    text, speakers = transcript.text, list(SPEAKER.finditer(transcript.text))
    edges = [speaker.start() for speaker in speakers] + [len(text)]
    turns = [(transcript.cut(0, edges[0]), text[: edges[0]])] if edges[0] or not speakers else []
    if turns and speakers and Wording(turns[0][1]).narrates:
        turns[0][0].source = Source.SUMMARY
    for speaker, end in zip(speakers, edges[1:], strict=True):
        role = "user" if speaker[1] else "assistant"
        turn = transcript.cut(speaker.start(), end, name=role, role=role, part="")
        turns.append((turn, text[speaker.end() : end].rstrip()))
    match turns[-2:]:
        case [(request, words), (cue, "")] if request.is_request and cue.role == "assistant":
            turns[-2:] = [(replace(request, source=Source.USER, text=request.text + cue.text), words)]
    return turns


def with_ends(spans: list[Span], text: str) -> Iterator[tuple[Span, int]]:
    """Each span with the position in the text at which it ends."""
    return zip(spans, [*(span.start for span in spans[1:]), len(text)], strict=True)


def _without_blanks(spans: list[Span], text: str) -> list[Span]:
    """Merges each span of only whitespace into the one before it, or at the start into the one after it."""
    with_text = [span for span, end in with_ends(spans, text) if text[span.start : end].strip()]
    first, *rest = with_text or spans[:1]
    return [first._replace(start=0), *rest]


def _cut_at_headings(text: str, headings: list[Heading], role: str, name: str) -> Iterator[Span]:
    """Yields a span for each heading's block, and for the text around those blocks. Some may be empty.

    A heading that names no source can end a block. Only in a system prompt does it also start a named span,
    so that a person's message stays whole. For a system prompt:

        Be kind.      no source, named after the message
        ## Memory     memory
        Likes tea.
        ## Style      no source, named "Style"
        Be brief.
    """
    is_system = role == "system"
    retrieval_starts = [each.start for each in headings if each.source is Source.RETRIEVAL and each.certain]
    numbering = Numbering(text, retrieval_starts)
    surrounding = Span(0, None, name)  # what resumes when a block ends
    opener: Heading | None = None  # the heading whose block has not ended yet
    prompt_styles: set[str] = set()  # the styles of the headings that were not inside a block
    in_document = False  # see `ends_block`
    yield surrounding
    for heading, following in zip_longest(headings, headings[1:]):
        if opener:
            in_passages = opener.source is Source.RETRIEVAL
            is_mid_list = in_passages and numbering.continues(opener.start, heading.start)
            in_prompt_style = heading.style in prompt_styles
            if is_mid_list or not ends_block(heading, opener, text, in_prompt_style, in_document):
                in_document |= heading.is_markdown and not is_subheading(heading, opener)
                continue
            if end := unmarked_end(opener, text, heading.start, expects_request=False):
                yield surrounding._replace(start=end)
        prompt_styles.add(heading.style)
        if heading.source:
            yield Span(
                heading.start,
                heading.source,
                heading.title,
                TRANSCRIPT if heading.style == TRANSCRIPT else "",
            )
            has_nested = heading.source is Source.SYSTEM and following and following.start < heading.end
            if heading.closed and not has_nested:  # nested: `<memory>` inside `<instructions>`
                yield surrounding._replace(start=heading.end)
        elif opener or (is_system and heading.style not in LABEL_STYLES):
            surrounding = Span(heading.start, None, heading.title if is_system else name)
            yield surrounding
        opener = heading if heading.source and not heading.closed else None
        in_document = False
    expects_request = role == "user" and not any(heading.is_question for heading in headings)
    if opener and (end := unmarked_end(opener, text, len(text), expects_request)):
        yield surrounding._replace(start=end)


def _cut_at_calls(spans: list[Span], text: str, role: str) -> Iterator[Span]:
    """Yields the spans, with each tool call that the assistant wrote as text in a span of its own."""
    for span, end in with_ends(spans, text):
        yield span
        if span.role == "assistant" or (role == "assistant" and span.source is None):
            for call_start, call_end, tool in calls_in(text[span.start : end]):
                yield Span(span.start + call_start, Source.TOOL_CALLS, tool, "assistant")
                yield span._replace(start=span.start + call_end)


def _with_instructions(spans: list[Span], text: str) -> list[Span]:
    """In a user message that was assembled from sources, makes `system` of the text that is not the request.

        Answer briefly.                         system
        <documents>Pipes leak.</documents>      retrieval
        Do pipes leak?                          stays the request

    A span without a source stays a request if it reads as personal; in a full template, which labels its
    request, it must also come last. Where no heading labels the request, the last such span is the request,
    unless it is worded as an instruction or the request comes first. A summariser's prompt has no request,
    and one that ends with a bare "AI:" has it in its history.
    """
    sources = {span.source for span in spans}
    if sources <= {None, Source.OTHER, Source.SYSTEM}:
        return spans
    if Source.USER not in sources and (question_first := _with_question_first(spans, text)):
        return question_first
    unsourced = {span: text[span.start : end] for span, end in with_ends(spans, text) if span.source is None}
    requests = {span for span, words in unsourced.items() if is_personal(words)}
    last = next((span for span in reversed(unsourced) if not is_cue(unsourced[span])), None)
    ends_with_turn = spans[-1].source is Source.HISTORY and SPEAKER.fullmatch(
        text.rstrip().rpartition("\n")[2]
    )
    if ends_with_turn or any(span.role == TRANSCRIPT for span in spans):
        requests = set()
    elif Source.USER in sources and not sources.isdisjoint(INSERTED_SOURCES):
        requests &= {spans[-1]}
    elif Source.USER not in sources and last and not _is_instruction(unsourced[last], opens=not last.start):
        requests.add(last)
    instructions = unsourced.keys() - requests
    return [
        Span(span.start, Source.SYSTEM, "instructions") if span in instructions else span for span in spans
    ]


def _is_instruction(words: str, opens: bool) -> bool:
    """Whether a message `opens` like "You are a clerk", or ends like "Given that, answer the question."."""
    if opens:
        return bool(INSTRUCTIONS_START.match(words))
    return is_final_instruction(words) and refers_to_question(words)


def _with_question_first(spans: list[Span], text: str) -> list[Span]:
    """The spans of a message in which passages were appended to the request. Empty for any other message.

    Do pipes leak?                               stays the request
    Answer from the following context:           system
    Pipes leak.                                  retrieval
    Use only the context.                        system, if there is such an ending
    """
    if [span.source for span in spans] not in ([None, Source.RETRIEVAL], [None, Source.RETRIEVAL, None]):
        return []
    request, _, lead = text[: spans[1].start].rstrip().rpartition("\n")
    if not request.strip() or INSTRUCTIONS_START.match(request) or not announces_passages(lead):
        return []
    if any(not is_final_instruction(text[span.start :]) for span in spans[2:]):
        return []
    ending = [Span(span.start, Source.SYSTEM, "instructions") for span in spans[2:]]
    return [spans[0], Span(len(request) + 1, Source.SYSTEM, "instructions"), spans[1], *ending]
