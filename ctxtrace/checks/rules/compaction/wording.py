"""Tells a summary from an error, a refusal or a stand-in that was put in its place.

    Error code: 429 - rate limit reached                    an error
    Error 429 hit the importer. Retries are now added.      a summary: it goes on to tell of the work

The patterns are strings, and are compiled only if a run has a short summary.
"""

import re
from collections.abc import Sequence

from ctxtrace.model import Block
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.summary_wording import Wording
from ctxtrace.text.folding import cues, fold
from ctxtrace.text.terms import key_terms, weight

EMPTY, STAND_IN = "empty", "a stand-in"
"""What a prompt may hold before there is anything to sum up: nothing, or "(none yet)"."""
ERROR, REFUSAL, NOTICE = "an error", "a refusal", "a notice that it failed"
"""What shows by itself that a summary was due."""

_RESTATING_SHARE = 0.5
"""A sentence tells of what left if this share of its key terms was in that."""
_LEAST_CONTENT = 2
"""The weight of key terms, about two words, below which a sentence tells of nothing."""
_READ = 2000
"""How many first characters of each block that left are compared with the summary."""

_SUMMARY = cues(
    r"summar(?:y|ies|i[sz]\w+) recap compact(?:ion|ed|ing)? condens\w+ compress\w*",
    "摘要 总结 概括 概要 压缩",
)
_TALK = cues("conversation history context session messages chat", "对话 历史 上下文 会话 消息 聊天 前情")
_MARKUP = lazy_pattern(r"</?[\w-]+(?: [\w-]+=\"[^\"]*\")* ?/?>|(?m:^[\s=*_#`-]+$)")
"""A tag, or a line that only divides."""
_HEADING = lazy_pattern(
    r"\A\s*(?:[^\n]*[:：]\W*?(?:\n|\Z)|[#=*\[【(-][^\n:：]*(?:\n|\Z)|[^\n:：]{1,80}[:：])"
)
"""A line that ends in a colon, a marked line, or a label."""
_CLOSING = lazy_pattern(r"(?i)(?:\n|(?<=[.。]) ?)(?:please )?(?:continue|resume|请?继续)(?![a-z])[^\n]*\s*\Z")
"""A harness's last line after a summary: "Please continue from where we left off"."""

_FAILS = cues(
    r"""errors? fail(?:s|ed|ure)? unable cannot [a-z]+n't could_not unavailable
    not_(?:be_)?(?:available|generated) too_(?:long|large|big) timed_out timeout exception skipped""",
    "失败 出错 错误 异常 无法 未能 不能 不可用 超时 [过太]长",
)
_OWN_WORDS = cues(
    r"""generat\w+ creat\w+ produc\w+ occurred during while due previous earlier prior older available provide
    unexpected unknown sorry please try again later the an? to of was is were be been has have for in this
    i i'm am it its but so and""",
    "生成 进行 发生 之前的? 此前的? 先前的? 早期 内容 记录 由于 因为? 抱歉 请 稍后 重试 暂时? [时的了我对该]",
)
"""The words of a notice about summarising itself, besides those above. They name no subject."""
_NOTHING = lazy_pattern(
    r"\W*(?:none|null|nil|undefined|nan|n/?a|empty|tbd|todo|placeholder|pending|object object|nothing"
    r"|no\w+ yet|no (?:\w+ ){0,2}(?:summary|content|response|history|context|messages)(?: \w+){0,3}"
    r"|summary (?:goes here|pending|unavailable|not (?:yet )?available(?: yet)?)"
    r"|无|空|(?:暂无|没有|无)(?:可用的?)?(?:历史|对话)*(?:摘要|总结|内容)?)\W*"
)
"""All of a text that only fills the place: "None", "(no summary available)", "暂无摘要"."""
_RAISED = lazy_pattern(
    r"\W*(?:[\w.]+(?:error|exception)\b ?[:(]|(?:\w+ )?(?:error|exception)(?: code)?\"? ?[:(\]]|traceback \("
    r"|type\W+error|an? (?:\w+ )?error (?:has )?occurred|(?:http |error |status )[45]\d\d\b"
    r"|\w{0,6}(?:错误|异常|失败|出错)了?[:\]】])"
)
"""The start of a program's error: "RateLimitError: ", "API Error: ", '{"error":', "调用失败："."""
_CALL_FAILED = cues(
    r"""rate_?limit\w* too_many_requests overloaded\w* quota timed_out timeout api_key unauthori[sz]ed
    connection_(?:error|reset|refused) service_unavailable bad_(?:gateway|request) internal_server_error
    context_(?:length|window) (?:prompt|input)_is_too_long something_went_wrong server_is_busy""",
    "超时 限流 频繁 繁忙 速率 配额 余额不足 服务不可用 服务器?(?:内部)?错误 网络(?:错误|异常) 连接失败",
)
"""The ways in which a call to a model fails."""
_CALL_WORDS = cues(
    "requests? api model llm server service reached exceeded call",
    "请求 服务器? 系统 模型 调用 过于 再试 接口",
)
_REFUSES = lazy_pattern(
    r"\W*(?:(?:i'm |i am )?sorry|i apologi[sz]e|unfortunately|as an ai[\w ]*|很?抱歉|对不起|作为.{0,10})?\W*"
    r"(?:but |(?:since|because|as|without) [^,.]{1,80}, )?"
    r"(?:i(?: can(?:'t|not)| won't|(?:'m| am) (?:unable|not able) to) "
    r"(?:help|assist|comply|provide|summari[sz]e|do that|continue|fulfil+|process|create|generate)"
    r"|i (?:don't|do not) (?:see|have) (?:\w+ ){1,4}(?:conversation|messages|history)"
    r"|there (?:is|are) no (?:\w+ ){1,3}to summari[sz]e"
    r"|我?(?:暂时|还)?(?:无法|不能)(?:为[你您]|给到)?(?:提供|协助|帮|回答|处理|满足|总结|完成[这该此你您]|相关))"
)
"""The start of a model's refusal: "I'm sorry, but I can't help with that", "抱歉，我无法提供"."""
_SENTENCE_END = lazy_pattern(r"(?<=[.!?]) |[。;\n]")


