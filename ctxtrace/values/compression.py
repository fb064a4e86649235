"""Unpacks compressed bytes within a limit, since a few kilobytes can stand for gigabytes."""

import sys
import zlib
from io import BytesIO

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

ZSTANDARD_START = b"\x28\xb5\x2f\xfd"
_ZLIB_STARTS = b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"
"""How gzip starts, and then how HTTP's `deflate` does at each level of compression."""
_GZIP_OR_DEFLATE = zlib.MAX_WBITS | 32
"""Makes zlib accept either header."""


def unpacked(data: bytes, limit: int) -> bytes:
    """The first `limit` bytes that gzip, deflate or Zstandard data stands for. Other data is unchanged.

    Raises `ValueError` if the data is damaged.
    """
    if data.startswith(ZSTANDARD_START):
        return without_zstd(data, limit)
    if not data.startswith(_ZLIB_STARTS):
        return data
    try:
        return zlib.decompressobj(_GZIP_OR_DEFLATE).decompress(data, limit)
    except zlib.error as error:
        raise ValueError(error) from None


def without_zstd(data: bytes, limit: int) -> bytes:
    """The first `limit` bytes that Zstandard frames stand for. Raises `ValueError` if they are damaged."""
    try:
        with zstd.ZstdFile(BytesIO(data)) as file:
            return file.read(limit)
    except (zstd.ZstdError, EOFError) as error:
        raise ValueError(error) from None
