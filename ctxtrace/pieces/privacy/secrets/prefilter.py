"""Chooses the finders that are worth running, by a quick look at a value's JSON.

Most of a request is prose with no credential in it. Searching its bytes once for a few clues is much quicker
than running every finder on every string. A clue may match where its finder then finds nothing, but it must
match wherever the finder would find something. Clues are in lower case, and allow for JSON's escapes.
"""

import re

from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.secrets import Finder, unnamed_tokens, urls_and_commands
from ctxtrace.pieces.privacy.secrets.assigned_values import assigned_values
from ctxtrace.pieces.privacy.secrets.credential_names import KIND_OF_KEYWORD
from ctxtrace.pieces.privacy.secrets.key_prefixes import KEY_FORMATS, finder_for
from ctxtrace.pieces.privacy.secrets.private_keys import private_keys

_PREFIX_CLUES = [(prefix.lower().encode(), row) for row in KEY_FORMATS for prefix in row[1].split()]
_KEY_CHARACTERS = b"".join(b"a" if re.match(rb"[\w/+.~-]", bytes([byte])) else b" " for byte in range(256))
"""A table for `bytes.translate`: each character that keys are made of becomes `a`, and any other a space."""
_MIN_KEY_LENGTH = 16
"""Every key has this many such characters in a row, and prose seldom has."""
_LONG_WORD = lazy_pattern(b"a" * _MIN_KEY_LENGTH + b"+")
_THREE_PARTS = lazy_pattern(rb"\.[\w-]{6}\.[\w-]{27}")
_LOGIN_NAME = lazy_pattern(rb"""es(?<=cces|fres)[sh][\\"']*+: ?[\\"']""")
"""The end of `"access": "` or `"refresh": "`. Starting with the letters that both have is quicker."""

_THEN_A_VALUE = rb"""[\w.-]{0,40}+(?:\\++["'t]|["'`\]* ])*+
    (?: [=:>|\xe4\xe6\xe7\xef] | \?= | \\++u | (?:\\++[rn])*+[ ]*+value[:=] | &?str(?:ing)?[ ]?=  # a sign
      | (?<=["']), | \(\\*+["']                                                         # an argument
      | (?<=[ "'`t])(?:is:?[ ]\\*+["'`]?)?(?:[^\s"\d]{0,40}+\d|[^\s"]{16})              # no sign
    )"""
"""What follows a keyword when its name is given a value: the `_prod=` of `password_prod=x`.

The three alternatives are a sign (`=`, `:`, `value:`), an argument (`", "x"` or `("x")`), and a word that has
a digit or 16 characters (` is fake123`). The bytes above 127 begin the Chinese signs 为, 是, 為 and ：.
"""
_NOT_FOLLOWED_BY = {
    "key": b"(?!word|board)",
    "pat": b"(?!h|ch|tern|ib)",
    "auth": b"(?!or(?!i))",
    "token": rb'(?!(?:s|count)":[ ]?\d|s_details":[ ]?[{n])',
}
"""Rules out common words that only begin like a keyword, such as keyboard, pattern and author, and the counts
that every reply has: `"prompt_tokens":370`. Inside a string that quote would be escaped."""
# One pattern for each keyword is quicker than one for all. The clue for "pass" serves "password" too.
_NAME_CLUES = [
    lazy_pattern(word.encode() + _NOT_FOLLOWED_BY.get(word, b"") + _THEN_A_VALUE, re.VERBOSE)
    for word in KIND_OF_KEYWORD
    if word.isascii() and not any(word != other and word.startswith(other) for other in KIND_OF_KEYWORD)
]
_NAME_CLUES.append(re.compile(rb"--(?=[a-z])[\w.-]{0,40}?(?:pass|pw|secret|key|token)"))  # --db-password
_CHINESE_STARTS = {word[0] for word in KIND_OF_KEYWORD if not word.isascii()}
_CHINESE_CLUES = [start.encode() for start in _CHINESE_STARTS]
_ESCAPED_CHINESE_CLUE = lazy_pattern(rb"\\u(?:%b)" % b"|".join(b"%x" % ord(c) for c in _CHINESE_STARTS))
r"""The first character of a Chinese keyword as a JSON escape: `\u5bc6` for 密."""
_COMMANDS = (b"curl ", b"mysql", b"sshpass ", b"docker login ", b"redis-cli ")
_SCHEME_END = lazy_pattern(rb":(?://|\\+(?:/|u002f))")
r"""The `://` of a URL, also when it is escaped as `:\/\/` or `:\u002f`."""
_SHORT_FLAG = lazy_pattern(rb"-(?<=[ -]-)[upa]")
"""The start of ` -u`, ` -p`, ` -a` or `--user`."""


def finders_for(data: bytes) -> list[Finder]:
    """The finders that may find something in this JSON, given in lower case. The most specific come first."""
    finders: list[Finder] = []
    words = _LONG_WORD.finditer(data.translate(_KEY_CHARACTERS))
    # Take a little of what stands before each long word too, for `Bearer `.
    if long_words := b" ".join(data[max(0, word.start() - _MIN_KEY_LENGTH) : word.end()] for word in words):
        if b"private key" in data:
            finders.append(private_keys)
        finders += dict.fromkeys(finder_for(row) for prefix, row in _PREFIX_CLUES if prefix in long_words)
        if b"bearer " in long_words:
            finders.append(urls_and_commands.bearer_tokens)
        if _THREE_PARTS.search(long_words):
            finders.append(unnamed_tokens.discord_tokens)
        if _LOGIN_NAME.search(data):
            finders.append(unnamed_tokens.login_tokens)
    if (b"@" in data or b"u0040" in data) and _SCHEME_END.search(data):
        finders.append(urls_and_commands.url_passwords)
    if b"@" in data and (b"@tcp(" in data or b"@unix(" in data):
        finders.append(urls_and_commands.dsn_passwords)
    if any(clue.search(data) for clue in _NAME_CLUES) or _has_chinese_keyword(data):
        finders.append(assigned_values)
    if b"identified by " in data or (_SHORT_FLAG.search(data) and any(name in data for name in _COMMANDS)):
        finders.append(urls_and_commands.command_passwords)
    return finders


def _has_chinese_keyword(data: bytes) -> bool:
    """Whether the JSON holds the first character of a Chinese keyword, plain or escaped."""
    # Looking for one byte is quickest, and text with no Chinese seldom has a character's first byte.
    has_plain = any(clue[0] in data and clue in data for clue in _CHINESE_CLUES)
    return has_plain or bool(_ESCAPED_CHINESE_CLUE.search(data))
