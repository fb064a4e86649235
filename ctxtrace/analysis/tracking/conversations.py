"""Finds the user's new requests in a lane, and where one conversation ends and the next begins."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from ctxtrace.matcher.requests import Move, is_request, move_of
from ctxtrace.model import CONVERSATION, TURNS, Block, Source, Step
from ctxtrace.patterns import lazy_pattern

_GREETING = lazy_pattern(
    r"(?i)\W*(?:(?:hi|hello|hey|good (?:morning|afternoon|evening))\b|[你您]好|嗨|在吗"
    r"|(?:(?:thanks|thank you|(?:good)?bye|[谢謝多][谢謝][你您]?|再[见見])\W*+)+\Z)"
)
"""A greeting ("Hi there") or a farewell ("Thanks, bye"). Unlike "go on", these need no history."""


def openings_of(lane: Sequence[Step]) -> set[Step]:
    """The first step of each conversation. One starts where the task changes or a request has no history."""
    new_tasks = {step for before, step in pairwise(lane) if step.declared.task != before.declared.task}
    return {lane[0], *new_tasks, *filter(_starts_afresh, lane[1:])}


def _starts_afresh(step: Step) -> bool:
    """Whether the earlier conversation is gone, and the step holds only a new request or a greeting."""
    if step.stands_alone and step.blocks:
        return move_of(step.blocks[-1].text) is not Move.GO_ON
    if not any(block.source in CONVERSATION for block in step.left):
        return False
    conversation = (block for block in step.blocks if block.source in CONVERSATION)
    has_only_requests = all(block.is_request and not block.withheld for block in conversation)
    if not has_only_requests:
        return False
    return any(map(asks, step.entered)) or bool(step.blocks and _GREETING.match(step.blocks[-1].text))


def asks(block: Block) -> bool:
    """Whether the block is a user's message that says more than "go on", a greeting or thanks."""
    return block.is_request and not block.opaque and is_request(block.text)


def blocks_after(message: Block, context: Sequence[Block]) -> list[Block]:
    """The blocks that follow the last copy of a message in a context."""
    return list(takewhile(lambda block: block.key != message.key, reversed(context)))[::-1]


def new_requests(step: Step, *, first: bool) -> list[Block]:
    """The requests made since the previous step, or all of them if this step is `first`.

    An old request that the application rewrote is not new.
    """
    requests = [block for block in (step.blocks if first else step.entered) if asks(block)]
    if first or not (requests and any(block.is_request for block in step.left)):
        return requests
    unanswered = set(takewhile(lambda block: block.role != "assistant", reversed(step.blocks)))
    return [block for block in requests if block in unanswered or _was_handed_over(block, step)]


def _was_handed_over(request: Block, step: Step) -> bool:
    """Whether this is the latest request, and came with calls that another agent of a team made for it."""
    after = list(takewhile(lambda block: not block.is_request, reversed(step.blocks)))
    if step.blocks[-len(after) - 1] is not request or not step.previous:
        return False
    own = (*step.previous.blocks, *step.previous.answer.blocks)
    calls = {(block.key, block.call_id) for block in after if block.source is Source.TOOL_CALLS}
    if not calls or any((block.key, block.call_id) in calls for block in own):
        return False
    return not any(
        old.is_request and (request.text in old.text or old.text in request.text) for old in step.left
    )


def new_messages(step: Step, *, first: bool) -> Iterator[tuple[Block, str | None]]:
    """Each new message from the user's side, even "go on" or a harness's note, with the reply before it.

    That reply is empty if the model gave none, and None if it is not on record.
    """
    blocks = step.blocks if first else step.to_scan
    if first or step.appended is not None:
        new = set(blocks)
    else:  # A second "go on" has the key of the first, and so has not entered.
        last = takewhile(lambda block: block.role in ("user", "system", ""), reversed(blocks))
        new = {*new_requests(step, first=False), *(block for block in last if not asks(block))}
    if not new:
        return
    recorded = step.previous.answer.blocks if step.previous and not first else ()
    reply = "".join(block.text for block in recorded if block.source is Source.HISTORY) or None
    for block in blocks:
        if block.role == "assistant" and block.source is Source.HISTORY:
            reply = block.text
        elif block.source in (Source.TOOL_CALLS, Source.TOOL_RESULTS):
            reply = ""
        elif block.role == "user" and not block.opaque and (block.is_request or block.source is Source.OTHER):
            if block in new:
                yield block, reply
            reply = "" if block.is_request else reply


def taken_back(step: Step) -> set[int]:
    """The keys of the last turns, if the user went back and asked something else instead; else empty."""
    left_keys = [block.key for block in step.left if block.source in TURNS]
    if not (left_keys and step.previous and any(map(asks, step.entered))):
        return set()
    if any(block.role == "assistant" or block.source is Source.SUMMARY for block in step.entered):
        return set()
    turns = [block.key for block in step.previous.blocks if block.source in TURNS]
    return set(left_keys) if turns[-len(left_keys) :] == left_keys else set()
