"""Amounts, times and dates in folded text, each in a base unit and with the side that it bounds."""

import re
from itertools import pairwise, product
from math import isclose
from typing import NamedTuple

from ctxtrace.matcher.lexical.quantities.dates import DATE, MONTHS, date_of
from ctxtrace.matcher.lexical.quantities.numerals import NUMERAL, value_of
from ctxtrace.matcher.lexical.quantities.units import UNIT, unit_of
from ctxtrace.text.folding import cues

AT_MOST, AT_LEAST = -1, 1
CURRENCIES = ("usd", "eur", "gbp", "jpy", "cny")


class Quantity(NamedTuple):
    value: float
    unit: str = ""
    size: float = 1
    """How many base units the written unit holds."""
    bound: int = 0
    compared: bool = False
    """The bound comes from a comparison, such as "over", which a negation turns round."""
    year: int = 0
    readings: tuple["Quantity", ...] = ()
    """3/4 is a day in March, a day in April, a share, or a score."""

    def comparable(self, other: "Quantity") -> bool:
        """A bare number may stand for any amount, but not for a weekday or a month."""
        units = {self.unit, other.unit}
        return len(units) == 1 or ("" in units and units.isdisjoint(("weekday", "month", "date")))

    def equals(self, other: "Quantity") -> bool:
        if self.readings or other.readings:
            pairs = product(self.readings or [self], other.readings or [other])
            return any(mine.equals(theirs) for mine, theirs in pairs)
        if {self.unit, other.unit} == {"date", ""}:
            return self.value % 100 == other.value % 100 and min(self.value, other.value) < 32
        if self.year and other.year and self.year != other.year:
            return False
        sizes = self.size / other.size if self.unit == other.unit else 1
        return self.comparable(other) and isclose(self.value * sizes, other.value)


_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_NAMES = {
    name[:3]: Quantity(number, unit)
    for unit, names in (("weekday", _WEEKDAYS), ("weekday", "一 二 三 四 五 六 日"), ("month", MONTHS))
    for number, name in enumerate(names.split(), 1)
}
_NAMED = cues(
    rf"(?:{'|'.join(_WEEKDAYS.split())})s? {MONTHS.replace('may', '')} mon tues? wed thu(?:rs)? fri",
    "(?:周|星期|礼拜)[一二三四五六日](?![次天个])",
)
_HOUR = "[一二两三四五六七八九十]{1,3}"
_QUANTITY = re.compile(
    rf"(?P<date>{DATE})|(?P<name>{_NAMED})|(?P<noon>{cues('noon midday midnight', '正午 午夜')})"
    r"|(?<![\w/.])(?P<above>\d\d?)/(?P<below>[1-9]\d?)(?![\d/])"
    r"|(?P<part>\b(?:(?:a|one|two|three)[ -](?:third|quarter|fifth)s?|half)(?= of\b)"
    r"|[二三四五]分之[一二三四]|一半)"
    rf"|(?P<period>[上中下]午|早上|凌晨|[傍每]?晚[上间]?|夜[里间])? ?(?P<hour>(?<![\d.])\d\d?|{_HOUR})"
    r"(?::(?P<minute>\d\d)|(?= ?[ap]\.?m\b)| o'clock| ?点(?!.万)(?P<half>半)?钟?)(?: ?(?P<m>[ap])\.?m\b)?"
    rf"|(?P<sign>[$€£¥]|百分之|\b(?:usd|eur|gbp|rmb|cny) )?(?P<number>{NUMERAL})(?:[ -]?(?P<unit>{UNIT}))?"
)
_CEILING = cues(
    """at_(?:the_(?:very_)?)?most up_to max maximum cap(?:s|ped)? ceiling limit(?:s|ed)? within tops deadline
    due at_the_latest peaks?_at tops_out ddl upper_(?:limit|bound) cutoff
    or_(?:less|fewer|under|below|lower|earlier|sooner|shorter|smaller)""",
    r"""为限 最多 至多 上限 封顶 最高 最大 最长 最迟 最晚 顶多 限额 限制在? 控制在 截止 [以之]内 范围内 ≤ <=
    (?<![权仅只不无有下])限(?=.?(?:\d|$))""",
)
_FLOOR = cues(
    r"""at_(?:the_very_)?least minimum (?<!\d)(?<!\d\s)min floor(?=:|_of|_is) lower_(?:limit|bound)
    (?:or|and)_(?:more|above|over|up|higher|later|newer|longer|larger|bigger|older)""",
    "至少 最少 下限 最低 最小 最短 最早 起码 保底 ≥ >=",
)
_UNDER = cues(
    """under below sub(?=-)
    (?:less|fewer|lower|shorter|smaller|cheaper|earlier|lighter|narrower|younger|faster|closer)_than""",
    "低于 少于 小于 早于 短于 以下 <",
)
_OVER = cues(
    """over above beyond exceed(?:s|ing)?
    (?:more|higher|longer|larger|greater|bigger|later|heavier|wider|taller|older|slower|f[au]rther)_than""",
    "超[过出]? 高于 多于 大于 晚于 长于 以上 >",
)
LIMIT = re.compile(f"{_CEILING}|{_FLOOR}")
BOUND = re.compile(f"{LIMIT.pattern}|{_UNDER}|{_OVER}")
_SIDE = re.compile(f"(?P<ceiling>{_CEILING})|(?P<floor>{_FLOOR})|(?P<under>{_UNDER})|{_OVER}")
_EARLIER = re.compile(r"(?:before|by|until|till|prior to)(?: the)? ?#|# ?[之以]?前")
_LATER = re.compile(r"(?:after|past)(?: the)? ?#|# ?[之以]?后")
_FOLLOWS = re.compile(
    r" ?(?:[a-z]+ )?(?:or |at |max|tops|minimum|limit|cap|ceiling)|.{0,3}(?:[以之][内下上]|封顶|为限|范围内)"
)
_RANGE = re.compile(r" ?(?:[-–~到至]|to|and) ?")


