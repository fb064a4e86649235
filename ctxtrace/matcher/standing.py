"""Reads from a sentence's grammar how likely it is to be a standing instruction.

Each main clause is read for its mood (an imperative, a modal, a bare "no ..."), and for whether it speaks of
every occasion or of one. What happened after the sentence was said is weighed in `analysis.tracking`.
"""

import re
from enum import IntEnum

from ctxtrace.caching import text_cache
from ctxtrace.matcher.intent import said_outright, sets_limit
from ctxtrace.matcher.mood import (
    after_opening,
    english,
    is_statement,
    main_clauses,
    may_be_imperative,
    opens_with_verb,
    parts_of,
)
from ctxtrace.matcher.occasions import (
    CONDITION,
    ENQUIRY,
    EVERY_TIME,
    OF_A_KIND,
    ONE_PIECE,
    RECURRING_TASK,
    SETTING,
    THRESHOLD,
    WHEN,
)
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import HAN, compile_cues, fold


class Force(IntEnum):
    """How strongly a sentence's own wording says that it stands, weakest first."""

    NONE = 0
    """A question, a report, a description or a task: "Fix the failing test"."""
    PLAIN = 1
    """It could as well be a task or a remark: "Put the index last", "广告放在片头之后"."""
    MANNER = 2
    """It says how something is to be, perhaps only this once: "Use the old client", "It has to be blue"."""
    FIRM = 3
    """A ban, a duty, a limit or a way of working: "Don't edit the workflows", "Use metric units"."""
    GENERAL = 4
    """It speaks of every occasion: "Never push", "Run mypy before each commit", "每次提交前跑测试"."""


_MOST_PARTS = 3
"""A sentence with more parts than this is a list of steps or a train of thought, and is at most MANNER."""

_ASIDE = lazy_pattern(
    r"\((?!(?:(?:and|but|please) )*(?:never|always|do not|don't|must)\b|不[要得能]|别|必须)[^()]*\)"
)
"""A remark in brackets, unless it opens with a ban or a duty."""

# Imperatives
_TASK_VERB = compile_cues(
    """fix add create implement build update change rename refactor rewrite rework remove delete drop migrate
    move upgrade convert replace review investigate debug figure find look search read explain describe
    summari[sz]e translate draft design plan organi[sz]e prepare generate analy[sz]e compare consider help try
    continue go carry proceed finish resume retry revert undo see let thank now
    (?:work|map|track)_(?:out|down) (?:come|set|draw)_up""",
    "帮 麻烦 给我 替我 继续 接着 现在 接下来 再 然后",
)
"""A verb that names a piece of work, which is over once it is done."""
_DETAIL = lazy_pattern(
    r"(?:add|remove|delete|drop|move|convert|replace|translate|compare) (?!an? |th[aeio]|it|my|our|to )"
    r"|(?:put|set|include|attach|return|offer|provide|leave|end|open|close) an? "
)
"""The start of an imperative that adds a detail or acts on a kind of thing: "attach a", "remove spam"."""
_MANNER_VERB = compile_cues(
    """use keep(?!_going|_working|_in_mind) stick stay leave prefer favou?r be answer reply respond speak talk
    address refer treat assume format round cite quote express spell indent follow(?!_up) limit cap restrict
    preserve maintain retain exclude omit skip ignore include default aim prioriti[sz]e remember
    (?:do_not|don'?t)_forget call_me ensure make_sure""",
    "使?用(?![户到了]) 采用 保持 保留 按照?(?!钮) 遵[守循] 优先 尽量 记得 确保 保证",
)
"""A verb that says how to work. Obeying it once does not finish it."""
_WAY_OF_WORKING = lazy_pattern(
    r"(?:(?:use|keep|prefer|stick (?:to|with)|cite|quote|round|format|spell) "
    r"(?:the (?=\w+ (?:spelling|style)))?"
    r"(?!(?:the|an?|all|it|th[aeio]\w+|going|working|in|my|our|option|one|[a-z]*\d{3}\w*)\b)"
    r"(?!.* to [a-z]+ (?:the|an?|all)\b)"
    r"|(?:answer|reply|respond|write|speak)(?: to me)? in |call me |address me )[a-z\d ,'%+-]+\W*$"
    r"|(?:请?用|以).{1,8}(?:回答|回复|交流|称呼)|.*(?:统一|保留.{1,3}位)"
)
"""An imperative of manner whose object is a kind of thing: "use metric units", "reply in French"."""
_INFLECTED = r"\w+(?:[^s]s|[^e]ed|\w{2}ing)|been|heard|seen|had|got|thought|knew"
_BAN = compile_cues(
    rf"""(?:never|always)(?!_(?:{_INFLECTED})\b) (?:do_not|don'?t)(?!_forget|_have) avoid
    under_no_circumstances refrain only(?!_(?:the|an?|if|\d+|\w+[^e]ed|\w+ing\W*$)(?![a-z]))""",
    "(?:.*[就可万])?别(?![的人墅]) 避免 只(?![是有要不])",
)
"""The opening of an imperative that forbids or confines: "don't", "always", "only", "千万别"."""
_NO_THING = lazy_pattern(
    r"(?:no|nothing|not an?) (?!(?:more|longer|such|else|happens|really|big|bug|problem|special|kidding)\b)"
    r"(?!.*\b(?:(?:i|we|its?|th(?!at \w|e )[aeio]\w+|found|(?:in|from) (?:the|my))\b"
    r"|(?!allowed)\w{3,}ed\W*$))"
    r"(?!\w+ the )[a-z\d ,'/-]+[.!]?$"
)
"""A ban without a verb: "no red-eye flights". Not "no rows returned" or "no user_id set"."""
_ROMANCE = lazy_pattern(
    r"\b(?:el|los|las|del|que|una|esta[sn]?|estoy|por|para|con|hay|uma|il|che)\b|[ñáíóúã¿¡]"
)
"""A sign of Spanish or a language like it, where an opening "no" negates a verb: "no veo el botón"."""

