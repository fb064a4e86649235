"""Joins what several processes wrote under one id into runs, without blending two runs of a program.

What one process wrote is a *part*. Parts are one run if their processes are related, or if a call in one
continues a call in another (see `same_conversation`). With requests in capitals and replies in lower case:

    process 1   A
    process 2   A a B     continues process 1, so these two are the run `chat~1`
    process 3   A         continues nothing, so it starts the run `chat`
    process 4   A a B     continues process 3

A rerun may repeat every word of the run before it. So a call continues only one earlier call, and the
nearest wins among equals.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ctxtrace.model import Call, Origin, Run
from ctxtrace.traces import same_conversation
from ctxtrace.traces.same_conversation import CallOutline, OutlineReader, continues
from ctxtrace.values.grouping import grouped

LOOK_BACK = 100
"""How many of its id's latest calls are searched for the one that a call continues."""


def join_parts(written: Iterable[Run]) -> list[Run]:
    """Joins parts into runs, oldest first. The parts are changed in place.

    Of the runs that share an id, the newest keeps it and the one before becomes `ID~1`.
    """
    parts = sorted(written, key=_start_order)
    all_runs = []
    for id, same_id in grouped((part.id, part) for part in parts).items():
        runs = [_merged(group) for group in _split_by_run(same_id) if group[0].calls]
        for age, run in enumerate(reversed(runs)):
            run.id = f"{id}~{age}" if age else id
        all_runs += runs
    _add_gaps_nearby(parts, all_runs)
    return sorted(all_runs, key=lambda run: run.calls[-1].time)


def split_age(id: str) -> tuple[str, str]:
    """Splits `chat~1` into the id that was recorded, `chat`, and the `~1` that `join_parts` added, if any."""
    name, tilde, age = id.rpartition("~")
    return (name, tilde + age) if tilde and age.isdigit() else (id, "")


def _add_gaps_nearby(parts: list[Run], runs: list[Run]) -> None:
    """Gives every run the gaps of the parts that joined no run, such as a file that cannot be read."""
    in_runs = {gap for run in runs for gap in run.gaps}
    left_over = tuple(gap for part in parts for gap in part.gaps if gap not in in_runs)
    for run in runs:
        run.gaps_nearby = left_over


def _start_order(part: Run) -> tuple[float, int]:
    """A key that sorts parts by the time of their first call, and those with no call last.

    On a tie, as in logs without times, a file with a whole run goes before those that repeat some of it.
    """
    start = part.calls[0].time if part.calls else float("inf")
    return start, -len(part.calls) if part.processes else 0


class _Groups:
    """Which parts are known to be one run. Each part starts in a group of its own."""

    def __init__(self, parts: list[Run]) -> None:
        self._group_of = {part: [part] for part in parts}
        self.count = len(parts)

    def together(self, one: Run, other: Run) -> bool:
        """Whether two parts are in the same group."""
        return self._group_of[one] is self._group_of[other]

    def join(self, one: Run, other: Run) -> None:
        """Merges the groups of two parts."""
        if not self.together(one, other):
            smaller, larger = sorted((self._group_of[one], self._group_of[other]), key=len)
            larger += smaller
            self._group_of.update(dict.fromkeys(smaller, larger))
            self.count -= 1

    def key_of(self, part: Run) -> int:
        """A number that the parts of one group share, until the next `join`."""
        return id(self._group_of[part])


def _split_by_run(parts: list[Run]) -> list[list[Run]]:
    """Splits the parts of one id into groups, one for each run."""
    if len(parts) == 1:
        return [parts]
    groups = _Groups(parts)
    _join_related_processes(parts, groups)
    joiner = _ConversationJoiner(groups)
    for part, call in _calls_to_compare(parts, groups):
        if groups.count == 1:
            break
        joiner.add(part, call)
    return list(grouped((groups.key_of(part), part) for part in parts).values())


def _join_related_processes(parts: list[Run], groups: _Groups) -> None:
    """Joins a process to its own other files, to ancestors that wrote, and to those forked in its wrapper."""
    writers = {process for part in parts for process in part.processes}
    first_with: dict[Hashable, Run] = {}
    for part in parts:
        ties = [("process", process) for process in part.processes | (part.ancestors & writers)]
        ties += [("wrapper", wrapper) for call in part.calls[:1] for wrapper in call.wrappers]
        for tie in ties:
            groups.join(part, first_with.setdefault(tie, part))


def _calls_to_compare(parts: list[Run], groups: _Groups) -> Iterator[tuple[Run, Call]]:
    """Yields in time order the recorded calls that are near a change from one group's calls to another's.

    The middle of one group's long stretch is out of any other's reach. Imported logs are left out.
    """
    calls = [(part, call) for part in parts if part.origin == Origin() for call in part.calls]
    calls.sort(key=lambda pair: pair[1].time)
    stretches = [list(stretch) for _, stretch in groupby(calls, lambda pair: groups.key_of(pair[0]))]
    if len(stretches) > 1:
        for stretch in stretches:
            yield from stretch[:LOOK_BACK] + stretch[LOOK_BACK:][-LOOK_BACK:]


@dataclass(slots=True)
class _Process:
    """What is known of a part from its calls so far."""

    reader: OutlineReader
    first_call: CallOutline
    prompts: set[str] = field(default_factory=set)
    """The system prompts that it has sent."""
    records_replies: bool = False


@dataclass(eq=False, slots=True)
class _SeenCall:
    """A call that has been read, and what has become of its conversation since."""

    part: Run
    outline: CallOutline
    first_request: str
    """The request that opened its conversation, if the server holds that. Otherwise its own request."""
    continued_by: dict[str, "_SeenCall"] = field(default_factory=dict)
    """The calls that continued it, by their requests."""
    is_past: bool = False
    """The conversation has moved on to a later turn."""


