"""The rule `secret`: the model was shown a credential.

Credentials are masked before a trace is stored, so this looks for the masks, such as `[masked:password]`.
"""

import re
from collections.abc import Iterator, Sequence

from ctxtrace.analysis.tool_results import path_of
from ctxtrace.checks.per_block import Group, faults_by_key
from ctxtrace.checks.rule import MOST_LISTED, About, Rule, RuleResults, Severity, excerpt, lanes_of, place_of
from ctxtrace.checks.subjects import origin_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.pieces.privacy.masking import CREDENTIAL_FIELD, MARKER, REDACTED
from ctxtrace.pieces.privacy.secrets.samples import SAMPLE

QUESTION = "Was the model shown a credential?"
EXPLANATION = """\
A warning when the context held a key of known shape, a password in a URL, or a real-looking value under a
name such as `DB_PASSWORD`. These are masked before a trace is stored, so the finding gives the name and the
kind, and never the value.

The provider received it as it was, and the model may repeat it in a reply or a tool call.

Placeholders, values from manuals and example files, signed links, matches of your `redact` patterns and a
request's own credentials do not count. A real-looking password in a test fixture is a false alarm."""

_GUESSED = ("password", "secret", "token", "url-password")
"""The kinds of mask that were recognised by the text beside them. The other kinds have a known shape."""
_SAMPLE_FILE = re.compile(r"(?i)[._-](?:example|sample|template|dist)(?:\.\w+)?$")
"""The path of an example file, such as `.env.example` or `config.sample.yml`."""
_SAMPLE_LEAD = re.compile(r"(?i)(?:\be\.g\.|\bfor example\b|\bexample:|例如|示例[:：])[^\n。]*\Z")
"""Text that ends inside an example, such as "For example, set DB_PASSWORD="."""
_SIGNED_LINK = re.compile(r"[?&](?:token|jwt)=\Z")
"""Text that ends where a signed link has its token, such as "report.pdf?token="."""
_NAMED = re.compile(
    r"""((?<![A-Za-z\d_.-])[A-Za-z][A-Za-z_.-]{1,40}\d?|密[码碼钥鑰]|口令|令牌)[\\"' ]*[=:：][\\"' ]*\Z"""
)
"""Text that ends by assigning to a name, such as `DB_PASSWORD=` or `"apiKey": "`. Group 1 is the name."""
_CREDENTIAL_NAME = re.compile(r"(?i)key|secret|token|pass|pwd|auth|密|令")
_SCHEME = re.compile(r"\b([a-z][a-z\d+]{1,20})://[^\s/]*\Z")
"""Text that ends inside the login of a URL, such as "postgres://admin:". Group 1 is the scheme."""
_LEAD_CHARS = 80
"""How much of the text before a mask those patterns read."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        notes.passed(*lane)
        # One finding for each block that first shows a credential. Later copies belong to that finding.
        leaks: dict[Block, dict[str, Group[str]]] = {}
        for label, group in faults_by_key(lane, _credentials).items():
            leaks.setdefault(group.first[0], {})[label] = group
        for block, groups in leaks.items():
            count, listed = len(groups), list(groups)[:MOST_LISTED]
            amount = "a credential" if count == 1 else f"{count:,} credentials"
            more = f" and {count - MOST_LISTED:,} more" if count > MOST_LISTED else ""
            message = f"The model was shown {amount} in {_place(block)}."
            arrivals = _arrivals(groups)
            steps = {step for group in groups.values() for step in group.steps}
            for step in sorted(steps, key=lambda step: step.number):
                notes.found(
                    step,
                    block,
                    Severity.WARNING,
                    arrivals.get(step, ()),
                    message=message,
                    evidence=", ".join(listed) + more,
                    hint="Only the trace is masked. Rotate what is real, and filter it out before the call.",
                    blocks=[block],
                    quotes=[groups[label].first[1] for label in listed],
                )


def _arrivals(groups: dict[str, Group[str]]) -> dict[Step, list[About]]:
    """By step, an `About` for each place that brings a credential in. The model's echo of one is left out."""
    arrivals: dict[Step, list[About]] = {}
    for label, group in groups.items():
        for step, faults in group.arrivals.items():
            for block, _ in faults:
                is_echo = block.role == "assistant" or block.source is Source.SUMMARY
                if block is group.first[0] or not is_echo:
                    arrivals.setdefault(step, []).append(About("shown", f"{label} in {origin_of(block)}"))
    return arrivals


def _credentials(block: Block, _: Step) -> Iterator[tuple[str, str]]:
    """The masks of a block's real credentials, each keyed by a label like `DB_PASSWORD=[masked:password]`."""
    for mark in MARKER.finditer(block.text):
        kind, before = mark["kind"], block.text[max(0, mark.start() - _LEAD_CHARS) : mark.start()]
        if kind in (CREDENTIAL_FIELD, REDACTED, SAMPLE) or _SIGNED_LINK.search(before):
            continue
        if kind in _GUESSED and (_SAMPLE_FILE.search(path_of(block)) or _SAMPLE_LEAD.search(before)):
            continue
        yield _lead(kind, before) + mark[0], mark[0]


def _lead(kind: str, before: str) -> str:
    """What a label has before its mask, such as "DB_PASSWORD=" or "postgres://…:". Empty if nothing fits.

    Only a name or a scheme is quoted, since the text around a mask may hold a secret that masking missed.
    """
    if kind == "url-password":
        return f"{scheme[1]}://…:" if (scheme := _SCHEME.search(before)) else ""
    named = _NAMED.search(before)
    return f"{named[1]}=" if named and _CREDENTIAL_NAME.search(named[1]) else ""


def _place(block: Block) -> str:
    """What the message calls a block, with the path of the file that a result shows."""
    path = path_of(block).partition("?")[0] if block.source is Source.TOOL_RESULTS else ""
    return f"{place_of(block)} for {excerpt(path, 60, end=True)}" if path else place_of(block)


RULE = Rule("secret", QUESTION, EXPLANATION, _judge, Severity.WARNING)
