"""Chooses the parameters and replies that a baseline keeps, and renames the server's ids in them.

A request may refer to history that the server holds, by an id that differs on each run. The baseline has to
keep that history, and refer to it by a name that does not differ.
"""

from ctxtrace.analysis.diff.parameters import IN_BASELINES
from ctxtrace.model import Json, Step
from ctxtrace.providers import blocks, keys
from ctxtrace.providers.openai_responses import can_be_continued
from ctxtrace.providers.read import read_output
from ctxtrace.providers.streams import fold_events
from ctxtrace.store.baseline.schema import PREVIOUS, reply_id
from ctxtrace.workflows.baseline.order import Lanes


class ServerState:
    """The replies and conversations of one trace that its steps refer to."""

    def __init__(self, lanes: Lanes) -> None:
        self._places = {
            step.reply.id: (name, number)
            for name, steps in lanes.items()
            for number, step in enumerate(steps, 1)
            if step.reply.id and can_be_continued(step.reply.id)
        }
        """The lane and the step's number there, for the id of each reply that a request can name."""
        steps = [step for steps in lanes.values() for step in steps]
        self._cited = {step.parameters.previous_reply for step in steps} - {None}
        """The ids of the replies that requests do name."""
        in_contexts = {block for step in steps for block in step.to_scan}
        self._needed = in_contexts | {block.call for block in in_contexts}
        """The blocks of every context, and the tool calls that their results answer."""
        self._conversations: dict[str, str] = {}
        """The name for each conversation's id."""

    def parameters(self, step: Step, lane: str, number: int) -> dict[str, Json]:
        """The parameters to write for the step, which is step `number` of `lane`."""
        frame = step.call.frame
        kept = {key: value for key, value in frame.items() if key in IN_BASELINES and value is not None}
        for key in kept.keys() & keys.CACHE_IDS:
            kept[key] = "[id]"
        if previous := step.parameters.previous_reply:
            place = self._places.get(previous)
            name = reply_id(*place) if place else "[id]"
            kept[keys.PREVIOUS_REPLY] = PREVIOUS if place == (lane, number - 1) else name
        if conversation := step.parameters.conversation:
            name = f"conversation-{len(self._conversations) + 1}"
            kept[keys.CONVERSATION_ID] = self._conversations.setdefault(conversation, name)
        return kept

    def reply(self, step: Step) -> list[Json] | None:
        """The messages of the step's reply, or None if the baseline does not need them.

        They are needed if the server holds them for a later step, or if a result's call is only in them.
        """
        outcome = step.call.outcome
        if not outcome or (step.reply.id not in self._cited and self._needed.isdisjoint(step.reply.blocks)):
            return None
        folded = fold_events(outcome.response) if isinstance(outcome.response, list) else None
        body = folded[0] if folded else outcome.response
        output = read_output(body)
        return blocks.listed(output.messages if output else body)
