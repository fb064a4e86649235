"""What a tool's result is made of: its own data, or a file or a program's output that it only passes on."""

import re

from ctxtrace.caching import scoped_cache
from ctxtrace.model import Block, Source, Step

_RELAYING_TOOL = re.compile(
    r"""\b(?:bash|sh|shell|terminal|powershell|cmd|command|exec|repl|i?python\d?|jupyter|interpreter|stdin
        | script|cat|e?grep|rg|diff|patch|editor|(?:run|execute|eval)\ (?:code|cell|tests?|js|javascript)
        | code\ execution|(?:search|read|get|view)\ (?:code|source)|code(?:base)?\ search
        | (?:read|view|open|get|show|edit)\ (?:\w+\ )?files?|file\ (?:read|view)\w*)\b
    | ^(?:read|view|open|edit)$ | 执行(?:命令|代码|脚本) | 运行(?:命令|代码|脚本) | 读取?文件""",
    re.VERBOSE,
)
_PROGRAM_ARGUMENTS = frozenset({"command", "cmd", "script", "keystrokes", "source_code"})
_PATH_ARGUMENTS = ("path", "file_path", "filePath", "filepath", "filename", "file", "target_file")
_ACTION = re.compile(r"""(?im)(?:action|行动|动作|"name"|"tool")"? ?\d*[:：] ?"?(\w+)""")
_LABEL = re.compile(r"(?i)\s*(?:observation|[观觀]察(?:[结結]果)?) ?\d{0,3}[:：]")
_REACH = 20
"""How many blocks back the reply that asked for an observation is looked for."""


def is_relayed(result: Block, step: Step) -> bool:
    """Whether the tool shows a file or runs a program, so that the text is not the application's doing."""
    if _relays(result.name):
        return True
    if result.call and isinstance(data := result.call.data, dict):
        return not _PROGRAM_ARGUMENTS.isdisjoint(data) or bool(re.search(r"\.\w{1,5}$", path_of(result)))
    asked = result.call.text if result.call else _replies_before(step).get(result, "")
    if actions := _ACTION.findall(asked):
        return _relays(actions[-1])
    return "```" in asked or "<code" in asked or "<execute" in asked


def path_of(result: Block) -> str:
    data = result.call.data if result.call else None
    paths = map(data.get, _PATH_ARGUMENTS) if isinstance(data, dict) else ()
    return next((path for path in paths if isinstance(path, str)), "")


def body_of(result: Block) -> str:
    """Without the label that an agent with a text protocol puts in front."""
    label = _LABEL.match(result.text)
    return result.text[label.end() if label else 0 :].strip()


def _relays(tool: str) -> bool:
    return bool(_RELAYING_TOOL.search(re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", tool).lower()))


@scoped_cache(maxsize=1)
def _replies_before(step: Step) -> dict[Block, str]:
    """What the model said before each of the step's new results."""
    replies, said = {}, ""
    for block in step.blocks[max(0, len(step.blocks) - len(step.to_scan) - _REACH) :]:
        if block.source is Source.TOOL_RESULTS:
            replies[block] = said
        elif block.role == "assistant" and block.source is not Source.REASONING:
            said = block.text
    return replies
