"""Finds a run's first request, which tells it from the others in a list, without reading the whole run."""

from dataclasses import replace

from ctxtrace.model import Run
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.providers.read import read_turn
from ctxtrace.sections.reader import ContextReader

_CALLS_TRIED = 3
"""How many of a run's first calls are looked at for a request."""
_CHARS_KEPT = 200
_OPENING_TAG = lazy_pattern(r"\s*+<([\w-]{1,40})>")


def first_request(run: Run) -> str:
    """The start of what the run's first call was asked, masked and on one line. Empty if it has no words."""
    text = _short_request(run) or _request_section(run)
    return " ".join(_without_element(masked(text)).split())[:_CHARS_KEPT]


def _short_request(run: Run) -> str:
    """The user's message that ends the first call, if it is plain and short enough to keep whole. Else empty.

    Most chats start so, and cutting a message into sections takes longer than reading its file.
    """
    call = run.calls[0]
    if (
        call.shape == "parts"
        or not call.pieces
        or call.pieces[-1].unstored
        or run.tags
        or run.message_sources
    ):
        return ""
    match read_turn(call.pieces[-1].value, ""):
        case [block] if block.is_request and not block.opaque and len(block.text) <= _CHARS_KEPT:
            return "" if "</" in block.text else block.text
    return ""


def _request_section(run: Run) -> str:
    """The latest request of the first call that has one, without the passages and the like around it."""
    for call in map(replace, run.calls[:_CALLS_TRIED]):  # copies, since a reader may change a call
        reader = ContextReader(Run(run.id, [call], run.tags, message_sources=run.message_sources))
        if request := reader.latest_request(call):
            return request.text
    return ""


def _without_element(text: str) -> str:
    """What is inside the XML element that is the whole text, such as `<task>`. Any other text as it is."""
    if (tag := _OPENING_TAG.match(text)) and text.rstrip().endswith(closing := f"</{tag[1]}>"):
        return text[tag.end() :].rstrip().removesuffix(closing)
    return text
