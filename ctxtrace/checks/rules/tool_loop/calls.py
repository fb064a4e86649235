"""Pairs each tool call with its result, whether the agent calls its tools natively or through text."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property

from ctxtrace.model import Block, Source
from ctxtrace.patterns import lazy_pattern
from ctxtrace.text.volatile import Volatile

_TRACKING = r"(?:request|req|trace|span|call|chunk|correlation)[ _-]?id|nonce|idempotency[_-]?key"
"""The name of an id that only tracks a call, such as `request_id` or `nonce`."""
_TRACKING_KEY = lazy_pattern(f"(?i){_TRACKING}")
_INCIDENTAL = lazy_pattern(
    rf"""(?:{_TRACKING}|请求\ ?id|流水号|(?:elapsed|duration|latency|took)\w{{0,8}}|耗时|用时)
        ["':：=\ ]{{1,4}}[\w.-]{{1,64}}
    | \b(?=\d{{0,63}}[a-f])(?=[a-f]{{0,63}}\d)[0-9a-f]{{8,64}}\b | \b0x[0-9a-f]{{6,16}}\b
    | \b(?:req|call|toolu)_\w{{4,64}} | \b\d{{1,9}}(?:\.\d{{1,9}})?\ ?ms\b
    | \b\d{{1,9}}\.\d{{1,9}}\ ?s(?:ec\w{{0,4}})?\b""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
"""What differs between results that say the same, such as "request_id: r-1", "9f2c11ab0" or "0.41s"."""
_CALL_TAG = lazy_pattern(r"(?m)^<(?!think)\w")
"""A tag that opens a line, such as `<search>`, but not `<think>`."""


@dataclass(eq=False)
class Exchange:
    """One tool call and its result."""

    call: Block
    """The call, or the reply that holds it as a code block or tags."""
    results: list[Block] = field(default_factory=list)
    """The blocks of the result."""

    @property
    def tool(self) -> str:
        """The tool's name, or "command" for a reply that stands for a call."""
        return self.call.name if self.call.source is Source.TOOL_CALLS else "command"

    @cached_property
    def command(self) -> str:
        """What was asked: a call's text without a label such as "Action 2:".

        For a reply it is the last code block or the tags, since the thoughts around them vary.
        """
        text = self.call.text
        if self.call.source is Source.TOOL_CALLS:
            return re.sub(r"^\s*\w+ ?\d*[:：]", "", text) if self.call.whole else text
        if len(fenced := text.rsplit("```", 2)) == 3:
            return fenced[1]
        return text[tag.start() :] if (tag := _CALL_TAG.search(text)) else text

    @cached_property
    def call_key(self) -> int:
        """A hash that is equal for calls that differ only in spacing, key order and tracking ids.

        Other ids and times count, since in arguments they usually say what is asked for.
        """
        text = self.command
        if isinstance(data := self.call.data, dict):
            kept = {key: value for key, value in data.items() if not _TRACKING_KEY.fullmatch(key)}
            text = json.dumps(kept, sort_keys=True)
        return hash((self.tool, "".join(text.split())))

    @cached_property
    def result_key(self) -> int:
        """A hash that is equal for results that differ only in ids, times and spacing."""
        text = "".join(block.text for block in self.results if not block.opaque)
        text = re.sub(r"^(\s*[^\W\d]+) ?\d+(?=[:：])", r"\1", text)  # "Observation 2:" loses its number
        text = _INCIDENTAL.sub("", Volatile(exact=False)(text))
        return hash(("".join(text.split()), *(block.text for block in self.results if block.opaque)))

    def repeats(self, other: "Exchange") -> bool:
        """Whether the same call got the same result."""
        return self.call_key == other.call_key and self.result_key == other.result_key


class Exchanges:
    """Collects the exchanges of a context as its blocks are added."""

    def __init__(self) -> None:
        self.exchanges: list[Exchange | None] = []
        """In order. None stands for the start of a turn."""
        self._possible_call: Block | None = None
        """The latest call or reply, which a result that names no call would answer."""
        self._open: Exchange | None = None
        """The exchange whose result is being read."""

    def add(self, block: Block) -> None:
        """Read the next block of the context."""
        if block.call:
            continues_result = self._open and self._open.call is block.call and block.whole
            if not continues_result:
                self._start(block.call)
        elif block.source is Source.TOOL_RESULTS or self._is_unmarked_result(block):
            if self._possible_call:
                self._start(self._possible_call)
        else:
            self._open = None
            if block.source is Source.TOOL_CALLS:
                self._possible_call = block
            elif block.is_request or self._wakes_agent(block):
                self.exchanges.append(None)
                self._possible_call = None
            elif block.source is Source.HISTORY and (block.opens or not self._possible_call):
                self._possible_call = block
        if self._open:
            self._open.results.append(block)

    def _start(self, call: Block) -> None:
        self._open, self._possible_call = Exchange(call), None
        self.exchanges.append(self._open)

    def _wakes_agent(self, block: Block) -> bool:
        """Whether a harness's own message, such as a timer's, starts a turn after the model has answered."""
        has_answered = self._possible_call and self._possible_call.source is Source.HISTORY
        return bool(has_answered and block.role == "user" and block.source is Source.OTHER)

    def _is_unmarked_result(self, block: Block) -> bool:
        """Whether a user message answers a call written as text, like "<returncode>" after a code block."""
        call = self._possible_call
        if not (block.is_request and call):
            return False
        is_text_call = call.source is Source.TOOL_CALLS and call.whole is not None
        return is_text_call or (block.text.startswith("<") and call.text.rstrip().endswith(("```", ">")))
