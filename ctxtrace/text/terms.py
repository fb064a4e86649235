"""Reduces text to key terms: the words that carry its meaning, with inflections and synonyms made equal.

Chinese is cut only at listed words. Elsewhere its terms are characters and pairs of them. The lists are
read at first use, so a command that compares no text does not pay for them.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

from ctxtrace.caching import text_cache
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import HAN, table

_STOP_ENGLISH = """a an the this that these those it its i me my mine we us our you your he she his her
    him they them their there here is are was were be been being am do does did have has had will would
    shall can could may might to of in on at by for from with into onto as about and or but so if then
    than when while whenever where which who whom what how any anything anyone all every everything each
    some something both either also too very just really still again ever even please kindly now up out
    off down per via among across through during within over under s t d ll re ve m don user assistant
    want wants wanted like help let lets thing things way rule rules constraint constraints note
    important remember said says stated requested asked told instructed prefer prefers preference
    circumstances whatsoever strictly absolutely should must need needs not no never always only case
    cases alone instead actually near around one ones following more most less least else etc between against
    own such other specific specifically currently kind sort sure able outright w
    itself themselves ourselves himself herself someone somebody anybody everybody anywhere
    somewhere everywhere wherever whatever whoever whichever whose whether because having stuff"""
_STOP_CHINESE = """用户 帮我 帮忙 我们 你们 他们 所有 任何 全部 一律 一下 一个 一份 一些 这个 那个 这些
    那些 什么 怎么 如何 可以 需要 要求 希望 想要 进行 以及 或者 并且 而且 但是 如果 因为 所以 然后 已经
    时候 注意 记住 约束 规则 事项 情况 绝对 千万 之类 相关 有关 关于 以下 其中 的 地 得 了 着 吗 呢 吧 啊
    呀 哦 我 你 您 他 她 它 是 在 和 与 及 或 都 也 就 还 又 把 被 给 向 对 从 到 为 请 要 想 能 会 这 那
    个 里 中 上 时 有 再 很 每 让 来 去 并 且 将 于 以 等 之 统一 均 各 该 此 其 具体
    这份 这段 这篇 这套 一套 一篇 经过 部分 助手 正在 帮 跟 哪 哪儿 哪里 哪些 谁 一概 一旦"""
_LIGHT_WORDS = """use used using include make made give given provide get go put add take run send sent
    open come talk say tell show contain contact mention discuss offer serve direct directly total overall
    whole entire new existing current available data information detail item time work try create keep
    before after find plan file folder install store reply allow leave suggest support apply ensure follow
    place eat long length size number amount format style friendly task goal objective
    going gone bring taken given appear hold held carry exactly agreed myself yourself
    马上 立即 立刻 遇到 条件 操作 坐 喝 类 下 内 前 后 任务 目标 函数 文件 引入 新增 新 使用 采用 包含
    包括 提供 给出 直接 出现 添加 加入 涉及 提及 提到 联系 内容 信息 数据 现有 整体 执行 运行 用 放 加
    做 含 吃 总 弄 搞 拿 往 几 自己 东西 考虑 范围"""
"""Vague words, which are terms but weigh little."""
_INFLECTION = lazy_pattern(
    r"(?:(?<=...)(?:ings?|(?<!e)ed|(?<![su])s)|(?<=....)ly)$|^un(?=[^di]..+ed$|d[^e].+ed$)"
)
"""An inflection: the "ing" of "booking", the "ly" of "quickly", the "un" of "untested"."""
_DERIVATION = lazy_pattern(r"(?<=....)(?:ation|ate|ment|ion|[ai]bility|[ai]ble|al|er)$")
"""A suffix that makes one word from another: the "ment" of "deployment", the "able" of "refundable"."""
_UNRELATED_WORDS = """apartment formal informal medical personal plane presentation production customer server
    header corner folder number shower counter flower banner"""
_UNRELATED = frozenset(_UNRELATED_WORDS.split())
"""Words that do not mean what their stems do."""
_DOUBLED = lazy_pattern(r"(?<=..)(.)\1$")
"""A doubled last letter: the "pp" of "shipp", which is left of "shipping"."""
LIGHT, _CHARACTER_WEIGHT, _PAIR_WEIGHT = 0.3, 0.4, 0.15
"""The weights of a vague word or a number, a Chinese character, and a pair of them. A word is 1."""
_SHORTEST_STEMMED, _LONGEST_STEM = 3, 7
"""In letters: a shorter word is left as it is, and a longer stem is cut."""
ONE_WORD = 0.9
"""The least weight that counts as a word with a meaning: one English word, or two Chinese characters."""


def _stem(word: str) -> str:
    """A rough stem of an English word: "book" for "booking" and "booked". Other words are unchanged."""
    if len(word) < _SHORTEST_STEMMED or not word.isascii():
        return word
    stem = _INFLECTION.sub("", word[:-3] + "y" if word.endswith(("ies", "ied")) and word[4:] else word)
    if stem in _UNRELATED:
        return stem
    stem = _DERIVATION.sub("", stem).removesuffix("e")
    return _DOUBLED.sub(r"\1", stem[:-2] if stem.endswith("at") and stem[5:] else stem)[:_LONGEST_STEM]


_STOP_WORDS = frozenset(_STOP_ENGLISH.split() + _STOP_CHINESE.split())
_SPACED = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))
"""A table for `bytes.translate` that turns ASCII punctuation into spaces."""
_WORD = lazy_pattern(rf"([{HAN}]+)|([^\W\d_{HAN}]+|\d+)")
"""A run of Chinese characters (group 1), or else of letters or of digits (group 2): "预算", "usd", "500"."""
_LONGEST_CHINESE = 5
"""Characters in a listed word."""


@cache
def _meanings() -> dict[str, str]:
    """The term for each word in synonyms.txt, by its stem: "cost" for "budget" and "预算"."""
    rows = table("synonyms.txt")
    return {_stem(word): _stem(row[0]) for row in rows for word in row if "_" not in word}


@cache
def _phrases() -> dict[str, list[tuple[str, str]]]:
    """The phrases in synonyms.txt with their rows' first words: ("get rid", "delete") under "get"."""
    phrases: dict[str, list[tuple[str, str]]] = {}
    for phrase, head in sorted(
        (word, row[0]) for row in table("synonyms.txt") for word in row if "_" in word
    ):
        phrases.setdefault(phrase.split("_")[0], []).append((phrase.replace("_", " "), head))
    return phrases


