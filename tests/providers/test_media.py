import json
import random
import struct
from base64 import b64encode, urlsafe_b64encode

import pytest
from stored import requests_in, run_in
from support import user

from ctxtrace import configure, diff, dump_context, load
from ctxtrace.providers import media

NOISE = random.Random(1).randbytes(3000)
HEADERS = [
    ("image/png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 640, 480)),
    ("image/gif", b"GIF89a" + struct.pack("<HH", 640, 480)),
    # A thumbnail's frame header inside the EXIF segment, a fill byte, then a progressive frame.
    ("image/jpeg", b"\xff\xd8\xff\xe1\0\x0b\xff\xc0\0\x11\x08\0\x10\0\x10\xff\xff\xc2\0\x11\x08" + struct.pack(">HH", 480, 640)),
    ("image/webp", b"RIFF\0\0\0\0WEBPVP8 \0\0\0\0\0\0\0\x9d\x01\x2a" + struct.pack("<HH", 640, 480)),
    ("image/webp", b"RIFF\0\0\0\0WEBPVP8L\0\0\0\0\x2f" + struct.pack("<I", 639 | 479 << 14)),
    ("image/webp", b"RIFF\0\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0\x7f\x02\0\xdf\x01\0"),
]  # fmt: skip
IMAGE = HEADERS[0][1] + NOISE
PLAIN, URLSAFE = b64encode(IMAGE).decode(), urlsafe_b64encode(IMAGE).decode()
URL = f"data:image/png;base64,{PLAIN}"
PARTS = {
    "chat": {"type": "image_url", "image_url": {"url": URL}},
    "chat file": {"type": "file", "file": {"filename": "a.png", "file_data": URL}},
    "responses": {"type": "input_image", "image_url": URL},
    "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PLAIN}},
    "gemini": {"inlineData": {"mimeType": "image/png", "data": URLSAFE}},
    "bedrock": {"image": {"format": "png", "source": {"bytes": PLAIN}}},
}


def block_of(path):
    return load(path).steps[0].blocks[-1]


@pytest.mark.parametrize("format", PARTS)
def test_an_image_is_stored_once_or_described_and_is_one_section_either_way(format, monkeypatch):
    part = PARTS[format]
    contexts = [[user([{"text": str(n)}, part | {"cache_control": {"ttl": n}}])] for n in range(3)]
    (stored,) = {dump_context("stored", context, response=[part]).path for context in contexts}
    assert stored.read_text().count(PLAIN[:30]) == 1
    assert json.dumps(requests_in(stored)) == json.dumps(contexts)
    assert run_in(stored).calls[0].outcome.response == [part]

    monkeypatch.setattr(media, "MAX_BYTES", 1000)
    configure(redact=[format + " has a cache of its own", r"\b\d{4}\b"])
    (described,) = {dump_context("described", context).path for context in contexts}
    assert PLAIN[:30] not in described.read_text()
    assert diff(stored, described).identical
    configure(content=False)
    bare = dump_context("bare", contexts[0]).path
    (found,) = {block_of(path).media for path in (stored, described, bare)}
    assert (found.type, found.size, found.dimensions) == ("image/png", len(IMAGE), (640, 480))


@pytest.mark.parametrize(
    ("data", "wanted"),
    [
        *((header + NOISE, (type, (640, 480))) for type, header in HEADERS),
        (b"%PDF-1.7" + NOISE, ("application/pdf", None)),
        (b"\xff\xd8\xff\xe1\0\x20" + bytes(30) + b"\xff\xc0", ("application/pdf", None)),
    ],
    ids=range(8),
)
def test_type_and_dimensions_come_from_the_header(data, wanted):
    part = {"inline_data": {"mime_type": "application/pdf", "data": data}}
    found = block_of(dump_context("t", {"query": part}).path).media
    assert (found.type, found.dimensions) == wanted


def test_base64_that_the_model_reads_as_text_stays_text(monkeypatch):
    monkeypatch.setattr(media, "MAX_BYTES", 1000)
    context = [user(URL), user([{"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": PLAIN}}])]  # fmt: skip
    assert requests_in(dump_context("t", context).path) == [context]
