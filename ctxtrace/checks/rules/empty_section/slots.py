"""Finds the places in a prompt where a template puts retrieved text, and tells whether each is empty.

A *slot* opens with a tag, a heading or a sentence that introduces it:

    <context>       ## Documents        Context: []         Context information is below.
                                        Question: Why?      ---------------------
    </context>      ## Question                             ---------------------

The text is read afresh, because an empty slot may leave no section behind.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxtrace.model import Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.heading_words import meaning_of
from ctxtrace.sections.headings import FINAL_INSTRUCTION, Fences

NOUN = (
    r"context|doc(?:ument)?s?(?![a-z])|passage|source(?![ _]code)|reference|excerpt|extract|snippet|chunk"
    r"|article|knowledge|information|result|material|evidence|faq|上下文|文[档檔]|[资資]料|知[识識]|信息|[资資][讯訊]"
    r"|[结結]果|片段|材料|[内內]容"
)
"""A word for retrieved text."""
NOTHING = r"""(?:\[\s*\]|\{\s*\}|""|''|None|null|undefined)"""
"""What an empty value prints as."""

_LONGEST_LINE = 600
_LOOK_BACK = 600
_LOOK_AHEAD = 2000
"""In characters: a line that opens a slot, and how much is read before and after it."""
_CLEAR_GAP = 3
"""How many line breaks in a row show that a value is missing. Two only part paragraphs."""

_MAY_OPEN = lazy_pattern(f"{NOUN}|retriev|[检檢]索")
_TAG = lazy_pattern(r"\s*<(?P<title>[^\W\d][\w-]*)(?: [^<>]*)?>")
_HEADING = lazy_pattern(
    r"""(?x)[ \t]*(?:
    (?P<hashes>\#{1,6})[ \t]+(?P<a>[^\n:：]{1,60})[:：]? | [=-]{2,}[ ]?(?P<b>\w[\w ]{0,40}?)[ ]?[=-]{2,}
    | 【(?P<c>[^】\n]{1,40})】[:：]? | \[(?P<d>[^\]\n]{2,40})\][:：]? | \*\*(?P<e>[^*\n]{1,40})\*\*[:：]?
    | (?P<f>[^\W\d][\w ]{0,30}(?:[(（][^\n)）]{0,40}[)）])?)[:：])"""
)
"""A heading or a label in any style. The last group that matches is its title."""
_POINTER = r"(?i)\b(?:following|below|these|this|here (?:is|are)|here's)\b|以下|下面|下列|如下"
_NOT_RETRIEVED = (
    r"(?i)memor|profile|user|customer|history|conversation|chat|previous|scratch|addition|extra(?!ct)|optional"
    r"|other|tool|attach|upload|[记記]忆|用[户戶]|[历歷]史|[对對][话話]|[补補]充|工具"
)
"""Words for what may rightly be empty: "User context", "Additional information"."""
_DELIMITER = r'''(?:-{3,}+|={3,}+|\*{3,}+|\#{3,}+|~{3,}+|`{3,}|"""|\'\'\')'''
"""A divider or a fence. A divider is taken whole, or six dashes would be two with nothing between them."""
_QUESTION = r"(?:(?:user |user's )?(?:question|query)|q|(?:用[户戶]的?)?[问問][题題]?)"
_ANSWER = r"(?:(?:helpful |final |your )?(?:answer|response)|a|回答|答案?)"
_PROMPT_TITLE = lazy_pattern(
    rf"(?i){_ANSWER}|instruction|human|style|tone|constraints|important|[风風]格|限制|注意(?:事[项項])?"
)
"""Titles that a template has after its slot, besides those that name a source."""
_CLOSING_LINE = lazy_pattern(r"(?i)\W*(?:end of\b|(?:the )?above (?:is|are)\b|以上[是为為就])")
_SHOWN = lazy_pattern(
    r"""(?imx)(?:\b(?:format\w*|examples?|e\.g\.|like\ (?:this|so)|template|structure\w*|layout|form)\b
    | 格式|示例|例如|例子|模板)[^.。\n]*[:：][ \t*]*$
    | ^[ \t]*(?:\#+\ |<)[\w ]*(?:format|example|格式|示例)"""
)
"""A line that says that what follows is only shown: "Reply in this format:", "## Example"."""


