"""Cuts a sentence into clauses, each with its key terms, its quantities and its stance."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from ctxtrace.caching import text_cache
from ctxtrace.matcher.lexical.quantities import BOUND, LIMIT, Quantity, split_quantities
from ctxtrace.text.folding import compile_cues, cues, fold
from ctxtrace.text.terms import key_terms, weight


class Stance(Enum):
    """What a clause says to do about its subject."""

    PLAIN = auto()
    """Nothing is required or allowed: "the report is in French"."""
    DEMAND = auto()
    """Required: "always cite sources", "必须注明来源"."""
    BAN = auto()
    """Forbidden: "never use emojis", "不要用表情"."""
    GATE = auto()
    """A ban with a way through, "never without asking", which also reads as a demand: "always ask"."""
    LACK = auto()
    """Absent: "without nuts", "不含坚果". This keeps a ban, and it undoes a gate."""
    LEAVE = auto()
    """Allowed or optional: "emojis are fine", "可以用表情"."""


@dataclass(frozen=True, slots=True)
class Clause:
    """One part of a sentence, folded and reduced to what the matcher compares."""

    text: str
    terms: frozenset[str]
    focus: frozenset[str]
    """The terms that the stance is about: "in French" of "the report must be in French"."""
    quantities: tuple[Quantity, ...]
    stance: Stance
    label: frozenset[str] = frozenset()
    """The terms before a colon, which in a note say what the rest is about."""

    @property
    def bounded(self) -> bool:
        """Whether it sets an upper or a lower limit: "at most $500", "至少3天"."""
        return any(quantity.bound for quantity in self.quantities)

    @property
    def marked(self) -> bool:
        """Whether it is worded as an instruction: it has a limit, or any stance but PLAIN."""
        return self.stance is not Stance.PLAIN or self.bounded


_LEAST_FOCUS = 0.5
"""The least weight of a focus. With less, all the clause's terms are its focus."""

