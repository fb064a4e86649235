"""Tells whether a tool result reports that its call failed, was cancelled, or was declined by the user."""

import re

from ctxtrace.model import Block
from ctxtrace.patterns import lazy_pattern

_LONG_OUTPUT = 800
"""Characters. Past this, a command that exits with an error has still told the model something."""
_HEAD = 600
"""Characters. Signs of failure are looked for only this far into a result."""
_LONGEST_SILENCE = 12
"""Characters. A command whose output is no longer than this has given no reason for its exit status."""

_ERROR = lazy_pattern(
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
"""The start of an error message, such as "ValueError: bad id", "Failed to connect" or "查询失败："."""
_ERROR_OBJECT = lazy_pattern(
    r"""\s*\{[^{\[]{0,200}?["'](?:
        errors?["']:\ ?(?!null|None|false|False|0|""|''|\[\]|\{\}|\ )
        | (?:success|ok)["']:\ ?[fF]alse | is_?[eE]rror["']:\ ?[tT]rue | status["']:\ ?["']error
        | err_?(?:code|no)["']:\ ?-?[1-9]
        | (?:code|status(?:_?[cC]ode)?)["']:\ ?[45]\d\d,\s*["'](?:msg|message|detail))""",
    re.VERBOSE,
)
"""The start of an object that reports an error, such as `{"error": "no user"}` or `{"ok": false}`."""
_WRAPPER = lazy_pattern(
    r"""(?i)\s*(?:observation:|<tool_\w+(?<!error)>|\{\s*"(?:result|output|content)":\ ?")"""
)
"""What a framework puts before a result, such as `Observation:`, `<tool_output>` or `{"result": "`."""
_EXIT_STATUS = lazy_pattern(
    r"""(?im)(?:^|["'<\[]|(?:process|command|failed)(?: \w+)?(?: with)? )"""
    r"""(?:exit(?:ed with)?[ _]?(?:code|status)|return_?code|退出码)["']?[:：> ]+(-?\d+)"""
)
"""A command's exit status, as in "Exit code: 1" or "Process exited with code 2". Group 1 is the number."""
_EXIT_CLUES = ("exit", "returncode", "return_code", "退出码")
"""`_EXIT_STATUS` cannot match without one of these, and they are far quicker to look for."""
_OUTPUT_LABEL = lazy_pattern(r"(?m)^Output:$|<output>")
_NO_OUTPUT = lazy_pattern(r'''\s*\{\s*"output": ?""''')
"""The start of an object that gives a command's output, which is empty, ahead of its exit status."""
_CANCELLED = lazy_pattern(
    r"(?i)sibling tool call|\b(?:cancell?ed|skipped|not executed)\W+(?:because|parallel|since|due to)"
    r"|\A[\w ,]{0,60}\btool[\w ,]{0,40} was (?:interrupted|aborted|cancell?ed)|已取消|被取消"
)
"""A notice such as "Sibling tool call errored", "Skipped due to an error" or "The tool was interrupted"."""
_DECLINED = lazy_pattern(
    r"""\b(?:user|human|operator|reviewer)\ (?:has\ )?(?:explicitly\ )?
        (?:(?:denied|declined|rejected|refused|cancell?ed|aborted|interrupted|dismissed|skipped|stopped)
            (?=\s*(?:[.:,;!\]"<]|$)|\ (?:th\w+|it|to|your?|tool|permission|exec\w+|approval|request)\b)
        | (?:does|did|chose)\ ?n[o'’]t\ (?:to\ )?(?:want|approve|allow|confirm|accept|run|proceed))
    | \b(?:denied|declined|rejected|refused|cancell?ed|aborted|interrupted|stopped|not\ approved)
        \ by\ (?:the\ |a\ )?(?:user|human|operator|reviewer)\b
    | \b(?:tool\ (?:use|call|execution)|permission\ (?:for|to)\ [^.\n]{1,40})\ (?:was\ |has\ been\ )
        (?:not\ approved|denied|declined)
    | (?:用户|用戶|使用者|人工)已?(?:手动|主动)?(?:拒绝|拒絕|取消|中断|中斷|中止|驳回|不同意|未批准)""",
    re.VERBOSE | re.IGNORECASE,
)
"""A notice that a person stopped a call, such as "The user declined this edit" or "Interrupted by user"."""
_NOTICE_CHARS = 120
"""Such a notice opens a result, so it is looked for in the first line and only this far."""
_READING_TOOL = lazy_pattern(r"(?i)read|view|grep|logs?\b|\b(?:cat|tail|head) ")
"""A tool name or a command that shows a file, such as `read_file` or `tail app.log`."""


def was_cancelled(result: Block) -> bool:
    """Whether the result says that its call never ran, as when a parallel call failed."""
    return len(result.text) < _LONG_OUTPUT and bool(_CANCELLED.search(result.text, 0, 200))


def was_declined(result: Block) -> bool:
    """Whether a person refused or interrupted the call. The result is then their word, not the tool's."""
    text = result.text[:_NOTICE_CHARS].lstrip()
    status = _EXIT_STATUS.match(text)
    opening = text[status.end() if status else 0 :].lstrip().partition("\n")[0]
    return bool(_DECLINED.search(opening))


def is_failure(result: Block) -> bool:
    """Whether the call failed, judged by its exit status, the format's error flag or its opening words.

    A non-zero exit status counts only if some reason is given, and the output is brief or a traceback.
    """
    text = result.text
    has_clue = any(map(text[:_HEAD].casefold().__contains__, _EXIT_CLUES))
    if has_clue and (status := _EXIT_STATUS.search(text, 0, _HEAD)):
        start = _OUTPUT_LABEL.search(text, status.end(), status.end() + 100) or status
        output = "" if _NO_OUTPUT.match(text) else text[start.end() :].strip()
        # A search that finds nothing exits with 1 and says nothing.
        says_why = result.failed or len(output) > _LONGEST_SILENCE or bool(_ERROR.match(text))
        is_brief = len(text) < _LONG_OUTPUT or "Traceback (most recent" in output[:200]
        return result.failed if int(status[1]) == 0 else says_why and is_brief
    if result.failed:
        return True
    wrapper = _WRAPPER.match(text, 0, _HEAD)
    head = text[wrapper.end() if wrapper else 0 : _HEAD].lstrip()
    return bool(_ERROR_OBJECT.match(head) or (_ERROR.match(head) and not _is_file_content(result)))


def _is_file_content(result: Block) -> bool:
    """Whether the result is a file that was read, such as a log whose first line is an error.

    A read that really fails gives only a few lines, or a traceback.
    """
    is_read = _READING_TOOL.search(f"{result.name} {result.call.text[:100] if result.call else ''}")
    return bool(is_read) and result.text.count("\n") >= 4 and "Traceback (most" not in result.text[:_HEAD]
