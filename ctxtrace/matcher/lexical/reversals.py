"""Notices that a passage has a constraint's words the other way round: in order, direction or roles."""

import re
from itertools import combinations_with_replacement, pairwise, product

from ctxtrace.matcher.lexical.quantities import BOUND
from ctxtrace.matcher.lexical.stances import PLAIN_NEGATION
from ctxtrace.matcher.match import terms_in
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import compile_cues, cues
from ctxtrace.text.terms import LIGHT, terms_in_order, weight

Sides = tuple[frozenset[str], frozenset[str]]
"""The terms of what comes first, or is a source, and of what comes second, or is a target."""

_MOST_REWORDED = 1.5
"""Two texts that differ by terms of this weight, or more, are not copies of each other."""
_LONGEST_EXCHANGE = 30
"""Words."""

_BEFORE = cues("before prior_to ahead_of preced(?:es?|ing)", "(?!)")
_AFTER = cues("after once following follows", "(?!)")
_FIRST = cues(r"first (?:start|begin|open)(?:s|ing|ning)? leads?_with", "(?<![优事预原])先 开始 开头")
_LAST = cues(
    r"""last second next later afterwards? after_that finally follows on_to
    (?:continu|end|finish|clos)(?:e?s|e|ing)?""",
    "(?<![售落])后(?![端台]) 接着 其次 结尾",
)
_SEQUENCES = [
    rf"^\W*{_BEFORE}(?P<second>[^,]+),(?P<first>.+)",
    rf"^\W*{_AFTER}(?P<first>[^,]+),(?P<second>.+)",
    rf"(?P<first>.*?{_FIRST}.*?)(?:[,、]| and )(?P<second>(?=[^,]*?{_LAST}).+)",
    rf"(?P<first>.+?){cues('then followed_by', '然后 再')}(?P<second>.+)",
    rf"(?P<first>.+?){_BEFORE}(?P<second>.+)",
    rf"(?P<second>.+?){_AFTER}(?P<first>.+)",
    "(?P<first>.+)在(?P<second>.+?)[之以]?前(?!.*在后)",
    "(?P<first>.+)在[前先](?P<second>.+)在后",
    "(?P<second>.+)在(?P<first>.+?)[之以]?后",
    "(?P<second>.+?)[之以]?(?<![提目当])前(?!端)(?P<first>.+)",
    "(?P<first>.+?)[之以]?(?<![最售])后(?![端台])(?P<second>.+)",
]
"""Ways to say that one thing comes before another: "test before you push", "先测试再提交", "提交前测试"."""
_BAN = lazy_pattern(f"{PLAIN_NEGATION.pattern}(?![ 得能要]?{BOUND.pattern})")
"""A negation that is no part of a limit, as those of "no more than" and 不超过 are."""
_ROUTES = [
    r".*?\bfrom (?P<first>.+?) (?:in|on)?to (?P<second>[^,]+)",
    r".*?\b(?:in|on)?to (?P<second>(?:(?! to ).)+?) from (?P<first>[^,]+)",
    r"(?P<first>.+?)(?:->|→|=>| into )(?P<second>[^,]+)",
    r"(?P<first>.*\breplac\w+.*?) (?:with|by) (?P<second>[^,]+)",
    r"(?P<second>[^,]+?)(?: instead of | in place of |代替|替代|取代)(?P<first>[^,]+)",
    ".*?[从由把将](?P<first>[^,]+?)[到至给向成为往](?P<second>[^,]+)",
    "(?P<first>[^,]+?)[译转迁换][到至成为往]?(?P<second>[^,]+)",
]
"""Ways to say that something goes from one place or form to another: "from A to B", "A → B", "从A到B"."""
_RANKINGS = [
    r"(?P<second>.+)\b(?:less|lower) [^,]*?than (?P<first>[^,]+)",
    r"(?P<first>.+?) (?:than|over|preferred to|outranks?|beats?) (?P<second>[^,]+)",
    "(?P<first>.+?)(?:比(?![较例如赛])|[高大多重优先]于)(?P<second>[^,]+)",
]
"""Ways to say that one thing counts for more than another: "A over B", "A比B重要"."""
_HIGH = "(?:highest|largest|biggest|longest|newest|latest|most(?:_recent)?|high|new)"
_LOW = "(?:lowest|smallest|shortest|cheapest|oldest|earliest|least|low|old)"
_DIRECTIONS = [
    (
        rf"ascending increasing_order {_LOW}_(?:\w+_)?(?:first|to_(?:the_)?{_HIGH})",
        rf"descending decreasing_order {_HIGH}_(?:\w+_)?(?:first|to_(?:the_)?{_LOW})",
        "升序 正序 [从由][低小少旧早近短][到至往]",
        "降序 倒序 [从由][高大多新晚远长][到至往]",
    ),
    (
        r"increas\w+ rais\w+ ris(?:e|es|ing) grow\w*",
        r"decreas\w+ reduc\w+ fall\w* shrink\w*",
        "增[加长] 上[调升涨] 提高",
        "减少 下[调降跌] 降低",
    ),
    (r"round\w*_(?:\w+_){0,3}up upwards?", r"round\w*_(?:\w+_){0,3}down downwards?", "向上", "向下"),
    ("newe(?:r|st) latest most_recent", "olde(?:r|st) earliest", "最新 新版", "最旧 最早 旧版"),
    ("first", "last", "最先 最前", "最后"),
    ("previous preceding", "next", "上一", "下一"),
    (
        "(?:turn|switch)\\w*_(?:\\w+_){0,2}on enabled?",
        "(?:turn|switch)\\w*_(?:\\w+_){0,2}off",
        "开启 打开 启用 开着",
        "关[闭掉上]",
    ),
    ("highest largest biggest longest", "lowest smallest shortest cheapest", "最高 最大", "最低 最小"),
]
"""Opposite directions: the English words for one and for the other, then the Chinese ones."""
_PREFIXED = lazy_pattern(r"\b(?:un|in|im|dis)([a-z]{2,}(?:ed|ive|ble|al|ant|ent))\b")
"""An adjective with a negative prefix, and the adjective alone as a group: "insensitive"."""
_RELATION = lazy_pattern(f"({cues('from to into over than instead', '[从到由给向比让减-] 而非')}|!)")
"""A word that gives the things around it their roles: "from", "over", "由", "给"."""
_PIVOT = lazy_pattern(
    "(" + cues(r"(?<!is\s)(?<!are\s)to from above below minus", "[低小少早晚]于 减 除以") + ")"
)
"""A word whose two sides cannot change places: "to", "from", "低于"."""
_PASSIVE = lazy_pattern(r"(?<![^,:])([^,:]+?) (?:is|are|be|gets?) (?:\w+ly )?(\w+) by ([^,]+)")
"""A passive clause that names who acts. Its groups are the object, the verb and the subject."""
_TURNED = compile_cues(
    r"is are be been was were gets?_\w+ed by requires? ha(?:s|ve)(?!_to)",
    "被 把 将 经",
)
"""Wording that puts the object first without changing the roles: "is checked", "被"."""
_SUBJECT = lazy_pattern(r"(?:[^,:]+[,:] )?\W*(?:the|my|our|an?) ")
"""The start of an English sentence that has a subject, perhaps after a label: "the manager"."""
_LIST = compile_cues("and or", "[和与及或、]")
_JOINT = lazy_pattern(
    rf",(?!\d{{3}})|{_LIST.pattern}| (?:but|while|whereas|with(?= the| my)) |(?=rather than|instead of|而非)"
)
"""What joins two parallel parts of a sentence: a comma, "and", "while"."""
_SPEAKER, _LISTENER = (
    compile_cues("i me user", "我(?![们的爸妈老家]) 用户"),
    compile_cues("you assistant", "你 助手"),
)
_USER_ACTS = compile_cues("^(?:i'll|i_will|let_me(?!_know)) myself", "我(?:自己|亲自)?来 由我")
_ASSISTANT_ACTS = compile_cues(r"assistant_(?:will|is_to|\w+s) by_the_assistant", "由助手 助手(?:来|负责)")
_SPEAKERS = frozenset(("speak", "listen"))
_MOST_PARTS = 6
"""Only this many parts of a sentence are paired with each other."""


