"""The turns of an agent that calls its tools in plain text: Thought, Action, Observation."""

import re
from itertools import pairwise

from ctxtrace.sections.headings import Fences

_LINE = re.compile(
    r"""^[ \t]{0,32}+(?:
        (?P<example>observation:\ (?:the\ )?(?:action\ result|result\ of\ the\ action)
            | action\ ?\d*:\ finish\[ | begin! | 开始[！!] | (?:final\ answer|最终答案|最終答案)[:：])
        | (?:(?P<thought>thought|action\ input|思考|想法) | (?P<action>action|行动|行動|动作|動作)
            | (?P<observation>observation|[观觀]察(?:[结結]果)?))\ ?\d{0,3}[:：])""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_RESULT = re.compile(
    r"""\s*+(?:(?:call\ id:\ \S+\s+)?(?:observations?|[观觀]察(?:[结結]果)?)\ ?\d{0,3}[:：]
    | call\ id:\ \S+\s+error: | \[\w+(?:\ for\ [^\n]{1,300})?\]\ result:)""",
    re.VERBOSE | re.IGNORECASE,
)
_CALL = re.compile(
    r"""^[ \t]{0,32}+(?:action|行动|行動|动作|動作)\ ?\d{0,3}[:：]\s{0,8}+(?:
        `?(?P<name>\w[\w.-]{0,63}+(?:\ [\w.-]{1,32}+){0,5}+)`?\s{1,8}+
            (?:action\ input|(?:行动|行動|动作|動作)(?:输入|輸入))[:：]
        | (?P<inline>[\w.]{1,64}+)[\[(]
        | (?:```\w{0,8}\s{1,8}+)?\{\s{0,32}+"(?:action|name|tool)":\ ?"(?P<json>[^"\n]{1,64})")
    | ^[ \t]{0,32}+(?:<tool_call>\s{0,8}+\{\s{0,32}+"name":\ ?" | (?:<tool_call>\s{0,8}+)?<function=)
        (?P<tagged>[\w.-]{1,64})""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_AFTER_CALL = re.compile(
    r"(?im)^[ \t]{0,32}+(?:thought|final answer|思考|想法|最[终終]答案) ?\d{0,3}[:：]|(?<=</tool_call>)"
)


def calls_in(text: str) -> list[tuple[int, int, str]]:
    """Where each call in one turn starts and ends, and its tool."""
    calls = list(_CALL.finditer(text))
    fences = Fences(text) if calls and not text.lstrip().startswith("```") else ()
    found = []
    for call, (start, limit) in zip(calls, pairwise([*(c.start() for c in calls), len(text)]), strict=True):
        name = call[call.lastgroup or 0]
        if name.lower() not in ("finish", "final answer") and start not in fences:
            after = _AFTER_CALL.search(text, call.end(), limit)
            found.append((start, after.start() if after else limit, name))
    return found


def is_result(text: str) -> bool:
    """Whether a message opens as a tool's result does."""
    return bool(_RESULT.match(text))


def scratchpad_of(text: str, role: str, may_be_quoted: bool) -> list[tuple[int, bool]]:
    """Where each turn starts, and whether it is a result. A prompt's worked examples have none."""
    lines = list(_LINE.finditer(text))
    kinds = [line.lastgroup for line in lines]
    if role != "assistant" and not {"action", "thought"}.issubset(kinds):
        return []
    if may_be_quoted and (kinds[-1] != "thought" or text[lines[-1].end() :].strip()):
        return []  # only a prompt that stops for the model to go on is a run in progress
    if role != "assistant" and "example" in kinds:
        lines = lines[len(kinds) - kinds[::-1].index("example") :]
    elif "observation" not in kinds:
        return []
    fences = Fences(text)
    turns: list[tuple[int, bool]] = []
    for line in lines:
        is_observation = line.lastgroup == "observation"
        if is_observation and line.start() in fences:
            continue
        if is_observation != turns[-1][1] if turns else not is_observation:
            turns.append((line.start(), is_observation))
    return turns
