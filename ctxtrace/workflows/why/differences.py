"""Marks the differences between a good context and a bad one as suspects. Undoing them all gives the good."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from rapidfuzz import fuzz

from ctxtrace.analysis.diff import align
from ctxtrace.analysis.diff.changes import section_change
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.client.variants import Original, Part
from ctxtrace.model import CONVERSATION, Block, Source, Step
from ctxtrace.text.sequences import Match, gaps, matches
from ctxtrace.text.statements import Statement, is_json, statements
from ctxtrace.workflows.why.suspects import Kind, Place, Stretch, Suspect, Template, can_cut, kept

_ALIKE = 80
"""How alike, from 0 to 100, two statements must be to count as one that was edited."""
_ALIKE_IN_PLACE = 55
"""The same, if one has simply taken the other's place."""
_LOOK_AHEAD = 20


def template_between(good: Step, bad: Step, original: Original, good_original: Original) -> Template:
    """The bad step's context, with what was added, edited, moved or lost since the good one as suspects."""
    return Template(list(_Comparison(good, bad, original, good_original).places()))


def source_order(step: Step) -> list[Source]:
    """The order in which a step has its sources. The conversation counts as one, `history`."""
    sources = dict.fromkeys(map(_as_ordered, step.block_sources()))
    return [source for source in sources if source is not Source.TOOLS]


def _as_ordered(source: Source) -> Source:
    return Source.HISTORY if source in CONVERSATION and source is not Source.SUMMARY else source


class _Comparison:
    def __init__(self, good: Step, bad: Step, original: Original, good_original: Original) -> None:
        self._good, self._bad, self._original, self._good_original = good, bad, original, good_original
        self._good_sources, self._bad_sources = good.block_sources(), bad.block_sources()
        self._sides = _sendable(good, good_original), _sendable(bad, original)
        self._differences, _ = align.Aligner(Keys(None), [(good, bad)]).differences(*self._sides)
        self._edited = {j: i for kind, i, j in self._differences if kind == "edited"}
        self._paired: dict[int, list[Place]] = {}
        """The places of each section that both contexts have, by its index in the bad one."""

    def places(self) -> Iterator[Place]:
        """Every section of either context, in an order that agrees with both. One that moved comes twice."""
        removed = {i for kind, i, _ in self._differences if kind == "removed"}
        added = {j for kind, _, j in self._differences if kind == "added"}
        moved_to = {i: j for kind, i, j in self._differences if kind == "moved" and j is not None}
        moves = self._moves()
        waiting = list(reversed(self._sides[0].places))
        for j in (*self._sides[1].places, None):
            while waiting and (waiting[-1] in removed or waiting[-1] in moved_to):
                if (i := waiting.pop()) in removed:
                    yield self._lone("missing", self._good.blocks[i], self._good_sources[i])
                else:
                    yield from self._shared(moved_to[i], (moves[moved_to[i]], True))
            if j is None:
                return
            if j in added:
                yield self._lone("present", self._bad.blocks[j], self._bad_sources[j])
            elif j in moves:
                yield from self._shared(j, (moves[j], False))
            else:
                waiting.pop()
                yield from self._shared(j)

    def _moves(self) -> dict[int, Suspect]:
        """The suspect for each section that moved, by its new index. Those that moved together share one."""
        moves: dict[int, Suspect] = {}
        shifts: dict[int, int] = {}
        swapped = _swapped_sources(source_order(self._good), source_order(self._bad))
        for difference in self._differences:
            kind, i, j = difference
            if kind == "moved" and i is not None and j is not None:
                shifts[j], block = j - i, self._bad.blocks[j]
                if shifts.get(j - 1) == shifts[j]:
                    moves[j] = moves[j - 1]
                else:
                    where = section_change(difference, self._good, self._bad, []).whereabouts
                    source = self._bad_sources[j]
                    swaps = _as_ordered(source) in swapped
                    moves[j] = Suspect("moved", block, source, block.text.strip(), where, swaps)
        return moves

    def _lone(self, kind: Kind, block: Block, source: Source) -> Place:
        """The place of a section that only one context has."""
        original = self._good_original if kind == "missing" else self._original
        part = Part(block, block.text)
        if not can_cut(block, original):
            return Place(part, only_if=[(Suspect(kind, block, source, block.text), kind == "missing")])
        return Place(
            part,
            [_only(kind, each, block, source) for each in _spaced(block.text)],
            is_lost=kind == "missing",
        )

    def _shared(self, j: int, *conditions: tuple[Suspect, bool]) -> list[Place]:
        """The places of a section that both contexts have. It has two if an edit can only be undone whole."""
        if j not in self._paired:
            self._paired[j] = self._versions(j)
        return [place._replace(only_if=[*place.only_if, *conditions]) for place in self._paired[j]]

    def _versions(self, j: int) -> list[Place]:
        new, source = self._bad.blocks[j], self._bad_sources[j]
        if (i := self._edited.get(j)) is None:
            return [Place(Part(new, new.text))]
        old = self._good.blocks[i]
        if can_cut(new, self._original) and can_cut(old, self._good_original):
            stretches = list(_changed(old.text, new, source))
            if any(stretch.suspect for stretch in stretches):
                return [Place(Part(new, new.text), stretches)]
        whole = _edit_of_whole(old, new, source)
        return [Place(Part(block, block.text), only_if=[(whole, block is old)]) for block in (old, new)]


