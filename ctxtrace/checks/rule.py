"""How to write a built-in rule, and the types that rules report with. `own/` has a team's own rules.

A rule is a module in `checks/rules/` that defines a `RULE` and is listed in `checks/__init__.py`. Its
`judge` function walks the steps and tells a `RuleResults`, called `notes`, what it sees at each:

    LONGEST = Threshold("tokens", 5000, "The most tokens that memory should take.")

    def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
        for lane in lanes_of(traces):
            for step in lane:
                notes.passed(step)
                tokens = step.sources.get(Source.MEMORY, 0)
                if tokens > notes.limit(LONGEST):
                    notes.found(
                        step,
                        "memory",  # the key: steps that share it make one finding
                        Severity.WARNING,
                        [About("too long")],  # what identifies the fault in another run
                        section="memory",
                        message="Memory is too long.",
                        evidence=f"{tokens:,} tokens",
                        hint="Keep only what this task needs.",
                    )

    QUESTION = "Is memory short?"
    EXPLANATION = "A warning when memory takes over 5,000 tokens."
    RULE = Rule("long-memory", QUESTION, EXPLANATION, _judge, Severity.WARNING, [LONGEST])

A step repeats almost all of the one before, so a rule that reads blocks should not read them all at every
step. `per_block.py` and `traces/tally.py` have walks that read only what is new.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar, cast

from ctxtrace.caching import trace_cache
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Block, Json, Source, Step, Trace
from ctxtrace.traces.contradiction import OVERSTATED, is_overstated

_Number = TypeVar("_Number", bound=float)
_QUOTE_LENGTH = 160
"""The most characters that are kept of each of a finding's `quotes`."""
MOST_LISTED = 3
"""The most items that a finding lists before it says "and 2 more"."""


class Severity(StrEnum):
    """How serious a finding is, from most to least: a certain defect, a probable one, or worth knowing."""

    ERROR = "error"
    WARNING = "warning"
    INFO = "info"

    __repr__ = str.__repr__


class Verdict(StrEnum):
    """What a rule concludes about a step or a trace, from worst to best.

    `UNKNOWN`: the trace lacks what the rule needs. `SKIP`: the rule does not apply, or is turned off.
    """

    FAIL = "fail"
    WARN = "warn"
    UNKNOWN = "unknown"
    PASS = "pass"
    SKIP = "skip"

    __repr__ = str.__repr__


VERDICT_OF = {Severity.ERROR: Verdict.FAIL, Severity.WARNING: Verdict.WARN, Severity.INFO: Verdict.PASS}


class About(NamedTuple):
    """What one fault is about. Its kind and subject must be the same in every run that has the fault."""

    kind: str
    """Which of the rule's faults it is, such as "lost"."""
    subject: str = ""
    """The constraint, tool, placeholder or source, if the fault has one. See `subjects.py`."""
    label: str = ""
    """What a message calls the subject, if that differs."""


class Identity(NamedTuple):
    """What makes a fault the same in two runs. As text: "placeholder: unfilled: {name}"."""

    rule: str
    kind: str
    subject: str

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


class Sighting(NamedTuple):
    """The step at which a finding gained an identity, and what a message calls that identity."""

    step: int
    label: str


@dataclass(eq=False, slots=True)
class Finding:
    """One thing that a rule reports, over a range of steps.

    The fields up to `hint` are public. `message`, `evidence` and `hint` are prose for people, and code must
    never parse them: it reads the private `identities`, `blocks` and `quotes` instead.
    """

    rule: str
    severity: Severity
    step: int
    """The number of the first step at which it holds."""
    last_step: int
    section: str
    """The name of the section or the source where the fault is. Empty if it has no place."""
    message: str
    """What is wrong, in a sentence or two."""
    evidence: str
    """The excerpts or figures that show it."""
    hint: str
    """What to do about it."""
    identities: dict[Identity, Sighting] = field(default_factory=dict, repr=False)
    """One for each fault that it groups, over all its steps. Runs are compared by these."""
    blocks: tuple[Block, ...] = field(default=(), repr=False)
    """The blocks that show the fault at its first step. Empty if it is about a whole source, or a loss."""
    quotes: tuple[str, ...] = field(default=(), repr=False)
    """Text from the trace that shows the fault, best first. The viewer finds and highlights it."""
    by_lane: "tuple[Finding, ...]" = field(default=(), repr=False)
    """If several lanes have the fault, each one's own finding, which this one stands for. Else empty."""

    def as_json(self) -> dict[str, Json]:
        """The public fields, as every JSON output gives them."""
        names = ("rule", "severity", "step", "last_step", "section", "message", "evidence", "hint")
        return {name: getattr(self, name) for name in names}


