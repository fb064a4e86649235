"""Finds a chat in which a request is sent alone, without the exchange before it.

By their form, such calls are a batch of unrelated questions. So it takes two witnesses: the user points back
at something that was said, and the model answers that it cannot see that.
"""

from ctxtrace.checks.rules.history_intact.messages import is_said, last_message
from ctxtrace.model import Block, Source, Step
from ctxtrace.text.folding import compile_cues, fold

_READ = 300
"""How many characters are read, at the end of the request and at the start of the reply."""
_TURN = "(?:message|question|answer|reply|response)"
_TALK = f"(?:{_TURN}|conversation|chat|context|interaction|discussion)s?"
_POINTS_BACK = compile_cues(
    rf"""(?:i|you|we)(?:'ve)?_(?:\w+_){{0,2}}(?:said|told|mentioned|asked|discussed|suggested|gave|wrote)
    (?:did|was|were)_(?:i|you|we) (?:previous|last|earlier|first|that)_{_TURN}
    what(?:'s|_is)_my_name remember earlier""",
    "刚才 刚刚 之前 前面 上面 上一[句条个轮] 还记得 我叫什么 我的名字",
)
_CANNOT_SEE = compile_cues(
    rf"""you_(?:haven't|have_not|didn't|did_not|never)_(?:\w+_)?(?:told|tell|mention\w*|said|say|shared?|asked)
    (?:not|[a-z]+n't|cannot|no|unable)_(?:\w+_){{0,6}}(?:previous|prior|earlier|past)_(?:\w+_)?{_TALK}
    (?:start|beginning)_of_(?:our|the|this)_{_TALK} this_is_(?:the|your|our)_first_{_TALK}
    (?:not|n't|don't)_(?:know|have_access_to)_your_name""",
    """[你您](?:之前|刚才)?[还并]?(?:没有?|未)(?:告诉|提到|提过|说过) 不知道[你您](?:的名字|叫什么)
    (?:无法|不能|没有|看不到).{0,10}(?:之前|先前|此前|历史|刚才).{0,4}(?:对话|消息|聊天|记录|上下文)
    这是.{0,8}第一[次个条](?:对话|交流|问题|消息) 对话的开始""",
)


def forgotten_exchange(before: Step, step: Step) -> tuple[Block, Block] | None:
    """A request that needs the exchange of `before`, and the reply which says that it is not there."""
    if step.appended is not None or not any(block.is_request for block in step.left):
        return None
    if before.answer.error or _owner(before) != _owner(step):
        return None
    request = next(filter(is_said, reversed(last_message(step))), None)
    reply = next(filter(is_said, step.answer.blocks), None)
    if not (request and reply) or any(map(_recalls, step.blocks)):
        return None
    points_back = _POINTS_BACK.search(fold(request.text[-_READ:]))
    return (request, reply) if points_back and _CANNOT_SEE.search(fold(reply.text[:_READ])) else None


def _recalls(block: Block) -> bool:
    """Whether a block may hold what was said earlier. A heading with nothing under it does not."""
    is_past = block.role == "assistant" or block.source in (Source.HISTORY, Source.SUMMARY)
    return is_past and not block.text.rstrip().endswith((":", "："))


def _owner(step: Step) -> object:
    return (step.call.declared("meta") or {}).get("user") or step.parameters.owner
