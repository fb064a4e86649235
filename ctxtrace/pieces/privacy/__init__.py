"""What of a value reaches the disk. Everything that is written passes through here."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

from ctxtrace.model import Json, Media
from ctxtrace.pieces.privacy import no_content
from ctxtrace.pieces.privacy.masking import mask, masked
from ctxtrace.values import media
from ctxtrace.values.encode import decode, encode

_QUERY = re.compile(r"""(?:://|url: /)[^\s?"'<>]*+(\?[^\s"'<>]*+)?""")
_MASKED_ID = re.compile(r"(?s)(?P<name>.*\[masked:.*)-(?P<hash>[0-9a-f]{12})")


@dataclass(frozen=True, slots=True)
class Encoded:
    """A piece ready to be stored."""

    hash: str
    json: bytes
    digest: bytes = b""
    """For the fingerprint: of the piece as it was sent, so that no setting can change it."""
    media: tuple["Encoded", ...] = ()
    """The payloads that it refers to."""
    content: bool = True

    def value(self) -> Json:
        """The piece as a reader gets it, with its media in place."""
        payloads = {media.REFERENCE + each.hash: decode(each.json) for each in self.media}
        return media.restored(decode(self.json), payloads) if payloads else decode(self.json)


@dataclass(frozen=True, slots=True)
class Keeper:
    content: bool = True
    redact: tuple[re.Pattern[str], ...] = ()

    def encoded(
        self, value: Json, outlined: Callable[[Json], Json], part: str = "", digest: bytes = b""
    ) -> Encoded:
        """`outlined` gives what is left of this kind of value without content."""
        payloads: list[Encoded] = []

        def set_apart(text: str, found: Media) -> str:
            if len(text) < 512 and masked(text, ()) != text:  # a key passes for base64
                return text
            if not self.content or found.size > media.MAX_BYTES:
                return media.description(found)
            payload = encode(text)
            payloads.append(Encoded(hash_of(payload), payload))
            return media.REFERENCE + payloads[-1].hash

        data = encode(value)
        if any(map(data.__contains__, media.CLUES)):
            value = media.swapped(value, set_apart)
            data = encode(value)
        kept = mask(value, data, self.redact, part)
        if not self.content:
            kept = outlined(kept)
        data = data if kept is value else encode(kept)
        return Encoded(hash_of(data), data, digest, tuple(payloads), self.content)

    def kept(self, value: Json, outlined: Callable[[Json], Json], part: str = "") -> Json:
        """What would be read back if this value were stored. The value itself if that is no different."""
        if self.content and mask(value, encode(value), self.redact, part) == value:
            return value
        stored = self.encoded(value, outlined, part).value()
        return value if stored == value else stored

    @lru_cache(maxsize=256)  # noqa: B019 - part names and models come with every call, and keepers are few
    def label(self, text: str) -> str:
        """A name, which is kept even without content."""
        return str(masked(text, self.redact))

    def trace_id(self, trace_id: str) -> str:
        """Ids that differ only in what is masked stay apart, by a hash that a second masking leaves alone."""
        if earlier := _MASKED_ID.fullmatch(trace_id):
            return f"{self.label(earlier['name'])}-{earlier['hash']}"
        shown = self.label(trace_id)
        return shown if shown == trace_id else f"{shown}-{hash_of(encode(trace_id))[:12]}"

    def error(self, text: str) -> str:
        """HTTP libraries quote the URL in their errors, query string and all."""
        text = str(masked(_QUERY.sub(lambda url: url[0].removesuffix(url[1] or ""), text), self.redact))
        if self.content:
            return text
        kind = re.match(r"[A-Z]\w*: |", text, re.ASCII)
        assert kind
        return kind[0] + no_content.stub(text[kind.end() :])


def hash_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]
