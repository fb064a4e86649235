"""Following what was asked from step to step, looking again only where the context has changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ctxtrace.analysis.losses import unlogged, withheld
from ctxtrace.analysis.tracking.edits import additions, edit_of, gone
from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.intent import binds
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.lexical.goal import Goal
from ctxtrace.matcher.match import Match, State
from ctxtrace.model import SETUP, Block, Json, Source, Step
from ctxtrace.text.folding import is_chinese

IN_REPLY = 0.6
"""The share of a statement's key terms that a reply must hold to restate it, and not just touch on it."""
IN_DATA = 0.85
"""The same for tool traffic and passages, where words meet by chance."""
IN_OLD_PROMPT = 0.75
"""The same for a sentence that the system prompt held before the statement was made."""
LONG_PROMPT, IN_LONG_PROMPT = 2000, 0.25
"""The same for a prompt of so many characters, which may hold a person's noun or figure by chance."""

_ADDRESSED = (Source.SYSTEM, Source.SUMMARY, Source.MEMORY, Source.PROFILE)


@dataclass(eq=False)
class Locator:
    """One statement, to be shown every step of a lane from some step on."""

    statement: Constraint | Goal
    least: float = 0
    """The share of its key terms that a request, a summary or the prompt must hold to restate it."""
    best_block: Block | None = None
    """The block that keeps it, or else the one that comes nearest."""
    match: Match = field(default_factory=Match)
    last_kept_in: Block | None = None
    """The block that last kept it."""
    prompt: Sequence[Block] = ()
    """The system prompt that it was said under, which is on the same subject without restating it."""
    _matches: dict[int, Match] = field(default_factory=dict)
    _struck_at: Step | None = None
    """The step that edited the constraint where it stood, or took it out of the system prompt."""
    _edit: Block | None = None
    """The block that an edit left saying otherwise."""

    @property
    def section_name(self) -> str:
        return self.last_kept_in.name if self.last_kept_in else ""

    def forget(self) -> None:
        """Search afresh at the next step, since some were skipped."""
        self._matches.clear()

    def look(self, step: Step) -> bool:
        """Whether the step keeps the statement."""
        if not self._matches:
            self._search(step)
            return self.match.kept
        if self.best_block and self.match.state is not State.LOST and self.best_block.key in gone(step):
            self._hand_over(step)
        for block, text in () if self.match.state is State.VERBATIM else additions(step):
            if self.statement.text in text or (not self.match.kept and self._least_in(block) < IN_DATA):
                self._consider(block, self._find(text, block))
        return self.match.kept

    def _hand_over(self, step: Step) -> None:
        """A prompt with a clock in it is a new block at every step, and still says the same."""
        quote = self.match.quote
        heirs = (block for block, text in additions(step) if quote in block.text and quote not in text)
        if heir := next(heirs, None):
            self.best_block, self.last_kept_in = heir, heir if self.match.kept else self.last_kept_in
        else:
            self._search(step)

    def _search(self, step: Step) -> None:
        self.best_block, self.match = None, Match()
        if self._was_rewritten(step):
            return
        for block in self._likeliest_first(step):
            self._consider(block, self.within(block))
            if self.match.kept:
                return

    def _likeliest_first(self, step: Step) -> Iterator[Block]:
        """What was just said is found without reading the whole context."""
        yield from (block for block in step.appended or () if self.statement.text in block.text)
        blocks = sorted(step.blocks, key=self._least_in)
        yield from (block for block in blocks if self.statement.text in block.text)
        yield from (block for block in blocks if block.is_request)
        yield from blocks

    def _was_rewritten(self, step: Step) -> bool:
        """A constraint's own sentence now says otherwise, which outweighs whatever echoes the old one."""
        last_kept_in = self.last_kept_in
        if not (last_kept_in and isinstance(self.statement, Constraint) and last_kept_in.key in gone(step)):
            return False
        edit = edit_of(last_kept_in, step) if self.statement.text in last_kept_in.text else None
        is_compaction = any(block.source is Source.SUMMARY for block in step.entered)
        self._struck_at = (
            step if (edit or last_kept_in.source is Source.SYSTEM) and not is_compaction else None
        )
        if edit and (match := self.statement.find(edit[1], IN_DATA)).state is State.ALTERED:
            self.best_block = self._edit = edit[0]
            self.match = self._matches[edit[0].key] = match
        return self.best_block is not None

    def _consider(self, block: Block, match: Match) -> None:
        is_echo = self._is_overruled() and self._least_in(block) >= IN_REPLY
        if match > self.match and not (is_echo or self._is_chance(block, match)):
            self.best_block, self.match = block, match
            self.last_kept_in = block if match.kept else self.last_kept_in

    def _is_chance(self, block: Block, match: Match) -> bool:
        """What was struck out is kept by the words in its place, by a rule much like it, or by a copy."""
        step = self._struck_at
        if not step or match.share >= IN_DATA or block.source in (Source.MEMORY, Source.PROFILE):
            return False
        if block.source is Source.SUMMARY and block not in step.blocks:
            return False
        is_in_its_place = (
            self.last_kept_in and block.source is self.last_kept_in.source and block in step.entered
        )
        return not (is_in_its_place or binds(match.quote))

    def _is_overruled(self) -> bool:
        """What held it now says otherwise: a reply that echoes the old words is no help."""
        sources = {block and block.source for block in (self.last_kept_in, self.best_block)}
        return self.match.state is State.ALTERED and (
            sources == {Source.SYSTEM} or self.best_block is self._edit
        )

    def within(self, block: Block) -> Match:
        if block.key not in self._matches:
            self._matches[block.key] = self._find(block.text, block)
        return self._matches[block.key]

    def _find(self, text: str, block: Block) -> Match:
        match = self.statement.find(text, self._least_in(block))
        is_faint = block.source in SETUP and match.share < IN_OLD_PROMPT
        return Match() if is_faint and any(match.quote in old.text for old in self.prompt) else match

    def repeated_in(self, block: Block) -> bool:
        """Kept, and more closely than a long prompt would come by chance."""
        return self.within(block).kept and self.within(block).share >= IN_REPLY

    def blind_spot(self, step: Step) -> str:
        """Why the statement may be there although it was not found."""
        if self._is_in_plain_sight(step):
            return ""
        if why := withheld(step) or ("" if self.last_kept_in else unlogged(step)):
            return why
        was_summarised = not self.last_kept_in or self.last_kept_in.source not in SETUP
        translated = _summaries_are_chinese(step) == {not is_chinese(self.statement.text)}
        return "The summary is in another language." if translated and was_summarised else ""

    def _is_in_plain_sight(self, step: Step) -> bool:
        """The edit can be read. A summary, readable or not, stands for turns and not for the prompt."""
        if self.match.state is State.ALTERED and self.best_block is self._edit:
            return True
        left_the_prompt = self._struck_at and self.last_kept_in and self.last_kept_in.source is Source.SYSTEM
        return bool(left_the_prompt) and all(block.source is Source.SUMMARY for block in step.withheld)

    def dropped_part(self, step: Step) -> str:
        """The part that holds the statement, among those that the application says it left out."""
        parts = (step.call.dropped or {}).items()
        holders = (name for name, part in parts if self.statement.find(_text_of(part), IN_REPLY).kept)
        return next(holders, "")

    def _least_in(self, block: Block) -> float:
        is_long_prompt = block.source is Source.SYSTEM and len(block.text) > LONG_PROMPT
        if is_long_prompt and self.last_kept_in and self.last_kept_in.is_request:
            return max(self.least, IN_LONG_PROMPT)
        if block.is_request or block.source in _ADDRESSED or block.part in ("goal", "constraints"):
            return self.least
        return IN_REPLY if block.source in (Source.HISTORY, Source.REASONING) else IN_DATA


@scoped_cache(maxsize=1)
def _summaries_are_chinese(step: Step) -> set[bool]:
    return {is_chinese(block.text[:2000]) for block in step.blocks if block.source is Source.SUMMARY}


def _text_of(value: Json) -> str:
    if isinstance(value, dict | list):
        return "\n".join(map(_text_of, value.values() if isinstance(value, dict) else value))
    return str(value)
