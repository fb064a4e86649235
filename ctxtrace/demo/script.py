"""What the demo's customers say, and the script that stands in for a model."""

import json
import math
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from ctxtrace.demo.world import VENUES
from ctxtrace.model import Json

Move = Callable[[str], str | tuple[str, dict[str, Json]]]
"""One scripted reply. Given a context as text, it returns words, or a tool's name and arguments."""


class Task(NamedTuple):
    """One customer's conversation."""

    name: str
    profile: str
    goal: str
    constraints: list[str]
    turns: dict[str, list[Move]]
    """Each request, in order, with the replies that the model makes to it."""


def answer(move: Move, context: Json) -> Json:
    """Make a move on a context, and give the reply as an assistant message."""
    reply = move(json.dumps(context))
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    function = {"name": reply[0], "arguments": json.dumps(reply[1])}
    call = {"id": f"call_{os.urandom(8).hex()}", "type": "function", "function": function}
    return {"role": "assistant", "tool_calls": [call]}


def reply_to(request: Json) -> Json:
    """The reply to an OpenAI Chat request, which may be a recorded context with some parts changed.

    The script takes up the latest request that it knows, and goes one move further for each good result.
    """
    turns = {said: task.turns[said] for task in TASKS for said in task.turns}
    moves: list[Move] = [lambda _: "What would you like me to arrange?"]
    for message in request["messages"]:
        text = str(message.get("content"))
        if message["role"] == "user" and (known := [said for said in turns if said in text]):
            moves = turns[max(known, key=text.rfind)]
        elif message["role"] == "tool" and moves[1:] and not is_failure(message):
            moves = moves[1:]
    reply = answer(moves[0], request["messages"])
    offered = {tool["function"]["name"] for tool in request.get("tools", ())}
    if any(call["function"]["name"] not in offered for call in reply.get("tool_calls", ())):
        return {"role": "assistant", "content": "I have no tool for that."}
    return reply


def is_failure(message: Json) -> bool:
    """Whether a message is a tool's error. Every good result is JSON."""
    return message["role"] == "tool" and not message["content"].startswith(("{", "["))


def _best_venue(context: str) -> Json:
    """The best-rated venue within a limit such as "under 5,000 euros", if the context holds one.

    Like a model, the script can only respect a limit that it is shown.
    """
    match = re.search(r"under ([\d,]+) euros", context)
    limit = int(match[1].replace(",", "")) if match else math.inf
    return max((venue for venue in VENUES if venue["total_eur"] < limit), key=lambda venue: venue["rating"])


_CANCEL = "Cancel booking 7731, the dinner on 3 April."
_OFFSITE = "Book a two-day offsite near Lisbon for twelve people in May."
_BUDGET = "The total must stay under 5,000 euros."
_QUESTION = "Four venues can host twelve for two days. Is there anything that the place should have?"
_BOOKED = "{name} is booked for 14 and 15 May, at {total_eur:,} euros."

TASKS = (
    Task(
        "cancel-dinner",
        "Account 2041, a dental practice in Porto. Pays by card. Prefers short answers.",
        _CANCEL,
        [],
        {
            _CANCEL: [
                lambda _: ("cancel_booking", {"booking": "7731"}),
                lambda _: "Booking 7731 is cancelled. The deposit of 180 euros goes back to your card.",
            ]
        },
    ),
    Task(
        "team-offsite",
        "Account 3317, a design studio in Lisbon. Pays by invoice. Two of the team are vegan.",
        _OFFSITE,
        [_BUDGET],
        {
            f"{_OFFSITE} {_BUDGET}": [
                lambda _: ("search_venues", {"near": "Lisbon", "guests": 12, "days": 2}),
                lambda _: _QUESTION,
            ],
            "We would like a sea view, and a workshop room with daylight.": [
                lambda _: ("free_dates", {"month": "May", "guests": 12}),
                lambda _: "Casa do Farol and Hotel Atlantico have both, and are free on 14 and 15 May.",
            ],
            "Good. Confirm the best of them for those dates.": [
                lambda context: ("book_venue", {"venue": _best_venue(context)["name"], "start": "14 May"}),
                lambda context: _BOOKED.format(**_best_venue(context)),
            ],
        },
    ),
)
