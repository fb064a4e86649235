"""Finds a reply, a call or an attachment that the history should hold at the very next step, and does not."""

import re
from collections.abc import Sequence
from itertools import groupby, takewhile

from ctxtrace.checks.rules.history_intact.messages import is_said, last_message, turns_backwards, wording
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.folding import compile_cues, fold

_QUOTED_START = 40
"""A reply is still there if another block has so many of its first characters, white space aside."""
_COMPLAINT_START = 300
"""How many first characters of a message are read to see whether it rejects the reply."""
_REJECTION = compile_cues(
    r"""(?:your|previous|last)_(?:\w+_)?(?:response|reply|output|answer)\b.{0,80}\b(?:not|[a-z]+n't|invalid|must)
    (?:format|parsing|parse|validation|json\w*)_?error (?:invalid|malformed|valid)_(?:json|format|output)
    (?:not|n't|to)_(?:be_)?parsed? exactly_one_(?:\w+_)?(?:action|command|call|block)
    no_(?:tool|function)_calls?""",
    "格式(?:错误|不正确|有误|不对) 解析(?:失败|错误) 无法解析 校验(?:失败|未通过) 不是(?:合法|有效)的",
)
"""A program's complaint about a reply, which it has left out on purpose: "Your last output was not JSON"."""


def unsaved_reply(before: Step, step: Step) -> Block | None:
    """The text with which the model answered `before`, if `step` goes on to a new request without it."""
    reply = before.answer
    if reply.error or reply.partial or any(block.source is Source.TOOL_CALLS for block in reply.blocks):
        return None
    answer = next(filter(is_said, reply.blocks), None)
    if not answer or not (newer := _requests_since(before, step)):
        return None
    if any(_REJECTION.search(fold(block.text[:_COMPLAINT_START])) for block in newer):
        return None
    start = "".join(answer.text.split())[:_QUOTED_START]
    is_quoted = len(start) == _QUOTED_START
    for block in step.entered:
        if (is_quoted or not block.is_request) and start in "".join(block.text.split()):
            return None
        if block.role == "assistant" and is_said(block):
            return None  # It is there in other words, and in another place.
    return answer


def _requests_since(before: Step, step: Step) -> list[Block]:
    """The new requests that directly follow what `before` ended with. Empty if a reply stands between.

    If the calls and results of that turn were not kept, they follow its request.
    """
    last = next(turns_backwards(before), None)
    if not last or last.role == "assistant":
        return []
    newer: list[Block] = []
    for block in turns_backwards(step):
        if newer and (block.key == last.key or (is_said(block) and _is_latest_request(block, before))):
            old = set(map(wording, last_message(before)))
            return [each for each in newer if each in step.entered and wording(each) not in old]
        if not block.is_request:
            break
        newer.append(block)
    return []


def _is_latest_request(block: Block, step: Step) -> bool:
    latest = next((each for each in turns_backwards(step) if each.is_request and is_said(each)), None)
    return latest is not None and block.role != "assistant" and wording(block) == wording(latest)


def dropped_call(step: Step) -> Block | None:
    """A call of the turn that has just ended, if its request and reply are kept and all calls are gone."""
    call = next((block for block in step.left if block.source is Source.TOOL_CALLS), None)
    if not call or any(block.is_request for block in step.left):
        return None
    has_reply = any(block.role == "assistant" and is_said(block) for block in step.entered)
    has_calls = any(block.source is Source.TOOL_CALLS for block in step.blocks)
    return call if has_reply and not has_calls and last_message(step) else None


def lost_attachment(before: Step, step: Step, after: Sequence[Step]) -> tuple[Block, Block] | None:
    """An attachment of the latest request at `before` that is silently gone, and the text that it came with.

    `after` has the lane's next step, if there is one.
    """
    gone = list(filter(_is_attachment, step.left))
    if not gone or before.answer.error:
        return None
    old = _latest_request(before)
    attachment = next((block for block in gone if block in old), None)
    if not attachment or not (words := _words(old)) or _is_feed(before, step, after, words):
        return None
    for is_users, run in groupby(reversed(list(turns_backwards(step))), key=lambda block: block.is_request):
        message = list(run)
        if is_users and _words(message) == words:
            has_fewer = sum(map(_is_attachment, message)) < sum(map(_is_attachment, old))
            pieces = {block.piece for block in message}
            has_note = any(new.piece in pieces and not (new.is_request or new.whole) for new in step.entered)
            if has_fewer and not has_note:
                return attachment, next(filter(is_said, message))
    return None


def _latest_request(step: Step) -> list[Block]:
    """The user's last blocks in a row. Empty if they follow a result, since they then carry its images."""
    turns = list(turns_backwards(step))
    start = next((at for at, block in enumerate(turns) if block.is_request), len(turns))
    request = list(takewhile(lambda block: block.is_request, turns[start:]))
    earlier = turns[start + len(request) :]
    return [] if earlier and earlier[0].source is Source.TOOL_RESULTS else request[::-1]


def _is_feed(before: Step, step: Step, after: Sequence[Step], words: str) -> bool:
    """Whether each picture replaces the last, as an agent's screenshots do.

    A new one has come, with the same caption or as one of three in a row.
    """
    if not any(map(_is_attachment, step.entered)):
        return False
    neighbours = [*after, *([before.previous] if before.previous else [])]
    has_same_caption = re.sub(r"\d+", "", words) == re.sub(r"\d+", "", _words(_latest_request(step)))
    return has_same_caption or any(_is_attachment(block) for each in neighbours for block in each.entered)


def _is_attachment(block: Block) -> bool:
    return block.opaque and block.is_request and not block.withheld


def _words(message: Sequence[Block]) -> str:
    """A message's text without white space, which may change when its parts are joined."""
    return "".join(word for block in filter(is_said, message) for word in block.text.split())
