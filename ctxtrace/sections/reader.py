"""Reads the calls of one run into blocks. Each piece is read once, and its blocks are shared by all calls."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, starmap

from ctxtrace import settings
from ctxtrace.model import SETUP, Block, Call, Json, Parameters, Piece, Prefix, Reply, Run, Source
from ctxtrace.names import plain_name
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.providers.blocks import withheld
from ctxtrace.providers.formats.anthropic import is_attribution
from ctxtrace.providers.formats.openai_responses import read_reasoning_mode
from ctxtrace.providers.read import (
    model_of,
    read_field,
    read_output_schema,
    read_parameters,
    read_prompt,
    read_reply,
    read_system,
    read_tool,
    read_turn,
)
from ctxtrace.providers.streams import reply_body
from ctxtrace.sections import named_parts
from ctxtrace.sections.deferred_tools import DeferredTools
from ctxtrace.sections.held_history import HeldHistory, Setup
from ctxtrace.sections.passages import passages_of
from ctxtrace.sections.recut import SLOT_OF, recut
from ctxtrace.sections.scratchpad import calls_in
from ctxtrace.sections.server_edits import Context, ServerEdits
from ctxtrace.sections.split import Span, spans_of, turns_of, with_ends
from ctxtrace.sections.tags import TagFinder
from ctxtrace.sections.tool_sources import ToolSources

_Place = tuple[bool, str, bool]
"""What decides how a piece is read: whether the call has named parts, the name of the piece's field or part,
and whether some part holds the latest request."""
_CALL_WITHIN = 400
"""How many blocks back a result's call is looked for."""
_MESSAGE_SOURCES = (Source.SYSTEM, Source.USER, Source.HISTORY)
"""The sources of a message's ordinary text, which may turn out to hold other sources."""
_NEVER_CUT = (Source.TOOLS, Source.TOOL_CALLS, Source.REASONING)


