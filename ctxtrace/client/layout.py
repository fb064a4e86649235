"""How a step's context was laid out, which a variant keeps wherever it can."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from ctxtrace.client.places import Kind, Place, Places
from ctxtrace.model import Block
from ctxtrace.providers.writing.writer import Writer


class Layout:
    """The turns and the neighbours of one recorded conversation."""

    def __init__(
        self,
        blocks: Sequence[Block],
        places: Places,
        writer: Writer,
        was_valid: bool,
        lacks_reasoning: bool,
    ) -> None:
        """`blocks` are those of the conversation that are sent, in order.

        `was_valid` says that the provider did not refuse the step, and `lacks_reasoning` that some of its
        reasoning is never sent.
        """
        self.places, self.writer, self._lacks_reasoning = places, writer, lacks_reasoning
        recorded = list(map(places.of, blocks))
        order: list[Place] = []
        for block, place in zip(blocks, recorded, strict=True):
            if block.opens or order[-1:] != [place]:  # a message that was sent twice stands twice
                order.append(place)
        self._ranks = {place: at for at, place in reversed(list(enumerate(order)))}
        self._turns: dict[Place, list[Place]] = {}
        """For each place in which the model speaks, all those of that turn."""
        for role, run in groupby(order, key=lambda place: place.role):
            if role == "assistant":
                turn = list(run)
                self._turns |= dict.fromkeys(turn, turn)
        self._neighbours = {
            (one.piece, other.piece)
            for one, other in pairwise(blocks if was_valid else ())
            if (one.piece is not other.piece or other.opens) and places.of(other).is_native
        }
        self._ids = Counter(place.root.call_id for place in recorded if place.kind is Kind.CALL)
        self.last = order[-1] if order and was_valid else None
        """The place that ends the conversation. If the model speaks there, it is to go on from that."""
        self.first = next((place for place in order if place.role != "system" and was_valid), None)

    def is_own(self, place: Place) -> bool:
        """Whether a place is in this step, and not only in another."""
        return place in self._ranks

    def rank(self, place: Place) -> int:
        """A place's position in the step. Those of another step come last."""
        return self._ranks.get(place, len(self._ranks))

    def turn_of(self, place: Place) -> list[Place]:
        """The places of the model's turn that holds this one. Empty if it is in none of this step's."""
        return self._turns.get(place, [])

    def has_lost_reasoning(self, place: Place) -> bool:
        """Whether a place's turn may have had reasoning that no variant holds."""
        return self._lacks_reasoning and place in self._turns

    def same_turn(self, one: Place, other: Place) -> bool:
        """Whether the model said both with no result and no other speaker between them."""
        if not one.role == other.role == "assistant":
            return False
        return one.owner is other.owner or other in self.turn_of(one)

    def were_neighbours(self, first: Place, second: Place) -> bool:
        """Whether the provider took the messages of these two, one straight after the other."""
        return (first.root.piece, second.root.piece) in self._neighbours

    def most_uses(self, call_id: str) -> int:
        """How many calls may have this id: one, unless the step repeats it and the format allows that."""
        return 1 if self.writer.needs_unique_ids else max(1, self._ids[call_id])
