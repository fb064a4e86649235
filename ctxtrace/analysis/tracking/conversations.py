"""What the person asks in a lane, and where one conversation ends and the next begins."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ctxtrace.matcher.intent import is_request
from ctxtrace.model import TURNS, Block, Source, Step

_GREETING = re.compile(
    r"(?i)\W*(?:(?:hi|hello|hey|good (?:morning|afternoon|evening))\b|[你您]好|嗨|在吗"
    r"|(?:(?:thanks|thank you|(?:good)?bye|[谢謝多][谢謝][你您]?|再[见見])\W*+)+\Z)"
)
"""Or a farewell: unlike "go on", it needs no past."""


def conversations(lane: Sequence[Step]) -> Iterator[Sequence[Step]]:
    """A lane, cut where the task changes or a request comes with no past."""
    start = 0
    for at, step in enumerate(lane):
        if at and (step.declared.task != lane[at - 1].declared.task or _starts_afresh(step)):
            yield lane[start:at]
            start = at
    yield lane[start:]


def _starts_afresh(step: Step) -> bool:
    talk = (block for block in step.blocks if block.source in TURNS or block.source is Source.SUMMARY)
    return (
        any(block.source in TURNS or block.source is Source.SUMMARY for block in step.left)
        and all(block.is_request and not block.withheld for block in talk)
        and not _goes_on(step)
        and (
            any(map(asks, step.entered)) or bool(_GREETING.match(step.blocks[-1].text if step.blocks else ""))
        )
    )


def _goes_on(step: Step) -> bool:
    """Some text and then "go on": the text is a summary with no heading, and no new request."""
    said = [block for block in step.blocks if block.is_request and not block.opaque]
    return len(said) > 1 and not (asks(said[-1]) or _GREETING.match(said[-1].text))


def asks(block: Block) -> bool:
    return block.is_request and not block.opaque and is_request(block.text)


def new_requests(step: Step, *, first: bool) -> list[Block]:
    """What the person has said since the previous step. An old message that was rewritten is not new."""
    said = [block for block in (step.blocks if first else step.entered) if asks(block)]
    if first or not (said and any(block.is_request for block in step.left)):
        return said
    unanswered = set(takewhile(lambda block: block.role != "assistant", reversed(step.blocks)))
    return [block for block in said if block in unanswered]


def taken_back(step: Step) -> set[int]:
    """The keys of the last turns, if the person went back and asked something else in their place."""
    gone = [block.key for block in step.left if block.source in TURNS]
    if not (gone and step.previous and any(map(asks, step.entered))):
        return set()
    if any(block.role == "assistant" or block.source is Source.SUMMARY for block in step.entered):
        return set()
    turns = [block.key for block in step.previous.blocks if block.source in TURNS]
    is_summarised = turns == gone and _goes_on(step)
    return set(gone) if turns[-len(gone) :] == gone and not is_summarised else set()
