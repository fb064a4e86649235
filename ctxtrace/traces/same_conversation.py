"""Whether one call carries on the conversation of an earlier one, judged by what the two hold.

The latest request is often dressed up, and history keeps it bare:

    earlier   user: "Context: ... Question: Where is order 42?"       reply: "In Leeds."
    later     user: "Where is order 42?"   assistant: "In Leeds."     user: "When will it come?"

So texts are compared by their words, and one may hold the other. Only the newest exchange in the
history counts, since a window or a summary may have removed those before it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ctxtrace.model import TURNS, Block, Call, Parameters, Reply, Run, Source
from ctxtrace.sections.reader import ContextReader
from ctxtrace.sections.split import turns_of

TELLING_WORDS = 5
"""A reply of so many words is not met again by chance, as "OK" is. A Chinese character counts as a word."""
LONGEST_LABEL = 40
"""Characters between a request and its reply in a pasted history, such as "Bot:"."""

_WORD = re.compile(r"[a-z\d]+|[^\W_]")
_CLOCK = re.compile(r"(?:\d{4}-\d\d-\d\d[t ])?\d\d:\d\d(?::\d\d(?:\.\d+)?)?")
_SPEAKER = re.compile(r"\A\s*(?:user|human|customer|assistant|ai|agent|用户|用戶|客户|助手|客服)[:：]")


@dataclass(frozen=True, slots=True)
class Message:
    """What a user sent in one turn."""

    request: str = ""
    whole: str = ""
    """With the passages and instructions round the request."""

    def matches(self, other: "Message") -> bool:
        return _holds(self.whole, other.request) or _holds(other.whole, self.request)


@dataclass(frozen=True, slots=True)
class Gist:
    """What a call says of its place in a conversation. Texts are reduced to words, and empty if absent."""

    prompt: str
    latest: Message
    before_latest: str
    """The request of the turn before the latest."""
    reply: str
    reply_id: str | None
    answer: str
    """The last thing that the assistant says in the context."""
    answered: Message
    """What that answers. It is `latest` too, in the middle of a turn that calls tools."""
    before_answered: str
    recalled: str
    """Summaries, and history that is not laid out in turns."""
    shown: tuple[str, ...]
    """All but the tools and the earlier turns."""
    history: int | None
    """Equal for calls that have the same history."""
    previous_response: str | None
    conversation: str | None
    unstored: bool


class GistReader:
    """Reads the calls that one process wrote."""

    def __init__(self, part: Run) -> None:
        self._reader = ContextReader(part)
        self._words: dict[Block, str] = {}

    def read(self, call: Call) -> list[Gist]:
        """One gist, or two if the user's message holds a transcript, which may or may not be the history."""
        context, reply, parameters = self._reader.read(call)
        blocks = [block for block in context if block.source not in (Source.TOOLS, Source.REASONING)]
        if call.shape == "parts":  # the request may be named before the history
            blocks.sort(key=lambda block: block.source is Source.USER and bool(block.part))
        unpacked = _unpacked(blocks)
        readings = [blocks] if unpacked == blocks else [unpacked, blocks]
        return [self._gist(parameters, reading, reply) for reading in readings]

    def _gist(self, parameters: Parameters, blocks: list[Block], reply: Reply) -> Gist:
        start = end = _end_of_answers(blocks)
        while start and blocks[start - 1].role == "assistant":
            start -= 1
        latest, before_latest = self._last_message(blocks)
        answered, before_answered = self._last_message(blocks[:start])
        recalled = self._text(filter(_is_recalled, blocks))
        previous_response = parameters.previous_reply
        answer = self._text(blocks[start:end])
        answers = sum(block.role == "assistant" for block in blocks)
        history = answers, before_answered, answered.request, answer, recalled, previous_response
        around = (block for block in blocks if block.source not in TURNS)
        return Gist(
            prompt=self._text(block for block in blocks if block.source is Source.SYSTEM),
            latest=latest,
            before_latest=before_latest,
            reply=self._text(block for block in reply.blocks if block.source is not Source.REASONING),
            reply_id=reply.id,
            answer=answer,
            answered=answered,
            before_answered=before_answered,
            recalled=recalled,
            shown=(self._text(around), recalled, latest.whole),
            history=hash(history) if answer or recalled or previous_response else None,
            previous_response=previous_response,
            conversation=parameters.conversation,
            unstored=any(block.unstored for block in blocks),
        )

    def _last_message(self, blocks: Sequence[Block]) -> tuple[Message, str]:
        """The user's last message, and the request of the turn before it."""
        own: list[Block] = []
        rest = reversed(blocks)
        for block in rest:
            if block.role == "user":
                own.append(block)
            elif own and block.role == "assistant":
                break
        request = [block for block in own if block.is_request][:1] or own[:1]
        before = next(([block] for block in rest if block.is_request), [])
        return Message(self._text(request), self._text(reversed(own))), self._text(before)

    def _text(self, blocks: Iterable[Block]) -> str:
        texts = []
        for block in blocks:
            if block not in self._words:
                self._words[block] = _words_of(block)
            texts.append(self._words[block])
        return "".join(texts)


