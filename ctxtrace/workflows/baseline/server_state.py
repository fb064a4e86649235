"""What a baseline keeps of a trace's parameters and replies: as much as later contexts rest on."""

from ctxtrace.analysis.diff.parameters import IN_BASELINES
from ctxtrace.model import Json, Step
from ctxtrace.providers import blocks, keys
from ctxtrace.providers.openai_responses import can_be_continued
from ctxtrace.providers.read import read_output
from ctxtrace.providers.streams import fold_events
from ctxtrace.store.baseline.schema import PREVIOUS, reply_id
from ctxtrace.workflows.baseline.order import Lanes


class Server:
    def __init__(self, lanes: Lanes) -> None:
        self._places = {
            step.reply.id: (name, number)
            for name, steps in lanes.items()
            for number, step in enumerate(steps, 1)
            if step.reply.id and can_be_continued(step.reply.id)
        }
        steps = [step for steps in lanes.values() for step in steps]
        self._cited = {step.parameters.previous_reply for step in steps} - {None}
        self._shown = {each for step in steps for block in step.to_scan for each in (block, block.call)}
        self._conversations: dict[str, str] = {}

    def parameters(self, step: Step, lane: str, number: int) -> dict[str, Json]:
        kept = {
            key: value for key, value in step.call.frame.items() if key in IN_BASELINES and value is not None
        }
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
        """Its messages, if the server holds them for a later step or only they name a result's call."""
        outcome = step.call.outcome
        if not outcome or (step.reply.id not in self._cited and self._shown.isdisjoint(step.reply.blocks)):
            return None
        folded = fold_events(outcome.response) if isinstance(outcome.response, list) else None
        body = folded[0] if folded else outcome.response
        output = read_output(body)
        return blocks.listed(output.messages if output else body)