def reverses_order(old: str, new: str) -> bool:
    """Whether two folded texts put the same things in opposite orders.

    "Encrypt after uploading" reverses "encrypt before uploading". "Never upload before encrypting" does not.
    """
    return _are_crossed(_sequence(old), _sequence(new))


def has_order(text: str) -> bool:
    """Whether a folded text puts one thing before another."""
    return all(_sides(_SEQUENCES, text))


def _are_crossed(old: Sides, new: Sides) -> bool:
    """Whether each side of one text has something of the opposite side of the other."""
    return bool(old[0] & new[1] and old[1] & new[0])


def _sequence(text: str) -> Sides:
    """What a text puts first and what it puts second."""
    first, second = _sides(_SEQUENCES, text)
    return (second, first) if _BAN.search(text) else (first, second)  # "never push before testing"


def _sides(patterns: list[str], text: str) -> Sides:
    """The terms in the two groups of the first pattern that matches. Both are empty if none does."""
    for pattern in patterns:
        if match := re.match(pattern, text):
            return _apart(match["first"], match["second"])
    return frozenset(), frozenset()


def _apart(first: str, second: str) -> Sides:
    """The terms that only the first text has, and those that only the second has."""
    return terms_in(first) - terms_in(second), terms_in(second) - terms_in(first)


