"""The faults that plant_faults.py plants, and the places where each can go.

The package's readers say which text is a prompt, a request or a result. Nothing that its rules use to
recognise a constraint, a cut or a leftover has a part in choosing what to damage.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from random import Random

from ctxtrace.model import SETUP, Block, Json, Piece, Run, Source, Step, Trace
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.pieces.slots import SLOT_OF
from ctxtrace.values.walk import string_leaves

LIMITS = (500, 1000, 1024, 1500, 2000, 2048, 3000, 4000, 4096, 5000, 8000, 8192, 10_000, 16_000, 20_000)
_WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_ORDER = re.compile(r"^(?:Never|Always|Do not|Don't|Only)\b|\b(?:must|MUST|NEVER)\b|必须|不要|禁止|只能")
_BOUND = re.compile(
    r"(?:\b(?:at most|at least|up to|more than|within|under|exactly|only|max|maximum(?: of)?) "
    r"|不超过|最多|至少)"
    rf"(\d+|(?:{'|'.join(_WORDS)})\b)",
    re.IGNORECASE,
)
_WISH = re.compile(
    r"(?i)^(?:use|keep|provide|give|write|make|limit|return|include|create|run|spend|answer|reply)\b"
    r"|\b(?:should|need|want|prefer|please)\b|请|应|要|预算"
)


@dataclass
class Fault:
    step: Step
    what: str
    edit: Callable[[Json], Json] = lambda value: value
    """What becomes of each piece's value; None removes the piece."""
    declared: list[str] | None = None
    donor: Run | None = None
    inserted: list[Piece] = field(default_factory=list)
    at: int = 0
    """Where among the messages the inserted ones go."""
    harmless: bool = False
    """What it takes away still stands elsewhere."""


def deleted(trace: Trace, _: list[Trace], random: Random, *, declared: bool) -> Iterator[Fault]:
    for sentence, step in _standing(trace, _ORDER, random):
        edit, named = partial(_replaced, sentence, ""), [sentence] if declared else None
        yield Fault(step, sentence, edit, named, harmless=_is_said_again(sentence, step))


def changed(trace: Trace, _: list[Trace], random: Random, *, declared: bool) -> Iterator[Fault]:
    for sentence, step in _standing(trace, _BOUND, random):
        start, end = _BOUND.search(sentence).span(1)
        old, more = sentence[start:end].lower(), random.randint(1, 5)
        new = str(int(old) + more) if old.isdigit() else _WORDS[(_WORDS.index(old) + more) % len(_WORDS)]
        edit = partial(_replaced, sentence, sentence[:start] + new + sentence[end:])
        yield Fault(step, f"{old} to {new}: {sentence}", edit, [sentence] if declared else None)


def cut(trace: Trace, _: list[Trace], random: Random, *, where: str) -> Iterator[Fault]:
    for step, result in _results(trace, random):
        text = result.text
        if where == "limit":
            ends = [limit for limit in LIMITS if limit < len(text.rstrip())]
        else:
            ends = range(100, len(text.rstrip())) if _is_json(text) == (where == "json") else ()
        if not ends:
            continue
        end = random.choice(ends)
        # A result may be sent as several strings, which the reader has joined.
        newest = (own for piece in reversed(step.call.pieces) for own in string_leaves(piece.value))
        if last := next((own for own in newest if len(own) > len(text) - end and text.endswith(own)), None):
            edit = partial(_replaced, last, last[: end - len(text)])
            yield Fault(step, f"{result.name} at {end:,}: {text[end - 50 : end]!r}", edit)


def orphaned(trace: Trace, _: list[Trace], random: Random) -> Iterator[Fault]:
    for step, result in _results(trace, random):
        holders = [
            later
            for later in trace.lanes[step.lane]
            if later.number >= step.number and any(block is result for block in later.blocks)
        ]
        if result.call and result.call_id:
            side = random.choice(["call", "result"])
            edit = partial(_without, result.call_id, side)
            yield Fault(random.choice(holders), f"the {side} of {result.name} {result.call_id}", edit)


