"""Joining what several processes wrote under one id, without blending two runs of a program.

What one process wrote is a part. Parts are one run if their processes are related, or if a call in one
carries on a call in another. A rerun may repeat every word of the run before it, so a call is taken to
carry on only one earlier call, and the nearest wins among equals.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from ctxtrace.model import Call, Origin, Run
from ctxtrace.traces.same_conversation import (
    Gist,
    GistReader,
    carries_on,
    holds_reply,
    opens_turn_of,
    quotes_reply,
    shows,
)

REACH = 100
"""How many calls of its id may come between a call and the one that it carries on."""


def joined(written: Iterable[Run]) -> list[Run]:
    """The runs, oldest first. Of those that share an id, the newest keeps it and the one before is `ID~1`."""
    by_id: dict[str, list[Run]] = {}
    parts = sorted(written, key=_start)
    for part in parts:
        by_id.setdefault(part.id, []).append(part)
    every = []
    for id, own in by_id.items():
        runs = [_merged(group) for group in _grouped(own) if group[0].calls]
        for age, run in enumerate(reversed(runs)):
            run.id = f"{id}~{age}" if age else id
        every += runs
    _keep_gaps(parts, every)
    return sorted(every, key=lambda run: run.calls[-1].time)


def _keep_gaps(parts: list[Run], runs: list[Run]) -> None:
    """Give every run the gaps of the parts that joined none, such as a file that cannot be read."""
    held = {gap for run in runs for gap in run.gaps}
    left_over = tuple(gap for part in parts for gap in part.gaps if gap not in held)
    for run in runs:
        run.gaps_nearby = left_over


def _start(part: Run) -> tuple[float, int]:
    """In logs without times, a file that holds a whole run must come before those that repeat parts of it."""
    return part.calls[0].time if part.calls else float("inf"), -len(part.calls) if part.processes else 0


class _Groups:
    """Which parts are known to be one run."""

    def __init__(self, parts: list[Run]) -> None:
        self._group_of = {part: [part] for part in parts}
        self.count = len(parts)

    def together(self, one: Run, other: Run) -> bool:
        return self._group_of[one] is self._group_of[other]

    def join(self, one: Run, other: Run) -> None:
        if not self.together(one, other):
            smaller, larger = sorted((self._group_of[one], self._group_of[other]), key=len)
            larger += smaller
            self._group_of.update(dict.fromkeys(smaller, larger))
            self.count -= 1

    def listed(self) -> list[list[Run]]:
        """The groups, and the parts in each, in the order that the parts were given."""
        groups: dict[int, list[Run]] = {}
        for part, group in self._group_of.items():
            groups.setdefault(id(group), []).append(part)
        return list(groups.values())


def _grouped(parts: list[Run]) -> list[list[Run]]:
    if len(parts) == 1:
        return [parts]
    groups = _Groups(parts)
    _join_relatives(parts, groups)
    conversations = _Conversations(groups)
    for part, call in _near_handovers(parts, groups):
        if groups.count == 1:
            break
        conversations.add(part, call)
    return groups.listed()


def _join_relatives(parts: list[Run], groups: _Groups) -> None:
    """Joins a process to its own other files, to ancestors that wrote, and to those forked in its wrapper."""
    writers = {process for part in parts for process in part.processes}
    first_with: dict[Hashable, Run] = {}
    for part in parts:
        ties = [("process", process) for process in part.processes | (part.ancestors & writers)]
        ties += [("wrapper", wrapper) for call in part.calls[:1] for wrapper in call.wrappers]
        for tie in ties:
            groups.join(part, first_with.setdefault(tie, part))


def _near_handovers(parts: list[Run], groups: _Groups) -> Iterator[tuple[Run, Call]]:
    """The recorded calls in order, but for the middle of a long stretch that one process had to itself."""
    calls = [(part, call) for part in parts if part.origin == Origin() for call in part.calls]
    calls.sort(key=lambda each: each[1].time)
    stretches: list[list[tuple[Run, Call]]] = []
    for part, call in calls:
        if not stretches or not groups.together(part, stretches[-1][0][0]):
            stretches.append([])
        stretches[-1].append((part, call))
    for stretch in stretches if len(stretches) > 1 else ():
        yield from stretch[:REACH]
        yield from stretch[REACH:][-REACH:]


@dataclass(slots=True)
class _Process:
    """What is known of a part from its calls so far."""

    reader: GistReader
    opening: Gist
    prompts: set[str] = field(default_factory=set)
    records_replies: bool = False


@dataclass(eq=False, slots=True)
class _Seen:
    part: Run
    gist: Gist
    first_request: str
    """The one that opened its conversation, if the server holds that."""
    sequels: dict[str, "_Seen"] = field(default_factory=dict)
    """The calls that carried it on, by their requests."""
    is_past: bool = False
    """The conversation has moved on to a later turn."""


class _Conversations:
    """Takes an id's calls in order, and joins the part of each to that of the call it carries on."""

    def __init__(self, groups: _Groups) -> None:
        self._groups = groups
        self._processes: dict[Run, _Process] = {}
        self._recent: deque[_Seen] = deque(maxlen=REACH)
        self._seeded: dict[Hashable, deque[Run]] = {}
        """The latest parts to send each history that no call produced, such as few-shot examples."""

    def add(self, part: Run, call: Call) -> None:
        known = self._processes.get(part)
        reader = known.reader if known else GistReader(part)
        for gist in reader.read(call):
            process = self._processes.setdefault(part, _Process(reader, gist))
            self._link(_Seen(part, gist, gist.latest.request))
            process.prompts.add(gist.prompt)
            process.records_replies |= bool(gist.reply)

    def _link(self, seen: _Seen) -> None:
        part, gist = seen.part, seen.gist
        earlier = self._on_server(seen) if gist.conversation else self._carried_on(seen)
        if earlier is None:
            self._seeded.setdefault(_seed_of(gist), deque(maxlen=REACH)).appendleft(part)
        elif not self._is_replay(seen, earlier):
            self._groups.join(part, earlier.part)
            earlier.sequels[gist.latest.request] = seen
            earlier.is_past |= gist.prompt == earlier.gist.prompt and gist.latest != earlier.gist.latest
        self._recent.appendleft(seen)

    def _on_server(self, seen: _Seen) -> _Seen | None:
        """The last call with the same `conversation`, unless this one asks its first question again."""
        last = next((each for each in self._recent if each.gist.conversation == seen.gist.conversation), None)
        if last is None or last.first_request == seen.first_request:
            return None
        seen.first_request = last.first_request
        return last

    def _carried_on(self, seen: _Seen) -> _Seen | None:
        candidates = []
        for earlier in self._recent:
            if self._takes_up(seen, earlier) or self._quotes(seen, earlier):
                candidates.append(earlier)
                if self._groups.together(seen.part, earlier.part):
                    break  # anything older that matches as well belongs to an earlier run
        return max(candidates, key=lambda earlier: self._likelihood(seen, earlier), default=None)

    def _takes_up(self, seen: _Seen, earlier: _Seen) -> bool:
        if not carries_on(seen.gist, earlier.gist):
            return False
        if earlier.part is seen.part and opens_turn_of(seen.gist, earlier.gist):
            return False
        seeded = self._seeded.get(_seed_of(seen.gist), ())
        return not any(self._groups.together(part, earlier.part) for part in seeded)

    def _quotes(self, seen: _Seen, earlier: _Seen) -> bool:
        """A stock answer that the program's own prompt holds is no quotation."""
        opening = self._processes[earlier.part].opening
        return quotes_reply(seen.gist, earlier.gist) and not shows(opening, earlier.gist.reply)

    def _likelihood(self, seen: _Seen, earlier: _Seen) -> tuple[bool, ...]:
        """What tells apart runs that go on at the same time, the weightiest first."""
        gist, before = seen.gist, earlier.gist
        earlier_requests = {gist.before_answered, before.before_latest} - {""}
        return (
            holds_reply(gist, before) or not self._processes[earlier.part].records_replies,
            len(earlier_requests) < 2,
            self._groups.together(seen.part, earlier.part),
            seen.part.ancestors == earlier.part.ancestors,
        )

    def _is_replay(self, seen: _Seen, earlier: _Seen) -> bool:
        """Whether it repeats a turn as another run would, and not as a retry on another worker does.

        A retry repeats the latest turn, and its worker has begun no conversation of its own.
        """
        twin = earlier.sequels.get(seen.gist.latest.request)
        if twin is None or self._groups.together(seen.part, earlier.part):
            return False
        return twin.is_past or seen.gist.prompt in self._processes[seen.part].prompts


def _seed_of(gist: Gist) -> Hashable:
    """Without text, a title call's history looks fixed too, so it must not count against the next turn's."""
    return gist.history, gist.prompt if gist.unstored else None


def _merged(parts: list[Run]) -> Run:
    """The first part, with the others added to it."""
    run, *others = parts
    if not others:
        return run
    known = {(call.time, call.fingerprint) for call in run.calls}
    for part in others:
        may_be_copy = part.processes <= run.processes
        run.calls += [
            call for call in part.calls if not (may_be_copy and (call.time, call.fingerprint) in known)
        ]
        known.update((call.time, call.fingerprint) for call in part.calls)
        run.tags += part.tags
        run.gaps += part.gaps
        run.message_sources |= part.message_sources
        run.processes |= part.processes
        run.ancestors |= part.ancestors
    run.calls.sort(key=attrgetter("time"))
    return run
