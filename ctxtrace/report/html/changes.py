"""What each step changed, and the changed words of each edit."""

from collections.abc import Iterator
from itertools import islice

from ctxtrace.analysis.diff.changes import Change, gather
from ctxtrace.analysis.diff.fresh import fresh_values
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.model import Json, Step, Trace
from ctxtrace.report.diff.invisible import revealed, without_line_endings
from ctxtrace.text.volatile import Volatile
from ctxtrace.text.word_diff import segments

_MOST_PARTS = 400
_CONTEXT = 160
_LONGEST_CHANGE = 1_000
"""Characters kept at each end of a stretch. The whole texts are in the page already."""


class Changes:
    def __init__(self, trace: Trace) -> None:
        self._keys = Keys(fresh_values(trace.steps))
        self.edits: list[list[tuple[str, str]]] = []
        """Stretches of text, each "same", "del", "ins", or a "note" on what is left out."""
        self._edits: dict[tuple[str, str], int] = {}

    def at(self, step: Step) -> Json:
        """Kind, place in the previous step, place in this one, tokens, and the edit or where it moved to."""
        if not (before := step.previous):
            return []
        if step.appended is not None:
            added = enumerate(step.appended, len(before.blocks))
            return [["added", None, at, step.sizes[block]] for at, block in added]
        changes = gather([(before, step)], [step.trace.id] * 2, self._keys, None)
        # What is new comes first: it is what the model now has in place of the rest.
        changes.sort(key=lambda change: change.kind == "removed")
        return [
            [change.kind, *change.places, change.token_delta, *self._detail(change)] for change in changes
        ]

    def _detail(self, change: Change) -> list[Json]:
        if not (change.before and change.after):
            return []
        if change.kind == "moved":
            return [change.whereabouts]
        if (texts := (change.before.text, change.after.text)) not in self._edits:
            self._edits[texts] = len(self.edits)
            self.edits.append([part for part in self._marked(*texts, change.mask) if part[1]])
        return [self._edits[texts]]

    def _marked(self, old: str, new: str, mask: Volatile) -> Iterator[tuple[str, str]]:
        old, new, endings = without_line_endings(old, new)
        yield "note", endings
        parts = segments(old, new, mask)
        for part in islice(parts, _MOST_PARTS):
            if not part.changed:
                yield from _shortened("same", part.new, _CONTEXT)
                continue
            for kind, words, other in (("del", part.old, part.new), ("ins", part.new, part.old)):
                is_short = len(words) + len(other) < _LONGEST_CHANGE
                shown = revealed(words, other, False) if is_short else words
                yield from _shortened(kind, shown, _LONGEST_CHANGE)
        if next(parts, None):
            yield "note", "more edits follow"


def _shortened(kind: str, text: str, kept: int) -> list[tuple[str, str]]:
    if len(text) <= 3 * kept:
        return [(kind, text)]
    gap = f"{len(text) - 2 * kept:,} {'unchanged' if kind == 'same' else 'more'} characters"
    return [(kind, text[:kept]), ("note", gap), (kind, text[-kept:])]
