"""Cuts a folded sentence into main clauses, and tells an English imperative from a statement.

There is no parser. An imperative is a clause that opens with a verb and has no other finite verb. Function
words are a closed class, so a first word that is none of them and has no inflection is probably a verb.
"""

from collections.abc import Iterator

from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import cues


def english(words: str) -> str:
    """A pattern for any of these whole words, written as for `cues`."""
    return cues(words, "(?!)")


FINITE = english(
    r"""(?:is|are|was|were|has|had|does|did|wo|would|could)(?:n't)? am will seems? looks fails failed works
    [a-z]+'(?:re|m|ve) (?:it|that|there)'s"""
)
"""A verb that needs a subject: "is", "didn't", "seems"."""
_LEAD_IN = cues(
    """and but also please pls just then so oh nah hmm well ok(?:ay)? yes yeah yep plus again actually anyway
    btw no(?=_do(?:n't|_not)) remember(?!_t) you(?=_(?:never|always|only)) let's let_us
    i(?:'d_like|_want|_need)_you_to try_to be_sure_to from_(?:now|here)_on going_forward
    in_(?:the_)?future""",
    "请 另外 还有 对了 记住 注意 而且 并且 但是? 所以 也 都",
)
_OPENING = lazy_pattern(rf"(?:\W|{_LEAD_IN})*")
"""What may stand before the verb of an imperative: "and please ", "let's ", "请"."""
_NO_VERB = english(
    r"""the an? this that these those my our your his her its their i we you he she it they there here all any
    each every\w* some\w* any\w+ no not never always none nothing nobody
    both most one what\w* wh(?:o|en|ere|y|ich|ile)\w*
    how if unless as at by for from in of on to with\w* after before during until once since because like or
    now maybe can may might should must thanks sorry hi hello hey good great still
    \w+(?:[^s]s|[^e]ed|\w{3}ing|[^p]ly)"""
)
_BARE_VERB = lazy_pattern(rf"(?!{_NO_VERB}|{FINITE})[a-z]+(?:-[a-z]+|'t)? \S")
_COMMON_VERB = english(
    """run write make give put get do show tell ask check send post log report print list mark flag tag label
    save store back commit push merge rebase deploy roll abort stop pause wait page alert notify warn escalate
    confirm test open close start end sign take set sort order book buy pay offer suggest recommend provide
    mention call add remove include update explain review read"""
)
_SURE_VERB = lazy_pattern(
    rf"{_COMMON_VERB}|[a-z-]+ (?:the|an?|all|any\w*|each|every\w*|me|us|it|my|our|your|if)\b"
)
"""A common verb, or a word that an object or a condition follows: "anonymise all ...", "halt if ..."."""
_SUBORDINATE = english(
    r"""that(?:'s)? which who where when(?:ever)? if unless until whether because since as while you(?:'\w+)?
    (?:en)?sure"""
)
_STATEMENT = lazy_pattern(rf"(?:(?!{_SUBORDINATE}).)*?(?:^|(?!{_SUBORDINATE})){FINITE}")
"""A main clause with a finite verb, so that its first word is a noun: "test output is empty"."""
_SUBJECT = lazy_pattern(
    r"^(?:the|an?|all|this|that|these|those|my|our|\w+ing)\b"
    r"|(?<!can )(?<!could )\b(?:i|we|they|it|he|she)\b(?! (?:and|but|then)\b|\W*$)"
    rf"|{FINITE}"
)
"""A sign that a clause has a subject, which a verb after "and" or "but" then shares."""
_PAUSE = lazy_pattern(r"[;。()]|:(?= |[^\0-~])|,(?!\d)| [-–—]+ |—| so (?!that|far|much|many)")
_JOIN = lazy_pattern(r" (?:and|but|then) ")


def after_opening(clause: str) -> str:
    """A clause without its lead-in words: "and please be brief" gives "be brief"."""
    opening = _OPENING.match(clause)
    return clause[opening.end() if opening else 0 :]


def parts_of(sentence: str) -> list[str]:
    """The stretches of a sentence between commas, brackets and dashes, without their lead-in words."""
    return list(filter(None, (after_opening(part).strip() for part in _PAUSE.split(sentence))))


def main_clauses(part: str) -> Iterator[str]:
    """A part of a sentence, and then each imperative that is joined to it.

    "fix it but don't push" also gives "don't push". "we queue it but don't push" gives only itself.
    """
    yield part
    for join in _JOIN.finditer(part):
        if not _SUBJECT.search(part[: join.start()]):
            yield after_opening(part[join.end() :])


def is_statement(clause: str) -> bool:
    """Whether a clause has a finite verb of its own, as "only one test is red" has."""
    return bool(_STATEMENT.match(clause))


def may_be_imperative(clause: str) -> bool:
    """Whether a clause may be an imperative: "quarantine new stock", but not "label printing is slow"."""
    return bool(_BARE_VERB.match(clause)) and not is_statement(clause)


def opens_with_verb(clause: str) -> bool:
    """Whether the first word of a possible imperative is surely a verb, as in "label every box"."""
    return bool(_SURE_VERB.match(clause))
