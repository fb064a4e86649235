"""Finds what one context says that another does not say, even in other words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ctxtrace.analysis.diff.changes import Change
from ctxtrace.analysis.diff.json_paths import value_changes
from ctxtrace.analysis.diff.keys import Keys
from ctxtrace.analysis.losses import cause_of_loss
from ctxtrace.analysis.tracking.locate import IN_REPLY
from ctxtrace.matcher.intent import states_constraint
from ctxtrace.matcher.lexical.constraint import Constraint
from ctxtrace.matcher.match import Match, State, terms_in
from ctxtrace.model import Block, Section, Source, Step
from ctxtrace.text.sentences import sentences

_MAX_SEARCHES = 200
"""The most sentences whose rewording is looked for at one pair of steps.

It also limits the causes looked for there, and the JSON values read in one edit.
"""
_MAX_SENTENCES = 2_000
"""The most sentences that a rewording is looked for in, and the most of a block tested for a constraint."""
_MAX_CANDIDATES = 5
"""How many sentences, those that share most key terms, are given to the matcher in one search."""
_SHORTEST_PROSE = 40
"""Characters, with the quotes. A shorter JSON string is taken as a value, which cannot be reworded."""
_TOOL_SOURCES = (Source.TOOLS, Source.TOOL_CALLS, Source.TOOL_RESULTS)


class MissingText(NamedTuple):
    """A text that the first context has and the second lacks."""

    section: Section
    """The section of the first context that holds it."""
    text: str
    """A sentence, a line, a JSON value with its path, or the whole section's text."""
    whole: bool = False
    """Whether the whole section is missing."""
    binding: bool = False
    """Whether it is a constraint from the application or the user."""
    instead: str = ""
    """What the other context says in its place, if that is another figure or the opposite."""
    cause: str = ""
    """The event that took it out of the other run, if that run once had it."""


def missing_texts(before: Step, after: Step, changes: Sequence[Change], keys: Keys) -> list[MissingText]:
    """What `before` says and `after` does not, given the changes between them.

    Constraints come first, then what the second run once had, and the model's own words last.
    """
    changes = [change for change in changes if change.kind != "moved"]
    kept_keys = {block.key for block in after.blocks}  # losing one of two copies is no loss
    losses = [change for change in changes if change.before and change.before.block.key not in kept_keys]
    if not losses:
        return []
    brought = [change.after.block for change in changes if change.after]
    # New and edited blocks come first, since only so many sentences are searched.
    prose = _prose(dict.fromkeys((*brought, *after.blocks)))
    texts = (keys.volatile_for(block)(block.text) for block in dict.fromkeys((*brought, *prose)))
    verbatim = {sentence for text in texts for sentence in sentences(text)}
    old_sentences = {sentence for block in _prose(before.blocks) for sentence in sentences(block.text)}
    index = _SentenceIndex((sentence for block in prose for sentence in sentences(block.text)), old_sentences)
    # The application's and the user's words come first, since only so many searches are made.
    losses.sort(key=lambda change: not (change.before and _can_instruct(change.before.block)))
    by_text = {lack.text: lack for change in losses for lack in _missing_in(change, verbatim, index)}
    removed = _removed_blocks(after)
    missing = sorted(by_text.values(), key=lambda lack: not lack.binding)
    missing[:_MAX_SEARCHES] = [_with_cause(lack, removed) for lack in missing[:_MAX_SEARCHES]]
    missing.sort(key=lambda lack: (not lack.binding, not lack.cause, lack.section.block.role == "assistant"))
    return missing


def _prose(blocks: Iterable[Block]) -> list[Block]:
    """The blocks that are not tool definitions, calls or results."""
    return [block for block in blocks if block.source not in _TOOL_SOURCES]


def same_in_substance(a: str, b: str) -> bool:
    """Whether each text holds every sentence of the other, verbatim or reworded."""
    for one, other in ((a, b), (b, a)):
        index, verbatim = _SentenceIndex(sentences(other), set()), set(sentences(other))
        if not all(sentence in verbatim or index.find(sentence).kept for sentence in sentences(one)):
            return False
    return True


