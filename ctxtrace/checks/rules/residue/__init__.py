"""The rule `residue`: the context holds leftovers of another task, an earlier run or an unrelated request."""

from collections.abc import Sequence
from functools import cache
from itertools import islice

from ctxtrace.analysis.metrics.room import known_keeper
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of, title_of
from ctxtrace.checks.rules.residue.other_tasks import TaskHistory
from ctxtrace.checks.rules.residue.owners import Leak, leaks_in, owners_of
from ctxtrace.checks.subjects import origin_of, without_ids
from ctxtrace.matcher.requests import is_substantive
from ctxtrace.model import SETUP, Block, Source, Step, Trace
from ctxtrace.text.folding import fold
from ctxtrace.text.terms import key_terms
from ctxtrace.traces.tally import Copyable, tallies

STALE = Threshold(
    "share", 0.5, "The share of the conversation over which results for another request are info."
)

QUESTION = "Is anything left over from another task?"
EXPLANATION = """\
A warning when a step of one `task=` holds an exchange, a reply, a tool call or a lone tool result that arose
under another, in this trace or in another that is checked with it. System prompt, tools, summary, memory,
profile and retrieval may be shared. With no task declared, a warning when the system prompt starts over in
mid-history before a new request. Info when results fetched for an earlier, unrelated request fill over half
of the conversation.

Owners need no `task=`. A step's owner is `meta={"user": ...}`, or else the request's `user`,
`safety_identifier` or `metadata.user_id`. A warning when one owner's history holds an exchange of another, or
their memory, profile, system prompt or recalled conversation holds 15 tokens or more that another typed.

Leftovers mislead the model, and may show one customer's data to another.

The same question asked afresh, examples and documents that everyone is given, a group chat that names its
speakers, and a system note that is added after each request are not residue. If you carry history from task
to task on purpose, give those tasks one label. An owner's id that changes with each session is a false alarm:
give the person's in `meta`."""

