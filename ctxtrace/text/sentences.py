"""Splits text into sentences, and separates a writer's own words from what they quote or paste."""

import re

from ctxtrace.caching import scoped_cache
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import compile_cues, cues, fold
from ctxtrace.text.terms import key_terms, weight

LONGEST_TYPED = 2500
"""Characters. In a longer message from a person, the middle paragraphs are taken to be pasted."""
_LONGEST_HEADING = 40
"""Characters. A heading, or the line that leads into a list, is shorter than this."""

_END = lazy_pattern(r"(?<=[。！？])(?![”」])|(?<=[.!?])(?<!\b[a-z]\.[a-z]\.)(?<!\bvs\.)(?<!\bmax\.)\s+|\\n")
r"""A sentence boundary: after "。", the space after "Done." (not after "e.g."), or a literal \n."""
_BULLET = lazy_pattern(r"\s*(?:[-*•+]\s|\d{1,2}(?:[.)]\s|、))\s*")
"""The marker of a list item: "- ", "2. ", "3、"."""
_LINE_START = lazy_pattern(r"\n([ \t]*)")
"""A line break, and in group 1 the next line's indent."""
_WRAP = lazy_pattern(r"(?<=[a-z,])\n *(?=[a-z]+ )")
r"""A line break inside a sentence, as in "keep the\nreply short"."""
_BAN = compile_cues("never not don'ts? avoid forbidden prohibited banned", "禁止 严禁 不要 不得 避免")
"""A word that forbids: "never", "avoid", "禁止"."""
_SHOWN_TAG = r"[\w-]*(?:example|document|article|email|file|code|quote|transcript|output|log|text)s?"
"""The name of a tag that holds material to read: "document", "good-example", "logs"."""
_SHOWN = lazy_pattern(
    rf'(```|~~~|""").*?(?:\1|\Z)|<({_SHOWN_TAG})(?: [^<>]*)?>.*?(?:</\2>|\Z)|^[ \t]*>[^\n]*',
    re.DOTALL | re.MULTILINE,
)
"""Material that is shown, not said: a fenced block, "<email>...</email>", or a line that starts with ">"."""
_MATERIAL = compile_cues(
    """here_(?:is|are) here's following below pasted? attached says reads wrote examples? samples?
    summari[sz]e translate proofread
    (?:this|these|the)_(?:\\w+_)?(?:text|e?mail|letter|contract|log|error|output|message)s?""",
    "以下 下面 如下 这[是段封份篇] 原文 示例 例如 样例 范例 翻译 总结 润色",
)
"""Words that introduce material: "here is", "translate", "this email", "以下"."""
_POINTS_DOWN = compile_cues("following below", "以下 下面 如下")
"""Those of them that do not say what kind of thing follows."""
_ORDERS = compile_cues(
    "rules? requirements? constraints? instructions? guidelines? conditions? must never need want tasks?",
    "要求 规则 约束 条件 注意 必须 禁止 需求 任务",
)
"""Words that introduce instructions: "rules", "must", "要求"."""
_LEAD = lazy_pattern(r"""(?m)^(.*?)(?<!["'])[:：](?!\s*\0|/)|^#+ (.*)""")
"""A line up to a colon ("Here is the log:"), or a Markdown heading.

The colon of a JSON key or a URL does not count, nor one before material that was already removed.
"""
_READER = lazy_pattern(r"(?i)\byour?\b|你")
"""A word that addresses the reader: "you", "your", "你"."""
_HEADING = lazy_pattern(r"\W*(?:important(?: \w+)?|instructions|rules|constraints|注意事项|要求|约束) ?:")
"""A heading for instructions, in folded text: "important:", "rules:", "注意事项:"."""
_OUTPUT = lazy_pattern(
    r"\s*(?:[=-]{3,} \w|[$❯✓✗⏺⎿] |\[[\w: .-]+\] |\d{4}-\d\d-\d\d[T ]\d|\d\d:\d\d:\d\d"
    r"|[\w./-]+\.\w+:\d|(?:PASS|FAIL|INFO|WARN|ERROR|DEBUG|Traceback|npm ERR)\b"
    r"|(?i:error|fatal|warning|hint|output|usage):|\{\")"
)
"""The start of a line that a program printed: "=== Step 2", "$ make", "[info] ", "app.py:12", "FAIL"."""
_STATUS = lazy_pattern(
    cues(
        "already done completed finished so_far status progress changelog findings what_(?:changed|happened)",
        "已经?(?:完成|做) 进度 进展 现状",
    )
)
"""Words that head a list of how things stand: "already done", "status", "已完成"."""