def names_summary(text: str) -> bool:
    """Whether a text speaks of a summary or of compaction."""
    return bool(re.search(_SUMMARY, fold(text)))


def body_of(summary: str) -> str:
    """A summary less its tags, its headings and the harness's closing line. Empty if no word is left."""
    text = _CLOSING.sub("", _MARKUP.sub("", summary))
    while heading := _HEADING.match(text):
        title = fold(heading[0].replace("_", " "))
        if not re.search(f"{_SUMMARY}|{_TALK}", title) or _is_own_failure(title) or _NOTHING.fullmatch(title):
            break
        if not heading[0].rstrip().endswith((":", "：")) and _subject_of(title) > 2 * _LEAST_CONTENT:
            break  # a whole summary in brackets
        text = text[heading.end() :]
    return text.strip() if re.search(r"[^\W_]", text) else ""


def fault_of(body: str, gone: Sequence[Block]) -> str | None:
    """What a short text is instead of a summary of the blocks that are `gone`. None if it is one."""
    text = fold(body)
    if not text:
        return EMPTY
    if _NOTHING.fullmatch(text):
        return STAND_IN
    first, *others = [each for line in body.splitlines() for each in _SENTENCE_END.split(fold(line)) if each]
    is_own = _is_own_failure(first.partition(":")[0]) or _is_own_failure(first.partition(",")[0])
    is_refusal = bool(_REFUSES.match(text))
    is_raised = bool(_RAISED.match(text))
    is_failed_call = bool(re.search(_CALL_FAILED, first))
    if not (is_own or is_refusal or is_raised or (is_failed_call and _subject_of(first) < _LEAST_CONTENT)):
        return None
    words = Wording(body)
    said = fold(" ".join(block.text[:_READ] for block in gone))
    known = key_terms(said)
    if words.narrates or any(_restates(sentence, known) for sentence in others):
        return None
    if is_refusal:
        return REFUSAL
    if is_own:
        return NOTICE
    if is_failed_call:  # unless that very error is what the conversation was about
        return None if first in said or (gone and words.reports_progress) else ERROR
    return ERROR if gone and not _restates(first, known) else None


def _is_own_failure(sentence: str) -> bool:
    """Whether a sentence says that summarising failed, and names no other subject.

    True for "the conversation was too long to summarise". False for "the sales summary failed to load".
    """
    return bool(re.search(_SUMMARY, sentence) and re.search(_FAILS, sentence)) and _subject_of(sentence) < 1


def _subject_of(sentence: str) -> float:
    """The weight of a sentence's key terms, less those that any notice of a failed summary may have."""
    return weight(_own_terms(sentence))


def _own_terms(sentence: str) -> frozenset[str]:
    stock = "|".join((_CALL_FAILED, _SUMMARY, _TALK, _FAILS, _CALL_WORDS, _OWN_WORDS, r"\d+"))
    return key_terms(re.sub(stock, " ", sentence))


def _restates(sentence: str, known: frozenset[str]) -> bool:
    """Whether a sentence tells of something with these key terms."""
    terms = _own_terms(sentence)
    shared = weight(terms & known)
    return shared >= 1 and shared >= _RESTATING_SHARE * weight(terms)
