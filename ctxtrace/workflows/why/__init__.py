"""Finds the smallest part of a context that causes a behaviour, by sending variants of it to the model.

suspects.py      the statements that may be causes, and the context with some of them undone
differences.py   the same for what changed since a good context
priors.py        which to try first
search.py        the plan of the search; `experiments.py` has its steps, and `evidence.py` its statistics
guard.py         a check to paste, which keeps the fault from coming back
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxtrace.client.behaviour import Behaviour
from ctxtrace.client.sender import Sender
from ctxtrace.client.variants import Original
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Reply, Source, Step
from ctxtrace.values.walk import string_leaves
from ctxtrace.workflows.why.differences import template_between
from ctxtrace.workflows.why.experiments import Variant
from ctxtrace.workflows.why.priors import candidates_for, is_request
from ctxtrace.workflows.why.search import Finding, OutOfCalls, Verdict, search
from ctxtrace.workflows.why.suspects import Suspect, template_of

_MOST_FAILURES_IN_A_ROW = 10
_ERROR_CHARACTERS = 200
_SHORTEST_ARGUMENT = 3


@dataclass
class Explanation:
    """What `why` found out."""

    step: Step
    good: Step | None
    behaviour: Behaviour
    found: Finding
    causes: list[Suspect] = field(default_factory=list)
    """Confirmed. Empty unless the verdict is `found`."""
    preconditions: list[Suspect] = field(default_factory=list)
    """Needed too, but only because the model cannot act at all without them."""
    leads: list[Suspect] = field(default_factory=list)
    """What an inconclusive search had come to suspect."""
    instead: Reply | None = None
    """A usual reply when the causes are undone."""
    stopped_by: str = ""
    """Why the search ended early, if it did, such as "it was interrupted"."""


class Inquiry:
    """One question: why does the model behave so at this step? Making it sends nothing.

    With `good`, only the differences from that step are suspects.
    """

    def __init__(self, original: Original, behaviour: Behaviour, good: Step | None = None) -> None:
        self.original, step = original, original.step
        self._step, self._good, self._behaviour = step, good, behaviour
        if good:
            self._template = template_between(
                good, step, original, Original(good, original.model, may_change_format=not original.is_native)
            )
        else:
            self._template = template_of(step, self.original, behaviour.tool)
        # The search undoes the later suspects first, so the request stays for as long as it can.
        self._suspects = sorted(self._template.suspects, key=lambda suspect: not is_request(suspect))
        if not self._suspects and good:
            raise CtxtraceError(
                "the two contexts are the same. `ctxtrace diff` compares their parameters too."
            )
        if not self._suspects:
            raise CtxtraceError(f"{original.ref} holds nothing but its question, so nothing can be removed.")
        if behaviour.tool:
            original.require_tool(behaviour.tool)
        self._replies: dict[Variant, list[Reply]] = defaultdict(list)
        self._errors_in_a_row: list[str] = []

    def run(self, sender: Sender) -> Explanation:
        """Search, until the answer is clear or the sender may make no more calls."""
        candidates = candidates_for(self._suspects, self._step, self._behaviour)
        found = search(candidates, lambda variants: self._ask(sender, variants), try_halves=not self._good)
        result = Explanation(self._step, self._good, self._behaviour, found)
        if not found.is_finished:
            result.stopped_by = self._reason_for_stopping(sender)
        if found.verdict is not Verdict.FOUND:
            result.leads = [self._suspects[at] for at in found.causes]
            return result
        enabling = [at for at in found.causes if found.relation == "all" and self._only_enables(at)]
        causes = [at for at in found.causes if at not in enabling] or found.causes
        result.causes = [self._suspects[at] for at in sorted(causes)]
        result.preconditions = [self._suspects[at] for at in sorted(enabling) if at not in causes]
        result.instead = self._usual_reply(frozenset(causes if found.relation == "any" else causes[:1]))
        return result

    def _ask(self, sender: Sender, variants: Sequence[Variant]) -> list[bool | None]:
        undone = [{self._suspects[at] for at in variant} for variant in variants]
        replies = sender.send([self._template.variant(each) for each in undone])
        if sender.interrupted:
            raise OutOfCalls
        shown: list[bool | None] = []
        for variant, reply in zip(variants, replies, strict=False):
            if reply and not reply.error:
                self._errors_in_a_row.clear()
                self._replies[variant].append(reply)
                shown.append(self._behaviour.shown_in(reply))
            else:
                self._errors_in_a_row.append((reply and reply.error) or "no reply")
                shown.append(None)
        if len(replies) == len(variants) and len(self._errors_in_a_row) < _MOST_FAILURES_IN_A_ROW:
            return shown
        if self._errors_in_a_row and not self._replies:
            raise CtxtraceError(f"every call failed: {self._errors_in_a_row[-1]}")
        raise OutOfCalls

    def _reason_for_stopping(self, sender: Sender) -> str:
        if len(self._errors_in_a_row) >= _MOST_FAILURES_IN_A_ROW:
            return f"the calls began to fail ({self._errors_in_a_row[-1][:_ERROR_CHARACTERS]})"
        is_spent = sender.calls >= sender.max_calls and not sender.interrupted
        return "it reached --max-calls" if is_spent else "it was interrupted"

    def _usual_reply(self, variant: Variant) -> Reply | None:
        """A reply to a variant that lacks the behaviour, and calls the tools that most such replies call."""
        replies = [reply for reply in self._replies[variant] if not self._behaviour.shown_in(reply)]
        counts = Counter(map(_tools_called, replies))
        return max(replies, key=lambda reply: counts[_tools_called(reply)], default=None)

    def _only_enables(self, at: int) -> bool:
        """Whether, without this suspect, the model cannot act at all, as opposed to acting otherwise.

        It then says nothing, or it calls no tool and the suspect is where the call's argument comes from.
        """
        reply = self._usual_reply(frozenset({at}))
        if not (reply and any(block.text.strip() for block in reply.blocks)):
            return True
        calls = (block for each in self._replies[frozenset()] for block in each.blocks)
        given = (block.data for block in calls if block.name == self._behaviour.tool)
        arguments = {
            text for data in given for text in string_leaves(data) if len(text) >= _SHORTEST_ARGUMENT
        }
        return not _tools_called(reply) and any(text in self._suspects[at].text for text in arguments)


def _tools_called(reply: Reply) -> tuple[str, ...]:
    return tuple(block.name for block in reply.blocks if block.source is Source.TOOL_CALLS)
