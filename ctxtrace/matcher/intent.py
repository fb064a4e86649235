"""What words are for: to bind, to ask, to take something back, or only to keep the conversation going."""

import re

from ctxtrace.caching import scoped_cache, text_cache
from ctxtrace.matcher.lexical.clauses import Clause, Stance, clauses
from ctxtrace.matcher.lexical.quantities import LIMIT
from ctxtrace.text.folding import cues, fold
from ctxtrace.text.sentences import sentences
from ctxtrace.text.terms import key_terms, weight

LONGEST_CONSTRAINT = 300
"""Characters. A longer sentence cannot be followed through a rewording."""

_OPENING = r"(?:^|: ?)\W*(?:(?:and|but|also|please|just|then|so|you|remember|oh) )*"
_VERBS = """use answer reply respond write show book include return output give suggest provide create make
    send ask call run list pick choose select recommend add keep flag"""
_ORDER = re.compile(
    cues(
        r"""must(?:n't)? shall (?:should|you_may|can|are_to)_(?:not|never|only|always) shouldn't make_sure
        (?:not|never|n't)_(?:allowed|permitted) forbidden prohibited off_limits mandatory (?:is|are)_required
        under_no_circumstances (?:has|needs?|have)_to_(?:be|stay|remain) you_(?:cannot|can't|have_to)""",
        """必须 务必 一定要 一律 始终 禁止 严禁 禁用 不要(?!紧|了) 不得(?![不了]) 不[许准] 不允许 不可以
        不能 切?勿 只能 仅限 只(?:用|使用|允许|可以|接受|考虑|推荐|回答|输出)
        ^(?:请|也|千万|都)?(?:别(?![的人墅])|避免)""",
    )
    + rf"|{_OPENING}(?:never|always|do not|don't|avoid|ensure|only (?!the |a |if |\w+ed ))\b"
    + rf"|{_OPENING}(?:{'|'.join(_VERBS.split())}) (?:\w+ ){{0,3}}(?:only|exactly)\b"
    + rf"|{_OPENING}no(?!.* (?:is|was|are|were|has|have|(?!allowed)\w{{3,}}ed)\b)(?: [\w,-]+){{1,7}}\W*$"
)
_KEEPS_WITHIN = re.compile(
    cues(
        """keep(?!_going) stay budget should needs? can't cannot
        (?:no|not)_(?:more|less|fewer|later|longer|to|exceed)""",
        "不[超高低少多晚] 预算",
    )
)
_PAST = re.compile(cues("was were yesterday", "昨天 刚才 已经 了"))
_NO_ORDER = re.compile(
    cues(
        r"""must_(?:have_(?:been|\w+ed|left|got\w*|\w+en)|say|admit|be_(?:the|\w+ing)\W*\w*\W*$)
        (?:i|there|that)_must never_mind
        (?:don't|do_not)_(?:worry|know|mind|think|understand|care|see|bother|hesitate|remember|get)
        for_now yet no_(?:problem|worries|thanks?|idea|rush|luck|need|wonder|way|errors?|change|one)
        this_time right_now (?:it|he|she|they)_(?:says?|said) told_me""",
        """要不要 能不能 为什么 怎么 我[也还都就]?不能 不能.{0,6}了$ 一直不能
        不能(?:正常|登录|打开|加载|访问|启动|点) 先[别不] 暂时 这次 (?:不要|别)(?:担心|客气|着?急)
        提示说? 显示说 他说 始终(?:没|无法)""",
    )
)
_EXAMPLE = re.compile(cues("for_example for_instance", "比如 例如"), re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|「[^」]*」|`[^`]*`|(?<!\w)\'[^\']*\'(?!\w)')
_CODE = re.compile(
    r"^(?://|#|\$ |\|)|[{};]$|==|=>|\]\(|\.[a-z]+:\d"
    r"|^[\w.]*(?:Error|Exception|Warning)\b|^(?i:error|warning):"
)
_FILLER = re.compile(
    cues(
        """go(?:_on|_ahead)? continue proceed resume carry_on keep_(?:going|working) next step more yes
        yeah yep no nope ok okay sure fine good great nice perfect cool right alright thanks? thx cheers
        lot much hi hello hey morning afternoon evening bye goodbye sounds looks lgtm got try retry done
        work task finish where_you_(?:left_off|stopped|were) understood awesome excellent correct agreed""",
        """继续 接着[来说写做讲]? 往下[说写做讲]? 下一步 然后 下去 好的? 行 嗯 没问题 没错 不错 收到 明白
        知道 谢谢 多谢 感谢 辛苦 [你您]好 早上好 下午好 晚上好 嗨 哈喽 再见 重试 再试 开始 执行 确认 同意
        这样 刚才 工作 任务""",
    )
)
_RECAP = re.compile(
    r"(?:summar(?:y|i[sz]e|i[sz]ing)|recap|compact)\b.{0,40}\b(?:conversation|chat|session|discussion|so far)"
    r"|context (?:checkpoint|compaction)"
    r"|(?:总结|概括|摘要|压缩).{0,10}(?:对话|聊天|会话)|(?:对话|聊天|会话).{0,10}(?:总结|摘要)"
)
_ASKING = re.compile(
    cues(
        """(?:can|could|would|will)_you (?:i|we)(?:'d|_would)?_(?:want|need|like) help now next also
        let's ^please write make create find show tell give add fix list explain draft book check send
        plan""",
        r"\? 帮 请 麻烦 给我 把 我[想要] 吗 怎么 如何 什么 现在 接下来 再 写 查",
    )
)
_REMARK = re.compile(
    cues(
        "the an? my our it its this that there they he she i we yes no by in on at for one oh",
        "我们?[是的有在家] 这 那 他 她 它 是的 对了 另外 补充",
    )
)
_REVISION = re.compile(
    cues(
        r"""actually instead after_all second_thought chang(?:e|ed|ing) rais\w+ lower\w* increas\w+ bump
        stretch relax\w* make_(?:it|that) scratch_that forget ignore never_mind no_longer any_?more
        lift\w* go_(?:up_to|ahead)""",
        """改[成为到] 调[整高低到] 提[高到] 加到 降[低到] 放宽 算了 取消 作废 不用管 不再 其实 还是 也行
        也可以 可以.*了""",
    )
)


@text_cache(maxsize=1 << 14)
def binds(sentence: str) -> bool:
    """It lays down a rule, rather than asking, reporting or quoting one."""
    if len(sentence) > LONGEST_CONSTRAINT or sentence.endswith(("?", "？", ":", "：")):
        return False
    if _CODE.search(re.sub("`[^`]*`", "code", sentence)) or _NO_ORDER.search(fold(sentence).rstrip("。")):
        return False
    said = _EXAMPLE.split(_QUOTED.sub("that one thing quoted", sentence))[0]
    return any(map(orders, clauses(said)))


def orders(clause: Clause) -> bool:
    if clause.bounded and (LIMIT.search(clause.text) or _KEEPS_WITHIN.search(clause.text)):
        return not _PAST.search(clause.text)
    said = weight(clause.terms) >= 0.4 or clause.quantities
    return bool(said and clause.stance is not Stance.LEAVE and _ORDER.search(clause.text))


@scoped_cache(maxsize=1 << 12)
def is_request(message: str) -> bool:
    """More than "go on", a greeting, thanks, or a call to summarise the conversation."""
    start = fold(message[:400])
    return not _RECAP.search(start) and weight(key_terms(_FILLER.sub(" ", start))) >= 0.4


def is_substantive(message: str, *, after: str | None = None) -> bool:
    """A request that sets work. Rules alone do not, nor does a remark or an answer `after` a reply."""
    start = fold(message[:400])
    work = [each for each in sentences(start) if not binds(each) or _ASKING.match(each)]
    if not is_request(message) or weight(key_terms(_FILLER.sub(" ", " ".join(work)))) < 1.5:
        return False
    if after is None or _ASKING.search(" ".join(work)):
        return True
    return not (after.rstrip().endswith(("?", "？")) or takes_back(start) or all(map(_REMARK.match, work)))


def takes_back(message: str) -> bool:
    return bool(_REVISION.search(fold(message)))
