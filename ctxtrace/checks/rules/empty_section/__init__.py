"""The rule `empty-section`: the model is told to answer from retrieved text, and there is none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ctxtrace.analysis.metrics.room import ready_made_agent
from ctxtrace.caching import scoped_cache
from ctxtrace.checks.rule import About, Rule, RuleResults, Severity, excerpt, lanes_of
from ctxtrace.checks.rules.empty_section.slots import NOTHING, NOUN, Slot, empty_slots
from ctxtrace.model import Block, Source, Step, Trace
from ctxtrace.names import source_named
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.rebuild import values_of
from ctxtrace.providers.blocks import listed
from ctxtrace.sections.heading_words import meaning_of
from ctxtrace.sections.recut import SLOT_OF
from ctxtrace.traces.tally import Copyable, tallies
from ctxtrace.values.text import text_of

QUESTION = "Did retrieval bring anything?"
EXPLANATION = """\
A warning when the prompt tells the model to answer from retrieved text, and the place for that text holds
only white space, `[]`, `{}`, `None`, `null` or `undefined`. The place is a named part, or lies in the system
prompt or the latest request: a pair of tags on lines of their own, a heading or a label such as "Context:",
or what follows "Use the following pieces of context", as in the templates of LangChain, LlamaIndex and
Haystack. It is info in a coding agent's log: that agent looks things up with its tools, and an empty heading
there is mostly a slash command that was given no arguments.

A model that is told to use documents and is given none tends to invent them, and the answer looks as sure as
any other.

Tags that a sentence names or that show a format, code, a section that says that nothing was found, and empty
memory, profile or history do not count. A turn that needs no documents, such as a greeting, is a false alarm:
leave the section out of it, or write that nothing was found."""

_FAR_DOWN = 200
"""The characters of a passage after which a label can no longer be the passage's own."""
_LONGEST_QUESTION = 600
"""Characters. A longer request may itself be the text that the system prompt's last line introduces."""
_ANSWER_FROM = lazy_pattern(
    r"""(?x)
    \b(?:answer|respond|repl[yi]|response)\w*\b.{0,80}\b(?:from|using|based|according|grounded|with\ the)\b
    | \b(?:use|using|given|based?|according\ to|rely|refer\ to|consult|ground)\b.{0,160}
        \b(?:answer|respon[ds]|repl[yi]|assist|question)
    | \b(?:use|using|based\ on|rely\ on)\ only\b | \bonly\ (?:use|rely)\b
    | (?:根[据據]|基[于於]|依[据據]|[结結]合|[参參]考|按照|依照|[使利只仅僅]用|[从從]).{0,60}(?:答|回[复覆])
    | (?:回答|答案).{0,20}(?:根[据據]|基[于於]|依[据據]|[来來]自)"""
)
"""A sentence that says what to answer from, in lower case: "answer only from the notes", "根据资料回答"."""
_DIRECTIVE = lazy_pattern(
    r"""(?x)\b(?:answer|respon[ds]|repl[yi]|us(?:e|ing)\b|given|based?\b|ground|cit[ei]
    | quote|rely|stick|refer\b|consult) | 答|回[复覆]|根[据據]|基[于於]|依[据據]|[参參]考|[使引利]用"""
)
"""A word that is enough in a sentence which names the slot: "stick to the context", "cite the sources"."""
_EVERYDAY_TITLES = lazy_pattern(
    r"(?i)(?:source|reference|result|information|material|evidence)s?|信息|[结結]果|[内內]容"
)
"""Titles that also end an answer's format or a pasted text, so a sentence must name them."""


@dataclass
class _Prompt(Copyable):
    """The parts of a context that are made afresh for a call, each as its uncut blocks."""

    system: list[Block] = field(default_factory=list)
    request: list[Block] = field(default_factory=list)
    supplied: list[Block] = field(default_factory=list)
    """The passages, images and files in the system prompt, and in or after the latest request."""
    is_answered: bool = False
    """The model has spoken since the request, so the next user message starts a new one."""

    def add(self, block: Block, _: Step) -> None:
        whole = block.whole or block
        if whole.role == "assistant":
            self.is_answered = True
            return
        if whole.role == "user" and block.source is not Source.TOOL_RESULTS:
            if self.is_answered:
                self.supplied = [each for each in self.supplied if each.part or each.role == "system"]
                self.request, self.is_answered = [], False
            if whole not in self.request[-1:]:
                self.request.append(whole)
        elif whole.role == "system" and whole not in self.system[-1:]:
            self.system.append(whole)
        if block.source is Source.RETRIEVAL or block.opaque:
            self.supplied.append(block)


