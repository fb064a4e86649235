"""The calls of one run read into blocks, each piece once."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, starmap

from ctxtrace.model import SETUP, Block, Call, Json, Parameters, Piece, Prefix, Reply, Run, Source
from ctxtrace.names import plain_name
from ctxtrace.pieces.rebuild import fields_of
from ctxtrace.pieces.slots import SLOT_OF
from ctxtrace.providers import blocks
from ctxtrace.providers.openai_responses import can_be_continued
from ctxtrace.providers.read import (
    read_output_schema,
    read_parameters,
    read_prompt,
    read_reply,
    read_system,
    read_tool,
    read_turn,
)
from ctxtrace.sections import named_parts
from ctxtrace.sections.passages import passages_of
from ctxtrace.sections.scratchpad import calls_in
from ctxtrace.sections.split import Span, spans_of, turns_of, with_ends
from ctxtrace.sections.tags import TagFinder

_Place = tuple[bool, str, bool]
"""All that a piece's reading depends on: whether in named parts, the field, and whether a part asks."""
_REACH = 400
"""How many blocks back a result's call is looked for."""
_SPOKEN = (Source.SYSTEM, Source.USER, Source.HISTORY)
_UNTAGGED = (Source.TOOLS, Source.TOOL_CALLS, Source.REASONING)


