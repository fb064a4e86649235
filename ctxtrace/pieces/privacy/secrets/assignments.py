"""Finds the values that are given to a credential's name.

The vaguer the name or the form, the more the value itself has to look like a credential.
"""

import re
from collections.abc import Iterator

from ctxtrace.pieces.privacy.secrets.forms import NAME_AND_SIGN, Assignment, Head
from ctxtrace.pieces.privacy.secrets.hits import Hit
from ctxtrace.pieces.privacy.secrets.names import KIND_OF, Name, judge_name
from ctxtrace.pieces.privacy.secrets.values import is_message, is_mixed, is_random, is_scrambled, stands_in

_MIN_PASSWORD = 4
_MIN_WORD_PASSWORD = 6  # of letters alone, or in a form that may be code
_MIN_SECRET = 8  # in a setting such as JWT_SECRET=
_MIN_TOKEN = 12
_MIN_UNDER_UNCLEAR_NAME = 20
_MIN_TITLE_CASE_WORDS = 4  # fewer are a label, such as "Kata Sandi"
_MAX_PASSPHRASE_WORDS = 12
_MAX_SEARCHED_AGAIN = 200  # a harmless value this short may hold another assignment

_LAST_WORD = re.compile(r"\b[A-Za-z]+ \Z", re.ASCII)
_NETRC_LOGIN = re.compile(r"\blogin \S+\s+\Z")
_LABEL = re.compile(r"(?:x|[a-z]{3,})(?:[_.-](?:[a-z]{2,}|v\d|sha256))+")  # storage_v1_client
_TEST_NAME = re.compile(r"(?:[Tt]est|Example|Benchmark|Fuzz)[A-Z_]|.*(?:::|\.test|_test)")
_ALGORITHM = re.compile(r"(?i)(?:base|sha|md|utf|aes|rsa|argon|pbkdf|pkcs|int|uint)-?\d{1,4}(?:id)?")
_HYPHENATED = re.compile(r"(?i)[a-z\d]+(?:-[a-z]+)+")  # base64-encoded
# Names that label a button, a choice or a folder more often than they hold a password.
_LABEL_NAME = re.compile(r"^(?:pass|pwd|pw)$|(?:reset|forgot|show|hide|change|enter|confirm|invalid|wrong)")


def assigned_values(text: str) -> Iterator[Hit]:
    """Finds each value that its name and its own look mark as a credential."""
    at = 0
    while found := NAME_AND_SIGN.search(text, at):
        at = found.end()
        head = Head(found)
        if not ((name := _credential_name(head)) and (given := head.assignment())):
            continue
        if _is_credential(name, given):
            yield given.start, given.start + len(given.value), name.kind
            at = given.end
        elif given.end - given.start > _MAX_SEARCHED_AGAIN:
            at = given.end


def _credential_name(head: Head) -> Name | None:
    if head.before.endswith("[masked:"):
        return None
    if head.loose_sign == "(" and not head.name.rpartition(".")[2].startswith(("set", "with")):
        return None  # setPassword("x") gives one, but get_password("x") asks for one
    if head.name == "PASS" and head.sign != "=" and not head.found["closed"]:
        return None  # a test runner's verdict
    if head.name in ("pass", "Pass") and head.loose_sign:
        return None  # the verb
    if head.name == "key" and head.before.endswith(("?", "&")):
        return Name("secret", False)
    if head.name.lower() in KIND_OF and (word := _LAST_WORD.search(head.before)):
        return judge_name(word[0] + head.name)  # "API key", "page token"
    return judge_name(head.name)


def _is_credential(name: Name, given: Assignment) -> bool:
    if stands_in(given.value) or _repeats_name(given) or not given.is_literal():
        return False
    if given.head.loose_sign and not given.is_argument():
        return _is_unmistakable(name, given)
    if not name.is_clear:
        return _is_generated(given.value)
    if name.kind == "password":
        return _is_password(given)
    return _is_key_or_token(name, given)


