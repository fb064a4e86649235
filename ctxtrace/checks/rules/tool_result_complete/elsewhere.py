"""Looks up the end of a result in the text around it, to see how the same words go on there.

A run is its own dictionary: an agent reads one file twice, and gets the same paths and phrases again and
again. This works for code, and for any language that is written in a to z.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ctxtrace.model import Block
from ctxtrace.patterns import lazy_pattern
from ctxtrace.tokens.count import count

_BEFORE, _AFTER = 150_000, 30_000
"""How many characters before and after a result's end are searched. The bound keeps a long run linear."""
_MOST_READ = 60
"""How many occurrences of some words are read."""
_LONG_PHRASE, _PHRASE, _SHORT_PHRASE = 24, 16, 12
"""The characters at the end of a line that are looked up. The longest that occurs again says most."""
_PASSAGE, _PASSAGE_SPACES = 60, 4
"""The characters that are too many to come twice by chance, if they have so many spaces and are no path."""
_SHORTEST_PHRASE = 10
_SHORTEST_PATH, _LONGEST_PATH = 6, 100
_FEWEST_SEQUELS = 2
"""How often a line's end must go on elsewhere for that to be its habit."""
_SEQUEL_CHARS = 5
_DICTIONARY = "o200k_base"
"""A tokenizer's vocabulary, which has a single token for any common word."""

_LAST_WORD = lazy_pattern(r"(?<![A-Za-z\d^])[A-Za-z]+\Z")
"""The word that ends a text, but not a unit (`3s`) or the `^C` with which a terminal shows a stop."""
_LAST_HUMP = lazy_pattern(r"(?:[A-Z]?[a-z]+|[A-Z]+)\Z")
"""The last part of a name such as `newSess`."""
_FILE_NAME = lazy_pattern(r"/[\w-]{1,80}+\.[a-z]{1,3}\Z")
"""A path at the end of a text. Its extension may be the start of another, as `.ts` is of `.tsx`."""
_EXTENSION = lazy_pattern(r"(?<=\w)\.[a-z]{2,5}\Z")
_LAST_PATH = lazy_pattern(r"(?<![\w.-])[\w.-]*+/[\w./-]*+(?<=[A-Za-z])\Z")
_REST_OF_WORD = lazy_pattern(r"(?!(?:e?s|e?d|ing|ly|x)\b)[A-Za-z]")
"""Letters that finish a word, other than an ending that a whole word can take."""
_OPEN_END = lazy_pattern(r"[A-Za-z] ?\Z")
_MORE_WORDS = lazy_pattern(r" ?[A-Za-z]")
_END_OF_LINE = lazy_pattern(r"""[ \t]*(?:\Z|[\r\n]|\\[rn])|["'`]""")
"""The end of a line, also as JSON spells it, or of a quotation."""


