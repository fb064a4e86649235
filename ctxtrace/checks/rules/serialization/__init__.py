"""The rule `serialization`: the application mangled a value as it made text of it.

`detect.py` finds mangled values, `characters.py` damaged characters, and `old_reasoning.py` reasoning markup.
"""

from collections.abc import Hashable, Iterator, Sequence

from ctxtrace.analysis.acceptance import Acceptance, acceptance_of
from ctxtrace.checks.per_block import Group, faults_by_key
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of, title_of
from ctxtrace.checks.rules.serialization.characters import (
    FEWEST_ENTITIES,
    FEWEST_GARBLED,
    GLYPH_SHARE,
    REPLACED_SHARE,
    damaged,
)
from ctxtrace.checks.rules.serialization.detect import Kind, Mangled, mangled
from ctxtrace.checks.rules.serialization.old_reasoning import FEWEST_TOKENS, old_thoughts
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
or {BASE64.default:,} or more characters of base64 sent as text. Also a warning for:

- a lone surrogate anywhere, as when a cut goes through an emoji. It is an error if the call was refused;
- text decoded in the wrong encoding: {FEWEST_GARBLED} or more U+FFFD that are {REPLACED_SHARE:.0%} of it, or
  {FEWEST_GARBLED} or more characters of UTF-8 that were read as Windows-1252 or GBK;
- a PDF that was extracted as its font's codes: {GLYPH_SHARE:.0%} of a text is `(cid:12)`, `GLYPH<12>`,
  private-use characters, or words that mix accented letters with symbols such as `¶`;
- {FEWEST_ENTITIES} or more entities such as `&quot;` in a text that is not HTML or XML;
- {FEWEST_TOKENS} or more tokens of `<think>`, or of a `<details>` headed "Thinking", at the start of replies
  from before the latest request.

The model gets none of the data, or pays several times over for a form that it reads less well. Where it
reads as well and costs as little, it is info: plain lists and rows such as `[(1, 'Ada')]`, and compact or
short JSON in a field of other JSON. So is a wrong encoding in under {REPLACED_SHARE:.0%} of a file, a page or
a command's output, stray bytes from a command that was stopped, and base64 that a command printed.
Reasoning is info if it is a single reply's and under half of the context, or if the log was rebuilt and so
does not show what was sent back.