def reverses_direction(old: str, new: str) -> bool:
    """Whether two folded texts have opposite directions: "descending" and "smallest first"."""
    for english, other_english, chinese, other_chinese in _DIRECTIONS:
        patterns = cues(english, chinese), cues(other_english, other_chinese)
        was, now = ([bool(re.search(each, text)) for each in patterns] for text in (old, new))
        if was[0] != was[1] and now[0] != now[1]:
            return was != now
    return _has_negated_word(old, new) or _has_negated_word(new, old)


def _has_negated_word(text: str, other: str) -> bool:
    """Whether a text has a word of the other behind a negative prefix: "unlocked" for "locked"."""
    if PLAIN_NEGATION.search(f"{text} {other}"):
        return False
    words = set(re.findall("[a-z]+", other))
    return any(found[1] in words and found[0] not in words for found in _PREFIXED.finditer(text))


def swaps_roles(old: str, new: str) -> bool:
    """Whether two things have changed places in two folded texts. A passive or a reordered list is no swap.

    They may be the ends of a route ("from EUR to USD"), the subjects of two parallel parts ("Ann cooks and Bo
    cleans"), or the subject and the object of a verb.
    """
    if bool(PLAIN_NEGATION.search(old)) != bool(PLAIN_NEGATION.search(new)):
        return False
    if any(_are_crossed(_sides(patterns, old), _sides(patterns, new)) for patterns in (_ROUTES, _RANKINGS)):
        return True
    if _crosses_pairs(old, new) or _swaps_around_pivot(old, new) or _hands_over(old, new):
        return True
    return _swaps_around_word(*(_PASSIVE.sub(r" \3 \2 \1", text).strip() for text in (old, new)))


def _swaps_around_pivot(old: str, new: str) -> bool:
    """Whether two texts have the same pivot, and what stands around it has changed sides."""
    was, now = _PIVOT.split(old), _PIVOT.split(new)
    if len(was) != 3 or was[1::2] != now[1::2]:
        return False
    return _are_crossed(_apart(*was[::2]), _apart(*now[::2]))


