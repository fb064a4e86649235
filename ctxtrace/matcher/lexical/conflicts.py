"""Instructions filed by subject, so that those which cannot both be obeyed meet without a search."""

import re
from typing import NamedTuple

from ctxtrace.caching import scoped_cache, text_cache
from ctxtrace.matcher.intent import LONGEST_CONSTRAINT, binds
from ctxtrace.matcher.lexical.clauses import Clause, Stance, clauses
from ctxtrace.matcher.lexical.quantities import CURRENCIES, Quantity
from ctxtrace.matcher.match import terms_in
from ctxtrace.text.folding import cues, fold
from ctxtrace.text.sentences import own_words, sentences

_CASE = re.compile(
    cues(
        "if when(?:ever)? unless otherwise else except for during while mode only_in in_case",
        "如果 若 否则 除[了非] 对于 模式 场景 情况 时(?![间长])",
    )
)
_OTHERWISE = re.compile(cues("otherwise else (?:that|this|these|those)_cases? them it there", "否则 此时"))
_MAY_BIND = re.compile(
    r"\b(?:no|never|must|always|only|avoid|shall|sure|ensure|at [lm]|max|min|cap|limit|forbid|prohibit|requir"
    r"|under|within|up to)|n't|nnot|[不禁勿别必只仅限最至内避]|始终|一[律定]"
)
"""A quick look that spares most sentences from being parsed."""
_HEADING = re.compile(r"(?:#+ |\*\*|【).{1,80}|.{1,80}[:：]")
_IMPERATIVE = re.compile(
    r"(?:(?:the )?user (?:wants|prefers|likes) |prefers |please |请|用户(?:希望|喜欢|偏好))"
    r"|(?:use|include|add|write|answer|reply|respond|format|keep|give|offer|show|cite|mention|end|start) "
    r"|使用|用|回[答复]"
)
_EMPTY = terms_in(
    """use include add give provide offer write reply keep long length make format contain like issue allow
    amount 使用 用 包含 加 带 提供 给出 附 时 喜 欢 偏 好 长 度 内 出现 内容 量 尽"""
)
_COST, _REPLY = terms_in("cost"), terms_in("reply")


class Instruction(NamedTuple):
    subject: frozenset[str]
    position: bool | Quantity
    """Whether it bans its subject, or else the figure that it sets."""
    sentence: str


def clash(one: Instruction, other: Instruction) -> bool:
    old, new = one.position, other.position
    if one.sentence == other.sentence:
        return False
    if isinstance(old, bool) or isinstance(new, bool):
        return old != new
    if old.bound == new.bound:
        return not old.equals(new)
    low, high = sorted((old, new), key=lambda figure: -figure.bound)
    return low.value * low.size > high.value * high.size


@scoped_cache(maxsize=1 << 8)
def instructions_in(text: str) -> list[Instruction]:
    """A heading is a part of the subject if it names a case, or the instruction names nothing."""
    found: list[Instruction] = []
    heading = ""
    for sentence in sentences(own_words(text, typed=False)):
        if _HEADING.fullmatch(sentence) and not binds(sentence):
            heading = fold(sentence)
        elif len(sentence) <= LONGEST_CONSTRAINT:
            for each in _instructions(sentence):
                names_nothing = all("#" in term for term in each.subject) and not _REPLY & terms_in(sentence)
                case = terms_in(heading) if names_nothing or _CASE.search(heading) else frozenset()
                found.append(each._replace(subject=each.subject | case))
    return found


@text_cache(maxsize=1 << 14)
def _instructions(sentence: str) -> list[Instruction]:
    text = fold(sentence)
    is_order = _IMPERATIVE.match(text) or (_MAY_BIND.search(text) and binds(sentence))
    if not is_order or _OTHERWISE.search(text):
        return []
    parts = clauses(sentence)
    stated = [part for part in parts if part.marked or (part is parts[0] and _IMPERATIVE.match(text))]
    # What leads up to a rule, and any condition after it, narrows its subject.
    lead = parts[: parts.index(stated[0])] if stated else ()
    scope = frozenset().union(*(part.terms for part in parts if part in lead or _CASE.match(part.text)))
    return [found for part in stated if (found := _instruction(part, scope, sentence))]


def _instruction(clause: Clause, scope: frozenset[str], sentence: str) -> Instruction | None:
    # Pairs of Chinese characters would make word order count.
    subject = frozenset(term for term in (clause.terms | scope) - _EMPTY if term.isascii() or len(term) == 1)
    if clause.stance not in (Stance.PLAIN, Stance.DEMAND, Stance.BAN) or clause.quantities[1:]:
        return None
    if not clause.quantities:
        return Instruction(subject, clause.stance is Stance.BAN, sentence) if subject else None
    (figure,) = clause.quantities
    if clause.stance is Stance.BAN or not (subject or figure.unit):
        return None
    if figure.unit in CURRENCIES:
        subject -= _COST
    return Instruction(subject | {f"#{figure.unit}"}, figure, sentence)
