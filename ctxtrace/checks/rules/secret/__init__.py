"""The rule `secret`: the model was shown a credential.

Credentials are masked before a trace is stored, so this looks for the masks, such as `[masked:password]`.
`masks.py` finds them and judges how much each matters.
"""

from collections.abc import Sequence
from functools import partial

from ctxtrace.analysis.tool_results import path_of
from ctxtrace.checks.per_block import Group, faults_by_key
from ctxtrace.checks.rule import MOST_LISTED, About, Rule, RuleResults, Severity, excerpt, lanes_of, place_of
from ctxtrace.checks.rules.secret.masks import credentials_in
from ctxtrace.checks.subjects import origin_of
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.pieces.privacy.secrets.grades import FOR_TESTS, SHAPELESS_KINDS, WEAK
from ctxtrace.text.listing import first_few

QUESTION = "Was the model shown a credential?"
EXPLANATION = """\
A warning when the context held a key of known shape, or a value that looks issued in a URL or under a name
such as `DB_PASSWORD`. These are masked before a trace is stored, so the finding gives the name and the kind,
and never the value. The provider received it as it was, and the model may repeat it in a reply or a call.
Keys of one shape are one finding, which names each place, since they are mostly one key that is seen again.

It is only info if the model wrote the value itself, or if it probably guards nothing:

- It is weak (`hunter22`), is cut short, says that it is for tests, or has a name that calls it a test's,
  public, encrypted or an id (`folder_token`).
- It stands in a test's code, is a JWT in a test's report, or is a token that `localhost` or a login tool has
  just given out, or that a web page gives to every visitor.
- It is a Firebase web key or a Supabase anon key, or the password of a database on this machine or in a
  container beside it.
- It is only called a token, as many ids are, and is not in a short message from the user.
- It is the plain `key` of a link or a record in a result, a passage or a long paste.
- It has no known shape, a file or a command's output shows it, and its name does not say that it opens a
  service. `SHOP_API_KEY` and `DB_PASSWORD` say so, but not `token`, `password` or `JWT_SECRET`.

Placeholders, values from manuals and example files, signed links, matches of your `redact` patterns and a
request's own credentials do not count."""


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        notes.passed(*lane)
        # One finding for each block that first shows a credential. Later copies belong to that finding.
        leaks: dict[tuple[Block, Severity], dict[str, Group[str]]] = {}
        first_of_shape: dict[tuple[str, Severity], Block] = {}
        for (label, severity), group in faults_by_key(lane, partial(credentials_in, set())).items():
            block, mask = group.first
            if _has_shape(mask):
                block = first_of_shape.setdefault((mask, severity), block)
            leaks.setdefault((block, severity), {})[label] = group
        for (block, severity), groups in leaks.items():
            _report(block, severity, groups, notes)


def _has_shape(mask: str) -> bool:
    """Whether a mask is for a key that is known by its look, such as `[masked:google-key]`."""
    kind = mask.strip("[]").partition(":")[2]
    return kind not in SHAPELESS_KINDS and not kind.startswith((FOR_TESTS, WEAK))


def _report(block: Block, severity: Severity, groups: dict[str, Group[str]], notes: RuleResults) -> None:
    """Report the credentials that a block was the first to show, at each step that holds one of them."""
    own = [label for label, group in groups.items() if group.first[0] is block]
    later = dict.fromkeys(_place(group.first[0]) for group in groups.values() if group.first[0] is not block)
    amount = "a credential" if len(own) == 1 else f"{len(own):,} credentials"
    if severity is Severity.WARNING:
        message = f"The model was shown {amount} in {_place(block)}."
        hint = "Only the trace is masked. Rotate what is real, and filter it out before the call."
    else:
        message = f"The model was shown {amount} in {_place(block)}, probably made up or public."
        hint = "If it does give access to something, rotate it, and filter it out before the call."
    if later:
        message += f" That kind of key comes again in {first_few(list(later), MOST_LISTED)}."
    arrivals = _arrivals(groups)
    steps = {step for group in groups.values() for step in group.steps}
    for step in sorted(steps, key=lambda step: step.number):
        notes.found(
            step,
            block,
            severity,
            arrivals.get(step, ()),
            message=message,
            evidence=first_few(list(groups), MOST_LISTED),
            hint=hint,
            blocks=[block],
            quotes=[groups[label].first[1] for label in own[:MOST_LISTED]],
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


def _place(block: Block) -> str:
    """What the message calls a block, with the path of the file that a result shows."""
    path = path_of(block).partition("?")[0] if block.source is Source.TOOL_RESULTS else ""
    return f"{place_of(block)} for {excerpt(path, 60, end=True)}" if path else place_of(block)


RULE = Rule("secret", QUESTION, EXPLANATION, _judge, Severity.WARNING)
