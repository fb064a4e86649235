"""Finds the values that are assigned to a credential's name, as in `DB_PASSWORD=fake123`.

The vaguer the name or the syntax, the more the value itself has to look like a credential.
"""

import re
from collections.abc import Iterator

from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.secrets import Hit
from ctxtrace.pieces.privacy.secrets import value_heuristics as heuristics
from ctxtrace.pieces.privacy.secrets.assignment_syntax import NAME_AND_SIGN, Assignment, LeftSide
from ctxtrace.pieces.privacy.secrets.credential_names import KIND_OF_KEYWORD, CredentialName, judge_name
from ctxtrace.pieces.privacy.secrets.lookalikes import is_lookalike

# The shortest values that count, in characters.
_MIN_PASSWORD = 4
_MIN_WORD_PASSWORD = 6  # of letters or digits alone, or where it may be code
_MIN_SECRET = 8  # under a name such as JWT_SECRET, or as a password in a sentence
_MIN_TOKEN = 12
_MIN_UNDER_UNCLEAR_NAME = 20

_MIN_TITLE_CASE_WORDS = 4
"""A value in title case with fewer words is a label, such as "Kata Sandi", and not a passphrase."""
_MAX_PASSPHRASE_WORDS = 12
_MAX_SEARCHED_AGAIN = 200
"""A harmless value of up to this many characters is searched for another assignment inside it."""

_LAST_WORD = lazy_pattern(r"\b[A-Za-z]+ \Z", re.ASCII)
"""The word just before a name: the `API ` of `API key`."""
_HEX_KEY = lazy_pattern(r"""\\*+["'`]?((?=\d*[a-f])[\da-f]{32})(?![\w.-]\w|\w)""", re.ASCII | re.IGNORECASE)
"""32 hexadecimal digits, in group 1. Many map and weather services take such a key under the name `key`."""
_NETRC_LOGIN = lazy_pattern(r"\blogin \S+\s+\Z")
"""What precedes `password` in a .netrc file: `login ann `."""
_LABEL = lazy_pattern(r"(?:x|[a-z]{3,})(?:[_.-](?:[a-z]{2,}|v\d|sha256))+")
"""An identifier made of words: `storage_v1_client`, `x-api-key`."""
_ALGORITHM = lazy_pattern(r"(?i)(?:base|sha|md|utf|aes|rsa|argon|pbkdf|pkcs|int|uint)-?\d{1,4}(?:id)?")
"""A technical term with a number in it: `sha256`, `UTF-8`, `argon2id`."""
_HYPHENATED = lazy_pattern(r"(?i)[a-z\d]+(?:-[a-z]+)+")
"""A compound word, such as `base64-encoded`."""
_LABEL_NAME = lazy_pattern(r"^(?:pass|pwd|pw)$|(?:reset|forgot|show|hide|change|enter|confirm|invalid|wrong)")
"""A name that labels a button, a choice or a folder more often than a password: `forgot_password`, `pwd`."""


def assigned_values(text: str) -> Iterator[Hit]:
    """Finds each value that both its name and its own look mark as a credential."""
    position = 0
    while match := NAME_AND_SIGN.search(text, position):
        position = match.end()
        left = LeftSide(match)
        name = _credential_name(left)
        if _is_bare_key(left) and (key := _HEX_KEY.match(text, position)):
            yield *key.span(1), "secret"
            continue
        if not name or not (assignment := left.assignment()):
            continue
        if _is_credential(name, assignment) and not is_lookalike(assignment):
            yield assignment.start, assignment.start + len(assignment.value), name.kind
            position = assignment.end
        elif assignment.end - assignment.start > _MAX_SEARCHED_AGAIN:
            position = assignment.end


def _is_bare_key(left: LeftSide) -> bool:
    """Whether a value is assigned to plain "key", with no word before it such as "cache" or "public"."""
    if left.name.lower() != "key" and not left.name.endswith("u0026key"):  # JSON may escape a query's `&`
        return False
    word = _LAST_WORD.search(left.before)
    return bool(left.sign) and (not word or judge_name(f"{word[0]}key".upper()) is not None)


def _credential_name(left: LeftSide) -> CredentialName | None:
    """Judges the name together with the text around it. None if it names no credential there."""
    if left.before.endswith("[masked:"):
        return None
    if left.loose_sign == "(" and not left.name.rpartition(".")[2].startswith(("set", "with")):
        return None  # setPassword("x") gives one, but get_password("x") asks for one
    if left.name == "PASS" and left.sign != "=" and not left.match["closed"]:
        return None  # a test runner's verdict
    if left.name in ("pass", "Pass") and left.loose_sign:
        return None  # the verb
    if left.name == "key" and left.before.endswith(("?", "&")):
        return CredentialName("secret", is_clear=False)  # ?key= in a URL
    if left.name.lower() in KIND_OF_KEYWORD and (word := _LAST_WORD.search(left.before)):
        return judge_name(word[0] + left.name)  # "API key", "page token"
    return judge_name(left.name)


