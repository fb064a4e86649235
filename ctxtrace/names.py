"""Looks up the names of rules, sources and options as a person types them in a flag, setting or argument.

A parameter `where` names that flag or setting, for an error message.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.model import Source

_T = TypeVar("_T")


def pick(typed: object, known: Mapping[str, _T], noun: str, where: str = "") -> _T:
    """The value in `known` whose name was typed, however spelt. Raises CtxtraceError if there is none."""
    for name in known:
        if plain_name(name) == plain_name(str(typed)):
            return known[name]
    listed = "Run `ctxtrace rules`" if noun == "rule" else f"Choose from {', '.join(known)}"
    advice = suggestion(str(typed).lower(), known) or f" {listed}."
    prefix = f"{where}: " if where else ""
    raise CtxtraceError(f"{prefix}there is no {noun} {typed!r}.{advice}")


def sources_named(given: object, where: str) -> list[Source]:
    """The sources in a list or a string such as "system, docs". Raises CtxtraceError for an unknown one."""
    return [source_meant(name, where) for name in names_in(given, where)]


def source_meant(typed: str, where: str) -> Source:
    """The source that a name or alias stands for, `overhead` and `unseen` too. Raises if there is none."""
    return source_named(typed) or pick(typed, {source.value: source for source in Source}, "source", where)


def names_in(given: object, where: str) -> list[str]:
    """The names in a string or list, split at spaces and commas: ["a, b", "c"] gives a, b and c."""
    return [name for item in strings_in(given, where) for name in re.findall(r"[^\s,，]+", item)]


def strings_in(given: object, where: str) -> list[str]:
    """The stripped items of a list or lines of a string, without blank ones. Empty for None."""
    if given is None:
        return []
    items: Any = given.splitlines() if isinstance(given, str) else given
    is_list = isinstance(items, Collection) and not isinstance(items, Mapping)
    if not is_list or not all(isinstance(item, str) for item in items):
        raise CtxtraceError(f"{where} must be a list of strings, not {given!r}.")
    return [item.strip() for item in items if item.strip()]


# A dump with one of these keys is read as named parts and not as a request body. Before adding a name that a
# provider's requests use too, add it to the exceptions in pieces/slots.py.
_ALIASES = {
    Source.SYSTEM: """system_prompt system_message sys instructions instruction developer persona rules
        constraints 系统 系统提示 系统提示词 系统指令 约束""",
    Source.TOOLS: "tool functions tool_definitions tool_schemas available_tools 工具 可用工具",
    Source.USER: """query question input prompt request user_input user_query user_message user_question
        current_question goal task 问题 用户问题 当前问题 用户输入 目标 任务 任务目标""",
    Source.HISTORY: """messages conversation chat chat_history conversation_history turns dialogue recent
        recent_messages 历史 对话历史 历史对话 历史记录""",
    Source.SUMMARY: "summaries history_summary conversation_summary compaction 摘要 历史摘要 对话摘要",
    Source.REASONING: "thinking thoughts 思考 推理",
    Source.TOOL_CALLS: "tool_call calls 工具调用",
    Source.TOOL_RESULTS: """tool_result tool_output tool_outputs tool_response observation observations
        工具结果 工具返回 工具输出""",
    Source.RETRIEVAL: """retrieve retrieved rag docs documents passages chunks context knowledge
        retrieved_docs retrieved_documents search_results references 检索 检索结果 知识库 参考资料 文档""",
    Source.MEMORY: "memories long_term_memory user_memory 记忆 长期记忆",
    Source.PROFILE: "user_profile user_info customer_profile preferences 画像 用户画像 用户信息",
    Source.OTHER: "",
}


SOURCE_NAMED = {name: source for source, names in _ALIASES.items() for name in (source.value, *names.split())}
"""The source for each plain name and alias. `overhead` and `unseen` hold no text, and are not here."""


def plain_name(name: str) -> str:
    """A name in snake case: `Chat History`, `chat-history` and `chatHistory` all give `chat_history`."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()


def source_named(name: str) -> Source | None:
    """The source that a name or alias stands for, in any spelling, such as `Chat History`; else None."""
    return SOURCE_NAMED.get(plain_name(name))
