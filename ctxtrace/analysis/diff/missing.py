"""What one context says that another does not say in any words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ctxtrace.analysis.diff.changes import Change
from ctxtrace.analysis.diff.json_paths import value_changes
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.losses import cause_of_loss
from ctxtrace.analysis.tracking.locate import IN_REPLY
from ctxtrace.matcher.intent import binds
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.match import Match, State, terms_in
from ctxtrace.model import Block, Section, Source, Step
from ctxtrace.text.sentences import sentences

_MOST_WEIGHED = 200  # sentences that are looked for in other words, at one pair of steps
_MOST_READ = 2_000  # sentences that they are looked for in
_RIVALS = 5
_RECORDS = (Source.TOOLS, Source.TOOL_CALLS, Source.TOOL_RESULTS)


class MissingText(NamedTuple):
    section: Section
    text: str
    """A sentence, a line, a JSON value with its path, or the whole section's text."""
    whole: bool = False
    binding: bool = False
    """An instruction from the application or the user."""
    instead: str = ""
    """What the other context says in its place, if that is another figure or the opposite."""
    cause: str = ""
    """The event that took it out of the other run, if that run once had it."""


def lacks_at(before: Step, after: Step, changes: Sequence[Change], keys: Keys) -> list[MissingText]:
    """Binding sentences first, then what the other run once had, and the model's own words last."""
    changes = [change for change in changes if change.kind != "moved"]
    held = {block.key for block in after.blocks}  # one copy of two is no loss
    losses = [change for change in changes if change.before and change.before.block.key not in held]
    if not losses:
        return []
    brought = [change.after.block for change in changes if change.after]
    # The application's and the user's words come first, since only so many are read.
    prose = [block for block in dict.fromkeys((*brought, *after.blocks)) if block.source not in _RECORDS]
    new = [each for block in brought for each in sentences(keys.mask_for(block)(block.text))]
    said = {*new, *(each for block in prose for each in sentences(keys.mask_for(block)(block.text)))}
    old = {each for block in before.blocks if block.source not in _RECORDS for each in sentences(block.text)}
    others = _Sayings((each for block in prose for each in sentences(block.text)), old)
    losses.sort(key=lambda change: not (change.before and _instructs(change.before.block)))
    found = {lack.text: lack for change in losses for lack in _lacks(change, said, others)}
    gone = _departures(after)
    weighed = sorted(found.values(), key=lambda lack: not lack.binding)
    weighed[:_MOST_WEIGHED] = [_with_cause(lack, gone) for lack in weighed[:_MOST_WEIGHED]]
    return sorted(
        weighed, key=lambda lack: (not lack.binding, not lack.cause, lack.section.block.role == "assistant")
    )


def same_in_substance(a: str, b: str) -> bool:
    """Each text keeps every sentence of the other."""
    for one, other in ((a, b), (b, a)):
        sayings, verbatim = _Sayings(sentences(other), set()), set(sentences(other))
        if not all(each in verbatim or sayings.find(each).kept for each in sentences(one)):
            return False
    return True


class _Sayings:
    """Sentences by their key terms, so that the matcher reads only the few that could restate another."""

    def __init__(self, said: Iterable[str], siblings: set[str]) -> None:
        self._said, self._siblings = said, siblings
        self._by_term: defaultdict[str, list[str]] = defaultdict(list)
        self._asked = 0

    def find(self, sentence: str) -> Match:
        self._asked += 1
        if self._asked > _MOST_WEIGHED:
            return Match()
        if self._asked == 1:
            for each in dict.fromkeys(islice(self._said, _MOST_READ)):
                for term in sorted(terms_in(each)):
                    self._by_term[term].append(each)
        shared = Counter(each for term in sorted(terms_in(sentence)) for each in self._by_term[term])
        rivals = [each for each, _ in shared.most_common(_RIVALS)]
        statement = Constraint(sentence, frozenset(self._siblings.intersection(rivals)))
        match = statement.find("\n\n".join(rivals), 0 if binds(sentence) else IN_REPLY)
        # What both contexts say has not taken the place of anything.
        return Match() if match.state is State.ALTERED and match.quote in self._siblings else match


def _lacks(change: Change, said: set[str], others: _Sayings) -> Iterator[MissingText]:
    section, heir = change.before, change.after
    assert section
    block = section.block
    if block.opaque or (block.source in _RECORDS and not heir):
        yield MissingText(section, block.text, whole=True)
        return
    if heir and (values := list(islice(value_changes(block, heir.block, change.mask), _MOST_WEIGHED))):
        for path, old, new in values:
            if old and not (new and old.startswith('"') and _only_reworded(old, new)):
                yield MissingText(section, f"{path}: {old}", instead=f"{path}: {new}" if new else "")
        return
    every = [each for each in dict.fromkeys(sentences(block.text)) if any(map(str.isalnum, each))]
    found: list[MissingText] = []
    for each in every:
        if each in said or change.mask(each) in said:
            continue
        match = Match() if block.source in _RECORDS else others.find(each)
        if not match.kept:
            instead = match.quote if match.state is State.ALTERED else ""
            binding = _instructs(block) and len(found) < _MOST_READ and binds(each)
            found.append(MissingText(section, each, binding=binding, instead=instead))
    if heir or len(found) < len(every) or (len(found) == 1 and (found[0].binding or found[0].instead)):
        yield from found
    else:
        yield from (lack for lack in found if lack.binding or lack.instead)
        yield MissingText(section, block.text, whole=True)


def _only_reworded(old: str, new: str) -> bool:
    """Of two JSON strings. A short one is a value, in which every letter counts."""
    return old[1:-1] in new if len(old) < 40 else same_in_substance(old[1:-1], new.strip('"'))


def _instructs(block: Block) -> bool:
    return block.role != "assistant" and block.source not in (*_RECORDS, Source.RETRIEVAL)


def _departures(step: Step) -> list[tuple[Step, Block]]:
    """The blocks that have left a lane up to this step, the latest first."""
    found: list[tuple[Step, Block]] = []
    while step.previous:
        found += [(step, block) for block in step.left]
        step = step.previous
    return found


def _with_cause(lack: MissingText, gone: list[tuple[Step, Block]]) -> MissingText:
    causes = (cause_of_loss(step, block) for step, block in gone if lack.text in block.text)
    return lack._replace(cause=next(causes, ""))
