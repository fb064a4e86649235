"""Names for what a finding is about, which stay the same when a program is run again with a live model."""

import re

from ctxtrace.analysis.diff.fresh import fresh_values
from ctxtrace.analysis.tracking.history import History
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.folding import fold
from ctxtrace.text.volatile import PLACEHOLDER, Volatile
from ctxtrace.values.walk import string_leaves

DELEGATED = "words that the model gave a subagent"
"""The subject in place of a constraint or a prompt that is worded anew on each run."""
NEARBY_STEPS = 50
"""How far from a subagent's step the call that started it is sought."""


def tool_of(block: Block) -> str:
    """The tool that a call, a result or a definition belongs to."""
    return block.name.removesuffix(" result")


def origin_of(block: Block) -> str:
    """Where a block comes from, such as "system" or "tool_results of search". Never a passage's title."""
    if block.source in (Source.TOOLS, Source.TOOL_CALLS, Source.TOOL_RESULTS):
        return f"{block.source} of {tool_of(block)}"
    if block.source in (Source.USER, Source.HISTORY):
        return f"{block.role or 'user'} messages"
    return block.source.value


def without_ids(name: str) -> str:
    """A name with `#` for each word that holds a digit: "ticket-41a7" becomes "ticket-#"."""
    return re.sub(r"[A-Za-z\d]+", lambda word: word[0] if word[0].isalpha() else "#", name)


def statement_subject(statement: History, step: Step) -> str:
    """The subject for a constraint or a goal that is followed at this step."""
    first_step = step.trace.steps[statement.since - 1]
    if statement.declared:
        return _normalised(statement.text, first_step)
    return sentence_subject(statement.text, first_step)


def sentence_subject(sentence: str, step: Step) -> str:
    """The subject for a sentence of this step's prompt or request."""
    return DELEGATED if _is_delegated(sentence, step) else _normalised(sentence, step)


def _normalised(sentence: str, step: Step) -> str:
    """The sentence apart from its case, spacing, full stop, clocks and fresh ids. A deadline stays."""
    if Volatile(exact=False)(sentence) != sentence:  # seldom true, and the search for evidence is slow
        sentence = Volatile(exact=False, only=fresh_values([step]))(sentence)
    return fold(sentence).replace(PLACEHOLDER, "#").rstrip(".。!")


def _is_delegated(sentence: str, step: Step) -> bool:
    """Whether another lane has the sentence first in a tool call, as in `task(prompt="Never edit tests.")`.

    A sentence that the model only passes on stands in a request or a prompt before it stands in a call.
    """
    if step.number == 1:
        return False
    start = max(0, step.number - 1 - NEARBY_STEPS)
    for other in step.trace.steps[start : step.number + NEARBY_STEPS]:
        if other.lane == step.lane:
            continue
        is_continued = other.previous and other.previous.number > start
        for block in (*(other.entered if is_continued else other.blocks), *other.reply.blocks):
            if sentence in block.text or any(sentence in text for text in string_leaves(block.data)):
                return block.source is Source.TOOL_CALLS
    return False
