"""Decides which of the user's sentences are standing instructions, and how sure that is.

Wording alone seldom tells: "Use the staging copy" may be for the next call or for good. So its force
(`matcher.standing`) is weighed with what happened next. An instruction that was only acknowledged still waits
to be obeyed. One that was worked on, after which the user moved on, has probably been carried out.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from ctxtrace.analysis.tracking.conversations import asks, blocks_after
from ctxtrace.analysis.tracking.user_words import user_words
from ctxtrace.caching import scoped_cache
from ctxtrace.matcher.occasions import is_about_one_thing, points_at_something
from ctxtrace.matcher.requests import is_request
from ctxtrace.matcher.standing import Force, force_of
from ctxtrace.model import Block, Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.folding import compile_cues, fold
from ctxtrace.text.sentences import own_words, sentences, without_reports
from ctxtrace.text.terms import key_terms, weight

TASK_SPAN = 3
"""After this many later requests, the opening request is no longer taken to be the task in hand."""
_FIRM_SPAN = 12
"""After this many later requests, a duty or a ban that names no occasion may well be about finished work."""
_LONGEST_BRIEF = 1000
"""Characters. A longer opening request is a plan with its steps, and a later one is mostly pasted."""
_LONGEST_ASSENT = 200
"""Characters. A longer reply does more than acknowledge."""
_MIN_SHARE = 0.5
"""The share of a sentence's terms that a call must hold to carry it out, or an exchange to settle it."""
_FIRST_CALLS = 10
"""How many of the calls after a message are read to see whether it was carried out."""
_LONGEST_ANSWER = 120
"""Characters. A longer answer says what it wants itself, and is judged by its own words."""
_QUESTION_LENGTH = 400
"""How many characters at the end of a reply are taken as what the user then answered."""

_ASSENT = lazy_pattern(
    r"\W*(?:(?:ok(?:ay)?|sure|alright|all right|of course|certainly|thanks|好的?|行|没问题|可以)\W*)*+"
    r"(?:$|understood|noted|got it|will do|acknowledged|i understand|i won't"
    r"|i(?:'ll| will)(?:\W*$| (?:keep|remember|bear|make sure|follow|use|stick|avoid|not|never|always))"
    r"|明白|收到|了解|知道|记[住下]|我会(?:注意|遵|按))"
)
"""A reply that promises and does nothing: "Understood.", "OK, I will.", "好的，记住了"."""
_MARKUP = lazy_pattern(r"\s*<[A-Za-z][\w.:-]* [\w:-]+=[{\"']")
"""A pasted line of HTML or JSX, such as `<Route forbidden={false}>`."""
_GOES_ON = lazy_pattern(
    r"(?i)(?:keep|stick|stay) (?:\w+ )?with (?:my|the) (?:\w+ )?(?:prompt|request|task)\b"
)
"""A way to say "go on" that is worded like an instruction: "Keep going with my last request"."""
_ABOUT_THE_ABOVE = compile_cues(
    r"""(?:can|could|should)_(?:we|you)_(?:\w+_){1,2}(?:this|that|these)(?=\W*$)
    is_(?:this|that)_(?:valid|true|right)""",
    "这个?(?:意见|建议|评论)",
)
"""A question that makes the rest of its message a remark under discussion: "Can we do this?"."""
_FROM_USER = compile_cues(
    r"""user_(?:\w+ly_|has_)?(?:clarified|decided|insist\w+|require[sd]|specified|instructed)
    user(?:'s)?_(?:rule|constraint|decision|preference|requirement)s?""",
    "用户(?:明确)?(?:要求|强调|规定|决定|确认)",
)
"""Wording by which a summary credits the user with a decision: "the user clarified", "用户要求"."""
_SPELLED_OUT = compile_cues(
    r"should(?:n't|_not|_never|_always|_only) must(?:n't)? (?:^|(?<=:\s))(?:never|do_not|don't)",
    "必须 不[要得能许] 禁止 一律 只能",
)
"""The words with which a summary spells a decision out."""


@scoped_cache(maxsize=1 << 10)
def candidates(text: str) -> dict[str, Force]:
    """The sentences of a user's message that may be standing instructions, each with its force."""
    said = sentences(without_reports(own_words(text, typed=True)))
    prose = (sentence for sentence in said if not (_MARKUP.match(sentence) or _GOES_ON.match(sentence)))
    forces = {sentence: force for sentence in prose if (force := force_of(sentence)) and is_request(sentence)}
    if forces and _ABOUT_THE_ABOVE.search(fold(said[-1])):
        return {sentence: force for sentence, force in forces.items() if force >= Force.FIRM}
    return forces