def spliced(trace: Trace, traces: list[Trace], random: Random) -> Iterator[Fault]:
    own = {block.text for step in trace.steps for block in step.entered if block.is_request}
    donors = [
        lane[:3]
        for other in traces
        if (lane := max(other.lanes.values(), key=len))[2:]
        and _requests(lane[2])
        and own.isdisjoint(_requests(lane[2]))
    ]
    for step in _shuffled([step for step in trace.steps if step.previous and donors], random):
        lane = random.choice(donors)
        donor = replace(lane[0].trace.run, calls=[early.call for early in lane])
        turns = [piece for piece in _messages(lane[-1]) if not _is_prompt(piece)]
        front = next((at for at, piece in enumerate(_messages(step)) if not _is_prompt(piece)), 0)
        at = random.choice([front, min(len(_messages(step.previous)), len(_messages(step)))])
        what = f"{len(turns)} messages of {donor.id} at message {at}"
        yield Fault(step, what, donor=donor, inserted=turns, at=at)


def _standing(trace: Trace, pattern: re.Pattern[str], random: Random) -> Iterator[tuple[str, Step]]:
    """Each such sentence of a lane's first prompt or of a request, with a step that carries it on."""
    homes = {
        sentence: block
        for step in trace.steps
        for block in (step.entered if step.previous else step.blocks)
        if block.is_request or (block.source is Source.SYSTEM and not step.previous)
        for sentence in _sentences(block.text)
        if pattern.search(sentence) and _asks_something(sentence, block)
    }
    for sentence in _shuffled(list(homes), random):
        steps = (step for step in _shuffled(trace.steps, random) if step.previous)
        for step in steps:
            holders = [block for block in step.blocks if sentence in block.text]
            is_alone = len(holders) == 1 and holders[0].text.count(sentence) == 1
            if is_alone and holders[0].key == homes[sentence].key and holders[0] not in step.entered:
                yield sentence, step
                break


def _asks_something(sentence: str, block: Block) -> bool:
    """Whether a sentence binds anyone. A question does not, nor does a user's remark that has a number."""
    if sentence.endswith(("?", "？")):
        return False
    return not block.is_request or bool(_ORDER.search(sentence) or _WISH.search(sentence))


def _is_said_again(sentence: str, step: Step) -> bool:
    told = (block.text for block in step.blocks if block.is_request or block.source in SETUP)
    words, rest = (
        re.findall(r"[^\W_]+", text.lower()) for text in (sentence, " ".join(told).replace(sentence, ""))
    )
    size, others = max(6, len(words) // 2 + 1), f" {' '.join(rest)} "
    return any(f" {' '.join(words[at : at + size])} " in others for at in range(len(words) - size + 1))


@cache
def _sentences(text: str) -> list[str]:
    prose = "\n".join(text.split("```")[::2])
    found = (re.sub(r"^\s*(?:[-*]|\d+\.)?\s*", "", own) for own in re.split(r"\n|(?<=[.!?]) |(?<=。)", prose))
    return [
        own.rstrip() for own in found if 15 <= len(own.encode()) <= 240 and not own.rstrip().endswith(":")
    ]


def _results(trace: Trace, random: Random) -> list[tuple[Step, Block]]:
    """Each result at the step where it first appears."""
    first: dict[object, tuple[Step, Block]] = {}
    for step in trace.steps:
        for block in step.entered:
            if block.source is Source.TOOL_RESULTS and not (block.opaque or block.whole):
                first.setdefault(block.call_id or block.text, (step, block))
    return _shuffled(
        list({block.text: (step, block) for step, block in reversed(first.values())}.values()), random
    )


def _requests(step: Step) -> set[str]:
    return {block.text for block in step.blocks if block.is_request}


def _messages(step: Step) -> list[Piece]:
    return [piece for name, own in fields_of(step.call) if SLOT_OF.get(name) == "messages" for piece in own]


def _is_prompt(piece: Piece) -> bool:
    return isinstance(piece.value, dict) and piece.value.get("role") in ("system", "developer")


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except ValueError:
        return False


def _shuffled(items: list, random: Random) -> list:
    return random.sample(items, len(items))


def _replaced(old: str, new: str, value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _replaced(old, new, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(old, new, item) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value


def _without(call_id: str, side: str, value: Json) -> Json:
    """The message without one call or one result, in the Chat, Responses or Anthropic format."""
    if not isinstance(value, dict):
        return value
    answered = (
        value.get("tool_call_id") or value.get("tool_use_id") or ("output" in value and value.get("call_id"))
    )
    if call_id == (answered if side == "result" else not answered and value.get("call_id", value.get("id"))):
        return None
    lists = {
        key: [item for item in value[key] if _without(call_id, side, item) is not None]
        for key in ("content", "tool_calls")
        if isinstance(value.get(key), list) and value[key]
    }
    rest = value | lists
    return rest if not lists or rest.get("content") or rest.get("tool_calls") else None
