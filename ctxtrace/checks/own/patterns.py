"""Runs a rule that requires or forbids a regular expression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import regex  # type: ignore[import-untyped, unused-ignore]

from ctxtrace.checks.rule import About, RuleFailed, RuleResults, Severity, excerpt, lanes_of, place_of
from ctxtrace.checks.subjects import origin_of, without_ids
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import CONVERSATION, Block, Lack, Source, Step, Trace
from ctxtrace.text.expressions import expression_of, seconds_for, too_slow
from ctxtrace.values.text import unescaped

_SHORTEST_SPELT_OUT = 3
"""Bytes. A shorter match may be in the pattern by chance, as "9" is in `[0-9]+`."""
_SOURCES_LACKING: dict[str, frozenset[Source]] = {
    Lack.SYSTEM_PROMPT: frozenset({Source.SYSTEM}),
    Lack.PROMPT_AROUND_POLICY: frozenset({Source.SYSTEM}),
    Lack.TOOL_DEFINITIONS: frozenset({Source.TOOLS}),
    Lack.REASONING: frozenset({Source.REASONING}),
    Lack.START_OF_CONVERSATION: CONVERSATION - {Source.USER},
}
_NOT_HELD = "The trace does not hold all of the text that the rule searches."


def compiled(given: object, where: str) -> regex.Pattern:
    """The pattern that the setting named `where` gives. One that cannot have been meant raises."""
    if not isinstance(given, str):
        raise CtxtraceError(f"{where} must be one regular expression in a string, not {given!r}.")
    if "\b" in given:
        raise CtxtraceError(f"{where} holds a backspace, which is what \"\\b\" means. Write '\\b' in TOML.")
    return expression_of(given, where)


class _Match(NamedTuple):
    """Where a pattern matched, and what."""

    block: Block
    text: str
    line: int


@dataclass(frozen=True)
class PatternRule:
    """A table of the settings. Its methods `require` and `forbid` are the two ways to judge by it."""

    name: str
    pattern: regex.Pattern
    sources: Sequence[Source]
    """Empty for all."""
    lanes: Sequence[str]
    """Empty for all."""
    severity: Severity
    message: str

    @property
    def scope(self) -> str:
        """What is searched, in words: "the context", or "system or memory"."""
        return " or ".join(self.sources) or "the context"

    def require(self, traces: Sequence[Trace], notes: RuleResults) -> None:
        """Report the steps at which nothing matches, unless the match may be in text that is not there."""
        for step, matches in self._matches_by_step(traces):
            if matches:
                notes.passed(step)
            elif _hidden_sources(step).intersection(self.sources or Source):
                notes.unknown(step, _NOT_HELD)
            else:
                notes.found(
                    step,
                    None,
                    self.severity,
                    _what_is_missing(step),
                    message=self.message or "The context lacks text that the settings require.",
                    evidence=f"Nothing in {self.scope} matches {excerpt(self.pattern.pattern)}",
                    hint="",
                    section=self.sources[0].value if len(self.sources) == 1 else "",
                )

    def forbid(self, traces: Sequence[Trace], notes: RuleResults) -> None:
        """Report the steps at which something matches.

        What a team forbids is often private, and findings go to CI logs and committed files. So a finding
        quotes no more of a match than the pattern itself spells out, and none of the text around it.
        """
        describe = cache(self._describe)
        for step, matches in self._matches_by_step(traces):
            if matches:
                first = next(iter(matches.values()))
                section, evidence = describe(first)
                notes.found(
                    step,
                    None,
                    self.severity,
                    matches,
                    message=self.message or "The context holds text that the settings forbid.",
                    evidence=evidence,
                    hint="`ctxtrace view` shows the match in its place.",
                    section=section,
                    blocks=[first.block],
                    quotes=[first.text],
                )
            elif _hidden_sources(step).issuperset(self.sources or Source):
                notes.unknown(step, _NOT_HELD)
            else:
                notes.passed(step)

    def _describe(self, match: _Match) -> tuple[str, str]:
        """The section and the evidence of a finding. A title is left out if the pattern matches it too."""
        block = match.block
        is_private = bool(self._search(block.name))
        section = block.source.value if is_private else block.name
        place = section if is_private else place_of(block)
        what = f'"{match.text}"' if self._spelt_out(match.text) else f"A match of length {len(match.text):,}"
        return section, f"{what} in line {match.line:,} of {place}"

    def _spelt_out(self, match: str) -> str:
        r"""The match in lower case if the pattern spells it out, as `a\.b|c\d+` does "a.b". Else empty."""
        is_long = len(match.encode(errors="replace")) >= _SHORTEST_SPELT_OUT
        return (
            match.lower()
            if is_long and match.lower() in self.pattern.pattern.replace("\\", "").lower()
            else ""
        )

    def _matches_by_step(self, traces: Sequence[Trace]) -> Iterator[tuple[Step, dict[About, _Match]]]:
        """Each step that the rule applies at, with the first match of each identity in its context.

        A text is searched once. The latest request is looked at again at each step, until it is history.
        """
        sources, search = frozenset(self.sources or Source), cache(self._search)
        searched = sources | {Source.USER} if Source.HISTORY in sources else sources

        @cache
        def matches_in(block: Block) -> dict[About, _Match]:
            origin = origin_of(block)
            return {
                About("found", f"{words} in {origin}" if words else origin): _Match(block, *place)
                for words, place in search(block.text).items()
            }

        for lane in lanes_of(traces):
            if self.lanes and lane[0].lane not in self.lanes:
                continue
            lasting: dict[About, _Match] = {}
            unsettled: list[tuple[int, Block]] = []
            for step in lane:
                if step.appended is None:
                    lasting, unsettled = {}, []
                for at, block in enumerate(step.to_scan, len(step.blocks) - len(step.to_scan)):
                    if block.source in searched and not block.opaque and matches_in(block):
                        unsettled.append((at, block))
                in_request: dict[About, _Match] = {}
                waiting, unsettled = unsettled, []
                for at, block in waiting:
                    source = step.source_at(at)
                    if source is Source.USER:
                        unsettled.append((at, block))
                    if source in sources:
                        for about, match in matches_in(block).items():
                            (in_request if source is Source.USER else lasting).setdefault(about, match)
                yield (
                    step,
                    lasting | {about: match for about, match in in_request.items() if about not in lasting},
                )

    def _search(self, text: str) -> dict[str, tuple[str, int]]:
        r"""The text and line of the first match for each result of `_spelt_out`.

        A tool's JSON may spell "茶" as `\u8336`, so the text is also searched with such escapes undone.
        """
        found: dict[str, tuple[str, int]] = {}
        readings = [text]
        if "\\" in text and text.lstrip().startswith(("{", "[", '"')):
            readings.append(unescaped(text))
        try:
            for reading in readings:
                for match in self.pattern.finditer(reading, timeout=seconds_for(text)):
                    if (words := self._spelt_out(match[0])) not in found:
                        found[words] = match[0], reading.count("\n", 0, match.start()) + 1
        except (TimeoutError, MemoryError):
            raise RuleFailed(f"rules.{self.name}: {too_slow(self.pattern, text)}") from None
        return found


def _what_is_missing(step: Step) -> list[About]:
    """The identities of a missing match. The main lane and a named agent have one of their own besides.

    Otherwise, accepting that a side call lacks the text would excuse its loss from the main agent too.
    """
    agent = step.call.declared("agent") or ("the main lane" if step.lane == "main" else "")
    return [About("missing"), About("missing", without_ids(agent))]


def _hidden_sources(step: Step) -> set[Source]:
    """The sources of which the model may have read text that the trace does not hold."""
    hidden = {source for lack in step.trace.run.origin.lacks for source in _SOURCES_LACKING.get(lack, ())}
    for block in step.withheld:
        if block.source is Source.HISTORY:
            hidden |= {*CONVERSATION, Source.RETRIEVAL} - {Source.USER}
        elif block.source is Source.SYSTEM:  # a stored prompt may bring tools and documents
            hidden |= set(Source) - CONVERSATION
        else:
            hidden |= set(Source) if block.source is Source.OTHER else {block.source}
    return hidden