def split_quantities(text: str) -> tuple[list[Quantity], str]:
    """The quantities, and the text without them."""
    found = [(match, quantity) for match in _QUANTITY.finditer(text) if (quantity := _read(match))]
    edges = [0, *(edge for match, _ in found for edge in match.span()), len(text)]
    gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    quantities = [_bounded(quantity, *gaps[at : at + 2]) for at, (_, quantity) in enumerate(found)]
    for at, (low, high) in enumerate(pairwise(quantities)):
        if high.unit and not low.unit and _RANGE.fullmatch(gaps[at + 1]):
            quantities[at] = low._replace(unit=high.unit, size=high.size)
    return quantities, " ".join(gaps)


def _read(match: re.Match[str]) -> Quantity | None:
    if match["date"]:
        year, day = date_of(match["date"])
        return Quantity(day, "date", year=year)
    if match["above"]:
        above, below = int(match["above"]), int(match["below"])
        days = (Quantity(100 * above + below, "date"), Quantity(100 * below + above, "date"))
        score = [Quantity(above)] if below in (5, 10) else []
        return days[0]._replace(readings=(*days, _fraction(above, below), *score))
    if part := match["part"]:
        if "之" in part:
            return _fraction(value_of(part[-1]), value_of(part[0]))
        below = next((size for size, word in enumerate(("third", "quarter", "fifth"), 3) if word in part), 2)
        return _fraction(2 if "two" in part else 3 if "three" in part else 1, below)
    if match["noon"]:
        return Quantity(24 if match["noon"] in ("midnight", "午夜") else 12, "clock")
    if name := match["name"]:
        return _NAMES[name[:3] if name.isascii() else name[-1]]
    if match["hour"]:
        hour = value_of(match["hour"])
        if match["hour"] == "一" and not match["period"]:
            return None  # 一点 is "a little"
        late = match["m"] == "p" or re.search("下午|晚|夜", match["period"] or "")
        hour = hour % 12 + 12 if late else hour
        return Quantity(hour + int(match["minute"] or (30 if match["half"] else 0)) / 60, "clock")
    number, written = match["number"], (match["sign"] or match["unit"] or "").strip()
    if not written and re.fullmatch(r"\D|half.*", number):
        return None  # part of a word, as in 一起 and 第三方
    return Quantity(value_of(number), *unit_of(written))


def _fraction(above: float, below: float) -> Quantity:
    return Quantity(round(100 * above / below), "percent")


def _bounded(quantity: Quantity, before: str, after: str) -> Quantity:
    cue = _SIDE.search(after[:24]) if _FOLLOWS.match(after) else None
    for earlier in () if cue else _SIDE.finditer(before):
        if earlier["ceiling"] or earlier["floor"] or len(before) - earlier.end() < 12:
            cue = earlier
    if after.startswith(("+", "起", " onward")):
        return quantity._replace(bound=AT_LEAST)
    if after.startswith("内") and quantity.unit:
        return quantity._replace(bound=AT_MOST)
    if cue:
        bound = AT_MOST if cue["ceiling"] or cue["under"] else AT_LEAST
        return quantity._replace(bound=bound, compared=not (cue["ceiling"] or cue["floor"]))
    around = f"{before[-14:]}#{after[:3]}"
    is_moment = quantity.unit in ("clock", "date", "weekday", "month")
    if (is_moment or not quantity.unit) and _EARLIER.search(around):
        return quantity._replace(bound=AT_MOST, compared=True)
    bound = AT_LEAST if (is_moment or quantity.value > 10) and _LATER.search(around) else 0
    return quantity._replace(bound=bound, compared=True)
