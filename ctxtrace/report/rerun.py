"""The report of `rerun`: what was changed, how often a behaviour occurred, and the replies side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest

from rapidfuzz.distance import Prefix
from rich.text import Text

from ctxtrace.client.behaviour import Behaviour
from ctxtrace.client.rates import Rate
from ctxtrace.model import Block, Json, Reply, Source
from ctxtrace.report.consent import failures_and_cost
from ctxtrace.report.style import counted, dotted, fit, spaced, table, wrapped
from ctxtrace.values.text import as_json, unescaped_letters
from ctxtrace.workflows.rerun import Rerun, Sample
from ctxtrace.workflows.rerun.edits import Change, changes_in

_MOST_CHANGES = 8
_MOST_REPLIES = 5
"""How many different replies to one context are shown."""
_MOST_LINES = 10
"""Of one reply."""
_GUTTER = " │ "
_LEAD_IN = 12
"""Characters that are quoted before an edit."""


def rerun_json(result: Rerun) -> dict[str, Json]:
    """The whole result, with every reply in full."""
    plan, sender, step = result.plan, result.sender, result.plan.original.step
    changes = [
        {"kind": change.kind, "source": change.source, "section": change.block.name}
        for change in changes_in(plan.original, plan.parts)
    ]
    return {
        "id": step.trace.id,
        "step": step.number,
        "model": plan.original.model,
        "behaviour": plan.behaviour and plan.behaviour.described,
        "changes": changes,
        "notes": plan.original.notes,
        "recorded": _reply_json(step.answer, plan.behaviour) if _was_answered(step.answer) else None,
        "unedited": _sample_json(result.unedited, plan.behaviour),
        "edited": _sample_json(result.edited, plan.behaviour),
        "differs": result.differs,
        "calls": sender.calls,
        "errors": sender.errors,
        "cost": sender.cost,
        "interrupted": sender.interrupted,
        "trace": sender.trace_id,
    }


def _sample_json(sample: Sample | None, behaviour: Behaviour | None) -> Json:
    if sample is None:
        return None
    rate = sample.rate
    return {
        "rate": rate and list(rate),
        "interval": rate and [round(end, 3) for end in rate.interval],
        "replies": [_reply_json(reply, behaviour) for reply in sample.replies],
    }


def _reply_json(reply: Reply, behaviour: Behaviour | None) -> dict[str, Json]:
    calls = [block for block in reply.blocks if block.source is Source.TOOL_CALLS]
    return {
        "text": "".join(block.text for block in reply.blocks if block.source is Source.HISTORY),
        "tool_calls": [{"name": call.name, "arguments": call.text} for call in calls],
        "error": reply.error,
        "shows": behaviour.shown_in(reply) if behaviour and not reply.error else None,
    }


def rerun_lines(result: Rerun, width: int, whole: bool = False, stacked: bool = False) -> Iterator[Text]:
    """The result for people. Replies that are alike are shown once, and long ones are cut unless `whole`."""
    plan, sender = result.plan, result.sender
    title = Text(fit(plan.original.ref, width // 2), "bold")
    facts = dotted(fit(plan.original.model, 30), counted(sender.calls, "call"), failures_and_cost(sender))
    heading = [title + Text(f"  {fit(facts, width - title.cell_len - 2)}", "dim")]
    heading += change_lines(changes_in(plan.original, plan.parts), width)
    if sender.interrupted:
        heading += wrapped("Interrupted: these are the replies that had come.", width, "yellow")
    yield from spaced([heading, _reply_columns(result, width, whole, stacked), _rate_lines(result, width)])
    if sender.trace_id:
        yield from wrapped(
            f"{'Recorded' if whole else 'In full'}: ctxtrace view {sender.trace_id}", width, "dim"
        )


def change_lines(changes: Sequence[Change], width: int) -> Iterator[Text]:
    """A line for each section that is changed, as far as a limit."""
    for change in changes[:_MOST_CHANGES]:
        name = "" if change.block.name == change.source else fit(change.block.name, 24)
        line = Text.assemble((f"{change.kind:8}", "yellow"), f"{change.source} {name}".strip())
        yield line + Text(f"  {fit(_quote(change), width - line.cell_len - 2)}", "dim")
    if more := changes[_MOST_CHANGES:]:
        yield Text(f"and {len(more):,} more", "dim")


def _quote(change: Change) -> str:
    """A section's start, or for an edit its new text from just before the first difference."""
    was, now = unescaped_letters(change.block.text), unescaped_letters(change.text)
    if change.kind != "edited":
        return was
    start = max(0, Prefix.similarity(was, now) - _LEAD_IN)
    return ("…" if start else "") + now[start:]


