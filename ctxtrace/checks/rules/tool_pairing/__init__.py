"""The rule `tool-pairing`: a context holds a tool call without its result, or a result without its call."""

from collections.abc import Hashable, Sequence
from functools import partial
from itertools import takewhile

from ctxtrace.analysis.losses import cause_of_loss
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.checks.rules.tool_pairing.misplaced import Misplaced, Order, report_misplaced
from ctxtrace.checks.rules.tool_pairing.open_calls import NAMELESS, OpenCalls, labels_of, labels_sought
from ctxtrace.checks.subjects import tool_of
from ctxtrace.model import SETUP, Block, Source, Step, Trace
from ctxtrace.traces.tally import Copyable, tallies


class _Unpaired(Copyable):
    """A tally of the calls and results in a context that lack a partner."""

    shared = ("_called",)

    def __init__(self, called: set[str]) -> None:
        self.calls = OpenCalls()
        self.results: list[Block] = []
        self.order = Order()
        self.has_tools = False
        self.is_doubtful = False
        """Whether a partner may be in a part of the history that the trace lacks."""
        self._called = called
        """The names of the tools that were called natively so far in the lane. All its tallies share it."""
        self._answered_ids: set[str] = set()
        self._follows_unseen = self._has_text_calls = False
        self._last: Block | None = None

    def add(self, block: Block, _: Step) -> None:
        """Read the next block of the context."""
        self.order.add(block)
        whole, last = block.as_given, self._last
        if block.role == "assistant" and last and last.role != "assistant" and not last.withheld:
            self._follows_unseen = False  # a whole turn has passed, so no unseen call is still open
        if block.withheld and block.source not in SETUP:
            self.is_doubtful |= bool(self.calls)
            self._follows_unseen, self.calls = True, OpenCalls()
        elif block.served or (block.opaque and not block.cleared) or (whole is not block and whole is last):
            pass  # it needs no partner, or is more of a result that was just read
        elif block.source is Source.TOOL_CALLS and (block.whole or block.part):
            self._has_text_calls = True
        elif block.source is Source.TOOL_CALLS:
            self.has_tools = True
            if block.is_async:  # its result may come at any time, or never
                self._answered_ids.add(block.call_id)
            else:
                self.calls.add(block)
            self._called.add(block.name)
        elif whole.source is Source.TOOL_RESULTS:
            self._add_result(whole)
        self._last = whole

    def _add_result(self, result: Block) -> None:
        """Pair a result with the latest open call that it answers, or else note that it has none."""
        if result.part and not result.call_id:  # loose text, which may hold any number of results
            self.calls = OpenCalls()
        elif call := self.calls.take(result):
            self._answered_ids.add(call.call_id)
        elif result.role == "tool" and self._needs_a_call(result):
            self.has_tools = True
            if self._follows_unseen:
                self.is_doubtful = True
            else:
                self.results.append(result)

    def _needs_a_call(self, result: Block) -> bool:
        """Whether a result that answers no open call is a fault.

        It is not if it is a second result for one call, or may answer a call that was written as text.
        """
        if result.call and result.call.is_async:  # the call may have been summarised since
            return False
        if self._has_text_calls and result.name not in self._called:
            return False
        if result.call_id:
            return result.call_id not in self._answered_ids
        follows_text = self._last and self._last.role in ("assistant", "tool") and not self._last.call
        return result.name in self._called or not (follows_text or result.name.lower() in NAMELESS)


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    sent_whole = set(filter(_was_sent_whole, traces))
    misplaced: dict[Trace, list[tuple[Step, Hashable, Misplaced]]] = {trace: [] for trace in traces}
    for lane in lanes_of(traces):
        called: set[str] = set()
        finding_keys: dict[Hashable, str] = {}
        is_retold = False  # the model answered past a gap, so this log does not show what was sent
        walk = tallies(lane, partial(_Unpaired, called), _Unpaired.add, partial(len, called))
        for (step, unpaired), following in zip(walk, [*lane[1:], None], strict=True):
            called.update(b.name for b in step.answer.blocks if b.source is Source.TOOL_CALLS and not b.whole)
            misplaced[step.trace] += ((step, *fault) for fault in unpaired.order.faults.items())
            if unpaired.has_tools:
                notes.passed(step)
            if unpaired.is_doubtful:
                notes.unknown(step, "A call or a result may be in the history that the trace lacks.")
            for blocks in _faults(step, following, unpaired, shows_calls=bool(called)):
                is_retold |= bool(step.answer.blocks) and not step.trace.run.origin.is_verbatim
                if step.answer.error or not (is_retold or step.trace in sent_whole):
                    _report(step, blocks, finding_keys, notes)
                else:
                    notes.unknown(step, "The log lacks a call or a result that must have been sent.")
    for faults in misplaced.values():
        report_misplaced(faults, notes)


