"""The report of `why`: the verdict, the causes and their evidence, and a check to paste."""

from collections.abc import Iterator

from rich.text import Text

from ctxtrace.client.behaviour import Behaviour
from ctxtrace.client.rates import Rate
from ctxtrace.client.sender import Sender
from ctxtrace.model import Json, Reply, Source, Step
from ctxtrace.report.consent import failures_and_cost
from ctxtrace.report.style import counted, dotted, fit, hanging, source_label, spaced, visible, wrapped
from ctxtrace.values.text import unescaped_letters
from ctxtrace.workflows.why import Explanation
from ctxtrace.workflows.why.guard import guards_for
from ctxtrace.workflows.why.search import Verdict
from ctxtrace.workflows.why.suspects import Suspect

_KIND_COLOURS = {"present": "green", "missing": "red", "edited": "yellow", "moved": "cyan"}
_MAX_QUOTE_LINES = 4


def why_json(result: Explanation, sender: Sender) -> dict[str, Json]:
    """The result as JSON."""
    found = result.found
    return {
        "verdict": found.verdict,
        "calls": sender.calls,
        "relation": found.relation,
        "with": list(found.with_cause),
        "without": list(found.without),
        "causes": list(map(_suspect_json, result.causes)),
        "preconditions": list(map(_suspect_json, result.preconditions)),
        "leads": list(map(_suspect_json, result.leads)),
        "checks": [guard.code for guard in guards_for(result.causes, result.good)],
        "errors": sender.errors,
        "cost": sender.cost,
        "trace": sender.trace_id,
        "notes": sender.original.notes + _early_end(result),
    }


def _suspect_json(suspect: Suspect) -> dict[str, Json]:
    return {
        "kind": suspect.kind,
        "source": suspect.source,
        "section": suspect.block.name,
        "text": suspect.text,
    }


def doubts_about(behaviour: Behaviour, step: Step) -> list[str]:
    """A warning before any call is paid for, if the recorded reply lacks the behaviour, as after a typo."""
    if not step.answer.blocks or behaviour.shown_in(step.answer):
        return []
    advice = " Letter case counts, unless the pattern starts with (?i)." if behaviour.pattern else ""
    return [f"The recorded reply is not one that {behaviour.described}.{advice}"]


def why_lines(result: Explanation, sender: Sender, width: int) -> list[Text]:
    """The result for people."""
    question = f"Why the model {result.behaviour.described} at {result.step.trace.id}@{result.step.number}"
    if result.good:
        question += f", against {result.good.trace.id}@{result.good.number}"
    recorded = f"recorded as {sender.trace_id}" if sender.trace_id else ""
    spent = dotted(counted(sender.calls, "call"), failures_and_cost(sender), recorded)
    paragraphs = [
        wrapped(question, width, "bold"),
        wrapped(" ".join([_verdict(result), *_early_end(result)]), width),
        *(_suspect_lines(suspect, width) for suspect in result.causes),
        _listed("It cannot act at all without this, which is no cause:", result.preconditions, width),
        _listed("Suspected, and not confirmed:", result.leads, width),
        _evidence_lines(result, width),
        *(_guard_lines(*guard) for guard in guards_for(result.causes, result.good)),
        (line for sentence in (*sender.original.notes, spent) for line in wrapped(sentence, width, "dim")),
    ]
    return list(spaced(paragraphs))[:-1]


def _verdict(result: Explanation) -> str:
    verdict, count = result.found.verdict, len(result.causes)
    if verdict is Verdict.NOT_REPRODUCED:
        return (
            "Not reproduced: sent again as it was, the context gives that too rarely to search for a cause."
        )
    if verdict is Verdict.NO_CAUSE and result.good:
        return "No cause: the good context gives it too, so the differences do not explain it."
    if verdict is Verdict.NO_CAUSE:
        return "No cause: it happens whatever is removed, so it comes from the question or from the model."
    if verdict is Verdict.INCONCLUSIVE:
        return "Inconclusive: no small part of the context was confirmed as the cause."
    if count == 1:
        return "Found the cause:"
    relation = "each enough by itself" if result.found.relation == "any" else "needed together"
    return f"Found {count} causes, {relation}:"


def _early_end(result: Explanation) -> list[str]:
    """A sentence on why the search did not finish, if it did not."""
    unknown = ", so a cause that is needed beside this may be missing" if result.causes else ""
    return [f"The search stopped early because {result.stopped_by}{unknown}."] if result.stopped_by else []


def _listed(title: str, suspects: list[Suspect], width: int) -> Iterator[Text]:
    if suspects:
        yield from wrapped(title, width)
    for suspect in suspects:
        yield from _suspect_lines(suspect, width)


def _suspect_lines(suspect: Suspect, width: int) -> Iterator[Text]:
    """A suspect's kind and section, and then its text."""
    name = "" if suspect.block.name == suspect.source else suspect.block.name
    where = (suspect.was or "within it") if suspect.kind == "moved" else ""
    head = Text.assemble(
        (f"  {suspect.kind:<9}", f"bold {_KIND_COLOURS[suspect.kind]}"),
        source_label(suspect.source),
        f"  {fit(dotted(name, where), width)}",
    )
    head.truncate(width, overflow="ellipsis")
    yield head
    if suspect.kind == "edited":
        yield from _quoted(Text(f"{'was ':>11}", "dim"), suspect.was, width)
    yield from _quoted(Text(f"{'now ' if suspect.kind == 'edited' else '':>11}", "dim"), suspect.text, width)


def _quoted(head: Text, text: str, width: int) -> Iterator[Text]:
    room = _MAX_QUOTE_LINES * (width - head.cell_len - 2)
    shown = fit(unescaped_letters(text), room)
    has_own_quotes = shown.startswith('"')  # as a member of a JSON object has
    return hanging(head, shown if has_own_quotes else f'"{shown}"', width)


def _evidence_lines(result: Explanation, width: int) -> Iterator[Text]:
    """How often the behaviour was seen with and without the causes, and what the model does instead."""
    named = result.causes or result.leads
    them = "it" if len(named) == 1 else "them"
    if named:
        labels = ("as it was", "changed back") if result.good else (f"with {them}", f"without {them}")
    else:
        labels = "as it was", "good context" if result.good else "text removed"
    for label, tally in zip(labels, (result.found.with_cause, result.found.without), strict=True):
        if tally.total:
            yield _rate_line(label, tally)
    if result.instead:
        yield from _quoted(Text(f"  {'instead':<15}", "dim"), _gist(result.instead), width)


def _rate_line(label: str, tally: Rate) -> Text:
    low, high = tally.interval
    counts = f"{tally.hits:>2} of {tally.total:<2}"
    return Text.assemble(
        (f"  {label:<15}", "dim"), counts, (f"  95% interval {100 * low:.0f}-{high:.0%}", "dim")
    )


def _gist(reply: Reply) -> str:
    """A reply's words and calls on one line."""
    said = [block for block in reply.blocks if block.source is not Source.REASONING]
    return " ".join(
        f"{each.name}({each.text})" if each.source is Source.TOOL_CALLS else each.text for each in said
    )


def _guard_lines(where: str, code: str) -> Iterator[Text]:
    """Lines to paste. They are not wrapped, so that they can be copied."""
    yield Text(f"To keep it fixed, paste this {where}:")
    yield from (Text(f"  {line}", "cyan") for line in visible(code).split("\n"))
