"""Are the sources assembled in the order that was set?"""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.model import TURNS, Block, Source, Step, Trace
from ctxtrace.sections.named_parts import asks

_Placed = tuple[Source, Block]


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    order = notes.config.order
    for lane in lanes_of(traces) if order else ():
        swap = None
        for step in lane:
            if step.appended is None or not all(map(_is_reply_or_result, step.appended)):
                swap = _first_swap(list(_assembled(step)), order)
            if not step.trace.run.origin.exact:
                notes.unknown(step, "the log was rebuilt, and may not keep the order that was sent")
            elif swap:
                _report(step, *swap, notes)
            elif step.withheld or (step.call.shape != "parts" and any(b.unstored for b in step.blocks[-1:])):
                notes.unknown(step, "part of the context cannot be read")
            else:
                notes.passed(step)


def _is_reply_or_result(block: Block) -> bool:
    return block.source in TURNS and block.role in ("assistant", "tool") and not block.part


def _assembled(step: Step) -> Iterator[_Placed]:
    """The blocks whose place the application chose for this call."""
    placed = list(zip(step.block_sources(), step.blocks, strict=True))
    edges = [at for at, block in enumerate(step.blocks) if block.opens or not at]
    asked = False
    for start, end in pairwise([*edges, len(placed)]):
        message = placed[start:end]
        # What came with an earlier request, such as its passages, is history now.
        is_past = any(source is Source.HISTORY and block.source is Source.USER for source, block in message)
        for source, block in message:
            if block.part:
                is_chosen = source is not Source.USER or asks(block.part)
            elif source is Source.HISTORY:
                is_chosen = not asked
            elif source is Source.TOOLS:  # a provider puts a request's tools where it likes
                is_chosen = step.call.shape == "parts" or bool(block.whole)
            else:
                is_chosen = not (is_past or block.role == "tool" or _is_reply_or_result(block))
            asked = asked or (source is Source.USER and not block.part)
            if is_chosen:
                yield source, block


def _first_swap(placed: list[_Placed], order: Sequence[Source]) -> tuple[_Placed, _Placed] | None:
    """A source that stands wholly ahead of one that it should follow, and that other one."""
    last = {source: at for at, (source, _) in enumerate(placed)}
    first = {source: at for at, (source, _) in reversed(list(enumerate(placed)))}
    for early, late in combinations([source for source in order if source in first], 2):
        if last[late] < first[early] and not {early, late} <= TURNS:
            return placed[first[late]], placed[first[early]]
    return None


def _report(step: Step, ahead: _Placed, behind: _Placed, notes: RuleResults) -> None:
    quotes = (block.name if block.unstored else excerpt(block.text, 60) for _, block in (ahead, behind))
    notes.found(
        step,
        (ahead[0], behind[0]),
        Severity.ERROR,
        [About("out of order", f"{ahead[0]} ahead of {behind[0]}")],
        section=ahead[1].name,
        message=f"{ahead[0]} stands ahead of {behind[0]}, but the order is {', '.join(notes.config.order)}.",
        evidence='"{}" comes before "{}"'.format(*quotes),
        hint=f"Assemble {behind[0]} before {ahead[0]}, or change the order setting.",
        blocks=[ahead[1]],
        quotes=[block.text for _, block in (ahead, behind) if not block.unstored],
    )


RULE = Rule(
    "source-order",
    "Are the sources assembled in the order that was set?",
    """\
An error when all of one source stands ahead of another that the `order` setting puts first, such as retrieval
ahead of history. Sources that `order` leaves out may stand anywhere, and without `order` the rule is skipped.

Order decides what a model attends to and what a cache can reuse, and a refactoring changes it unnoticed.

History, reasoning, tool calls, their results and the latest request interleave, so they are not compared with
each other. Passages that came with an earlier request or in a tool result, and a request's `tools` field,
are left out. A heading that is read as the wrong source is a false alarm, which `tag()` settles.""",
    _judge,
    Severity.ERROR,
    needs_text=False,
)
