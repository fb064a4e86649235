"""Whether the model knows of a cut: because the result says so, or because its own call asked for one."""

import re

from ctxtrace.checks.rules.tool_result_complete.listings import LINE_NUMBER
from ctxtrace.patterns import lazy_pattern

_CUT_WORDS = ("truncated", "elided", "omitted", "clipped", "abridged", "trimmed", "shortened")
_CUT = rf"(?:{'|'.join(_CUT_WORDS)}|cut\ (?:off|short))"
_NOTICE = lazy_pattern(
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
"""A notice of a cut, such as "[truncated]" or "Showing 9 of 412", but not "If the name is omitted"."""
_HINT_OF_NOTICE = lazy_pattern(
    rf"""\b{_CUT}\b(?!"?:\ ?(?:false|null|0)) | too\ (?:long|large) | \bto\ be\ continued
    | \btotal\ output\ lines:
    | \b(?:partial|incomplete)\ (?:result|output|response|content|data)
    | \[(?:\.\.\.|…|snip|more)\] | \b(?:process|command|job)\ (?:is\ )?(?:still\ )?running\b
    | (?:\.\.\.|…)(?:\W{{0,2}}\Z|`) | 截[断斷取] | 省略 | 未完 | [过過][长長]""",
    re.VERBOSE | re.IGNORECASE,
)
"""A weaker notice, such as a final "..." or "Process still running". It counts only if a text looks cut."""
_WORD_CLUES = ("cut ", "more", "showing", "displaying", "too l", "continued", "partial", "incomplete", "snip")
_CLUES = (*_CUT_WORDS, *_WORD_CLUES, "running", "total out", "...", *"…截省前未过過")
"""Every match of those two patterns holds one of these strings, which are far quicker to look for."""
_NOTICE_REACH, _HINT_REACH = 300, 120
"""How many characters at each end of a text are searched for each of the two patterns."""
_MIDDLE_REACH = 60
"""How many characters on each side of a text's middle are searched."""
_ASKED_FOR_CHARACTERS = lazy_pattern(
    r"""\b(?:head|tail)\ (?:-c|--bytes) | \[(?:\d*:|\w+:\w+\ ?\+\ ?)\d+\]
    | --range | \.(?:slice|substring|read)\(\d | \.(?:slice|substring)\([^;\n]{1,60}?\+\ ?\d
    | "(?:(?:max|num)_?(?:chars|characters|bytes|length|tokens)|length|char_?limit)" """,
    re.VERBOSE | re.IGNORECASE,
)
"""A call's limit on length, such as `head -c 90`, `text[:500]`, `.slice(i, i + 500)` or `"max_chars"`."""
_ASKED_FOR_LINES = lazy_pattern(
    r"""(?:\b|\\n)(?:(?:head|tail)\ (?:-|[\w~-]*+[./])|(?:grep|rg|awk)\ |sed\ -n|cut\ -)
    | \|\ ?(?:head|tail)\b
    | "(?:(?:max|num)_?lines|(?:start|end)_?line|line_?(?:end|range)|view_range)"
    | (?:path|file)"(?s:.){0,400}"(?:limit|lines|head|tail)" | "limit"(?s:.){0,60}path" """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
"""A call for some lines, such as `| head`, `sed -n` or `"limit"` beside a path, but not "head of sales"."""
_ASKED_FOR_PART_OF_LINES = lazy_pattern(
    r"\b(?:(?:grep|rg) (?:-\w+ ){0,3}-[a-zA-Z]*o|cut -|substr\(|fold -|(?:head|tail) (?:-c|--bytes))"
)
"""A command that prints only part of each line, such as `cut -c1-80` or `grep -o`."""
_SCRIPT = lazy_pattern(
    r"""(?:["'/;&|(]\ ?|\\n|\b(?:run|npx|sudo|\d+)\ |\\)
    (?:python[\d.]*|py|node|tsx|ts-node|deno|bun|ruby|perl|php|Rscript)(?:\.exe)?\ (?!-m\ )""",
    re.VERBOSE,
)
"""A command that runs a script, such as `python fix.py` or `node -e`, but not `python -m pytest`."""
_FIELD_SLICE = lazy_pattern(r"\w: \(?\.[^\s,{}:]{0,80}\[\d*:\d+\]")


def notice_in(text: str, *, looks_cut: bool) -> re.Match[str] | None:
    """Find where a result says that it was cut, or None. With `looks_cut`, a weaker notice will do.

    A notice stands at either end, or halfway, where a program that keeps both ends of an output puts it.
    """
    searches = [(_NOTICE, _NOTICE_REACH)]
    if looks_cut and not LINE_NUMBER.match(
        text[-_NOTICE_REACH:].rpartition("\n")[2]
    ):  # else it is the file's
        searches.append((_HINT_OF_NOTICE, _HINT_REACH))
    for pattern, reach in searches:
        if notice := _search(pattern, text, len(text) - reach, len(text)):
            return notice
        if (notice := _search(pattern, text, 0, reach)) and notice.end() <= reach * 2 // 3:
            return notice
    half = len(text) // 2
    notice = _search(_NOTICE, text, half - _MIDDLE_REACH, half + _MIDDLE_REACH)
    is_set_off = notice and re.search(r"\.\.\.|…|\[", text[max(0, notice.start() - 20) : notice.end()])
    return notice if is_set_off else None


def _search(pattern: re.Pattern[str], text: str, start: int, end: int) -> re.Match[str] | None:
    """Search a stretch of a text for a notice, unless it holds none of the `_CLUES`."""
    stretch = text[max(0, start) : end].casefold()
    has_clue = any(map(stretch.__contains__, _CLUES))
    return pattern.search(text, max(0, start), end) if has_clue else None


def asks_for_lines(tool: str, call: str) -> bool:
    """Whether a tool's name or the text of its call asks for only some lines of a file or an output."""
    return "grep" in tool.lower() or bool(_ASKED_FOR_LINES.search(call))


def asks_for_part_of_lines(call: str) -> bool:
    """Whether the text of a call has a command that may stop in the middle of a line."""
    return bool(_ASKED_FOR_PART_OF_LINES.search(call))


def runs_script(call: str) -> bool:
    """Whether the text of a call runs a script. Those often print only the start of a value, on purpose."""
    return bool(_SCRIPT.search(call))


def without_field_slices(call: str) -> str:
    """The text of a call without the slices that shorten one field of an object: `{body: .body[0:200]}`.

    Such a slice leaves the JSON around it whole.
    """
    return _FIELD_SLICE.sub("", call)


def asks_for_length(call: str, length: int) -> bool:
    """Whether the text of a call sets a limit that a result of `length` characters may have met.

    The limit may be in characters, bytes or tokens, so anything from a twentieth of the length to four times
    it will do. `"max_chars": 90` explains a result of 90 characters, and `"max_chars": 9000` does not.
    """
    for limit in _ASKED_FOR_CHARACTERS.finditer(call):
        numbers = [int(n) for n in re.findall(r"\d+", call[limit.start() : limit.end() + 20][:100])[:2]]
        if not numbers or any(length / 20 <= n <= 4 * length for n in (*numbers, numbers[-1] - numbers[0])):
            return True
    return False
