"""Finds the values that are given to a credential's name, in settings, code, headers and commands."""

import re
from collections.abc import Iterator

from ctxtrace.pieces.secrets.hits import Hit
from ctxtrace.pieces.secrets.names import KIND_OF, Name, judge_name
from ctxtrace.pieces.secrets.values import is_code, is_message, is_mixed, is_random, stands_in

_MIN_PASSWORD = 4
_MIN_WORD_PASSWORD = 6  # of letters alone, or in a form that may be code
_MIN_SECRET = 8  # in a setting such as JWT_SECRET=
_MIN_TOKEN = 12
_MIN_UNDER_UNCLEAR_NAME = 20
_MAX_PASSPHRASE_WORDS = 12
_LOOK_BACK = 60  # characters, for the start of the name and what stands before it
_MAX_SEARCHED_AGAIN = 200  # a harmless value this short may hold another assignment

# Spelling out the cases is several times quicker than IGNORECASE.
_SPELLINGS = dict.fromkeys(case(word) for word in KIND_OF for case in (str, str.title, str.upper))
# From a name's telling word up to its value. The rest of the name is found by looking back.
_NAME_AND_SIGN = re.compile(
    rf"""(?P<name>(?:{"|".join(_SPELLINGS)})[\w.-]{{0,30}}+)(?P<closed>["'`]?)(?:\]|\*\*)?
    (?: (?P<field>(?:,\s{{0,40}}"[Vv]alue":|\r?\n[ ]{{1,40}}value:|[ ]value=)[ ]?)  # name: PW, value: x
      | [ \t]{{0,40}}+(?P<sign>(?::[ ]?|[ ])?&?(?:str|[Ss]tring)[ ]?= | => | [:?]= | =(?!=)
            | [:：](?:\*\*(?=[ ])|[ ][|>]-?\r?\n)? | [是为為][:：]?)[ \t]{{0,40}}+
      | (?P<tag>>)                                                                 # <password>x</password>
      | (?P<loose>(?<=["']),[ ]?(?=["']) | \((?=["']) | [ ]is:?[ ] | [ ]{{1,40}}\|[ ] | [ ]{{1,40}}+)
    )""",
    re.VERBOSE | re.ASCII,
)
# A value never holds a double quote, so that the JSON round it stays valid.
_VALUE = re.compile(
    r"""(?:[bru]?(?P<quote>["'`])|(?!["'`]))
    (?:(?i:Bearer|Basic|Token|Bot|OAuth|SSWS|(?:Api-?)?Key)[ ])?
    (?P<value>(?(quote)(?:(?!(?P=quote))[ !\#-~À-ɏ]){4,4096}+(?=(?P=quote)|$)
        |(?:(?! [&;,][A-Za-z][A-Za-z_ ]{0,30}= | ,[A-Za-z_]{2,30}:  # up to the next name,
              | [;,](?:\s|$) | ["'`] | </[A-Za-z]                   # or the end of the clause
           )[!-~À-ɏ]){4,}+))""",
    re.VERBOSE | re.ASCII,
)
# The start of a name, read backwards from its telling word. A Chinese name may begin with 分页 or the like.
_NAME_BACKWARDS = re.compile(r"[\w.-]+|[页頁]|步同| [A-Za-z]+|", re.ASCII)
_ARGUMENT_END = re.compile(r"""[ ][-\\]|["'`\r\n]|$""")
_LINE_START = re.compile(r"(?:\A|\n)[\d\s→#*>+-]*\Z")
# The quote after `"password="` ends a string. What follows it is JSON or code, up to the next string.
_BETWEEN_STRINGS = re.compile(
    r"(?:[\[\]{},:\s\d.eE+-]|true|false|null)*+$(?<=[\[\]{},:\s])|[,)]+\s|\s|\+[\w.()]+\+$|\)?\.[a-z]+\("
)
_LABEL = re.compile(r"[a-z]{3,}(?:[_.-](?:[a-z]{2,}|v\d))+")  # storage_v1_client
_TEST_NAME = re.compile(r"(?i:test|example|benchmark|fuzz)|.*(?:::|\.test|_test)")
_ALGORITHM = re.compile(r"(?i)(?:base|sha|md|utf|aes|rsa|argon|pbkdf|pkcs|int|uint)-?\d{1,4}(?:id)?")
_HYPHENATED = re.compile(r"(?i)[a-z\d]+(?:-[a-z]+)+")  # base64-encoded
_BRACKETS = re.compile(r"[(\[{].*[)\]}(\[{]|[)\]}][(\[{),;.:=]|\($")  # as code has them: e}){let
# Names that label a button, a choice or a folder more often than they hold a password.
_LABEL_NAME = re.compile(r"^(?:pass|pwd|pw)$|(?:reset|forgot|show|hide|change|enter|confirm|invalid|wrong)")