def instructions_in(message: Block, context: Sequence[Block], is_opening: bool) -> Iterator[tuple[str, bool]]:
    """Each instruction in something that the user typed, and whether it is sure to stand.

    `context` is the latest one that holds the message. `is_opening` says that it began the conversation.
    """
    typed = user_words(message)
    forces = candidates(typed)
    if not forces:
        return
    later = blocks_after(message, context)
    response = list(takewhile(lambda block: not (block.is_request and block.opens), later))
    calls = [
        f"{block.name} {block.text[:_LONGEST_BRIEF]}"
        for block in response
        if block.source is Source.TOOL_CALLS
    ]
    spoken = (block.text for block in response if block.kind == (Source.HISTORY, "assistant"))
    reply = "" if calls else " ".join(spoken)
    is_brief = len(reply) <= _LONGEST_ASSENT
    is_acknowledged = bool(reply) and is_brief and bool(_ASSENT.match(fold(reply)))
    is_chat = not any(block.source is Source.TOOL_CALLS for block in context)
    is_pending = is_chat and is_brief and reply.rstrip()[-1:] in "?？"  # no reply yet, or a question back
    requests_since = sum(block.opens and asks(block) for block in later)
    # An opening request of one sentence is the task. Several sentences are a task and its conditions.
    has_conditions = is_opening and len(typed) <= _LONGEST_BRIEF and len(sentences(typed)) > 1
    sets_the_task = has_conditions and requests_since < TASK_SPAN
    is_recent = requests_since < _FIRM_SPAN
    may_be_pasted = not is_opening and len(own_words(typed, typed=True)) > _LONGEST_BRIEF
    for sentence, force in forces.items():
        if is_acknowledged or force is Force.GENERAL:
            yield sentence, True
        elif force is Force.PLAIN:
            continue
        elif requests_since and (points_at_something(sentence) or _was_carried_out(sentence, calls)):
            yield sentence, is_pending
        else:
            is_firm = force is Force.FIRM and is_recent and not may_be_pasted
            yield sentence, is_firm or sets_the_task or is_pending


def _was_carried_out(sentence: str, calls: Sequence[str]) -> bool:
    """Whether a call did what a sentence demands of one thing: "the ticket must go on the Harbour board".

    A ban or a limit is never finished by obeying it.
    """
    text = fold(sentence)
    if not (calls and is_about_one_thing(text)):
        return False
    terms = key_terms(text)
    arguments = (key_terms(fold(call)) for call in calls[:_FIRST_CALLS])
    return any(_holds_most(given, terms) for given in arguments)


def _holds_most(held: frozenset[str], terms: frozenset[str]) -> bool:
    return weight(terms & held) >= _MIN_SHARE * weight(terms) > 0


def decisions_in(summary: Block, replaced: Sequence[Block]) -> Iterator[tuple[str, bool]]:
    """Each of the user's decisions that a summary spells out, and whether it is sure to stand.

    A summary is full of "must", mostly about the code. A sentence counts only if it credits the user, or says
    what one of the exchanges in `replaced` settled: "no, leave those" after "Should pickups get one?".
    """
    exchanges: list[frozenset[str]] | None = None
    for sentence in sentences(own_words(summary.text, typed=False)):
        text = fold(sentence)
        if not _SPELLED_OUT.search(text):
            continue
        credit = _FROM_USER.search(text)
        force = force_of(text[credit.end() :].removeprefix(" that") if credit else sentence)
        if force < Force.MANNER or any(sentence.strip('"') in user_words(block) for block in replaced):
            continue
        exchanges = list(_exchanges(replaced)) if exchanges is None else exchanges
        terms = key_terms(text.partition(" (")[0])
        if credit or any(_holds_most(said, terms) for said in exchanges):
            yield sentence, not points_at_something(sentence)


def _exchanges(turns: Sequence[Block]) -> Iterator[frozenset[str]]:
    """The key terms of each question to the user, together with those of the answer."""
    question = ""
    for block in turns:
        if block.role == "assistant" and block.source is not Source.REASONING:
            question = block.text[-_QUESTION_LENGTH:]
        elif answer := user_words(block):
            if len(answer) <= _LONGEST_ANSWER and ("?" in question or "？" in question):
                yield key_terms(fold(f"{question} {answer}"))
            question = ""
