"""Does each source keep to its budget?"""

from collections.abc import Sequence
from typing import NamedTuple

from ctxtrace.checks.rule import About, Budget, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.model import Block, Lack, Source, Step, Trace

RETRIEVAL = Threshold("share", 0.6, "The share of the context that retrieval may hold, if it has no budget.")
CONTEXT = Threshold("tokens", 2000, "The size of context from which that share applies.")

_REMEDIES = {
    Source.RETRIEVAL: "Retrieve fewer passages, or rerank them and keep the best",
    Source.HISTORY: "Summarise or trim older turns",
    Source.TOOL_RESULTS: "Clear old results, or have the tools return less",
    Source.TOOLS: "Offer only the tools that this step needs",
}


class _Largest(NamedTuple):
    """A source's largest section: the evidence that names it, and its block if it has one."""

    evidence: str
    blocks: list[Block]


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    budgets = notes.config.budgets
    for lane in lanes_of(traces):
        reported: dict[Source, _Largest] = {}
        for step in lane:
            for source, budget in budgets.items():
                _weigh(step, source, budget, reported, notes)
            if Source.RETRIEVAL in step.sources and Source.RETRIEVAL not in budgets:
                if step.total >= notes.limit(CONTEXT):
                    _weigh(step, Source.RETRIEVAL, Budget(notes.limit(RETRIEVAL), True), reported, notes)
                else:
                    notes.passed(step)


def _weigh(
    step: Step, source: Source, budget: Budget, reported: dict[Source, _Largest], notes: RuleResults
) -> None:
    held = step.sources.get(source, 0)
    share = held / max(1, step.total)
    is_partial = bool(step.withheld or step.trace.run.origin.lacks)
    if (share if budget.is_share else held) <= budget.most:
        if _may_hide(step, source):
            notes.unknown(step, f"the trace may not show all of {source}")
        else:
            notes.passed(step)
    elif budget.is_share and is_partial and not step.reply.usage:
        notes.unknown(step, "part of the context is not in the trace, and no usage was reported")
    else:
        is_set = source in notes.config.budgets
        most = f"{100 * budget.most:g}%" if budget.is_share else f"{budget.most:,} tokens"
        verdict = f"over its budget of {most}" if is_set else f"and over {most} crowds out the rest"
        remedy = _REMEDIES.get(source, "Shorten it")
        if source not in reported:
            reported[source] = _largest(step, source)
        notes.found(
            step,
            source,
            Severity.ERROR if is_set else Severity.WARNING,
            [About("over budget", source.value)],
            section=source.value,
            message=f"{source} holds {held:,} of {step.total:,} tokens ({share:.0%}), {verdict}.",
            evidence=reported[source].evidence,
            hint=f"{remedy}, or {'raise' if is_set else 'set'} budgets.{source}.",
            blocks=reported[source].blocks,
            quotes=[block.text for block in reported[source].blocks if not block.unstored],
        )


_HIDDEN_BY = {
    Source.SYSTEM: (Lack.SYSTEM_PROMPT, Lack.PROMPT_AROUND_POLICY),
    Source.TOOLS: (Lack.TOOL_DEFINITIONS,),
    Source.REASONING: (Lack.REASONING,),
}


def _may_hide(step: Step, source: Source) -> bool:
    """Without its text, a message cannot be cut into the sources that it holds."""
    is_uncut = step.call.shape != "parts" and any(block.unstored for block in step.blocks[-1:])
    lacks = step.trace.run.origin.lacks
    return (
        bool(step.withheld)
        or is_uncut
        or any(lack in lacks for lack in (Lack.CONTENT, *_HIDDEN_BY.get(source, ())))
    )


def _largest(step: Step, source: Source) -> _Largest:
    sections = [section for section in step.sections if section.source is source]
    if not sections:
        return _Largest("It has no text in the trace.", [])
    largest = max(sections, key=lambda section: section.tokens)
    quoted = largest.name if largest.block.unstored else excerpt(largest.text, 100)
    if len(sections) > 1:
        quoted = f"The largest of {len(sections):,} sections, {largest.tokens:,} tokens: {quoted}"
    return _Largest(quoted, [largest.block])


RULE = Rule(
    "source-budget",
    "Does each source keep to its budget?",
    f"""\
An error when a source is over its entry in the `budgets` setting, in tokens or as a share of the context. If
retrieval has no budget, a warning when it holds over {RETRIEVAL.default:.0%} of a context of
{CONTEXT.default:,} tokens or more.

A source that grows unchecked pushes out the others. To start with, give `system` 5-10%, `retrieval` 30-50%,
`memory` 10-15% and `profile` under 5%.

Answering questions on a long document is mostly retrieval by design: give it a larger budget. A share is of
what was sent, so the system prompt has a large one early in a conversation. One in tokens avoids that.""",
    _judge,
    Severity.ERROR,
    [RETRIEVAL, CONTEXT],
    needs_text=False,
)
