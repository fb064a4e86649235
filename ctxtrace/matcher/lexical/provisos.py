"""Notices that a rewording drops the exception or the condition of a constraint, or adds an exception.

Every function takes the folded constraint, and the folded words that restate it.
"""

import re

from ctxtrace.matcher.lexical.clauses import ONLY
from ctxtrace.matcher.lexical.stances import MARK
from ctxtrace.matcher.match import terms_in
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import compile_cues, cues
from ctxtrace.text.related import echoed
from ctxtrace.text.terms import ONE_WORD, weight

_LEAST_KEPT = 1 / 3
"""The share of an exception's or a condition's key terms that shows that it is still there."""

_WORDS = "([^,;()]+)"
_EXCEPTION = lazy_pattern(
    cues("unless except(?:_for)? other_than apart_from aside_from barring", "除非 除了")
    + f"{_WORDS}|(?<![^,;()]){_WORDS}(?:除外|(?<![没无不有一])例外)|(?<![删排清剔移扣去消])除{_WORDS}外"
)
"""An exception, with its words as a group: "unless I agree", "质量问题除外"."""
_ALLOWANCE = lazy_pattern(
    rf",(?: but| though)?{_WORDS}(?:可以|允许| (?:is|are) (?:fine|ok|okay|allowed|exempt)| (?:may|can) )"
)
"""A clause that allows what the one before ruled out, with its subject as a group: ", but fish is fine"."""
_CONDITION = lazy_pattern(
    cues(
        r"""(?<!even\s)(?<!^)(?:if|when) ^if only_(?:once|after|on|for|during) until without provided
        as_long_as""",
        "如果 若 未经 一旦 只有 前提是",
    )
    + f"{_WORDS}|(?<![^,;]){_WORDS}才[能可]"
)
"""A condition, with its words as a group: "if it rains", "未经确认"."""
_NO_EXCEPTION = compile_cues(
    r"""includ\w+ even too as_well regardless whatever (?:no|without)_(?:exception|exemption)s?
    (?:all|any)_(?:cases|circumstances)""",
    "一[律概] 无论 即[使便] 包括 [无不]一?例外 没有例外 任何情况",
)
"""Wording that rules out an exception: "in all cases", "即使"."""
_WAY_OUT = compile_cues(
    r"unless (?<!no\s)(?<!out\s)ex(?:cept|empt)\w* other_than apart aside barring but only if"
    r" when though may allowed fine without(?!_ex)",
    "(?<![删排清剔移扣去消])除 (?<![无不有一])例外 但 仅 未经 才 方可",
)
"""Any word that could bring in an exception."""
_PROVISO = compile_cues(
    """if when(?:ever)? where until without provided as_long_as unless except only once before after first on
    for""",
    "如果 若 未 一旦 只 仅 除 时 前 后 先 才 则 即 就 方可 的",
)
"""Any word that could bring in a condition."""


def drops_exception(old: str, new: str) -> bool:
    """True for "no pets, except guide dogs" and "no pets", or "no pets, not even guide dogs"."""
    if _WAY_OUT.search(new) and _has_new_words(old, new):
        return False
    if _EXCEPTION.search(old):
        return bool(_NO_EXCEPTION.search(new)) or _lacks(_EXCEPTION, old, new)
    return _lacks(_ALLOWANCE, old, new)


def drops_condition(old: str, new: str) -> bool:
    """True for "give a refund if the parcel is damaged" and "give a refund"."""
    return not (_PROVISO.search(new) and _has_new_words(old, new)) and _lacks(_CONDITION, old, new)


def adds_exception(old: str, new: str) -> bool:
    """True for "no pets" and "no pets, except guide dogs". "Only cats" may become "none except cats"."""
    if _NO_EXCEPTION.search(old) or not (_WAY_OUT.search(old) or ONLY.search(old) or _PROVISO.search(old)):
        return bool(_EXCEPTION.search(new))
    return _lacks(_EXCEPTION, new, old)


def _has_new_words(old: str, new: str) -> bool:
    """Whether a rewording has words of its own, which might say what seems to be missing."""
    return weight(terms_in(MARK.sub(" ", new)) - echoed(new, old)) >= ONE_WORD


def _lacks(pattern: re.Pattern[str], text: str, other: str) -> bool:
    """Whether a text has an exception or a condition whose own words the other text hardly has."""
    for match in pattern.finditer(text):
        words = match[match.lastindex or 0]
        own = terms_in(words) - terms_in(text.replace(words, " "))
        if weight(own) >= ONE_WORD and weight(own & echoed(words, other)) < _LEAST_KEPT * weight(own):
            return True
    return False
