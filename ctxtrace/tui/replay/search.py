"""The Search pane: where some words are, or the life of a sentence."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from rich.text import Text

from ctxtrace.analysis.blame import Moment, blame
from ctxtrace.analysis.search import Hit, first_hits, hits_in, pattern_of
from ctxtrace.checks.rule import Finding
from ctxtrace.model import Step
from ctxtrace.report.blame import blame_lines, moment_lines
from ctxtrace.report.check.evidence import Place, sentence_in
from ctxtrace.report.check.explain import Row
from ctxtrace.report.style import counted, fit, source_label
from ctxtrace.text.sentences import sentences
from ctxtrace.tui.widgets.pager import HIT, Item, fixed
from ctxtrace.tui.widgets.picker import Picker
from ctxtrace.tui.work import later

_UNASKED = [fixed(Text("Press / to search this step and the run, or b to follow a sentence.", "dim"))]
_LEAD = 24


class SearchPane(Picker):
    def __init__(self, answered: Callable[[], None]) -> None:
        super().__init__("search")
        self._answered, self.items = answered, _UNASKED
        self._opened: object = None

    @property
    def has_hits(self) -> bool:
        return self.target is not None

    def search(self, step: Step, words: str) -> None:
        later(self, "search", lambda: _search_items(step, words), self._answer)

    def blame(self, step: Step, words: str) -> None:
        later(self, "search", lambda: _blame_items(step, words), self._answer)

    def forget(self) -> None:
        self.workers.cancel_group(self, "search")
        self.offer(_UNASKED)
        self.screen.refresh_bindings()

    def open_next(self, by: int) -> None:
        """The chosen hit, unless that is the one last opened."""
        rows = [at for at, item in enumerate(self.items) if item.target]
        self.choose(rows[(rows.index(self.cursor) + by * (self.target is self._opened)) % len(rows)])
        self.action_open()

    def action_open(self) -> None:
        self._opened = self.target
        super().action_open()

    def _answer(self, items: list[Item]) -> None:
        self.offer(items)
        self._answered()


def words_of(chosen: object) -> str:
    """The sentence that blame offers to follow."""
    match chosen:
        case Place():
            words = chosen.words
        case Row():
            words = chosen.followed.text
        case Finding():
            words = sentence_in(chosen)
        case _:
            words = str(chosen or "")
    return next((fit(each, 300).removesuffix("…") for each in sentences(words)), "")


def _search_items(step: Step, words: str) -> list[Item]:
    pattern = pattern_of(words)
    here = list(hits_in(step, dict.fromkeys((*step.blocks, *step.reply.blocks)), pattern))
    known = {hit.block.key for hit in here}
    elsewhere = [hit for hit in first_hits(step.trace.steps, pattern) if hit.block.key not in known]
    items = []
    if any(block.unstored for block in step.blocks):
        items.append(fixed(Text("Text that was not stored cannot be searched.", "dim")))
    for where, hits in ((f"in step {step.number}", here), ("elsewhere in the run", elsewhere)):
        items.append(fixed(Text(f'"{fit(words, 40)}" {where}: {counted(len(hits), "section")}', "bold")))
        for hit in hits:
            place = Place(hit.step.number, hit.block, pattern, _sentence_at(hit) or words)
            items.append(Item(partial(_hit_lines, hit, pattern), place))
    return items


def _blame_items(step: Step, words: str) -> list[Item]:
    result = blame([step.trace.steps], words)
    if not result.lives:
        return [Item(partial(blame_lines, result))]
    (life,) = result.lives
    items = [fixed(Text(f'The life of "{fit(words, 60)}"', "bold"))]
    said = words
    for moment in life.moments:
        said = moment.quote or said
        # What left without a trace is shown where it last stood.
        at = moment.step.previous if moment.kind == "left" and moment.step.previous else moment.step
        place = Place(at.number, moment.block, pattern_of(words if moment.kind == "left" else said), words)
        items.append(Item(partial(_moment_lines, moment), place))
    return items + [
        fixed(Text(f"  Still there at step {last.number}.", "dim")) for last in life.held_until.values()
    ]


def _moment_lines(moment: Moment, width: int) -> Iterator[Text]:
    return moment_lines(moment, len(str(len(moment.step.trace.steps))), width)


def _sentence_at(hit: Hit) -> str:
    start, end = hit.span
    around = sentences(hit.block.text[max(0, start - 400) : end + 400])
    return next((each for each in around if hit.block.text[start:end] in each and len(each) < 300), "")


def _hit_lines(hit: Hit, pattern: re.Pattern[str], width: int) -> Iterator[Text]:
    block, start = hit.block, max(0, hit.span[0] - _LEAD)
    source = Text("reply", "italic") if block in hit.step.reply.blocks else source_label(block.source)
    name = f" {fit(block.name, 18)}" * (block.name not in (block.source, block.role))
    head = Text.assemble((f"{hit.step.number:>5}  ", "dim"), source, (f"{name}  ", "dim"))
    excerpt = Text(fit("…" * bool(start) + block.text[start : start + 4 * width], width - head.cell_len))
    excerpt.highlight_regex(pattern, HIT)
    yield head + excerpt
