"""Finds and hides the text that may differ on every run: timestamps, UUIDs and the `volatile` patterns."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import repeat

from ctxtrace import settings

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}|(?:星期|周|週)[一二三四五六日天])"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:{_WEEKDAY},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}"
    rf"|\d{{4}} ?年 ?\d\d? ?月 ?\d\d? ?日|(?:{_DAY} {_MONTH}|{_MONTH}  ?{_DAY})(?:,? \d{{4}})?)"
    rf"(?:,? ?[(（]?{_WEEKDAY}[)）]?)?"
)
_ZONE = r"(?: ?[ap]m\b)?(?:z\b| ?[+-]\d\d:?\d\d\b)?"
_SECONDS = r":\d\d(?:[.,]\d{1,9})?"
_TIME = rf"(?:[上下]午 ?)?(?:\d\d?:\d\d(?:{_SECONDS})?{_ZONE}|\d\d?[时時点點]\d\d?分(?:\d\d?秒)?)"
_NOW = (
    r"(?:today(?:'s date)?|current[ _](?:date|time|date ?time|date and time)|\bnow"
    r"|今天|今日|(?:当前|當前|现在|現在)(?:日期|时间|時間)?)(?: is|是|为|為)?[\"':：=> ]{0,4}"
)

# A date or an hour alone is usually a fact (a deadline, an opening time), unless it is given as the present.
_TIMESTAMP = (
    rf"(?ai)(?<!\d)(?:{_DATE}(?:t|,? at |,? |，)?{_TIME}|\d\d?:\d\d{_SECONDS}{_ZONE})"
    rf"|({_NOW})(?:{_DATE}(?:(?:t|,? at |,? |，)?{_TIME})?|{_TIME})"
)
# That pattern is slow to compile and to run. The forms that data holds by the thousand go first, each by a
# pattern that starts with a plain character, and it reads only the surroundings of the clues that remain.
_DAY_END = "(?:mon|tue|wed|thu|fri|sat|sun|day)"
_ISO = re.compile(
    rf"[12](?=\d{{3}}-)(?<!\d.)(?<!{_DAY_END} .)(?<!{_DAY_END}, .)(?<![一二三四五六日天] .)"
    rf"\d{{3}}-\d\d-\d\d[t ]\d\d:\d\d(?:{_SECONDS})?{_ZONE}",
    re.IGNORECASE | re.ASCII,
)
_LOG_TIME = re.compile(rf'([\n"[])\d\d:\d\d{_SECONDS}{_ZONE}', re.IGNORECASE | re.ASCII)
_EPOCH = re.compile(r"1\d{9}(?:\d{3}|\.\d+)?(?!\d)", re.ASCII)
_EPOCH_CUE = re.compile(
    r"(?:time|timestamp|\bts|_at|created|updated)[\"':= ]{1,4}\Z", re.IGNORECASE | re.ASCII
)
UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_UUID_CLUE = re.compile(r"-[0-9a-fA-F]{4}-")
_CLUE = re.compile(
    r"[:时時点點](?<=[0-9].)[0-9]"
    r"|(?:oday|ODAY|urrent|URRENT|ow(?<=\b[Nn]ow)|NOW|今[天日]|[当當]前|[现現]在)[^\n0-9]{0,40}[0-9]"
)
_REACH = 56
PLACEHOLDER = "\0"
_MARKS = re.compile(f"{PLACEHOLDER}{PLACEHOLDER}*")
_WORTH_KEEPING = 10_000  # characters


class Volatile:
    """Puts one MARK in place of each volatile stretch of a text."""

    def __init__(self, exact: bool = True, only: Collection[str] | None = None) -> None:
        """With `only`, other timestamps and UUIDs stay. The user's patterns are hidden all the same."""
        self._exact, self._only = exact, only
        self._patterns = () if exact else settings.current().volatile
        self._recent = lru_cache(maxsize=8)(self._blanked)

    def __call__(self, text: str) -> str:
        return text if self._exact else _MARKS.sub(PLACEHOLDER, self._blank(text))

    def hidden(self, text: str) -> Iterator[str]:
        """What each MARK stands for."""
        if self._exact:
            return repeat(PLACEHOLDER)
        return (text[found.start() : found.end()] for found in _MARKS.finditer(self._blank(text)))

    def _blank(self, text: str) -> str:
        return self._recent(text) if len(text) > _WORTH_KEEPING else self._blanked(text)

    def _blanked(self, text: str) -> str:
        """As long as the text, with a MARK for each volatile character."""
        blanked = text
        for pattern in self._patterns:
            blanked = pattern.sub(_blank_all, blanked)
        if self._only is None:
            return _without_times_and_ids(blanked)
        if not self._only:
            return blanked
        only = self._only

        def blank_if_listed(found: re.Match[str]) -> str:
            span = slice(*found.span())
            return found[0] if text[span] in only else blanked[span]

        return _MARKS.sub(blank_if_listed, _without_times_and_ids(blanked))


def _without_times_and_ids(text: str) -> str:
    if _UUID_CLUE.search(text):
        text = UUID.sub(_blank_all, text)
    text = _EPOCH.sub(_blank_if_cued, _LOG_TIME.sub(_blank_after_cue, _ISO.sub(_blank_all, text)))
    parts, done = [], 0
    for start, end in _suspects(text):
        parts += [text[done:start], re.sub(_TIMESTAMP, _blank_after_cue, text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


def _suspects(text: str) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for clue in _CLUE.finditer(text):
        start = max(clue.start() - _REACH, 0)
        if spans and start <= spans[-1][1]:
            start = spans.pop()[0]
        spans.append((start, clue.end() + _REACH))
    return spans


def _blank_all(found: re.Match[str]) -> str:
    return PLACEHOLDER * len(found[0])


def _blank_after_cue(found: re.Match[str]) -> str:
    return (found[1] or "").ljust(len(found[0]), PLACEHOLDER)


def _blank_if_cued(found: re.Match[str]) -> str:
    is_cued = _EPOCH_CUE.search(found.string, max(found.start() - 14, 0), found.start())
    return PLACEHOLDER * len(found[0]) if is_cued else found[0]