@dataclass(frozen=True, slots=True)
class Elsewhere:
    """The text around the end of one result."""

    _texts: str
    """All of a lane's results and calls."""
    _end: int
    """Where in them this result ends."""

    def finishes_word(self, line: str) -> bool:
        """Whether the last word is only ever the start of another, as "passeng" is of "passengers"."""
        if not (word := _LAST_WORD.search(line)) or _FILE_NAME.search(line):
            return False
        start = f"{word[0]}(?<![A-Za-z]{word[0]})"
        return not self._has(f"{start}(?![A-Za-z])") and self._has(start + _REST_OF_WORD.pattern)

    def surely_finishes_word(self, line: str) -> bool:
        """Whether a line stops in mid-word beyond doubt.

        Its last few words always go on with more letters elsewhere. Or just its last word does, and only
        then becomes a word of the dictionary, so that it is not one name that starts another.
        """
        if not (word := _LAST_WORD.search(line)) or self._ends_in_file_type(line):
            return False
        for length in (_LONG_PHRASE, _SHORT_PHRASE):
            if sequels := self._sequels(line[-length:]):
                if all(map(_REST_OF_WORD.match, sequels)):
                    return True
                break
        return self.finishes_word(line) and self._is_half_a_word(word[0])

    def ends_a_line(self, line: str) -> bool:
        """Whether the same words end a line or a call's argument elsewhere, so that they are whole."""
        return any(map(_END_OF_LINE.match, self._sequels(line[-_LONG_PHRASE:])))

    def finishes_line(self, line: str) -> bool:
        """Whether the end of a line stands several times elsewhere, and never at the end of one."""
        sequels = self._sequels(line[-_PHRASE:])
        return len(sequels) >= _FEWEST_SEQUELS and not any(map(_END_OF_LINE.match, sequels))

    def finishes_passage(self, text: str) -> bool:
        """Whether the last dozen or so words stand elsewhere, and always go on there in the same line."""
        passage = text[-_PASSAGE:]
        if len(text) < _PASSAGE or passage.count(" ") < _PASSAGE_SPACES or not _OPEN_END.search(passage):
            return False
        sequels = self._sequels(passage)
        return bool(sequels) and all(map(_MORE_WORDS.match, sequels))

    def finishes_path(self, line: str) -> bool:
        """Whether a line ends in a path that always goes on elsewhere, as `src/par` does in `src/parcel`."""
        path = _LAST_PATH.search(line[-_LONGEST_PATH:])
        if not path or _FILE_NAME.search(line) or self._ends_in_file_type(line):
            return False
        sequels = self._sequels(path[0], shortest=_SHORTEST_PATH)
        return len(sequels) >= _FEWEST_SEQUELS and all(sequel[0].isalpha() for sequel in sequels)

    def _ends_in_file_type(self, line: str) -> bool:
        """Whether a line ends in an extension that ends other lines, as `.json` may beside `.jsonl`."""
        extension = _EXTENSION.search(line)
        return bool(extension and self._has(rf"{re.escape(extension[0])}(?=\r?\n)"))

    def _is_half_a_word(self, name: str) -> bool:
        """Whether the last part of a name is no word, here or in the dictionary, but the start of one."""
        hump = _LAST_HUMP.findall(name)[0]
        if _is_common_word(hump) and not re.fullmatch("[b-z]", hump):
            return False
        start = f"{hump}(?<![a-z]{hump})"
        finished = islice(self._matches(f"{start}[a-z]{{1,20}}+"), _MOST_READ)
        return not self._has(f"{start}(?![a-z])") and any(_is_common_word(word[0]) for word in finished)

    def _has(self, pattern: str) -> bool:
        return any(self._matches(pattern))

    def _matches(self, pattern: str) -> Iterator[re.Match[str]]:
        """A pattern's matches at the other places."""
        matches = re.compile(pattern).finditer(self._texts, max(0, self._end - _BEFORE), self._end + _AFTER)
        return (match for match in matches if match.end() != self._end)

    def _sequels(self, phrase: str, shortest: int = _SHORTEST_PHRASE) -> list[str]:
        """What follows a phrase at other places, from the latest back. Empty if it is too short to tell."""
        sequels: list[str] = []
        start, stop = max(0, self._end - _BEFORE), self._end + _AFTER
        while len(phrase) >= shortest and len(sequels) < _MOST_READ:
            if (at := self._texts.rfind(phrase, start, stop)) < 0:
                break
            end = at + len(phrase)
            if end != self._end:
                sequels.append(self._texts[end : end + _SEQUEL_CHARS])
            stop = end - 1
        return sequels


def _is_common_word(word: str) -> bool:
    return count(f" {word.lower()}", _DICTIONARY) == 1


def surroundings(results: Sequence[Block]) -> dict[Block, Elsewhere]:
    """The `Elsewhere` of each of a lane's results."""
    pieces = [f"{result.call.text if result.call else ''}\n{result.text}\n" for result in results]
    texts, end, found = "".join(pieces), 0, {}
    for result, piece in zip(results, pieces, strict=True):
        end += len(piece)
        found[result] = Elsewhere(texts, end - 1)
    return found