class _SentenceIndex:
    """Sentences by their key terms, so that the matcher reads only the few that could restate another."""

    def __init__(self, texts: Iterable[str], old_sentences: set[str]) -> None:
        """`texts` are the sentences to search in. `old_sentences` are those of the other context."""
        self._texts, self._old_sentences = texts, old_sentences
        self._by_term: defaultdict[str, list[str]] = defaultdict(list)
        self._searches = 0

    def find(self, sentence: str) -> Match:
        """The best restatement of a sentence. After `_MAX_SEARCHES` searches, nothing more is found."""
        self._searches += 1
        if self._searches > _MAX_SEARCHES:
            return Match()
        if self._searches == 1:
            for text in dict.fromkeys(islice(self._texts, _MAX_SENTENCES)):
                for term in sorted(terms_in(text)):
                    self._by_term[term].append(text)
        shared = Counter(text for term in sorted(terms_in(sentence)) for text in self._by_term[term])
        candidates = [text for text, _ in shared.most_common(_MAX_CANDIDATES)]
        statement = Constraint(sentence, frozenset(self._old_sentences.intersection(candidates)))
        match = statement.find("\n\n".join(candidates), 0 if states_constraint(sentence) else IN_REPLY)
        # A sentence that both contexts hold is not an altered version of this one.
        return Match() if match.state is State.ALTERED and match.quote in self._old_sentences else match


def _missing_in(change: Change, verbatim: set[str], index: _SentenceIndex) -> Iterator[MissingText]:
    """Yields what one removal or edit took away: JSON values, sentences or the whole section.

    `verbatim` and `index` hold the sentences of the second context. A removed section of which nothing
    remains is given whole, after any of its sentences that are constraints or were altered.
    """
    section, replacement = change.before, change.after
    assert section
    block = section.block
    if block.opaque or (block.source in _TOOL_SOURCES and not replacement):
        yield MissingText(section, block.text, whole=True)
        return
    values = value_changes(block, replacement.block, change.volatile) if replacement else ()
    if changed_values := list(islice(values, _MAX_SEARCHES)):
        for path, old, new in changed_values:
            if old and not (new and old.startswith('"') and _only_reworded(old, new)):
                yield MissingText(section, f"{path}: {old}", instead=f"{path}: {new}" if new else "")
        return
    old_sentences = [text for text in dict.fromkeys(sentences(block.text)) if any(map(str.isalnum, text))]
    missing: list[MissingText] = []
    for sentence in old_sentences:
        if sentence in verbatim or change.volatile(sentence) in verbatim:
            continue
        match = Match() if block.source in _TOOL_SOURCES else index.find(sentence)
        if not match.kept:
            instead = match.quote if match.state is State.ALTERED else ""
            binding = _can_instruct(block) and len(missing) < _MAX_SENTENCES and states_constraint(sentence)
            missing.append(MissingText(section, sentence, binding=binding, instead=instead))
    notable = [lack for lack in missing if lack.binding or lack.instead]
    partly_remains = replacement or len(missing) < len(old_sentences)
    if partly_remains or len(missing) == len(notable) == 1:
        yield from missing
    else:
        yield from notable
        yield MissingText(section, block.text, whole=True)


def _only_reworded(old: str, new: str) -> bool:
    """Whether the JSON text `new` still says what the JSON string `old` did. A short one must be in it."""
    return old[1:-1] in new if len(old) < _SHORTEST_PROSE else same_in_substance(old[1:-1], new.strip('"'))


def _can_instruct(block: Block) -> bool:
    """Whether the application or the user wrote the block, so that it may hold a constraint."""
    return block.role != "assistant" and block.source not in (*_TOOL_SOURCES, Source.RETRIEVAL)


def _removed_blocks(step: Step) -> list[tuple[Step, Block]]:
    """The blocks that have left a lane up to this step, each with the step that dropped it, latest first."""
    removed: list[tuple[Step, Block]] = []
    while step.previous:
        removed += [(step, block) for block in step.left]
        step = step.previous
    return removed


def _with_cause(lack: MissingText, removed: list[tuple[Step, Block]]) -> MissingText:
    """A copy whose `cause` is the event that last removed a block with this text, if there was one."""
    causes = (cause_of_loss(step, block) for step, block in removed if lack.text in block.text)
    return lack._replace(cause=next(causes, ""))