class ContextReader:
    """Turns the calls of one run into blocks. Give it the calls in order, since later ones refer back."""

    def __init__(self, run: Run) -> None:
        recut(run.calls)
        self.tags = TagFinder(run.tags)
        self.edits = ServerEdits()
        self._deferred = DeferredTools()
        self._tools = ToolSources(settings.current().tool_sources or {})
        self._parameters = {call: read_parameters(call) for call in run.calls}
        self._held = HeldHistory(self._parameters.values())
        self._message_sources = run.message_sources
        self._by_piece: dict[tuple[_Place, Piece], list[Block]] = {}
        self._by_shared_list: dict[int, tuple[int, list[Block]]] = {}
        """By the `id` of a growing list of pieces: how many of them have been read, and their blocks."""
        self._last_in_place: dict[_Place, tuple[Sequence[Piece], list[Block]]] = {}
        """The pieces that each field last had, and their blocks."""
        self._linked: dict[tuple[Block, Block | None], list[Block]] = {}
        """The finished blocks of a tool result, by that result and the call that it answers."""
        self._calls_by_id: dict[str, Block] = {}

    def read(self, call: Call) -> Context:
        """A call's context as blocks, with the history that the server holds and without `edits` applied."""
        parameters = self._parameters[call]
        setup: Setup = {}
        turns: list[Block] = []
        if isinstance(call.pieces, Prefix):
            shared = self._read_shared_list(call, id(call.pieces.items))
            reply, body = self._read_reply(call, parameters)
            return Context(shared, reply, parameters, body)
        is_named = call.shape == "parts"
        # The tools come first, since their descriptions decide what their results count as.
        places = sorted(_places_of(call), key=lambda pair: SLOT_OF.get(pair[0][1]) != "tools")
        read = {place[1]: self._read_field(place, pieces) for place, pieces in places}
        for field in call.fields:
            blocks = read[field]
            if (
                field == "system"
                and blocks
                and is_attribution(blocks[0])
                and "claude" in (model_of(call) or "")
            ):
                blocks = blocks[1:]
            slot = "messages" if is_named else SLOT_OF.get(field, field)
            (turns if slot == "messages" else setup.setdefault(slot, [])).extend(blocks)
        reply, body = self._read_reply(call, parameters)
        setup, turns = self._held.fill_in(setup, turns, parameters, reply)
        first = list(chain.from_iterable(setup.values()))
        return Context(first + turns, reply, parameters, body, len(first))

    def latest_request(self, call: Call) -> Block | None:
        """The last block of a call in which the user says something. No piece before that is read."""
        for place, pieces in reversed(_places_of(call)):
            for piece in reversed(pieces):
                for block in reversed(list(self._read_piece(place, piece))):
                    if block.source is Source.USER and not (block.opaque or block.unstored):
                        return block
        return None

    def _read_reply(self, call: Call, parameters: Parameters) -> tuple[Reply, Json]:
        """A call's reply and its body. Tool calls written as text are cut out, as in the next context."""
        reply = read_reply(call.outcome)
        body = reply_body(call)
        uncut, reply.blocks = reply.blocks, []
        for block in uncut:
            reply.blocks += self._cut(block) if _has_text_calls(block) else [_set_key(block)]
        for block in reply.blocks:
            if block.source is Source.TOOL_CALLS and block.call_id:
                self._calls_by_id[block.call_id] = block
        if reply.blocks:
            reply.blocks[0].opens = True
        self.edits.note_reply(reply, body, parameters)
        read_reasoning_mode(body, parameters)
        return reply, body

    def _read_shared_list(self, call: Call, list_id: int) -> Prefix[Block]:
        """The blocks of a call that shares a growing list of pieces with others, as a shared list too."""
        done, blocks = self._by_shared_list.get(list_id, (0, []))
        unread = [("messages", call.pieces[done:])] if done else fields_of(call)
        for field, pieces in unread:
            self._extend(blocks, (False, field, False), pieces)
        self._by_shared_list[list_id] = len(call.pieces), blocks
        return Prefix(blocks)

    def _read_field(self, place: _Place, pieces: Sequence[Piece]) -> list[Block]:
        """The blocks of one field of a call. If the field has only grown, just the new pieces are read."""
        last_pieces, last_blocks = self._last_in_place.get(place, ((), []))
        done = len(last_pieces) if pieces[: len(last_pieces)] == last_pieces else 0
        blocks = last_blocks[:] if done else []
        self._extend(blocks, place, pieces[done:])
        self._last_in_place[place] = pieces, blocks
        return blocks

    def _extend(self, context: list[Block], place: _Place, pieces: Sequence[Piece]) -> None:
        """Appends the blocks of the pieces to `context`, and links each tool result to its call."""
        for piece in pieces:
            if (blocks := self._by_piece.get((place, piece))) is None:
                blocks = self._by_piece[place, piece] = list(self._read_piece(place, piece))
                for definition in self._deferred.note_piece(piece, blocks):
                    _set_key(definition)
            for block in blocks:
                if block.key:
                    context.append(block)
                else:
                    context += self._link(block, context)
            if piece in self._deferred.names_in:
                self._deferred.load(piece, context)

    def _read_piece(self, place: _Place, piece: Piece) -> Iterator[Block]:
        """Yields a piece's blocks. A tool result is left uncut and without a key, for `_link`."""
        blocks = (
            withheld(Source.OTHER, "not in the file") if piece.missing else _read_value(place, piece.value)
        )
        if blocks:
            blocks[0].opens = True
        is_named = place[0]
        if not is_named:
            self.edits.note_piece(piece, blocks)
        for block in blocks:
            block.piece, block.unstored = piece, piece.unstored
            self._tools.note(block)
            is_from_server = block.source is Source.SUMMARY and not is_named
            if block.source is Source.TOOL_CALLS:
                self._calls_by_id[block.call_id] = block
            elif block.source in _MESSAGE_SOURCES and block.text.strip() in self._message_sources:
                block.source, block.name = self._message_sources[block.text.strip()]
                block.role = "tool" if block.source is Source.TOOL_RESULTS else block.role
            needs_call = block.source is Source.TOOL_RESULTS and not (block.opaque or block.part)
            if needs_call:
                yield block
            elif is_from_server:  # left whole, as it is in the reply that brought it
                yield _set_key(block)
            else:
                yield from self._cut(block)

    def _link(self, result: Block, before: list[Block]) -> list[Block]:
        """The blocks of a tool result, once it is linked to its call, named after that, and cut."""
        call = _call_answered(result, before)
        if not call and result.call_id:
            call = self._calls_by_id.get(result.call_id)
        if (result, call) not in self._linked:
            name = call.name if call else result.name or "tool result"
            self._linked[result, call] = list(self._cut_result(replace(result, call=call, name=name)))
        return self._linked[result, call]

    def _cut_result(self, result: Block) -> Iterator[Block]:
        """Cuts a tool's result. A retriever's becomes passages, whose `as_given` is still the result.

        One that is empty or flagged as an error holds no passage, and the application's own tags come first.
        """
        blocks = list(self._cut(result))
        source = self._tools.of(result.name)
        if source is Source.TOOL_RESULTS or blocks != [result] or result.failed or not result.text.strip():
            yield from blocks
            return
        counted = replace(result, source=source, whole=result)
        is_json = result.data is not None or result.text.lstrip().startswith(("{", "[{", '["'))
        if source is Source.RETRIEVAL and not (is_json or result.unstored):
            yield from starmap(_set_key, passages_of(counted))
        else:
            yield _set_key(counted)

    def _cut(self, block: Block) -> Iterator[Block]:
        """Cuts a block at its headings and tags, and then into turns or passages. Each part gets its key."""
        if block.opaque or block.unstored or block.source in _NEVER_CUT:
            yield _set_key(block)
            return
        uncut = [Span(0, None, block.name)]
        spans = self.tags.overlay(block.text, _heading_spans(block) or uncut)
        for span, end in with_ends(spans, block.text):
            cut = block if spans == uncut else _block_of_span(block, span, end)
            if cut.source is Source.HISTORY and not cut.role:
                yield from starmap(_set_key, turns_of(cut))
            elif cut.source is Source.RETRIEVAL and not span.tagged and cut.data is None:
                yield from starmap(_set_key, passages_of(cut))
            else:  # whitespace before the next block does not count in a comparison
                yield _set_key(cut, cut.text.rstrip() if len(spans) > 1 else None)