@cache
def _chinese_terms() -> frozenset[str]:
    """The Chinese words that give one term, or none, and not their characters."""
    return frozenset(
        word for word in (*_meanings(), *_STOP_WORDS, *_LIGHT_WORDS.split()) if not word.isascii()
    )


@cache
def _chinese_words() -> frozenset[str]:
    """The words at which Chinese is cut. Knowing 地址 keeps its 地 from being dropped as a particle."""
    return _chinese_terms().union(*table("related.txt"))


def _cut_chinese(run: str) -> Iterator[str]:
    """The terms of a run of Chinese characters, taking the longest listed word at each place."""
    words, whole = _chinese_words(), _chinese_terms()
    start, previous = 0, ""
    while start < len(run):
        size = _LONGEST_CHINESE
        while size > 1 and run[start : start + size] not in words:
            size -= 1
        word = run[start : start + size]
        if word not in whole:
            yield from word
            yield from map("".join, pairwise(previous + word))
        elif word not in _STOP_WORDS:
            yield term_of(word)
        start, previous = start + size, "" if word in whole else word[-1]


@text_cache(maxsize=1 << 16)
def _terms_between_spaces(text: str) -> tuple[str, ...]:
    """The terms of a text that has no spaces. "花生预算" gives "花", "生", "花生" and "cost"."""
    terms: list[str] = []
    for chinese, word in _WORD.findall(text):
        if chinese:
            terms += _cut_chinese(chinese)
        elif word not in _STOP_WORDS:
            terms.append(term_of(word))
    return tuple(terms)


def term_of(word: str) -> str:
    """The term for one English word or one listed Chinese word: "cost" for "prices" and "预算"."""
    stem = _stem(word)
    return _meanings().get(stem, stem)


def key_terms(folded: str) -> frozenset[str]:
    """The key terms of folded text. "the hotel prices" and "酒店价格" both give "hotel" and "cost"."""
    text = folded.encode(errors="replace").translate(_SPACED).decode()
    words = set(text.split())
    if firsts := words & _phrases().keys():
        text = f" {text} "
        for phrase, head in (pair for first in sorted(firsts) for pair in _phrases()[first]):
            text = text.replace(f" {phrase} ", f" {head} ").replace(f" {phrase}s ", f" {head} ")
        words = set(text.split())
    return frozenset().union(*map(_terms_between_spaces, words))


def terms_in_order(folded: str) -> list[str]:
    """The key terms of folded text in order, without pairs: "酒店花生" gives "hotel", "花" and "生"."""
    terms = (term for word in folded.split() for term in _terms_between_spaces(word))
    return [term for term in terms if len(term) == 1 or _weight(term) != _PAIR_WEIGHT]


@cache
def _light_terms() -> frozenset[str]:
    return frozenset(term_of(word) for word in _LIGHT_WORDS.split() if word not in _STOP_WORDS)


@cache
def _everyday_terms() -> frozenset[str]:
    return frozenset(_meanings().values())


def weight(terms: Iterable[str]) -> float:
    """How much meaning terms carry: 1 for a word such as "hotel", and less for a vague one such as "use"."""
    return round(sum(map(_weight, terms)), 6)


def is_rare(term: str) -> bool:
    """Whether a term is a word or a pair of characters that is neither vague nor in the synonym list."""
    return _weight(term) in (1, _PAIR_WEIGHT) and len(term) > 1 and term not in _everyday_terms()


@text_cache(maxsize=1 << 16)
def _weight(term: str) -> float:
    """The weight of one term."""
    if term in _light_terms() or term.isdigit():
        return LIGHT
    if HAN[0] <= term[0] <= HAN[-1]:
        return _CHARACTER_WEIGHT if len(term) == 1 else _PAIR_WEIGHT
    return 1