def _is_credential(name: CredentialName, assignment: Assignment) -> bool:
    """Whether the value is a credential, by the test that suits its name and its sign."""
    if heuristics.is_stand_in(assignment.value) or _repeats_name(assignment) or not assignment.is_literal():
        return False
    if assignment.left.loose_sign and not assignment.is_argument():
        return _is_unmistakable(name, assignment)
    if not name.is_clear:
        return _is_generated(assignment.value)
    if name.kind == "password":
        return _is_password(assignment)
    return _is_key_or_token(name, assignment)


def _repeats_name(assignment: Assignment) -> bool:
    """Whether this is a constant that spells its own name: `RESET_PASSWORD = "reset-password"`."""
    value, name = (re.sub(r"[\W_]", "", text).lower() for text in (assignment.value, assignment.left.name))
    return value in name


def _is_unmistakable(name: CredentialName, assignment: Assignment) -> bool:
    """Whether the value is a credential even with no `=` or `:` before it: "the password is Tr0ub4dor"."""
    left, value = assignment.left, assignment.value
    is_set_apart = bool(assignment.quote) or left.is_setting()
    if not name.is_clear:
        return is_set_apart and _is_generated(value)
    if name.kind != "password":
        return _is_generated(value)
    # Any two English words have a space between them, so a space alone says nothing.
    is_next_word = left.loose_sign.isspace() and left.name.isascii() and not is_set_apart
    if is_next_word and not _NETRC_LOGIN.search(left.before):
        return False
    if assignment.quote and value.isdigit():
        return len(value) >= _MIN_WORD_PASSWORD
    is_term = _HYPHENATED.fullmatch(value) or _ALGORITHM.fullmatch(value) or value[0] in "(0123456789"
    is_one_word = len(value) >= _MIN_SECRET and " " not in value
    return is_one_word and heuristics.is_mixed(value) and (not is_term or heuristics.is_random(value))


def _is_generated(value: str) -> bool:
    """Whether the value is long and random enough to count under an unclear name, such as `MAILGUN_KEY`."""
    if len(value) < _MIN_UNDER_UNCLEAR_NAME or _LABEL.fullmatch(value):
        return False
    if re.search(r"[ (\[{<]", value):
        return heuristics.is_scrambled(value)
    return heuristics.is_mixed(value) and heuristics.is_random(value)


def _is_key_or_token(name: CredentialName, assignment: Assignment) -> bool:
    """Whether the value counts under a clear name of a key or a token: `api_key: fake1234fake`.

    A value of letters alone counts only under a name in capitals.
    """
    left, value = assignment.left, assignment.value
    if " " in value or _LABEL.fullmatch(value):
        return False
    if heuristics.is_mixed(value):
        return len(value) >= (_MIN_SECRET if left.is_env_variable and name.kind == "secret" else _MIN_TOKEN)
    is_word = value.isalpha() and (left.is_setting() or value.islower())
    return left.is_env_variable and is_word and len(value) >= _MIN_TOKEN


def _is_password(assignment: Assignment) -> bool:
    """Whether the value counts under a clear name of a password: `fake123`, `12345678`, `not@real`."""
    left, value = assignment.left, assignment.value
    if _ALGORITHM.fullmatch(value):
        return False
    if len(value) < _MIN_WORD_PASSWORD:
        is_text = left.is_setting() or bool(assignment.quote)
        return is_text and len(value) >= _MIN_PASSWORD and heuristics.is_mixed(value)
    is_unlike_words = heuristics.is_mixed(value) or value.isdigit() or re.search(r"\w[!@#$%^&*]", value)
    if is_unlike_words and " " not in value:
        return True
    return _is_password_of_words(assignment)


def _is_password_of_words(assignment: Assignment) -> bool:
    """Whether a value made of words is a password, as in `DB_PASSWORD="correct horse battery staple"`.

    Words may also be a label, a message or a variable, so the name and the syntax must leave no doubt.
    """
    left, value = assignment.left, assignment.value
    if not left.is_env_variable and _LABEL_NAME.search(left.name.lower()):
        return False
    if left.is_env_variable and left.is_setting() and value.isalpha() and len(value) >= _MIN_TOKEN:
        return True
    if heuristics.MESSAGE_WORD.search(value) or not value.isascii() or not re.search(r"[A-Za-z]{2}", value):
        return False
    if " " in value:
        words = len(value.split())
        is_phrase = left.is_env_variable or (value.istitle() and words >= _MIN_TITLE_CASE_WORDS)
        is_label = value[0].isupper() and not (is_phrase or re.search(r"[\d!]", value))
        is_sentence = words > _MAX_PASSPHRASE_WORDS or value.endswith((".", ":", "?", " "))
        return not (is_label or is_sentence or assignment.quote == "`")
    if assignment.quote or left.is_setting():
        return True
    is_indented_code = left.sign == "=" and left.before.endswith((" ", "\t"))
    return assignment.fills_line() and value.islower() and not is_indented_code
