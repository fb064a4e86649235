"""Judges whether something that the user said still stands, although a full summary left it out.

A model that has read the whole conversation, and writes pages about it, keeps nearly every standing
instruction. What it drops is mostly done with, or was pasted. So such a loss needs a second sign:

    "Always open a pull request."        its words say that it lasts
    "Fix the login. Don't add a table."  the model is still working on that request
    "I said not to add a table!"         the user has had to say it twice
    add_table(...)                       the model goes on to do what was forbidden
"""

from bisect import bisect_left
from collections.abc import Sequence

from ctxtrace.analysis.tracking.instructions import TASK_SPAN
from ctxtrace.analysis.tracking.user_words import user_words
from ctxtrace.matcher.lexical.agreement import share_of
from ctxtrace.matcher.lexical.clauses import clauses
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.lexical.stances import Stance
from ctxtrace.matcher.match import terms_in
from ctxtrace.matcher.occasions import is_for_good
from ctxtrace.model import Block, Source, Step

_FULL_SUMMARY = 5000
"""Characters. A summary this long tells how the work stands, in words of its own."""
_STEPS_AHEAD = 100
"""How many steps after the loss are read for a sign that it mattered."""
_CALL_START = 300
"""How many characters of a call are read: its command or path, and not the file that it writes."""
_MIN_SHARE = 0.6
"""The share of a statement's key terms that a message or a call must hold to be about it."""


def has_full_summary(step: Step) -> bool:
    """Whether a step brings a summary so long that it tells how the work stands."""
    return sum(len(block.text) for block in step.entered if block.source is Source.SUMMARY) >= _FULL_SUMMARY


def still_stands(
    text: str, message: Block, requests: Sequence[Block], lane: Sequence[Step], step: Step
) -> bool:
    """Whether a sentence of a message, lost at this step, shows one of the signs above.

    `requests` are all that the user has said in the conversation so far.
    """
    if is_for_good(text) or _is_in_hand(message, requests):
        return True
    start = bisect_left(lane, step.number, key=lambda each: each.number)
    later = [block for each in lane[start : start + _STEPS_AHEAD] for block in each.entered]
    return _is_said_again(text, message, [*requests, *later]) or _is_disobeyed(text, later)


def _is_in_hand(message: Block, requests: Sequence[Block]) -> bool:
    """Whether a message is the latest request, or the opening one with few since."""
    keys = [block.key for block in requests]
    return message.key in keys[-1:] or (message.key in keys[:1] and len(keys) <= TASK_SPAN)


def _is_said_again(text: str, message: Block, blocks: Sequence[Block]) -> bool:
    """Whether another message of the user's says the same. A copy of the whole message is a program's."""
    others = (user_words(block) for block in blocks if block.key != message.key)
    return any(Constraint(text, strict=True).find(words, _MIN_SHARE).kept for words in others if words)


def _is_disobeyed(text: str, later: Sequence[Block]) -> bool:
    """Whether a later call names what the sentence forbids."""
    bans = [clause for clause in clauses(text) if clause.stance is Stance.BAN and len(clause.terms) > 1]
    calls = (
        f"{block.name} {block.text[:_CALL_START]}" for block in later if block.source is Source.TOOL_CALLS
    )
    return any(share_of(ban, terms_in(call)) >= _MIN_SHARE for call in calls for ban in bans)
