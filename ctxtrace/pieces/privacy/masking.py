"""Replacing the credentials in a JSON value with markers that name their kind."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from ctxtrace import settings
from ctxtrace.model import Json
from ctxtrace.pieces.privacy.redact import own_matches
from ctxtrace.pieces.privacy.secrets import Finder, Hit, finders_for
from ctxtrace.pieces.privacy.secrets.names import judge_name
from ctxtrace.values.encode import encode
from ctxtrace.values.media import stands_in

MARKER = re.compile(r"\[masked:(?P<kind>[a-z-]+)\]")
FIELD = "credential-field"
"""The kind for a call's own credentials, which the model does not read."""
REDACTED = "redact"
"""The kind for a match of the user's own patterns."""

Patterns = Sequence[re.Pattern[str]]

_ANYWHERE = {"extra_headers", "extra_query", "default_headers", "default_query", "authorization_token"}
_IN_CONFIG = re.compile(
    r"""(?i)(?:^headers|authorization|authentication|credentials|password|secret
    |(?:api|access|secret)[-_]?key|(?:access|auth|session|ad|api)[-_]?token)$""",
    re.VERBOSE,
)
_CONFIGS = {"mcp_servers", "mcpServers", "http_options", "httpOptions", "data_sources", "extra_body", "meta"}
_FIELD_CLUES = b'headers" _query" authentication" credentials"'.split()  # the other names bring a finder
_ESCAPE = re.compile(r"""\\++(?:u([0-9a-fA-F]{4})|([nrtbf"'/]))?""")
_NUMBERED_MARKER = re.compile(MARKER.pattern + r"\d{1,4}")  # keeps two masked keys of an object apart
_MAX_PASSES = 4
_SHORTEST_SECRET = 4
_BLOB = re.compile(r"(?:data:[\w/+.;=-]{0,100},)?[\w+/-]{512,}+=*", re.ASCII)


def masked(value: Json, redact: Patterns | None = None) -> Json:
    """Plain data or a text, masked as at recording. `redact` defaults to the setting."""
    return mask(value, encode(value), settings.current().redact if redact is None else redact)


def mask(value: Json, data: bytes, redact: Patterns, part: str = "") -> Json:
    """`data` is the value encoded, and `part` the name that it stands under. With no clue, `value` itself."""
    text = (b"%b:%b" % (encode(part), data) if part else data).lower()
    finders = finders_for(text)
    if not (finders or redact or any(map(text.__contains__, _FIELD_CLUES))):
        return value
    masker = _Masker(finders, redact)
    return masker.member(part, value, True, False) if part else masker.walk(value, "", True, False)


