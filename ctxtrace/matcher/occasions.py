"""Wording that tells whether a sentence speaks of one occasion or of all."""

from ctxtrace.matcher.intent import sets_limit
from ctxtrace.matcher.mood import english
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import compile_cues, cues, fold

EVERY_TIME = compile_cues(
    r"""always never whenever from_(?:now|here)_on going_forward in_future ^in_the_future at_all_times
    as_a_rule under_(?:no|any)_circumstances for_the_rest_of (?:before|after)_(?:each|every|any)
    (?:each|every)_(?:time|\d+|hour|day|week|morning) (?:before|after)_(?:\w+_){1,2}any(?:thing)?
    (?:each|every|any)(?:thing)?_(?:\w+_){0,2}you(?!_(?:agree|notice|see|find)) all_your""",
    "每[次回当天周] 每隔 以后(?!再) 今后 从现在[起开] 始终 永远 一律 任何时候 绝对不 严禁",
)
"""Wording for every occasion: "always", "before each", "every command you run", "以后"."""
_SCHEDULE = compile_cues(r"(?:each|every)_(?:time(?!_you)|\d+|hour|day|week|morning)", "每[天周隔]")
"""Those of them that mostly say how often something that is being built is to run: "every morning"."""
OF_A_KIND = compile_cues(
    r"only each every\w* any\w* all(?!_the) things (?:before|after)_(?:\w+ing|you)", "每 所有 全部"
)
"""Wording that makes an imperative one of manner: "write anything for her in ...", "before pushing"."""
RECURRING_TASK = lazy_pattern(
    english(
        r"^\w+_(?:things|anything|any_\w+_(?:that|with|whose)) before_(?:you_\w+|\w+ing)(?=\W*$) for_every"
    )
)
"""Wording by which a piece of work comes up again and again: "drop any row that ...", "before you commit"."""
ENQUIRY = lazy_pattern(r"(?:check|see|test|verify|(?:tell|show|give) (?:me|us)) (?:if|when|all|any|every)")
"""An imperative that only asks a question: "check if it is over 100", "tell me when it opened"."""
CONDITION = compile_cues("if when(?:ever)? unless (?<!at\\s)once", "如果 若 一旦 万一 遇到")
WHEN = compile_cues(
    r"""if when(?:ever)? unless once before after until (?:on|at)_\w+(?:days|ends) daily weekly monthly
    (?:over|than)_\W?\d+""",
    "如果 若 一旦 每 [不别]超过",
)
"""Wording that says in which cases or how often: "if", "after", "on Fridays", "每"."""
_CROSSING = cues(
    r"over above below under beyond than past after (?:exceed|pass|reach|hit|top|drop|fall|fail)\w*",
    "[超过于到达满]",
)
THRESHOLD = lazy_pattern(rf"{CONDITION.pattern}[^,;]*{_CROSSING}[^,;a-z\d]*(?:[a-z]+ ){{0,2}}\d")
"""A condition on a figure. That is watched for, whereas "if the tests pass" is settled at once."""
SETTING = compile_cues(
    "if when(?:ever)? unless once before after from going in for each every any",
    "如果 若 一旦 万一 遇到 每 以后 今后 从",
)
"""The start of a phrase that says when a sentence applies: "before each commit, ...", "以后，..."."""
_VERB_AND_ARTICLE = r"[a-z]+_(?:me_|us_|up_|together_)?(?:an?|some|this|whether)"
ONE_PIECE = compile_cues(
    rf"""^(?!if|when|unless|once|before|after|for|.*\b(?:as|every|each|at_a_time|before|once_a)\b){_VERB_AND_ARTICLE}
    ^(?:can|could|would|will)_you
    ^(?:i|we)(?:'d_like|_want|_need)_(?:help|to_(?:know|add|make|build|create|write|plan|find|fix|update))""",
    """^[^,]*(?:一下|一[份篇套张封首]) 帮[我忙] ^我?想
    ^(?:请|[把给][^,]*)?(?:修[复改]|迁移|升级|接入|实现|重构|起草|排查)
    ^请?(?:搭建|制定|优化|统计|整理|设计|生成|分析) ^[把给].*(?:加上|出来|一遍)
    ^请?(?:部署|添加|删[除掉]|翻译|总结|办理|安排|[写做查找看加][一个下]) ^把.*[成到]""",
)
"""Wording that asks for one piece of work: "write a ...", "can you", "一份"."""
_POINTING = compile_cues(
    r"""it(?:'s)? them this these those here that(?=\W*$|_one|_file) (?:any|every)thing(?=\W*$|,|_else|_but)
    (?:do_not|don't)_\w+(?=\W*$|,|_but)""",
    "[这那][个些里条张份段] 它",
)
"""An object that only the moment can identify: "it", "those", "don't fix anything", "这个"."""
_DEFINITE = compile_cues(r"the_(?:\w+_)?\w*[^\Ws]_(?:must|has_to|needs_to|is)", "该.{1,6}必须")
"""A subject that is one known thing: "the ticket must", "该工单必须"."""
_LASTS = compile_cues(
    r"not never [a-z]+n't no only stay remain keep each every\w* all any\w*", "[不别勿只每都] 保持 所有"
)
"""A word that makes a demand last beyond one act."""


def is_for_good(sentence: str) -> bool:
    """Whether a sentence says outright that it lasts: "always", "from now on", "before each commit"."""
    return bool(EVERY_TIME.search(_SCHEDULE.sub("", fold(sentence))))


def points_at_something(sentence: str) -> bool:
    """Whether a sentence is about one thing at hand, as "don't give it a number" is."""
    return bool(_POINTING.search(fold(sentence)))


def is_about_one_thing(sentence: str) -> bool:
    """Whether a sentence demands something of one definite thing, and neither forbids nor limits."""
    text = fold(sentence)
    return bool(_DEFINITE.search(text)) and not (_LASTS.search(text) or sets_limit(text))
