"""Finds the keys that are known by their own look: a provider's prefix, or a PEM header."""

import re
from collections.abc import Iterator
from functools import cache, partial

from ctxtrace.pieces.privacy.secrets.hits import Finder, Hit
from ctxtrace.pieces.privacy.secrets.values import PLACEHOLDER

_TAIL = r"[\w-]{20,}+"
# Each shape is its kind, its prefixes, and a pattern for what follows the prefix.
SHAPES = (
    ("anthropic-key", "sk-ant-", _TAIL),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin-", _TAIL),
    ("api-key", "sk-", r"(?:(?:[a-z\d]{1,8}-){0,2}[^\W_]{20}|(?=[\w-]{0,32}[A-Z])[\w-]{32})[\w-]*+"),
    ("api-key", "gsk_ xai- pplx- tvly- nvapi- lsv2_", r"(?:[a-z]{2,4}[-_])?(?=[a-z]{0,40}[A-Z\d])" + _TAIL),
    ("stripe-key", "sk_live_ sk_test_ rk_live_ whsec_", r"[^\W_]{16,}+"),
    ("aws-key", "AKIA ASIA", r"[A-Z\d]{16}(?![^\W_])"),
    ("aws-key", "ABSK bedrock-api-key-", r"[\w+/]{60,}+=*"),
    ("alibaba-key", "LTAI", r"[^\W_]{12,20}+(?![\w+/])"),
    ("tencent-key", "AKID", r"[^\W_]{32}(?![^\W_])"),
    ("google-key", "AIza GOCSPX-", r"[\w-]{28,}+"),
    ("google-token", "ya29.", r"(?:\w\.)?" + _TAIL),
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"[^\W_]{20}\w*+"),
    ("gitlab-token", "glpat-", _TAIL),
    ("slack-token", "xoxb- xoxp- xoxa- xoxs- xapp-", r"\d[\w-]{10,}+"),
    ("slack-webhook", "hooks.slack.com/services/", r"[\w/]{30,}+"),
    ("huggingface-token", "hf_", r"[^\W_]{30,}+"),
    ("npm-token", "npm_", r"[^\W_]{36,}+"),
    ("pypi-token", "pypi-AgE", _TAIL),
    ("sendgrid-key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    # `miss` consumes a lone first part, so that it is not searched again from each of its letters.
    ("jwt", "eyJ", r"[\w-]{10,}+(?:\.[\w-]{10,}+(?:\.[\w-]*+){1,3}|(?P<miss>))"),
)
# The "sk-" in "task-" is no prefix. A URL's escape (%20) or a terminal's colour (ESC[32m) is not a word.
_WORD_BEFORE = re.compile(r"(?<!%[\dA-F])(?<![\[;]\d)(?<![\[;]\d\d)[^\W_]", re.ASCII)
_BASE64 = r"[A-Za-z\d+/=]"
_PRIVATE_KEY = re.compile(
    # Between its lines may stand quotes, indentation or line numbers. It may be cut short.
    rf"""BEGIN[A-Z ]{{1,20}}PRIVATE\ KEY(?:\ BLOCK)?-----
    (?:(?!-----).){{0,160}}?(?<!{_BASE64})(?!(?<=,)[\dA-F]{{32}}\s)
    (?P<secret>{_BASE64}{{32,}}+(?:[^A-Za-z]{{1,24}}?{_BASE64}{{40,}}+)*+
        (?:(?:[^A-Za-z]{{1,24}}?{_BASE64}{{1,39}}+){{1,2}}?(?=[^A-Za-z]{{0,24}}-----END)|\n{_BASE64}++$)?)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_KEY_LINE = re.compile(rf"(?<!{_BASE64})[\d+/=]*+[A-Za-z]{_BASE64}*+")


@cache
def finder_of(shape: tuple[str, str, str]) -> Finder:
    """The finder for one of `SHAPES`, compiled when it is first needed."""
    kind, starts, rest = shape
    pattern = re.compile(f"(?:{'|'.join(map(re.escape, starts.split()))}){rest}", re.ASCII)
    return partial(_shaped, kind, pattern)


def _shaped(kind: str, pattern: re.Pattern[str], text: str) -> Iterator[Hit]:
    for found in pattern.finditer(text):
        start = found.start()
        in_word = start and _WORD_BEFORE.match(text, start - 1)
        if not (in_word or found.lastgroup == "miss" or PLACEHOLDER.search(found[0])):
            yield start, found.end(), kind


def private_keys(text: str) -> Iterator[Hit]:
    """Finds the body of each PEM private key."""
    for found in _PRIVATE_KEY.finditer(text):
        start, end = found.span("secret")
        if '"' in found["secret"]:  # line by line, to leave the JSON or the code round them whole
            yield from ((*line.span(), "private-key") for line in _KEY_LINE.finditer(text, start, end))
        else:
            yield start, end, "private-key"