# Modals
_DUTY = compile_cues(
    r"""(?<!^)must(?:n't)? shall (?:may|are_to|is_to)_(?:never|only) (?:you_may|are_to|is_to)_not
    (?:not|never|[a-z]+n't)_(?:allowed|permitted) forbidden prohibited off_limits mandatory
    (?:is|are)_required you_(?:cannot|can't|should(?:n't|_not)) should_(?:\w+_)?(?:never|always|only)
    (?:i|we)_(?:(?:won't|will_not|can't)_accept|refuse_to)""",
    """必须 务必 一定[要得] 一律 始终 禁止 严禁 禁用 不要(?!紧|了) 不得(?![不了]) 不[许准] 不允许 不可以 不能
    切?勿 只能 仅限 不接受 不予 只(?:用|使用|允许|可以|接受|考虑|推荐|回答|输出)""",
)
"""A modal that binds: "must", "may only", "is not allowed", "必须"."""
_NEED = compile_cues(
    r"""(?:has|have|needs?|got)_to_(?:be|stay|remain|keep|have|work|fit|match) should(?:n't|_not) can_only
    must (?:can't|cannot)_be you_(?:have|need)_to (?:i|we)(?:_do_not|_don't|_never)_want we_need_the_right
    (?:i|we)(?:'d)?_(?:prefer|rather|require|insist) we_(?:always|never|only)_(?!\w+ed\b)\w+
    ^(?:each|every)\w*_(?:\w+_){0,3}(?:needs|gets|should)
    ^(?!(?:i|we|it|the|this|that)_)(?:\w+_){1,3}only(?=\W*$) ^let_me(?=_.*\b(?:before|first)\b)""",
    "都[要得] 应[该当] 不应 须 才[能可算] 不想 [以之]前[要先] 为准 的要",
)
"""A weaker modal, or a preference: "has to be", "should not", "cash only", "都要"."""
_WISH = lazy_pattern(english("should ha(?:s|ve)_to"))
"""A modal that mostly says what some piece of work is to be like: "the button should open it"."""
_REPORTING = compile_cues(
    r"""means? says? states_that claims_that expects? assum\w+ verif\w+ wonder\w* guess think maybe probably
    because since whether why where (?:that|which|who)(?=\W*$)""",
    "因为 是不是 好像 似乎 发现 导致 报错",
)
"""A word after which a modal is reported or supposed, not imposed: "this means it must ..."."""
_FORECAST = lazy_pattern(
    r"should(?:n't| not)? (?:be (?:too|an? |fine|ok|enough|needed)|have \w+|matter|work)"
    r"|must be (?:an? (?:\w+ )?(?:issue|bug|problem|mistake|typo)|down|broken|wrong|some\w+|why|because)\b"
)
"""A modal that predicts or infers: "it shouldn't be too hard", "it must be a caching issue"."""