def _was_sent_whole(trace: Trace) -> bool:
    """Whether a missing partner must be the log's fault: the log is not verbatim, and its calls were billed.

    A provider would have refused a request with an unpaired call.
    """
    return not trace.run.origin.is_verbatim and any(step.answer.usage for step in trace.steps)


def _faults(step: Step, following: Step | None, unpaired: _Unpaired, shows_calls: bool) -> list[list[Block]]:
    """The unpaired results and then the unpaired calls that are real faults, leaving out an empty list."""
    calls, results = list(unpaired.calls), unpaired.results
    if step.call.shape == "parts":  # named parts come in any order, and may leave the calls out altogether
        filed = {label for call in calls for label in labels_of(call)}
        sought = {label for result in results for label in labels_sought(result)}
        calls = [call for call in calls if sought.isdisjoint(labels_of(call))]
        results = [result for result in results if shows_calls and filed.isdisjoint(labels_sought(result))]
    if calls and step.blocks[-1].role == "assistant" and not _was_sent(step, following):
        last_reply = takewhile(lambda block: block.role == "assistant", reversed(step.blocks))
        running = sum(block.source is Source.TOOL_CALLS and not block.served for block in last_reply)
        calls = calls[: len(calls) - running]
    return [blocks for blocks in (results, calls) if blocks]


def _was_sent(step: Step, following: Step | None) -> bool:
    """Whether a context that ends in a call went to the model, and is not a dump taken while the tool ran."""
    if step.call.outcome and step.trace.run.origin.exact:
        return True
    goes_on = following and following.appended and following.appended[0].role in ("tool", "assistant")
    return step.call.shape == "request" and not goes_on


def _report(step: Step, blocks: list[Block], keys: dict[Hashable, str], notes: RuleResults) -> None:
    """Report unpaired calls, or unpaired results. `keys` has the finding's key for each one reported before.

    Those that turn up at one step make one finding, and so do all that trims leave behind in a lane.
    """
    new = [block for block in blocks if _pairing_key(block) not in keys]
    for key in dict.fromkeys(keys[_pairing_key(block)] for block in blocks if _pairing_key(block) in keys):
        # The finding still holds, and is described already.
        notes.found(step, key, Severity.ERROR, [], message="", evidence="", hint="")
    if not new:
        return
    block, is_call = new[0], new[0].source is Source.TOOL_CALLS
    noun, partner = ("call", "result") if is_call else ("result", "call")
    message = f"The {tool_of(block)} {noun} has no {partner}"
    if len(new) > 1:
        message += f", nor have {len(new) - 1} more"
    key = f"{noun} at step {step.number}"
    about = [About(f"{noun} without {partner}", tool_of(each)) for each in new]
    if _had_partner(step, block):
        message += f": {cause_of_loss(step)} removed the {partner}"
        hint = "Trim whole turns, so that a call and its results stay or go together."
        key, about = noun, [About(f"{partner} trimmed away")]  # which tool a trim hits varies by run
    elif is_call:
        hint = "Send a result for every call, even one that was refused, interrupted or failed."
    else:
        hint = "Send the assistant's message with the call before its result, under the same id."
    keys.update(dict.fromkeys(map(_pairing_key, new), key))
    notes.found(
        step,
        key,
        Severity.ERROR,
        about,
        message=f"{message}.",
        evidence=f"{block.call_id or block.name}: {excerpt(block.text, 120)}",
        hint=hint,
        blocks=new,
        quotes=[block.text],
    )


def _pairing_key(block: Block) -> Hashable:
    """What identifies a call or a result from one step to the next."""
    return block.source, block.call_id or block.text


def _had_partner(step: Step, block: Block) -> bool:
    """Whether an unpaired call or result had its partner at the previous step, before a trim or an edit."""
    before = step.previous.blocks if step.previous and step.appended is None else ()
    if block.source is Source.TOOL_CALLS:
        return any(was.call and _pairing_key(was.call) == _pairing_key(block) for was in before)
    return any(was.call and _pairing_key(was.whole or was) == _pairing_key(block) for was in before)


RULE = Rule(
    "tool-pairing",
    "Has every tool call its result, and every result its call?",
    """\
An error when a context holds a tool result without its call, or a call without its result. They are matched
by id, or by name where the format has no ids. If a trim or a summary took the partner, the finding names it.

Providers refuse such a request, and go on refusing it for as long as the history stays so. A host that
accepts it leaves the model to guess what was asked or what came back.

It also finds two calls with one id, and any other message or text between a call and one of its results.
Hosts differ on these, so each is an error if the request was refused and a warning if no reply is on record.
It is not reported if the same model took it anywhere in the trace.

Tools that the provider runs itself and calls marked `async` need no answer, and a dump taken while a tool
runs is not reported. The verdict is `unknown` where the partner may be in a turn that the trace lacks, and in
a rebuilt log or in spans where the model answered, since what was sent must have been whole. A dump taken
before your framework mends the history is a false alarm.""",
    _judge,
    Severity.ERROR,
    needs_text=False,
)
