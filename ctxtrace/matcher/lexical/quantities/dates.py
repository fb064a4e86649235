"""Days of the year in any spelling: 2025-03-15, March 15th, 15 Mar, 3月15日."""

import re

from ctxtrace.matcher.lexical.quantities.numerals import value_of

MONTHS = "january february march april may june july august september october november december"
_SHORT = [name[:3] for name in MONTHS.split()]
_MONTH = rf"(?:{'|'.join(MONTHS.split() + _SHORT)}|sept)\b\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?\b"
_HAN = r"(?:\d\d?|[一二三四五六七八九十]{1,3})"

DATE = (
    rf"(?<![a-z\d.])(?:(?:{_MONTH} (?:the )?{_DAY}(?![:.,]\d)|{_DAY} (?:of )?{_MONTH})(?:,? 20\d\d\b)?"
    r"|20\d\d[-/.][01]?\d[-/.][0-3]?\d(?!\d))"
    rf"|(?:20\d\d ?年 ?)?{_HAN} ?月 ?{_HAN} ?[日号]"
)


def date_of(date: str) -> tuple[int, float]:
    """The year of a match of DATE, or 0, and its month and day as one number: 315 for March 15."""
    numbers = [value_of(each) for each in re.findall(r"\d+|[一二三四五六七八九十]+", date)]
    months = [number for number, name in enumerate(_SHORT, 1) if name in date]
    month, day = [*months, *(number for number in numbers if number < 2000)][:2]
    return int(max(numbers)) if max(numbers) >= 2000 else 0, month * 100 + day