def _repeats_name(given: Assignment) -> bool:
    """Whether it is a constant that spells its own name: `RESET_PASSWORD = "reset-password"`."""
    value, name = (re.sub(r"[\W_]", "", text).lower() for text in (given.value, given.head.name))
    return value in name


def _is_unmistakable(name: Name, given: Assignment) -> bool:
    """Whether it is a credential even with no `=` or `:` before it: "the password is Tr0ub4dor"."""
    head, value = given.head, given.value
    is_set_apart = bool(given.quote) or head.is_setting()
    if not name.is_clear:
        return is_set_apart and _is_generated(value)
    if name.kind != "password":
        return _is_generated(value)
    # Any two English words have a space between them, so a space alone says nothing.
    is_next_word = head.loose_sign.isspace() and head.name.isascii() and not is_set_apart
    if is_next_word and not _NETRC_LOGIN.search(head.before):
        return False
    if given.quote and value.isdigit():
        return len(value) >= _MIN_WORD_PASSWORD
    is_term = _HYPHENATED.fullmatch(value) or _ALGORITHM.fullmatch(value) or value[0] in "(0123456789"
    is_one_word = len(value) >= _MIN_SECRET and " " not in value
    return is_one_word and is_mixed(value) and (not is_term or is_random(value))


def _is_generated(value: str) -> bool:
    """Whether it is long and random enough to be a credential under any name that might be one's."""
    if len(value) < _MIN_UNDER_UNCLEAR_NAME or _LABEL.fullmatch(value):
        return False
    if re.search(r"[ (\[{<]", value):
        return is_scrambled(value)
    return is_mixed(value) and is_random(value)


def _is_key_or_token(name: Name, given: Assignment) -> bool:
    head, value = given.head, given.value
    if " " in value or _LABEL.fullmatch(value):
        return False
    if is_mixed(value):
        return len(value) >= (_MIN_SECRET if head.is_variable and name.kind == "secret" else _MIN_TOKEN)
    is_word = value.isalpha() and (head.is_setting() or value.islower())
    return head.is_variable and is_word and len(value) >= _MIN_TOKEN


def _is_password(given: Assignment) -> bool:
    head, value = given.head, given.value
    if _ALGORITHM.fullmatch(value) or (head.name.lower() == "pass" and _TEST_NAME.match(value)):
        return False
    if len(value) < _MIN_WORD_PASSWORD:
        is_text = head.is_setting() or bool(given.quote)
        return is_text and len(value) >= _MIN_PASSWORD and is_mixed(value)
    if " " not in value and (is_mixed(value) or value.isdigit() or re.search(r"\w[!@#$%^&*]", value)):
        return True
    return _is_password_of_words(given)


def _is_password_of_words(given: Assignment) -> bool:
    """Words may be a label, a message or a variable, so the name and the form must leave no doubt."""
    head, value = given.head, given.value
    if not head.is_variable and _LABEL_NAME.search(head.name.lower()):
        return False
    if head.is_variable and head.is_setting() and value.isalpha() and len(value) >= _MIN_TOKEN:
        return True
    if is_message(value) or not value.isascii() or not re.search(r"[A-Za-z]{2}", value):
        return False
    if " " in value:
        words = len(value.split())
        is_phrase = head.is_variable or (value.istitle() and words >= _MIN_TITLE_CASE_WORDS)
        is_label = value[0].isupper() and not (is_phrase or re.search(r"[\d!]", value))
        is_sentence = words > _MAX_PASSPHRASE_WORDS or value.endswith((".", ":", "?", " "))
        return not (is_label or is_sentence or given.quote == "`")
    if given.quote or head.is_setting():
        return True
    is_indented_code = head.sign == "=" and head.before.endswith((" ", "\t"))
    return given.fills_line() and value.islower() and not is_indented_code
