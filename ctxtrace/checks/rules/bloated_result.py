"""The rule `bloated-result`: a tool result or a pasted data file takes much of the window, or is raw JSON."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from ctxtrace.analysis.metrics.room import known_keeper
from ctxtrace.analysis.metrics.window import why_no_window, window_at
from ctxtrace.analysis.tool_results import body_of, has_results, is_relayed
from ctxtrace.checks.per_block import faults_by_key
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, Threshold, excerpt, lanes_of, title_of
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.patterns import lazy_pattern
from ctxtrace.values.walk import leaves, parsed

SHARE = Threshold("share", 0.25, "The share of the window above which one result is a warning.")
JSON_TOKENS = Threshold("json_tokens", 1500, "The tokens above which a result of raw JSON is info.")

_ENVELOPE = 2
"""The most values in JSON that only wraps a text, such as `{"text": "...", "status": "ok"}`."""
_ID_KEY = lazy_pattern(r"(?<![^.])[^.\[]*\d\d[^.\[]*")
"""A key that is an id or a date, such as "A1042" in "orders.A1042.price": it has two digits in a row."""
_PUNCTUATION = 6
"""About how many characters of quotes, colon, comma and spaces a JSON field takes."""
_PASTED = "pasted data"
_FEWEST_ROWS = 20
_ROWS_SHARE = 0.7
"""A text is data if it has that many rows, and they hold this share of it."""
_FIELD_LENGTH = 120
"""The most characters that a field of JSON or XML data has on average."""
_ROW = lazy_pattern(
    r"""(?m)^(?:.*?(?:\S[,;]\S|\S\t| \| ).*|\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d).*)"""
)
"""A row of a table, as in "7,lamp,30", or a line of a log that opens with its time."""
_FIELD = lazy_pattern(r"""["']: ?[-"'\d\[{tfnTFN]|</\w+>""")
_KINDS = {Severity.WARNING: "too large", Severity.INFO: "raw JSON"}
_HINTS = {
    Severity.WARNING: "Return a page or a digest of it, and give the model a way to ask for the rest.",
    Severity.INFO: "Return only the fields and the rows that the model needs.",
}
_SERVED_HINT = "Lower the limits of the provider's tool, or clear its results once they are used."


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    """Reports each tool once in a lane. A warning about a tool replaces any info about it."""

    def inspect(block: Block, step: Step) -> Iterator[tuple[Hashable, tuple[Severity, str]]]:
        """If a result is too large, yields its tool and severity as the key, and its size in words."""
        if block.source is not Source.TOOL_RESULTS:
            return
        tokens, window = step.sizes[block], window_at(step)
        if window and tokens > notes.limit(SHARE) * window:
            size = f"takes {tokens:,} tokens, {tokens / window:.0%} of the {window:,}-token window"
            yield (block.name, Severity.WARNING), (Severity.WARNING, size)
        elif tokens > notes.limit(JSON_TOKENS) and _is_raw_json(block, step):
            yield (block.name, Severity.INFO), (Severity.INFO, f"is {tokens:,} tokens of raw JSON")

    for lane in lanes_of(traces):
        steps_with_results = [step for step in lane if has_results(step)]
        for step in steps_with_results:
            if window_at(step):
                notes.passed(step)
            else:
                notes.unknown(step, why_no_window(step))
        _judge_pasted(lane, notes)
        groups = faults_by_key(lane, inspect)
        for key, group in groups.items():
            block, (severity, size) = group.first
            if severity is Severity.INFO and (block.name, Severity.WARNING) in groups:
                continue
            message = f"{title_of(block)} {size}."
            if others := len(group.faults) - 1:
                message += f" {others:,} more like it {'follows' if others == 1 else 'follow'}."
            heaviest = _heaviest_fields(block)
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
                    hint=_SERVED_HINT if block.served else _HINTS[severity],
                    blocks=[block],
                    quotes=quotes,
                )


def _judge_pasted(lane: Sequence[Step], notes: RuleResults) -> None:
    """Reports a data file that was pasted into a user's message, at the steps that hold it."""

    def inspect(block: Block, step: Step) -> Iterator[tuple[str, str]]:
        if block.role != "user" or block.source is Source.TOOL_RESULTS:
            return
        tokens, window = step.sizes[block], window_at(step)
        if window and tokens > notes.limit(SHARE) * window and _is_data(block.text):
            yield _PASTED, f"{tokens:,} tokens, {tokens / window:.0%} of the {window:,}-token window"

    if not any(any(inspect(block, step)) for step in lane for block in step.entered if block.role == "user"):
        return  # spares nearly every lane a second walk
    for group in faults_by_key(lane, inspect).values():
        block, size = group.first
        for step in group.steps:
            notes.found(
                step,
                _PASTED,
                Severity.INFO if known_keeper(step) else Severity.WARNING,
                [About(_PASTED)],
                message=f"Data that was pasted into a user message takes {size}.",
                evidence=excerpt(block.text, 100),
                hint="Send its columns and a few rows, and give the model a tool to query the rest.",
                blocks=[block],
                quotes=[block.text],
            )


def _is_data(text: str) -> bool:
    """Whether a text is mostly a table, a log or records, and not prose or code."""
    if len(_FIELD.findall(text)) >= max(_FEWEST_ROWS, len(text) / _FIELD_LENGTH):
        return True
    rows = _ROW.findall(text)
    return len(rows) >= _FEWEST_ROWS and sum(map(len, rows)) >= _ROWS_SHARE * len(text)


def _is_raw_json(result: Block, step: Step) -> bool:
    """Whether a result is JSON data that the application could have cut down.

    Not so for a text in a JSON envelope, a file or a program's output, or the result of a provider's tool.
    """
    if result.served or is_relayed(result, step):
        return False
    return len(list(islice(leaves(parsed(body_of(result))), _ENVELOPE + 1))) > _ENVELOPE


def _heaviest_fields(result: Block) -> str:
    """The evidence that names a result's largest JSON fields, or "" if it has none.

    A field weighs the characters of its key and value, summed over all rows and all records kept under ids.
    """
    weights: Counter[str] = Counter()
    for path, value in leaves(parsed(body_of(result))):
        if path:
            weights[_ID_KEY.sub("*", path)] += len(str(value)) + len(path.rpartition(".")[2]) + _PUNCTUATION
    total = weights.total()
    fields = [f"{excerpt(path, 50, end=True)} {size / total:.0%}" for path, size in weights.most_common(3)]
    return f"Heaviest fields: {', '.join(fields)}" if fields else ""


RULE = Rule(
    "bloated-result",
    "Does one tool result take too much room?",
    f"""\
A warning when one result takes over {SHARE.default:.0%} of the window, and when a data file (a table, a
log, JSON or XML) that was pasted into a user's message does. Info when a result is over
{JSON_TOKENS.default:,} tokens of raw JSON, with its heaviest fields, and for a paste into an agent that
compacts by itself. Each tool is reported once.

A result is sent again at every later step, and most of an API's fields are of no use to the model.

JSON from a file or a program that the model asked to see, the result of any provider's own tool, and one text
in a JSON envelope are not info. Prose and code that a user pastes do not count. A task that needs one long
document or table whole is a false alarm.""",
    _judge,
    Severity.WARNING,
    [SHARE, JSON_TOKENS],
    weighs_history=True,
)
