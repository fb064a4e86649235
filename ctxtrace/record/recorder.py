"""The process's one way to disk: cuts contexts, and keeps a bounded number of writers."""

import atexit
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, wraps
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from ctxtrace import settings
from ctxtrace.model import Json
from ctxtrace.pieces.cut import Cut, Cutter
from ctxtrace.pieces.privacy import Keeper, no_content
from ctxtrace.record import process
from ctxtrace.record.guard import harmless
from ctxtrace.record.scope import Scope, outwards
from ctxtrace.store.write import Full, Writer
from ctxtrace.values import encode as values
from ctxtrace.values.encode import encode, snapshot
from ctxtrace.warn import warn_once

MAX_WRITERS = 512
"""A trace that comes back after this many others stores its pieces a second time."""

_P = ParamSpec("_P")
_R = TypeVar("_R")

_calls = count(1)
_writers: dict[tuple[Path, str], Writer] = {}
_lock = threading.RLock()


@dataclass(frozen=True, slots=True)
class Sent:
    """A call whose request is in the file."""

    writer: Writer
    call: int
    fingerprint: str
    keeper: Keeper

    @harmless
    def finish(self, response: Json = None, **details: Json) -> None:
        try:
            body = None
            if response is not None:
                body = self.keeper.encoded(_without_echo(response), no_content.of_response)
            if details.get("error"):
                details["error"] = self.keeper.error(str(details["error"]))
            with _lock:
                self.writer.outcome(self.call, body, details)
        except Exception:
            with _lock:
                self.writer.mark_loss()
            raise

    def fail(self, error: BaseException, **details: Json) -> None:
        self.finish(error=f"{type(error).__name__}: {error}", **details)


@harmless
def active_settings(trace_id: str | None = None) -> settings.Settings | None:
    """None when recording is off or `sample` leaves this trace out. Unreadable settings turn it off too."""
    found = settings.current()
    if found.sample < 1 and trace_id is not None:
        lot = int.from_bytes(sha256(encode(trace_id)).digest()[-6:]) / 2**48  # alike in every process
        if lot >= found.sample:
            return None
    return None if found.disable else found


def _marking_loss(record: Callable[Concatenate[Scope, _P], _R]) -> Callable[Concatenate[Scope, _P], _R]:
    """Mark the scope's trace as incomplete if `record` fails, whatever the cause."""

    @wraps(record)
    def marking(scope: Scope, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return record(scope, *args, **kwargs)
        except Exception:
            with suppress(Exception), _lock:  # the first failure is the one to report
                _writer(scope, _cutter(scope).keeper).mark_loss()
            raise

    return marking


@harmless
@_marking_loss
def record_parts(scope: Scope, parts: object, options: dict[str, Json], dropped: object) -> Sent | None:
    cutter = _cutter(scope)
    left_out = None if dropped is None else cutter.cut_dropped(dropped)
    return _record(scope, cutter, cutter.cut_parts(parts, scope.trace_id), options=options, dropped=left_out)


@harmless
@_marking_loss
def record_body(scope: Scope, body: bytes, model: str) -> Sent | None:
    cutter = _cutter(scope)
    return _record(scope, cutter, cutter.cut_body(body, scope.trace_id), model=model)


@harmless
@_marking_loss
def record_tag(scope: Scope, value: object, source: str, name: str | None) -> None:
    cutter = _cutter(scope)
    if not cutter.keeper.content:  # there is no text to find it in
        return
    plain = snapshot(value)
    pieces = [cutter.piece("", encode(item)) for item in (plain if isinstance(plain, list) else [plain])]
    try:
        with _lock:
            _writer(scope, cutter.keeper).tags(source, name and cutter.keeper.label(name), pieces)
    except Full:
        _warn_full()


def _cutter(scope: Scope) -> Cutter:
    assert scope.settings
    return _cutter_for(scope.settings.content, scope.settings.redact)


@lru_cache(maxsize=2)
def _cutter_for(content: bool, redact: tuple[re.Pattern[str], ...]) -> Cutter:
    """What one has cached under some settings must not be written under others."""
    return Cutter(Keeper(content, redact))


def _record(
    scope: Scope, cutter: Cutter, cut: Cut, options: Json = None, dropped: Cut | None = None, model: str = ""
) -> Sent | None:
    # Declarations are pieces too, or a long goal would be written again with every step.
    named = list(map(cutter.options, scope.wrappers.values()))
    details: dict[str, Json] = {"model": cutter.keeper.label(model)} if model else {}
    if named:
        details["wrappers"] = [(id, piece.hash) for id, piece in zip(scope.wrappers, named, strict=True)]
    if options:
        named.append(cutter.options(options))
        details["options"] = named[-1].hash
    try:
        with _lock:
            writer, call = _writer(scope, cutter.keeper), next(_calls)
            writer.step(call, cut, dropped, details, named)
    except Full:
        _warn_full()
        return None
    for enclosing in outwards(scope):
        if enclosing.trace_id == scope.trace_id:
            enclosing.path = writer.path
    return Sent(writer, call, cut.fingerprint, cutter.keeper)


def _warn_full() -> None:
    warn_once("max_bytes", "a trace has reached max_bytes, so its later calls are not recorded.")


def _warn_lost(what: str) -> None:
    warn_once("lost value", f"{what} cannot be stored as JSON, so a marker stands in its place.")


def _writer(scope: Scope, keeper: Keeper) -> Writer:
    assert scope.settings
    key = scope.settings.dir, keeper.trace_id(scope.trace_id)
    writer = _writers.pop(key, None) or Writer(*key, process.lineage)
    writer.max_bytes = scope.settings.max_bytes
    _writers[key] = writer  # last in the dict, as the one most recently used
    if len(_writers) > MAX_WRITERS:
        _writers.pop(next(iter(_writers))).retry_mark()
    return writer


def _without_echo(response: Json) -> Json:
    """A Responses reply repeats the request's tools and instructions, which are stored already."""
    match response:
        case {"object": "response"}:
            return {
                key: value for key, value in response.items() if key not in ("tools", "instructions", "text")
            }
    return response


@harmless
def _retry_marks() -> None:
    for writer in list(_writers.values()):
        writer.retry_mark()


def _start_afresh() -> None:
    global _lock
    _lock = threading.RLock()
    _writers.clear()


atexit.register(_retry_marks)
process.on_fork(_start_afresh)
values.on_loss = _warn_lost
