"""One spelling for text that is to be compared: lower case, half width, Simplified characters."""

import re
import unicodedata
from pathlib import Path

HAN = "\u3400-\u9fff"


def table(name: str) -> list[list[str]]:
    """The rows of a word list in this package."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


_PLAIN = str.maketrans({pair[0]: pair[1] for row in table("simplified.txt") for pair in row} | {"’": "'"})


def fold(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
    return " ".join(text.lower().replace("*", "").replace("`", "").split())


def cues(english: str, chinese: str) -> str:
    """A pattern for any of these space-separated patterns. In the English, `_` is a space or a hyphen."""
    words = "|".join(english.split()).replace("_", "[ -]")
    return rf"(?:(?<![a-z])(?:{words})(?![a-z])|(?![a-z ])(?:{'|'.join(chinese.split())}))"


def compile_cues(english: str, chinese: str) -> re.Pattern[str]:
    """The compiled pattern of `cues`."""
    return re.compile(cues(english, chinese))


def is_chinese(text: str) -> bool:
    return len(re.findall(f"[{HAN}]", text)) > len(re.findall("[A-Za-z]+", text))
