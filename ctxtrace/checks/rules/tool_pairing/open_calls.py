"""The tool calls that wait for a result, filed so that a result finds its own among thousands at once.

A result can belong to a call by id if both have one, or else by the tool's name.
"""

from collections.abc import Iterator

from ctxtrace.model import Block

NAMELESS = ("tool result", "observation", "api output")
"""The names that a result has when it does not say which tool gave it."""
_Label = tuple[str, str | None]
"""What a call is filed under: a kind of label, and an id or a tool's name. None stands for any name."""


def labels_of(call: Block) -> list[_Label]:
    """The labels that a call is filed under."""
    by_name: list[_Label] = [("name", call.name), ("name", None)]
    if call.call_id:
        return [*by_name, ("id", call.call_id)]
    return [*by_name, ("name, no id", call.name), ("name, no id", None)]


def labels_sought(result: Block) -> list[_Label]:
    """The labels of the calls that a result can belong to."""
    name = None if result.name.lower() in NAMELESS else result.name
    return [("id", result.call_id), ("name, no id", name)] if result.call_id else [("name", name)]


class OpenCalls:
    """Calls in the order in which they were added, until a result takes them."""

    def __init__(self) -> None:
        self._calls: dict[int, Block] = {}
        self._added = 0
        self._filed: dict[_Label, list[int]] = {}
        """The numbers of the calls under each label, in order. Calls that were taken may linger."""

    def __copy__(self) -> "OpenCalls":
        twin = OpenCalls()
        for call in self:
            twin.add(call)
        return twin

    def __iter__(self) -> Iterator[Block]:
        return iter(self._calls.values())

    def __len__(self) -> int:
        return len(self._calls)

    def add(self, call: Block) -> None:
        """Adds a call that waits for its result."""
        self._added += 1
        self._calls[self._added] = call
        for label in labels_of(call):
            self._filed.setdefault(label, []).append(self._added)

    def take(self, result: Block) -> Block | None:
        """Removes and returns the latest call that the result can belong to. None if there is none."""
        latest = 0
        for label in labels_sought(result):
            numbers = self._filed.get(label, [])
            while numbers and numbers[-1] not in self._calls:
                numbers.pop()
            if numbers:
                latest = max(latest, numbers[-1])
        return self._calls.pop(latest, None)
