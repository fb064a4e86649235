"""Turns a recorded step into requests: as it was, or with sections left out, changed, moved or added."""

from collections.abc import Sequence

from ctxtrace.analysis.bound_thinking import binds_thinking
from ctxtrace.client.address import has_address
from ctxtrace.client.layout import Layout
from ctxtrace.client.notes import Omission, notes_on
from ctxtrace.client.pairs import paired
from ctxtrace.client.places import Kind, Place, Places, is_tool
from ctxtrace.client.tools import Toolbox
from ctxtrace.client.turns import draft_of
from ctxtrace.client.units import Part, Unit, image_in, units_of
from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.model import Block, Json, Lack, Source, Step
from ctxtrace.pieces.rebuild import request_of
from ctxtrace.providers.tool_schemas import OUTPUT_SCHEMA, is_definition
from ctxtrace.providers.writing import sampling_in, writer_for_model, writer_for_request
from ctxtrace.providers.writing.writer import Writer
from ctxtrace.values.text import as_json

__all__ = ["Original", "Part"]


class Original:
    """A recorded step that is ready to be sent again, to its own model or to another.

    Raises CtxtraceError if the trace holds no text, names no model, or is in a format that cannot be sent.
    """

    def __init__(self, step: Step, model: str | None = None, may_change_format: bool = False) -> None:
        """With `may_change_format`, another provider's model gets that provider's format.

        Leave it off if the user gave an address, since that may be a gateway which takes the recorded one.
        """
        self.step = step
        self.ref = f"{step.trace.id}@{step.number}"
        if any(block.unstored for block in step.blocks):
            raise CtxtraceError(f"{self.ref} was recorded with content = false, so it has no text to send.")
        self.model = model or step.model or step.answer.model or ""
        if not self.model:
            raise CtxtraceError(f"{self.ref} does not name its model. Give one with --model.")
        self.writer, self.is_native = _writer_for(
            step, self.model, may_change_format and self.model != step.model
        )
        self._keeps_signed = self.model == (step.model or self.model) and not binds_thinking(self.model)
        self._places = Places(self.writer, self.is_native)
        self._toolbox = Toolbox(self.writer, self.is_native)
        self._omissions: dict[Block, Omission | None] = {}
        self.parts = [Part(block, block.text) for block in step.blocks if self.can_send(block)]
        """The unchanged variant: the step's sections in order, less those that are always left out."""
        spoken = [part.block for part in self.parts if not is_tool(part.block)]
        if not spoken:
            raise CtxtraceError(f"{self.ref} has no text to send.")
        omitted = {block: why for block in step.blocks if (why := self._omission(block))}
        lacks_reasoning = any(block.source is Source.REASONING for block in omitted)
        self._layout = Layout(spoken, self._places, self.writer, not step.answer.refused, lacks_reasoning)
        self._own = set(step.blocks)
        self._needed = _needed_reasoning(spoken, self._places)
        self.notes = notes_on(step, self.writer, self.is_native, omitted, self.request(self.parts))
        """Sentences on how what is sent differs from what was."""

    def can_send(self, block: Block) -> bool:
        """Whether a block of this step or another can be sent at all. `request` leaves out any other."""
        return self._omission(block) is None

    def can_edit(self, block: Block) -> bool:
        """Whether a block's text may be changed. `request` sends any other as it was recorded."""
        if block.opaque or is_tool(block) or not self.can_send(block):
            return False
        place = self._places.of(block)
        if place.kind is Kind.REASONING:
            return not _is_sealed(block, place.value) and len(place.texts) == 1
        return place.kind is not Kind.MEDIA

    def can_drop(self, block: Block) -> bool:
        """Whether a block may be left out. The output schema and thinking that calls need may not."""
        if is_tool(block):
            return not _is_schema(block)
        place = self._places.of(block)
        return place.kind is not Kind.REASONING or (place not in self._needed and len(place.texts) <= 1)

    def require_tool(self, name: str) -> None:
        """Raises CtxtraceError if the model could not call this tool, so that no call is spent in vain."""
        offered = [part.block.name for part in self.parts if is_tool(part.block)]
        if not offered and Lack.TOOL_DEFINITIONS in self.step.trace.run.origin.lacks:
            raise CtxtraceError(
                "this log lacks the tool definitions, so the model could call none. "
                "Record the agent with `ctxtrace run`, or use --says."
            )
        calls = (block for block in self.step.answer.blocks if block.source is Source.TOOL_CALLS)
        if name not in offered and not any(call.name == name and not call.served for call in calls):
            raise CtxtraceError(f"this step offers no tool {name!r}.{suggestion(name, offered)}")

    def request(self, parts: Sequence[Part]) -> Json:
        """A valid request that holds these parts. They may include blocks of another step in this format."""
        sent = [
            part if self.can_edit(part.block) else Part(part.block, part.block.text)
            for part in parts
            if self.can_send(part.block) and not _is_schema(part.block)
        ]
        spoken = [part for part in sent if not is_tool(part.block)]
        units = paired(units_of(spoken, self._places, self._own), self._layout)
        draft = draft_of(self._with_needed_reasoning(units), self._layout)
        draft.tools = self._toolbox.offered(part.block for part in sent if is_tool(part.block))
        return self.writer.request(draft)

    def _with_needed_reasoning(self, units: list[Unit]) -> list[Unit]:
        """Puts the thinking that calls need before the first of them, or nowhere if all are gone."""
        layout, waiting = self._layout, dict(self._needed)
        whole: list[Unit] = []
        for unit in units:
            if unit.place in self._needed:
                continue
            for place in layout.turn_of(unit.place):
                if place in waiting and layout.rank(place) < layout.rank(unit.place):
                    whole.append(Unit(place, waiting.pop(place)))
            whole.append(unit)
        return whole

    def _omission(self, block: Block) -> Omission | None:
        """Why a block is never sent. None if it can be."""
        if block not in self._omissions:
            self._omissions[block] = self._find_omission(block)
        return self._omissions[block]

    def _find_omission(self, block: Block) -> Omission | None:
        if _is_schema(block):
            return None if self.is_native and block.piece in self.step.call.pieces else Omission.SCHEMA
        if is_tool(block):
            if not is_definition(block):
                return Omission.TOOL_CHANGE
            return None if self._toolbox.can_offer(block) else Omission.PROVIDERS_TOOL
        if block.empty:
            return Omission.EMPTY
        place = self._places.of(block)
        if block.withheld and not (block.source is Source.SUMMARY and place.is_native and self._keeps_signed):
            return Omission.WITHHELD
        if place.kind is Kind.REASONING:
            is_bound = _is_sealed(block, place.value) and not self._keeps_signed
            return Omission.THINKING if is_bound or not place.is_native else None
        if block.opaque:
            can_convert = place.kind is Kind.MEDIA and place.role == "user" and image_in(place.value)
            is_stored = not (block.media and "[not stored: " in as_json(place.value))
            return None if (place.is_native and is_stored) or can_convert else Omission.MEDIA
        return Omission.MEDIA if place.kind is Kind.MEDIA and not place.is_native else None


