"""What to look for in a reply: something that it says, or a tool that it calls."""

from dataclasses import dataclass

import regex  # type: ignore[import-untyped, unused-ignore]

from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Block, Reply, Source
from ctxtrace.text.expressions import expression_of, first_match
from ctxtrace.values.text import as_json


@dataclass(frozen=True)
class Behaviour:
    """A pattern in a reply's text, or a call of a tool, perhaps with a pattern in its arguments."""

    pattern: regex.Pattern | None
    tool: str | None = None

    @classmethod
    def from_flags(cls, says: str | None, calls: str | None) -> "Behaviour":
        """The behaviour of `--says REGEX` or `--calls TOOL[:REGEX]`. Exactly one must be given."""
        if says is not None and calls is None:
            return cls(expression_of(says, "--says"))
        if calls is None or says is not None:
            raise CtxtraceError("name the behaviour with one of --says REGEX and --calls TOOL[:REGEX].")
        tool, _, arguments = calls.partition(":")
        if not tool.strip():
            raise CtxtraceError("--calls needs a tool's name, as in --calls refund or --calls refund:full.")
        return cls(expression_of(arguments, "--calls") if arguments else None, tool.strip())

    @property
    def described(self) -> str:
        """Words that follow "the reply", such as `says /refund/` or `calls refund with /full/`."""
        pattern = f"/{self.pattern.pattern}/" if self.pattern else ""
        if self.tool is None:
            return f"says {pattern}"
        return f"calls {self.tool}" + (f" with {pattern}" if pattern else "")

    def shown_in(self, reply: Reply) -> bool:
        """Whether a reply shows the behaviour. What the model only thought does not count."""
        if self.tool is None:
            return self.is_in("".join(block.text for block in reply.blocks if _is_said(block)))
        calls = (block for block in reply.blocks if block.source is Source.TOOL_CALLS)
        return any(call.name == self.tool and self._is_in_arguments(call) for call in calls)

    def _is_in_arguments(self, call: Block) -> bool:
        """Searches the arguments as they came, and with escapes such as `\\u9000` spelt out."""
        return self.is_in(call.text) or (call.data is not None and self.is_in(as_json(call.data)))

    def is_in(self, text: str) -> bool:
        """Whether the pattern, if there is one, is found in a text."""
        return self.pattern is None or bool(first_match(self.pattern, text))


def _is_said(block: Block) -> bool:
    root = block.whole or block
    return root.source is Source.HISTORY and not root.opaque