def carries_on(later: Gist, earlier: Gist) -> bool:
    """Whether the later call's history ends with the earlier call's exchange."""
    if later.history is None or later.history == earlier.history:
        return False
    if later.previous_response:
        return later.previous_response == earlier.reply_id or not (earlier.reply_id or earlier.reply)
    if _holds(later.recalled, earlier.latest.request):
        return True
    if not later.answer:
        return False
    if later.answered.matches(earlier.latest):
        return True
    # The request was rewritten, or there is only a hash of it.
    is_next_turn = later.before_answered == earlier.before_latest
    if holds_reply(later, earlier):
        return is_next_turn or _is_telling(earlier.reply)
    return is_next_turn and earlier.unstored and not earlier.reply and later.prompt == earlier.prompt


def holds_reply(later: Gist, earlier: Gist) -> bool:
    """Whether the later call's history ends with the earlier call's reply, perhaps trimmed or added to."""
    if later.previous_response:
        return later.previous_response == earlier.reply_id
    return _holds(later.answer, earlier.reply) or _holds(earlier.reply, later.answer)


def quotes_reply(later: Gist, earlier: Gist) -> bool:
    """Whether the earlier reply stands in the later call as a summary, or in a pasted history."""
    request, reply = earlier.latest.request, earlier.reply
    if not shows(later, reply) or shows(earlier, reply):
        return False
    if _is_telling(reply) and reply in later.recalled:
        return True
    return any(_holds_exchange(text, request, reply) for text in later.shown)


def opens_turn_of(later: Gist, earlier: Gist) -> bool:
    """Whether the earlier call is a router or a rewriter for the later one, and so knows its history."""
    if later.prompt == earlier.prompt or holds_reply(later, earlier):
        return False
    # After "go on" twice, the request fits the turn before as well, but that turn had a history.
    is_new_turn = later.latest != later.answered or (earlier.history is None and bool(later.before_answered))
    knows_request = is_new_turn and later.latest.matches(earlier.latest)
    return knows_request or _holds_exchange(earlier.latest.whole, later.answered.request, later.answer)


def shows(gist: Gist, text: str) -> bool:
    return any(_holds(shown, text) for shown in gist.shown)


def _holds(text: str, part: str) -> bool:
    return bool(part) and part in text


def _holds_exchange(text: str, request: str, reply: str) -> bool:
    """Whether the text has the request and, just after it, the reply."""
    after_request = text.split(request)[1:] if request else []
    return any(_holds(rest[: LONGEST_LABEL + len(reply)], reply) for rest in after_request)


def _is_telling(text: str) -> bool:
    return text.count(" ") >= 2 * TELLING_WORDS


def _words_of(block: Block) -> str:
    """Each word between two spaces of its own, so that "no" is not found in "know"."""
    text = block.text.casefold()
    words = _WORD.findall(_CLOCK.sub(" ", _SPEAKER.sub("", text))) or text.split()
    return f" {'  '.join(words)} " if words else ""


def _unpacked(blocks: list[Block]) -> list[Block]:
    """With any "User: ... Assistant: ..." in the latest message laid out as turns."""
    start = _end_of_answers(blocks)
    unpacked = blocks[:start]
    for block in blocks[start:]:
        turns = turns_of(block) if block.role == "user" else []
        if any(turn.role == "assistant" and words for turn, words in turns):
            unpacked += [replace(turn, source=Source.HISTORY, text=words) for turn, words in turns if words]
        else:
            unpacked.append(block)
    return unpacked


def _end_of_answers(blocks: list[Block]) -> int:
    return next((at + 1 for at in reversed(range(len(blocks))) if blocks[at].role == "assistant"), 0)


def _is_recalled(block: Block) -> bool:
    return not block.opaque and (
        block.source is Source.SUMMARY or (block.source is Source.HISTORY and not block.role)
    )
