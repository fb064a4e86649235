"""The rule `tool-bloat`: the definitions crowd the window, one is very long, or a tool is never called."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.providers.tool_schemas import OUTPUT_SCHEMA, is_deferred, is_definition, is_described
from ctxtrace.text.listing import first_few

SHARE = Threshold("share", 0.25, "The share of the window above which all definitions are a warning.")
TOKENS = Threshold("tokens", 500, "The most tokens that one tool's definition should take.")
STEPS = Threshold("steps", 10, "How many steps a tool must be offered in before it counts as never called.")

QUESTION = "Do the tool definitions earn their place?"
EXPLANATION = f"""\
A warning when the definitions together take over {SHARE.default:.0%} of the window, if that is known.
Info when a tool's definition takes over {TOKENS.default} tokens, and when tools are offered in
{STEPS.default} or more steps and never called, with the tokens that they cost in all. A `severity` in the
settings applies to the info too.

Definitions are sent with every call, and each one is another wrong choice that the model can make.

Deferred tools and the provider's own are left out. One run is a small sample: a tool that it had no use for
may be vital in the next."""

_CROWDED = "crowded"
"""The kind of fault that is about all the tools together."""
_MOST_NAMED = 5
"""The most tools that the evidence lists."""
_Offer = tuple[dict[str, int], list[Step]]
"""A set of tools, as the tokens of each by name, and the consecutive steps that offer it."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    """Checks the tools of each lane. A call anywhere in the trace counts as a use of the tool."""
    for trace in traces:
        blocks = (block for step in trace.steps for block in (*step.entered, *step.answer.blocks))
        called = {block.name for block in blocks if block.source in (Source.TOOL_CALLS, Source.TOOL_RESULTS)}
        for offers in map(_offers, trace.lanes.values()):
            _judge_share(offers, notes)
            _judge_sizes(offers, notes)
            _judge_use(offers, called, notes)


def _offers(lane: list[Step]) -> list[_Offer]:
    """Groups a lane's steps by their tools. A new offer starts wherever a definition enters or leaves."""
    offers: list[_Offer] = []
    for step in lane:
        if not offers or any(block.source is Source.TOOLS for block in (*step.entered, *step.left)):
            offers.append(({b.name: step.sizes[b] for b in step.blocks if _is_shown_definition(b)}, []))
        offers[-1][1].append(step)
    return offers


def _is_shown_definition(block: Block) -> bool:
    """Whether a block defines one of the application's tools, and the model is shown it.

    The provider's own tools have no text to shorten, and a deferred one costs nothing until it is loaded.
    """
    is_tool = is_definition(block) and block.name != OUTPUT_SCHEMA
    return is_tool and is_described(block.data) and not is_deferred(block.data)


def _judge_share(offers: list[_Offer], notes: RuleResults) -> None:
    """Reports the steps at which the definitions together take too much of the window."""
    for sizes, steps in offers:
        total = sum(sizes.values())
        for window, run in groupby(steps, window_at) if total else ():
            if window and total > notes.limit(SHARE) * window:
                subject = (
                    f"{len(sizes)} tool definitions take" if len(sizes) > 1 else "A tool definition takes"
                )
                message = f"{subject} {total:,} tokens, {total / window:.0%} of the {window:,}-token window."
                hint = "Offer only the tools that the task needs, or load the rest on demand."
                _report(list(run), _CROWDED, sizes, message, hint, notes)


def _judge_sizes(offers: list[_Offer], notes: RuleResults) -> None:
    """Reports the definitions that take too many tokens."""
    most = notes.limit(TOKENS)
    for sizes, steps in offers:
        if sizes:
            notes.passed(*steps)
        if heavy := {name: size for name, size in sizes.items() if size > most}:
            subject = f"{len(heavy)} tool definitions take" if len(heavy) > 1 else "A tool definition takes"
            message = f"{subject} over {most:,} tokens: {sum(heavy.values()):,} in every call."
            hint = "Shorten descriptions, and drop unused parameters."
            _report(steps, "heavy", heavy, message, hint, notes)


def _judge_use(offers: list[_Offer], called: set[str], notes: RuleResults) -> None:
    """Reports the tools that are never called, from the step at which they have been offered long enough."""
    offered, spent = Counter[str](), Counter[str]()
    for sizes, steps in offers:
        for name, size in sizes.items():
            offered[name] += len(steps)
            spent[name] += size * len(steps)
    least = notes.limit(STEPS)
    unused = [name for name in offered if name not in called]
    if idle := {name: spent[name] // offered[name] for name in unused if offered[name] >= least}:
        subject = f"{len(idle)} tools were" if len(idle) > 1 else "A tool was"
        total = sum(spent[name] for name in idle)
        message = f"{subject} never called: {sum(idle.values()):,} tokens a call, {total:,} in all."
        offering = [step for sizes, steps in offers if not idle.keys().isdisjoint(sizes) for step in steps]
        hint = "Offer only the tools that the task needs, or load the rest on demand."
        _report(offering[least - 1 :], "idle", idle, message, hint, notes)


def _report(
    steps: Sequence[Step], key: str, sizes: dict[str, int], message: str, hint: str, notes: RuleResults
) -> None:
    """Reports the tools in `sizes` at these steps, as one finding placed at the largest definition."""
    largest = Counter(sizes).most_common()
    evidence = first_few([f"{name} ({size:,})" for name, size in largest], _MOST_NAMED)
    about, section = [About(key)] if key == _CROWDED else [About(key, name) for name in sizes], largest[0][0]
    # `found` replaces a warning's severity with the one in the settings, which here covers the info too.
    is_raised = key == _CROWDED or RULE.name in notes.config.severities
    definitions = [block for step in steps[:1] for block in step.blocks if block.source is Source.TOOLS]
    blocks = [block for block in definitions if block.name == section]
    for step in steps:
        notes.found(
            step,
            key,
            Severity.WARNING if is_raised else Severity.INFO,
            about,
            section=section,
            message=message,
            evidence=evidence,
            hint=hint,
            blocks=blocks,
        )


RULE = Rule(
    "tool-bloat", QUESTION, EXPLANATION, _judge, Severity.WARNING, [SHARE, TOKENS, STEPS], needs_text=False
)