def _swapped_sources(good: list[Source], bad: list[Source]) -> set[Source]:
    """The sources that have changed places with another, between two orders."""
    pairs = combinations([source for source in good if source in bad], 2)
    return {source for pair in pairs if bad.index(pair[0]) > bad.index(pair[1]) for source in pair}


def _edit_of_whole(old: Block, new: Block, source: Source) -> Suspect:
    """The suspect for a section that can only be changed back whole, such as a tool's definition.

    If one statement is all that differs, it quotes just that, which a long definition would bury.
    """
    before, after = ([each.quote for each in statements(block.text) if each.quote] for block in (old, new))
    between = [gap for gap in gaps(matches(before, after), len(before), len(after)) if any(gap)]
    if len(between) == 1 and max(map(len, between[0])) == 1 and not (old.opaque or new.opaque):
        was, now = "".join(before[at] for at in between[0][0]), "".join(after[at] for at in between[0][1])
        if was and now:
            return Suspect("edited", new, source, now, was)
        return Suspect("present" if now else "missing", new, source, now or was)
    return Suspect("edited", new, source, new.text, old.text)


def _sendable(step: Step, original: Original) -> align.Stretch:
    sent = {part.block for part in original.parts}
    return align.Stretch(step, [at for at, block in enumerate(step.blocks) if block in sent])


def _spaced(text: str) -> list[Statement]:
    """A text's statements. The last gets a space, since one from the other context may follow it."""
    return statements(text + " " if text[-1].isascii() and not text[-1].isspace() else text)


def _only(kind: Kind, statement: Statement, block: Block, source: Source) -> Stretch:
    """The stretch for a statement that only one context has."""
    if not statement.quote:
        return Stretch(statement.text)
    suspect = Suspect(kind, block, source, statement.quote)
    if kind == "missing":
        return Stretch(statement.blank, suspect, statement.text)
    return Stretch(statement.text, suspect, statement.blank)


def _changed(old_text: str, block: Block, source: Source) -> Iterator[Stretch]:
    """The stretches of a section that was edited."""
    old, new = _spaced(old_text), _spaced(block.text)
    common = matches(*([each.text.strip() for each in side] for side in (old, new)))
    between = list(gaps(common, len(old), len(new)))
    gone, come = ({side[at].quote for gap in between for at in gap[n]} for n, side in enumerate((old, new)))
    moves = {quote: Suspect("moved", block, source, quote) for quote in gone & come}
    has_json = is_json(old_text) or is_json(block.text)
    for (olds, news), match in zip(between, [*common, Match(0, 0, 0)], strict=True):
        before, after = old[olds.start : olds.stop], new[news.start : news.stop]
        if not has_json:
            yield from _changed_prose(before, after, block, source, moves)
        elif before or after:  # only a whole gap keeps its brackets in pairs
            yield _changed_whole(before, after, block, source)
        yield from (kept(each.text) for each in new[match.b : match.b + match.size])


def _changed_prose(
    old: list[Statement], new: list[Statement], block: Block, source: Source, moves: dict[str, Suspect]
) -> Iterator[Stretch]:
    """The stretches for some statements that others have replaced."""
    done = 0
    for place, before in enumerate(old):
        if move := moves.get(before.quote):
            yield Stretch("", move, before.text)
            continue
        ahead = [at for at in range(done, min(done + _LOOK_AHEAD, len(new))) if new[at].quote not in moves]
        partner = next((at for at in ahead if fuzz.ratio(before.quote, new[at].quote) >= _ALIKE), None)
        if partner is None and len(old) == len(new) and place in ahead:
            partner = place if fuzz.ratio(before.quote, new[place].quote) >= _ALIKE_IN_PLACE else None
        if partner is None:
            yield _only("missing", before._replace(blank=""), block, source)
        else:
            yield from (_added(each, block, source, moves) for each in new[done:partner])
            yield _changed_whole([before], [new[partner]], block, source)
            done = partner + 1
    yield from (_added(each, block, source, moves) for each in new[done:])


def _added(statement: Statement, block: Block, source: Source, moves: dict[str, Suspect]) -> Stretch:
    if move := moves.get(statement.quote):
        return Stretch(statement.text, move)
    return _only("present", statement, block, source)


def _changed_whole(
    old: Sequence[Statement], new: Sequence[Statement], block: Block, source: Source
) -> Stretch:
    """One stretch for all the statements that have replaced some others. Either side may have none."""
    before, after = ("".join(each.text for each in side) for side in (old, new))
    was, now = (side[0].quote if len(side) == 1 else "" for side in (old, new))
    was, now = was or before.strip(), now or after.strip()
    if was == now:  # only the escapes differ
        was, now = before.strip(), after.strip()
    if was and now:
        return Stretch(after, Suspect("edited", block, source, now, was), before)
    return Stretch(after, Suspect("present" if now else "missing", block, source, now or was), before)
