"""The life of a sentence: when it entered each lane, moved, was reworded or altered, left and came back."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rapidfuzz.distance import LCSseq

from ctxtrace.analysis.blame.locate import Held, Sightings
from ctxtrace.analysis.losses import cause_of_loss, withheld
from ctxtrace.caching import cache_scope
from ctxtrace.matcher.match import State
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.text.phrase import Phrase
from ctxtrace.text.sentences import sentences
from ctxtrace.text.volatile import Volatile

Kind = Literal["written", "entered", "moved", "reworded", "altered", "left", "returned"]


class Moment(NamedTuple):
    kind: Kind
    step: Step
    block: Block
    """The section that holds the words; for `left`, the one that held them; for `written`, the reply's."""
    source: Source
    quote: str
    """The words as they stand now. For `left`, the nearest that remain, if any."""
    cause: str


class Life(NamedTuple):
    trace: Trace
    moments: list[Moment]
    """In call order."""
    held_until: dict[str, Step]
    """The last step of each lane that ends with the words still in its context."""


@dataclass(frozen=True, slots=True)
class Blame:
    text: str
    lives: list[Life]
    """Of the traces that hold the text."""
    nearest: list[str] = field(default_factory=list)
    """What may have been meant, if none does."""


@cache_scope()
def blame(runs: Sequence[Sequence[Step]], text: str) -> Blame:
    """Each run is a trace's steps, from the first on. A whole word is looked for before a part of one."""
    for phrase in (Phrase(text), Phrase(text, in_words=True)):
        if lives := [life for steps in runs if (life := _life(steps, phrase))]:
            return Blame(text, lives)
    blocks = (block for steps in runs for step in steps for block in (*step.entered, *step.reply.blocks))
    return Blame(text, [], phrase.nearest(dict.fromkeys(block.text for block in blocks if not block.opaque)))


def _life(steps: Sequence[Step], phrase: Phrase) -> Life | None:
    seen = Sightings(phrase)
    if not (origin := seen.start(steps)):
        return None
    first, block, quote = origin
    author = first if block in first.reply.blocks else None
    if not author and block.role == "assistant" and first.previous and not first.previous.reply.blocks:
        author = first.previous  # its reply was not recorded, but the next context shows it
    life = Life(first.trace, [], {})
    if author:
        life.moments.append(Moment("written", author, block, block.source, quote, "the model's own reply"))
    lanes: dict[str, _Lane] = {}
    for step in steps[first.number - (first is not author) :]:
        life.moments.extend(lanes.setdefault(step.lane, _Lane(seen, author)).look(step))
    life.held_until.update({name: lane.step for name, lane in lanes.items() if lane.held and lane.step})
    return life


@dataclass(slots=True)
class _Lane:
    seen: Sightings
    author: Step | None
    step: Step | None = None
    held: Held | None = None
    has_entered: bool = False

    def look(self, step: Step) -> Iterator[Moment]:
        before, was = self.step, self.held
        self.step, self.held = step, (now := self.seen.best(step, was, afresh=before is None))
        if before and was and now:
            yield from self._changes(before, was, step, now)
        elif before and was:
            cause = cause_of_loss(step, was.block)
            if step.withheld:
                cause += f". {withheld(step)} The words may be in that part."
            yield Moment("left", step, was.block, before.source_at(was.at), self.seen.remains(step), cause)
        elif now:
            cause = self._arrival(step, now) + ", in other words" * (now.state < State.VERBATIM)
            yield _moment("returned" if self.has_entered else "entered", step, now, cause)
            self.has_entered = True

    def _changes(self, before: Step, was: Held, step: Step, now: Held) -> Iterator[Moment]:
        if now.block.key == was.block.key:
            if step.appended is None and (place := _new_place(before, was.at, step, now.at)):
                yield _moment("moved", step, now, place)
            return
        if now.state > was.state and (step.appended is not None or was.block not in step.left):
            yield _moment("returned", step, now, self._arrival(step, now))
            return
        cause, is_new = cause_of_loss(step, was.block), now.block in step.entered
        if not is_new and (twisted := self.seen.altered_in(step)) and was.state is not State.ALTERED:
            yield _moment("altered", step, twisted, cause)  # although an older copy is still true to it
        mask = Volatile(exact=False)
        if now.state is State.VERBATIM > was.state:
            yield _moment("returned", step, now, cause)
        elif now.state < State.VERBATIM and mask(now.quote) != mask(was.quote):
            yield _moment("altered" if now.state is State.ALTERED else "reworded", step, now, cause)
        elif not is_new:
            yield _moment("moved", step, now, f"{cause}, which left only this copy")
        elif (now.block.kind, now.block.name) != (was.block.kind, was.block.name):
            yield _moment("moved", step, now, cause)
        elif place := _new_place(before, was.at, step, now.at):
            yield _moment("moved", step, now, place)
        elif _passed(*_among_sentences(was), *_among_sentences(now)) is not None:
            yield _moment("moved", step, now, f"{cause}, within its section")

    def _arrival(self, step: Step, now: Held) -> str:
        block = now.block
        if block.role == "assistant" and step.previous:
            return f"the reply at step {step.previous.number}"
        if self.author and not self.has_entered:
            return f"first written by the model at step {self.author.number}"
        if not step.previous:
            return "there from the lane's first step"
        if block.source is Source.TOOL_RESULTS:
            return f"the result of {block.name}"
        if block.is_request:
            return "the user's message"
        is_rewrite = block.source is Source.SUMMARY or any(old.source is block.source for old in step.left)
        return cause_of_loss(step, block) if is_rewrite else f"added to {block.source} at step {step.number}"


def _moment(kind: Kind, step: Step, held: Held, cause: str) -> Moment:
    return Moment(kind, step, held.block, step.source_at(held.at), held.quote, cause)


def _new_place(before: Step, i: int, step: Step, j: int) -> str:
    """Such as "now before history". A request that has become history has not passed anything."""
    old: list[Hashable] = [block.key for block in before.blocks]
    new: list[Hashable] = [block.key for block in step.blocks]
    if (at := _passed(old, i, new, j)) is None:
        return ""
    for x, y in ((i, j), (old.index(new[at]), at)):
        if before.source_at(x) is not step.source_at(y):
            return ""
    other = step.blocks[at]
    name = other.name if other.source is step.blocks[j].source else step.source_at(at)
    return f"a change of order: now {'before' if at > j else 'after'} {name}"


def _among_sentences(held: Held) -> tuple[Sequence[str], int]:
    every = sentences(held.block.text)
    return (every, every.index(held.quote)) if held.quote in every else ([held.quote], 0)


def _passed(old: Sequence[Hashable], i: int, new: Sequence[Hashable], j: int) -> int | None:
    """The nearest item that this one has passed, unless the order is better explained by others' moves."""
    ahead, behind = set(old[:i]), set(old[i + 1 :])
    passed = [at for at in range(j) if new[at] in behind and new[at] not in ahead][-1:]
    passed += [at for at in range(j + 1, len(new)) if new[at] in ahead and new[at] not in behind][:1]
    if not passed:
        return None
    in_place = LCSseq.similarity(old[:i], new[:j]) + 1 + LCSseq.similarity(old[i + 1 :], new[j + 1 :])
    without = LCSseq.similarity([*old[:i], *old[i + 1 :]], [*new[:j], *new[j + 1 :]])
    return passed[0] if without >= in_place else None