def _rate_lines(result: Rerun, width: int) -> Iterator[Text]:
    if not (behaviour := result.plan.behaviour):
        return
    yield from wrapped(f"How often the reply {behaviour.described}", width, "bold")
    samples = {"as it was": result.unedited, "edited": result.edited}
    rows = [[label, *_rate_cells(sample.rate)] for label, sample in samples.items() if sample and sample.rate]
    yield from table(["context", "replies", "rate", "95% interval"], rows, right=[1, 2, 3])
    if result.differs:
        assert result.edited and result.edited.rate and result.unedited and result.unedited.rate
        is_rarer = result.edited.rate.share < result.unedited.rate.share
        yield Text(f"The edit makes it {'rarer' if is_rarer else 'more common'}.", "bold")
    elif result.differs is False:
        yield from wrapped("The intervals overlap, so no effect is proven. A larger -n narrows them.", width)


def _rate_cells(rate: Rate) -> list[str]:
    if not rate.total:
        return ["none", "", ""]
    low, high = rate.interval
    return [f"{rate.hits} of {rate.total}", f"{rate.share:.0%}", f"{100 * low:.0f}-{high:.0%}"]


def _reply_columns(result: Rerun, width: int, whole: bool, stacked: bool) -> Iterator[Text]:
    """The recorded reply on the left and the new ones on the right. With an edit, all the old are left."""
    half = width if stacked else (width - len(_GUTTER)) // 2
    column = partial(_replies, behaviour=result.plan.behaviour, width=half, whole=whole)
    recorded = result.plan.original.step.answer
    left = list(column("recorded", [recorded] if _was_answered(recorded) else []))
    again = list(column("as it was", result.unedited.replies)) if result.unedited else []
    right = again
    if result.edited:
        if again:
            left += [Text(), *again]
        right = list(column("edited", result.edited.replies))
    if stacked:
        yield from (*left, Text("─" * width, "dim"), *right)
        return
    for one, other in zip_longest(left, right, fillvalue=Text()):
        yield Text.assemble(one, " " * (half - one.cell_len), (_GUTTER, "dim"), other)


def _replies(
    label: str, replies: Sequence[Reply], behaviour: Behaviour | None, width: int, whole: bool
) -> Iterator[Text]:
    """The different replies to one context, the commonest first, each under a heading."""
    if not replies:
        yield from (Text(label, "bold"), Text("(no reply)", "dim"))
    counts = Counter(map(_text_of, replies))
    by_text = {_text_of(reply): reply for reply in replies}
    for at, (text, count) in enumerate(counts.most_common(_MOST_REPLIES)):
        reply = by_text[text]
        shows = behaviour and not reply.error and behaviour.shown_in(reply)
        share = f"  {count} of {len(replies)} replies" if len(replies) > 1 else ""
        if at:
            yield Text()
        yield Text.assemble((label, "bold"), (share, "dim"), ("  matches" if shows else "", "magenta"))
        lines = list(wrapped(text, width, "red" if reply.error else ""))
        yield from lines if whole else lines[:_MOST_LINES]
        if lines[_MOST_LINES:] and not whole:
            yield Text(f"… {counted(len(lines) - _MOST_LINES, 'more line')}", "dim")
    if len(counts) > _MOST_REPLIES:
        yield from (Text(), Text(f"and {counted(len(counts) - _MOST_REPLIES, 'other')}", "dim"))


def _text_of(reply: Reply) -> str:
    if reply.error:
        return f"The call failed: {reply.error}"
    shown = (_block_text(block) for block in reply.blocks if block.source is not Source.REASONING)
    return "\n".join(shown).strip() or "(empty)"


def _block_text(block: Block) -> str:
    if block.source is not Source.TOOL_CALLS:
        return block.text
    return f"→ {block.name} {block.text if block.data is None else as_json(block.data)}"


def _was_answered(reply: Reply) -> bool:
    return bool(reply.blocks or reply.error)