def assigned_values(text: str) -> Iterator[Hit]:
    """Finds each value that its name and its own look mark as a credential."""
    at = 0
    while head := _NAME_AND_SIGN.search(text, at):
        at = head.end()
        assignment = _Assignment(head)
        name = assignment.judge_name()
        found = _VALUE.match(text, at) if name else None
        if not (name and found):
            continue
        start, end = found.span("value")
        value = found["value"] if found["quote"] else assignment.trimmed(found)
        if assignment.holds_credential(name, value, found):
            yield start, start + len(value), name.kind
            at = end
        elif end - start > _MAX_SEARCHED_AGAIN:
            at = end


class _Assignment:
    """A name and the sign after it, which together say how strictly to judge the value."""

    def __init__(self, head: re.Match[str]) -> None:
        self._head = head
        before = head.string[max(0, head.start() - _LOOK_BACK) : head.start()]
        name_start = _NAME_BACKWARDS.match(before[::-1])
        cut = len(before) - (name_start.end() if name_start else 0)
        self._before, self._name = before[:cut], before[cut:] + head["name"]

    def judge_name(self) -> Name | None:
        name = self._name
        if self._before.endswith("[masked:"):
            return None
        if self._head["loose"] == "(" and not name.rpartition(".")[2].startswith(("set", "with")):
            return None  # setPassword("x") gives one, but get_password("x") asks for one
        if name.split()[-1] == "PASS" and self._head["sign"] != "=" and not self._head["closed"]:
            return None  # a test runner's verdict
        if name.split()[-1] in ("pass", "Pass") and self._head["loose"]:
            return None  # the verb
        if name == "key" and self._before.endswith(("?", "&")):
            return Name("secret", False)
        return judge_name(name)

    def trimmed(self, found: re.Match[str]) -> str:
        """A value without quotes, less the punctuation of the sentence or the code round it."""
        if self._head["tag"] or (
            self._is_setting() and self._fills_line(found) and is_random(found["value"])
        ):
            return found["value"]
        return found["value"].rstrip(".,;:)]}")

    def holds_credential(self, name: Name, value: str, found: re.Match[str]) -> bool:
        if stands_in(value) or self._repeats_name(value) or not self._is_literal(value, found):
            return False
        if not name.is_clear:
            if (
                self._head["loose"]
                and self._head["loose"].strip(" :") in ("", "is")
                and not self._is_setting()
            ):
                return False
            return len(value) >= _MIN_UNDER_UNCLEAR_NAME and _is_generated(value)
        if self._head["loose"] and not self._ends_argument(found):
            return _is_unmistakable(name, value)
        if name.kind == "password":
            return self._is_password(value, found)
        is_variable = self._is_variable()
        shortest = _MIN_SECRET if is_variable and name.kind == "secret" else _MIN_TOKEN
        if len(value) < shortest or " " in value or _LABEL.fullmatch(value):
            return False
        is_word = is_variable and value.isalpha()
        return is_mixed(value) or (is_word and len(value) >= _MIN_TOKEN)

    def _is_literal(self, value: str, found: re.Match[str]) -> bool:
        if self._head["tag"]:
            return found.string.startswith("</", found.end()) and not found["quote"]
        if found["quote"]:
            return not _BETWEEN_STRINGS.match(value)
        if self._head["closed"] in ('"', "'") and (self._head["sign"] == ":" or self._head["field"]):
            return False  # in JSON and in code, a string has quotes
        is_setting = self._is_setting()
        if not (is_setting or self._fills_line(found)) and _BRACKETS.search(found["value"].rstrip(".,;)]}")):
            return False
        return not is_code(value, is_setting)

    def _is_password(self, value: str, found: re.Match[str]) -> bool:
        is_setting, is_bare_pass = self._is_setting(), self._name.split()[-1].lower() == "pass"
        if _ALGORITHM.fullmatch(value) or (is_bare_pass and _TEST_NAME.match(value)):
            return False
        if len(value) < _MIN_WORD_PASSWORD:
            is_text = is_setting or bool(found["quote"])
            return is_text and len(value) >= _MIN_PASSWORD and is_mixed(value)
        if " " not in value and (is_mixed(value) or value.isdigit() or re.search(r"\w[!@#$%^&*]", value)):
            return True
        return self._is_password_of_words(value, found)

    def _is_password_of_words(self, value: str, found: re.Match[str]) -> bool:
        """Words may be a label, a message or a variable, so the name and the form must leave no doubt."""
        is_variable, quote = self._is_variable(), found["quote"]
        if not is_variable and _LABEL_NAME.search(self._name.split()[-1].lower()):
            return False
        if is_variable and not quote and value.isalpha() and len(value) >= _MIN_TOKEN and value.islower():
            return True
        if is_message(value) or not value.isascii() or not re.search(r"[A-Za-z]{2}", value):
            return False
        if " " in value:
            is_label = value[0].isupper() and not (is_variable or re.search(r"[\d!]", value))
            is_sentence = value.count(" ") >= _MAX_PASSPHRASE_WORDS or value.endswith((".", ":", "?", " "))
            return not (is_label or is_sentence or quote == "`")
        if quote or self._is_setting():
            return True
        is_statement = self._head["sign"] == "=" and self._before.endswith(
            (" ", "\t")
        )  # indented, as code is
        return self._fills_line(found) and value.islower() and not is_statement

    def _repeats_name(self, value: str) -> bool:
        """Whether it is a constant that spells its own name: `RESET_PASSWORD = "reset-password"`."""
        return re.sub(r"[\W_]", "", value).lower() in re.sub(r"[\W_]", "", self._name).lower()

    def _is_variable(self) -> bool:
        """Whether the name is written as an environment variable's."""
        return self._name.isupper() and " " not in self._name

    def _is_setting(self) -> bool:
        """Whether the form is one in which a value without quotes is text, and not code."""
        head = self._head
        if self._name.startswith("--"):
            return True
        if not self._name.isascii():
            return head["sign"] in (":", "：")
        if head["sign"] == "=" and head[0].endswith(head["name"] + "="):
            return self._is_variable() or self._before.endswith((";", "?", "&"))
        return bool(head["tag"] or head["field"]) or self._before.endswith("ENV ")

    def _ends_argument(self, found: re.Match[str]) -> bool:
        """Whether it is `--password x` in a command, rather than "use --password instead" in a manual."""
        is_last = bool(found["quote"] or _ARGUMENT_END.match(found.string, found.end()))
        return (
            self._head["loose"] == " " and self._is_setting() and is_last and found["value"][-1] not in ".,"
        )

    def _fills_line(self, found: re.Match[str]) -> bool:
        """Whether the assignment is a line of its own, as in a YAML, INI or .env file."""
        after = found.string[found.end() : found.end() + 1]
        is_attribute = self._name.startswith(("self.", "this."))
        return after in ("", "\r", "\n") and not is_attribute and bool(_LINE_START.search(self._before))


def _is_generated(value: str) -> bool:
    return " " not in value and is_mixed(value) and is_random(value) and not re.search(r"[(\[{<]", value)


def _is_unmistakable(name: Name, value: str) -> bool:
    """Whether it is a credential even with no `=` or `:` before it, as in "the password is Tr0ub4dor"."""
    if name.kind != "password":
        return len(value) >= _MIN_UNDER_UNCLEAR_NAME and _is_generated(value)
    is_word = " " not in value and not _HYPHENATED.fullmatch(value) and not value[0].isdigit()
    if _ALGORITHM.fullmatch(value):
        return False
    return len(value) >= _MIN_SECRET and is_mixed(value) and (is_word or _is_generated(value))