class _ConversationJoiner:
    """Takes an id's calls in order, and joins each one's part to the part of the call that it continues."""

    def __init__(self, groups: _Groups) -> None:
        self._groups = groups
        self._processes: dict[Run, _Process] = {}
        self._recent: deque[_SeenCall] = deque(maxlen=LOOK_BACK)
        """The latest calls, newest first."""
        self._fixed_histories: dict[Hashable, deque[Run]] = {}
        """For each history that no call produced, such as few-shot examples, the latest parts to send it."""

    def add(self, part: Run, call: Call) -> None:
        """Reads the next call, which `part` wrote."""
        known = self._processes.get(part)
        reader = known.reader if known else OutlineReader(part)
        for outline in reader.read(call):
            process = self._processes.setdefault(part, _Process(reader, outline))
            self._link(_SeenCall(part, outline, outline.latest.request))
            process.prompts.add(outline.prompt)
            process.records_replies |= bool(outline.reply)

    def _link(self, call: _SeenCall) -> None:
        """Finds the call that this one continues and joins their parts, unless this one is a rerun's."""
        outline = call.outline
        earlier = self._previous_on_server(call) if outline.conversation else self._previous_by_text(call)
        if earlier is None:
            senders = self._fixed_histories.setdefault(_history_key(outline), deque(maxlen=LOOK_BACK))
            senders.appendleft(call.part)
        elif not self._is_rerun(call, earlier):
            self._groups.join(call.part, earlier.part)
            earlier.continued_by[outline.latest.request] = call
            if outline.prompt == earlier.outline.prompt and outline.latest != earlier.outline.latest:
                earlier.is_past = True
        self._recent.appendleft(call)

    def _previous_on_server(self, call: _SeenCall) -> _SeenCall | None:
        """The last call with the same `conversation` id. None if this one repeats its first request."""
        conversation = call.outline.conversation
        last = next((each for each in self._recent if each.outline.conversation == conversation), None)
        if last is None or last.first_request == call.first_request:
            return None
        call.first_request = last.first_request
        return last

    def _previous_by_text(self, call: _SeenCall) -> _SeenCall | None:
        """The recent call that this one most likely continues, going by what both hold. None if none fits."""
        candidates = []
        for earlier in self._recent:
            if self._continues(call, earlier) or self._quotes(call, earlier):
                candidates.append(earlier)
                if self._groups.together(call.part, earlier.part):
                    break  # anything older that matches as well belongs to an earlier run
        return max(candidates, key=lambda earlier: self._score(call, earlier), default=None)

    def _continues(self, call: _SeenCall, earlier: _SeenCall) -> bool:
        """Whether the call's history ends with the earlier call's exchange, because it came after that.

        Not if the earlier call only prepared this one's turn, nor if its run sends that as a fixed history.
        """
        if not continues(call.outline, earlier.outline):
            return False
        if earlier.part is call.part and same_conversation.was_prepared_by(call.outline, earlier.outline):
            return False
        senders = self._fixed_histories.get(_history_key(call.outline), ())
        return not any(self._groups.together(part, earlier.part) for part in senders)

    def _quotes(self, call: _SeenCall, earlier: _SeenCall) -> bool:
        """Whether the call quotes the earlier reply, unless that is a stock answer from a prompt."""
        is_quoted = same_conversation.quotes_reply(call.outline, earlier.outline)
        return is_quoted and not self._processes[earlier.part].first_call.shows(earlier.outline.reply)

    def _score(self, call: _SeenCall, earlier: _SeenCall) -> tuple[bool, ...]:
        """The evidence that tells apart runs that go on at the same time, most important first."""
        has_reply = same_conversation.ends_with_reply(call.outline, earlier.outline)
        requests_before = {call.outline.before_answered, earlier.outline.before_latest} - {""}
        return (
            has_reply or not self._processes[earlier.part].records_replies,
            len(requests_before) < 2,  # they do not disagree about the turn before
            self._groups.together(call.part, earlier.part),
            call.part.ancestors == earlier.part.ancestors,
        )

    def _is_rerun(self, call: _SeenCall, earlier: _SeenCall) -> bool:
        """Whether the call repeats a turn as another run would, and not as a retry on another worker does.

        A retry repeats the latest turn, and its worker has begun no conversation of its own.
        """
        repeated = earlier.continued_by.get(call.outline.latest.request)
        if repeated is None or self._groups.together(call.part, earlier.part):
            return False
        return repeated.is_past or call.outline.prompt in self._processes[call.part].prompts


def _history_key(outline: CallOutline) -> Hashable:
    """What identifies a fixed history.

    Under `content = false`, a title call's history looks fixed too. The key then includes the system prompt,
    so that the next turn, which has the same history, can still be joined.
    """
    return outline.history, outline.prompt if outline.unstored else None


def _merged(parts: list[Run]) -> Run:
    """The first part, with the others added to it. A call that a copied file repeats is added only once."""
    run, *others = parts
    if not others:
        return run
    known = {(call.time, call.fingerprint) for call in run.calls}
    for part in others:
        copies = known if part.processes <= run.processes else ()
        run.calls += [call for call in part.calls if (call.time, call.fingerprint) not in copies]
        known.update((call.time, call.fingerprint) for call in part.calls)
        run.tags += part.tags
        run.gaps += part.gaps
        run.message_sources |= part.message_sources
        run.processes |= part.processes
        run.ancestors |= part.ancestors
    run.calls.sort(key=lambda call: call.time)
    return run
