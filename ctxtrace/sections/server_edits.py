"""Turns the context that a client sent into the one that the model read, where the server edits it.

    sent   system, A, a, B, summary, b, C       the client only appends
    read   system, summary, b, C                the server drops all that stands before its summary

A server may also clear old tool results and thinking, refuse a thinking block, or hide a system message.
docs/sources.md lists the cases. A run with none of them costs nothing here for each block.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ctxtrace.model import Block, Call, Json, Parameters, Piece, Reply, Source
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.providers.formats.anthropic.edits import is_fleeting, read_edits
from ctxtrace.providers.formats.openai_responses import sealed_summaries
from ctxtrace.sections.clearing import Clearer


class Context(NamedTuple):
    """One call's blocks, before the server's edits, with its reply and its parameters."""

    blocks: Sequence[Block]
    reply: Reply
    parameters: Parameters
    body: Json
    """The reply as it came, with a stream's chunks joined."""
    setup_count: int = 0
    """How many of the blocks are known to stand before the conversation."""


class ServerEdits:
    """Applies the server's edits to the calls of one run. Show it each piece and reply as that is read."""

    def __init__(self) -> None:
        self._clearer = Clearer()
        self._has_fleeting = False
        self._replacing: set[Block] = set()
        """The summaries that are known to replace all the turns before them."""
        self._sealed: dict[Block, str] = {}
        """The encrypted summaries in requests, each with its encrypted text."""
        self._made_in_turn: dict[str, bool] = {}
        """For each encrypted text in a reply: whether the server chose to compact, or was called to."""

    def note_piece(self, piece: Piece, blocks: list[Block]) -> None:
        """Notes the summaries and the fleeting messages among the uncut blocks of a request's piece."""
        seal = next(iter(sealed_summaries([piece.value])), None)
        for block in blocks:
            if block.source is Source.SUMMARY and not block.withheld:
                self._replacing.add(block)
            elif block.source is Source.SUMMARY and seal is not None:
                self._sealed[block] = seal
            elif block.source is Source.SYSTEM and is_fleeting(piece.value):
                block.fleeting = self._has_fleeting = True

    def note_reply(self, reply: Reply, body: Json, parameters: Parameters) -> None:
        """Notes the summaries in a reply. One with a user's message is a whole compacted history."""
        summaries = [block for block in reply.blocks if block.source is Source.SUMMARY]
        if not summaries:
            return
        is_history = any(block.is_request for block in reply.blocks)
        if not is_history:
            self._replacing.update(summaries)
        came_with_answer = not is_history and any(map(_is_answer, reply.blocks))
        self._made_in_turn |= dict.fromkeys(sealed_summaries(body), parameters.compacts or came_with_answer)

    def apply(self, call: Call, context: Context) -> tuple[Sequence[Block], Sequence[Block]]:
        """The blocks that the model read, and those that a summary replaced during this very call."""
        blocks = self._from_last_summary(context)
        if self._has_fleeting:
            blocks = _without_expired(blocks)
        if edits := read_edits(call.frame, context.body):
            context.reply.dropped_reasoning = edits.reasons
            blocks = self._clearer.apply(_without_parts(blocks, call, edits.dropped), edits)
        if summary := self._summary_answered_from(context.reply):
            return [*_setup_in(blocks, context.setup_count), summary], blocks
        return blocks, ()

    def _summary_answered_from(self, reply: Reply) -> Block | None:
        """The last summary in a reply that some of the answer follows.

        One that ends the reply was made after the answer, or in place of one, and counts from the next call.
        """
        has_answer = False
        for block in reversed(reply.blocks):
            if has_answer and block in self._replacing:
                return block
            has_answer = has_answer or _is_answer(block)
        return None

    def _from_last_summary(self, context: Context) -> Sequence[Block]:
        """The blocks without the turns that stand before the server's last summary."""
        blocks = context.blocks
        may_drop_sealed = context.parameters.compacts or any(self._made_in_turn.values())
        if self._replacing or (self._sealed and may_drop_sealed):
            for at in reversed(range(len(blocks))):
                if blocks[at].source is Source.SUMMARY and self._replaces_turns(context, at):
                    setup = _setup_in(blocks[:at], context.setup_count)
                    return blocks if len(setup) == at else [*setup, *blocks[at:]]
        return blocks

    def _replaces_turns(self, context: Context, at: int) -> bool:
        """Whether the summary at this index replaces the turns before it.

        OpenAI's `/responses/compact` returns its summary after the messages that it keeps, and the model
        reads them all. So an encrypted summary goes by the call that made it. If that is not on record, it
        replaces the turns if the request lets the server compact, and a reply stands before it.
        """
        summary = context.blocks[at]
        if summary not in self._sealed:
            return summary in self._replacing
        if self._sealed[summary] in self._made_in_turn:
            return self._made_in_turn[self._sealed[summary]]
        return context.parameters.compacts and any(block.role == "assistant" for block in context.blocks[:at])


def _is_answer(block: Block) -> bool:
    """Whether a block of a reply is the model's own, and not part of a summary."""
    return block.source not in (Source.SUMMARY, Source.TOOLS)


def _setup_in(blocks: Sequence[Block], known_count: int) -> list[Block]:
    """The blocks that outlast a compaction: all before the conversation starts, and tools added later."""
    start = known_count
    for block in blocks[known_count:]:
        is_prompt = block.role == "system" or (block.withheld and block.source is Source.SYSTEM)
        starts_message = block.opens or not block.piece
        if starts_message and not (is_prompt or block.source is Source.TOOLS):
            break
        start += 1
    return [*blocks[:start], *(block for block in blocks[start:] if block.source is Source.TOOLS)]


def _without_expired(blocks: Sequence[Block]) -> Sequence[Block]:
    """The blocks without the fleeting ones that a user message follows. Tool results are a user message."""
    for at in reversed(range(len(blocks))):
        if blocks[at].role in ("user", "tool") and not (blocks[at].fleeting or blocks[at].served):
            shown = [block for block in blocks[:at] if not block.fleeting]
            return blocks if len(shown) == at else [*shown, *blocks[at:]]
    return blocks


def _without_parts(blocks: Sequence[Block], call: Call, places: list[tuple[int, int]]) -> Sequence[Block]:
    """The blocks without those at these places, each the index of a message and of a part in that."""
    if not places:
        return blocks
    messages = dict(fields_of(call)).get("messages", ())
    gone = {(messages[message], (part,)) for message, part in places if message < len(messages)}
    return [block for block in blocks if (block.piece, block.path[1:2]) not in gone]
