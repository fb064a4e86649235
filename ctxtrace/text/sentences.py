"""Text as sentences, and the part of a message that its writer says rather than shows."""

import re

from ctxtrace.caching import scoped_cache
from ctxtrace.text.folding import cues, fold
from ctxtrace.text.terms import key_terms, weight

LONGEST_TYPED = 2500
"""Characters. The middle paragraphs of a longer message from a person are taken to be pasted, up to
any that is headed as instructions."""

_END = re.compile(r"(?<=[。！？])(?![”」])|(?<=[.!?])(?<!\b[a-z]\.[a-z]\.)(?<!\bvs\.)(?<!\bmax\.)\s+|\\n")
_BULLET = re.compile(r"\s*(?:[-*•+]\s|\d{1,2}(?:[.)]\s|、))\s*")
_WRAP = re.compile(r"(?<=[a-z,])\n *(?=[a-z]+ )")
_NEGATIVE_LEAD = re.compile(
    cues("never not don'ts? avoid forbidden prohibited banned", "禁止 严禁 不要 不得 避免")
)
_SHOWN_TAG = r"[\w-]*(?:example|document|article|email|file|code|quote|transcript|output|log|text)s?"
_SHOWN = re.compile(
    rf'(```|~~~|""").*?(?:\1|\Z)|<({_SHOWN_TAG})(?: [^<>]*)?>.*?(?:</\2>|\Z)|^[ \t]*>[^\n]*',
    re.DOTALL | re.MULTILINE,
)
_MATERIAL = cues(
    """here_(?:is|are) here's following below pasted? attached says reads wrote examples? samples?
    summari[sz]e translate proofread
    (?:this|these|the)_(?:\\w+_)?(?:text|e?mail|letter|contract|log|error|output|message)s?""",
    "以下 下面 如下 这[是段封份篇] 原文 示例 例如 样例 范例 翻译 总结 润色",
)
_ORDERS = cues(
    "rules? requirements? constraints? instructions? guidelines? conditions? must never need want tasks?",
    "要求 规则 约束 条件 注意 必须 禁止 需求 任务",
)
_LEAD = re.compile(r"""(?m)^(.*?)(?<!["'])[:：](?!\s*\0|/)|^#+ (.*)""")  # not the colon of a JSON key
_READER = re.compile(r"(?i)\byour?\b|你")
_HEADING = re.compile(r"\W*(?:important(?: \w+)?|instructions|rules|constraints|注意事项|要求|约束) ?:")


@scoped_cache(maxsize=1 << 10)
def sentences(text: str) -> tuple[str, ...]:
    """An item listed under a bare "Never:" gets those words in front."""
    found: list[str] = []
    lead = ""
    for line in filter(str.strip, _WRAP.sub(" ", text).splitlines()):
        if bullet := _BULLET.match(line):
            line = line[bullet.end() :]
            line = f"{lead} {line}" if lead and not _NEGATIVE_LEAD.search(fold(line)) else line
        else:
            rest, bans = _NEGATIVE_LEAD.subn("", fold(line)) if len(line) < 40 else ("", 0)
            lead = line.strip("#* ") if bans and weight(key_terms(rest)) < 1 else ""
        found += filter(None, map(str.strip, _END.split(line)))
    return tuple(found)


def own_words(text: str, *, typed: bool) -> str:
    """Without code, quotations, examples and documents. What a person introduces runs to their last
    words."""
    paragraphs = [part for part in re.split(r"\n\s*\n", _without_shown(text, typed)) if part.strip()]
    if typed and sum(map(len, paragraphs)) > LONGEST_TYPED:
        del paragraphs[1 : _end_of_paste(paragraphs)]
    kept: list[str] = []
    showing = False
    for at, paragraph in enumerate(paragraphs):
        if showing and "\0" not in paragraph:
            showing = typed and at < len(paragraphs) - 2
            continue
        lead = next(filter(_introduces, _LEAD.finditer(paragraph)), None)
        showing = lead is not None and not paragraph[lead.end() :].strip()
        kept.append(paragraph[: lead.end()] if lead else paragraph)
    return "\n\n".join(kept).replace("\0", "\n")


def _without_shown(text: str, typed: bool) -> str:
    """In a prompt, a tag that nothing closes is a slot, as in "open <file>"."""
    closed = set(re.findall(r"</([\w-]+)>", text))
    if not typed:
        text = re.sub(r"<([\w-]+)>", lambda tag: tag[0] if tag[1] in closed else f"\1{tag[1]}>", text)
    return _SHOWN.sub("\0", text).replace("\1", "<")


def _end_of_paste(paragraphs: list[str]) -> int:
    """The paragraph that is headed as instructions, if it or the next speaks to the reader. Else the last."""
    for at in range(1, len(paragraphs)):
        if _HEADING.match(fold(paragraphs[at][:40])) and _READER.search(" ".join(paragraphs[at : at + 2])):
            return at
    return -1


def _introduces(lead: re.Match[str]) -> bool:
    words = fold(_END.split(lead[0])[-1])
    return bool(re.search(_MATERIAL, words)) and not re.search(_ORDERS, words)
