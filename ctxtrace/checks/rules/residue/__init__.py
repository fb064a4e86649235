"""Is anything left over from another task?"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.rules.residue.other_tasks import TaskHistory
from ctxtrace.checks.subjects import without_ids
from ctxtrace.matcher.intent import is_substantive
from ctxtrace.model import SETUP, Block, Source, Step, Trace
from ctxtrace.text.folding import fold
from ctxtrace.text.terms import key_terms

STALE = Threshold(
    "share", 0.5, "The share of the conversation over which results for another request are info."
)
STALE_TOKENS = 500
_BLOCKS_COMPARED = 200


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    past = TaskHistory()
    steps = [step for trace in traces for step in trace.steps]
    several_tasks = len({step.declared.task for step in steps} - {None}) > 1
    restarts: dict[Step | None, Block | None] = {}
    for step in sorted(steps, key=lambda step: step.call.time):
        if any(block.source is Source.HISTORY for block in step.withheld):
            notes.unknown(step, "Part of the history is not in the trace.")
        else:
            notes.passed(step)
        if step.declared.task is None:
            is_settled = step.appended is not None and all(
                b.source is not Source.SYSTEM for b in step.appended
            )
            restarts[step] = request = restarts.get(step.previous) if is_settled else _after_restart(step)
            if request:
                _report_restart(step, request, notes)
        elif several_tasks and (carried := past.carried_into(step, step.declared.task)):
            _report_carried(step, *carried, notes)
    for lane in lanes_of(traces):
        for step, request, share in _stale(lane, notes.limit(STALE)):
            notes.found(
                step,
                request.key,
                Severity.INFO,
                [About("stale results")],
                section=request.name,
                message=f"Results for an unrelated request fill {share:.0%} of the conversation.",
                evidence=f"The request now: {excerpt(request.text)}",
                hint="Clear or summarise old results when the subject changes.",
                blocks=[request],
                quotes=[request.text],
            )


def _report_carried(step: Step, block: Block, origin: Step, notes: RuleResults) -> None:
    where = f"step {origin.number}" if origin.trace is step.trace else f"{origin.trace.id}@{origin.number}"
    tasks = f"{origin.declared.task} into {step.declared.task}"
    notes.found(
        step,
        (step.declared.task, origin.declared.task),
        Severity.WARNING,
        [About("carried over", without_ids(tasks), tasks)],
        section=block.name,
        message=f'Task "{step.declared.task}" still holds turns of task "{origin.declared.task}" ({where}).',
        evidence=excerpt(block.text),
        hint="Start each task with a history of its own. Look for a list or an agent that is shared.",
        blocks=[block],
        quotes=[block.text],
    )


def _after_restart(step: Step) -> Block | None:
    """The request that follows a second opening of the system prompt."""
    opening, answered, restarted = None, False, False
    for block in step.blocks:
        if block.source is Source.SYSTEM:
            restarted |= answered and block.text[:80] == opening
            opening = opening or block.text[:80]
        elif restarted and block.is_request:
            return block
        answered |= block.role == "assistant"
    return None


def _report_restart(step: Step, request: Block, notes: RuleResults) -> None:
    notes.found(
        step,
        "restart",
        Severity.WARNING,
        [About("restart")],
        section="system prompt",
        message="The system prompt starts over in mid-history, so an earlier run is still there.",
        evidence=f"Before the request: {excerpt(request.text)}",
        hint="Start each run with an empty history. Look for a list or an agent that is shared.",
        blocks=[request],
        quotes=[request.text],
    )


def _stale(lane: list[Step], share: float) -> Iterator[tuple[Step, Block, float]]:
    """The steps that are mostly results from before a request which shares no term with what came before."""
    terms = cache(lambda block: key_terms(fold(block.text[:4000])))
    making = key_terms("create")  # to write, build or make is no subject
    request: Block | None = None
    results = whole = stale = 0
    for step in lane:
        if step.previous and (asked := [block for block in step.entered if block.is_request]):
            earlier = islice(reversed(step.previous.blocks), _BLOCKS_COMPARED)
            own = terms(asked[-1])
            others = own - making
            is_new = all(others.isdisjoint(terms(block)) for block in earlier if block.source not in SETUP)
            request = asked[-1] if is_new and len(own) >= 3 and is_substantive(asked[-1].text) else None
        if step.appended is None:
            results = whole = stale = 0
        for block in step.to_scan:
            stale = results if request and block.key == request.key else stale
            results += step.sizes[block] if block.source is Source.TOOL_RESULTS else 0
            whole += 0 if block.source in SETUP else step.sizes[block]
        if request and stale >= STALE_TOKENS and stale > share * whole:
            yield step, request, stale / whole


RULE = Rule(
    "residue",
    "Is anything left over from another task?",
    """\
A warning when a step of one `task=` holds an exchange, a reply or a tool call that arose under another, in
this trace or in another that is checked with it. System prompt, tools, summary, memory, profile and retrieval
may be shared. With no task declared, a warning when the system prompt starts over in mid-history before a new
request. Info when results fetched for an earlier, unrelated request fill over half of the conversation.

Leftovers mislead the model, and may show one customer's data to another.

The same question asked afresh, and examples that every task is given, are not residue. If you carry history
from task to task on purpose, give those tasks one label.""",
    _judge,
    Severity.WARNING,
    [STALE],
)
