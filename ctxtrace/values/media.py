"""Images, audio and files inside a request or a reply: finding them, and what stands in for one."""

import re
import struct
from base64 import urlsafe_b64decode
from collections.abc import Callable
from hashlib import sha256

from ctxtrace.model import Json, Media

MAX_BYTES = 1 << 20
"""A larger one is described and not stored."""
CLUES = (b'data"', b"base64", b'"bytes"', b'"image_generation_call"')
"""JSON that holds none of these holds no media."""
REFERENCE = "ctxtrace:media:"

_URL_KEYS = {"url", "image_url", "file_data", "file_url", "audio_url", "video_url", "image", "data"}
_TYPE_KEYS = ("media_type", "mimeType", "mime_type", "mediaType", "format", "output_format")
_PAYLOAD = re.compile(
    r"(?:data:([\w/+.-]{0,100})(?:;[\w=.-]{1,100}){0,4};base64,)?([\w+/\r\n-]{32,}+)=*\s*", re.ASCII
)
_DESCRIPTION = re.compile(
    r"\[not stored: ([\w/+.-]+), (?:(\d{1,10})x(\d{1,10}), )?(\d{1,15}) bytes, sha256 (\w{16})\]"
)
_REFERENCE = re.compile(REFERENCE + "[0-9a-f]{16}")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def swapped(value: Json, swap: Callable[[str, Media], str], key: str = "") -> Json:
    """The value with `swap(text, media)` in place of each payload, and of each description of one."""
    if isinstance(value, list):
        return [swapped(item, swap, key) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: swap(item, media)
        if isinstance(item, str) and (media := _media_at(value, name, key))
        else swapped(item, swap, name)
        for name, item in value.items()
    }


def description(media: Media) -> str:
    dimensions = "{}x{}, ".format(*media.dimensions) if media.dimensions else ""
    return f"[not stored: {media.type}, {dimensions}{media.size} bytes, sha256 {media.digest}]"


def described(text: str) -> Media | None:
    if not (found := _DESCRIPTION.fullmatch(text)):
        return None
    return Media(found[1], int(found[4]), found[5], (int(found[2]), int(found[3])) if found[2] else None)


def stands_in(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text) or _DESCRIPTION.fullmatch(text))


def restored(value: Json, payloads: dict[str, Json]) -> Json:
    """`payloads` are by their references."""
    if isinstance(value, list):
        return [restored(item, payloads) for item in value]
    if isinstance(value, dict):
        return {key: restored(item, payloads) for key, item in value.items()}
    return payloads.get(value, value) if isinstance(value, str) else value


def _media_at(holder: dict[str, Json], name: str, key: str) -> Media | None:
    """Base64 anywhere else is text, which the model reads as text."""
    text, kind = holder[name], holder.get("type")
    declared = next((holder[own] for own in _TYPE_KEYS if isinstance(holder.get(own), str)), None)
    is_payload = (
        (name in ("data", "base64") and (declared or key == "audio") and kind != "text")
        or (name, key) == ("bytes", "source")
        or (name == "result" and kind in ("image_generation_call", "image"))
        or name == "file_data"
    ) and key != "reasoning_details"
    if not (is_payload or (name in _URL_KEYS and text.startswith(("data:", "[not stored: ")))):
        return None
    if not (found := _PAYLOAD.fullmatch(text)):
        return described(text)
    try:
        data = urlsafe_b64decode(found[2] + "==")  # takes either alphabet: Google's SDK sends this one
    except ValueError:
        return None
    seen, dimensions = _header(data)
    named = re.fullmatch(
        r"(?:application|audio|image|text|video)/[\w+.-]{1,100}", found[1] or declared or "", re.ASCII
    )
    type = seen or (named[0] if named else "application/octet-stream")
    return Media(type, len(data), sha256(data).hexdigest()[:16], dimensions)


def _header(data: bytes) -> tuple[str | None, tuple[int, int] | None]:
    try:
        if data.startswith(b"\x89PNG\r\n\x1a\n"):
            return "image/png", struct.unpack_from(">II", data, 16)
        if data.startswith((b"GIF87a", b"GIF89a")):
            return "image/gif", struct.unpack_from("<HH", data, 6)
        if data.startswith(b"\xff\xd8"):
            return "image/jpeg", _jpeg(data)
        if data.startswith(b"%PDF-"):
            return "application/pdf", None
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return "image/webp", _webp(data)
    except struct.error:  # cut short
        pass
    return None, None


def _jpeg(data: bytes) -> tuple[int, int] | None:
    """Segment by segment, since a thumbnail in the EXIF data has a frame header of its own."""
    at = 2
    while data[at : at + 1] == b"\xff":
        marker, length = struct.unpack_from(">BH", data, at + 1)
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height
        at += 1 if marker == 0xFF else 2 + length
    return None


def _webp(data: bytes) -> tuple[int, int] | None:
    match data[12:16]:
        case b"VP8 ":
            width, height = struct.unpack_from("<HH", data, 26)
            return width & 0x3FFF, height & 0x3FFF
        case b"VP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            width, height = (int.from_bytes(side, "little") for side in struct.unpack_from("3s3s", data, 24))
            return width + 1, height + 1
    return None
