"""The `duplicate-content` rule: reports a repeated system prompt, exchange, passage or tool result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ctxtrace.analysis.metrics.room import known_keeper
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.rules.duplicate_content.copies import Copies, Exchanges, Passages, Prompt, ngrams_in
from ctxtrace.checks.rules.duplicate_content.doubled import (
    AT_ONCE,
    SMALLEST_RUN,
    Repeat,
    doubled_messages,
    repeats_in_prompt,
)
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.traces.tally import Copyable, tallies

OVERLAP = Threshold("share", 0.7, "The share of the shorter passage that two must have in common.")
RESULT = Threshold("tokens", 200, "The size from which a repeated tool result is reported.")
_TRIFLE = 0.05
"""The share of a context under which passages that only resemble others are not worth filtering out."""

QUESTION = "Is anything in the context twice?"
EXPLANATION = f"""\
A warning when the system prompt that opens the context stands in it again, when a request and its reply
are repeated, or when two passages of one retrieval share {OVERLAP.default:.0%} of the shorter one's
wording. So is a user's message that arrives twice in a row at one step, and a run of {SMALLEST_RUN}
tokens or more of which the system prompt gains a copy, or holds {AT_ONCE} at once. A passage that a later
retrieval brings again is info, and so is a repeated tool result of {RESULT.default} tokens or more, and
an overlap that is under {_TRIFLE:.0%} of the context. So is a repeated exchange in a coding agent's own
log, which may have noted a turn twice.

A copy is paid for on every call, and gives what it says undue weight. It usually means that two layers of the
application each add the same thing.

A question that the trace shows being asked again, as after a failed call, a short "go on" after a reply,
examples that share a template, and the usual overlap of neighbouring chunks do not count. Nor does a doubled
message in a log that was rebuilt from a conversation, since it may have left a failed call out.
A prompt that is repeated on purpose, and passages that are mostly one template, are
false alarms."""

_HINTS = {
    "prompt": "Add the system prompt in one place. Your framework may add it too, or keep it in the history.",
    "messages": "Store each message once. Look for a history that is both passed in and restored.",
    "request": "Add the new message once. It is probably saved to the history and then appended as well.",
    "prompt part": "Build the prompt afresh from its template for each call. Do not append to a stored one.",
    "passages": "Drop near-duplicates after retrieval, or merge chunks that overlap.",
    "results": "Clear the earlier copy, or have the tool say that nothing has changed.",
}


class _Tally(Copyable):
    """The exact repeats in one context, updated as blocks are appended to it."""

    def __init__(self, asked_again: set[int], smallest_result: int) -> None:
        """`smallest_result` is in tokens."""
        self.prompt, self.exchanges = Prompt(), Exchanges(asked_again)
        self.passages, self.results = Copies(), Copies()
        self.tools: dict[str, None] = {}
        """The tools whose results are repeated, as an ordered set."""
        self.turn_of: dict[int, int] = {}
        """By a block's key, a number that is equal for blocks with no reply of the model between them."""
        self.has_copy_in_turn = False
        """Whether one retrieval brought the very same passage twice."""
        self._turn, self._smallest_result = 0, smallest_result

    def add(self, block: Block, step: Step) -> None:
        """Counts the context's next block if it is a repeat."""
        self.prompt.read(block, step)
        self.exchanges.read(block, step)
        self._turn += block.role == "assistant" and block.source is not Source.RETRIEVAL
        if block.key in self.turn_of and not block.opaque:
            if block.source is Source.RETRIEVAL and ngrams_in(block):
                self.passages.add(block, step.sizes[block])
                self.has_copy_in_turn |= self.turn_of[block.key] == self._turn
            elif block.source is Source.TOOL_RESULTS and step.sizes[block] >= self._smallest_result:
                self.results.add(block, step.sizes[block])
                self.tools[tool_of(block)] = None
        self.turn_of[block.key] = self._turn


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    """Reports the repeats at every step of every lane."""
    for lane in lanes_of(traces):
        asked_again, passages = set[int](), Passages(notes.limit(OVERLAP))
        start = partial(_Tally, asked_again, notes.limit(RESULT))
        doubled, repeats = doubled_messages(lane), repeats_in_prompt(lane)
        notes.passed(*lane)
        for step, tally in tallies(lane, start, _Tally.add, partial(len, asked_again)):
            tally.exchanges.finish(step)
            passages.advance(step)
            if step.withheld:
                notes.unknown(step, "part of the context cannot be read")
            _report_all(step, tally, passages, doubled.get(step), repeats.get(step), notes)


