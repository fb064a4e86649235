"""Reads dates in any spelling: 2025-03-15, March 15th, 15 Mar, 3月15日."""

import re

from ctxtrace.matcher.lexical.quantities.numerals import value_of

MONTHS = "january february march april may june july august september october november december"
_SHORT = [name[:3] for name in MONTHS.split()]
_MONTH = rf"(?:{'|'.join(MONTHS.split() + _SHORT)}|sept)\b\.?"
"""A month's name: "march", "mar.", "sept"."""
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?\b"
"""A day of the month: "5", "15th"."""
_HAN = r"(?:\d\d?|[一二三四五六七八九十]{1,3})"
"""The number of a month or a day in a Chinese date: "3", "十五"."""
_FIRST_YEAR = 2000
"""A number in a date is its year if it is at least this."""

DATE = (
    rf"(?<![a-z\d.])(?:(?:{_MONTH} (?:the )?{_DAY}(?![:.,]\d)|{_DAY} (?:of )?{_MONTH})(?:,? 20\d\d\b)?"
    r"|20\d\d[-/.][01]?\d[-/.][0-3]?\d(?!\d))"
    rf"|(?:20\d\d ?年 ?)?{_HAN} ?月 ?{_HAN} ?[日号]"
)
"""A date in folded text: "march 15th, 2025", "15 of mar", "2025-03-15", "三月十五号"."""


def date_of(date: str) -> tuple[int, float]:
    """The year of a match of DATE, or 0, and its month and day as one number: 315 for March 15."""
    numbers = [value_of(each) for each in re.findall(r"\d+|[一二三四五六七八九十]+", date)]
    months = [number for number, name in enumerate(_SHORT, 1) if name in date]
    month, day = [*months, *(number for number in numbers if number < _FIRST_YEAR)][:2]
    return int(max(numbers)) if max(numbers) >= _FIRST_YEAR else 0, month * 100 + day