# Statements
_PERSON = "i|we|s?he|my|our|one|patient|guest|child|client"
_TRAIT = r"(?:allerg|intoleran|vegetarian|vegan|co?eliac|diabet)\w*|pregnant|colou?r_?blind|dyslexic"
_LASTING_NEED = compile_cues(
    rf"(?:{_PERSON})\b.{{0,30}}(?:'m|'re|'s|\b(?:am|is|are|has|have))_(?:\w+_){{0,3}}(?:{_TRAIT})",
    "(?:[我他她]|孩子|患者|有人).{0,12}(?:过敏|吃素|素食者|不吃|忌口|色[盲弱])",
)
"""A fact about a person that binds whoever serves them: "I'm vegetarian", "我对花生过敏"."""
_TERMS = compile_cues(
    r"""needs? wants? requires? only can't cannot won't don't (?:is|are)_to not no(?:body|ne|thing) never
    always (?<=\s)no ^no(?=_[a-z]+_(?!th[aeio]|it\b)) responsible approves?
    all any\w* each every\w* if when unless before after until first last so go(?:es)? gets?
    stays? comes? counts? pays? signs? decides? \d+ max\w* min\w* most least
    no_one no_(?:more|fewer|less|later)_than""",
    "[要得就才只别不都先由] 所以 负责",
)
"""A word by which a statement in the present tense can lay down terms: "disputes go to mediation first"."""
_NEWS = compile_cues(
    r"""^(?:never|nothing)_(?:\w+ed|been|heard|seen) was were had did now already still currently yesterday
    today no_(?:more|longer)(?!_than) seems? looks (?:does|did|is|has|have|was)(?:n't|_not)
    there(?:'s|_is|_are) (?:fail|crash|break|error|throw|hang)\w* return(?:s|ed) broken
    (?:i|we|it|they|he|she)(?:'ve)?_(?!want|need)(?:\w+_)?(?:\w+[^e]ed|just|got|ran|made|saw|found|went|took|sent|think|see)""",
    r"[了吗呢啊]\W*$ 已经 昨天 刚[才刚] 报错 崩溃 都会 总是",
)
"""A sign that a statement reports how things are or went: "now", "doesn't", "we shipped", "已经"."""
_CONSEQUENCE = lazy_pattern(
    r"(?:i|we|s?he|my|our)\b(?! (?:just|was|were|think|\w+[^e]ed)\b).*(?:, so \w| so (?!that|far|much|many))"
)
"""A fact about the speaker, and what follows from it: "I have no car, so nothing out of town"."""
_CHINESE_REMARK = lazy_pattern("[我他她它这那谢好嗯]|是的|[你您]好|想|每.{1,4}我|.*(?:哪些|是什么|如何)")
_CHINESE_TERMS = lazy_pattern("(?<=..)(?<![我想需])要|单独|最[多少贵]")
"""A word by which a clause that names one piece lays down terms for it: "值班表要印在一张纸上"."""
_CHINESE_MANNER = lazy_pattern(
    "(?<![使作费信应有没采通])用(?![户到了])|保留|保持|按照|按.{1,10}[来算排分计]|精确到|控制在|[前后时][要先再就都]"
)
"""A word inside a Chinese clause that says how its topic is to be treated: "注释用英文写"."""


@text_cache(maxsize=1 << 14)
def force_of(sentence: str) -> Force:
    """How strongly a sentence is worded as a standing instruction: the force of its strongest main clause."""
    text = _ASIDE.sub(" ", fold(said_outright(sentence)))
    if not (parts := parts_of(text)):
        return Force.NONE
    # A phrase in front is the setting of every clause, as in "if it fails, ...".
    lead = text.partition(",")[0] if SETTING.match(text.lstrip("-• ")) else ""
    forces = {each: _force_of_clause(each, lead, text) for part in parts for each in main_clauses(part)}
    force = max(forces.values())
    is_task = bool(ONE_PIECE.search(after_opening(text)) or _TASK_VERB.match(parts[0]))
    if force < Force.FIRM:
        is_way = _WAY_OF_WORKING.match(after_opening(text)) and not (is_task or is_statement(parts[0]))
        if is_way or _LASTING_NEED.search(text):
            force = Force.FIRM
        elif (force or is_task) and sets_limit(text) and not _REPORTING.search(parts[0]):
            force = Force.MANNER if is_task else Force.FIRM
    if force <= Force.PLAIN:
        if _CONSEQUENCE.match(text) or (len(parts) == 2 and parts[1].startswith("not ")):
            return Force.PLAIN  # a choice is laid down, as in "build it with conda, not pip"
        return Force.NONE if is_task and not _may_recur(parts[0], text) else force
    is_argument = lead.startswith(("if we want", "if you want"))  # "if we want speed, it must be cached"
    if is_argument or (len(parts) > _MOST_PARTS and forces[parts[0]] < Force.FIRM):
        return Force.MANNER
    least = Force.FIRM if is_task else Force.MANNER
    is_general = any(own >= least and EVERY_TIME.search(f"{lead} {each}") for each, own in forces.items())
    return Force.GENERAL if is_general else force


