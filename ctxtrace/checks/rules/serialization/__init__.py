"""The rule `serialization`: the application mangled a value as it made text of it. `detect.py` finds how."""

from collections.abc import Hashable, Iterator, Sequence

from ctxtrace.checks.per_block import Group, faults_by_key
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of, title_of
from ctxtrace.checks.rules.serialization.detect import Kind, Mangled, mangled
from ctxtrace.checks.subjects import origin_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.tokens.count import count
from ctxtrace.tokens.families import family_of

ESCAPES = Threshold("escapes", 20, "How many escapes a text must hold, as well as being a tenth escapes.")
BASE64 = Threshold("base64_length", 1000, "The characters of base64 from which it warns.")

QUESTION = "Did the application mangle any text?"
EXPLANATION = f"""\
A warning, once for each tool or source and with its cost in tokens, for a Python repr or `[object Object]` as
a whole value, JSON encoded twice, {ESCAPES.default} or more `\\uXXXX` escapes that make up a tenth of a text,
or {BASE64.default:,} or more characters of base64 sent as text.

The model gets none of the data, or pays several times over for a form that it reads less well.

Fenced code, and the output of a tool that runs a program or shows a file, do not count. Such a tool is known
by its name and arguments, so one with an unusual name can raise a false alarm."""

_HINTS = {
    Kind.OBJECT: "Await the value if need be, and serialise its data with JSON.stringify or json.dumps.",
    Kind.REPR: "Send the text itself, or json.dumps(value, ensure_ascii=False), in place of str(value).",
    Kind.TWICE: "Encode it once: the value was already JSON when it was encoded.",
    Kind.ESCAPES: "Keep the characters as they are, as with json.dumps(value, ensure_ascii=False).",
    Kind.BASE64: "Send it as an image or a file part, decode it, or leave it out.",
}


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    def inspect(block: Block, step: Step) -> Iterator[tuple[Hashable, Mangled]]:
        if fault := mangled(block, step, notes.limit(ESCAPES), notes.limit(BASE64)):
            yield block.kind, fault

    for lane in lanes_of(traces):
        notes.passed(*lane)
        for key, group in faults_by_key(lane, inspect).items():
            block, fault = group.first
            message, evidence = f"{_opening(block)} {fault.kind}. {_cost(group)}", excerpt(fault.sample, 100)
            for step in group.steps:
                arrivals = group.arrivals.get(step, ())
                notes.found(
                    step,
                    key,
                    Severity.WARNING,
                    [About(each.kind.name.lower(), origin_of(holder)) for holder, each in arrivals],
                    message=message,
                    evidence=evidence,
                    hint=_HINTS[fault.kind],
                    blocks=[block],
                    quotes=[fault.quote or fault.sample],
                )


def _opening(block: Block) -> str:
    """The words of the message before the kind of fault, such as "The search result holds"."""
    if block.source is Source.TOOL_CALLS:
        return f"The arguments of {block.name} are"
    return f"{title_of(block)} holds"


def _cost(group: Group[Mangled]) -> str:
    """The sentences that say what a group's first fault costs in tokens, and how many more there are."""
    step, (block, fault) = group.steps[0], group.first
    tokens = step.sizes[block]
    if fault.kind is Kind.OBJECT:
        cost = f"The model gets {tokens:,} tokens, and not the data."
    elif fault.mended is None:
        cost = f"It takes {tokens:,} tokens."
    else:
        vocabulary = family_of(step.model).vocabulary
        needed = count(fault.mended, vocabulary) / max(1, count(block.text, vocabulary))
        cost = f"That wastes about {max(0, round(tokens * (1 - needed))):,} of its {tokens:,} tokens."
    others = len(group.faults) - 1
    verb = "follows" if others == 1 else "follow"
    return f"{cost} {others:,} more like it {verb}." if others else cost


RULE = Rule("serialization", QUESTION, EXPLANATION, _judge, Severity.WARNING, [ESCAPES, BASE64])
