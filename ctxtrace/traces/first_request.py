"""Finds a run's first request, which tells it from the others in a list, without reading the whole run."""

from dataclasses import replace

from ctxtrace.model import Run
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.sections.reader import ContextReader

_CALLS_TRIED = 3
"""How many of a run's first calls are looked at for a request."""
_CHARS_KEPT = 200
_OPENING_TAG = lazy_pattern(r"\s*+<([\w-]{1,40})>")


def first_request(run: Run) -> str:
    """The start of what the run's first call was asked, masked and on one line. Empty if it has no words."""
    for call in map(replace, run.calls[:_CALLS_TRIED]):  # copies, since a reader may change a call
        reader = ContextReader(Run(run.id, [call], run.tags, message_sources=run.message_sources))
        if request := reader.latest_request(call):
            return " ".join(_without_element(masked(request.text)).split())[:_CHARS_KEPT]
    return ""


def _without_element(text: str) -> str:
    """What is inside the XML element that is the whole text, such as `<task>`. Any other text as it is."""
    if (tag := _OPENING_TAG.match(text)) and text.rstrip().endswith(closing := f"</{tag[1]}>"):
        return text[tag.end() :].rstrip().removesuffix(closing)
    return text
