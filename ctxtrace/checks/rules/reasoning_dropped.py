"""reasoning-dropped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.model import Block, Source, Step, Trace

_CLAUDE, _GEMINI, _DEEPSEEK = "signed thinking", "thought signature", "reasoning_content"
_MODELS = {_CLAUDE: "claude", _GEMINI: r"gemini-(?:[3-9]|[1-9]\d)", _DEEPSEEK: "deepseek(?!.*r1)"}


@dataclass
class _Turn:
    """The replies since the person last spoke whose calls have been answered."""

    replies: list[list[Block]] = field(default_factory=list)
    _reply: list[Block] = field(default_factory=list)

    def add(self, block: Block) -> None:
        if block.role == "assistant" or block.served:
            self._reply.append(block)
        elif block.role == "tool" and self._reply:
            self.replies.append(self._reply)
            self._reply = []
        elif block.is_request and block.opens:
            self.replies, self._reply = [], []


@cache
def _needed_by(model: str | None) -> str | None:
    return next((what for what, names in _MODELS.items() if re.search(names, (model or "").lower())), None)


def _amount(what: str, reply: Sequence[Block]) -> int:
    if what == _CLAUDE:
        return sum(block.signed for block in reply)
    return any(block.signed if what == _GEMINI else block.source is Source.REASONING for block in reply)


def _first_call(reply: Sequence[Block]) -> Block | None:
    """Of parallel calls, the first carries the signature."""
    return next((b for b in reply if b.source is Source.TOOL_CALLS and not (b.served or b.whole)), None)


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of([trace for trace in traces if trace.run.origin.is_verbatim]):
        given: dict[tuple[str | None, str, int], int] = {}
        turn, judged, lost = _Turn(), None, None
        for step in lane:
            turn = _Turn() if step.appended is None else turn
            for block in step.to_scan:
                turn.add(block)
            if not (what := _needed_by(step.model)):
                continue
            if judged is not turn.replies:
                judged, done, lost, applies = turn.replies, 0, None, False
            for reply in turn.replies[done:]:
                if (call := _first_call(reply)) and (owed := _owed(step, what, call, given)):
                    applies, lost = True, lost or (call if _amount(what, reply) < owed else None)
            done = len(turn.replies)
            if applies and step.parameters.thinking is not False:
                notes.passed(step)
                if lost:
                    _report(step, what, lost, notes)
            if call := _first_call(step.reply.blocks):
                given[step.model, call.call_id, call.key] = _amount(what, step.reply.blocks)


def _owed(step: Step, what: str, call: Block, given: dict[tuple[str | None, str, int], int]) -> int:
    """What the reply came with. Gemini's own API always signs, so there no reply need be on record."""
    always = what == _GEMINI and step.parameters.api == "gemini" and not step.reply.usage
    return given.get((step.model, call.call_id, call.key), given.get((step.model, "", call.key), always))


def _report(step: Step, what: str, call: Block, notes: RuleResults) -> None:
    notes.found(
        step,
        what,
        Severity.WARNING,
        [About("dropped", what)],
        section=call.name,
        message=f"The {call.name} call was sent back without its {what}, which {step.model} needs.",
        evidence=f"{call.name} {excerpt(call.text, 120)}",
        hint="Append the reply to the history as it came, instead of rebuilding it from its text and calls.",
        blocks=[call],
        quotes=[call.text],
    )


RULE = Rule(
    "reasoning-dropped",
    "Did the model get its reasoning back?",
    """\
A warning when a reply that called a tool is sent back, in the same turn, without what its provider needs:
Claude's thinking blocks and their signatures, the thought signature of Gemini 3 and later, or DeepSeek's
`reasoning_content`. The reply must be on record, except in Gemini's own format, where every call is signed.

The provider refuses the request, or the model carries on without the plan that led to the call.

Reasoning from before the latest user message, another model's reasoning, and Gemini's placeholder signature
are not reported, nor are rebuilt logs and spans, which do not keep signatures. A gateway that puts the
reasoning back for you is a false alarm.""",
    _judge,
    Severity.WARNING,
    needs_text=False,
)