def _writer_for(step: Step, model: str, may_change_format: bool) -> tuple[Writer, bool]:
    """The writer for a step, and whether the step was recorded in that writer's format."""
    call, writer = step.call, writer_for_model(model)
    if call.shape == "request" and step.trace.run.origin.is_verbatim:
        recorded = request_of(call)
        native = writer_for_request(call, recorded, step.model or model)
        is_anothers = may_change_format and writer.host.serves(model)
        if native and (has_address(native.host, model) or not is_anothers):
            return native(recorded, model), True
    parameters = writer.parameters(model, sampling_in(call.frame), step.parameters.max_output)
    return writer(parameters, model), False


def _is_schema(block: Block) -> bool:
    return is_tool(block) and block.name == OUTPUT_SCHEMA


def _is_sealed(reasoning: Block, recorded: Json) -> bool:
    """Whether reasoning is signed or encrypted, so that only its own model takes it, and only unchanged."""
    return (
        reasoning.signed
        or reasoning.opaque
        or (isinstance(recorded, dict) and "encrypted_content" in recorded)
    )


def _needed_reasoning(blocks: Sequence[Block], places: Places) -> dict[Place, list[Part]]:
    """The signed thinking behind the calls since the user last spoke, which providers demand back."""
    roles = [places.of(block).role for block in blocks]
    end = len(roles)
    while end and roles[end - 1] in ("user", "system"):  # text may follow the last results
        end -= 1
    start = end
    while start and roles[start - 1] != "user" and roles[end - 1] == "tool":
        start -= 1
    needed: dict[Place, list[Part]] = {}
    for block in blocks[start:end]:
        if block.source is Source.REASONING and block.signed:
            needed.setdefault(places.of(block), []).append(Part(block, block.text))
    return needed
