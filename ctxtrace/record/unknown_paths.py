"""Warns of a POST that looks like a model call and is not recorded, because no provider claims its path."""

import re

from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy import PrivacyFilter
from ctxtrace.providers.lookalikes import looks_like_model_call
from ctxtrace.record import process, process_trace, scope
from ctxtrace.record.recorder import active_settings
from ctxtrace.settings import Settings
from ctxtrace.warn import warn_once

_MAX_WARNINGS = 5
_MAX_PATH_CHARACTERS = 200
_KEY_OR_ID = lazy_pattern(r"(?=[a-z]*\d)[a-z\d]{16}|[a-z\d]{32}|[\da-f]{8}-[\da-f]{4}-|[=@]", re.IGNORECASE)
"""Marks a segment of a path that may hold a credential, as some gateways put there, or else an id."""
_warned_of: set[str] = set()
"""The last segments of the paths so far. Paths that differ only before it, as by an id, share a warning."""


def notice(path: str, body: object) -> None:
    """Warn if a POST to an unknown path looks like a model call, and a known one would have been recorded."""
    may_record = scope.entered.get() or scope.in_generators or process_trace.capturing or process.run_notes
    if not (may_record and looks_like_model_call(path, body)):
        return
    wrapper = scope.current()
    settings = wrapper.settings if wrapper else None
    if not wrapper and (process_trace.capturing or process.run_notes):
        settings = active_settings()
    if not settings:
        return
    for enclosing in scope.outwards(wrapper):
        enclosing.used = True  # this warning says more than "saw no model call" would
    warn_of(
        shown(path, settings),
        " To record it, dump its request and its reply: dump_context(id, request, response=reply).",
    )


def shown(path: str, settings: Settings) -> str:
    """A path as a message may give it: without keys, ids or what `redact` matches."""
    segments = ["..." if _KEY_OR_ID.search(part) else part for part in path.rstrip("/").split("/")]
    return PrivacyFilter(True, settings.redact).masked_name("/".join(segments))[:_MAX_PATH_CHARACTERS] or "/"


def warn_of(shown_path: str, advice: str = "") -> None:
    """Warn that a POST to this path was not recorded, unless one like it has had its warning."""
    last_segment = shown_path.rpartition("/")[2]
    if last_segment in _warned_of or len(_warned_of) >= _MAX_WARNINGS:
        return
    _warned_of.add(last_segment)
    if process.run_notes:
        process.note_unknown_path(shown_path)
    warn_once(
        f"unknown path {shown_path}",
        f"a POST to {shown_path} looks like a model call, but was not recorded: "
        f"ctxtrace does not know that path.{advice}",
    )
