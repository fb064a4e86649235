"""One name put in another's place, which leaves nearly every word standing and changes the point."""

import re
from collections.abc import Sequence

from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.lexical.clauses import Clause, said_after_mark
from ctxtrace.matcher.match import folded
from ctxtrace.text.folding import HAN, cues
from ctxtrace.text.terms import weight

_ALTERNATIVES = [
    tuple(cues(*spellings.split("; ")) for spellings in group)
    for group in (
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
    )
]
_NAMED = re.compile(rf"(\b[A-Za-z]{{2,}} |[{HAN}] ?)#?([A-Z][a-z]+\b|(?:[A-Z]+-?)?\d{{2,}}(?![\d,.]\d))")
_TOKEN = re.compile(r"[a-z\d']+|[^\W_]")
_BEFORE_A_VERB = re.compile(
    cues("never not don't must always only should be", "不要 不得 不能 禁止 必须 别") + "$"
)


def swapped(statement: str, sentence: str, *, numbers: bool, clause: str = "") -> bool:
    """The sentence lacks a name that the statement has, and has another of its kind instead.

    Only names that cannot be synonyms count: a known alternative, which must be in the `clause` if one is
    given, or a proper noun or an id after the same word. With `numbers` false, figures are left to be
    compared as quantities.
    """
    old, new = folded(statement), folded(sentence)
    for group in _ALTERNATIVES:
        had = _named(group, old)
        if had and had.isdisjoint(_named(group, new)) and _named(group, clause or new):
            return True
    others = {lead.lower() for lead, name in _NAMED.findall(sentence) if name.lower() not in old}
    return any(
        lead.lower() in others and name.lower() not in new and (numbers or not name.isdigit())
        for lead, name in _NAMED.findall(statement)
    )


@scoped_cache(maxsize=1 << 12)
def _named(group: tuple[str, ...], text: str) -> set[str]:
    return {name for name in group if re.search(name, text)}


def copied_but_for_a_noun(old: Clause, new: Clause) -> bool:
    """Two clauses are the same but for one thing that each names.

    Whoever rewords a rule changes more than that. The verb is let off, since it has too many synonyms.
    """
    if min(weight(old.terms - new.terms), weight(new.terms - old.terms)) < 0.5:
        return False
    mine, theirs = _TOKEN.findall(old.text), _TOKEN.findall(new.text)
    start = _in_common(mine, theirs)
    end = _in_common(mine[start:][::-1], theirs[start:][::-1])
    joint, longest = (" ", 3) if old.text.isascii() else ("", 4)
    if said_after_mark(changed := joint.join(mine[start : len(mine) - end])) != changed:
        return False  # the order itself was put another way
    is_short = max(len(mine), len(theirs)) - start - end <= longest
    return is_short and start > 0 and start + end >= 3 and not _BEFORE_A_VERB.search(joint.join(mine[:start]))


def _in_common(mine: Sequence[str], theirs: Sequence[str]) -> int:
    """How many words they start with alike."""
    same = [one == other for one, other in zip(mine, theirs, strict=False)]
    return [*same, False].index(False)
