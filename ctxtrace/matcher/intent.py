"""Classifies what a user writes: a constraint, or a change of mind."""

import re

from ctxtrace.caching import text_cache
from ctxtrace.matcher.lexical.clauses import Clause, clauses
from ctxtrace.matcher.lexical.quantities import LIMIT
from ctxtrace.matcher.lexical.stances import Stance
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import compile_cues, cues, fold
from ctxtrace.text.terms import weight

LONGEST_CONSTRAINT = 300
"""Characters. A longer sentence cannot be followed through a rewording."""

SOME_CONTENT = 0.4
"""The least weight of key terms that says anything: one Chinese character, but not one vague verb."""

_OPENING = r"(?:^|: ?)\W*(?:(?:and|but|also|please|just|then|so|you|remember|oh) )*"
"""The start of a clause or what follows a colon, with any lead-in words: "and please ", "note: "."""
_VERBS = """use answer reply respond write show book include return output give suggest provide create make
    send ask call run list pick choose select recommend add keep flag"""
_ORDER = lazy_pattern(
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
"""Wording that requires or forbids: "must", "never ...", "reply only ...", "no emojis", "必须", "不要"."""
_KEEPS_WITHIN = compile_cues(
    """keep(?!_going) stay budget should needs? can't cannot
    (?:no|not)_(?:more|less|fewer|later|longer|to|exceed)""",
    "不[超高低少多晚] 预算",
)
"""Words that make a comparison a constraint: "keep it under 500", "no more than 3", "不超过500"."""
_PAST = compile_cues("was were yesterday", "昨天 刚才 已经 了")
"""Signs that a clause is about the past: "was", "yesterday", "已经"."""
_NOT_AN_ORDER = compile_cues(
    r"""must_(?:have_(?:been|\w+ed|left|got\w*|\w+en)|say|admit|be_\w+ing\W*\w*\W*$)
    (?:it|this|you)_must_be_the
    (?:i|there|that)_must(?!_not|_never|_always|.*_(?:each|every|per|least|most)\b) never_mind
    (?<!you\s)(?:don't|do_not)_(?:worry|know|mind|think|understand|care|see|bother|hesitate|remember|get_(?:it\W*$|why|how|what|me))
    for_now (?<!ed\s)yet no_(?:problem|worries|thanks?|idea|rush|luck|need|wonder|way|errors?|change|one)
    this_time right_now (?:it|he|she|they)_(?:says?|said) told_me""",
    """要不要 能不能 为什么 怎么 我[也还都就]?不能 不能.{0,6}了$ 一直不能
    不能(?:正常|登录|打开|加载|访问|启动|点) 先[别不] 暂时 这次 (?:不要|别)(?:担心|客气|着?急)
    提示(?:说|[:我]|.*不能) 显示说 他说 始终(?:没|无法)""",
)
"""Wording that looks like a constraint but is no lasting one: "don't worry", "for now", "能不能"."""
_EXAMPLE = lazy_pattern(cues("for_example for_instance", "比如 例如"), re.IGNORECASE)
"""The words that start an example: "for instance", "比如"."""
_QUOTED = lazy_pattern(r'"[^"]*"|“[^”]*”|「[^」]*」|`[^`]*`|(?<!\w)\'[^\']*\'(?!\w)')
"""Text in quotation marks or backticks: 'never do this', 「不要」. An apostrophe opens no quotation."""
_CODE = lazy_pattern(
    r"^(?://|#|\$ |\|)|[{};]$|==|=>|\]\(|\.[a-z]+:\d"
    r"|^[\w.]*(?:Error|Exception|Warning)\b(?! [a-z]+s\b)|^(?i:error|warning):"
)
"""Signs of code, a table or program output: "// note", "a == b", "app.py:12", "ValueError: ..."."""
_MAY_LIMIT = lazy_pattern(r"\d|[^\0-~]|\b(?:most|least|than|under|max\w*|min\w*|within|up to|budget)\b")
"""A sentence without any of these sets no limit, which is slow to find out."""
_REVISION = compile_cues(
    r"""actually instead after_all second_thought chang(?:e|ed|ing) rais\w+ lower\w* increas\w+ bump stretch
    relax\w* make_(?:it|that) scratch_that forget ignore never_mind no_longer any_?more lift\w*
    go_(?:up_to|ahead)""",
    """改[成为到] 调[整高低到] 提[高到] 加到 降[低到] 放宽 算了 取消 作废 不用管 不再 其实 还是 也行 也可以
    可以.*了""",
)
"""Signs of a change of mind: "actually", "make it", "scratch that", "改成", "算了"."""


@text_cache(maxsize=1 << 14)
def states_constraint(sentence: str) -> bool:
    """Whether a sentence states a constraint, and does not just ask about, report or quote one.

    True for "Never book a red-eye." and "不要订夜间航班。". False for "Must I pay now?" and "能不能退款".
    """
    return any(map(orders, clauses(said_outright(sentence))))


def said_outright(sentence: str) -> str:
    """The part of a sentence that could instruct: all but its quotations and examples.

    Empty for a question, a heading, code, and wording that is only for the moment ("for now").
    """
    if len(sentence) > LONGEST_CONSTRAINT or sentence.endswith(("?", "？", ":", "：")):
        return ""
    if _CODE.search(re.sub("`[^`]*`", "code", sentence)) or _NOT_AN_ORDER.search(fold(sentence).rstrip("。")):
        return ""
    return _EXAMPLE.split(_QUOTED.sub("that one thing quoted", sentence))[0]


def orders(clause: Clause) -> bool:
    """Whether a clause requires, forbids or limits something.

    True for "keep it under $500" and "预算不超过500元". False for "the limit was $500".
    """
    if clause.bounded and (LIMIT.search(clause.text) or _KEEPS_WITHIN.search(clause.text)):
        return not _PAST.search(clause.text)
    has_content = weight(clause.terms) >= SOME_CONTENT or clause.quantities
    return bool(has_content and clause.stance is not Stance.LEAVE and _ORDER.search(clause.text))


def sets_limit(text: str) -> bool:
    """Whether folded text bounds a quantity: "keep it under 500", but not "it was under 500"."""
    if not _MAY_LIMIT.search(text):
        return False
    return any(each.quantities and orders(each) for each in clauses(text))


def takes_back(message: str) -> bool:
    """Whether a message signals a change of mind: "Actually, make it $800", "改成800元"."""
    return bool(_REVISION.search(fold(message)))
