"""Finds the ADK agents that are shown only the current turn, as with `include_contents="none"`.

A session does not hold that setting, but its usage shows it: the input of such an agent does not grow with
the turns before the current one.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from ctxtrace.importers.fields import first
from ctxtrace.importers.formats.adk.events import Event
from ctxtrace.values.grouping import grouped
from ctxtrace.values.text import as_json

_BYTES_PER_TOKEN = 4
_FEWEST_TOKENS = 20
"""Less history than this is lost in the error of the estimate."""
_UNBILLED = 1 / 3
"""History was not sent if the input has room for less than this share of its estimated tokens."""


class _Sizes(NamedTuple):
    """A call's reported input, and the estimated tokens of the earlier turns and of the current one."""

    billed: int
    history: float
    turn: float


def agents_without_history(events: Sequence[Event]) -> set[str]:
    """The agents whose usage shows that they were sent no earlier turn, and never that they were sent one.

    Only the events before the first compaction or rewind count, since those shorten any agent's history.
    """
    events = list(takewhile(lambda event: not (event.summarises or event.rewinds_to), events))
    places = ((event.author, event.branch) for event in events if event.usage and not event.scope)
    signs = grouped(
        (agent, sign)
        for agent, branch in dict.fromkeys(places)
        for sign in _signs_of_history(list(_calls_of(agent, branch, events)))
    )
    return {agent for agent, own in signs.items() if not any(own)}


def _calls_of(agent: str, branch: str, events: Sequence[Event]) -> Iterator[_Sizes]:
    history = turn = 0.0
    for event in events:
        if event.scope or not event.is_within(branch):
            continue
        if event.usage and event.usage.input and (event.author, event.branch) == (agent, branch):
            yield _Sizes(event.usage.input, history, turn)
        if event.starts_turn_of(agent):
            history, turn = history + turn, 0
        turn += _tokens_in(event)


def _signs_of_history(calls: Sequence[_Sizes]) -> Iterator[bool]:
    """Yields True for each sign that earlier turns were sent, and False for each sign that they were not.

    The instructions are of unknown size. So one call can only show that the history does not fit, while the
    difference between two calls can show either.
    """
    for call in calls:
        if call.history >= _FEWEST_TOKENS and call.billed < _UNBILLED * call.history + call.turn:
            yield False
    for before, call in pairwise(calls):
        added, turn_change = call.history - before.history, call.turn - before.turn
        if added >= max(_FEWEST_TOKENS, abs(turn_change)):
            yield abs(call.billed - before.billed - turn_change) >= _UNBILLED * added


def _tokens_in(event: Event) -> float:
    """A rough count of the tokens of an event's words, arguments and results."""
    sent = (part for part in event.parts if not part.get("thought"))
    values = filter(
        None, (first(part, "text function_call.args function_response.response") for part in sent)
    )
    texts = (value if isinstance(value, str) else as_json(value) for value in values)
    return sum(len(text.encode(errors="replace")) for text in texts) / _BYTES_PER_TOKEN