class Description(NamedTuple):
    """The keyword arguments of `RuleResults.found`, for a rule that passes the same ones at many steps."""

    section: str
    message: str
    evidence: str
    hint: str
    quotes: Sequence[str]


@dataclass(frozen=True, eq=False)
class Threshold(Generic[_Number]):
    """A number that the settings can change. An int is a count, and a float is a share from 0 to 1."""

    name: str
    """Its key in the rule's table of the settings."""
    default: _Number
    meaning: str
    """The sentence that `ctxtrace rules` prints for it."""


@dataclass(frozen=True, slots=True)
class Rule:
    """A health check: its documentation, and the function that runs it."""

    name: str
    """Such as "tool-loop", for the module `rules/tool_loop`."""
    question: str
    """What the rule asks, in a few words."""
    explanation: str
    """Markdown paragraphs: what it finds, why that matters, and its known false alarms."""
    judge: "Callable[[Sequence[Trace], RuleResults], None]"
    """Runs the rule. It is called once, with all the traces that are checked together."""
    gravest: Severity
    """The highest severity that it reports, unless the settings change that."""
    thresholds: "Sequence[Threshold[int] | Threshold[float]]" = ()
    needs_text: bool = True
    """If true, a trace without text (`content = false`) gets `unknown` and is not passed to `judge`.

    So does a step whose call is `incomplete`: it is passed with its trace, but nothing is reported there.
    """
    defined_in: str = ""
    """For a team's own rule, "the settings" or its file. Empty for a built-in one."""
    weighs_history: bool = False
    """Whether its errors and warnings say that a context holds too much, such as a pile of old failures.

    They become `unknown` where the usage shows that the agent sent far less than its log has.
    """


class RuleFailed(CtxtraceError):
    """One of a team's own rules could not be run. No check may pass without it, so the whole job stops."""


class Budget(NamedTuple):
    """The most that one source may take of a context."""

    most: float
    is_share: bool
    """Whether `most` is a share of the context, from 0 to 1. Otherwise it is in tokens."""


@dataclass(frozen=True)
class CheckConfig:
    """What the settings and the flags ask of the checks."""

    off: frozenset[str] = frozenset()
    """The names of the rules that do not run."""
    severities: Mapping[str, Severity] = field(default_factory=dict)
    """By rule name, the severity that replaces the rule's own."""
    thresholds: Mapping[object, float] = field(default_factory=dict)
    """By `Threshold`, the value that replaces its default."""
    budgets: Mapping[Source, Budget] = field(default_factory=dict)
    order: Sequence[Source] = ()
    """The order in which sources should stand in a context."""
    constraints: Sequence[str] = ()
    """Constraints that are declared for the main agent of every trace, in all its lanes."""


