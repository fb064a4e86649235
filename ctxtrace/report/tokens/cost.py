"""What a lane or a run cost, and the sections that it carried most."""

from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from ctxtrace.analysis.metrics.cost import Bill, Cost
from ctxtrace.analysis.metrics.section_cost import Carried, Load
from ctxtrace.model import Json, Source, Step
from ctxtrace.report.style import counted, fit, hanging, source_label, table

MOST_CARRIED = 5
Bills = dict[Step, Bill | None]


def dollars(amount: float) -> str:
    """Never `$0.00` for a cost that is not nothing."""
    if amount < 1e-12:
        return "$0"
    return "<$0.0001" if amount < 0.00005 else f"${amount:,.{2 if amount >= 1 else 4}f}"


def cost_json(bills: Iterable[Bill | None]) -> Json:
    if (cost := _summed(bills)) is None:
        return None
    return {kind: _rounded(amount) for kind, amount in {"total": sum(cost), **cost._asdict()}.items()}


def run_cost_json(bills: Bills, loads: Sequence[Load]) -> Json:
    if (cost := cost_json(bills.values())) is None:
        return None
    sources = {source: _rounded(sum(load.costs[source] for load in loads)) for source in Source}
    return cost | {
        "sources": {source: amount for source, amount in sources.items() if amount},
        "unpriced_steps": sum(bill is None for bill in bills.values()),
    }


def carried_json(section: Carried, bills: Bills) -> Json:
    return {
        "lane": section.first.lane,
        "source": section.block.source,
        "section": section.block.name,
        "first_step": section.first.number,
        "steps": section.steps,
        "carried": round(section.carried),
        "cost": _rounded(section.cost) if bills[section.first] else None,
    }


def cost_lines(head: str, steps: Sequence[Step], bills: Bills, width: int) -> Iterator[Text]:
    priced = {step: bill for step in steps if (bill := bills[step])}
    if (cost := _summed(priced.values())) is None:
        return
    mark = "~" * any(not (step.reply.usage or step.reply.error) for step in priced)
    kinds = [f"{kind.replace('_', ' ')} {dollars(part)}" for kind, part in cost._asdict().items() if part]
    lists = " and ".join(dict.fromkeys(bill.prices.set_by for bill in priced.values()))
    text = f"{mark}{dollars(sum(cost))} at prices from {lists}" + f": {', '.join(kinds)}" * (len(kinds) > 1)
    if unpriced := [step for step in steps if step not in priced]:
        models = ", ".join(dict.fromkeys(step.model or "no model named" for step in unpriced))
        text += f". No price for {counted(len(unpriced), 'step')} ({fit(models, 40)})"
    yield from hanging(Text(head, "bold"), f"{text}.", width)


def carried_lines(load: Load, bills: Bills, width: int) -> Iterator[Text]:
    """Nothing if no section stayed for a second step."""
    heaviest = [section for section in load.sections[:MOST_CARRIED] if round(section.carried)]
    if not any(section.steps > 1 for section in heaviest):
        return
    has_prices = any(section.cost for section in heaviest)
    head = ["from", "tokens", "steps", "carried", *["cost"] * has_prices]
    figures = [
        [
            str(section.first.number),
            f"{section.carried / section.steps:,.0f}",
            f"{section.steps:,}",
            f"{section.carried:,.0f}",
            *[dollars(section.cost) if bills[section.first] else ""] * has_prices,
        ]
        for section in heaviest
    ]
    room = width - sum(max(map(len, column)) + 2 for column in zip(head, *figures, strict=True))
    rows: list[list[Text | str]] = [
        [_label(section, room), *row] for section, row in zip(heaviest, figures, strict=True)
    ]
    yield from table([fit("heaviest to carry", room), *head], rows, right=range(1, len(head) + 1))


def _label(section: Carried, width: int) -> Text:
    """A result is told from its like by its call's arguments, and a message by how it starts."""
    block = section.block
    told_by = block.call or block
    name = "" if block.name in (block.source, "system prompt") else block.name
    words = "" if block.unstored or block.source is Source.TOOLS else told_by.text[: 4 * width]
    label = Text(fit(f"{block.source} {name} {words}", width))
    label.stylize(source_label(block.source).style, 0, len(block.source))
    label.stylize("dim", len(fit(f"{block.source} {name}", width)))
    return label


def _summed(bills: Iterable[Bill | None]) -> Cost | None:
    costs = [bill.cost for bill in bills if bill]
    return Cost(*map(sum, zip(*costs, strict=True))) if costs else None


def _rounded(amount: float) -> float:
    return max(0.0, round(amount, 9))
