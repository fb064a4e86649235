"""Whether a tool result reports that its call failed."""

import re

from ctxtrace.model import Block

_LONG_OUTPUT = 800
"""Characters. Past this, a command that exits with an error has still told the model something."""
_HEAD = 600

_ERROR = re.compile(
    r"""[\s❌⚠️*]*+[\[<(【]?(?:
        Traceback\ \(most\ recent | tool_use_error> | error[>\]] | [\w.]*(?:Error|Exception)\b[:(]
        | (?i:(?:tool\ |api\ |http\ )?(?:error|fatal|exception|failed|failure)
                (?:\ (?:\d+|code|in|from|while|during|(?!handling|logging)\w+ing)(?:\ \w+){0,4})?\ ?[:：(!-]
            | (?:failed|unable)\ to\b | an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred
            | (?:\w+\ ){1,2}(?:failed|timed\ out)(?:[.:]|$|\ (?:with|after)\b) | permission\ denied
            | (?:could\ not|couldn't|cannot)\ (?:connect|find|open|read|parse|reach|resolve)\b
            | invalid\ (?:argument|parameter|input|json|tool|api\ key) | \d+\ validation\ errors?\b
            | access\ denied | connection\ (?:refused|reset) | rate\ limit\ (?:exceeded|reached)
            | unknown\ tool
            | (?:[^\s:]+:\ ){1,3}(?:command\ not\ found|no\ such\ file|permission\ denied) | mcp\ error\b
            | (?:http\ )?[45]\d\d\ (?:bad|not|unauthorized|forbidden|internal|service|too\ many|gateway))
        | (?:错误|錯誤|异常|異常)[:：\]】]
        | (?:抱歉，)?[无無]法(?:连接|連線|访问|获取|读取|打开|解析) | 权限不足
        | (?:抱歉，)?(?:(?![无未没不])[\u4e00-\u9fff]|\ ?[A-Za-z_]++\ ?+){0,10}
            (?:失败|失敗|超时|超時|出错了?|(?:发生|出现|参数|调用|执行)(?:错误|异常))(?:[:：，。！（(]|$))""",
    re.VERBOSE,
)
_ERROR_OBJECT = re.compile(
    r"""\s*\{[^{\[]{0,200}?["'](?:
        errors?["']:\ ?(?!null|None|false|False|0|""|''|\[\]|\{\}|\ )
        | (?:success|ok)["']:\ ?[fF]alse | is_?[eE]rror["']:\ ?[tT]rue | status["']:\ ?["']error
        | err_?(?:code|no)["']:\ ?-?[1-9]
        | (?:code|status(?:_?[cC]ode)?)["']:\ ?[45]\d\d,\s*["'](?:msg|message|detail))""",
    re.VERBOSE,
)
_WRAPPER = re.compile(
    r"""(?i)\s*(?:observation:|<tool_\w+(?<!error)>|\{\s*"(?:result|output|content)":\ ?")"""
)
_EXIT_STATUS = re.compile(
    r"""(?im)(?:^|["'<\[]|(?:process|command|failed)(?: \w+)?(?: with)? )"""
    r"""(?:exit(?:ed with)?[ _]?(?:code|status)|return_?code|退出码)["']?[:：> ]+(-?\d+)"""
)
_EXIT_CLUES = ("exit", "returncode", "return_code", "退出码")  # far quicker to look for
_OUTPUT = re.compile(r"(?m)^Output:$|<output>")
_CANCELLED = re.compile(
    r"(?i)sibling tool call|\b(?:cancell?ed|skipped|not executed)\W+(?:because|parallel|since|due to)"
    r"|已取消|被取消"
)
_READS = re.compile(r"(?i)read|view|grep|logs?\b|\b(?:cat|tail|head) ")


def was_cancelled(result: Block) -> bool:
    """It was never tried, because another call failed."""
    return len(result.text) < _LONG_OUTPUT and bool(_CANCELLED.search(result.text, 0, 200))


def is_failure(result: Block) -> bool:
    text = result.text
    has_clue = any(map(text[:_HEAD].casefold().__contains__, _EXIT_CLUES))
    if has_clue and (status := _EXIT_STATUS.search(text, 0, _HEAD)):
        start = _OUTPUT.search(text, status.end(), status.end() + 100) or status
        output = text[start.end() :].strip()
        # A search that finds nothing exits with 1 and says nothing.
        says_why = result.failed or len(output) > 12 or bool(_ERROR.match(text))
        is_brief = len(text) < _LONG_OUTPUT or "Traceback (most recent" in output[:200]
        return (int(status[1]) != 0 and says_why and is_brief) or (result.failed and int(status[1]) == 0)
    if result.failed:
        return True
    wrapper = _WRAPPER.match(text, 0, _HEAD)
    head = text[wrapper.end() if wrapper else 0 : _HEAD].lstrip()
    return bool(_ERROR_OBJECT.match(head) or (_ERROR.match(head) and not _is_a_file(result)))


def _is_a_file(result: Block) -> bool:
    """A log may open with an error, where a read that fails says little more."""
    is_read = _READS.search(f"{result.name} {result.call.text[:100] if result.call else ''}")
    return bool(is_read) and result.text.count("\n") >= 4 and "Traceback (most" not in result.text[:_HEAD]
