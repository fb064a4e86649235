"""Decodes a compressed request within a limit, since a few kilobytes can stand for gigabytes."""

from ctxtrace.values.compression import unpacked

MAX_REQUEST_BYTES = 64 * 2**20
"""A longer request, as sent or as decoded, is relayed but not recorded."""
_COMPRESSED = ("gzip", "deflate", "zstd")


class Unreadable(Exception):
    """A request cannot be recorded. The message says why, as the end of a sentence."""


def decoded(body: bytes, coding: str) -> bytes:
    """A request's body without its `content-encoding`. Raises `Unreadable`."""
    coding = coding.strip().lower()
    if coding not in ("", "identity", *_COMPRESSED):
        raise Unreadable("its content-encoding is none of gzip, deflate and zstd")
    if coding in _COMPRESSED and len(body) <= MAX_REQUEST_BYTES:
        try:
            body = unpacked(body, MAX_REQUEST_BYTES + 1)
        except ValueError:
            raise Unreadable(f"it is not valid {coding}") from None
    if len(body) > MAX_REQUEST_BYTES:
        raise Unreadable(f"it is longer than {MAX_REQUEST_BYTES >> 20} MiB")
    return body
