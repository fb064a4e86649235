"""Turns an Inspect AI `.eval` file, which is a zip, into lines of JSON: its header and then each sample."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from ctxtrace.store import opening
from ctxtrace.store.read import UnreadableTrace
from ctxtrace.values.compression import without_zstd

MAX_SAMPLE_BYTES = 512 << 20
"""The most that one sample may unpack to. All together may be as large as any other log."""
_HEADERS = "header.json", "_journal/start.json"
"""The first is written when the evaluation ends, and the second when it starts."""
_ZSTANDARD = 93
"""The zip method that newer versions of Inspect use."""
_ENTRY_HEADER = struct.Struct("<26xHH")
"""The fixed part of what precedes an entry's data. It ends with the lengths of the two other parts."""
_DAMAGE = BadZipFile, ValueError, EOFError, OSError, RuntimeError, struct.error, zlib.error
"""What zipfile raises for a damaged or encrypted entry."""


def is_eval_archive(path: Path) -> bool:
    """Whether a file is a zip that has Inspect's extension or starts with its header."""
    start = opening.first_bytes(path, _ENTRY_HEADER.size + max(map(len, _HEADERS)))
    has_header = start[_ENTRY_HEADER.size :] == _HEADERS[1].encode()
    return start.startswith(b"PK\x03\x04") and (has_header or path.suffix.lower() == ".eval")


def eval_lines(path: Path, gaps: list[str]) -> Iterator[str]:
    """Yield the header and each sample as a line. What cannot be unpacked is noted in `gaps`.

    Raises `UnreadableTrace` if the zip as a whole is damaged or past a limit.
    """
    try:
        with path.open("rb") as file, ZipFile(file) as archive:
            header, *samples = _entries(archive, path, gaps)
            yield _line(header, archive, file)
            for sample in samples:
                try:
                    yield _line(sample, archive, file)
                except _DAMAGE:
                    gaps.append(f"{path}: {sample.filename!r} is damaged, and was skipped.")
    except _DAMAGE as error:
        message = f"{path} looks like a log (inspect), but is damaged or still being written: {error}."
        raise UnreadableTrace(message) from None


def _entries(archive: ZipFile, path: Path, gaps: list[str]) -> list[ZipInfo]:
    """The header and then the samples. A sample that was run again is there twice, and the later counts."""
    by_name = {entry.filename: entry for entry in archive.infolist()}
    header = next((by_name[name] for name in _HEADERS if name in by_name), None)
    if header is None:
        raise ValueError("it has no header")
    names = [name for name in by_name if name.startswith("samples/") and name.endswith(".json")]
    whole = [name for name in names if "_epoch_" in name.rpartition("/")[2]]
    if len(whole) < len(names):
        gaps.append(f"{path}: samples that are split into chunks cannot be read, and were skipped.")
    entries = [header, *(by_name[name] for name in whole)]
    sizes = [entry.file_size for entry in entries]
    if max(sizes) > MAX_SAMPLE_BYTES or sum(sizes) > opening.MAX_BYTES:
        limits = f"{opening.MAX_BYTES >> 30} GB, or {MAX_SAMPLE_BYTES >> 20} MB for one sample"
        raise UnreadableTrace(f"{path} unpacks to more than the limit of {limits}.")
    return entries


def _line(entry: ZipInfo, archive: ZipFile, file: BinaryIO) -> str:
    """An entry's JSON on one line. No more is unpacked than the size that the zip declares."""
    if entry.compress_type == _ZSTANDARD:
        # zipfile lacks this method before Python 3.14, and Inspect writes a large entry in several frames.
        file.seek(entry.header_offset)
        file.read(sum(_ENTRY_HEADER.unpack(file.read(_ENTRY_HEADER.size))))
        data = without_zstd(file.read(min(entry.compress_size, MAX_SAMPLE_BYTES)), entry.file_size)
        if zlib.crc32(data) != entry.CRC:
            raise ValueError("its checksum is wrong")
    elif entry.compress_type in (ZIP_STORED, ZIP_DEFLATED):
        with archive.open(entry) as content:
            data = content.read(entry.file_size)
    else:
        raise ValueError("it is compressed in a way that Inspect does not use")
    return data.decode("utf-8-sig").replace("\n", " ")
