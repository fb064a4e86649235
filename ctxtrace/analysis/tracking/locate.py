"""Finds the block that best matches a goal or constraint at each step, searching only where the context
changed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ctxtrace.analysis.losses import unlogged, withheld
from ctxtrace.analysis.tracking.edits import additions, edit_of, left_keys
from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.intent import states_constraint
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.lexical.goal import Goal
from ctxtrace.matcher.match import Match, State
from ctxtrace.model import SETUP, Block, Json, Source, Step
from ctxtrace.text.folding import is_chinese, same_language
from ctxtrace.values.walk import leaves

IN_REPLY = 0.6
"""The share of a statement's key terms that a reply must hold to restate it, and not just touch on it."""
IN_DATA = 0.85
"""The share needed in tool calls, tool results and passages, where words often match by chance."""
IN_OLD_PROMPT = 0.75
"""The share needed in a sentence that the system prompt held before the statement was made."""
IN_OTHER_CONSTRAINT = 0.25
"""The share that a constraint elsewhere in the context needs, to stand in for one that was removed."""
LONG_PROMPT = 2000
"""Characters. A longer system prompt may hold one of the user's nouns or numbers by chance."""
IN_LONG_PROMPT = 0.25
"""The share that a long system prompt needs, to restate something that the user said."""

_INSTRUCTING_SOURCES = (Source.SYSTEM, Source.SUMMARY, Source.MEMORY, Source.PROFILE)
"""The sources that the application writes to instruct or remind the model."""


