"""The Search pane: the sections that hold some words, or the history of a sentence (blame)."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rich.text import Text

from ctxtrace.analysis.blame import blame
from ctxtrace.analysis.search import Hit, first_hits, hits_in, pattern_of
from ctxtrace.checks.rule import Finding
from ctxtrace.model import Step
from ctxtrace.report.blame import blame_lines, moment_lines
from ctxtrace.report.check.evidence import Place, quote_to_follow
from ctxtrace.report.check.explain import Row
from ctxtrace.report.style import counted, fit, source_label
from ctxtrace.text.sentences import sentences
from ctxtrace.tui.widgets.pager import HIT, Item, fixed
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.work import start_job

_HINT = [fixed(Text("Press / to search this step and the run, or b to follow a sentence.", "dim"))]
_LEAD_CHARS = 24
"""How much of the text before a hit its row shows."""
_SENTENCE_CHARS = 300
"""The limit on a sentence that is offered for blame."""
_SCANNED_CHARS = 2000
"""How much of a row's text is read to find its first sentence."""


class SearchPane(Picker):
    """Lists the results of a search or of a blame. `on_results` is called when they arrive."""

    def __init__(self, on_results: Callable[[], None]) -> None:
        super().__init__("search")
        self._report_results, self.items = on_results, _HINT
        self._last_opened: object = None

    @property
    def has_hits(self) -> bool:
        """Whether there is any result to open."""
        return self.target is not None

    def search(self, step: Step, words: str) -> None:
        """Start searching a step, and the rest of its trace, for some words."""
        start_job(self, "search", lambda: _search_items(step, words), self._show_results)

    def blame(self, step: Step, words: str) -> None:
        """Start following a sentence through the step's trace."""
        start_job(self, "search", lambda: _blame_items(step, words), self._show_results)

    def clear_results(self) -> None:
        """Cancel any search that is running, and show the hint again."""
        self.workers.cancel_group(self, "search")
        self.offer(_HINT)
        self.screen.refresh_bindings()

    def open_next(self, by: int) -> None:
        """Open the chosen hit. If that was the last one opened, open the next (1) or the previous (-1)."""
        rows = [index for index, item in enumerate(self.items) if item.target]
        offset = by if self.target is self._last_opened else 0
        self.choose(rows[(rows.index(self.cursor) + offset) % len(rows)])
        self.action_open()

    def action_open(self) -> None:
        """Open the chosen hit, and remember it for `open_next`."""
        self._last_opened = self.target
        super().action_open()

    def _show_results(self, items: list[Item]) -> None:
        self.offer(items)
        self._report_results()


def first_found(steps: Sequence[Step], words: Sequence[str]) -> tuple[int, str] | None:
    """The first step's number at which the words stand together, or else one of them does, and that text."""
    if not words:
        return None
    for text in (" ".join(words), *words):
        if hit := next(first_hits(steps, pattern_of(text)), None):
            return hit.step.number, text
    return None


def sentence_of(chosen: object) -> str:
    """The sentence to offer for blame: the first of a row's target, or of a text. "" if there is none."""
    match chosen:
        case Place():
            words = chosen.words[:_SCANNED_CHARS]
        case Row():
            words = chosen.followed.text
        case Finding():
            words = quote_to_follow(chosen)
        case _:
            words = str(chosen or "")[:_SCANNED_CHARS]
    return next((fit(sentence, _SENTENCE_CHARS).removesuffix("…") for sentence in sentences(words)), "")


def _search_items(step: Step, words: str) -> list[Item]:
    """The sections that hold the words: those of this step, then the others where each first appears."""
    pattern = pattern_of(words)
    here = list(hits_in(step, dict.fromkeys((*step.blocks, *step.answer.blocks)), pattern))
    keys_here = {hit.block.key for hit in here}
    elsewhere = [hit for hit in first_hits(step.trace.steps, pattern) if hit.block.key not in keys_here]
    items = []
    if any(block.unstored for block in step.blocks):
        items.append(fixed(Text("Text that was not stored cannot be searched.", "dim")))
    for where, hits in ((f"in step {step.number}", here), ("elsewhere in the run", elsewhere)):
        items.append(fixed(Text(f'"{fit(words, 40)}" {where}: {counted(len(hits), "section")}', "bold")))
        for hit in hits:
            place = Place(hit.step.number, hit.block, pattern, _sentence_around(hit) or words)
            items.append(Item(partial(_hit_line, hit, pattern), place))
    return items


def _blame_items(step: Step, words: str) -> list[Item]:
    """An item for each thing that happened to the words in the step's trace, or a note that it lacks them."""
    result = blame([step.trace.steps], words)
    if not result.lives:
        return [Item(partial(blame_lines, result))]
    (life,) = result.lives
    items = [fixed(Text(f'The life of "{fit(words, 60)}"', "bold"))]
    wording, digits = words, len(str(len(step.trace.steps)))
    for moment in life.moments:
        wording = moment.quote or wording
        shown_at, sought = moment.step, wording
        if moment.kind == "left":  # show the words where they last stood
            shown_at, sought = moment.step.previous or moment.step, words
        place = Place(shown_at.number, moment.block, pattern_of(sought), words)
        items.append(Item(partial(moment_lines, moment, digits), place))
    last_steps = life.held_until.values()
    return items + [fixed(Text(f"  Still there at step {last.number}.", "dim")) for last in last_steps]


def _sentence_around(hit: Hit) -> str:
    """The sentence that holds a hit, or "" if there is none that is short enough."""
    start, end = hit.span
    words, nearby = hit.block.text[start:end], sentences(hit.block.text[max(0, start - 400) : end + 400])
    return next((each for each in nearby if words in each and len(each) < _SENTENCE_CHARS), "")


def _hit_line(hit: Hit, pattern: re.Pattern[str], width: int) -> Iterator[Text]:
    """A hit's row: its step, its section's source and name, and an excerpt with the words highlighted."""
    block, start = hit.block, max(0, hit.span[0] - _LEAD_CHARS)
    source = Text("reply", "italic") if block in hit.step.answer.blocks else source_label(block.source)
    name = "" if block.name in (block.source, block.role) else f" {fit(block.name, 18)}"
    label = Text.assemble((f"{hit.step.number:>5}  ", "dim"), source, (f"{name}  ", "dim"))
    ellipsis = "…" if start else ""
    excerpt = Text(fit(ellipsis + block.text[start : start + 4 * width], width - label.cell_len))
    excerpt.highlight_regex(pattern, HIT)
    yield label + excerpt