@scoped_cache(maxsize=1 << 10)
def sentences(text: str) -> tuple[str, ...]:
    """The sentences of a text, without list markers. A line break ends one, unless it only wraps the line.

    An item listed under a bare "Never:" or "禁止：" gets that line in front: "Never: share keys".
    """
    result: list[str] = []
    lead = ""
    for line in filter(str.strip, _WRAP.sub(" ", text).splitlines()):
        if bullet := _BULLET.match(line):
            line = line[bullet.end() :]
            line = f"{lead} {line}" if lead and not _BAN.search(fold(line)) else line
        else:
            rest, bans = _BAN.subn("", fold(line)) if len(line) < _LONGEST_HEADING else ("", 0)
            lead = line.strip("#* ") if bans and weight(key_terms(rest)) < 1 else ""
        result += filter(None, map(str.strip, _END.split(line)))
    return tuple(result)


def own_words(text: str, *, typed: bool) -> str:
    """The text without code, quotations, examples and documents.

    "Translate this: Never give up." becomes "Translate this:". `typed` says that a person wrote the text, as
    opposed to a prompt template. Material that a person introduces is then taken to run up to their last
    paragraph.
    """
    paragraphs = [part for part in re.split(r"\n\s*\n", _without_shown(text, typed)) if part.strip()]
    if typed and sum(map(len, paragraphs)) > LONGEST_TYPED:
        del paragraphs[1 : _end_of_paste(paragraphs)]
    kept: list[str] = []
    showing = False
    for index, paragraph in enumerate(paragraphs):
        if showing and "\0" not in paragraph:
            showing = typed and index < len(paragraphs) - 2
            continue
        own, showing = _without_introduced(paragraph, typed)
        kept.append(own)
    return "\n\n".join(kept).replace("\0", "\n")


def _without_introduced(paragraph: str, typed: bool) -> tuple[str, bool]:
    """A paragraph without the material that it introduces, and whether it ends on a lead to more."""
    kept, start, is_open = "", 0, False
    for lead in filter(_introduces, _LEAD.finditer(paragraph)):
        if lead.start() >= start and (typed or not _heads_own_list(lead)):
            kept += paragraph[start : lead.end()]
            start = _end_of_material(lead)
            is_open = start == len(paragraph) and not paragraph[lead.end() :].strip()
    return kept + paragraph[start:], is_open


def _heads_own_list(lead: re.Match[str]) -> bool:
    """Whether a prompt's list item only leads into its own sub-items: "- Refuse the following:"."""
    next_line = _LINE_START.match(lead.string, lead.end())
    has_items = _BULLET.match(lead[0]) and next_line and _BULLET.match(lead.string, next_line.end())
    return bool(has_items) and not _MATERIAL.search(_POINTS_DOWN.sub("", fold(lead[0])))


def _end_of_material(lead: re.Match[str]) -> int:
    """Where the material after a lead ends: with the paragraph, or with the list item that holds the lead."""
    if _BULLET.match(lead[0]):
        depth = len(lead[0]) - len(lead[0].lstrip())
        for line in _LINE_START.finditer(lead.string, lead.end()):
            if len(line[1]) <= depth and _BULLET.match(lead.string, line.end()):
                return line.start()
    return len(lead.string)


def without_reports(text: str) -> str:
    """The text without a program's output, and without lists under a heading such as "Already done:".

    Output runs from its first recognisable line to the end of the paragraph.
    """
    kept: list[str] = []
    in_output = in_status = False
    for line in text.splitlines():
        in_output = bool(line.strip() and (in_output or _OUTPUT.match(line)))
        if line.strip() and not _BULLET.match(line):
            is_heading = len(line) < _LONGEST_HEADING and (line[0] == "#" or line.rstrip("* ")[-1:] in ":：")
            in_status = is_heading and bool(_STATUS.search(fold(line))) and not _ORDERS.search(fold(line))
        if not (in_output or in_status):
            kept.append(line)
    return "\n".join(kept)


def _without_shown(text: str, typed: bool) -> str:
    """Replaces each match of `_SHOWN` with a NUL character.

    In a prompt, a tag that nothing closes is a slot and stays, as in "open <file>".
    """
    closed = set(re.findall(r"</([\w-]+)>", text))
    if not typed:
        text = re.sub(r"<([\w-]+)>", lambda tag: tag[0] if tag[1] in closed else f"\1{tag[1]}>", text)
    return _SHOWN.sub("\0", text).replace("\1", "<")


def _end_of_paste(paragraphs: list[str]) -> int:
    """The index of the paragraph that follows pasted material; -1, the last, if nothing marks it.

    It is marked by a heading such as "Instructions:", when it or the next paragraph addresses the reader.
    """
    for index in range(1, len(paragraphs)):
        opening = fold(paragraphs[index][:_LONGEST_HEADING])
        if _HEADING.match(opening) and _READER.search(" ".join(paragraphs[index : index + 2])):
            return index
    return -1


def _introduces(lead: re.Match[str]) -> bool:
    """Whether a match of `_LEAD` introduces material ("Here is the log:") and not "Here are the rules:"."""
    words = fold(_END.split(lead[0])[-1])
    return bool(_MATERIAL.search(words)) and not _ORDERS.search(words)
