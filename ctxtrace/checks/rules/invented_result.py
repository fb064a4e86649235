"""invented-result."""

import re
from collections.abc import Iterator, Sequence

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.sections.split import spans_of, with_ends

_LABEL = re.compile(r"\s*(?:<[^<>\n]{1,80}>|[\[【][^\n\]】]{1,80}[\]】]|[^\n:：]{1,40}[:：])")
_CLUES = ("bservation", "OBSERVATION", "观察", "觀察", "</", "[工具", "【工具")
_MARGIN = 40
"""Characters round an output that must have been kept too: the real tool may have answered the same."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        invented: set[int] = set()
        posts_results = False
        for step in lane:
            invented.difference_update(block.key for block in step.left)
            results = [block for block in step.entered if _is_in_words(block)]
            posts_results = posts_results or any(
                block.role != "assistant" and block.opens for block in results
            )
            written = _written_by_model(step, results, posts_results)
            invented.update(block.key for block in written)
            if results or posts_results:
                notes.passed(step)
            if not (written or _is_recorded(step)) and any(block.role == "assistant" for block in results):
                notes.unknown(step, "Without the reply, there is no telling who wrote the tool's output.")
            if invented:
                _report(step, written[:1], notes)


def _is_in_words(block: Block) -> bool:
    return block.source is Source.TOOL_RESULTS and not (block.call or block.opaque or block.part)


def _is_recorded(step: Step) -> bool:
    """In a rebuilt log the reply is only the message, with whatever the application added to it."""
    return bool(step.previous and step.previous.reply.blocks and step.trace.run.origin.exact)


def _written_by_model(step: Step, results: list[Block], posts_results: bool) -> list[Block]:
    if not results:
        return []
    if step.previous and _is_recorded(step):
        replies = {block.whole or block for block in step.previous.reply.blocks}
        outputs = [output for reply in replies for output in _outputs_in(reply)]
        written = [
            block
            for block in results
            if any(own in block.text and passage in (block.whole or block).text for own, passage in outputs)
        ]
    else:  # an application that posts results as messages does not also write them into replies
        written = [
            block for block in results if posts_results and block.role == "assistant" and _says(block.text)
        ]
    return written if written and (posts_results or _calls_in_words(step, written[0])) else []


def _outputs_in(reply: Block) -> Iterator[tuple[str, str]]:
    """Each tool output that a reply holds, alone and with its surroundings."""
    text = reply.text
    if reply.source is Source.HISTORY and any(clue in text for clue in _CLUES):
        for span, end in with_ends(spans_of(reply), text):
            if span.source is Source.TOOL_RESULTS and _says(own := text[span.start : end].strip()):
                yield own, text[max(0, span.start - _MARGIN) : end + _MARGIN].strip()


def _says(output: str) -> bool:
    """A stop sequence may leave the bare label behind."""
    label = _LABEL.match(output)
    return any(map(str.isalnum, output[label.end() if label else 0 :].partition("</")[0]))


def _calls_in_words(step: Step, output: Block) -> bool:
    """A lab report has observations too, so there must be a call, or a prompt that teaches the label."""
    label = (_LABEL.findall(output.text[:100]) or [output.name])[0].strip()
    return any(
        (block.source is Source.TOOL_CALLS and block.whole)
        or (block.source in (Source.SYSTEM, Source.TOOLS) and label in block.text and _is_about_tools(block))
        for block in step.blocks
    )


def _is_about_tools(block: Block) -> bool:
    return bool(re.search(r"(?i)tool|function|action:|工具", block.text))


def _report(step: Step, written: list[Block], notes: RuleResults) -> None:
    notes.found(
        step,
        "invented",
        Severity.WARNING,
        [About("invented")],
        section="assistant",
        message="The model wrote a tool's output itself, and it stays in the context as if it were real.",
        evidence=excerpt(written[0].text) if written else "",
        hint="Set a stop sequence at the result's label, and cut each reply there before you store it.",
        blocks=written,
        quotes=[block.text for block in written],
    )


RULE = Rule(
    "invented-result",
    "Did the model make up a tool's output?",
    """\
A warning when an agent calls its tools through text, a reply goes on to write the output itself
(`Observation:`, `<tool_output>`, `观察：`), and that text is in the next context. Where replies were not
recorded, it is reported only if the real results come as messages of their own; otherwise the verdict is
`unknown`.

No tool gave that output, yet every later step takes it for fact.

An output that the application cut off, or added to the reply itself, is not reported. A reply that repeats a
real result under the same label is a false alarm.""",
    _judge,
    Severity.WARNING,
)