def _places_of(call: Call) -> list[tuple[_Place, Sequence[Piece]]]:
    """The pieces of each of a call's fields, with what decides how they are read."""
    is_named = call.shape == "parts"
    has_request = is_named and any(
        count != 0 and named_parts.holds_request(part) for part, count in call.fields.items()
    )
    return [((is_named, field, has_request), pieces) for field, pieces in fields_of(call)]


def _has_text_calls(block: Block) -> bool:
    return block.source is not Source.SUMMARY and bool(calls_in(block.text))


def _heading_spans(block: Block) -> list[Span]:
    """The spans that a block's headings cut it into. Empty if headings do not apply to it.

    They apply in the text of a message. A named part without a role goes by its name instead, unless that
    name is unknown, or is "context" and the text starts with a heading that names a source.
    """
    if block.role:
        return spans_of(block) if block.source in _MESSAGE_SOURCES else []
    is_vague = block.source is Source.OTHER or plain_name(block.part) == "context"
    spans = spans_of(block) if block.part and is_vague and block.data is None else []
    return spans if spans and (block.source is Source.OTHER or spans[0].source) else []


def _read_value(place: _Place, value: Json) -> list[Block]:
    """Reads a piece's JSON into uncut blocks, with the reader that suits its field or part."""
    is_named, field, has_request = place
    if is_named:
        return named_parts.read_part(field, value, has_request)
    if (found := read_field(field, value)) is not None:
        return found
    match SLOT_OF.get(field):
        case "tools":
            return read_tool(value)
        case "schema":
            return read_output_schema(value)
        case "system":
            return read_system(value)
    return read_prompt(value) if field == "prompt" else read_turn(value, "user")


def _block_of_span(block: Block, span: Span, end: int) -> Block:
    """Cuts one span out of a block, as a new block with the span's source, name and role."""
    source, role = span.source or block.source, block.role
    if span.source is Source.USER:  # a question in a request that is already history stays history
        source, role = (block.source if block.is_request else Source.USER), "user"
    elif span.source is Source.HISTORY or span.role:
        role = span.role
    opens = block.opens and not span.start
    return block.cut(
        span.start, end, source=source, name=span.name, role=role, opens=opens, data=None, whole=block
    )


def _call_answered(result: Block, before: list[Block]) -> Block | None:
    """The call that a result answers, among the blocks before it. None if there is none.

    That is the nearest call with the result's id. Without ids, results answer the latest batch of calls in
    order: the second `search` result goes with the second `search` call.
    """
    recent = islice(reversed(before), _CALL_WITHIN)
    if result.call_id:
        same_id = (block for block in recent if block.call_id == result.call_id)
        return next((block for block in same_id if block.source is Source.TOOL_CALLS), None)
    calls: list[Block] = []
    answered: set[Block] = set()
    for block in recent:
        is_same_tool = result.name in ("", block.name)
        if block.source is Source.TOOL_CALLS:
            if is_same_tool:
                calls.append(block)
        elif calls or block.source in SETUP or block.is_request:
            break
        elif block.call and is_same_tool:
            answered.add(block.as_given)  # a cut result counts once
    return calls[-1 - len(answered)] if len(answered) < len(calls) else None


def _set_key(block: Block, words: str | None = None) -> Block:
    """Sets the key by which a block is compared, and returns the block. The key is never 0, which is "unset".

    The key goes by the block's JSON if it has any, else by `words` if given, else by its text.
    """
    if block.data is not None:
        words = json.dumps(block.data, sort_keys=True)
    title = block.name if block.part and block.source is Source.RETRIEVAL and block.name != block.part else ""
    block.key = hash((block.kind, block.text if words is None else words, title, block.failed)) or 1
    return block
