"""Writes calls, replies and tags to trace files: cuts each into pieces and hands it to the trace's writer."""

import atexit
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, wraps
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from ctxtrace import settings
from ctxtrace.model import Json
from ctxtrace.pieces.cut import Cut, Cutter
from ctxtrace.pieces.privacy import PrivacyFilter, no_content
from ctxtrace.providers import refusals
from ctxtrace.providers.formats.openai_responses import without_echo
from ctxtrace.record import process
from ctxtrace.record.guard import harmless
from ctxtrace.record.scope import Scope, outwards
from ctxtrace.store.write import FileFull, Writer
from ctxtrace.values.encode import decode, encode, snapshot
from ctxtrace.warn import warn_once

MAX_WRITERS = 512
"""How many traces a process remembers. One that comes back after this many others stores its pieces again."""

_P = ParamSpec("_P")
_R = TypeVar("_R")

_call_numbers = count(1)
_writers: dict[tuple[Path, str], Writer] = {}
"""Writers by folder and stored trace id, the least recently used first."""
_lock = threading.RLock()


class Sent(NamedTuple):
    """A call whose request is in the trace file, and whose outcome may follow."""

    writer: Writer
    call: int
    fingerprint: str
    privacy: PrivacyFilter

    @harmless
    def finish(self, response: Json = None, **details: Json) -> None:
        """Write the call's outcome: the reply's body, if any, and details such as `status` and `error`."""
        try:
            body = None
            if response is not None:
                body = self.privacy.encoded(without_echo(response), no_content.of_response)
            if details.get("error"):
                details["error"] = self.privacy.error(str(details["error"]))
            with _lock:
                self.writer.write_outcome(self.call, body, details)
        except Exception:
            with _lock:
                self.writer.mark_loss()
            raise

    @harmless
    def finish_dump(self, response: object) -> None:
        """Write the outcome from a dump's `response`: a body, an SDK's object, JSON bytes or an exception."""
        if isinstance(response, BaseException):
            self.finish(refusals.body_for(response), error=f"{type(response).__name__}: {response}")
        else:
            self.finish(decode(response) if isinstance(response, bytes) else snapshot(response))


@harmless
def active_settings(trace_id: str | None = None) -> settings.Settings | None:
    """The settings to record under. None if recording is off, or `sample` leaves this trace out.

    Settings that cannot be read give None too, with a warning.
    """
    current = settings.current()
    if current.sample < 1 and trace_id is not None:
        # A number from 0 to 1 that depends on the id alone, so that every process keeps the same traces.
        draw = int.from_bytes(sha256(encode(trace_id)).digest()[-6:]) / 2**48
        if draw >= current.sample:
            return None
    return None if current.disable else current


def _guarded(record: Callable[Concatenate[Scope, _P], _R]) -> Callable[Concatenate[Scope, _P], _R | None]:
    """Make a function that writes to a scope's trace warn and return None where it would raise.

    Any failure but reaching `max_bytes`, which the writer notes itself, also marks the trace as incomplete.
    """

    @wraps(record)
    def guarded(scope: Scope, /, *args: _P.args, **kwargs: _P.kwargs) -> _R | None:
        try:
            return record(scope, *args, **kwargs)
        except FileFull:
            warn_once("max_bytes", "a trace has reached max_bytes, so its later calls are not recorded.")
            return None
        except Exception:
            with suppress(Exception), _lock:  # the first failure is the one to report
                _writer(scope, _cutter(scope).privacy).mark_loss()
            raise

    return harmless(guarded)


@_guarded
def record_parts(scope: Scope, parts: object, options: dict[str, Json], dropped: object) -> Sent:
    """Write a step from what was given to `dump_context`. `options` are the dump's own declarations."""
    cutter = _cutter(scope)
    left_out = None if dropped is None else cutter.cut_dropped(dropped)
    return _write_step(scope, cutter, cutter.cut_parts(parts, scope.trace_id), options, left_out)


@_guarded
def record_body(scope: Scope, body: bytes, model: str, path: str) -> Sent:
    """Write a step from the body of an HTTP request. `model` is the one that `path` names, or empty."""
    cutter = _cutter(scope)
    return _write_step(scope, cutter, cutter.cut_body(body, scope.trace_id, path), model=model)


@_guarded
def record_tag(scope: Scope, value: object, source: str, name: str | None) -> None:
    """Write a tag for a value, or for each item of a list."""
    cutter = _cutter(scope)
    if not cutter.privacy.content:  # the trace has no text to find it in
        return
    plain = snapshot(value)
    items = plain if isinstance(plain, list) else [plain]
    pieces = [cutter.piece("", encode(item)) for item in items]
    with _lock:
        _writer(scope, cutter.privacy).write_tags(
            source, cutter.privacy.masked_name(name) if name else name, pieces
        )


@_guarded
def record_loss(scope: Scope) -> None:
    """Mark a scope's trace as incomplete, for a call that was made and cannot be recorded."""
    with _lock:
        _writer(scope, _cutter(scope).privacy).mark_loss()


def _cutter(scope: Scope) -> Cutter:
    assert scope.settings
    return _cutter_for(scope.settings.content, scope.settings.redact)


@lru_cache(maxsize=2)
def _cutter_for(content: bool, redact: tuple[re.Pattern[str], ...]) -> Cutter:
    """The cutter for these privacy settings. Pieces cached under some must not be written under others."""
    return Cutter(PrivacyFilter(content, redact))


def _write_step(
    scope: Scope, cutter: Cutter, cut: Cut, options: Json = None, dropped: Cut | None = None, model: str = ""
) -> Sent:
    """Append a step to the scope's trace, and set `path` on the enclosing scopes of that trace."""
    # Declarations are stored as pieces too, or a long goal would be written again with every step.
    declared = list(map(cutter.options, scope.wrappers.values()))
    details: dict[str, Json] = {"model": cutter.privacy.masked_name(model)} if model else {}
    if declared:
        details["wrappers"] = [(id, piece.hash) for id, piece in zip(scope.wrappers, declared, strict=True)]
    if options:
        declared.append(cutter.options(options))
        details["options"] = declared[-1].hash
    with _lock:
        writer, call = _writer(scope, cutter.privacy), next(_call_numbers)
        writer.write_step(call, cut, dropped, details, declared)
    for enclosing in outwards(scope):
        if enclosing.trace_id == scope.trace_id:
            enclosing.path = writer.path
    return Sent(writer, call, cut.fingerprint, cutter.privacy)


def _writer(scope: Scope, privacy: PrivacyFilter) -> Writer:
    """The writer of a scope's trace, made if need be. The caller holds `_lock`."""
    assert scope.settings
    key = scope.settings.dir, privacy.trace_id(scope.trace_id)
    writer = _writers.pop(key, None) or Writer(*key, process.lineage)
    writer.max_bytes = scope.settings.max_bytes
    _writers[key] = writer  # last in the dict, as the one most recently used
    if len(_writers) > MAX_WRITERS:
        _writers.pop(next(iter(_writers))).retry_mark()
    return writer


@harmless
def _retry_marks() -> None:
    """Try once more to mark each trace that lost a call and could not be marked as incomplete then."""
    for writer in list(_writers.values()):
        writer.retry_mark()


def _reset_after_fork() -> None:
    """Give a forked child a lock and files of its own."""
    global _lock
    _lock = threading.RLock()
    _writers.clear()


atexit.register(_retry_marks)
process.on_fork(_reset_after_fork)
