"""Does one tool result take more room than it should?"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from ctxtrace.analysis.metrics.window import window_at
from ctxtrace.analysis.tool_results import body_of, is_relayed
from ctxtrace.checks.per_block import present
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of, subject_of
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.values.walk import leaves, parsed

SHARE = Threshold("share", 0.25, "The share of the window above which one result is a warning.")
JSON_TOKENS = Threshold("json_tokens", 1500, "The tokens above which a result of raw JSON is info.")

_ENVELOPE = 2
"""Values: a text and its status."""
_ID_KEY = re.compile(r"(?<![^.])[^.\[]*\d\d[^.\[]*")
"""Records kept under ids or dates have their fields in common."""
_KINDS = {Severity.WARNING: "too large", Severity.INFO: "raw JSON"}
_HINTS = {
    Severity.WARNING: "Return a page or a digest of it, and give the model a way to ask for the rest.",
    Severity.INFO: "Return only the fields and the rows that the model needs.",
}


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    def inspect(block: Block, step: Step) -> Iterator[tuple[Hashable, tuple[Severity, str]]]:
        if block.source is not Source.TOOL_RESULTS:
            return
        tokens, window = step.sizes[block], window_at(step)
        if window and tokens > notes.limit(SHARE) * window:
            size = f"takes {tokens:,} tokens, {tokens / window:.0%} of the {window:,}-token window"
            yield (block.name, Severity.WARNING), (Severity.WARNING, size)
        elif tokens > notes.limit(JSON_TOKENS) and _is_raw_json(block, step):
            yield (block.name, Severity.INFO), (Severity.INFO, f"is {tokens:,} tokens of raw JSON")

    for lane in lanes_of(traces):
        for step in (step for step in lane if Source.TOOL_RESULTS in step.sources):
            if window_at(step):
                notes.passed(step)
            else:
                notes.unknown(step, f"the window of {step.model or 'the model'} is not known; pass window=")
        groups = present(lane, inspect)
        for key, group in groups.items():
            block, (severity, size) = group.first
            if severity is Severity.INFO and (block.name, Severity.WARNING) in groups:
                continue
            others = len(group.faults) - 1
            more = f" {others:,} more like it follow{'s' * (others == 1)}." * bool(others)
            message, hint = f"{subject_of(block)} {size}.{more}", _HINTS[severity]
            heaviest = _heaviest(block)
            evidence, quotes = (heaviest, []) if heaviest else (excerpt(block.text, 100), [block.text])
            for step in group.steps:
                notes.found(
                    step,
                    key,
                    severity,
                    [About(_KINDS[severity], tool_of(block))],
                    section=block.name,
                    message=message,
                    evidence=evidence,
                    hint=hint,
                    blocks=[block],
                    quotes=quotes,
                )


def _is_raw_json(result: Block, step: Step) -> bool:
    """Not a text in a thin envelope, nor the result of a tool that the provider runs."""
    if result.served or is_relayed(result, step):
        return False
    return len(list(islice(leaves(parsed(body_of(result))), _ENVELOPE + 1))) > _ENVELOPE


def _heaviest(result: Block) -> str:
    """By characters, each field with its key."""
    weights: Counter[str] = Counter()
    for path, value in leaves(parsed(body_of(result))):
        if path:
            weights[_ID_KEY.sub("*", path)] += len(str(value)) + len(path.rpartition(".")[2]) + 6
    total = weights.total()
    fields = [f"{excerpt(path, 50, end=True)} {size / total:.0%}" for path, size in weights.most_common(3)]
    return f"Heaviest fields: {', '.join(fields)}" if fields else ""


RULE = Rule(
    "bloated-result",
    "Does one tool result take too much room?",
    f"""\
A warning when one result takes over {SHARE.default:.0%} of the window. Info when a result is over
{JSON_TOKENS.default:,} tokens of raw JSON, with its heaviest fields. Each tool is reported once.

A result is sent again at every later step, and most of an API's fields are of no use to the model.

JSON from a file or a program that the model asked to see, and one text in a JSON envelope, are not info. A
task that needs one long document whole is a false alarm.""",
    _judge,
    Severity.WARNING,
    [SHARE, JSON_TOKENS],
)
