"""Spelling out the differences that the eye would miss."""

import re
import unicodedata
from collections.abc import Iterator

from rapidfuzz.distance import Levenshtein

SPACES = str.maketrans({" ": "·", "\t": "→", "\n": "↵\n", "\r": "\\r"})

_HIDDEN = re.compile(
    "[\xa0\xad\u034f\u115f\u1160\u1680\u180e\u2000-\u200f\u202f\u205f-\u2064\u2800\u3000\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\U000e0000-\U000e01ef]"
)
_CONTROLS = re.compile(r"[\t\r]|(?<! ) +(?=\n)")
# Cyrillic and Greek letters, and typographic marks, with the ASCII that they pass for.
_PASSES_FOR = str.maketrans(
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0458\u0455\u04bb\u0501\u03bf\u03bd\u0261"
    "\u0410\u0412\u0415\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0425\u0406\u0408\u0405"
    "\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7"
    "\u2010\u2012\u2013\u2014\u2212\u2018\u2019\u02bc\u2032\u201c\u201d\u2044\u2215",
    "aeopcyxijshdovgABEKMHOPCTXIJSABEZHIKMNOPTYX-----''''\"\"//",
)
_LONGEST_SEARCHED = 400


def unhide(text: str) -> str:
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def revealed(words: str, other: str, ends_line: bool) -> str:
    """Changed words, spelt out where the eye could not tell them from their other version."""
    if "".join(words.split()) == "".join(other.split()):
        return unhide(words.translate(SPACES))
    if unicodedata.normalize("NFC", words) == unicodedata.normalize("NFC", other):
        return ascii(words)[1:-1]
    shown = _CONTROLS.sub(lambda found: found[0].translate(SPACES), words + "\n" * ends_line)
    return unhide(shown[:-1] if ends_line else shown)


def look_alikes(old: str, new: str) -> Iterator[str]:
    """A note on each character that took the place of its twin."""
    if max(len(old), len(new)) > _LONGEST_SEARCHED or (old.isascii() and new.isascii()):
        return
    for edit in Levenshtein.editops(old, new):
        was, now = old[edit.src_pos : edit.src_pos + 1], new[edit.dest_pos : edit.dest_pos + 1]
        if edit.tag == "replace" and not was.isspace() and _shape(was) == _shape(now):
            yield f"{_named(was)} → {_named(now)}"


def without_line_endings(old: str, new: str) -> tuple[str, str, str]:
    """Both texts and a note, if one ends all its lines in CRLF and the other none: that is one change."""
    crlf, lf = ([text.count(ending) for text in (old, new)] for ending in ("\r\n", "\n"))
    if all(lf) and crlf in ([lf[0], 0], [0, lf[1]]):
        note = f"line endings: {'CRLF → LF' if crlf[0] else 'LF → CRLF'}"
        return old.replace("\r\n", "\n"), new.replace("\r\n", "\n"), note
    return old, new, ""


def _shape(character: str) -> str:
    return unicodedata.normalize("NFKC", character).translate(_PASSES_FOR)


def _named(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '').lower()}"