class RuleResults:
    """Collects one rule's verdicts and findings, by step. A step that it hears nothing about is skipped."""

    def __init__(self, rule: Rule, config: CheckConfig) -> None:
        self.rule, self.config = rule, config
        self._by_key: dict[tuple[Trace, str, Severity, Hashable], Finding] = {}
        self.verdicts: dict[Step, set[Verdict]] = {}
        """Every verdict that was given at a step. The worst one counts."""
        self.findings: dict[Step, list[Finding]] = {}
        self.unknowns: dict[Step, str] = {}
        """Why the rule could not judge a step."""
        self.others: Iterable[RuleResults] = ()
        """The results of all the rules of this check. They are complete only for the last to run."""

    def has_other_error(self, step: Step) -> bool:
        """Whether a built-in rule that has already run gave an error at this step."""
        built_in = (other for other in self.others if other is not self and not other.rule.defined_in)
        return any(Verdict.FAIL in other.verdicts.get(step, ()) for other in built_in)

    def limit(self, threshold: Threshold[_Number]) -> _Number:
        """The threshold's value in the settings, or else its default."""
        return cast(_Number, self.config.thresholds.get(threshold, threshold.default))

    def passed(self, *steps: Step) -> None:
        """Note that the rule applies at these steps. An error, a warning or `unknown` there overrides it."""
        for step in steps:
            self.verdicts.setdefault(step, set()).add(Verdict.PASS)

    def unknown(self, step: Step, why: str) -> None:
        """Note that the trace lacks what the rule needs to judge this step. `why` is shown to the user."""
        self.verdicts.setdefault(step, set()).add(Verdict.UNKNOWN)
        self.unknowns[step] = why

    def found(
        self,
        step: Step,
        key: Hashable,
        severity: Severity,
        about: Iterable[About],
        *,
        message: str,
        evidence: str,
        hint: str,
        section: str | None = None,
        blocks: Sequence[Block] = (),
        quotes: Iterable[str] = (),
    ) -> None:
        """Report a fault. Call it at every step where the fault holds, in order.

        Calls with the same lane, `key` and `severity` make one finding. The first call's keyword arguments
        become its fields (see `Finding`), and `section` defaults to the name of the first of `blocks`. Later
        calls only move its `last_step` and add what they are `about` to its identities.
        """
        if step.call.incomplete and self.rule.needs_text:
            return
        rule, finding_key = self.rule, (step.trace, step.lane, severity, key)
        # A severity in the settings leaves info as info, unless the rule reports nothing else.
        if severity is not Severity.INFO or rule.gravest is Severity.INFO:
            severity = self.config.severities.get(rule.name, severity)
        if rule.weighs_history and severity is not Severity.INFO and is_overstated(step):
            self.unknown(step, OVERSTATED)
            return
        if (finding := self._by_key.get(finding_key)) is None:
            if section is None:
                section = blocks[0].name if blocks else ""
            finding = Finding(rule.name, severity, step.number, step.number, section, message, evidence, hint)
            finding.blocks = tuple(blocks)
            finding.quotes = tuple(filter(None, map(_shortened, quotes)))
            self._by_key[finding_key] = finding
        for kind, subject, label in about:
            if (identity := Identity(rule.name, kind, subject)) not in finding.identities:
                name = f"{excerpt(label or subject)} ({kind})" if subject else kind
                finding.identities[identity] = Sighting(step.number, name)
        finding.last_step = step.number
        self.findings.setdefault(step, []).append(finding)
        self.verdicts.setdefault(step, set()).add(VERDICT_OF[severity])


def _shortened(quote: str) -> str:
    """The start of a quote on one line. It gets no ellipsis, since it is searched for in the trace."""
    return " ".join(quote[: 4 * _QUOTE_LENGTH].split())[:_QUOTE_LENGTH]


def lanes_of(traces: Sequence[Trace]) -> Iterator[list[Step]]:
    """The steps of every lane of every trace."""
    for trace in traces:
        yield from _lanes_in(trace)


@trace_cache  # every rule asks
def _lanes_in(trace: Trace) -> list[list[Step]]:
    return list(trace.lanes.values())


def excerpt(text: str, length: int = 160, *, end: bool = False) -> str:
    """The first `length` characters of a text, or with `end` the last, on one line. "…" marks a cut."""
    line = " ".join((text[-4 * length :] if end else text[: 4 * length]).split())
    if len(line) <= length and len(text) <= 4 * length:
        return line
    return f"…{line[-length:]}" if end else f"{line[:length]}…"


def first_lines(lines: Sequence[str]) -> str:
    """Evidence that lists the first few lines, and then says "and 2 more" for any others."""
    if len(lines) > MOST_LISTED:
        lines = [*lines[:MOST_LISTED], f"and {len(lines) - MOST_LISTED} more"]
    return "\n".join(lines)


def place_of(block: Block) -> str:
    """What a message calls a block, such as "the search result" or "the system prompt"."""
    match block.source:
        case Source.TOOL_RESULTS:  # a result written as text is named after its heading, not its tool
            is_named = block.call or (block.role == "tool" and not block.part)
            return f"the {block.name.removesuffix(' result')} result" if is_named else "a tool result"
        case Source.TOOL_CALLS | Source.TOOLS:
            return f"the {block.name} {'definition' if block.source is Source.TOOLS else 'call'}"
        case Source.SYSTEM if block.name in ("system", "system prompt"):
            return "the system prompt"
    return f"the {block.name} {'message' if block.name == block.role else 'section'}"


def title_of(block: Block) -> str:
    """`place_of` with a capital letter, to open a sentence."""
    place = place_of(block)
    return place[0].upper() + place[1:]
