"""Whether a break in a prompt's prefix changed nothing that the model needed."""

import re
from collections.abc import Sequence
from enum import StrEnum

from ctxtrace.analysis.metrics.cache import Break, is_same, scaled
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.volatile import Volatile

_ID = re.compile(
    r"""((?:(?:request|session|trace|run|call|message|conversation|correlation|turn|req)[ _-]?id|nonce
        |(?:request|session|run|call|turn)(?=[ ]?\#\d)
        |(?:请求|会话|追踪|跟踪|调用)[ ]?(?:id|编号|号|标识)|流水号)
        ["'*]{0,2}[ ]?[:：=>#]["'* ]{0,3})[\w-]{1,80}
    | \b(?=[a-f]{0,32}\d)[0-9a-f]{16,64}\b
    | \b(?:req|run|msg|call|sess)[_-](?=[a-z]{0,32}\d)[a-z0-9]{6,64}\b""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_HOUR = re.compile(
    r"(?i)((?:\bit is|\bit's|\btime|\bclock|\bnow|时间|现在)[^\d\n.。]{0,12}?)"
    r"(?:\d\d?[:点]\d\d(?: ?[ap]m\b)?|[一二两三四五六七八九十]{1,3}点[零一二三四五六七八九十]{1,3}分)"
)
_KEY = re.compile(r"""["'][^"'\n]{1,80}["'] ?:""")
_TOOL_LIST = re.compile(r"(?i)(?:tools|functions|工具)[^\n.。]{0,30}[:：]\s*\n(?:.+\n)*.*\Z")
_MARGIN = 200
"""Characters: room for a whole timestamp or id, with its label."""


class Cause(StrEnum):
    VOLATILE = "a clock or an id"
    TOOL_ORDER = "the order of the tools"
    KEY_ORDER = "the order of keys"


def needless_cause(step: Step, broke: Break, least: int) -> Cause | None:
    """Only if `least` tokens stand between it and the first real change, and so could have been reused."""
    from rapidfuzz.distance import Prefix

    if not (step.previous and broke.was and broke.now):
        return None
    old, new = step.previous.blocks[broke.at :], step.blocks[broke.at :]
    needed = least * step.total / max(1, scaled(step, step.total))
    cause, tokens = None, 0.0
    if broke.was.key != broke.now.key and (tools := _tools_of(new)) and tools == _tools_of(old):
        cause, tokens = Cause.TOOL_ORDER, sum(map(step.sizes.__getitem__, new[: len(tools)]))
        old, new = old[len(tools) :], new[len(tools) :]
    for was, now in zip(old, new, strict=False):
        if tokens >= needed or was.kind != now.kind:
            break
        if is_same(was, now):
            tokens += step.sizes[now]
            continue
        same = Prefix.similarity(was.text, now.text)
        own, reach = _excuse(was, now, same)
        tokens += step.sizes[now] * (reach - (0 if cause else same)) / max(1, len(now.text))
        cause = cause or own
        if not own or reach < len(now.text):
            break
    return cause if tokens >= needed else None


def _excuse(was: Block, now: Block, same: int) -> tuple[Cause | None, int]:
    """What explains the first difference, and where in the new text the first real one is."""
    from rapidfuzz.distance import Postfix, Prefix

    # The patterns are slow, so they only read the stretch that differs.
    start = max(0, same - _MARGIN)
    tail = max(0, Postfix.similarity(was.text[same:], now.text[same:]) - _MARGIN)
    mask = Volatile(exact=False)
    a, b = (
        _HOUR.sub("\\1\0", _ID.sub("\\1\0", mask(text[start : len(text) - tail])))
        for text in (was.text, now.text)
    )
    if a == b:
        return Cause.VOLATILE, len(now.text)
    if cause := _reordering(was, now, same):
        return cause, len(now.text)
    reach = start + Prefix.similarity(a, b)
    return (Cause.VOLATILE, reach) if reach > same else (None, same)


def _tools_of(blocks: Sequence[Block]) -> list[int]:
    count = next((at for at, block in enumerate(blocks) if block.source is not Source.TOOLS), len(blocks))
    return sorted(block.key for block in blocks[:count])


def _reordering(was: Block, now: Block, same: int) -> Cause | None:
    """The same words in another order say the same only in JSON and in a list of tools."""
    if was.data is not None and was.key == now.key:
        return Cause.KEY_ORDER
    start = max(now.text.rfind(quote, 0, same) for quote in "\"'")
    at_key = start >= 0 and all(_KEY.match(block.text, start) for block in (was, now))
    lists_tools = now.source is Source.TOOLS or _TOOL_LIST.search(now.text, max(0, same - _MARGIN), same)
    if len(was.text) != len(now.text) or not (at_key or lists_tools):
        return None
    if sorted(re.findall(r"\w+", was.text)) != sorted(re.findall(r"\w+", now.text)):
        return None
    return Cause.TOOL_ORDER if now.data is None and not at_key else Cause.KEY_ORDER