class Slot(NamedTuple):
    """A place for retrieved text."""

    title: str
    """Its tag, its heading, or the word by which a sentence introduces it."""
    shown: str
    """The text from its opening to whatever closes it."""
    is_open_ended: bool = False
    """Nothing closes it but the end of the text, so the next message could be what it introduces."""


def empty_slots(text: str) -> list[Slot]:
    """A text's empty slots.

    One whose title stands over text elsewhere is only a sample, or one of a list. Likewise a sentence may
    introduce what comes under a heading further down.
    """
    empty: dict[str, Slot] = {}
    introduced: dict[str, Slot] = {}
    filled: set[str] = set()
    for start, end, title, style in _openings(text):
        after = text[end : end + _LOOK_AHEAD]
        length = _empty_element(after, title) if style == "tag" else _empty_body(after, style)
        is_sentence = style in ("sentence", "mention")
        slots = introduced if is_sentence else empty
        if length is None:
            if not is_sentence:
                filled.add(title)
        elif not (title in slots or _is_only_shown(text, start, end) or _is_quoted(text[start:end], after)):
            shown = text[start : end + length].strip()
            is_open_ended = style != "tag" and bool(re.fullmatch(rf"\s*{_DELIMITER}?\s*", after))
            slots[title] = Slot(title, shown, is_open_ended)
    if not (empty or filled):
        return list(introduced.values())
    return [slot for title, slot in empty.items() if title not in filled]


def _openings(text: str) -> Iterator[tuple[int, int, str, str]]:
    """The start, end, title and style of all that opens a slot outside code.

    The style is "tag", a heading's hashes, "label", "sentence" if one says that the text comes next, or
    "mention" if it only points ahead.
    """
    fences, start = None, 0
    may_open = _MAY_OPEN.search
    for line in text.split("\n"):
        if 1 < len(line) <= _LONGEST_LINE and may_open(line.lower()) and (opening := _opening_in(line)):
            fences = fences or Fences(text)
            if start not in fences:
                length, title, style = opening
                yield start, start + length, title, style
        start += len(line) + 1


def _opening_in(line: str) -> tuple[int, str, str] | None:
    """The length, title and style of the opening that a line starts with, or None."""
    if tag := _TAG.match(line):
        return (tag.end(), tag["title"], "tag") if _is_for_retrieval(tag["title"]) else None
    if (heading := _HEADING.match(line)) and _is_for_retrieval(title := _title_of(heading)):
        return heading.end(), title, heading["hashes"] or "label"
    if not re.search(_POINTER, line):
        return None
    for sentence in reversed(re.split(r"(?<=[.。])\s*(?=\w)", line)):
        noun = re.search(NOUN, sentence.lower())
        if noun and re.search(_POINTER, sentence) and not re.search(_NOT_RETRIEVED, sentence[: noun.end()]):
            # Only a colon, a divider or LangChain's "pieces of context" says that the text comes right here.
            has_pieces = re.search(rf"pieces of (?:\w+ )?(?:{NOUN})", sentence)
            if has_pieces or (line.endswith(sentence) and re.search(r"[:：]\s*$", line)):
                return len(line), noun[0], "sentence"
            return len(line), noun[0], "mention"
    return None


def _title_of(heading: re.Match[str]) -> str:
    return heading[heading.lastgroup or 0].strip(" \r*:：#")


def _is_for_retrieval(title: str) -> bool:
    """Whether a title names retrieval, or ends in a word for it, as "lease_extracts" does."""
    if source := meaning_of(title.replace("-", " ")).source:
        return source is Source.RETRIEVAL
    is_named = re.fullmatch(rf"(?i)(?:[^\W_]+[ _-]){{0,2}}(?:{NOUN})s?|\w{{1,6}}(?:{NOUN})(?<![a-z])", title)
    return bool(is_named) and not re.search(f"{_NOT_RETRIEVED}|{_POINTER[4:]}|^results?$", title)


