"""Reads another tool's log as a series of JSON records, whether it has one a line or whole documents."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from ctxtrace.model import Json
from ctxtrace.patterns import lazy_pattern
from ctxtrace.store.opening import Unreadable, lines_at
from ctxtrace.store.read import NotATrace

MAX_DEPTH = 200
"""The most levels of nesting that a record may have."""
_HEAD_RECORDS = 50
_SEPARATOR = lazy_pattern(r"[\s,]*")
"""What may stand between two JSON documents."""
_EXTENSIONS = lazy_pattern(r"(?i)(\.(gz|zst|jsonl?|ndjson|traj|har|ya?ml|log|txt))+$")
"""Matches `.traj.json.gz` in `run-1.traj.json.gz`."""
WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)
"""What a value of an unexpected shape raises in an importer."""


class Log:
    """The records of one log, and a count of those that were skipped. It can be iterated over only once.

    A file that is a single JSON array gives the array's items. `path` is None for standard input.
    """

    def __init__(self, lines: Iterable[str], name: str, path: Path | None) -> None:
        self.name, self.path = name, path
        self.stem = _EXTENSIONS.sub("", path.name) if path else "stdin"
        """The file's name without extensions: the id of a run that has none of its own."""
        self.unknown: Counter[str] = Counter()
        """How many records of each unknown type were passed over. The importers count them here."""
        self._damaged_count = 0
        self._rest = self._values(line for line in lines if not line.isspace())
        self.head: list[Json] = list(islice(self._rest, _HEAD_RECORDS))
        """The first few records, to recognise the format by."""
        if len(self.head) == 1 and isinstance(self.head[0], list):
            self._rest = iter(self.head[0])
            self.head = list(islice(self._rest, _HEAD_RECORDS))

    def __iter__(self) -> Iterator[Json]:
        return chain(self.head, self._rest)

    @contextmanager
    def tolerating(self) -> Iterator[None]:
        """Wrap the work on one record. If its shape raises an error, count it as damaged and carry on."""
        try:
            yield
        except WRONG_SHAPE:
            self._damaged_count += 1

    @property
    def problems(self) -> list[str]:
        """A warning that names the commonest unknown record types, if there were any."""
        if not self.unknown:
            return []
        kinds = ", ".join(f"{kind[:40]!r} ({count})" for kind, count in self.unknown.most_common(5))
        return [f"{self.name}: passed over records of unknown type: {kinds}."]

    @property
    def gaps(self) -> list[str]:
        """A gap that says how many records were damaged, if any were."""
        if not self._damaged_count:
            return []
        return [f"{self.name}: skipped {self._damaged_count} of its records, cut short or damaged."]

    def _values(self, lines: Iterator[str]) -> Iterator[Json]:
        """Yield the file's JSON values. Its first two lines decide whether it is read as one value a line."""
        opening = list(islice(lines, 2))
        if not any(line.lstrip().startswith(("{", "[")) for line in opening):
            raise NotATrace(f"{self.name} is not a ctxtrace trace or a log: it does not start with JSON.")
        try:
            # The first line may be the tail of one, if the file was cut from a longer log.
            has_whole_record = any(line.startswith(("{", "[")) and _is_json(line) for line in opening)
            if has_whole_record and opening[0].strip() != "[":
                for line in chain(opening, lines):
                    with self.tolerating():
                        yield from self._values_on(line)
            else:
                yield from self._documents("".join(chain(opening, lines)))
        except RecursionError:
            raise self._too_deep() from None

    def _values_on(self, line: str) -> Iterator[Json]:
        """Yield the JSON values on one line. Claude Code sometimes writes two with no line break between."""
        line, decode = line.strip().rstrip(", "), json.JSONDecoder().raw_decode
        end = 0
        while end < len(line):
            value, end = decode(line, end)
            if line[end : end + 1] not in ("", "{"):
                raise ValueError("text follows the record")
            yield self._depth_checked(value)

    def _documents(self, text: str) -> Iterator[Json]:
        """Yield the JSON documents in a text, up to a damaged one. Raise `NotATrace` if that is first."""
        end, decode = 0, json.JSONDecoder().raw_decode
        while (separator := _SEPARATOR.match(text, end)) and separator.end() < len(text):
            try:
                value, end = decode(text, separator.end())
            except ValueError as error:
                if end:
                    self._damaged_count += 1
                    return
                message = f"{self.name} is not valid JSON, or is still being written: {error}."
                raise NotATrace(message) from None
            yield self._depth_checked(value)

    def _depth_checked(self, value: Json) -> Json:
        """Return the value, or raise `Unreadable` if it is nested deeper than `MAX_DEPTH`."""
        level = [value]
        for _ in range(MAX_DEPTH):
            containers = (each for each in level if type(each) in (dict, list))
            children = (each.values() if type(each) is dict else each for each in containers)
            if not (level := list(chain.from_iterable(children))):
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
