"""What an agent asked of its tools and got back, whether it calls them natively or in words."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property

from ctxtrace.model import Block, Source
from ctxtrace.text.volatile import Volatile

_TRACKING = r"(?:request|req|trace|span|call|chunk|correlation)[ _-]?id|nonce|idempotency[_-]?key"
_TRACKING_KEY = re.compile(f"(?i){_TRACKING}")
_INCIDENTAL = re.compile(
    rf"""(?:{_TRACKING}|请求\ ?id|流水号|(?:elapsed|duration|latency|took)\w{{0,8}}|耗时|用时)
        ["':：=\ ]{{1,4}}[\w.-]{{1,64}}
    | \b(?=\d{{0,63}}[a-f])(?=[a-f]{{0,63}}\d)[0-9a-f]{{8,64}}\b | \b0x[0-9a-f]{{6,16}}\b
    | \b(?:req|call|toolu)_\w{{4,64}} | \b\d{{1,9}}(?:\.\d{{1,9}})?\ ?ms\b
    | \b\d{{1,9}}\.\d{{1,9}}\ ?s(?:ec\w{{0,4}})?\b""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_CALL_TAG = re.compile(r"(?m)^<(?!think)\w")


@dataclass(eq=False)
class Exchange:
    call: Block
    """A call, or the reply that stands for one."""
    results: list[Block] = field(default_factory=list)

    @property
    def tool(self) -> str:
        return self.call.name if self.call.source is Source.TOOL_CALLS else "command"

    @cached_property
    def command(self) -> str:
        """Of a reply, the last code block or the tags, since the thoughts round them vary."""
        text = self.call.text
        if self.call.source is Source.TOOL_CALLS:
            return re.sub(r"^\s*\w+ ?\d*[:：]", "", text) if self.call.whole else text
        if len(fenced := text.rsplit("```", 2)) == 3:
            return fenced[1]
        return text[tag.start() :] if (tag := _CALL_TAG.search(text)) else text

    @cached_property
    def question(self) -> int:
        """Ids and times in arguments usually say what is asked for, so only tracking ids are set aside."""
        text = self.command
        if isinstance(data := self.call.data, dict):
            kept = {key: value for key, value in data.items() if not _TRACKING_KEY.fullmatch(key)}
            text = json.dumps(kept, sort_keys=True)
        return hash((self.tool, "".join(text.split())))

    @cached_property
    def answer(self) -> int:
        """Equal for results that differ only in ids, times and spacing."""
        text = "".join(block.text for block in self.results if not block.opaque)
        text = _INCIDENTAL.sub(
            "", Volatile(exact=False)(re.sub(r"^(\s*[^\W\d]+) ?\d+(?=[:：])", r"\1", text))
        )
        return hash(("".join(text.split()), *(block.text for block in self.results if block.opaque)))

    def repeats(self, other: "Exchange") -> bool:
        return self.question == other.question and self.answer == other.answer


class Exchanges:
    """Those of a context, in order, kept up as blocks are added to it. None stands for a person's turn."""

    def __init__(self) -> None:
        self.found: list[Exchange | None] = []
        self._words: Block | None = None
        self._open: Exchange | None = None

    def add(self, block: Block) -> None:
        if block.call:
            if not (self._open and self._open.call is block.call and block.whole):
                self._start(block.call)
        elif block.source is Source.TOOL_RESULTS or self._is_unmarked_result(block):
            if self._words:
                self._start(self._words)
        else:
            self._open = None
            if block.source is Source.TOOL_CALLS:
                self._words = block
            elif block.is_request:
                self.found.append(None)
                self._words = None
            elif block.source is Source.HISTORY and (block.opens or not self._words):
                self._words = block
        if self._open:
            self._open.results.append(block)

    def _start(self, call: Block) -> None:
        self._open, self._words = Exchange(call), None
        self.found.append(self._open)

    def _is_unmarked_result(self, block: Block) -> bool:
        """A user message that answers a call made in words."""
        if not (block.is_request and self._words):
            return False
        is_call = self._words.source is Source.TOOL_CALLS and self._words.whole is not None
        return is_call or (block.text.startswith("<") and self._words.text.rstrip().endswith(("```", ">")))
