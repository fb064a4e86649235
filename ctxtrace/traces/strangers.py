"""Judges whether two steps that share a few blocks are of different people's conversations.

"Where is my kettle?"  "Sure."  "Thanks!"
"Can I return a lamp?" "Sure."  "Thanks!"  "Bye."       strangers: another request led to those words
"""

from collections.abc import Iterable
from itertools import takewhile

from ctxtrace.model import CONVERSATION, Block, Source, Step
from ctxtrace.patterns import lazy_pattern

_BEYOND_CHANCE = 300
"""Characters of requests and replies. Two conversations that share so many are one."""
_UNEDITED_SHARE = 0.7
"""The share of a long request that must be left for it to be the same one, edited."""
_SHORTEST_QUOTE = 6
"""Characters. A shorter text, such as "yes", stands in another by chance."""
_LABEL = lazy_pattern(r"\A\s*(?:#+ .*\n|\w{1,12}[:：])")
"""What a template or a transcript puts before a turn: `## Question`, `User:`."""
_CLOCK = lazy_pattern(r"\d{4}-\d\d-\d\d|(?<!\d)\d++:\d\d(?::[\d.]+)?")
"""A date or a time: `2026-03-01`, `10:00:07`."""


class Owners:
    """Gives each step a number that tells users apart, if each has a prompt or a profile of their own."""

    def __init__(self) -> None:
        self._hashes: dict[int, int] = {}
        """Of each block's text without clocks, by the block's key."""

    def of(self, step: Step) -> int:
        """A hash of the system prompt, the profile, and the id of a conversation that the server holds."""
        hashes = []
        for block in takewhile(lambda block: block.role != "assistant", step.blocks):
            if block.source in (Source.SYSTEM, Source.PROFILE):
                if block.key not in self._hashes:
                    self._hashes[block.key] = hash(_CLOCK.sub("", block.text))
                hashes.append(self._hashes[block.key])
        return hash((step.parameters.conversation, *hashes))


def conversation_of(step: Step) -> list[Block]:
    """The step's turns and summaries, without its system prompt, tools, passages and the like.

    What the server cleared or summarised during the call is included, since it shows which step came before.
    """
    blocks = [*step.summarised, *step.blocks] if step.summarised else step.blocks
    conversation = [block.cleared or block for block in blocks if block.source in CONVERSATION]
    if step.call.shape == "parts":  # the request may be named before the history
        conversation.sort(key=lambda block: block.source is Source.USER and bool(block.part))
    return conversation


def are_strangers(earlier: Step, later: Step) -> bool:
    """Whether the steps share little, and their tool calls, their users or their histories disagree."""
    before, after = conversation_of(earlier), conversation_of(later)
    if not before:
        return False
    known = {block.key for block in before}
    shared = {block.key: block for block in after if block.key in known}.values()
    if sum(len(block.text) for block in shared if block.source is not Source.TOOL_RESULTS) >= _BEYOND_CHANCE:
        return False
    # Calls after the earlier step's last request are new, whatever they look like.
    ends = (at for at, block in enumerate(after) if block.is_request and block.key == before[-1].key)
    calls = _calls_with_ids([*before, *earlier.answer.blocks])
    later_calls = _calls_with_ids(after[: max(ends, default=len(after))])
    if not calls.isdisjoint(later_calls):
        return False
    if {key for key, _ in calls} & {key for key, _ in later_calls}:
        return True  # the same call was made twice
    if len(shared) < len(known) and is_other_user(earlier, later):
        return True
    return _has_other_history(before, after, last_answered(later))


def _has_other_history(before: list[Block], after: list[Block], answered: Block | None) -> bool:
    """Whether `after` has a request that `before` lacks, at a point that `before` should have seen."""
    known, kept = {block.key for block in before}, {block.key for block in after}
    gone = [block for block in before if block.key not in kept and block.source is not Source.TOOL_RESULTS]
    if not gone:
        return False
    end = max((at for at, block in enumerate(after) if block.key in known), default=0)
    newest = next(block for block in reversed(before) if block.source is not Source.TOOL_RESULTS)
    earlier_requests = [*after[:end], *([answered] if answered and newest.key not in kept else [])]
    texts = [block.text for block in gone if block.is_request]
    foreign = [block for block in earlier_requests if block.key not in known]
    if any(block.source is Source.SUMMARY for block in foreign):
        return True  # Its words have to show whose it is.
    requests = (block for block in foreign if block.is_request)
    return not all(any(_is_version_of(block, text) for text in texts) for block in requests)


def _is_version_of(request: Block, old: str) -> bool:
    """Whether a request is an old one without its template, or a long one with a sentence cut or added.

    Some harnesses send their prompt as the first request. Two users' words in one template differ both ways.
    """
    if _words_of(request) in old:
        return True
    shorter, longer = sorted((len(request.text), len(old)))
    if shorter < max(_BEYOND_CHANCE, _UNEDITED_SHARE * longer):
        return False
    short, long = sorted(("".join(text.split()) for text in (request.text, old)), key=len)
    start = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    return long.endswith(short[start:])


def _calls_with_ids(blocks: list[Block]) -> set[tuple[int, str]]:
    return {
        (block.key, block.call_id) for block in blocks if block.source is Source.TOOL_CALLS and block.call_id
    }


def is_other_user(step: Step, other: Step) -> bool:
    """Whether the steps have different users' ids, or profiles of which neither is the other with more."""
    ids = step.parameters.owner, other.parameters.owner
    if all(ids) and ids[0] != ids[1]:
        return True
    one, two = _profile_lines(step), _profile_lines(other)
    return not (one <= two or two <= one)


def _profile_lines(step: Step) -> set[str]:
    blocks = (block for block in step.blocks if block.source is Source.PROFILE)
    return {line for block in blocks for line in block.text.splitlines()}


def latest_request(step: Step) -> Block | None:
    """The last thing that the user says in the step's context."""
    return next((block for block in reversed(conversation_of(step)) if block.is_request), None)


def last_answered(step: Step) -> Block | None:
    """The last request in the step's context that has something from the assistant after it."""
    backwards = reversed(conversation_of(step))
    has_answer = any(block.role == "assistant" for block in backwards)
    return next((block for block in backwards if block.is_request), None) if has_answer else None


def is_quoted(block: Block, texts: Iterable[str]) -> bool:
    """Whether one of the texts holds all that the block says."""
    quote = _words_of(block)
    return len(quote) >= _SHORTEST_QUOTE and any(quote in text for text in texts)


def _words_of(block: Block) -> str:
    return _LABEL.sub("", block.text).strip()