def _report_all(
    step: Step,
    tally: _Tally,
    passages: Passages,
    doubled: Block | None,
    repeat: Repeat | None,
    notes: RuleResults,
) -> None:
    """Reports each kind of repeat at a step. Repeated results are left out if exchanges are repeated too."""

    def report(
        kind: str, copy: Block, message: str, evidence: str = "", *, is_info: bool = False, quote: str = ""
    ) -> None:
        """Reports one finding about the block `copy`. The default evidence is an excerpt of it."""
        subjects = tally.tools if kind == "results" else [""]
        notes.found(
            step,
            kind,
            Severity.INFO if is_info else Severity.WARNING,
            [About(kind, subject) for subject in subjects],
            message=message,
            evidence=evidence or excerpt(copy.text),
            hint=_HINTS[kind],
            blocks=[copy],
            quotes=[quote or copy.text],
        )

    prompts, exchanges, outputs = tally.prompt.copies, tally.exchanges.copies, tally.results
    if prompts.first:
        times = "twice" if prompts.count == 1 else f"{prompts.count + 1} times"
        report("prompt", prompts.first, f"The system prompt is in the context {times}.")
    elif repeat:
        opening = repeat.text.partition("\n")[0]
        holder = next((block for block in step.blocks if opening in block.text), step.blocks[0])
        message = f"The system prompt holds {repeat.copies} copies of a text of {repeat.tokens:,} tokens."
        report("prompt part", holder, message, excerpt(repeat.text), quote=repeat.text)
    if doubled and not exchanges.first:
        report("request", doubled, "A user's message was sent twice in a row.")
    if exchanges.first:
        count = exchanges.count
        what = "A request and its reply" if count == 1 else f"{count} requests and their replies"
        message = f"{what} are repeated, at {exchanges.tokens:,} tokens."
        is_agents_log = not step.trace.run.origin.exact and known_keeper(step) is not None
        report("messages", exchanges.first, message, is_info=is_agents_log)
    elif outputs.first:
        what = "A tool result repeats" if outputs.count == 1 else f"{outputs.count} tool results repeat"
        report(
            "results", outputs.first, f"{what} an earlier one, at {outputs.tokens:,} tokens.", is_info=True
        )
    copies, in_one_turn = replace(tally.passages), tally.has_copy_in_turn
    for block, other, share in passages.duplicates.values():
        copies.add(block, round(share * min(step.sizes[block], step.sizes[other])))
        is_costly = copies.tokens >= _TRIFLE * step.total
        in_one_turn |= is_costly and tally.turn_of.get(block.key) == tally.turn_of.get(other.key)
    if copies.first:
        what = "A passage mostly repeats" if copies.count == 1 else f"{copies.count} passages mostly repeat"
        pair = passages.duplicates.get(copies.first.key)
        evidence = f'"{excerpt(pair[1].text, 70)}" and "{excerpt(copies.first.text, 70)}"' if pair else ""
        message = f"{what} another, at {copies.tokens:,} tokens."
        report("passages", copies.first, message, evidence, is_info=not in_one_turn)


RULE = Rule(
    "duplicate-content",
    QUESTION,
    EXPLANATION,
    _judge,
    Severity.WARNING,
    [OVERLAP, RESULT],
    weighs_history=True,
)
