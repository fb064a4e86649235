"""The options `--where`, `--since` and `--until`, which `list`, `search`, `check` and `stats` share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ctxtrace.cli.arguments import option
from ctxtrace.cli.quantities import parse_time
from ctxtrace.errors import CtxtraceError
from ctxtrace.report.style import counted

if TYPE_CHECKING:
    from ctxtrace.traces.filters import RunFilter

_WHEN = "a date, a date and time, or an age such as 7d"


def filters(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the three options."""
    where = option("--where", "KEY=VALUE", "Only runs with this label. May be repeated.", multiple=True)
    since = option("--since", "WHEN", f"Only runs that ended since: {_WHEN}.")
    until = option("--until", "WHEN", f"Only runs that ended by: {_WHEN}.")
    return where(since(until(command)))


def run_filter(where: Sequence[str], since: str | None, until: str | None) -> "RunFilter":
    """The filter that the three options ask for."""
    from ctxtrace.traces.filters import RunFilter

    start = None if since is None else parse_time(since, "--since")
    end = None if until is None else parse_time(until, "--until", is_end=True)
    if start is not None and end is not None and start >= end:
        raise CtxtraceError(f"--since {since} is not before --until {until}.")
    labels: dict[str, set[str]] = {}
    for pair in where:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise CtxtraceError(f"--where must be KEY=VALUE, such as version=v2, not {pair!r}.")
        labels.setdefault(key, set()).add(value)
    return RunFilter(labels, start, end)


def none_left(count: int) -> str:
    """The message for filters that none of `count` traces passes."""
    return f"the filters leave none of {counted(count, 'trace')}."
