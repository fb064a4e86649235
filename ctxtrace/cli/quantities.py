"""Parses the ages, times and sizes that users type as option values. `flag` names the option in errors."""

import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta

from ctxtrace.errors import CtxtraceError

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
"""The bytes in each unit: "k" and "kb" are 1,000, "kib" is 1,024, and so on up to "tib"."""


def parse_age(age: str, flag: str) -> float:
    """The seconds in an age such as "30d"."""
    if (seconds := _age_in_seconds(age)) is None:
        raise CtxtraceError(f"{flag} must be an age such as 30d (s, m for minutes, h, d or w), not {age!r}.")
    return seconds


def parse_size(size: str, flag: str) -> int:
    """The bytes in a size such as "500MB".

    A bare number other than 0 is refused: taking megabytes for bytes would make `prune` empty the folder.
    """
    amount = _amount(size, _BYTES)
    if amount is None or (amount and not size.strip()[-1].isalpha()):
        raise CtxtraceError(f"{flag} must be a size with its unit, such as 500MB or 2GiB, not {size!r}.")
    return int(amount)


def parse_time(text: str, flag: str, *, is_end: bool = False) -> float:
    """The Unix time of an ISO date, an ISO time (local unless it has an offset), or an age such as "7d".

    With `is_end`, a date alone means the end of that day.
    """
    if (age := _age_in_seconds(text)) is not None:
        return time.time() - age
    with suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromisoformat(text.strip().upper())
        with suppress(ValueError):
            date.fromisoformat(text.strip())  # raises if the text has a time of day
            moment += timedelta(days=1 if is_end else 0)
        return moment.timestamp()
    forms = "a date (2026-03-01), a time (2026-03-01T14:30) or an age (7d)"
    raise CtxtraceError(f"{flag} must be {forms}, not {text!r}.")


def _age_in_seconds(text: str) -> float | None:
    """The seconds in an age, or None if the text is not one. "6M" is not, since it may mean months."""
    return None if text.strip().endswith("M") else _amount(text, _SECONDS)


def _amount(text: str, units: dict[str, int]) -> float | None:
    """A number times its unit, from text such as "1.5 GB". None if it has another form or unit."""
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) *([a-z]*)", text.strip().lower())
    return float(match[1]) * units[match[2]] if match and match[2] in units else None