_NEUTRAL = cues(
    """(?:did|has|had|was|were|could)(?:n't|_not) haven't not_(?:yet|only|sure) no_(?:matter|problem|worries)
    whether_or_not (?:do_not|don't|never)_(?:forget|hesitate|fail) under_(?:any|all)_circumstances
    (?:a|the)_ban(?!_on)""",
    """不仅 不但 不过 不管 不论 无论 不同 不错 不然 不得不 要不要 能不能 是不是 可不可以
    (?:不要|别)忘[记了] 还没有? 尚未""",
)
"""Wording that looks like a stance but sets none: "didn't", "not only", "don't forget", "不仅"."""
_WAIVER = cues(
    """optional need_not needn't no_need (?:no_longer|not)_(?:required|needed|necessary|mandatory)
    do(?:es)?(?:n't|_not)_(?:have|need)_to no_(?:limit|cap|restriction)s? unlimited""",
    "不必 无需 无须 不需要 不一定 可选 不限 没有限制 可不",
)
"""Wording that lifts a requirement: "optional", "no need", "不必"."""
_WITHOUT = cues("without w/o sans", "未经 不经 未获得? 未得到 没有 不含 不带")
"""Wording for an absence: "without", "未经", "不含"."""
_UNCHANGED = cues(
    r"""unchanged untouched unmodified intact as_is read_only frozen (?:leave|left)(?=(?:_\w+){0,3}_alone)
    as_(?:they_(?:are|were)|it_(?:is|was)) (?:left|kept)_as(?=_in\b)""",
    "不变 只读 原样 原状 现状 锁定",
)
"""Wording that bans change: "untouched", "leave it alone", "不变"."""
_UN = r"un(?!der|i|chang|touch|modif|limit)[a-z]{3,}ed\b"
"""A participle negated by "un": "untested", but not "united" or "unchanged"."""
_NEGATION = f"{_UNCHANGED}|" + cues(
    rf"""under_no_circumstances never not no none nothing nobody neither cannot [a-z]+n't dont non
        avoid\w* forbid\w* prohibit\w* ban(?:s|ned)? barred disallow\w* off_limits off_the_table
        out_of_(?:bounds|scope) refrain\w* refuse[sd]? (?:steer|stay|keep)s?_(?:clear|away|off) exclud\w+
        omit\w* skip\w* rule[sd]_out (?:leave|left|keep|kept)(?=(?:_\w+){{0,3}}_out\b) (?<=\w-)(?:free|less)
        free_(?:of|from) allerg\w+ hands_off instead_of rather_than disabl(?:e|ed|ing)
        (?:stay|remain)s?_out (?:anything|everything|all)_but contraindicated dislikes? hates?
        zero(?=_[a-z]) unacceptable blacklist\w* blocklist\w* discouraged no_go only_(?:\w+_)?outside
        veto\w* reject(?:s|ed)? declines taboo withh[eo]ld\w* don'ts (?:is|are)_(?:out|off|blocked)(?=\W*$)
        (?:screen|filter|strip|cut|ruling)\w*_out (?<=days_)off (?<=day_)off(?=\W*$) suppress\w* shun\w*
        opt\w*_out objects_to unwanted outlawed (?:remain|stay)s?(?=_{_UN})""",
    """禁止使用 [严禁]禁 禁[止用]? 不(?:要|得|能|可以?|许|准|允许|应该?|想|接受|考虑)? 切?勿 避[免开]
        回避 规避 略[过去] 禁区 违禁 否决 屏蔽 摒弃 谢绝
        杜绝 拒绝 排除 剔除 跳过 忌口? 过敏 免[谈提] 远离 讨厌 [❌✗🚫] 无(?![线锡障糖])
        (?<![特分区类级性识告个差辨鉴派])别(?![的人墅名])""",
)
"""Wording that forbids: "never", "avoid", "gluten-free", "off limits", "禁止", "不要"."""
_EXCEPTION = cues("unless until till except other_than outside", "除非 除了 除外 [以之]外")
"""Wording that starts an exception: "unless", "other than", "除非"."""
_PROVISO = cues(
    "only_(?:if|when|once|after|with) pending subject_to wait_(?:for|until) hold_off", "方[可能] 才[能可]"
)
"""Wording that sets a precondition: "only if", "subject to", "才能"."""
_DEMAND = cues(
    r"""must shall should always only solely exclusively require\w* mandatory needs? needed ha(?:ve|s)_to
    make_sure ensure essential insists? stick_(?:to|with) (?:restricted|confined)_to
    (?:is|are)_to calls_for""",
    "必[须去备需选] 务必 一定要 始终 总是 一律 [只仅][能限可]? 需要? 须 应[该当] 确保 要求? 统一",
)
"""Wording that requires: "must", "always", "stick to", "必须"."""
_PERMISSION = cues(
    r"""may(?!_\d) can allowed permitted fine (?<!'s\s)ok okay acceptable welcome (?:feel|is|are)_free
    freely""",
    "可以 允许 随意 随便 也行 没关系 都行",
)
"""Wording that allows: "may", "feel free", "可以". The date "may 5" does not match."""
_VITAL = cues("non_negotiable indispensable", "不[可能得](?:或缺|缺少?|少(?!于)|遗漏|漏)")
"""Demands that are worded as negatives: "non-negotiable", "不可或缺"."""
_MARK = re.compile(
    f"(?P<neutral>{_NEUTRAL})|(?P<vital>{_VITAL})|(?P<waiver>{_WAIVER})|(?P<without>{_WITHOUT})|(?P<negation>{_NEGATION})"
    f"|(?P<exception>{_EXCEPTION})|(?P<proviso>{_PROVISO})"
    f"|(?P<demand>{_DEMAND})|(?P<permission>{_PERMISSION})"
)
"""A mark: any wording that bears on the stance, in a group named for its kind. The earlier kind wins."""
_LIST_GOES_ON = r"(?: [\w-]+){1,2}(?:,| or | and )| (?:or|nor) "
"""What follows a comma inside a list: " eggs or milk" in "no nuts, eggs or milk"."""
_BREAK = re.compile(
    rf"[;()]|(?<!\d),(?!{_LIST_GOES_ON})|(?<=\d),(?!\d{{3}}| 20\d\d\b)|,(?= ?(?:{_NEGATION}|{_DEMAND}))"
    r"| [-–—|]+ |—|(?<!thing)(?<!all) but | (?:because|so|while|whereas) |但是?|而且|并且"
    rf"|(?: and | or (?!more|less|fewer)|[、且并也])"
    rf"(?=(?:[a-z]+ ){{0,3}}?(?:{_NEGATION}|{_DEMAND}|{BOUND.pattern}))"
    r"| and (?=(?:[a-z]+ )?(?:each|every) )"
    rf"| with (?=no |{LIMIT.pattern})| (?=instead of|rather than)"
)
"""A boundary between clauses: ";", " but ", "但是", or the " and " in "be brief and never guess".

A comma is one too, except in a list, a number ("5,000") or a date ("may 5, 2025").
"""
ONLY = compile_cues("only exactly", "只 仅")
"""Wording that excludes all else: "only", "exactly", "仅"."""
_LABEL = re.compile(r"[^:]{1,30}(?=:(?!\d\d|/))|\D{1,30}(?=:)")
"""A short label before a colon: "budget" in "budget: $500", but not "10" in "10:30"."""
_UNDONE = re.compile(rf"\b{_UN}")
"""`_UN` as a whole word: "untested"."""
_BEFORE = compile_cues("before", "之前 以前")
"""Wording that makes a ban a gate: "never merge before review", "审核之前不要合并"."""


