"""A foreign log as importers see it: JSON values, whether saved as one document or as one a line."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from ctxtrace.model import Json
from ctxtrace.store.opening import Unreadable, lines_at
from ctxtrace.store.read import NotATrace

MAX_DEPTH = 200
_HEAD = 50
_SPACE = re.compile(r"[\s,]*")
WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)
"""What a value of an unexpected shape raises in an importer."""


class Log:
    """Iterate over it once. A file that is a single JSON array gives the array's items."""

    def __init__(self, lines: Iterable[str], name: str, path: Path | None) -> None:
        self.name, self.path = name, path
        self.stem = (
            re.sub(r"(?i)(\.(gz|jsonl?|ndjson|traj|har|log|txt))+$", "", path.name) if path else "stdin"
        )
        """For the id of a run that has none of its own."""
        self.unknown: Counter[str] = Counter()
        """Importers count here each record that they pass over because its type is new to them."""
        self._damaged = 0
        self._rest = self._values(line for line in lines if not line.isspace())
        self.head: list[Json] = list(islice(self._rest, _HEAD))
        """The first few records, to recognise the format by."""
        if len(self.head) == 1 and isinstance(self.head[0], list):
            self._rest = iter(self.head[0])
            self.head = list(islice(self._rest, _HEAD))

    def __iter__(self) -> Iterator[Json]:
        return chain(self.head, self._rest)

    @contextmanager
    def tolerating(self) -> Iterator[None]:
        """Round the work on one record, so that a damaged one costs only itself."""
        try:
            yield
        except WRONG_SHAPE:
            self._damaged += 1

    @property
    def problems(self) -> list[str]:
        if not self.unknown:
            return []
        kinds = ", ".join(f"{kind[:40]!r} ({count})" for kind, count in self.unknown.most_common(5))
        return [f"{self.name}: passed over records of unknown type: {kinds}."]

    @property
    def gaps(self) -> list[str]:
        if not self._damaged:
            return []
        return [f"{self.name}: skipped {self._damaged} of its records, cut short or damaged."]

    def _values(self, lines: Iterator[str]) -> Iterator[Json]:
        opening = list(islice(lines, 2))
        if not any(line.lstrip().startswith(("{", "[")) for line in opening):
            raise NotATrace(f"{self.name} is not a ctxtrace trace or a log: it does not start with JSON.")
        try:
            # The first line may be the tail of one, if the file was cut from a longer log.
            if (
                any(line.startswith(("{", "[")) and _is_json(line) for line in opening)
                and opening[0].strip() != "["
            ):
                for line in chain(opening, lines):
                    with self.tolerating():
                        yield from self._values_on(line)
            else:
                yield from self._documents("".join(chain(opening, lines)))
        except RecursionError:
            raise self._too_deep() from None

    def _values_on(self, line: str) -> Iterator[Json]:
        """Usually one. Claude Code now and then writes two records with no line break between them."""
        line, decode = line.strip().rstrip(", "), json.JSONDecoder().raw_decode
        end = 0
        while end < len(line):
            value, end = decode(line, end)
            if line[end : end + 1] not in ("", "{"):
                raise ValueError("text follows the record")
            yield self._shallow(value)

    def _documents(self, text: str) -> Iterator[Json]:
        at, decode = 0, json.JSONDecoder().raw_decode
        while (gap := _SPACE.match(text, at)) and gap.end() < len(text):
            try:
                value, end = decode(text, gap.end())
            except ValueError as error:
                if at:
                    self._damaged += 1
                    return
                raise NotATrace(
                    f"{self.name} is not valid JSON, or is still being written: {error}."
                ) from None
            at = end
            yield self._shallow(value)

    def _shallow(self, value: Json) -> Json:
        level = [value]
        for _ in range(MAX_DEPTH):
            inner = (
                each.values() if type(each) is dict else each for each in level if type(each) in (dict, list)
            )
            if not (level := list(chain.from_iterable(inner))):
                return value
        raise self._too_deep()

    def _too_deep(self) -> Unreadable:
        return Unreadable(f"{self.name} is nested deeper than the limit of {MAX_DEPTH} levels.")


@contextmanager
def log_at(path: Path, gaps: list[str]) -> Iterator[Log]:
    """Open a file that belongs with the one being imported, such as a subagent's.

    What is skipped in it is added to `gaps`.
    """
    with lines_at(path) as lines:
        try:
            log = Log(lines, str(path), path)
            yield log
            gaps += log.gaps
        finally:
            gaps += lines.gaps


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True
