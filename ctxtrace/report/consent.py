"""What the user is shown before anything is sent to a model, and the count of what has been sent."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from ctxtrace.client.sender import Sender
from ctxtrace.report.style import dotted, hanging
from ctxtrace.report.tokens.cost import dollars


def consent_lines(sender: Sender, most_calls: int, width: int, notes: Sequence[str] = ()) -> Iterator[Text]:
    """The step, the address, the model, the most calls and their cost, and how the request differs."""
    original, cost = sender.original, sender.most_cost(most_calls)
    price = "at no known price" if cost is None else f"about ${max(cost, 0.01):,.2f} at list prices"
    facts = [
        ("Step", original.ref),
        ("To", sender.address),
        ("Model", original.model),
        ("Calls", f"at most {most_calls:,}, {price}"),
        *(("Note", note) for note in (*notes, *original.notes)),
    ]
    for label, fact in facts:
        yield from hanging(Text.assemble((f"{label:7}", "dim")), fact, width)


def failures_and_cost(sender: Sender) -> str:
    """Such as "2 failed · $0.0130". Empty if no call has failed, and nothing is known to have been spent."""
    failed = f"{sender.errors:,} failed" if sender.errors else ""
    return dotted(failed, dollars(sender.cost) if sender.cost else "")
