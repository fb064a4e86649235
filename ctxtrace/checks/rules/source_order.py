"""The rule `source-order`: the sources do not stand in the order that the `order` setting gives."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.model import TURNS, Block, Source, Step, Trace
from ctxtrace.sections.named_parts import holds_request

QUESTION = "Are the sources assembled in the order that was set?"
EXPLANATION = """\
An error when all of one source stands ahead of another that the `order` setting puts first, such as retrieval
ahead of history. Sources that `order` leaves out may stand anywhere, and without `order` the rule is skipped.

Order decides what a model attends to and what a cache can reuse, and a refactoring changes it unnoticed.

History, reasoning, tool calls, their results and the latest request interleave, so they are not compared with
each other. Passages that came with an earlier request or in a tool result, and a request's `tools` field,
are left out. A heading that is read as the wrong source is a false alarm, which `tag()` settles."""

_Placed = tuple[Source, Block]
"""A block, after the source that it has at one step."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    order = notes.config.order
    if not order:
        return
    for lane in lanes_of(traces):
        notes.passed(*lane)
        swap = None
        for step in lane:
            # Appending replies and results cannot change the order.
            if step.appended is None or not all(map(_is_reply_or_result, step.appended)):
                swap = _first_swap(list(_assembled(step)), order)
            is_uncut = step.call.shape != "parts" and any(block.unstored for block in step.blocks[-1:])
            if not step.trace.run.origin.exact:
                notes.unknown(step, "the log was rebuilt, and may not keep the order that was sent")
            elif swap:
                _report(step, *swap, notes)
            elif step.withheld or is_uncut:
                notes.unknown(step, "part of the context cannot be read")


def _is_reply_or_result(block: Block) -> bool:
    """Whether a block is a turn of the model or of a tool, in a message rather than in a named part."""
    return block.source in TURNS and block.role in ("assistant", "tool") and not block.part


def _assembled(step: Step) -> Iterator[_Placed]:
    """The blocks whose place the application chose for this call, in order.

    That leaves out tool traffic, the turns after the latest request, and a request's `tools` field.
    """
    placed = list(zip(step.block_sources(), step.blocks, strict=True))
    edges = [index for index, block in enumerate(step.blocks) if block.opens or index == 0]
    after_request = False
    for start, end in pairwise([*edges, len(placed)]):
        message = placed[start:end]
        # What came with an earlier request, such as its passages, is history now.
        is_past = any(source is Source.HISTORY and block.source is Source.USER for source, block in message)
        for source, block in message:
            if block.part:
                is_chosen = source is not Source.USER or holds_request(block.part)
            elif source is Source.HISTORY:
                is_chosen = not after_request
            elif source is Source.TOOLS:  # a provider puts a request's tools where it likes
                is_chosen = step.call.shape == "parts" or bool(block.whole)
            else:
                is_chosen = not (is_past or block.role == "tool" or _is_reply_or_result(block))
            after_request |= source is Source.USER and not block.part
            if is_chosen:
                yield source, block


def _first_swap(placed: list[_Placed], order: Sequence[Source]) -> tuple[_Placed, _Placed] | None:
    """The first blocks of two sources in the wrong order, the one that is ahead first. None if all is well.

    One must stand wholly ahead of the other. Turns interleave, so they are not compared with each other.
    """
    last = {source: index for index, (source, _) in enumerate(placed)}
    first = {source: index for index, (source, _) in reversed(list(enumerate(placed)))}
    for early, late in combinations([source for source in order if source in first], 2):
        if last[late] < first[early] and not {early, late} <= TURNS:
            return placed[first[late]], placed[first[early]]
    return None


def _report(step: Step, first: _Placed, second: _Placed, notes: RuleResults) -> None:
    ahead, behind, blocks = first[0], second[0], [first[1], second[1]]
    quotes = (block.name if block.unstored else excerpt(block.text, 60) for block in blocks)
    notes.found(
        step,
        (ahead, behind),
        Severity.ERROR,
        [About("out of order", f"{ahead} ahead of {behind}")],
        message=f"{ahead} stands ahead of {behind}, but the order is {', '.join(notes.config.order)}.",
        evidence='"{}" comes before "{}"'.format(*quotes),
        hint=f"Assemble {behind} before {ahead}, or change the order setting.",
        blocks=blocks[:1],
        quotes=[block.text for block in blocks if not block.unstored],
    )


RULE = Rule("source-order", QUESTION, EXPLANATION, _judge, Severity.ERROR, needs_text=False)
