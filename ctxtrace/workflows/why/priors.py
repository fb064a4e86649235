"""Says how likely each suspect is before anything is sent, so that the search tries the likeliest first."""

from collections.abc import Sequence

from ctxtrace.checks import check
from ctxtrace.client.behaviour import Behaviour
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.folding import fold
from ctxtrace.text.terms import key_terms, weight
from ctxtrace.workflows.why.search import Candidate
from ctxtrace.workflows.why.suspects import Suspect

_SHARE_OF_A_SIGN = 0.3
"""The weight that one sign spreads over the suspects that show it. All suspects share a weight of 1 too."""
_LEAST_SHARED_WORDS = 2
_MOST_ECHOES = 5


def candidates_for(suspects: Sequence[Suspect], step: Step, behaviour: Behaviour) -> list[Candidate]:
    """The suspects as the search sees them.

    Four signs raise a suspect's weight: a health check points at it, it has just entered the context, the
    recorded reply echoes it, or it holds the very words that are sought in the reply.
    """
    weights = dict.fromkeys(suspects, 1 / len(suspects))
    entered = set(step.entered if step.previous else ())
    is_new = [each for each in suspects if each.block in entered]
    matching = [each for each in suspects if behaviour.pattern and behaviour.is_in(each.text)]
    for signed in (_found_by_checks(suspects, step), is_new, _echoed(suspects, step, behaviour), matching):
        for suspect in signed:
            weights[suspect] += _SHARE_OF_A_SIGN / len(signed)
    sections: dict[Block, int] = {}
    return [
        Candidate(
            weights[each], len(each.text), sections.setdefault(each.block, len(sections)), is_request(each)
        )
        for each in suspects
    ]


def is_request(suspect: Suspect) -> bool:
    """Whether a suspect is part of the latest request."""
    return suspect.source is Source.USER and suspect.kind == "present"


def _found_by_checks(suspects: Sequence[Suspect], step: Step) -> list[Suspect]:
    """The suspects that a finding at this step quotes, or that are in a section that it names."""
    findings = check(step.trace).findings_at([step])
    blocks = {block for finding in findings for block in finding.blocks}
    quotes = {quote for finding in findings for quote in finding.quotes}
    quotes |= {each.label for finding in findings for each in finding.identities.values() if each.label}
    return [each for each in suspects if each.block in blocks or any(quote in each.text for quote in quotes)]


def _echoed(suspects: Sequence[Suspect], step: Step, behaviour: Behaviour) -> list[Suspect]:
    """The few suspects that share most words with the recorded reply, if that shows the behaviour."""
    if not behaviour.shown_in(step.answer):
        return []
    said = key_terms(fold(" ".join(block.text for block in step.answer.blocks)))
    shared = {each: weight(said & key_terms(fold(each.text))) for each in suspects}
    closest = sorted(suspects, key=shared.__getitem__, reverse=True)[:_MOST_ECHOES]
    return [each for each in closest if shared[each] >= _LEAST_SHARED_WORDS]
