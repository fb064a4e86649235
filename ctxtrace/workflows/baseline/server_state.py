"""What a baseline keeps of a trace's parameters and replies: as much as later contexts rest on."""

from ctxtrace.analysis.diff.parameters import IN_BASELINES
from ctxtrace.model import Json, Step
from ctxtrace.providers import anthropic, bedrock, blocks, gemini, openai_chat, openai_responses
from ctxtrace.providers.streams import fold_events
from ctxtrace.store.baseline.schema import PREVIOUS, reply_id
from ctxtrace.workflows.baseline.order import Lanes


class Server:
    def __init__(self, lanes: Lanes) -> None:
        self._places = {
            step.reply.id: (name, number)
            for name, steps in lanes.items()
            for number, step in enumerate(steps, 1)
            if step.reply.id and step.reply.id.startswith("resp")
        }
        steps = [step for steps in lanes.values() for step in steps]
        self._cited = {str(step.call.frame.get("previous_response_id")) for step in steps}
        self._shown = {each for step in steps for block in step.to_scan for each in (block, block.call)}
        self._conversations: dict[str, str] = {}

    def parameters(self, step: Step, lane: str, number: int) -> dict[str, Json]:
        kept = {
            key: value for key, value in step.call.frame.items() if key in IN_BASELINES and value is not None
        }
        for key in kept.keys() & {"cachedContent", "cached_content"}:
            kept[key] = "[id]"
        match kept:
            case {"previous_response_id": str(id)} if id:
                place = self._places.get(id)
                name = PREVIOUS if place == (lane, number - 1) else reply_id(*place) if place else "[id]"
                kept["previous_response_id"] = name
        match kept:
            case {"conversation": str(id) | {"id": str(id)}} if id:
                fresh = f"conversation-{len(self._conversations) + 1}"
                kept["conversation"] = self._conversations.setdefault(id, fresh)
        return kept

    def reply(self, step: Step) -> list[Json] | None:
        """Its messages, if the server holds them for a later step or only they name a result's call."""
        outcome = step.call.outcome
        if not outcome or (step.reply.id not in self._cited and self._shown.isdisjoint(step.reply.blocks)):
            return None
        folded = fold_events(outcome.response) if isinstance(outcome.response, list) else None
        body = folded[0] if folded else outcome.response
        readings = (
            dialect.reply(body) for dialect in (openai_chat, openai_responses, bedrock, anthropic, gemini)
        )
        return blocks.listed(next(filter(None, readings), (body, None))[0])
