"""The English and Chinese words by which a heading, an XML tag or a sentence names a source."""

import re
from functools import lru_cache
from typing import NamedTuple

from ctxtrace.model import Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.template_wording import asks_to_answer_from_passages


class Meaning(NamedTuple):
    """What a title says about the text under it."""

    source: Source | None
    """None if the title names no source."""
    certain: bool
    """False for an everyday word, such as "Summary", which a person may use in a message of their own."""


def _any_of(lines: str) -> re.Pattern[str]:
    """One case-insensitive pattern, from a text that has an alternative on each line."""
    return lazy_pattern("|".join(line.strip() for line in lines.strip().splitlines()), re.IGNORECASE)


_USER = "(?:user|customer|client|member|patient|student|account)(?:'s)?"
_RAG = "(?:retrieved|relevant|reference|related|source|supporting|background|search|rag|kb|knowledge base)"
_CHAT = "(?:conversation|chat|dialog(?:ue)?|history|session|context|messages|turns)"
_EARLIER = "(?:previous|prior|earlier|past|recent|running|rolling|compacted)"
_CERTAIN = {
    Source.SUMMARY: f"""
        ({_EARLIER} )?{_CHAT}( {_CHAT})? (summary|recap)( so far)?|{_EARLIER} summary|summary so far
        (current|existing) summary|(现有|已有|当前)的?(摘要|总结)
        (summary|recap) of (the |our )?({_EARLIER} )?{_CHAT}( history)?( so far| to date)?|state snapshot
        (历史|对话|会话|上文|前文|前情|此前|之前|早前|上下文|聊天)+的?(摘要|总结|概要|提要)""",
    Source.RETRIEVAL: f"""
        {_RAG} (context|documents?|docs?|passages?|chunks?|articles?|knowledge|information)
        {_RAG} (materials?|excerpts?|snippets?|sources|results?|content)
        documents|passages|retrieval( results?)?|retrieved|knowledge base|context (documents|information)
        (检索|搜索|召回|搜寻)到?的?(结果|内容|文档|资料|片段|信息|知识)|知识库(内容|片段|检索结果)?
        (检索|召回)到?的\\w{{1,4}}(结果|内容|文档|资料|片段|信息)|context from (\\w+ ){{1,3}}(documents|docs)
        (参考|相关|背景)(资料|文档|知识|材料|片段)|(已知|参考|上下文)信息""",
    Source.MEMORY: f"""
        ((long.term|short.term|working|core|relevant|recalled|retrieved|saved|agent|{_USER}) )*memor(y|ies)
        memory blocks?|what you remember.*|(长期|短期|相关|用户|历史|工作)*记忆""",
    Source.PROFILE: f"""
        {_USER} (profile|info|information|details|preferences)|about the {_USER}
        (用户|客户|会员|学生|患者)(画像|信息|资料|档案|偏好)""",
    Source.TOOLS: "available (tools|functions)|tool definitions|可用的?工具(列表)?|工具(列表|定义)",
    Source.TOOL_RESULTS: """
        (tool|function)( call)? (outputs?|results?|responses?)
        工具(调用|执行)?(结果|返回|输出)+|(工具|tool( output| result)?) ?[:：].*""",
    Source.HISTORY: f"""
        ({_EARLIER} )?(conversation|chat|dialog(ue)?|message) history
        ({_EARLIER}|current) (conversation|messages|turns)
        (对话|聊天|会话)(历史|记录)|(历史|最近|近期)的?(对话|消息)""",
    Source.USER: f"""
        ({_USER}|current|latest|new) (question|query|request|message|input|task)
        follow.up (question|input|message)
        (当前|用户|本轮|最新)的?(问题|提问|输入|请求|任务)|任务目标""",
    Source.SYSTEM: "system (prompt|instructions?|message)|系统(指令|提示词?|设定)",
}
"""Titles that clearly name a source, such as "Conversation summary", "User profile" or "检索结果"."""
_EVERYDAY = {
    Source.SUMMARY: "summary|recap|摘要|总结",
    Source.RETRIEVAL: """
        (new )?contexts?|docs?|document|passage|chunks?|sources|knowledge|references?|excerpts|cites
        上下文|文档|资料|知识""",
    Source.MEMORY: "remembered facts|known facts",
    Source.PROFILE: "profile|preferences|画像",
    Source.TOOLS: "tools|functions",
    Source.TOOL_RESULTS: "observations?|观察(结果)?",
    Source.HISTORY: """
        history|histories|conversation|(original|existing) answer
        历史(记录)?|原(始|有)?(答案|回答)""",
    Source.USER: "question|query|task|goal|request|问题|提问|任务|目标",
    Source.SYSTEM: """
        ((answer|response|output) )?(instructions|rules|guidelines|format)|system
        (回答|输出)?(要求|规则|格式)|指令""",
}
"""Titles that name a source in a prompt template, but are ordinary words anywhere else."""
_PATTERNS = [
    (_any_of(titles), Meaning(source, table is _CERTAIN))
    for table in (_CERTAIN, _EVERYDAY)
    for source, titles in table.items()
]
_SIMPLIFIED = str.maketrans(
    "歷對話會總結檢內檔資訊識庫參關長記憶戶畫員學調執輸觀錄當問題輪請務標統詞設規則義尋體據",
    "历对话会总结检内档资讯识库参关长记忆户画员学调执输观录当问题轮请务标统词设规则义寻体据",
)
"""Turns the Traditional Chinese characters of the titles above into Simplified ones."""
_DECORATION = lazy_pattern(r"[(（].*|^\W+|^\d+[.、] ?")
"""What a title has besides its words: an emoji or "2. " in front, or "(top 5)" behind."""

