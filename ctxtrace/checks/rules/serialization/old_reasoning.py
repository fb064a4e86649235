"""Finds reasoning that is sent back as the text of earlier replies, such as `<think>…</think>`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxtrace.model import Block, Lack, Source, Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.tokens.catalog import model_behind
from ctxtrace.tokens.count import count
from ctxtrace.tokens.families import family_of
from ctxtrace.traces.tally import Copyable, tallies

FEWEST_TOKENS = 100
"""The least reasoning that is worth a finding, summed over a context's earlier replies."""
_HEAD = 40
"""The characters at the start of a reply within which markup must open."""

_MARKUP = lazy_pattern(
    r"""(?isx)\s*(?:(?:assistant|ai|助手)[:：]\s*)?(?P<markup>
    <(?P<tag>think|thinking|thought|reasoning|seed:think)>.*?</(?P=tag)>
    | <details\b[^>]*>\s*<summary>\W*(?:thinking|thought|reasoning|已?(?:深度)?思考|推理).*?</details>)"""
)
"""Reasoning that opens a reply, after any speaker's label: in tags, or folded by a chat interface."""
_TOOL_OUTPUT = lazy_pattern(r"\s*<[\w-]{0,30}(?:output|results?|response|observation)>")
"""The opening of a tool's result that is sent as a user's message, such as `<bash_output>`."""
_OWN_TAGS = ("think", "seed:think")
"""The tags that models write unasked. Any other may be asked for by a prompt that a log lacks."""
_WANTS_IT_BACK = lazy_pattern(r"(?i)minimax|kimi-k2(?:-thinking|\.[5-9])|glm-(?:4\.[7-9]|[5-9])")
"""The models whose makers ask for earlier reasoning to be kept."""


class Thought(NamedTuple):
    """The reasoning markup that opens one reply."""

    block: Block
    text: str
    tokens: int
    tag: str
    """Empty for `<details>`."""


@dataclass
class _Tally(Copyable):
    old: list[Thought] = field(default_factory=list)
    current: list[Thought] = field(default_factory=list)
    """Those since the latest request. A tool loop needs its own reasoning."""
    instructions: list[Block] = field(default_factory=list)


def old_thoughts(lane: Sequence[Step]) -> Iterator[tuple[Step, list[Thought]]]:
    """Each step that is shown enough reasoning from before the latest request, with that reasoning."""
    thoughts = {
        block.key: thought for step in lane for block in step.entered if (thought := _thought_in(block, step))
    }

    def add(tally: _Tally, block: Block, step: Step) -> None:
        if block.key in thoughts:
            thought = thoughts[block.key]
            if not _is_asked_for(thought.tag, tally.instructions, step):
                tally.current.append(thought)
        elif block.is_request or block.source is Source.SYSTEM:
            if block.is_request and not _TOOL_OUTPUT.match((block.whole or block).text):
                tally.old += tally.current
                tally.current = []
            if "<" in block.text:
                tally.instructions.append(block)

    for step, tally in tallies(lane, _Tally, add) if thoughts else ():
        is_wanted = step.parameters.keeps_reasoning or _WANTS_IT_BACK.search(model_behind(step) or "")
        if not is_wanted and sum(thought.tokens for thought in tally.old) >= FEWEST_TOKENS:
            yield step, tally.old


def _thought_in(block: Block, step: Step) -> Thought | None:
    """The reasoning markup that a reply opens with. It may run on past a heading that ends the block."""
    if block.role != "assistant" or block.source is not Source.HISTORY or "<" not in block.text[:_HEAD]:
        return None
    whole = block.whole or block
    if not (found := _MARKUP.match(whole.text, block.start - whole.start)):
        return None
    tokens = count(found["markup"], family_of(step.model).vocabulary)
    return Thought(block, found["markup"], tokens, found["tag"] or "")


def _is_asked_for(tag: str, instructions: Sequence[Block], step: Step) -> bool:
    """Whether the prompt tells the model to write this tag, or may do so in a part that the log lacks."""
    if tag and tag not in _OWN_TAGS and Lack.SYSTEM_PROMPT in step.trace.run.origin.lacks:
        return True
    return bool(tag) and any(f"<{tag}>" in block.text for block in instructions)