class ContextReader:
    def __init__(self, run: Run) -> None:
        self.tags = TagFinder(run.tags)
        self._message_sources = run.message_sources
        self._threads: dict[int, tuple[int, list[Block]]] = {}
        self._read: dict[tuple[_Place, Piece], list[Block]] = {}
        self._last: dict[_Place, tuple[Sequence[Piece], list[Block]]] = {}
        self._linked: dict[tuple[Block, Block | None], list[Block]] = {}
        self._calls_by_id: dict[str, Block] = {}
        self._held_by_server: dict[str, list[Block]] = {}

    def read(self, call: Call) -> tuple[Sequence[Block], Reply, Parameters]:
        parameters = read_parameters(call)
        if isinstance(call.pieces, Prefix):
            return self._thread(call, id(call.pieces.items)), self._reply(call), parameters
        named = call.shape == "parts"
        has_request = named and any(
            count != 0 and named_parts.asks(part) for part, count in call.fields.items()
        )
        setup: list[Block] = []
        turns: list[Block] = []
        for field, pieces in fields_of(call):
            found = self._field((named, field, has_request), pieces)
            (turns if named or SLOT_OF.get(field) == "messages" else setup).extend(found)
        reply = self._reply(call)
        held = parameters.previous_reply or parameters.conversation or parameters.cached_content
        if held:
            what = blocks.withheld(Source.HISTORY, "history held by the server")
            turns = (self._held_by_server.get(held) or [_set_key(what[0])]) + turns
        if reply.id and can_be_continued(reply.id):
            self._held_by_server[reply.id] = turns + reply.blocks
        if held and parameters.conversation:
            self._held_by_server[held] = turns + reply.blocks
        return setup + turns, reply, parameters

    def _reply(self, call: Call) -> Reply:
        reply = read_reply(call.outcome)
        reply.blocks = [  # cut as it will be in the next context, so that it is known again there
            cut
            for block in reply.blocks
            for cut in (self._cut(block) if calls_in(block.text) else [_set_key(block)])
        ]
        for block in reply.blocks:
            if block.source is Source.TOOL_CALLS and block.call_id:
                self._calls_by_id[block.call_id] = block
        if reply.blocks:
            reply.blocks[0].opens = True
        return reply

    def _thread(self, call: Call, thread: int) -> Prefix[Block]:
        """Calls that share a growing list of pieces share a growing list of blocks."""
        done, found = self._threads.get(thread, (0, []))
        for field, pieces in [("messages", call.pieces[done:])] if done else fields_of(call):
            self._extend(found, (False, field, False), pieces)
        self._threads[thread] = len(call.pieces), found
        return Prefix(found)

    def _field(self, place: _Place, pieces: Sequence[Piece]) -> list[Block]:
        last, found = self._last.get(place, ((), []))
        done = len(last) if pieces[: len(last)] == last else 0
        found = found[:] if done else []
        self._extend(found, place, pieces[done:])
        self._last[place] = pieces, found
        return found

    def _extend(self, found: list[Block], place: _Place, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            if (own := self._read.get((place, piece))) is None:
                own = self._read[place, piece] = self._piece(place, piece)
            for block in own:
                if block.key:
                    found.append(block)
                else:
                    found += self._link(block, found)

    def _piece(self, place: _Place, piece: Piece) -> list[Block]:
        """Its blocks. A tool result has no key yet, since that depends on the call that it follows."""
        found = (
            _read_value(place, piece.value)
            if not piece.missing
            else blocks.withheld(Source.OTHER, "not in the file")
        )
        if found:
            found[0].opens = True
        for block in found:
            block.piece, block.unstored = piece, piece.unstored
        self._calls_by_id.update(
            (block.call_id, block) for block in found if block.source is Source.TOOL_CALLS
        )
        for block in found if self._message_sources else ():
            if block.source in _SPOKEN and (mark := self._message_sources.get(block.text.strip())):
                block.source, block.name = mark
                block.role = "tool" if block.source is Source.TOOL_RESULTS else block.role
        return [cut for block in found for cut in ([block] if _awaits_call(block) else self._cut(block))]

    def _link(self, result: Block, before: list[Block]) -> list[Block]:
        call = _call_answered(result, before) or (
            self._calls_by_id.get(result.call_id) if result.call_id else None
        )
        if (result, call) not in self._linked:
            name = call.name if call else result.name or "tool result"
            self._linked[result, call] = list(self._cut(replace(result, call=call, name=name)))
        return self._linked[result, call]

    def _cut(self, block: Block) -> Iterator[Block]:
        if block.opaque or block.unstored or block.source in _UNTAGGED:
            yield _set_key(block)
            return
        whole = [Span(0, None, block.name)]
        spans = self.tags.overlay(block.text, _spans(block) or whole)
        for span, end in with_ends(spans, block.text):
            cut = block if spans == whole else _respan(block, span, end)
            if cut.source is Source.HISTORY and not cut.role:
                yield from starmap(_set_key, turns_of(cut))
            elif cut.source is Source.RETRIEVAL and not span.tagged and cut.data is None:
                yield from starmap(_set_key, passages_of(cut))
            else:  # the gap before the next section is not part of what this one says
                yield _set_key(cut, cut.text.rstrip() if len(spans) > 1 else None)


def _spans(block: Block) -> list[Span]:
    """A part's name outranks the headings in it, unless the name says little."""
    if block.role:
        return spans_of(block) if block.source in _SPOKEN else []
    is_vague = block.source is Source.OTHER or plain_name(block.part) == "context"
    spans = spans_of(block) if block.part and is_vague and block.data is None else []
    return spans if spans and (block.source is Source.OTHER or spans[0].source) else []


def _read_value(place: _Place, value: Json) -> list[Block]:
    named, field, has_request = place
    if named:
        return named_parts.read_part(field, value, has_request)
    match SLOT_OF.get(field):
        case "tools":
            return read_tool(value)
        case "schema":
            return read_output_schema(value)
        case "system":
            return read_system(value)
    return read_prompt(value) if field == "prompt" else read_turn(value, "user")


def _respan(block: Block, span: Span, end: int) -> Block:
    source, role = span.source or block.source, block.role
    if span.source is Source.USER:
        source, role = (block.source if block.is_request else Source.USER), "user"
    elif span.source is Source.HISTORY or span.role:
        role = span.role
    opens = block.opens and not span.start
    return block.cut(
        span.start, end, source=source, name=span.name, role=role, opens=opens, data=None, whole=block
    )


def _awaits_call(block: Block) -> bool:
    return block.source is Source.TOOL_RESULTS and not (block.opaque or block.part)


def _call_answered(result: Block, before: list[Block]) -> Block | None:
    """The nearest call with its id; without ids, the calls of its name are answered in order."""
    if result.call_id:
        same_id = (block for block in islice(reversed(before), _REACH) if block.call_id == result.call_id)
        return next((block for block in same_id if block.source is Source.TOOL_CALLS), None)
    calls: list[Block] = []
    answered = 0
    for block in islice(reversed(before), _REACH):
        if block.source is Source.TOOL_CALLS:
            calls += [block] if result.name in ("", block.name) else []
        elif calls or block.source in SETUP or block.is_request:
            break
        elif block.call and result.name in ("", block.name) and (not block.whole or block.opens):
            answered += 1
    return calls[-1 - answered] if answered < len(calls) else None


def _set_key(block: Block, words: str | None = None) -> Block:
    if block.data is not None:
        words = json.dumps(block.data, sort_keys=True)
    title = block.name if block.part and block.source is Source.RETRIEVAL and block.name != block.part else ""
    block.key = hash((block.kind, block.text if words is None else words, title, block.failed)) or 1
    return block