class _Masker:
    def __init__(self, finders: list[Finder], redact: Patterns) -> None:
        self._finders, self._redact = finders, redact

    def walk(self, value: Json, key: str, is_top: bool, in_config: bool) -> Json:
        """A call's own keys and its configuration hold credentials under names that mean less elsewhere."""
        if isinstance(value, str):
            return self._text(value, key)
        in_config = in_config or key in _CONFIGS
        if isinstance(value, list):
            label = key if key.lower().endswith(("keys", "tokens", "secrets", "passwords")) else ""
            return [self.walk(item, label, False, in_config) for item in value]
        if isinstance(value, dict):
            in_config = in_config or value.get("type") == "mcp"
            members: dict[str, Json] = {}
            for name, item in value.items():
                shown = name if _NUMBERED_MARKER.fullmatch(name) else self._text(name, "")
                if shown != name and shown in members:
                    shown += str(len(members))
                if key == "properties" and isinstance(item, dict):  # a schema, which only names them
                    members[shown] = self.walk(item, "", False, False)
                elif name in ("value", "Value") and isinstance(item, str):
                    members[shown] = self._text(item, _name_in(value))
                else:
                    members[shown] = self.member(name, item, is_top, in_config)
            return members
        # A phone or account number may be sent as one. Counts and limits are shorter.
        is_long_number = self._redact and isinstance(value, int) and value >= 10**7 and key != "window"
        return _marker(REDACTED) if is_long_number and any(self._own(str(value))) else value

    def member(self, name: str, value: Json, is_top: bool, in_config: bool) -> Json:
        if name in _ANYWHERE:
            return _blanked(value)
        if (is_top or in_config) and _IN_CONFIG.search(name[-40:]):
            is_word = isinstance(value, str) and value.count(" ") < 2 and value.isascii()
            if in_config or isinstance(value, dict) or (is_word and name != "headers"):  # not a part's prose
                return _blanked(value)
        return self.walk(value, name, False, in_config)

    def _text(self, text: str, key: str) -> str:
        """A marker can end a word or a value, and so bring to light a credential next to it."""
        for _ in range(_MAX_PASSES):
            before, text = text, self._one_pass(text, key)
            if text == before:
                break
        return text

    def _one_pass(self, text: str, key: str) -> str:
        if self._redact and stands_in(text):  # its digits are ours
            return text
        is_blob = _BLOB.fullmatch(text) and not judge_name(key[-40:])  # an image or a signature
        finders = [] if len(text) < _SHORTEST_SECRET or is_blob else self._finders
        plain = _ESCAPE.sub(_unescaped, text) if "\\" in text else text
        lead = f'{key[-40:]}: "' if key else ""  # a member reads as an assignment
        # A marker is blanked, or `[masked:token]: value` would read as an assignment when masked again.
        read = MARKER.sub(lambda marker: f"[{'#' * (len(marker[0]) - 2)}]", lead + plain) if finders else ""
        found = [
            (start - len(lead), end - len(lead), kind)
            for finder in finders
            for start, end, kind in finder(read)
            if start >= len(lead)
        ]
        found += self._own(plain)
        if plain != text:
            found = _in_escaped(text, found) if found else found
            if not text.lstrip().startswith(("{", "[", '"')):  # the backslashes may be a path's
                found += self._own(text)
        return _replaced(text, _outside_markers(text, found)) if found else text

    def _own(self, text: str) -> Iterator[Hit]:
        return ((*span, REDACTED) for span in own_matches(self._redact, text))


def _marker(kind: str) -> str:
    return f"[masked:{kind}]"


def _name_in(pair: dict[str, Json]) -> str:
    """The name in a pair such as `{"name": "DB_PASSWORD", "value": "..."}`."""
    names = (pair.get(field) for field in ("name", "Name", "key", "Key"))
    return next((name for name in names if isinstance(name, str)), "")


def _blanked(value: Json) -> Json:
    if isinstance(value, str) and MARKER.fullmatch(value):
        return value
    if isinstance(value, dict):
        return {masked(name, ()): _marker(FIELD) for name in value}
    return _marker(FIELD) if value and value is not True else value


def _unescaped(escape: re.Match[str]) -> str:
    """A tool's arguments or result are often JSON in a string, to any depth."""
    if escape[1]:
        return chr(int(escape[1], 16))
    return {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", None: escape[0]}.get(escape[2], escape[2])


def _in_escaped(text: str, hits: list[Hit]) -> list[Hit]:
    """From places in the unescaped text to places in the text, so that no escape is cut in two."""
    places, shifts = [], [0]
    for escape in _ESCAPE.finditer(text):
        if escape.lastindex:
            places.append(escape.start() - shifts[-1])
            shifts.append(shifts[-1] + len(escape[0]) - 1)
    return [
        (start + shifts[bisect_left(places, start)], end + shifts[bisect_left(places, end)], kind)
        for start, end, kind in hits
    ]


def _outside_markers(text: str, hits: list[Hit]) -> list[Hit]:
    """The hits less the markers that the text already has, so that masking twice changes nothing."""
    markers = [marker.span() for marker in MARKER.finditer(text)]
    kept = []
    for start, end, kind in hits:
        place = bisect_right(markers, start, key=lambda marker: marker[1])
        # A match of `redact` takes in the markers that it spans, as it would have taken their values.
        while kind != REDACTED and place < len(markers) and markers[place][0] < end:
            kept.append((start, markers[place][0], kind))
            start = markers[place][1]
            place += 1
        kept.append((start, end, kind))
    return [(start, end, kind) for start, end, kind in kept if start < end]


def _replaced(text: str, hits: list[Hit]) -> str:
    parts, done = [], 0
    for start, end, kind in sorted(hits, key=lambda hit: hit[0]):
        if start >= done:
            parts += [text[done:start], _marker(kind)]
        done = max(done, end)
    return "".join([*parts, text[done:]])
