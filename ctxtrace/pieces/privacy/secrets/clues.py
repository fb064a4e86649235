"""Chooses the finders that are worth running, by a quick look at a value's JSON.

Most of a request is prose with no credential in it. Searching its bytes once for a few clues is much quicker
than running every finder on every string. A clue may raise a false hope, but must never miss.
"""

import re
from collections.abc import Iterator
from functools import partial

from ctxtrace.pieces.privacy.secrets.assignments import assigned_values
from ctxtrace.pieces.privacy.secrets.hits import Finder, Hit
from ctxtrace.pieces.privacy.secrets.names import KIND_OF
from ctxtrace.pieces.privacy.secrets.places import (
    bearer_tokens,
    command_passwords,
    dsn_passwords,
    url_passwords,
)
from ctxtrace.pieces.privacy.secrets.samples import SAMPLE, is_sample
from ctxtrace.pieces.privacy.secrets.shapes import SHAPES, finder_of, private_keys

_SHAPE_CLUES = [(prefix.lower().encode(), shape) for shape in SHAPES for prefix in shape[1].split()]
# Every key has a long run of these characters, and prose seldom has. Each becomes "a", and any other a space.
_KEY_CHARACTERS = bytes(97 if re.match(rb"[\w/+.~-]", bytes([byte])) else 32 for byte in range(256))
_RUN_LENGTH = 16
_LONG_RUN = re.compile(b"a" * _RUN_LENGTH + b"+")

# What may follow a telling word in JSON, escaped any number of times, when the name is given a value.
# The bytes above 127 begin the Chinese signs.
_THEN_A_VALUE = rb"""[\w.-]{0,40}+(?:\\++["'t]|["'`\]* ])*+
    (?: [=:>|\xe4\xe6\xe7\xef] | \?= | \\++u | (?:\\++[rn])*+[ ]*+value[:=] | &?str(?:ing)?[ ]?=  # a sign
      | (?<=["']), | \(\\*+["']                                                         # an argument
      | (?<=[ "'`t])(?:is:?[ ]\\*+["'`]?)?(?:[^\s"\d]{0,40}+\d|[^\s"]{16})              # no sign
    )"""
# Common words that only begin like a telling word: keyword, pattern, author.
_BUT_NOT = {"key": b"(?!word|board)", "pat": b"(?!h|ch|tern|ib)", "auth": b"(?!or(?!i))"}
# One pattern for each word is quicker than one for all. The clue for "pass" serves "password" too.
_NAME_CLUES = [
    re.compile(word.encode() + _BUT_NOT.get(word, b"") + _THEN_A_VALUE, re.VERBOSE)
    for word in KIND_OF
    if word.isascii() and not any(word != other and word.startswith(other) for other in KIND_OF)
]
_NAME_CLUES.append(re.compile(rb"--(?=[a-z])[\w.-]{0,40}?(?:pass|pw|secret|key|token)"))
_CHINESE_STARTS = {word[0] for word in KIND_OF if not word.isascii()}
_CHINESE_CLUES = [start.encode() for start in _CHINESE_STARTS]
_ESCAPED_CHINESE_CLUE = re.compile(rb"\\u(?:%b)" % b"|".join(b"%x" % ord(c) for c in _CHINESE_STARTS))
_COMMANDS = (b"curl ", b"mysql", b"sshpass ", b"docker login ", b"redis-cli ")
_SCHEME_END = re.compile(rb":(?://|\\+(?:/|u002f))")
_SHORT_FLAG = re.compile(rb"-(?<=[ -]-)[upa]")


def finders_for(data: bytes) -> list[Finder]:
    """The finders that may find something in this JSON, given in lower case. The most specific come first."""
    finders: list[Finder] = []
    runs = _LONG_RUN.finditer(data.translate(_KEY_CHARACTERS))
    if near_runs := b" ".join(data[max(0, run.start() - _RUN_LENGTH) : run.end()] for run in runs):
        if b"private key" in data:
            finders.append(private_keys)
        finders += dict.fromkeys(finder_of(shape) for clue, shape in _SHAPE_CLUES if clue in near_runs)
        if b"bearer " in near_runs:
            finders.append(bearer_tokens)
    if (b"@" in data or b"u0040" in data) and _SCHEME_END.search(data):
        finders.append(url_passwords)
    if b"@" in data and (b"@tcp(" in data or b"@unix(" in data):
        finders.append(dsn_passwords)
    if any(clue.search(data) for clue in _NAME_CLUES) or _has_chinese_name(data):
        finders.append(assigned_values)
    if b"identified by " in data or (_SHORT_FLAG.search(data) and any(name in data for name in _COMMANDS)):
        finders.append(command_passwords)
    return [partial(_with_samples, finder) for finder in finders]


def _has_chinese_name(data: bytes) -> bool:
    # Looking for one byte is quickest, and text with no Chinese seldom has the first.
    if any(clue[0] in data and clue in data for clue in _CHINESE_CLUES):
        return True
    return bool(_ESCAPED_CHINESE_CLUE.search(data))


def _with_samples(finder: Finder, text: str) -> Iterator[Hit]:
    for start, end, kind in finder(text):
        yield start, end, SAMPLE if is_sample(text[start:end]) else kind
