"""Cuts a prompt that the application laid out with a model's chat template back into its turns."""

import re

from ctxtrace.model import Block
from ctxtrace.providers import blocks

_OPENERS = {
    "system": r"<<SYS>> \[SYSTEM_PROMPT] <｜begin▁of▁sentence｜>",
    "user": r"\[INST] <</SYS>> <｜User｜>",
    "assistant": r"\[/INST] <｜Assistant｜>",
}
"""The marks that start a turn without naming its role: Llama 2's, Mistral's and DeepSeek's."""
_NAMED = r"(?:<\|start_header_id\|>|<\|im_start\|>|<start_of_turn>)(?P<role>\w+)(?:<\|end_header_id\|>)?"
"""A mark that names the role: Llama 3's, ChatML's or Gemma's."""
_NAMED_4 = r"<\|header_start\|>(?P<role_4>\w+)<\|header_end\|>"
_ENDS = (
    r"</?s>|<\|(?:begin_of_text|eot_id|eom_id|eot|im_end)\|>|<end_of_turn>|<bos>"
    r"|<｜end▁of▁sentence｜>|\[/SYSTEM_PROMPT]"
)
_MARK = "|".join(
    [_NAMED, _NAMED_4, *(f"(?P<{role}>{'|'.join(marks.split())})" for role, marks in _OPENERS.items()), _ENDS]
)
_ROLES = {"model": "assistant", "ipython": "tool"}


def turns_in(prompt: str) -> list[Block] | None:
    """The turns of a prompt such as `<s>[INST] Hi [/INST] Hello</s>[INST] Bye [/INST]`, without the marks.

    None unless the prompt starts with a mark: one that only quotes a template is plain text.
    """
    if not re.match(rf"\s*(?:{_MARK})", prompt):
        return None
    marks = list(re.finditer(_MARK, prompt))
    found: list[Block] = []
    role = "user"
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(prompt)], strict=True):
        if mark.lastgroup:
            role = mark.lastgroup if mark.lastgroup in _OPENERS else mark[mark.lastgroup]
            role = _ROLES.get(role, role)
        if text := prompt[mark.end() : end].strip():
            (block,) = blocks.tool_result(text, None) if role == "tool" else blocks.said(role, text)
            block.start, block.opens = prompt.index(text, mark.end()), True
            found.append(block)
    return found if any(mark.lastgroup for mark in marks) else None