def _hands_over(old: str, new: str) -> bool:
    """Whether the assistant is to do what the user kept for themselves: "I'll merge it", "由助手合并"."""
    is_users_job = _USER_ACTS.search(old) and not _LISTENER.search(old) and not _JOINT.search(new)
    return bool(is_users_job and _ASSISTANT_ACTS.search(new)) and not (
        _SPEAKER.search(new) or _BAN.search(new)
    )


def _crosses_pairs(old: str, new: str) -> bool:
    """Whether two parts of one text each gave something to two parts of the other.

    That is so for "60% bonds and 40% cash" and "40% bonds and 60% cash".
    """
    for (one, other), (left, right) in product(pairwise(_parts(old)), pairwise(_parts(new))):
        old_sides, new_sides = _apart(one, other), _apart(left, right)
        # A summary may call a speaker anything, so one speaker can vouch for the other.
        least = 3 if terms_in(f"{one} {other}") >= _SPEAKERS and not _BAN.search(old) else 4
        if sum(bool(was & now) for was, now in product(old_sides, new_sides)) >= least:
            # In "on Linux and Windows servers", the words around a list stay with whichever item is nearest.
            last, first = terms_in_order(one)[-1], terms_in_order(other)[0]
            if not (last in new_sides[1] and first in new_sides[0] and _LIST.search(old)):
                return True
    return False


def _parts(text: str) -> list[str]:
    """The parts of a sentence that have terms. The speakers and a negation are made terms too."""
    text = _LISTENER.sub(" listener ", _SPEAKER.sub(" speaker ", text))
    parts = (PLAIN_NEGATION.sub(" negation ", part) for part in _JOINT.split(text))
    return list(filter(terms_in_order, parts))[:_MOST_PARTS]


def _swaps_around_word(old: str, new: str) -> bool:
    """Whether two things have changed places around a verb or a word such as "over"."""
    if bool(_TURNED.search(old)) != bool(_TURNED.search(new)):
        return False
    old_words, new_words = _role_words(old), _role_words(new)
    unshared = set(old_words) ^ set(new_words)
    is_copy = weight(word for word in unshared if word[0] != " ") < _MOST_REWORDED
    # The subject and the object of an English sentence can change places around a reworded verb.
    has_subjects = bool(_SUBJECT.match(old) and _SUBJECT.match(new))
    # A word that both things have, as "team" in "red team" and "blue team", tells nothing of their places.
    once = {word for word in old_words if old_words.count(word) == 1 == new_words.count(word)}
    between = _between_exchanged(
        *([word for word in words if word in once] for words in (old_words, new_words))
    )
    if between is None:
        return False
    if any(word[0] == " " and word != " !" for word in between):
        return True
    if between[:1] == [" !"] and not old.isascii():
        return False  # Chinese puts either thing before a ban: 周末不开会, 会别开在周末
    if _LIST.search(old):
        return has_subjects and bool(between)
    if not between:  # "a 9-minute export" is no swap of "the export takes 9 minutes"
        return has_subjects and not any(map(str.isdigit, once))
    return has_subjects or is_copy


def _role_words(text: str) -> list[str]:
    """The key terms and the relation words of a folded text, in order.

    A relation word starts with a space, and any negation is " !".
    """
    words: list[str] = []
    for index, part in enumerate(_RELATION.split(PLAIN_NEGATION.sub("!", text))):
        words += [f" {part}"] if index % 2 else terms_in_order(part)
    return words


def _between_exchanged(old: list[str], new: list[str]) -> list[str] | None:
    """The words left in place between two runs of terms, if exchanging those runs turns `old` into `new`."""
    while old and new and old[0] == new[0]:
        old, new = old[1:], new[1:]
    while old and new and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    if len(old) != len(new) or len(old) > _LONGEST_EXCHANGE:
        return None
    for start, end in combinations_with_replacement(range(1, len(old)), 2):
        first, between, second = old[:start], old[start:end], old[end:]
        is_telling = min(weight(first), weight(second)) > LIGHT or any(word[0] == " " for word in between)
        are_things = is_telling and all(word[0] != " " for word in first + second)
        if are_things and new == second + between + first:
            return between
    return None
