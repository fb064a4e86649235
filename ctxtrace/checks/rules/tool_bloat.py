"""tool-bloat."""

from collections import Counter
from collections.abc import Sequence

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.providers.tool_schemas import OUTPUT_SCHEMA, is_deferred, is_definition, is_described

TOKENS = Threshold("tokens", 500, "The most tokens that one tool's definition should take.")
STEPS = Threshold("steps", 10, "How many steps a tool must be offered in before it counts as never called.")

_NAMED = 5


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for trace in traces:
        blocks = (block for step in trace.steps for new in (step.entered, step.reply.blocks) for block in new)
        called = {block.name for block in blocks if block.source in (Source.TOOL_CALLS, Source.TOOL_RESULTS)}
        for lane in trace.lanes.values():
            offers = _offers(lane)
            _heavy(offers, notes)
            _idle(offers, called, notes)


def _offers(lane: list[Step]) -> list[tuple[dict[str, int], list[Step]]]:
    """Each set of tools with its sizes, and the steps in a row that offer it."""
    offers: list[tuple[dict[str, int], list[Step]]] = []
    for step in lane:
        if not offers or any(block.source is Source.TOOLS for block in (*step.entered, *step.left)):
            offers.append(({b.name: step.sizes[b] for b in step.blocks if _is_shown_definition(b)}, []))
        offers[-1][1].append(step)
    return offers


def _is_shown_definition(block: Block) -> bool:
    """The provider's own tools have no text to shorten, and a deferred one costs nothing until loaded."""
    is_tool = is_definition(block) and block.name != OUTPUT_SCHEMA
    return is_tool and is_described(block.data) and not is_deferred(block.data)


def _heavy(offers: list[tuple[dict[str, int], list[Step]]], notes: RuleResults) -> None:
    most = notes.limit(TOKENS)
    for sizes, steps in offers:
        for step in steps if sizes else ():
            notes.passed(step)
        if heavy := {name: size for name, size in sizes.items() if size > most}:
            subject = f"{len(heavy)} tool definitions take" if len(heavy) > 1 else "A tool definition takes"
            message = f"{subject} over {most:,} tokens: {sum(heavy.values()):,} in every call."
            _report(
                steps, "heavy", heavy, message, "Shorten descriptions, and drop unused parameters.", notes
            )


def _idle(offers: list[tuple[dict[str, int], list[Step]]], called: set[str], notes: RuleResults) -> None:
    offered, spent = Counter[str](), Counter[str]()
    for sizes, steps in offers:
        for name in (name for name in sizes if name not in called):
            offered[name] += len(steps)
            spent[name] += sizes[name] * len(steps)
    least = notes.limit(STEPS)
    if idle := {name: spent[name] // count for name, count in offered.items() if count >= least}:
        subject = f"{len(idle)} tools were" if len(idle) > 1 else "A tool was"
        total = sum(spent[name] for name in idle)
        message = f"{subject} never called: {sum(idle.values()):,} tokens a call, {total:,} in all."
        held = [step for sizes, steps in offers if not idle.keys().isdisjoint(sizes) for step in steps]
        hint = "Offer only the tools that the task needs, or load the rest on demand."
        _report(held[least - 1 :], "idle", idle, message, hint, notes)


def _report(
    steps: Sequence[Step], key: str, sizes: dict[str, int], message: str, hint: str, notes: RuleResults
) -> None:
    largest = Counter(sizes).most_common(_NAMED)
    evidence = ", ".join(f"{name} ({size:,})" for name, size in largest)
    evidence += f" and {len(sizes) - _NAMED} more" * (len(sizes) > _NAMED)
    about, section = [About(key, name) for name in sizes], largest[0][0]
    definitions = [block for step in steps[:1] for block in step.blocks if block.source is Source.TOOLS]
    blocks = [block for block in definitions if block.name == section]
    for step in steps:
        notes.found(
            step,
            key,
            Severity.INFO,
            about,
            section=section,
            message=message,
            evidence=evidence,
            hint=hint,
            blocks=blocks,
        )


RULE = Rule(
    "tool-bloat",
    "Do the tool definitions earn their place?",
    f"""\
Info when a tool's definition takes over {TOKENS.default} tokens, and when tools are offered in
{STEPS.default} or more steps and never called, with the tokens that they cost in all.

Definitions are sent with every call, and each one is another wrong choice that the model can make.

Deferred tools and the provider's own are left out. One run is a small sample: a tool that it had no use for
may be vital in the next.""",
    _judge,
    Severity.INFO,
    [TOKENS, STEPS],
    needs_text=False,
)
