"""Tells a user's request for work from small talk, an answer or a remark."""

from enum import Enum

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.intent import SOME_CONTENT, states_constraint, takes_back
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import compile_cues, fold
from ctxtrace.text.sentences import sentences
from ctxtrace.text.terms import ONE_WORD, key_terms, weight

_MESSAGE_START = 400
"""How many characters of a message are read to classify it."""
_TASK_CONTENT = 1.5
"""The least weight of key terms that describes a task: about two words. One is enough after "帮我"."""

_FILLER = compile_cues(
    """go(?:_on|_ahead)? continue proceed resume carry_on keep_(?:going|working) next step more yes
    yeah yep no nope ok okay sure fine good great nice perfect cool right alright thanks? thx cheers
    lot much hi hello hey morning afternoon evening bye goodbye sounds looks lgtm got try retry done
    work task finish where_you_(?:left_off|stopped|were) understood awesome excellent correct agreed""",
    """继续 接着[来说写做讲]? 往下[说写做讲]? 下一步 然后 下去 好的? (?<![旅银执进运])行(?![程李业为情])
    嗯 没问题 没错 不错 收到 明白 知道 谢谢 多谢 感谢 辛苦 [你您]好 早上好 下午好 晚上好 嗨 哈喽 再见
    重试 再试 开始 执行 确认 同意 这样 刚才 工作 任务""",
)
"""Words that only keep a conversation going: "ok", "go on", "thanks", "继续", "好的"."""
_RECAP = lazy_pattern(
    r"(?:summar(?:y|i[sz]e|i[sz]ing)|recap|compact)\b.{0,40}\b(?:conversation|chat|session|discussion|so far)"
    r"|context (?:checkpoint|compaction)"
    r"|(?:总结|概括|摘要|压缩).{0,10}(?:对话|聊天|会话)|(?:对话|聊天|会话).{0,10}(?:总结|摘要)"
)
"""A request to summarise the conversation: "summarize our chat", "总结一下对话"."""
_ASKING = compile_cues(
    """(?:can|could|would|will)_you (?:i|we)(?:'d|_would)?_(?:want|need|like) help now next also
    let's ^please write make create find show tell give add fix list explain draft book check send
    plan""",
    r"\? 帮 请 麻烦 给我 把 我[想要] 吗 怎么 如何 什么 现在 接下来 再 写 查",
)
"""Signs of asking for something: "can you", "I need", "write", "帮", "请", or a question mark."""
_REMARK = compile_cues(
    "the an? my our it its this that there they he she i we yes no by in on at for one oh",
    "我们?[是的有在家] 这 那 他 她 它 是的 对了 另外 补充",
)
"""The first word of a remark, as opposed to a command: "it", "my", "yes", "我是", "对了"."""
_GO_ON = compile_cues(
    "go_on continue proceed resume carry_on keep_(?:going|working) next more retry again finish",
    "继续 接着 往下 下一步 然后 重试 再试",
)
"""The fillers that ask for more of the same work: "go on", "try again", "继续"."""
_CLOSING = compile_cues(
    """thanks? thx that's_(?:all|it) never_mind forget_it by_the_way btw unrelated
    (?:another|different|new|separate)_(?:question|topic|thing|note|matter)""",
    "谢谢 多谢 感谢 就这些 没有?别的 算了 顺便问 换个 另一个问题 另外一个问题",
)
"""Words that end a subject: "thanks", "another question", "换个话题"."""
_LEAD_IN = lazy_pattern(
    r"^(?:\W*(?:(?:ok|okay|great|hi|hello|hey|so|now|next|then|please)\b|好的|[你您]好|那么?|现在|请|麻烦))*\W*"
)
"""The words before a sentence's own start: "ok, now please ", "好的，请"."""
_ANSWERING_VERBS = """tell explain describe define name list translate recommend suggest compare calculate
    convert give_me show_me"""
