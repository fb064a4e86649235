"""A context as one text for `rerun --edit`, and the way back from the text that was saved."""

import re

from ctxtrace.client.variants import Original, Part
from ctxtrace.errors import CtxtraceError
from ctxtrace.workflows.rerun.edits import sources_in

_HOW = """\
Edit the text under a heading. To drop a section, delete it with its heading.
Sections may be moved. Save and close to go on; change nothing to give up.
"""


class Sheet:
    """The parts of a context, each under a numbered heading such as `@@@ 3 retrieval returns.md`."""

    def __init__(self, original: Original, parts: list[Part]) -> None:
        self._original, self._parts = original, parts
        runs = (len(run) for part in parts for run in re.findall(r"@+", part.text))
        self._mark = "@" * max(3, max(runs, default=0) + 1)
        """Starts a heading. No section holds it."""

    @property
    def text(self) -> str:
        """What to open in the editor."""
        sources = sources_in(self._original)
        sections = [_HOW]
        for number, (block, text) in enumerate(self._parts, 1):
            note = "" if self._original.can_edit(block) else " (its text cannot be changed)"
            title = " ".join(f"{sources[block]} {block.name}{note}".split())
            sections.append(f"{self._mark} {number} {title}\n{_plain(text)}\n")
        return "\n".join(sections)

    def parts_in(self, saved: str) -> list[Part]:
        """The parts that a saved text holds. Raises CtxtraceError for a change that cannot be sent."""
        _, *fields = re.split(rf"(?m)^{self._mark}(.*)\n?", _plain(saved))
        parts = [self._part(heading, body) for heading, body in zip(fields[::2], fields[1::2], strict=True)]
        if not parts:
            raise CtxtraceError("the saved file has no section, so nothing was sent.")
        kept = {part.block for part in parts}
        for block, _ in self._parts:
            if block not in kept and not self._original.can_drop(block):
                raise CtxtraceError(
                    f"{block.source} {block.name} cannot be dropped, since the request needs it."
                )
        return parts

    def _part(self, heading: str, body: str) -> Part:
        """A section as it was saved. White space at its end is the old one's, since editors trim that."""
        number = re.match(r" *(\d{1,9})\b", heading)
        if not (number and 0 < int(number[1]) <= len(self._parts)):
            raise CtxtraceError(f"the heading '{self._mark}{heading[:40]}' does not have a section's number.")
        block, text = part = self._parts[int(number[1]) - 1]
        if _trimmed(body) == _trimmed(_plain(text)):
            return part
        if not self._original.can_edit(block):
            raise CtxtraceError(f"the text of {block.source} {block.name} cannot be changed.")
        return Part(block, body.rstrip() + text[len(text.rstrip()) :])


def _plain(text: str) -> str:
    """The text as a file can hold it: with one kind of line break, and "?" for half of a surrogate pair."""
    return text.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode()


def _trimmed(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().split("\n")]
