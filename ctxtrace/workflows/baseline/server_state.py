"""Chooses the parameters and replies that a baseline keeps, and renames the server's ids in them.

A request may refer to history that the server holds, by an id that differs on each run. The baseline has to
keep that history, and refer to it by a name that does not differ.
"""

from ctxtrace.analysis.diff.parameters import IN_BASELINES
from ctxtrace.model import Json, Source, Step
from ctxtrace.providers import blocks, keys
from ctxtrace.providers.formats.anthropic.edits import edits_in
from ctxtrace.providers.read import read_output
from ctxtrace.providers.streams import reply_body
from ctxtrace.store.baseline.schema import PARTIAL, PREVIOUS, reply_id
from ctxtrace.workflows.baseline.order import Lanes


class ServerState:
    """The replies and conversations of one trace that its steps refer to."""

    def __init__(self, lanes: Lanes) -> None:
        self._places = {
            step: (name, number) for name, steps in lanes.items() for number, step in enumerate(steps, 1)
        }
        """Each step's lane, and its number there."""
        self._continued: dict[Step, Step] = {}
        """For each step that names a reply, the step that got that reply."""
        self._opened_by: dict[str, Step | None] = {}
        """For each conversation's id, the step whose reply first gave that id, if one did."""
        by_reply: dict[str | None, Step] = {}
        for step in sorted(self._places, key=lambda step: step.number):
            if (previous := step.parameters.previous_reply) and previous in by_reply:
                self._continued[step] = by_reply[previous]
            if conversation := step.parameters.conversation:
                self._opened_by.setdefault(conversation, by_reply.get(conversation))
            by_reply[step.answer.id] = step
        self._cited = {*self._continued.values(), *self._opened_by.values()}
        in_contexts = {block.cleared or block for step in self._places for block in step.to_scan}
        in_contexts.update(block for step in self._places for block in step.summarised)
        self._needed = in_contexts | {block.call for block in in_contexts}
        """The blocks of every context, and the tool calls that their results answer."""
        self._conversations: dict[str, str] = {}
        """The name for each conversation's id."""

    def parameters(self, step: Step, lane: str, number: int) -> dict[str, Json]:
        """The parameters to write for the step, which is step `number` of `lane`.

        History that the server holds is named in the same way, whatever the request's format.
        """
        frame = step.call.frame
        kept = {
            key: keys.steady_value(key, value)
            for key, value in frame.items()
            if key in IN_BASELINES and value is not None
        }
        for key in kept.keys() & keys.CACHE_IDS:
            kept[key] = "[id]"
        for key in kept.keys() & keys.OTHER_HISTORY_IDS:
            del kept[key]
        if step in self._continued:
            place = self._places[self._continued[step]]
            kept[keys.PREVIOUS_REPLY] = PREVIOUS if place == (lane, number - 1) else reply_id(*place)
        elif step.parameters.previous_reply:
            kept[keys.PREVIOUS_REPLY] = "[id]"
        if conversation := step.parameters.conversation:
            opener = self._opened_by[conversation]
            name = (
                reply_id(*self._places[opener]) if opener else f"conversation-{len(self._conversations) + 1}"
            )
            kept[keys.CONVERSATION_ID] = self._conversations.setdefault(conversation, name)
        if step.parameters.inherits_setup:
            kept[keys.THREAD] = keys.CONTINUED_THREAD
        return kept

    def reply(self, step: Step) -> dict[str, Json]:
        """What the baseline needs of the step's reply, by field. Usually that is nothing.

        It needs the edits that the server reports. It needs the messages if they hold a summary, if the
        server holds them for a later step, or if a result's call is only in them.
        """
        # An empty reply tells this file from one that is too old to hold edits: see `older`.
        kept: dict[str, Json] = {"output": []} if step.call.frame.get(keys.CONTEXT_MANAGEMENT) else {}
        if not step.call.outcome:
            return kept
        body = reply_body(step.call)
        kept |= edits_in(body)
        has_summary = any(block.source is Source.SUMMARY for block in step.answer.blocks)
        if has_summary or step in self._cited or not self._needed.isdisjoint(step.answer.blocks):
            output = read_output(body)
            messages = output.messages if output else body
            kept["output"] = blocks.listed(messages) if step.answer.blocks else []
            if step.answer.partial:
                kept[PARTIAL] = True
        return kept
