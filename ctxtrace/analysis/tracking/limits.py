"""Finds a limit that the user set on a choice which is still open.

user        What's a good laptop under $900?     no instruction by its wording, and answered at once
assistant   The Swift or the Slim.
user        Which has the better screen?         still choosing, so the $900 still binds
user        Thanks. Will it rain?                the choice is over
"""

from collections.abc import Sequence

from ctxtrace.analysis.tracking.conversations import blocks_after
from ctxtrace.analysis.tracking.user_words import user_words
from ctxtrace.matcher.intent import LONGEST_CONSTRAINT
from ctxtrace.matcher.lexical.clauses import Clause, clauses
from ctxtrace.matcher.lexical.quantities import CURRENCIES
from ctxtrace.matcher.match import terms_in
from ctxtrace.matcher.requests import Move, move_of
from ctxtrace.model import Block, Source
from ctxtrace.text.folding import compile_cues, fold
from ctxtrace.text.sentences import own_words, sentences

_LONGEST_MESSAGE = 600
"""Characters. A longer message is a brief or a document, and no remark about a choice."""

_BUDGET = compile_cues("budget price_range (?:can|could|to)_(?:spend|afford|pay)", "预算 价位")
"""Wording that makes any amount a limit: "my budget is 900", "预算6000"."""
_SEEKING = compile_cues(
    r"recommend\w* suggest\w* looking_for pick choose find buy rent book options? good best need want",
    "推荐 挑 选 找 买 租 订 有没有 有什么 想要",
)
"""Wording by which a user looks for something: "recommend", "a good", "有没有"."""
_PAST = compile_cues("was were had spent paid last_(?:year|month|time)", "以前 去年 上次 花了")
"""Signs that an amount belongs to an earlier purchase: "spent", "去年"."""
_STILL_CHOOSING = compile_cues(
    r"""which_(?:one|is|has|of|would|should|do) ones (?:other|more|any)_(?:options?|choices?|models?)
    (?:any|some)thing_(?:else|with|\w+er) alternatives? cheaper you_(?:recommend|suggest)(?=\W*$)
    ^(?:and|what_about|how_about) (?:first|second|third|last|that|this|best|another)_one""",
    r"""哪一?[个台款家种间部] 还有 别的 其[他它] 一[点些]的 换一 第[一二三][个台款家种] ^.{1,8}呢
    一[个台款家种间部]吧?\W*$""",
)
"""Wording that weighs options or asks for more: "which one", "anything lighter", "哪款", "续航呢"."""
_DECIDED = compile_cues(
    r"(?:i|we)(?:'ll|_will)_(?:take|go_with|get|buy) (?:bought|ordered|booked|decided)",
    "就[它这那要买选订] 下单 [买订定]好?了",
)
"""Wording that ends a choice: "I'll take", "就它了"."""


def open_limits(message: Block, context: Sequence[Block]) -> list[str]:
    """The sentences of a user's message that limit a choice, if the user has kept to that choice since.

    `context` holds the message and the turns after it.
    """
    typed = user_words(message)
    if len(typed) > _LONGEST_MESSAGE:
        return []
    said = sentences(own_words(typed, typed=True))
    limits = [each for each in said if len(each) <= LONGEST_CONSTRAINT and _limits_choice(each, typed)]
    later = blocks_after(message, context)
    return limits if limits and _is_still_open(typed, later) else []


def _limits_choice(sentence: str, message: str) -> bool:
    """Whether a sentence names a budget, or bounds something that its message looks for."""
    text = fold(sentence)
    if _PAST.search(text):
        return False
    if _BUDGET.search(text):
        return any(map(_names_amount, clauses(text)))
    is_bounded = any(quantity.bound for clause in clauses(text) for quantity in clause.quantities)
    return is_bounded and bool(_SEEKING.search(fold(message)))


def _names_amount(clause: Clause) -> bool:
    return any(each.is_telling and each.unit in ("", *CURRENCIES) for each in clause.quantities)


def _is_still_open(opening: str, later: Sequence[Block]) -> bool:
    """Whether each later message keeps to the subject, and the last weighs options or answers the model."""
    reply, is_choosing = "", False
    for block in later:
        if block.kind == (Source.HISTORY, "assistant"):
            reply = block.text
        elif block.is_request:
            text, move = fold(block.text), move_of(block.text)
            if len(text) > _LONGEST_MESSAGE or move is Move.CLOSING or _DECIDED.search(text):
                return False
            is_answer = reply.rstrip().endswith(("?", "？")) and move not in (Move.JOB, Move.QUESTION)
            is_choosing = is_answer or bool(_STILL_CHOOSING.search(text))
            is_on_subject = not terms_in(block.text).isdisjoint(terms_in(opening) | terms_in(reply))
            if not (is_choosing or is_on_subject or move in (Move.ASSENT, Move.GO_ON)):
                return False
    return is_choosing
