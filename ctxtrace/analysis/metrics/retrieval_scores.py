"""The scores that a retriever gave its passages, where the context shows them."""

import re
from collections.abc import Iterator
from math import isfinite
from typing import NamedTuple

from ctxtrace.caching import text_cache
from ctxtrace.model import Block, Json, Source, Step
from ctxtrace.names import source_named
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.values.text import name_of, text_of

_KEYS = ("score", "relevance_score", "rerank_score", "similarity", "relevance")
_WRITTEN = re.compile(
    r"""(?im)(?:^|[(\[（【<{|,，;；\]】"'_]) ?"""
    r"""(?:(?:relevance|similarity)(?: score)?|score|相关[度性]|相似度|得分)"""
    r"""["']? ?[:=：>]? ?["']?(-?\d{1,4}(?:\.\d{1,20})?)(?=%?(?:[)\]）】<>}|,，;；"']|[ \r]{0,4}$))"""
)
_find_score = text_cache(maxsize=1 << 11)(_WRITTEN.search)
_EDGE = 200
"""Characters. A score is written at the head of its passage, or at its foot."""


class Scored(NamedTuple):
    score: float
    name: str
    text: str


def rankings_in(step: Step) -> Iterator[list[Scored]]:
    """Each list of passages in which every one has a score, in the order in which they were sent."""
    given = set()
    for part, pieces in fields_of(step.call) if step.call.shape == "parts" else ():
        if pieces and source_named(part) in (Source.RETRIEVAL, Source.MEMORY, None):
            scored = [_given(piece.value, part) for piece in pieces]
            if all(scored):
                given.add(part)
                yield list(filter(None, scored))
    run: list[Scored | None] = []
    for block in (*step.to_scan, None):
        if block and block.source is Source.RETRIEVAL and block.part not in given:
            run.append(written_score(block))
        elif run:
            yield list(filter(None, run)) if all(run) else []
            run = []


def _given(value: Json, part: str) -> Scored | None:
    for holder in (value, value.get("metadata")) if isinstance(value, dict) else ():
        for score in map(holder.get, _KEYS) if isinstance(holder, dict) else ():
            if type(score) is int or (type(score) is float and isfinite(score)):
                return Scored(score, name_of(value) or part, text_of(value))
    return None


def written_score(block: Block) -> Scored | None:
    found = _find_score(block.text[:_EDGE]) or _find_score(block.text[-_EDGE:])
    return Scored(float(found[1]), block.name, block.text) if found else None