@dataclass(eq=False)
class Locator:
    """Keeps up with where one statement is in a lane's context.

    Call `advance` with every step in order, starting at any step. After skipping steps, call `forget`.
    """

    statement: Constraint | Goal
    min_share: float = 0
    """The share of its key terms that a request, a summary or the prompt must hold to restate it."""
    best_block: Block | None = None
    """The block that keeps the statement, or else the one that comes nearest."""
    match: Match = field(default_factory=Match)
    """How well `best_block` matches."""
    last_kept_in: Block | None = None
    """The latest block that kept the statement, even if it has since left. None if none ever did."""
    prompt: Sequence[Block] = ()
    """The system prompt when the statement was made. It may share the subject without restating it."""
    _matches: dict[int, Match] = field(default_factory=dict)
    """The results of `match_in`, by block key."""
    _removed_at: Step | None = None
    """The step that edited the constraint's block or took it out of the system prompt."""
    _altering_edit: Block | None = None
    """The edited block that says something else in the constraint's place."""

    @property
    def section_name(self) -> str:
        """The name of the section that last kept the statement; empty if none did."""
        return self.last_kept_in.name if self.last_kept_in else ""

    def forget(self) -> None:
        """Makes the next `advance` search the whole context."""
        self._matches.clear()

    def advance(self, step: Step) -> None:
        """Updates `match` and `best_block` for the next step."""
        if not self._matches:
            self._search(step)
            return
        if self.best_block and self.match.state is not State.LOST and self.best_block.key in left_keys(step):
            self._replace_best_block(step)
        if self.match.state is State.VERBATIM:
            return
        for block, text in additions(step):
            if self.statement.text in text or (not self.match.kept and self._min_share_in(block) < IN_DATA):
                self._consider(block, self._find(text, block))

    def _replace_best_block(self, step: Step) -> None:
        """Finds a new best block after the old one left.

        An edited system prompt that still has the matched words needs no search. This is common: a prompt
        with a clock in it is a new block at every step.
        """
        for block, new_text in additions(step):
            if self.match.quote in block.text and self.match.quote not in new_text:
                self._take(block, self.match)
                return
        self._search(step)

    def _take(self, block: Block, match: Match) -> None:
        self.best_block, self.match = block, match
        if match.kept:
            self.last_kept_in = block

    def _search(self, step: Step) -> None:
        """Searches the whole context, and stops at the first block that keeps the statement."""
        self.best_block, self.match = None, Match()
        if self._was_rewritten(step):
            return
        entered = set(step.entered)
        for block in self._likeliest_first(step):
            match = self.match_in(block)
            # Text that stood beside the statement is another statement, however like it, and no altered copy.
            is_bystander = self.last_kept_in and block.source is not Source.SUMMARY and block not in entered
            if not (is_bystander and match.state is State.ALTERED):
                self._consider(block, match)
            if self.match.kept:
                return

    def _likeliest_first(self, step: Step) -> Iterator[Block]:
        """The step's blocks, with repeats, in the order most likely to end a search early."""
        yield from (block for block in step.appended or () if self.statement.text in block.text)
        blocks = sorted(step.blocks, key=self._min_share_in)
        yield from (block for block in blocks if self.statement.text in block.text)
        yield from (block for block in blocks if block.is_request)
        yield from blocks

    def _was_rewritten(self, step: Step) -> bool:
        """Whether this step edited the constraint's own sentence to say something else.

        If so, the edited block becomes the best block, even if others still repeat the old wording. In any
        case this updates `_removed_at` when the block that kept the constraint has left.
        """
        old = self.last_kept_in
        if not (old and isinstance(self.statement, Constraint) and old.key in left_keys(step)):
            return False
        edit = edit_of(old, step) if self.statement.text in old.text else None
        is_compaction = any(block.source is Source.SUMMARY for block in step.entered)
        is_removed = (edit or old.source is Source.SYSTEM) and not is_compaction
        self._removed_at = step if is_removed else None
        if edit and (match := self.statement.find(edit[1], IN_DATA)).state is State.ALTERED:
            self.best_block = self._altering_edit = edit[0]
            self.match = self._matches[edit[0].key] = match
        return self.best_block is not None

    def _consider(self, block: Block, match: Match) -> None:
        """Takes the block if it matches better, unless it echoes overruled words or matches by chance."""
        is_echo = self._is_overruled() and self._min_share_in(block) >= IN_REPLY
        if match > self.match and not (is_echo or self._is_coincidence(block, match)):
            self._take(block, match)

    def _is_coincidence(self, block: Block, match: Match) -> bool:
        """Whether a partial match for a removed constraint is only chance.

        After a removal, these still count: a close copy, memory, profile, a later summary, the text that took
        the constraint's place, and a constraint that shares some of its terms.
        """
        step = self._removed_at
        if not step or match.share >= IN_DATA:
            return False
        if block.source in (Source.MEMORY, Source.PROFILE):
            return match.quote.startswith("#")  # A heading only names a subject.
        if block.source is Source.SUMMARY and block not in step.blocks:
            return False
        has_same_source = self.last_kept_in and block.source is self.last_kept_in.source
        is_like_constraint = match.share >= IN_OTHER_CONSTRAINT and states_constraint(match.quote)
        return not ((has_same_source and block in step.entered) or is_like_constraint)

    def _is_overruled(self) -> bool:
        """Whether the statement was altered at its origin, so that old wording in a reply cannot keep it."""
        if self.match.state is not State.ALTERED:
            return False
        sources = {block and block.source for block in (self.last_kept_in, self.best_block)}
        return sources == {Source.SYSTEM} or self.best_block is self._altering_edit

    def match_in(self, block: Block) -> Match:
        """How well one block matches the statement. The result is cached."""
        if block.key not in self._matches:
            self._matches[block.key] = self._find(block.text, block)
        return self._matches[block.key]

    def _find(self, text: str, block: Block) -> Match:
        """Matches `text`, which is all or part of the block. A weak match in `prompt` counts as none."""
        match = self.statement.find(text, self._min_share_in(block))
        is_faint = block.source in SETUP and match.share < IN_OLD_PROMPT
        return Match() if is_faint and any(match.quote in old.text for old in self.prompt) else match

    def repeated_in(self, block: Block) -> bool:
        """Whether the block keeps the statement more closely than a long prompt would by chance."""
        return self.match_in(block).kept and self.match_in(block).share >= IN_REPLY

    def blind_spot(self, step: Step) -> str:
        """A sentence on why the statement may be there although it was not found; empty if it cannot be."""
        if self._is_change_visible(step):
            return ""
        if why := withheld(step) or ("" if self.last_kept_in else unlogged(step)):
            return why
        if self.match.state is State.ALTERED:
            return ""
        if (
            not self.last_kept_in
            and self.match.quote
            and not same_language(self.statement.text, self.match.quote)
        ):
            return "The nearest words are in another language."
        was_summarised = not self.last_kept_in or self.last_kept_in.source not in SETUP
        translated = _summaries_are_chinese(step) == {not is_chinese(self.statement.text)}
        return "The summary is in another language." if translated and was_summarised else ""

    def _is_change_visible(self, step: Step) -> bool:
        """Whether the trace shows the change itself, so that unreadable text does not matter.

        That is so for an altering edit. It is also so for a removal from the system prompt when only
        summaries are unreadable, because a summary replaces turns and not the prompt.
        """
        if self.match.state is State.ALTERED and self.best_block is self._altering_edit:
            return True
        left_the_prompt = self._removed_at and self.last_kept_in and self.last_kept_in.source is Source.SYSTEM
        return bool(left_the_prompt) and all(block.source is Source.SUMMARY for block in step.withheld)

    def is_certain(self, step: Step) -> bool:
        """Whether it is beyond doubt that the statement, which no block keeps, is altered or lost.

        A loss is in doubt only if some text could have reworded it: a summary, or what came when it left.
        """
        if self.match.state is State.ALTERED:
            return self.match.certain
        texts = [
            (block, block.text)
            for block in step.blocks
            if not self.last_kept_in or block.source is Source.SUMMARY
        ]
        if self.last_kept_in:
            if edit := edit_of(self.last_kept_in, step):
                texts.append(edit)
            else:
                texts += [each for each in additions(step) if each[0].source in _INSTRUCTING_SOURCES]
        for block, text in texts:
            if text.strip() and (block.is_request or block.source in _INSTRUCTING_SOURCES):
                match = self._find(text, block)
                # One that was never found has gone through no rewording, so only a near miss raises doubt.
                is_near_miss = match.quote and (not block.is_request or states_constraint(match.quote))
                if not match.certain and (self.last_kept_in or is_near_miss):
                    return False
        return True

    def dropped_part(self, step: Step) -> str:
        """The name of the part that holds the statement, of those the application dropped; else empty."""
        parts = (step.call.dropped or {}).items()
        holders = (name for name, part in parts if self.statement.find(_text_of(part), IN_REPLY).kept)
        return next(holders, "")

    def _min_share_in(self, block: Block) -> float:
        """The share of the statement's key terms that this block must hold to restate it."""
        is_long_prompt = block.source is Source.SYSTEM and len(block.text) > LONG_PROMPT
        if is_long_prompt and self.last_kept_in and self.last_kept_in.is_request:
            return max(self.min_share, IN_LONG_PROMPT)
        if block.is_request or block.source in _INSTRUCTING_SOURCES or block.part in ("goal", "constraints"):
            return self.min_share
        return IN_REPLY if block.source in (Source.HISTORY, Source.REASONING) else IN_DATA


@scoped_cache(maxsize=1)
def _summaries_are_chinese(step: Step) -> set[bool]:
    """For each summary in the context, whether it starts in Chinese. Empty if there is none."""
    return {is_chinese(block.text[:2000]) for block in step.blocks if block.source is Source.SUMMARY}


def _text_of(value: Json) -> str:
    """All the scalar values in a JSON value, one a line."""
    return "\n".join(str(leaf) for _, leaf in leaves(value))