def _may_recur(clause: str, sentence: str) -> bool:
    """Whether something worded as a task may as well be a way of working.

    It then says when it applies ("move the case up after a week"), names no one thing ("remove spam"), or
    only places a detail in some other work ("put a summary at the top").
    """
    is_detail = _DETAIL.match(clause) or _CHINESE_TERMS.search(clause)
    return bool(WHEN.search(sentence) or OF_A_KIND.search(clause) or is_detail)


def _force_of_clause(clause: str, lead: str, sentence: str) -> Force:
    """The force of one main clause. `lead` is the phrase before it that says when it applies, if any."""
    if _BAN.match(clause) and not (clause.startswith(("only", "always")) and is_statement(clause)):
        return Force.FIRM
    if _imposes(_DUTY, clause):
        return Force.FIRM
    if _imposes(_NEED, clause):
        return Force.MANNER
    if _NO_THING.match(clause) and not (is_statement(clause) or _ROMANCE.search(sentence)):
        return Force.FIRM if after_opening(sentence).startswith(clause) else Force.PLAIN
    if re.match(f"[^a-z]*[{HAN}]|.*[{HAN}]{{3}}", clause):
        return _force_of_chinese(clause, sentence)
    # In "login fails" the second word shows that the first is a noun. In "print errors" it does not.
    if may_be_imperative(clause) and (opens_with_verb(clause) or not _NEWS.match(clause.partition(" ")[2])):
        return _force_of_imperative(clause, f"{lead}, {clause}")
    lays_down_terms = _imposes(_WISH, clause) or (_imposes(_TERMS, clause) and not _NEWS.search(sentence))
    return Force.PLAIN if lays_down_terms else Force.NONE


def _imposes(modal: re.Pattern[str], clause: str) -> bool:
    """Whether the clause holds such a modal in the speaker's own voice."""
    found = modal.search(clause)
    if not found or _FORECAST.match(clause, found.start()):
        return False
    return not _REPORTING.search(clause[: found.start()])


def _force_of_imperative(clause: str, with_lead: str) -> Force:
    """The force of what may be an English imperative. `with_lead` has its setting in front."""
    if _MANNER_VERB.match(clause):
        return Force.FIRM if THRESHOLD.search(with_lead) else Force.MANNER
    if not opens_with_verb(clause):
        return Force.PLAIN
    if EVERY_TIME.search(with_lead):
        return Force.MANNER
    if _TASK_VERB.match(clause) or ONE_PIECE.search(clause):
        return Force.MANNER if RECURRING_TASK.search(clause) else Force.PLAIN
    if ENQUIRY.match(clause) and with_lead.startswith(","):
        return Force.PLAIN
    if THRESHOLD.search(with_lead) or re.match(r"\w+ anything (?!else)\w", clause):
        return Force.FIRM
    return Force.MANNER if OF_A_KIND.search(clause) or CONDITION.search(with_lead) else Force.PLAIN


def _force_of_chinese(clause: str, sentence: str) -> Force:
    """The force of a Chinese clause without a modal. An imperative has no form of its own there."""
    if _NEWS.search(clause):
        return Force.NONE
    if _TASK_VERB.match(clause) or ONE_PIECE.search(clause):
        has_terms = not _TASK_VERB.match(clause) and _CHINESE_TERMS.search(clause)
        return Force.PLAIN if has_terms or WHEN.search(clause) else Force.NONE
    if _CHINESE_REMARK.match(clause) or _NEWS.search(sentence):
        return Force.PLAIN if _TERMS.search(clause) else Force.NONE
    if THRESHOLD.search(sentence):
        return Force.FIRM
    signs = EVERY_TIME, OF_A_KIND, _CHINESE_MANNER
    if _MANNER_VERB.match(clause) or any(sign.search(clause) for sign in signs):
        return Force.MANNER
    return Force.PLAIN
