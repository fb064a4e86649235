"""Applies the privacy settings to a value. Everything that is written to disk passes through here.

`masking` replaces the credentials that `secrets` finds and the matches that `redact` finds.
`no_content` replaces all text with sizes and hashes, except for what `allowed` lists.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

from ctxtrace.caching import scoped_cache
from ctxtrace.model import Json, Media
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy import allowed, no_content
from ctxtrace.pieces.privacy.masking import mask, masked
from ctxtrace.providers import media, refusals
from ctxtrace.values.encode import decode, encode

_QUERY = lazy_pattern(r"""(?:://|url: /)[^\s?"'<>]*+(\?[^\s"'<>]*+)?""")
"""A URL from its `://` on, or a path after `url: `. The group is its query string: `?key=fake`."""
_MASKED_ID = lazy_pattern(r"(?s)(?P<name>.*\[masked:.*)-(?P<hash>[0-9a-f]{12})")
"""A trace id that was masked before, with its hash: `order-[masked:redact]-0123456789ab`."""
_MIN_SURE_MEDIA = 512
"""In characters. Shorter base64 may be an API key, so it is searched before it is taken for media."""


@dataclass(frozen=True, slots=True)
class EncodedPiece:
    """A piece ready to be stored: JSON with the privacy settings applied."""

    hash: str
    """The hash of `json`, which names the piece in a trace file."""
    json: bytes
    digest: bytes = b""
    """The piece's share of the fingerprint. It is taken before masking, so that no setting can change it."""
    media: tuple["EncodedPiece", ...] = ()
    """The images and files that `json` refers to, each stored as a piece of its own."""
    content: bool = True
    """False if sizes and hashes stand in place of its text."""

    def value(self) -> Json:
        """The piece as a reader gets it, with its media in place."""
        payloads = {media.REFERENCE + each.hash: decode(each.json) for each in self.media}
        return media.restore_payloads(decode(self.json), payloads) if payloads else decode(self.json)


@dataclass(frozen=True, slots=True)
class PrivacyFilter:
    """Decides what is kept of each value, name and error, under the settings `content` and `redact`."""

    content: bool = True
    redact: tuple[re.Pattern[str], ...] = ()

    def encoded(
        self, value: Json, strip_text: Callable[[Json], Json], part: str = "", digest: bytes = b""
    ) -> EncodedPiece:
        """Prepares a value to be stored: sets its media apart, masks it, and perhaps removes its text.

        `strip_text` is the function of `no_content` for this sort of value. `part` is the name that the value
        stands under, and `digest` is only passed on.
        """
        payloads: list[EncodedPiece] = []

        def set_apart(text: str, found: Media) -> str:
            """What stands in the piece for one image or file: a reference to it, or its description."""
            if len(text) < _MIN_SURE_MEDIA and masked(text, ()) != text:  # a credential, to be masked below
                return text
            if not self.content or found.size > media.MAX_BYTES:
                return media.description(found)
            payload = encode(text)
            payloads.append(EncodedPiece(hash_of(payload), payload))
            return media.REFERENCE + payloads[-1].hash

        data = encode(value)
        if part == media.IMAGES:
            value = media.replace_images(value, set_apart)
            data = encode(value)
        elif any(map(data.__contains__, media.CLUES)):
            value = media.replace_payloads(value, set_apart)
            data = encode(value)
        kept = mask(value, data, self.redact, part)
        if not self.content:
            kept = no_content.of_parameters(kept) if part in allowed.PARAMETER_PARTS else strip_text(kept)
        data = data if kept is value else encode(kept)
        return EncodedPiece(hash_of(data), data, digest, tuple(payloads), self.content)

    def filtered(self, value: Json, strip_text: Callable[[Json], Json], part: str = "") -> Json:
        """What would be read back if this value were stored. The value itself if that is no different."""
        if self.content and self._is_clean(value, part):
            return value
        stored = self.encoded(value, strip_text, part).value()
        return value if stored == value else stored

    def _is_clean(self, value: Json, part: str) -> bool:
        """Whether masking leaves a value as it is. Within a `cache_scope`, a clean value is searched once."""
        data, clean = encode(value), _clean_values(self.redact, part)
        if (digest := sha256(data).digest()) not in clean:
            if mask(value, data, self.redact, part) != value:
                return False
            clean.add(digest)
        return True

    @lru_cache(maxsize=256)  # noqa: B019 - part names and models come with every call, and filters are few
    def masked_name(self, text: str) -> str:
        """Masks a name, such as a part's or a model's. Names are kept even under `content = false`."""
        return str(masked(text, self.redact))

    def trace_id(self, trace_id: str) -> str:
        """Masks a trace id. If that changes it, a hash is added, so that different ids stay different.

        Masking the result again leaves that hash alone.
        """
        if earlier := _MASKED_ID.fullmatch(trace_id):
            return f"{self.masked_name(earlier['name'])}-{earlier['hash']}"
        shown = self.masked_name(trace_id)
        return shown if shown == trace_id else f"{shown}-{hash_of(encode(trace_id))[:12]}"

    def error(self, text: str) -> str:
        """Masks an error's text, and drops the query string of any URL that an HTTP library quoted in it.

        Under `content = false`, only a leading exception type such as `TimeoutError: ` stays readable,
        and a refusal for length becomes its code and its limit.
        """
        text = str(masked(_QUERY.sub(lambda url: url[0].removesuffix(url[1] or ""), text), self.redact))
        if self.content:
            return text
        exception_type = found[0] if (found := re.match(r"[A-Z]\w*: ", text, re.ASCII)) else ""
        reason = text.removeprefix(exception_type)
        return exception_type + (refusals.without_words(reason) or no_content.stub(reason))


@scoped_cache(maxsize=64)
def _clean_values(redact: tuple[re.Pattern[str], ...], part: str) -> set[bytes]:
    """The digests of the values known to hold nothing to mask, such as a prompt that many traces share."""
    return set()


def hash_of(data: bytes) -> str:
    """The short hash that names a piece in a trace file."""
    return sha256(data).hexdigest()[:16]
