"""Decodes a compressed request within a limit, since a few kilobytes can stand for gigabytes."""

import sys
from io import BytesIO

from ctxtrace.record.exchange import unzipper

MAX_REQUEST_BYTES = 64 * 2**20
"""A longer request, as sent or as decoded, is relayed but not recorded."""


class Unreadable(Exception):
    """A request cannot be recorded. The message says why, as the end of a sentence."""


def decoded(body: bytes, coding: str) -> bytes:
    """A request's body without its `content-encoding`. Raises `Unreadable`."""
    coding = coding.strip().lower()
    if coding in ("", "identity") or len(body) > MAX_REQUEST_BYTES:
        plain = body
    elif coding == "zstd":
        plain = _without_zstd(body)
    elif unzip := unzipper(coding):
        parts = bytearray()
        for part in unzip(body):
            parts += part
            if len(parts) > MAX_REQUEST_BYTES:
                break
        plain = bytes(parts)
    else:
        raise Unreadable("its content-encoding is none of gzip, deflate and zstd")
    if len(plain) > MAX_REQUEST_BYTES:
        raise Unreadable(f"it is longer than {MAX_REQUEST_BYTES >> 20} MiB")
    if body and not plain:
        raise Unreadable(f"it is not valid {coding}")
    return plain


def _without_zstd(body: bytes) -> bytes:
    """The decoded body, up to one byte past the limit. Empty if it is damaged."""
    try:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
    except ImportError:
        raise Unreadable("it is compressed with zstd. Run `pip install backports.zstd`") from None
    try:
        with zstd.ZstdFile(BytesIO(body)) as file:
            return file.read(MAX_REQUEST_BYTES + 1)
    except (zstd.ZstdError, EOFError):
        return b""
