"""Reads the ways to give a name a value, such as `A=x`, `"a": "x"`, `--a x`, `<a>x</a>`, `密码是x`."""

import re

from ctxtrace.pieces.privacy.secrets.names import KIND_OF
from ctxtrace.pieces.privacy.secrets.values import is_code, is_mixed, is_scrambled

_LOOK_BACK = 60  # characters, for the start of the name and what stands before it

# Spelling out the cases is several times quicker than IGNORECASE.
_SPELLINGS = dict.fromkeys(case(word) for word in KIND_OF for case in (str, str.title, str.upper))
# From a name's telling word up to its value. The rest of the name is found by looking back.
# A `loose` sign is one that prose has too: a comma between strings, "is", a table's bar or a space.
NAME_AND_SIGN = re.compile(
    rf"""(?P<name>(?:{"|".join(_SPELLINGS)})[\w.-]{{0,30}}+)(?P<closed>["'`]?)(?:\]|\*\*)?
    (?: (?P<field>(?:,\s{{0,40}}"[Vv]alue":|\r?\n[ ]{{1,40}}value:|[ ]value=)[ ]?)  # name: PW, value: x
      | [ \t]{{0,40}}+(?P<sign>(?::[ ]?|[ ])?&?(?:str|[Ss]tring)[ ]?= | => | [:?]= | =(?!=) | (?<=[A-Z])=
            | [:：](?!:[A-Za-z])(?:\*\*(?=[ ])|[ ][|>]-?\r?\n)? | [是为為][:：]?)[ \t]{{0,40}}+
      | (?P<tag>>)  # <password>x</password>
      | (?P<loose>(?<=["']),[ ]?(?=["']) | \((?=["']) | [ ]is:?[ ] | [ ]{{1,40}}\|[ ] | [ ]{{1,40}}+)
    )""",
    re.VERBOSE | re.ASCII,
)
# A value never holds a double quote, so that the JSON round it stays valid.
_VALUE = re.compile(
    r"""(?:[bru]?(?P<quote>["'`])|[“‘「]|(?!["'`]))
    (?:(?i:Bearer|Basic|Token|Bot|OAuth|SSWS|(?:Api-?)?Key)[ ])?
    (?P<value>(?(quote)(?:(?!(?P=quote))[ !\#-~À-ɏ]){4,4096}+(?=(?P=quote)|$)
        |(?:(?! &[A-Za-z][A-Za-z_]{0,30}=(?![^\s"']{0,50}[$^*!(\#])  # up to the next name in a query,
              | [;,][A-Za-z][A-Za-z_ ]{0,30}= | ,[A-Za-z_]{2,30}:    # or in a list,
              | [;,](?:\s|$) | ["'`] | </[A-Za-z]                    # or the end of the clause
           )[!-~À-ɏ]){4,}+))""",
    re.VERBOSE | re.ASCII,
)
# The start of a name, read backwards from its telling word. A Chinese name may begin with 分页 or 同步.
_NAME_BACKWARDS = re.compile(r"[\w.-]+|[页頁]|步同", re.ASCII)
_ARGUMENT_END = re.compile(r"""[ ][-\\]|["'`\r\n]|$""")
_LINE_START = re.compile(r"(?:\A|\n)[\d\s→#*>+-]*\Z")
# The quote after `"password="` ends a string. What follows it is JSON or code, up to the next string.
_BETWEEN_STRINGS = re.compile(
    r"(?:[\[\]{},:\s\d.eE+-]|true|false|null)*+$(?<=[\[\]{},:\s])|[,)]+\s|\s|\+[\w.()]+\+$|\)?\.[a-z]+\("
)
_BRACKETS = re.compile(r"[(\[{].*[)\]}(\[{]|[)\]}][(\[{),;.:=]|\($")  # as code has them: e}){let


class Head:
    """A name and the sign after it, from a match of `NAME_AND_SIGN`."""

    def __init__(self, found: re.Match[str]) -> None:
        before = found.string[max(0, found.start() - _LOOK_BACK) : found.start()]
        name_start = _NAME_BACKWARDS.match(before[::-1])
        cut = len(before) - (name_start.end() if name_start else 0)
        self.found = found
        self.before = before[:cut]
        self.name = before[cut:] + found["name"]
        self.sign, self.loose_sign = found["sign"], found["loose"]
        self.is_variable = self.name.isupper()  # as environment variables are written

    def is_setting(self) -> bool:
        """Whether the form is one in which a value without quotes is text, and not code."""
        if self.name.startswith("--") or self.sign == "：":
            return True
        if not self.name.isascii():
            return self.sign == ":"
        if self.found[0] == self.found["name"] + "=":  # in a .env file, a connection string or a query
            return self.is_variable or self.before.endswith((";", "?", "&"))
        return bool(self.found["tag"] or self.found["field"]) or self.before.endswith("ENV ")

    def assignment(self) -> "Assignment | None":
        """This name with its value, if one follows."""
        found = _VALUE.match(self.found.string, self.found.end())
        return Assignment(self, found) if found else None


class Assignment:
    """A name with its value, and what the text round them says of it."""

    def __init__(self, head: Head, found: re.Match[str]) -> None:
        self.head, self._found = head, found
        self.start, self.end = found.span("value")
        self.quote = found["quote"]
        self.value = found["value"]
        # Punctuation at the end belongs to the sentence or the code, unless the value's end is beyond doubt.
        is_whole_setting = head.is_setting() and self.fills_line() and is_mixed(self.value)
        if not (self.quote or head.found["tag"] or is_whole_setting):
            self.value = self.value.rstrip(".,;:)]}")

    def is_literal(self) -> bool:
        """Whether the value is text, and not code."""
        head = self.head
        if head.found["tag"]:
            return self._found.string.startswith("</", self.end) and not self.quote
        if self.quote:
            return not _BETWEEN_STRINGS.match(self.value)
        if head.found["closed"] in ('"', "'") and (head.sign == ":" or head.found["field"]):
            return False  # in JSON and in code, a string has quotes
        if is_scrambled(self.value):
            return True
        if not (head.is_setting() or self.fills_line()) and _BRACKETS.search(self.value):
            return False
        return not is_code(self.value, head.is_setting())

    def is_argument(self) -> bool:
        """Whether it is `--password x` in a command, rather than "use --password instead" in a manual."""
        if self.head.loose_sign != " " or not self.head.is_setting():
            return False
        is_last = bool(_ARGUMENT_END.match(self._found.string, self.end))
        return is_last and not self._found["value"].endswith((".", ","))

    def fills_line(self) -> bool:
        """Whether it is a line of its own, as in a YAML, INI or .env file."""
        ends_line = self._found.string[self.end : self.end + 1] in ("", "\r", "\n")
        is_attribute = self.head.name.startswith(("self.", "this."))
        return ends_line and not is_attribute and bool(_LINE_START.search(self.head.before))
