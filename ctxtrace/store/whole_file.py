"""Writes a file whole or not at all: an export, a baseline or the list of accepted findings."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ctxtrace.errors import CtxtraceError


def write_atomically(path: Path, chunks: Iterable[str]) -> None:
    """Write a text in UTF-8 by way of a temporary file, so that a failure leaves the old file as it was."""
    try:
        if path.exists() and not path.is_file():  # such as a pipe, which cannot be replaced
            _write(path, chunks)
        else:
            _replace(path.resolve(), chunks)
    except OSError as error:
        raise CtxtraceError(f"{path} cannot be written: {error.strerror}.") from None


def _replace(target: Path, chunks: Iterable[str]) -> None:
    """Put a new file in the place of `target`, with its permissions, so that a private file stays private."""
    draft = target.with_name(f".ctxtrace-{os.getpid()}.part")
    try:
        _write(draft, chunks, like=target)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write(path: Path, chunks: Iterable[str], like: Path | None = None) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        if like:
            with suppress(OSError):  # there is no such file yet, or the file system has no permissions
                shutil.copymode(like, path)
        file.writelines(chunks)