def _judge(traces: Sequence[Trace], notes: RuleResults) -> None:
    for lane in lanes_of(traces):
        notes.passed(*lane)
        read: tuple[list[Block], list[Block]] | None = None
        slots: list[Slot] = []
        for step, prompt in tallies(lane, _Prompt, _Prompt.add):
            if step.appended is None or read != (prompt.system, prompt.request):
                read = prompt.system[:], prompt.request[:]
                slots = list(_slots_in(prompt))
            for slot in (*slots, *_empty_parts(step)):
                if order := _order_to_use(slot, prompt):
                    _report(step, slot, order, prompt, notes)
                    break


def _text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in blocks)


_cached_slots = scoped_cache(maxsize=16)(empty_slots)


def _slots_in(prompt: _Prompt) -> Iterator[Slot]:
    """The empty slots of the system prompt and the request, less those that the other may fill."""
    request = _text_of(prompt.request)
    for slot in _cached_slots(_text_of(prompt.system)):
        is_filled_later = f"<{slot.title}" in request or any(
            block.role != "system" and _has_text(block) for block in prompt.supplied
        )
        if not (is_filled_later or (slot.is_open_ended and len(request) > _LONGEST_QUESTION)):
            yield slot
    passages = [block.text for block in prompt.supplied if block.source is Source.RETRIEVAL]
    for slot in _cached_slots(request):
        # A label far down in a passage is a line of that passage, and no part of the template.
        if not any(passage.find(slot.shown) >= _FAR_DOWN for passage in passages):
            yield slot


def _has_text(block: Block) -> bool:
    return not _is_nothing(block.text)


def _empty_parts(step: Step) -> Iterator[Slot]:
    """The named parts for retrieval that hold nothing, or a request's own empty list of documents."""
    call = step.call
    if call.shape == "parts":  # a part that is None has no field, and is only in the frame
        names = [name for name in call.frame | call.fields if _is_for_retrieval(name)]
    else:
        names = [name for name in call.fields if SLOT_OF.get(name) == "documents"]
    for name in names:
        value = values_of(call.fields, call.pieces).get(name, call.frame.get(name))
        if all(map(_is_nothing, listed(value))):
            yield Slot(name, f"{name}: {value!r}")


def _is_for_retrieval(part: str) -> bool:
    return (source_named(part) or meaning_of(part).source) is Source.RETRIEVAL


def _is_nothing(value: object) -> bool:
    return not value or bool(re.fullmatch(rf"\s*(?:{NOTHING}\s*)?", text_of(value)))


def _order_to_use(slot: Slot, prompt: _Prompt) -> str | None:
    """The sentence that tells the model to answer from a slot, or None.

    It names the slot. Or it says to answer from something, and no other section can be meant.
    """
    is_everyday = _EVERYDAY_TITLES.fullmatch(slot.title)
    if is_everyday and slot.is_open_ended:
        return None
    title = slot.title.lower()
    noun = [title, *re.findall(NOUN, title)][-1].removesuffix("s")
    orders = _orders_in(_text_of(prompt.system)) + _orders_in(_text_of(prompt.request))
    for order in orders:
        if noun in order.lower() and _DIRECTIVE.search(order.lower().replace(title, "")):
            return order
    has_other = any(
        _has_text(block) and not (title in block.name.lower() or _overlaps(block, slot))
        for block in prompt.supplied
    )
    if has_other or is_everyday:
        return None
    return next((order for order in orders if _ANSWER_FROM.search(order.lower())), None)


def _overlaps(block: Block, slot: Slot) -> bool:
    """Whether a section was cut from the empty slot itself."""
    return block.text.strip() in slot.shown or slot.shown in block.text


@scoped_cache(maxsize=16)
def _orders_in(text: str) -> list[str]:
    """The sentences of a text that may say what to answer from."""
    sentences = re.split(r"(?<=[.。!！])\s+|(?<=[。！])|\n", text)
    return [sentence.strip() for sentence in sentences if _DIRECTIVE.search(sentence.lower())]


def _report(step: Step, slot: Slot, order: str, prompt: _Prompt, notes: RuleResults) -> None:
    holders = [block for block in (*prompt.system, *prompt.request) if slot.shown in block.text]
    opening = slot.shown.partition("\n")[0]
    shown = excerpt(slot.shown.replace("\n", "\\n"), 120, end=True)
    notes.found(
        step,
        slot.title,
        Severity.INFO if ready_made_agent(step.trace) else Severity.WARNING,
        [About("empty", slot.title)],
        section=slot.title,
        message=f'The model is told to answer from retrieved text, but the section "{slot.title}" is empty.',
        evidence=f'"{excerpt(order, 100)}"\n{shown}',
        hint="Check the index, the query and the score threshold. If nothing matches, say so in the prompt.",
        blocks=[
            block for block in step.blocks if (block.whole or block) in holders and opening in block.text
        ],
        quotes=[opening, order],
    )


RULE = Rule("empty-section", QUESTION, EXPLANATION, _judge, Severity.WARNING)