_INQUIRY = compile_cues(
    rf"""^(?:(?:can|could|would)_you_(?:please_)?)?(?:{"|".join(_ANSWERING_VERBS.split())})
    ^(?:what|why|how|who)""",
    r"^(?:帮我|给我)?(?:问|告诉|解释|介绍|讲|说说|翻译|推荐|算) ^(?!.*帮).*(?:什么|怎么|如何|多少|哪|吗)",
)
"""Signs of asking for an answer and not for work: "tell me", "explain", "why", "介绍"."""
_COMMISSION = compile_cues(
    r"""^(?:can|could|would|will)_you help_(?:me|us)
    (?:i|we)(?:'d|_would)?_(?:want|need|like)_(?:to|an?|you|help|some)""",
    "帮我 帮忙 给我 替我 我[想要] 我需要",
)
"""Signs of asking for work, even in a question: "can you", "I need a", "帮我"."""
_COMMAND = lazy_pattern(
    r"(?!(?:about|around|from|to|with|near|after|before|since|under|over|until|maybe|probably|\w+(?:ing|ed|ly))\b)"
    r"[a-z]+ (?:(?:out|up|down) )?(?:the|an?|my|our|this|these|that|all|every|some|me|us|why|how|what)\b"
    r"|(?:write|create|build|implement|fix|find|draft|book|plan|design|migrate|refactor|review|run|update)\b"
    r"|把|写|查|做|订|找|画|生成|设计|制定|整理|规划|安排|分析|修[复改]|实现|创建|[^有是了,]{1,2}一[下个份次篇封首套张]"
)
"""The start of a command: any word that an object follows ("rotate the", "组织一次"), or a common verb."""
_ADDITION = compile_cues(
    r"""^(?:oh\W+)?(?:and|also|plus|but|only|just|use|include|add|keep|skip|make_(?:it|that|them|sure))
    (?:too|as_well|instead|please)\W*$""",
    "^(?:另外|还有|还要|对了|再加|加上|最好|就|用) 也要",
)
"""Signs of a detail for the job in hand: "also", "make it", "另外"."""
_TROUBLE = compile_cues(
    r"not [a-z]+n't cannot never fail\w* error broken? wrong stuck crash\w* missing lost problem issue",
    "不[了上开到能对] 没[有收到]? 无法 失败 报错 坏 丢 故障 问题",
)
"""Signs that a remark reports something to put right: "never came", "fails", "打不开"."""


class Move(Enum):
    """What a user's message does, as far as its own words show."""

    GO_ON = "go on"
    ASSENT = "assent"
    """It has no content of its own: "OK", "thanks", "hello"."""
    JOB = "job"
    """It asks for work: "Plan a trip to Kyoto"."""
    QUESTION = "question"
    TROUBLE = "trouble"
    """It reports something to put right: "My parcel never came"."""
    CONSTRAINT = "constraint"
    ADDITION = "addition"
    """It adds to earlier work, or changes it: "Also add a day in Nara"."""
    CLOSING = "closing"
    """It ends the subject, and may start another: "Thanks. Will it rain?"."""
    REMARK = "remark"
    """Anything else, such as an answer."""


def move_of(message: str) -> Move:
    """What a message does. `is_substantive` tells whether it is also enough of a request to stand alone."""
    start = fold(message[:_MESSAGE_START])
    if not is_request(message):
        return Move.GO_ON if _GO_ON.search(start) else Move.ASSENT
    said = _without_constraints(start)
    work = [_LEAD_IN.sub("", each) for each in said if is_request(each)]
    if not work:
        return Move.CONSTRAINT
    if _ADDITION.search(work[0]) and not work[0].endswith("?"):
        return Move.ADDITION
    questions = [each for each in work if _is_question(each)]
    if any(_COMMISSION.search(each) or _is_command(each) for each in work if each not in questions):
        return Move.JOB
    if _CLOSING.search(start):
        return Move.CLOSING
    if questions:
        return Move.QUESTION
    return Move.TROUBLE if _TROUBLE.search(start) else Move.REMARK


def _without_constraints(start: str) -> list[str]:
    """The sentences of a folded message, less those that only state a constraint."""
    return [each for each in sentences(start) if not states_constraint(each) or _ASKING.match(each)]


def _is_question(sentence: str) -> bool:
    """Whether a folded sentence asks for an answer. "can you book it?" asks for work."""
    return bool(_INQUIRY.search(sentence) or (sentence.endswith("?") and not _COMMISSION.search(sentence)))


def _is_command(sentence: str) -> bool:
    """Whether a folded sentence starts with a verb: "rotate the keys", but not "four adults"."""
    return bool(_COMMAND.match(sentence)) and not _REMARK.match(sentence)


@scoped_cache(maxsize=1 << 12)
def is_request(message: str) -> bool:
    """Whether a message is more than "go on", "好的", a greeting, thanks or a request for a recap."""
    start = fold(message[:_MESSAGE_START])
    return not _RECAP.search(start) and weight(key_terms(_FILLER.sub(" ", start))) >= SOME_CONTENT


def is_substantive(message: str, *, after: str | None = None) -> bool:
    """Whether a message asks for real work: "Plan a trip to Kyoto", "帮我预订去京都的机票和酒店".

    Constraints alone do not. `after` is the reply that the message follows, if any. After a reply, a message
    that does not plainly ask is no work if it answers a question, takes something back or is only a remark
    ("My sister lives in Osaka").
    """
    start = fold(message[:_MESSAGE_START])
    work = _without_constraints(start)
    is_asking = _ASKING.search(" ".join(work))
    content = weight(key_terms(_FILLER.sub(" ", " ".join(work))))
    if not is_request(message) or content < (ONE_WORD if is_asking else _TASK_CONTENT):
        return False
    if after is None or is_asking:
        return True
    return not (after.rstrip().endswith(("?", "？")) or takes_back(start) or all(map(_REMARK.match, work)))
