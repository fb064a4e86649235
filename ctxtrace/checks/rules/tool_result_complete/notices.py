"""Whether the model knows of a cut: because the result says so, or because its own call asked for one."""

import re

_CUT_WORDS = ("truncated", "elided", "omitted", "clipped", "abridged", "trimmed", "shortened")
_CUT = rf"(?:{'|'.join(_CUT_WORDS)}|cut\ (?:off|short))"
_NOTICE = re.compile(
    rf"""(?:[\[<(…]|\.\.\.|^)\ ?{_CUT}\b(?!["':=_]) | {_CUT}["']?:\ ?true | has_?more["']?:\ ?true
    | \b(?:output|results?|response|content|text|file|lines?|rows|items|char\w*|bytes|tokens|warning:)
        \ (?:\w+\ ){{0,2}}{_CUT}\b
    | \b(?:showing|displaying)\ (?:only\ )?(?:the\ )?
        (?:(?:first|last|top|lines|rows)\ \d|[\d,-]+\ (?:out\ )?of)
    | \d\ more\ (?:lines|rows|items|results|characters|chars|bytes)
    | too\ (?:long|large)\ to\ (?:show|display)
    | [已被]截[断斷] | [已被]省略 | 省略了?\ ?\d | [仅僅只](?:显示|顯示|返回|保留)了?前""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_HINT_OF_NOTICE = re.compile(
    rf"""\b{_CUT}\b(?!"?:\ ?(?:false|null|0)) | too\ (?:long|large) | \bto\ be\ continued
    | \b(?:partial|incomplete)\ (?:result|output|response|content|data)
    | \[(?:\.\.\.|…|snip|more)\]
    | (?:\.\.\.|…)\W{{0,2}}\Z | 截[断斷取] | 省略 | 未完 | [过過][长長]""",
    re.VERBOSE | re.IGNORECASE,
)
"""Enough to excuse a cut that is plain to see, though too common to show one."""
_CLUES = (
    *_CUT_WORDS,
    "cut ",
    "more",
    "showing",
    "displaying",
    "too l",
    "continued",
    "partial",
    "incomplete",
    "snip",
    "...",
    *"…截省前未过過",
)
"""Whatever those two patterns match holds a clue, and clues are far quicker to look for."""
_ASKED_FOR_CHARACTERS = re.compile(
    r"""\b(?:head|tail)\ (?:-c|--bytes) | \[\d*:\d+\] | --range | \.(?:slice|substring|read)\(\d
    | "(?:(?:max|num)_?(?:chars|characters|bytes|length|tokens)|length|char_?limit)" """,
    re.VERBOSE | re.IGNORECASE,
)
_ASKED_FOR_LINES = re.compile(
    r"""(?:\b|\\n)(?:(?:head|tail)\ (?:-|[\w~-]*+[./])|(?:grep|rg|awk)\ |sed\ -n|cut\ -)
    | \|\ ?(?:head|tail)\b
    | "(?:(?:max|num)_?lines|(?:start|end)_?line|line_?(?:end|range)|view_range)"
    | (?:path|file)"(?s:.){0,400}"(?:limit|lines|head|tail)" | "limit"(?s:.){0,60}path" """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)


def notice_in(text: str, *, looks_cut: bool) -> re.Match[str] | None:
    """At either end, or halfway, where a program that keeps both ends of a long output puts it."""
    for pattern, reach in [(_NOTICE, 300), (_HINT_OF_NOTICE, 120)][: 1 + looks_cut]:
        if found := _search(pattern, text, len(text) - reach, len(text)):
            return found
        if (found := _search(pattern, text, 0, reach)) and found.end() <= reach * 2 // 3:
            return found
    half = len(text) // 2
    found = _search(_NOTICE, text, half - 60, half + 60)
    is_set_off = found and re.search(r"\.\.\.|…|\[", text[max(0, found.start() - 20) : found.end()])
    return found if is_set_off else None


def _search(pattern: re.Pattern[str], text: str, start: int, end: int) -> re.Match[str] | None:
    stretch = text[max(0, start) : end].casefold()
    has_clue = any(map(stretch.__contains__, _CLUES))
    return pattern.search(text, max(0, start), end) if has_clue else None


def asks_for_lines(call: str) -> bool:
    return bool(_ASKED_FOR_LINES.search(call))


def asks_for_length(call: str, length: int) -> bool:
    """It sets a limit in characters, bytes or tokens that a result of this length may have met."""
    for found in _ASKED_FOR_CHARACTERS.finditer(call):
        numbers = [int(n) for n in re.findall(r"\d+", call[found.start() : found.end() + 20][:60])[:2]]
        if not numbers or any(length / 20 <= n <= 4 * length for n in (*numbers, numbers[-1] - numbers[0])):
            return True
    return False
