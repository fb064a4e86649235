"""Was the model shown a credential? They are masked before they are stored, so this reads the masks."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ctxtrace.analysis.tool_results import path_of
from ctxtrace.checks.per_block import Group, present
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of, place_of
from ctxtrace.checks.subjects import origin_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.pieces.privacy.masking import FIELD, MARKER, REDACTED
from ctxtrace.pieces.privacy.secrets.samples import SAMPLE

_GUESSED = ("password", "secret", "token", "url-password")
"""Known by the name beside them. The other kinds have a shape of their own."""
_SAMPLE_FILE = re.compile(r"(?i)[._-](?:example|sample|template|dist)(?:\.\w+)?$")
_SAMPLE_LEAD = re.compile(r"(?i)(?:\be\.g\.|\bfor example\b|\bexample:|例如|示例[:：])[^\n。]*\Z")
_SIGNED_LINK = re.compile(r"[?&](?:token|jwt)=\Z")
_NAMED = re.compile(
    r"""((?<![A-Za-z\d_.-])[A-Za-z][A-Za-z_.-]{1,40}\d?|密[码碼钥鑰]|口令|令牌)[\\"' ]*[=:：][\\"' ]*\Z"""
)
_TELLING = re.compile(r"(?i)key|secret|token|pass|pwd|auth|密|令")
_SCHEME = re.compile(r"\b([a-z][a-z\d+]{1,20})://[^\s/]*\Z")


class _Credential(NamedTuple):
    label: str
    """The mask after its name, as in `DB_PASSWORD=[masked:password]`."""
    mask: str


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        for step in lane:
            notes.passed(step)
        # A credential that is repeated further on is still the one leak: that of the block that brought it.
        leaks: dict[Block, list[Group[_Credential]]] = {}
        for group in present(lane, _credentials).values():
            leaks.setdefault(group.first[0], []).append(group)
        for block, groups in leaks.items():
            credentials = [group.first[1] for group in groups]
            labels = [each.label for each in credentials]
            arrivals = _arrivals(groups)
            steps = {step for group in groups for step in group.steps}
            amount = "a credential" if len(labels) == 1 else f"{len(labels):,} credentials"
            message = f"The model was shown {amount} in {_place(block)}."
            evidence = ", ".join(labels[:3]) + f" and {len(labels) - 3:,} more" * (len(labels) > 3)
            for step in sorted(steps, key=lambda step: step.number):
                notes.found(
                    step,
                    block,
                    Severity.WARNING,
                    arrivals.get(step, ()),
                    section=block.name,
                    message=message,
                    evidence=evidence,
                    hint="Only the trace is masked. Rotate what is real, and filter it out before the call.",
                    blocks=[block],
                    quotes=[each.mask for each in credentials[:3]],
                )


def _arrivals(groups: list[Group[_Credential]]) -> dict[Step, list[About]]:
    """Each credential in each place that brings it in. The model's echo of one is no further leak."""
    arrivals: dict[Step, list[About]] = {}
    for group in groups:
        for step, faults in group.arrivals.items():
            for block, credential in faults:
                is_echo = block.role == "assistant" or block.source is Source.SUMMARY
                if block is group.first[0] or not is_echo:
                    subject = f"{credential.label} in {origin_of(block)}"
                    arrivals.setdefault(step, []).append(About("shown", subject))
    return arrivals


def _credentials(block: Block, _: Step) -> Iterator[tuple[Hashable, _Credential]]:
    for mark in MARKER.finditer(block.text):
        kind, before = mark["kind"], block.text[max(0, mark.start() - 80) : mark.start()]
        if kind in (FIELD, REDACTED, SAMPLE) or _SIGNED_LINK.search(before):
            continue
        if kind in _GUESSED and (_SAMPLE_FILE.search(path_of(block)) or _SAMPLE_LEAD.search(before)):
            continue
        label = _lead(kind, before) + mark[0]
        yield label, _Credential(label, mark[0])


def _lead(kind: str, before: str) -> str:
    """Only a name is quoted: the text round a mask may hold a secret that masking missed."""
    if kind == "url-password":
        return f"{scheme[1]}://…:" if (scheme := _SCHEME.search(before)) else ""
    named = _NAMED.search(before)
    return f"{named[1]}=" if named and _TELLING.search(named[1]) else ""


def _place(block: Block) -> str:
    path = path_of(block).partition("?")[0] if block.source is Source.TOOL_RESULTS else ""
    return place_of(block) + f" for {excerpt(path, 60, end=True)}" * bool(path)


RULE = Rule(
    "secret",
    "Was the model shown a credential?",
    """\
A warning when the context held a key of known shape, a password in a URL, or a real-looking value under a
name such as `DB_PASSWORD`. These are masked before a trace is stored, so the finding gives the name and the
kind, and never the value.

The provider received it as it was, and the model may repeat it in a reply or a tool call.

Placeholders, values from manuals and example files, signed links, matches of your `redact` patterns and a
request's own credentials do not count. A real-looking password in a test fixture is a false alarm.""",
    _judge,
    Severity.WARNING,
)
