"""The start and the end of an entry into a wrapper, and the warning for one that saw no call."""

import os
from types import CodeType

from ctxtrace.pieces.privacy import Keeper
from ctxtrace.record import lost_context, process, scope
from ctxtrace.record.guard import harmless, has_warned, warn_once
from ctxtrace.record.scope import Scope
from ctxtrace.store.write import Writer

_FILE_CLOCK_LAG = 0.02
_has_workers = False


@harmless
def begin(own: Scope, code: CodeType | None) -> None:
    if own.generator:
        scope.in_generators.setdefault(own.generator, []).append(own)
    if own.settings:
        scope.unused.setdefault(own.trace_id, set()).add(own)
        lost_context.opened(own, code)


@harmless
def end(own: Scope, failed: bool) -> None:
    own.ended = True
    if own.ended_in_parent:
        own.ended_in_parent[0] = 1
    if generator := own.generator:
        own.generator = None
        scope.in_generators[generator].remove(own)
        if not scope.in_generators[generator]:
            del scope.in_generators[generator]
    lost_context.closed(own)
    if waiting := scope.unused.get(own.trace_id):
        waiting.discard(own)
        if not waiting:
            scope.unused.pop(own.trace_id, None)
    if own.settings and not (own.used or failed):
        _account_for_silence(own)


def _account_for_silence(own: Scope) -> None:
    global _has_workers
    # Listing the folder is too dear to do for every idle request of a server.
    if (_has_workers or not has_warned("no call")) and _claim_workers(own):
        _has_workers = True
        scope.mark_used(own)
    else:
        warn_once(
            "no call",
            f"the wrapper of {own.trace_id!r} saw no model call. A task, stream or generator that starts "
            "after the wrapper has ended needs one of its own, and so does a spawned process. If your "
            "client sends by other means than httpx, httpx2, aiohttp or botocore, dump its requests: "
            "dump_context(id, request).",
        )


def _claim_workers(own: Scope) -> bool:
    """If other processes wrote this trace meanwhile, add an empty file, by which the reader joins theirs."""
    assert own.settings
    stored_id = Keeper(own.settings.content, own.settings.redact).trace_id(own.trace_id)
    writer = Writer(own.settings.dir, stored_id, process.lineage)
    stem = writer.path.name.partition(".")[0] + "."
    try:
        with os.scandir(own.settings.dir) as files:
            theirs = [file for file in files if file.name.startswith(stem) and file.name != writer.path.name]
    except OSError:
        return False
    wrote = any(file.stat().st_mtime >= own.began - _FILE_CLOCK_LAG for file in theirs)
    if wrote and not writer.path.exists():
        writer.tags("other", None, [])
    return wrote