@text_cache(maxsize=1 << 14)
def clauses(sentence: str) -> tuple[Clause, ...]:
    """The clauses of a sentence. "Be brief, but never guess" and "要简短，但不要猜测" have two each."""
    parsed: list[Clause] = []
    for part in filter(None, map(str.strip, _BREAK.split(fold(sentence)))):
        clause = _clause(part)
        if parsed and _belong_together(parsed[-1], clause):
            clause = _clause(f"{parsed.pop().text} {part}")
        parsed.append(clause)
    return tuple(parsed)


def _belong_together(first: Clause, second: Clause) -> bool:
    """Whether two neighbouring clauses are really one.

    They are if one is a ban and the other its condition ("unless I agree, never pay"), or if one has no
    content of its own ("pets (not allowed)").
    """
    if first.stance is Stance.LACK or re.match(_EXCEPTION, first.text):
        return second.stance is Stance.BAN
    if re.match(_EXCEPTION, second.text):
        return first.stance is Stance.BAN
    bare = [clause for clause in (first, second) if not (clause.terms or clause.quantities)]
    return bool(bare) and not (first.marked and second.marked) and first.text not in ("no", "ok", "okay")


def _clause(text: str) -> Clause:
    """Parses the folded text of one clause. "never over $500" gives a DEMAND for at most 500 dollars."""
    marks = [mark for mark in _MARK.finditer(text) if mark.lastgroup != "neutral"]
    stance = _stance(marks, text)
    quantities, rest = split_quantities(text)
    quantities = [each for each in quantities if each.value or "zero" not in text]
    if stance is Stance.BAN and not quantities and _BEFORE.search(text):
        stance = Stance.GATE
    if stance is Stance.GATE:
        quantities = [quantity._replace(bound=0) for quantity in quantities]
    elif stance in (Stance.BAN, Stance.LACK) and any(quantity.bound for quantity in quantities):
        stance = Stance.DEMAND  # "never over 500" demands "at most 500"
        quantities = [each._replace(bound=-each.bound) if each.compared else each for each in quantities]
    if not ONLY.search(text):  # elsewhere a lone "one" is only an article
        quantities = [each for each in quantities if each != Quantity(1, compared=True) or "1" in text]
    terms = key_terms(_MARK.sub(" ", BOUND.sub(" ", rest)))
    if re.search(_UNCHANGED, text):
        terms = terms - key_terms("keep") | key_terms("change")
    elif quantities:
        terms -= key_terms("keep")
    focus = terms & key_terms(text[marks[0].end() :]) if marks else terms
    if weight(focus) < _LEAST_FOCUS:
        focus = terms
    label = terms & key_terms(lead[0]) if (lead := _LABEL.match(text)) else frozenset()
    return Clause(text, terms, focus, tuple(quantities), stance, label)


def said_after_mark(text: str) -> str:
    """What follows the first mark: "share it" in "never share it". The whole text if it has no mark."""
    mark = _MARK.search(text)
    return text[mark.end() if mark else 0 :].strip(" .!。")


def _stance(marks: list[re.Match[str]], text: str) -> Stance:
    """The stance that a clause's marks add up to: "never" is a BAN, "never ... unless" a GATE."""
    kinds = [mark.lastgroup for mark in marks]
    denials = [mark for mark in marks if mark.lastgroup == "negation"]
    between = text[denials[0].end() : denials[1].start()].strip() if len(denials) == 2 else None
    # 略去不写 is one ban, said twice.
    is_emphatic = between == "" and denials[1][0][0] == "不" != denials[0][0][0]
    is_double_negative = (between in ("", "be") and not is_emphatic) or (between and denials[1][0] == "non")
    if is_double_negative or ("vital" in kinds and not denials):
        return Stance.DEMAND  # "never skip", "nothing non-refundable"
    if (denials or "permission" in kinds) and _UNDONE.search(text):
        kinds.append("without")  # "never ship it untested"
    if denials:
        return Stance.GATE if "without" in kinds or "exception" in kinds else Stance.BAN
    if "waiver" in kinds:
        return Stance.LEAVE
    if "without" in kinds:
        return Stance.LACK
    if "proviso" in kinds and not BOUND.search(text) and not re.search(r"\d", text):
        return Stance.GATE
    if "demand" in kinds:
        return Stance.DEMAND
    return Stance.LEAVE if "permission" in kinds else Stance.PLAIN
