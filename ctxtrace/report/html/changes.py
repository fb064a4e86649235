"""The page's data on what each step changed, with a word diff of each edit."""

from collections.abc import Iterator
from itertools import islice

from ctxtrace.analysis.diff.changes import Change, collect_changes
from ctxtrace.analysis.diff.fresh_values import fresh_values
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.model import Json, Step, Trace
from ctxtrace.report.diff.invisible import revealed, without_line_endings
from ctxtrace.report.html.contents import readable
from ctxtrace.text.volatile import Volatile
from ctxtrace.text.word_diff import segments

_MAX_PARTS = 400
"""The most segments of one word diff."""
_CONTEXT = 160
"""Characters kept at each end of a long unchanged stretch."""
_LONGEST_CHANGE = 1_000
"""Characters kept at each end of a long changed stretch. The whole texts are in the page already."""


class Changes:
    """Lists the changes at each step of a trace, and collects each distinct edit once in `edits`."""

    def __init__(self, trace: Trace) -> None:
        self._keys = Keys(fresh_values(trace.steps))
        self.edits: list[list[tuple[str, str]]] = []
        """Word diffs, as (kind, text) pairs. The kind is "same", "del", "ins", or "note" for a remark."""
        self._edit_numbers: dict[tuple[str, str], int] = {}

    def at(self, step: Step) -> Json:
        """The changes since the previous step, each as [kind, old index, new index, tokens].

        An edit ends with its index in `edits`, and a move with where it went.
        """
        if not (before := step.previous):
            return []
        if step.appended is not None:
            added = enumerate(step.appended, len(before.blocks))
            return [["added", None, index, step.sizes[block]] for index, block in added]
        changes = collect_changes([(before, step)], [step.trace.id] * 2, self._keys, None)
        # Removals come last: what the model has at this step matters more.
        changes.sort(key=lambda change: change.kind == "removed")
        return [[each.kind, *each.places, each.token_delta, *self._detail(each)] for each in changes]

    def _detail(self, change: Change) -> list[Json]:
        """The last item of a change, in a list: a move's whereabouts or an edit's index. Else empty."""
        if not (change.before and change.after):
            return []
        if change.kind == "moved":
            return [change.whereabouts]
        old, new = change.before, change.after
        texts = readable(old.text, old.block), readable(new.text, new.block)
        if texts not in self._edit_numbers:
            self._edit_numbers[texts] = len(self.edits)
            self.edits.append([part for part in self._word_diff(*texts, change.volatile) if part[1]])
        return [self._edit_numbers[texts]]

    def _word_diff(self, old: str, new: str, volatile: Volatile) -> Iterator[tuple[str, str]]:
        """The (kind, text) pairs of one edit. Some texts may be empty."""
        old, new, endings = without_line_endings(old, new)
        yield "note", endings
        parts = segments(old, new, volatile)
        for part in islice(parts, _MAX_PARTS):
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
    """A stretch as (kind, text) pairs. A long one is cut to `kept` characters at each end and a note."""
    if len(text) <= 3 * kept:
        return [(kind, text)]
    gap = f"{len(text) - 2 * kept:,} {'unchanged' if kind == 'same' else 'more'} characters"
    return [(kind, text[:kept]), ("note", gap), (kind, text[-kept:])]
