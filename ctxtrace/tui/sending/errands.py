"""Makes a `rerun` or a `why` ready for the sending screen. Nothing is sent until an errand is run."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text

from ctxtrace.client.behaviour import Behaviour
from ctxtrace.client.sender import Sender
from ctxtrace.client.variants import Original
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Block, Step
from ctxtrace.report.consent import consent_lines, failures_and_cost
from ctxtrace.report.rerun import change_lines, rerun_lines
from ctxtrace.report.style import counted, dotted, spaced, wrapped
from ctxtrace.report.why import doubts_about, why_lines
from ctxtrace.tui.widgets.canvas import Draw
from ctxtrace.workflows.rerun import Plan, rerun
from ctxtrace.workflows.rerun.edits import changes_in
from ctxtrace.workflows.why import Inquiry
from ctxtrace.workflows.why.guard import guards_for

_SIDE_BY_SIDE_WIDTH = 98
"""The pager's width in a terminal of 100 columns. In a narrower one, the replies are stacked."""


class Report(NamedTuple):
    """What came of an errand."""

    lines: Draw
    check: str = ""
    """Lines to paste, which keep the fault from coming back."""


class Errand(NamedTuple):
    """Some calls that wait for the user's consent."""

    sender: Sender
    purpose: Draw
    """Says what is to be sent."""
    run: Callable[[], Report]
    notes: Sequence[str] = ()

    @property
    def progress(self) -> str:
        """The calls and their cost so far."""
        sender = self.sender
        return dotted(f"call {sender.calls:,} of at most {sender.max_calls:,}", failures_and_cost(sender))

    def lines(self, width: int) -> Iterator[Text]:
        """All that the user agrees to. The address and the cost come first, so that they are in view."""
        facts = consent_lines(self.sender, self.sender.max_calls, width, self.notes)
        return spaced([facts, self.purpose(width)])


def rerun_errand(step: Step, marked: Collection[Block], demo_url: str | None) -> Errand:
    """Send a step again without the marked sections."""
    original = Original(step)
    gone = {block for block in marked if original.can_drop(block)}
    plan = Plan(original, [part for part in original.parts if part.block not in gone])
    changes = changes_in(original, plan.parts)
    needed = sum(original.can_send(block) for block in marked if block not in gone)
    sender = _sender(original, "rerun", demo_url)
    sender.max_calls = plan.most_calls

    def purpose(width: int) -> Iterator[Text]:
        context = f"without {counted(len(changes), 'section')}:" if changes else "as it was."
        yield from wrapped(f"Asks for {plan.samples} replies to the context {context}", width)
        yield from change_lines(changes, width)
        if needed:
            yield from wrapped(
                f"Marked, but kept because the request needs it: {counted(needed, 'section')}.",
                width,
                "yellow",
            )

    def run() -> Report:
        result = rerun(plan, sender)
        return Report(
            lambda width: rerun_lines(result, width, whole=True, stacked=width < _SIDE_BY_SIDE_WIDTH)
        )

    return Errand(sender, purpose, run)


def why_errand(
    step: Step, good: Step | None, says: str | None, calls: str | None, demo_url: str | None
) -> Errand:
    """Search for the cause of a behaviour at a step, perhaps among its differences from a good one."""
    behaviour = Behaviour.from_flags(says, calls)
    inquiry = Inquiry(Original(step), behaviour, good)
    sender = _sender(inquiry.original, "why", demo_url)
    where = f"what differs from {good.trace.id}@{good.number}" if good else "the context"

    def run() -> Report:
        result = inquiry.run(sender)
        check = "\n\n".join(guard.code for guard in guards_for(result.causes, good))
        return Report(partial(why_lines, result, sender), check)

    purpose = partial(wrapped, f"Searches {where} for why the model {behaviour.described}.")
    return Errand(sender, purpose, run, doubts_about(behaviour, step))


def _sender(original: Original, command: str, demo_url: str | None) -> Sender:
    """A sender to the demo's script, with no key, or else by the user's variables."""
    if demo_url == "":
        raise CtxtraceError("this machine allows no local server, so the demo's script cannot be asked.")
    return Sender(original, demo_url, command=command, key="" if demo_url else None)
