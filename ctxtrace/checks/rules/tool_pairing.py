"""tool-pairing."""

from collections.abc import Hashable, Sequence
from itertools import zip_longest

from ctxtrace.analysis.losses import cause_of_loss
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import SETUP, Block, Source, Step, Trace

_NAMELESS = ("tool result", "observation", "api output")


class _Pairs:
    """The calls and results of a context that lack a partner, kept up as blocks are added to it."""

    def __init__(self, called: set[str]) -> None:
        self.calls: list[Block] = []
        self.results: list[Block] = []
        self.has_tools = False
        self.doubted = False
        """A partner may be in a part of the history that the trace lacks."""
        self._called = called
        self._answered: set[str] = set()
        self._has_gap = self._calls_in_words = False
        self._last: Block | None = None

    def add(self, block: Block) -> None:
        whole = block.as_given
        last = self._last
        if block.role == "assistant" and last and last.role != "assistant" and not last.withheld:
            self._has_gap = False  # a whole turn has passed, so no call made in the gap is still open
        if block.withheld and block.source not in SETUP:
            self.doubted |= bool(self.calls)
            self._has_gap, self.calls = True, []
        elif block.served or block.opaque or (whole is not block and whole is self._last):
            pass
        elif block.source is Source.TOOL_CALLS and (block.whole or block.part):
            self._calls_in_words = True
        elif block.source is Source.TOOL_CALLS:
            self.has_tools = True
            self.calls.append(block)
            self._called.add(block.name)
        elif whole.source is Source.TOOL_RESULTS:
            self._answer(whole)
        self._last = whole

    def _answer(self, result: Block) -> None:
        if result.part and not result.call_id:  # loose text, which may hold any number of results
            self.calls = []
        elif call := next((call for call in reversed(self.calls) if _answers(result, call)), None):
            self.calls.remove(call)
            self._answered.add(call.call_id)
        elif result.role == "tool" and self._needs_a_call(result):
            self.has_tools = True
            self.doubted |= self._has_gap
            self.results += [] if self._has_gap else [result]

    def _needs_a_call(self, result: Block) -> bool:
        """One call may report twice. With no id, a result may answer a call that was made in words."""
        if self._calls_in_words and result.name not in self._called:
            return False
        if result.call_id:
            return result.call_id not in self._answered
        follows_words = self._last and self._last.role in ("assistant", "tool") and not self._last.call
        return result.name in self._called or not (follows_words or result.name.lower() in _NAMELESS)


def _answers(result: Block, call: Block) -> bool:
    if result.call_id and call.call_id:
        return result.call_id == call.call_id
    return result.name == call.name or result.name.lower() in _NAMELESS


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    mended = set(filter(_was_mended, traces))
    for lane in lanes_of(traces):
        called: set[str] = set()
        pairs = _Pairs(called)
        keys: dict[Hashable, Hashable] = {}
        for step, following in zip_longest(lane, lane[1:]):
            pairs = _Pairs(called) if step.appended is None else pairs
            for block in step.to_scan:
                pairs.add(block)
            called.update(b.name for b in step.reply.blocks if b.source is Source.TOOL_CALLS and not b.whole)
            if pairs.has_tools:
                notes.passed(step)
            if pairs.doubted:
                notes.unknown(step, "A call or a result may be in the history that the trace lacks.")
            if step.trace not in mended or step.reply.error:
                for lone in _unpaired(step, following, pairs, bool(called)):
                    _report(step, lone, keys, notes)
            elif pairs.calls or pairs.results:
                notes.unknown(step, "The log lacks a call or a result that the provider must have been sent.")


def _was_mended(trace: Trace) -> bool:
    """Providers refuse an unpaired call, so in a retold context that was billed the fault is the log's."""
    return not trace.run.origin.is_verbatim and any(step.reply.usage for step in trace.steps)


