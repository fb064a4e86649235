"""Notices that one name was replaced by another, which keeps nearly every word and changes the meaning."""

import re

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.lexical.clauses import Clause, said_after_mark
from ctxtrace.matcher.match import folded
from ctxtrace.text.folding import HAN, cues
from ctxtrace.text.terms import weight

_SPELLINGS = [
    (
        "prod production live; 生产 线上 正式",
        "staging; 预发",
        "test sandbox; 测试 沙箱",
        "dev development; 开发",
    ),
    ("main master trunk; 主分支 主干", "dev develop; 开发分支", "release; 发布分支", "feature; 功能分支"),
    (
        "english; 英文 英语",
        "chinese mandarin; 中文 汉语",
        "spanish; 西班牙语 西语",
        "french; 法语 法文",
        "german; 德语 德文",
        "japanese; 日语 日文",
    ),
    (
        "(?:per|a|each)_(?:day|night) (?<=/)(?:day|night) daily nightly; 每[天日晚] (?<=/)[天日晚]",
        "(?:per|a|each)_week (?<=/)(?:week|wk) weekly; 每周 (?<=/)周",
        "(?:per|a|each)_month (?<=/)(?:month|mo) monthly; 每个?月 (?<=/)月",
        "(?:per|a|each)_year (?<=/)(?:year|yr) yearly annual(?:ly)?; 每年 (?<=/)年",
    ),
    ("internal; 内部", "external; 外部"),
    ("domestic; 国内", "international; 国际 国外"),
]
"""Groups of names that exclude each other, such as "prod" and "staging". A name is "English; Chinese"."""
_ALTERNATIVES = [tuple(cues(*name.split("; ")) for name in group) for group in _SPELLINGS]
"""The same groups, with a pattern for each name."""
_NAMED = re.compile(rf"(\b[A-Za-z]{{2,}} |[{HAN}] ?)#?([A-Z][a-z]+\b|(?:[A-Z]+-?)?\d{{2,}}(?![\d,.]\d))")
"""A proper noun or an id, with the word before it: "to Kyoto", "ticket AB-12", "订单 4521"."""
_TOKEN = re.compile(r"[a-z\d']+|[^\W_]")
"""An English word or a number, or else one letter of another script: "don't", "500", "猫"."""
_BEFORE_A_VERB = re.compile(
    cues("never not don't must always only should be", "不要 不得 不能 禁止 必须 别") + "$"
)
"""The end of a text after which a verb is expected: "you must", "不要"."""

_LEAST_CHANGE = 0.5
"""The weight of terms that each clause must have, and the other lack, for a noun to have changed."""
_LEAST_UNCHANGED = 3
"""How many tokens two clauses must share around the change to count as copies."""
_NOUN_WORDS, _NOUN_CHARACTERS = 3, 4
"""The longest change that counts as one noun: in English words, and in Chinese characters."""


def swapped(statement: str, sentence: str, *, numbers: bool, clause: str = "") -> bool:
    """Whether the sentence lacks a name that the statement has, and has another of its kind instead.

    "Fly to Osaka" swaps a name of "Fly to Kyoto", and "用英文回答" one of "用中文回答". Only names that
    cannot be synonyms count: a known alternative, which must be in the `clause` if one is given, or a proper
    noun or an id after the same word. With `numbers` false, figures are left to be compared as quantities.
    """
    old, new = folded(statement), folded(sentence)
    for group in _ALTERNATIVES:
        old_names = _names_in(group, old)
        if old_names and old_names.isdisjoint(_names_in(group, new)) and _names_in(group, clause or new):
            return True
    new_leads = {lead.lower() for lead, name in _NAMED.findall(sentence) if name.lower() not in old}
    gone = ((lead, name) for lead, name in _NAMED.findall(statement) if name.lower() not in new)
    return any(lead.lower() in new_leads and (numbers or not name.isdigit()) for lead, name in gone)


@scoped_cache(maxsize=1 << 12)
def _names_in(group: tuple[str, ...], text: str) -> set[str]:
    """The patterns of a group of alternatives that match the text."""
    return {name for name in group if re.search(name, text)}


def copied_but_for_a_noun(old: Clause, new: Clause) -> bool:
    """Whether two clauses are the same except for one noun: "never feed the cat", "never feed the dog".

    A real rewording changes more than that. A changed verb does not count, since verbs have many synonyms.
    """
    if min(weight(old.terms - new.terms), weight(new.terms - old.terms)) < _LEAST_CHANGE:
        return False
    old_words, new_words = _TOKEN.findall(old.text), _TOKEN.findall(new.text)
    start = _common_prefix_length(old_words, new_words)
    end = _common_prefix_length(old_words[start:][::-1], new_words[start:][::-1])
    separator, longest = (" ", _NOUN_WORDS) if old.text.isascii() else ("", _NOUN_CHARACTERS)
    changed = separator.join(old_words[start : len(old_words) - end])
    if said_after_mark(changed) != changed:
        return False  # the order itself was put another way
    is_short = max(len(old_words), len(new_words)) - start - end <= longest
    is_verb = start == 0 or _BEFORE_A_VERB.search(separator.join(old_words[:start]))
    return is_short and start + end >= _LEAST_UNCHANGED and not is_verb


def _common_prefix_length(old_words: list[str], new_words: list[str]) -> int:
    """How many words the two lists share at their start."""
    same = [one == other for one, other in zip(old_words, new_words, strict=False)]
    return [*same, False].index(False)