_MIN_STALE_TOKENS = 500
"""Stale results that hold fewer tokens are not reported."""
_MIN_TERMS = 3
"""The key terms that a request must have to count as a change of subject."""
_BLOCKS_COMPARED = 200
"""How many of the blocks before a request are searched for its terms."""
_OPENING_CHARS = 80
"""How much of the start of a system prompt must recur for it to have started over."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    steps = sorted((step for trace in traces for step in trace.steps), key=lambda step: step.call.time)
    tasks = {step: step.declared.task for step in steps if step.declared.task is not None}
    history, several_tasks = TaskHistory(tasks), len(set(tasks.values())) > 1
    leaks = leaks_in(steps, owners_of(traces))
    restarts: dict[Step | None, Block | None] = {}
    notes.passed(*steps)
    for step in steps:
        if any(block.source is Source.HISTORY for block in step.withheld):
            notes.unknown(step, "Part of the history is not in the trace.")
        if step.declared.task is None:
            may_differ = step.appended is None or any(new.source is Source.SYSTEM for new in step.appended)
            restarts[step] = _after_restart(step) if may_differ else restarts.get(step.previous)
            if request := restarts[step]:
                _report_restart(step, request, notes)
        elif several_tasks and (carried := history.carried_into(step)):
            _report_carried(step, *carried, notes)
            leaks[step] = [leak for leak in leaks.get(step, ()) if not leak.is_turn]
        for leak in leaks.get(step, ()):
            _report_leak(step, leak, notes)
    for lane in lanes_of(traces):
        if any(block.as_given.source is Source.TOOL_RESULTS for step in lane for block in step.entered):
            _judge_stale_results(lane, notes)


def _report_carried(step: Step, block: Block, origin: Step, notes: RuleResults) -> None:
    """Report a turn that arose at the step `origin`, under another task."""
    where = _name_of(origin, step)
    tasks = f"{origin.declared.task} into {step.declared.task}"
    notes.found(
        step,
        (step.declared.task, origin.declared.task),
        Severity.WARNING,
        [About("carried over", without_ids(tasks), tasks)],
        message=f'Task "{step.declared.task}" still holds turns of task "{origin.declared.task}" ({where}).',
        evidence=excerpt(block.text),
        hint="Start each task with a history of its own. Look for a list or an agent that is shared.",
        blocks=[block],
        quotes=[block.text],
    )


def _report_leak(step: Step, leak: Leak, notes: RuleResults) -> None:
    """Report another owner's turn or words. The owners' ids are left out, since they may be addresses."""
    where = _name_of(leak.origin, step)
    if leak.is_turn:
        about = About("another owner's turn")
        message = f"The history holds a turn of another user ({where})."
        hint = "Keep a history for each user. Look for a list, an agent or a session key that is shared."
    else:
        about = About("another owner's words", origin_of(leak.block))
        message = f"{title_of(leak.block)} holds words that another user typed ({where})."
        hint = "Filter by the user's id wherever memory is written and searched."
    notes.found(
        step,
        about,
        Severity.WARNING,
        [about],
        message=message,
        evidence=excerpt(leak.words),
        hint=hint,
        blocks=[leak.block],
        quotes=[leak.words],
    )


def _name_of(origin: Step, step: Step) -> str:
    """What a finding at `step` calls another step: "step 3", or "job@3" if that is in another trace."""
    return f"step {origin.number}" if origin.trace is step.trace else f"{origin.trace.id}@{origin.number}"


def _after_restart(step: Step) -> Block | None:
    """The next request after the system prompt starts over, following a reply. None if it never does.

    The system prompt is what opens the context. A system note that first comes after a request is none, and
    nor is one that middleware puts at every turn, between a request and its reply.
    """
    if known_keeper(step) and not step.trace.run.origin.exact:
        return None  # a coding agent gives its instructions again when a session is resumed on purpose
    opening, answered, restarted = None, False, False
    for block in step.blocks:
        if block.source is Source.SYSTEM:
            restarted |= answered and block.text[:_OPENING_CHARS] == opening
            opening = opening or block.text[:_OPENING_CHARS]
        elif block.is_request and restarted:
            return block
        elif block.is_request and opening is None:
            return None
        elif block.role == "assistant":
            answered, restarted = True, False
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


class _Tokens(Copyable):
    """A tally of the tokens of a conversation, and of its tool results."""

    def __init__(self) -> None:
        self.conversation = self.results = 0
        self.results_before: dict[int, int] = {}
        """By a request's key, the tokens of the results ahead of it."""

    def add(self, block: Block, step: Step) -> None:
        if block.source in (Source.USER, Source.HISTORY):
            self.results_before[block.key] = self.results
        self.results += step.sizes[block] if block.as_given.source is Source.TOOL_RESULTS else 0
        self.conversation += 0 if block.source in SETUP else step.sizes[block]


def _judge_stale_results(lane: list[Step], notes: RuleResults) -> None:
    """Report the steps that are mostly tool results from before a request that changed the subject.

    Such a request shares no key term with the conversation before it, as with a poem after invoices.
    """
    terms = cache(lambda block: key_terms(fold(block.text[:4000])))
    generic = key_terms("create")  # also matches "write" and "build", which name no subject
    request: Block | None = None
    for step, tokens in tallies(lane, _Tokens, _Tokens.add):
        requests = [block for block in step.entered if block.is_request]
        if step.previous and requests:
            latest, earlier = requests[-1], islice(reversed(step.previous.blocks), _BLOCKS_COMPARED)
            subject = terms(latest) - generic
            is_new = all(subject.isdisjoint(terms(block)) for block in earlier if block.source not in SETUP)
            changes_subject = is_new and len(terms(latest)) >= _MIN_TERMS and is_substantive(latest.text)
            request = latest if changes_subject else None
        stale_tokens = tokens.results_before.get(request.key, 0) if request else 0
        is_large = stale_tokens > notes.limit(STALE) * tokens.conversation
        if request and is_large and stale_tokens >= _MIN_STALE_TOKENS:
            share = stale_tokens / tokens.conversation
            notes.found(
                step,
                request.key,
                Severity.INFO,
                [About("stale results")],
                message=f"Results for an unrelated request fill {share:.0%} of the conversation.",
                evidence=f"The request now: {excerpt(request.text)}",
                hint="Clear or summarise old results when the subject changes.",
                blocks=[request],
                quotes=[request.text],
            )


RULE = Rule("residue", QUESTION, EXPLANATION, _judge, Severity.WARNING, [STALE])