def _unpaired(step: Step, following: Step | None, pairs: _Pairs, shows_calls: bool) -> list[list[Block]]:
    calls, results = pairs.calls, pairs.results
    if step.call.shape == "parts":  # they come in any order, and may leave the calls out altogether
        calls = [call for call in calls if not any(_answers(result, call) for result in results)]
        results = [r for r in results if shows_calls and not any(_answers(r, call) for call in pairs.calls)]
    if calls and step.blocks[-1].role == "assistant" and not _was_sent(step, following):
        calls = calls[: len(calls) - _trailing_calls(step)]
    return [lone for lone in (results, calls) if lone]


def _was_sent(step: Step, following: Step | None) -> bool:
    """A dump that ends in a call may have been taken while the tool ran."""
    if step.call.outcome and step.trace.run.origin.exact:
        return True
    goes_on = following and any(
        block.role in ("tool", "assistant") for block in (following.appended or ())[:1]
    )
    return step.call.shape == "request" and not goes_on


def _trailing_calls(step: Step) -> int:
    count = 0
    for block in reversed(step.blocks):
        if block.role != "assistant":
            break
        count += block.source is Source.TOOL_CALLS and not block.served
    return count


def _report(step: Step, lone: list[Block], keys: dict[Hashable, Hashable], notes: RuleResults) -> None:
    """Those that lose their partners at one step are one finding, as are all that trimming leaves."""
    new = [block for block in lone if _pairing_key(block) not in keys]
    for key in dict.fromkeys(keys[_pairing_key(block)] for block in lone if _pairing_key(block) in keys):
        # The finding still holds, and is described already.
        notes.found(step, key, Severity.ERROR, [], section="", message="", evidence="", hint="")
    if not new:
        return
    block, is_call = new[0], new[0].source is Source.TOOL_CALLS
    own, partner = ("call", "result") if is_call else ("result", "call")
    subject = f"The {tool_of(block)} {own}"
    message = f"{subject} has no {partner}" + f", nor have {len(new) - 1} more" * (len(new) > 1)
    if is_cut := _lost_partner(step, block):
        message += f": {cause_of_loss(step)} removed the {partner}"
        hint = "Trim whole turns, so that a call and its results stay or go together."
    elif is_call:
        hint = "Send a result for every call, even one that was refused, interrupted or failed."
    else:
        hint = "Send the assistant's message with the call before its result, under the same id."
    key = (own, None if is_cut else step.number)
    keys.update(dict.fromkeys(map(_pairing_key, new), key))
    evidence = f"{block.call_id or block.name}: {excerpt(block.text, 120)}"
    if is_cut:  # which tool a trim happens to cut through differs from run to run
        about = [About(f"{partner} trimmed away")]
    else:
        about = [About(f"{own} without {partner}", tool_of(each)) for each in new]
    notes.found(
        step,
        key,
        Severity.ERROR,
        about,
        section=block.name,
        message=f"{message}.",
        evidence=evidence,
        hint=hint,
        blocks=new,
        quotes=[block.text],
    )


def _pairing_key(block: Block) -> Hashable:
    return block.source, block.call_id or block.text


def _lost_partner(step: Step, lone: Block) -> bool:
    before = step.previous.blocks if step.previous and step.appended is None else ()
    if lone.source is Source.TOOL_CALLS:
        return any(was.call and _pairing_key(was.call) == _pairing_key(lone) for was in before)
    return any(was.call and _pairing_key(was.whole or was) == _pairing_key(lone) for was in before)


RULE = Rule(
    "tool-pairing",
    "Has every tool call its result, and every result its call?",
    """\
An error when a context holds a tool result without its call, or a call without its result. They are matched
by id, or by name where the format has no ids. If a trim or a summary took the partner, the finding names it.

Providers refuse such a request, and go on refusing it for as long as the history stays so. A host that
accepts it leaves the model to guess what was asked or what came back.

Tools that the provider runs itself need no answer, and a dump taken while a tool runs is not reported. The
verdict is `unknown` where the partner may be in a turn that the trace lacks, and in a rebuilt log or in
spans whose calls were billed, since what was sent must have been whole. A dump taken before your framework
mends the history is a false alarm.""",
    _judge,
    Severity.ERROR,
    needs_text=False,
)
