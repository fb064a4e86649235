"""Is anything in the context twice?"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of
from ctxtrace.checks.rules.duplicate_content.copies import Copies, Exchanges, Passages, Prompt, runs_in
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import Block, Source, Step, Trace

OVERLAP = Threshold("share", 0.7, "The share of the shorter passage that two must have in common.")
RESULT = Threshold("tokens", 200, "The size from which a repeated tool result is reported.")

_HINTS = {
    "prompt": "Add the system prompt in one place. Your framework may add it too, or keep it in the history.",
    "messages": "Store each message once. Look for a history that is both passed in and restored.",
    "passages": "Drop near-duplicates after retrieval, or merge chunks that overlap.",
    "results": "Clear the earlier copy, or have the tool say that nothing has changed.",
}


class _Tally:
    """The repeats in one context, kept up as blocks are added to it."""

    def __init__(self, asked_again: set[int]) -> None:
        self.prompt, self.exchanges = Prompt(), Exchanges(asked_again)
        self.passages, self.results = Copies(), Copies()
        self.tools: dict[str, None] = {}
        """Those whose results are repeated."""
        self._keys: set[int] = set()

    def read(self, step: Step, smallest_result: int) -> None:
        for block in step.to_scan:
            self.prompt.read(block)
            self.exchanges.read(block, step)
            if block.key in self._keys and not block.opaque:
                if block.source is Source.RETRIEVAL and runs_in(block):
                    self.passages.add(block, step.sizes[block])
                elif block.source is Source.TOOL_RESULTS and step.sizes[block] >= smallest_result:
                    self.results.add(block, step.sizes[block])
                    self.tools[tool_of(block)] = None
            self._keys.add(block.key)
        self.exchanges.finish(step)


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        tally, passages = _Tally(set()), Passages(notes.limit(OVERLAP))
        for step in lane:
            if step.appended is None:
                tally = _Tally(tally.exchanges.asked_again)
            tally.read(step, notes.limit(RESULT))
            passages.advance(step)
            if step.withheld:
                notes.unknown(step, "part of the context cannot be read")
            else:
                notes.passed(step)
            _report_all(step, tally, passages, notes)


def _report_all(step: Step, tally: _Tally, passages: Passages, notes: RuleResults) -> None:
    if (copies := tally.prompt.copies).first:
        times = "twice" if copies.count == 1 else f"{copies.count + 1} times"
        _report(step, "prompt", copies.first, f"The system prompt is in the context {times}.", notes)
    if (copies := tally.exchanges.copies).first:
        what = (
            "A request and its reply" if copies.count == 1 else f"{copies.count} requests and their replies"
        )
        _report(step, "messages", copies.first, f"{what} are repeated, at {copies.tokens:,} tokens.", notes)
    elif (copies := tally.results).first:
        what = "A tool result repeats" if copies.count == 1 else f"{copies.count} tool results repeat"
        message = f"{what} an earlier one, at {copies.tokens:,} tokens."
        _report(step, "results", copies.first, message, notes, subjects=tally.tools)
    copies = replace(tally.passages)
    for block, other, share in passages.twins.values():
        copies.add(block, round(share * min(step.sizes[block], step.sizes[other])))
    if copies.first:
        what = "A passage mostly repeats" if copies.count == 1 else f"{copies.count} passages mostly repeat"
        twin = passages.twins.get(copies.first.key)
        message = f"{what} another, at {copies.tokens:,} tokens."
        _report(step, "passages", copies.first, message, notes, twin[1] if twin else None)


def _report(
    step: Step,
    kind: str,
    copy: Block,
    message: str,
    notes: RuleResults,
    like: Block | None = None,
    subjects: Iterable[str] = ("",),
) -> None:
    notes.found(
        step,
        kind,
        Severity.INFO if kind == "results" else Severity.WARNING,
        [About(kind, subject) for subject in subjects],
        section=copy.name,
        message=message,
        evidence=f'"{excerpt(like.text, 70)}" and "{excerpt(copy.text, 70)}"' if like else excerpt(copy.text),
        hint=_HINTS[kind],
        blocks=[copy],
        quotes=[copy.text],
    )


RULE = Rule(
    "duplicate-content",
    "Is anything in the context twice?",
    f"""\
A warning when the system prompt that opens the context stands in it again, when a request and its reply are
repeated, or when two retrieved passages share {OVERLAP.default:.0%} of the shorter one's wording. A repeated
tool result of {RESULT.default} tokens or more is info.

A copy is paid for on every call, and gives what it says undue weight. It usually means that two layers of the
application each add the same thing.

A question that the trace shows being asked again, a short "go on", and the usual overlap of neighbouring
chunks do not count. A prompt that is repeated on purpose, and passages that are mostly one template, are
false alarms.""",
    _judge,
    Severity.WARNING,
    [OVERLAP, RESULT],
)
