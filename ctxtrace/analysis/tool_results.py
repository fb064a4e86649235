"""Tells a tool's own data from a file or a program's output that the tool only passes on."""

import re

from ctxtrace.caching import scoped_cache
from ctxtrace.model import Block, Source, Step
from ctxtrace.patterns import lazy_pattern

_RELAYING_TOOL = lazy_pattern(
    r"""\b(?:bash|sh|shell|terminal|powershell|cmd|command|exec|repl|i?python\d?|jupyter|interpreter|stdin
        | script|console|cat|e?grep|rg|diff|patch|editor
        | (?:run|execute|eval)\ (?:code|cell|tests?|js|javascript)
        | code\ execution|(?:search|read|get|view)\ (?:code|source)|code(?:base)?\ search
        | (?:read|view|open|get|show|edit)\ (?:\w+\ )?files?|file\ (?:read|view)\w*)\b
    | ^(?:read|view|open|edit)$ | 执行(?:命令|代码|脚本) | 运行(?:命令|代码|脚本) | 读取?文件""",
    re.VERBOSE,
)
"""The name, split into words, of a tool that runs a program or shows a file: "bash", "read file"."""
_PROGRAM_ARGUMENTS = frozenset({"command", "cmd", "script", "keystrokes", "source_code"})
_PATH_ARGUMENTS = ("path", "file_path", "filePath", "filepath", "filename", "file", "target_file")
_ACTION = lazy_pattern(
    r"""(?im)(?:(?:action|行动|动作|"name"|"tool")"? ?\d*[:：] ?|<function=|<\w+ name=)"?(\w+)"""
)
"""A tool call written as text, with its tool in group 1: `Action: search`, `<function=search>`."""
_LABEL = lazy_pattern(r"(?i)\s*(?:observation|[观觀]察(?:[结結]果)?) ?\d{0,3}[:：]")
"""The label before a result that is sent as text, such as "Observation 2:"."""
_BLOCKS_BACK = 20
"""How far before a step's new blocks to look for the reply that called a tool through text."""


def is_relayed(result: Block, step: Step) -> bool:
    """Whether the result is a file or a program's output, so that the application did not write its text."""
    if _is_relaying_tool(result.name):
        return True
    if result.call and isinstance(result.call.data, dict):
        return runs_program(result) or bool(re.search(r"\.\w{1,5}$", path_of(result)))
    call_text = result.call.text if result.call else _replies_before(step).get(result, "")
    if actions := _ACTION.findall(call_text):
        return _is_relaying_tool(actions[-1])
    return "```" in call_text or "<code" in call_text or "<execute" in call_text


def runs_program(result: Block) -> bool:
    """Whether the arguments of the result's call hold a command or a script."""
    data = result.call.data if result.call else None
    return isinstance(data, dict) and not _PROGRAM_ARGUMENTS.isdisjoint(data)


def path_of(result: Block) -> str:
    """The file path among the arguments of the result's call; empty if there is none."""
    data = result.call.data if result.call else None
    paths = map(data.get, _PATH_ARGUMENTS) if isinstance(data, dict) else ()
    return next((path for path in paths if isinstance(path, str)), "")


def body_of(result: Block) -> str:
    """The result's text, stripped and without a leading label such as "Observation:"."""
    label = _LABEL.match(result.text)
    return result.text[label.end() if label else 0 :].strip()


def _is_relaying_tool(tool: str) -> bool:
    """Whether a name such as `read_file` or `runCode` is that of a tool that passes text on."""
    return bool(_RELAYING_TOOL.search(re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", tool).lower()))


@scoped_cache(maxsize=1)
def _replies_before(step: Step) -> dict[Block, str]:
    """For each of the step's new results, the text of the last reply before it."""
    replies, reply = {}, ""
    for block in step.blocks[max(0, len(step.blocks) - len(step.to_scan) - _BLOCKS_BACK) :]:
        if block.source is Source.TOOL_RESULTS:
            replies[block] = reply
        elif block.role == "assistant" and block.source is not Source.REASONING:
            reply = block.text
    return replies


def has_results(step: Step) -> bool:
    """Whether a step's context holds a tool's result, even one that counts as `retrieval`."""
    return Source.TOOL_RESULTS in step.sources or {Source.TOOL_CALLS, Source.RETRIEVAL} <= step.sources.keys()
