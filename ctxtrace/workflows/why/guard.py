"""Writes a check to paste, which fails if a cause that `why` found comes back."""

import json
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

from ctxtrace.model import CONVERSATION, Source, Step
from ctxtrace.workflows.why.differences import source_order
from ctxtrace.workflows.why.suspects import Suspect

_MOST_CHARACTERS = 120
"""A longer text is matched by its start."""
_SAID_BY_PEOPLE = (Source.USER, Source.HISTORY, Source.SUMMARY)
_SPECIAL = re.compile(r"[\\.^$*+?()\[\]{}|]")


class Guard(NamedTuple):
    """Some lines to paste, and where."""

    where: str
    code: str


def guards_for(causes: Sequence[Suspect], good: Step | None) -> list[Guard]:
    """A check for each cause that can have one. An image cannot, nor a move within one source."""
    found = [guard for cause in causes if not cause.block.opaque for guard in _guard(cause, good)]
    return list(dict.fromkeys(found))


def _guard(cause: Suspect, good: Step | None) -> Iterator[Guard]:
    wanted = cause.was if cause.kind == "edited" else cause.text
    if cause.kind == "moved":
        if good and cause.swaps_sources:
            yield Guard("at the top of ctxtrace.toml", f"order = {json.dumps(source_order(good))}")
    elif cause.kind == "present":
        yield _rule("forbid", cause.text, cause.source)
    elif cause.source in _SAID_BY_PEOPLE:  # it holds for this conversation alone, and may be reworded
        constraint = json.dumps(wanted, ensure_ascii=False)
        yield Guard("in the call of dump_context", f"constraints=[{constraint}]")
    elif cause.kind == "edited" and (cause.source in CONVERSATION or len(wanted) > _MOST_CHARACTERS):
        yield _rule("forbid", _from_first_difference(cause.text, wanted), cause.source)
    else:
        yield _rule("require", wanted, cause.source)


def _from_first_difference(text: str, other: str) -> str:
    """A text from shortly before the point at which it differs from another."""
    at = next((at for at, pair in enumerate(zip(text, other, strict=False)) if pair[0] != pair[1]), 0)
    return text[max(0, at - _MOST_CHARACTERS // 2) :]


def _rule(key: str, text: str, source: Source) -> Guard:
    """A rule for the settings that requires or forbids a text."""
    words = _SPECIAL.sub(r"\\\g<0>", text[:_MOST_CHARACTERS]).split()
    pattern = " ".join(words) if " ".join(text.split()) == text else r"\s+".join(words)
    is_literal = pattern.isprintable() and "'" not in pattern
    quoted = f"'{pattern}'" if is_literal else json.dumps(pattern, ensure_ascii=False)
    name = f"{key}-{sha256(pattern.encode(errors='replace')).hexdigest()[:6]}"
    sources = [Source.USER, Source.HISTORY] if source in (Source.USER, Source.HISTORY) else [source]
    lines = [f"[rules.{name}]", f"{key} = {quoted}", f"sources = {json.dumps(sources)}", 'severity = "error"']
    if key == "require":
        lines.append('lanes = ["main"]')
    return Guard("in ctxtrace.toml", "\n".join(lines))
