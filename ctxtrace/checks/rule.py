"""What a rule is, and the notes that it takes as it walks the steps."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar, cast

from ctxtrace.model import Block, Json, Source, Step, Trace

_Number = TypeVar("_Number", bound=float)
_QUOTE_LENGTH = 160


class Severity(StrEnum):
    """Gravest first."""

    ERROR = "error"
    WARNING = "warning"
    INFO = "info"

    __repr__ = str.__repr__


class Verdict(StrEnum):
    """Worst first."""

    FAIL = "fail"
    WARN = "warn"
    UNKNOWN = "unknown"
    PASS = "pass"
    SKIP = "skip"

    __repr__ = str.__repr__


VERDICT_OF = {Severity.ERROR: Verdict.FAIL, Severity.WARNING: Verdict.WARN, Severity.INFO: Verdict.PASS}


class About(NamedTuple):
    """One fault, as a rule reports it. Its kind and subject must be the same in every run that has it."""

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
    """A fault that a rule found. The fields up to `hint` are public, and the rest are private."""

    rule: str
    severity: Severity
    step: int
    last_step: int
    section: str
    message: str
    evidence: str
    hint: str
    identities: dict[Identity, Sighting] = field(default_factory=dict, repr=False)
    """One for each fault that it groups, over all its steps."""
    blocks: tuple[Block, ...] = field(default=(), repr=False)
    """The blocks that show the fault at its first step. Empty if it is about a whole source, or a loss."""
    quotes: tuple[str, ...] = field(default=(), repr=False)
    """The trace's own words that show the fault, the most telling first."""

    def as_json(self) -> dict[str, Json]:
        """The public fields, as every JSON output gives them."""
        names = ("rule", "severity", "step", "last_step", "section", "message", "evidence", "hint")
        return {name: getattr(self, name) for name in names}


class Description(NamedTuple):
    """The arguments of `Notes.found` that describe a finding, for a rule that gives them at many steps."""

    section: str
    message: str
    evidence: str
    hint: str
    quotes: Sequence[str]


@dataclass(frozen=True, eq=False)
class Threshold(Generic[_Number]):
    """A number that the settings can change. An int is a count, and a float is a share from 0 to 1."""

    name: str
    default: _Number
    meaning: str


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    question: str
    """What the rule asks, in a few words."""
    explanation: str
    """Markdown paragraphs: what it finds, why that matters, and its known false alarms."""
    judge: "Callable[[Sequence[Trace], RuleResults], None]"
    gravest: Severity
    """The gravest finding that it makes by default."""
    thresholds: "Sequence[Threshold[int] | Threshold[float]]" = ()
    needs_text: bool = True
    """Whether it must say `unknown` of a trace recorded with `content = false`."""


class Budget(NamedTuple):
    most: float
    is_share: bool
    """Of the context. Otherwise it is in tokens."""


@dataclass(frozen=True)
class CheckConfig:
    """What the settings and the flags ask of the checks."""

    off: frozenset[str] = frozenset()
    severities: Mapping[str, Severity] = field(default_factory=dict)
    thresholds: Mapping[object, float] = field(default_factory=dict)
    budgets: Mapping[Source, Budget] = field(default_factory=dict)
    order: Sequence[Source] = ()
    constraints: Sequence[str] = ()


class RuleResults:
    """One rule's judgement of each step. At a step that it says nothing about, the rule does not apply."""

    def __init__(self, rule: Rule, setup: CheckConfig) -> None:
        self._rule, self.setup = rule, setup
        self._by_key: dict[tuple[Trace, str, Severity, Hashable], Finding] = {}
        self.verdicts: dict[Step, set[Verdict]] = {}
        self.findings: dict[Step, list[Finding]] = {}
        self.unknowns: dict[Step, str] = {}

    def limit(self, threshold: Threshold[_Number]) -> _Number:
        return cast(_Number, self.setup.thresholds.get(threshold, threshold.default))

    def passed(self, step: Step) -> None:
        """The rule applies here. A finding at the same step outweighs this."""
        self.verdicts.setdefault(step, set()).add(Verdict.PASS)

    def unknown(self, step: Step, why: str) -> None:
        self.verdicts.setdefault(step, set()).add(Verdict.UNKNOWN)
        self.unknowns[step] = why

    def found(
        self,
        step: Step,
        key: Hashable,
        severity: Severity,
        about: Iterable[About],
        *,
        section: str,
        message: str,
        evidence: str,
        hint: str,
        blocks: Iterable[Block] = (),
        quotes: Iterable[str] = (),
    ) -> None:
        """Report a fault. Call it at every step where the fault holds: one key in one lane makes one finding.

        The first call describes the finding. Each call adds what it is `about` to the finding's identities.
        """
        rule, place = self._rule, (step.trace, step.lane, severity, key)
        # A rule that is given another severity keeps its asides as info.
        if severity is not Severity.INFO or rule.gravest is Severity.INFO:
            severity = self.setup.severities.get(rule.name, severity)
        if (finding := self._by_key.get(place)) is None:
            finding = Finding(rule.name, severity, step.number, step.number, section, message, evidence, hint)
            finding.blocks = tuple(blocks)
            finding.quotes = tuple(filter(None, (_on_one_line(quote)[:_QUOTE_LENGTH] for quote in quotes)))
            self._by_key[place] = finding
        for kind, subject, label in about:
            if (identity := Identity(rule.name, kind, subject)) not in finding.identities:
                name = f"{excerpt(label or subject)} ({kind})" if subject else kind
                finding.identities[identity] = Sighting(step.number, name)
        finding.last_step = step.number
        self.findings.setdefault(step, []).append(finding)
        self.verdicts.setdefault(step, set()).add(VERDICT_OF[severity])


def _on_one_line(quote: str) -> str:
    return " ".join(quote[: 4 * _QUOTE_LENGTH].split())


def lanes_of(traces: Sequence[Trace]) -> Iterator[list[Step]]:
    return (lane for trace in traces for lane in trace.lanes.values())


def excerpt(text: str, length: int = 160, *, end: bool = False) -> str:
    """The start or the end of a text, on one line."""
    line = " ".join((text[-4 * length :] if end else text[: 4 * length]).split())
    if len(line) <= length and len(text) <= 4 * length:
        return line
    return f"…{line[-length:]}" if end else f"{line[:length]}…"


def place_of(block: Block) -> str:
    """What a message calls a block, such as "the search result" or "the system prompt"."""
    match block.source:
        case Source.TOOL_RESULTS:  # a result in words is named after its heading, which need not be a tool
            is_named = block.call or (block.role == "tool" and not block.part)
            return f"the {block.name.removesuffix(' result')} result" if is_named else "a tool result"
        case Source.TOOL_CALLS | Source.TOOLS:
            return f"the {block.name} {'definition' if block.source is Source.TOOLS else 'call'}"
        case Source.SYSTEM if block.name in ("system", "system prompt"):
            return "the system prompt"
    return f"the {block.name} {'message' if block.name == block.role else 'section'}"


def subject_of(block: Block) -> str:
    """The same, to open a sentence."""
    place = place_of(block)
    return place[0].upper() + place[1:]