FRAMEWORK_TAGS = _any_of(r"""
    system[-_]reminder|ide_\w+|(local-)?command-\w+|[\w-]*notification|environment_(context|details)
    user_instructions|turn_aborted|teammate-message|[\w-]+[-_]hook|hook[-_]\w+""")
"""XML tags that an agent framework inserts into a user message, such as `<system-reminder>`."""
NOTIFICATION = _any_of(r"""
    \s*<[\w-]*notification[ >]
    \s*(pre-compaction memory flush\.|a new session was started via /new|read heartbeat\.md if it exists)
    \s*\[(system|automated|background|subagent)( \w+)? (notification|notice|note|message|event|task)\b
    \s*[\[【]系[统統](通知|消息|提示)[\]】:：]
    \s*\w+(:\w+)? hook (feedback|output|success|(blocking )?error):
    \s*\[request interrupted by user[\w ]*\]\s*\Z""")
"""The start of a user message that a harness wrote all of: `<task-notification>`, "[System notice]" or "Stop
hook feedback:"."""
QUOTING_TAGS = _any_of(r"""
    (\w+[-_])?(examples?|files?|article|e?mail|code|quote|transcript|page|text|content|description|readme)
    outputs?|stdout|logs?""")
"""XML tags around quoted text, such as `<file>` or `<good_example>`. Headings inside them are ignored."""
_HERE_IS_A = r"(?:(?:here's|here is|below is|this is|the following is) (?:an? |the )?(?:\w+ )?)"
SUMMARY_OPENER = _any_of(rf"""
    [\[(]?{_HERE_IS_A}?(summary|recap) of [^.\n]{{0,30}}\b{_CHAT}\b[^.?\n]{{0,40}}[:.\]]
    [\[(]?({_EARLIER} )?{_CHAT} (was |has been )?(summari[sz]ed|compacted)\b
    (here is|this is|we have( provided)?) (an?|the) (existing|current) summary\b[\w ]{{0,40}}:
    (earlier|previously|so far) in (this|the|our) {_CHAT} ?:
    [\[(（]?(此前|之前|前面|以上|早前|[历歷]史)的?[对對会會][话話](已[被经經]?([压壓][缩縮]|[总總][结結])|要[点點][:：])
    (此前|之前|前面|以上|早前|[历歷]史)的?[对對会會][话話]的?(摘要|[总總][结結])如下[:：]
    this session is being continued from|another language model started to solve
    (以下|下面|这|這)是[^。？\n]{{0,12}}([对對会會][话話]|聊天|[历歷]史)[^。？\n]{{0,6}}(摘要|[总總][结結])""")
"""The first words of a summary that replaced history, such as "Here is a summary of our conversation:"."""

_INTRODUCTION = lazy_pattern(
    r"""(?:following|here\ (?:is|are)|here's|below\ (?:is|are)|this\ is)\ (?:(?:the|some|a|your)\ )?
        (?P<pieces>pieces\ of\ )?(?P<english>\w+(?:\ \w+){0,3})
    | ^(?P<subject>\w+(?:\ \w+)?)(?:\ from\ \w+\ \w+)?\ (?:is|are)\ below
    | (?:以下|下面|下列|如下)[是为為的]?(?P<chinese>\w{2,12})""",
    re.VERBOSE | re.IGNORECASE,
)
"""An introducing phrase: "here is the knowledge base", "context information is below", "以下是知识库"."""
_SUPPLYING_WORD = lazy_pattern(
    r"(?i)\b(?:is|are|here's|use|using|answer|based|tools)\b|[是为為]|根[据據]|基[于於]|[参參]考|使用|工具"
)
"""A word which shows that the prompt supplies what it names. "Collect the following documents:" has none."""
_INTRODUCIBLE = (Source.RETRIEVAL, Source.TOOLS, Source.MEMORY, Source.PROFILE, Source.HISTORY)


def introduced_by(line: str, has_colon_or_divider: bool) -> tuple[str, Source] | None:
    """The title and source of what a line introduces, or None if it introduces nothing.

    "Here is the knowledge base:" gives "knowledge base" and `retrieval`. The phrase must be in the sentence
    that a colon or a divider follows, unless it has "pieces of": "Use the following pieces of context."
    """
    if not (has_colon_or_divider or "pieces of" in line) or not _SUPPLYING_WORD.search(line):
        return None
    for phrase in _INTRODUCTION.finditer(line):
        is_in_last_sentence = not re.search(r"[.。] ?\w", line[phrase.end() :])
        if phrase["pieces"] or (has_colon_or_divider and is_in_last_sentence):
            words = phrase["chinese"] or (phrase["english"] or phrase["subject"]).split()
            for length in range(len(words), 0, -1):  # "context to answer", "context to", "context"
                title = ("" if phrase["chinese"] else " ").join(words[:length])
                if (source := meaning_of(title).source) in _INTRODUCIBLE:
                    return title, source
    if has_colon_or_divider and asks_to_answer_from_passages(line):
        return "context", Source.RETRIEVAL
    return None


@lru_cache(maxsize=4096)
def meaning_of(title: str) -> Meaning:
    """Looks a title up in any spelling: "user_profile", "userProfile" and "2. User Profile (new)" are one."""
    spaced = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", title)
    plain = _DECORATION.sub("", spaced).lower().translate(_SIMPLIFIED)
    plain = plain.replace("使用者", "用户").replace("资讯", "信息")  # Taiwan's "user" and "information"
    plain = re.sub(r"[\W\d]+$", "", plain)
    return next((meaning for pattern, meaning in _PATTERNS if pattern.fullmatch(plain)), Meaning(None, False))