Fenced code, and the output of a tool that runs a program or shows a file, count only for surrogates, a
wrong encoding and a font's codes, and a binary file does not. Such a tool is known by its name and arguments,
so one with an unusual name can raise a false alarm. Reasoning does not count if the prompt asks for its tag,
or the model's maker asks for it back. Some servers strip old `<think>` themselves, and it then costs no
tokens."""

_HINTS = {
    Kind.OBJECT: "Await the value if need be, and serialise its data with JSON.stringify or json.dumps.",
    Kind.REPR: "Send the text itself, or json.dumps(value, ensure_ascii=False), in place of str(value).",
    Kind.TWICE: "Encode it once: the value was already JSON when it was encoded.",
    Kind.ESCAPES: "Keep the characters as they are, as with json.dumps(value, ensure_ascii=False).",
    Kind.BASE64: "Send it as an image or a file part, decode it, or leave it out.",
    Kind.SURROGATE: "Cut text between characters, not UTF-16 units, and mend the stored history too.",
    Kind.MOJIBAKE: "Decode the bytes in the encoding that they were written in.",
    Kind.GLYPHS: "The PDF's fonts do not map to characters. Read it with OCR, or send the file itself.",
    Kind.ENTITIES: "Escape text only where it is displayed, or undo that with html.unescape.",
}


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    def inspect(block: Block, step: Step) -> Iterator[tuple[Hashable, Mangled]]:
        if fault := mangled(block, step, notes.limit(ESCAPES), notes.limit(BASE64)):
            yield (block.kind, fault.is_mild), fault
        for fault in damaged(block, step):
            # One wrong encoding shows in every tool that passes the text on.
            yield (None if fault.kind is Kind.MOJIBAKE else block.kind, fault.kind, fault.is_mild), fault

    for lane in lanes_of(traces):
        notes.passed(*lane)
        _judge_reasoning(lane, notes)
        for key, group in faults_by_key(lane, inspect).items():
            block, fault = group.first
            message, evidence = (
                f"{_opening(block, fault.kind)} {fault.kind}. {_cost(group)}",
                excerpt(fault.sample, 100),
            )
            refused = _refused_for(group) if fault.kind is Kind.SURROGATE else set()
            severity = Severity.INFO if fault.is_mild else Severity.WARNING
            for step in group.steps:
                arrivals = [group.first] if refused else group.arrivals.get(step, ())
                notes.found(
                    step,
                    key,
                    Severity.ERROR if step in refused else severity,
                    [About(each.kind.name.lower(), origin_of(holder)) for holder, each in arrivals],
                    message=f"{message} The call was refused." if step in refused else message,
                    evidence=evidence,
                    hint=_HINTS[fault.kind],
                    blocks=[block],
                    quotes=[fault.quote or fault.sample],
                )


def _refused_for(group: Group[Mangled]) -> set[Step]:
    """The steps that were refused for a lone surrogate. None, if the same model took one at another step."""
    tolerant = {step.model for step in group.steps if acceptance_of(step) is Acceptance.ACCEPTED}
    return {step for step in group.steps if step.model not in tolerant and _was_stopped(step)}


def _was_stopped(step: Step) -> bool:
    """Whether the provider refused a request, or Python could not even encode it."""
    return acceptance_of(step) is Acceptance.REFUSED or "surrogates not allowed" in (step.answer.error or "")


def _judge_reasoning(lane: Sequence[Step], notes: RuleResults) -> None:
    """Reports the steps that are shown earlier replies' reasoning, with what it costs at the last of them."""
    found = [(step, old[0], len(old), sum(each.tokens for each in old)) for step, old in old_thoughts(lane)]
    piles_up = any(replies > 1 or 2 * tokens >= step.total for step, _, replies, tokens in found)
    is_known_sent = lane[0].trace.run.origin.exact
    for step, first, _, tokens in found:
        last, _, _, most = found[-1]
        growth = f", and {most:,} by step {last.number}" if most > tokens else ""
        notes.found(
            step,
            "reasoning",
            Severity.WARNING if piles_up and is_known_sent else Severity.INFO,
            [About("old reasoning")],
            message=f"Earlier replies are sent back with their reasoning as text: {tokens:,} tokens{growth}.",
            evidence=excerpt(first.text, 100),
            hint="Keep the reasoning for display only, and store each reply in the history without it.",
            blocks=[first.block],
            quotes=[first.text],
        )


def _opening(block: Block, kind: Kind) -> str:
    """The words of the message before the kind of fault, such as "The search result holds"."""
    if block.source is Source.TOOL_CALLS:
        return f"The arguments of {block.name} {'hold' if kind is Kind.SURROGATE else 'are'}"
    return f"{title_of(block)} holds"


def _cost(group: Group[Mangled]) -> str:
    """The sentences that say what a group's first fault costs in tokens, and how many more there are."""
    step, (block, fault) = group.steps[0], group.first
    tokens = step.sizes[block]
    if fault.kind is Kind.OBJECT:
        cost = f"The model gets {tokens:,} tokens, and not the data."
    elif fault.kind is Kind.SURROGATE:
        cost = "That is not valid Unicode."
    elif fault.mended is None:
        cost = f"It takes {tokens:,} tokens."
    else:
        vocabulary = family_of(step.model).vocabulary
        needed = count(fault.mended, vocabulary) / max(1, count(block.text, vocabulary))
        cost = f"That wastes about {max(0, round(tokens * (1 - needed))):,} of its {tokens:,} tokens."
    others = len(group.faults) - 1
    verb = "follows" if others == 1 else "follow"
    return f"{cost} {others:,} more like it {verb}." if others else cost


RULE = Rule("serialization", QUESTION, EXPLANATION, _judge, Severity.ERROR, [ESCAPES, BASE64])