def _empty_element(after: str, name: str) -> int | None:
    """The length of an empty element after its opening tag. None if it has content, or its line goes on."""
    closed = re.match(rf"\s*(?:{NOTHING}\s*)?</{re.escape(name)}>(?=[ \t\r]*(?:\n|\Z))", after)
    return closed.end() if closed else None


def _empty_body(after: str, style: str) -> int | None:
    """How far the text after a heading or a sentence shows that its slot is empty. None if it is not."""
    lead = re.match(r"[ \t\r]*\nIf you[^\n]*", after) if style == "sentence" else None
    start = lead.end() if lead else 0  # LangChain's introduction has a second line
    body = after[start:]
    if pair := re.match(rf"\s*({_DELIMITER})\s*(?:{NOTHING}\s*)?\1(?=[ \t\r]*(?:\n|\Z))", body):
        return start + pair.end()
    if style == "mention":
        return None
    if value := re.match(rf"\s*(?:{_DELIMITER}\s+)?{NOTHING}(?=[ \t\r]*(?:\n|\Z))", body):
        return start + value.end()
    gap = re.match(rf"\s*(?:(?!#+ +\S){_DELIMITER}(?!\S)\s*)?", body)  # "### Question" is no divider
    assert gap
    rest, breaks = body[gap.end() :], gap[0].count("\n")
    if not rest:  # a sentence that ends the text, with not even a line break, shows no place for a value
        return len(after) if len(after) < _LOOK_AHEAD and (breaks or style != "sentence") else None
    if breaks and _resumes_prompt(rest, style, breaks):
        return start + gap.end() + len(rest.partition("\n")[0])
    return None


def _resumes_prompt(rest: str, style: str, breaks: int) -> bool:
    """Whether the text after an opening is the template's own, and not the start of a retrieved document.

    `breaks` is the number of line breaks before it.
    """
    if _CLOSING_LINE.match(rest) or (breaks > 1 and re.match(rf"(?ix){FINAL_INSTRUCTION}", rest)):
        return True
    if not (heading := _HEADING.match(rest) or _TAG.match(rest)):
        return False
    title = _title_of(heading)
    if re.fullmatch(rf"(?i){_QUESTION}", title):
        # A retrieved list of questions has their answers, or is followed by the user's own.
        is_list = re.search(rf"(?im)^\W*(?:{_QUESTION}[:：]|{_ANSWER}[:：][ \t]*\w)", rest.partition("\n")[2])
        return not is_list
    if rest.startswith("<") and re.fullmatch(f"(?i){_ANSWER}", title) and rest[heading.end() :].strip():
        return False  # an answer that is already there is the content, where a template would leave it open
    hashes = heading.groupdict().get("hashes") or ""
    if style.startswith("#") and len(hashes) > len(style):
        return False
    source = meaning_of(title).source
    if source in (Source.USER, Source.HISTORY, Source.MEMORY, Source.PROFILE, Source.TOOLS):
        return True
    is_own = source is Source.SYSTEM or _PROMPT_TITLE.fullmatch(title)
    is_outline = rest[heading.end() :].lstrip()[:1] in ("#", "")  # a form whose every heading is empty
    return bool(is_own) or (breaks >= _CLEAR_GAP and hashes == style and not is_outline)


def _is_only_shown(text: str, start: int, end: int) -> bool:
    """Whether a slot's paragraph, or the line before it, presents it as a format or an example."""
    before, _, paragraph = text[max(0, start - _LOOK_BACK) : start].rpartition("\n\n")
    last_line = before.rstrip().rpartition("\n")[2]
    return bool(_SHOWN.search(f"{last_line}\n{paragraph}{text[start:end]}"))


def _is_quoted(opening: str, after: str) -> bool:
    """Whether an opening and the next line have one label, as when each line starts with "System:"."""
    label = _HEADING.match(opening)
    if not label or label.end() == len(opening):
        return False
    return after.lstrip(" \t\r").startswith(f"\n{label[0]}")
