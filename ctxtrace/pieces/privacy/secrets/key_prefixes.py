"""Finds the API keys and tokens that begin with a known prefix, such as `sk-ant-` or `ghp_`.

To add one, add a row to `KEY_FORMATS` and its kind to the table in docs/privacy.md. `prefilter.py` reads the
rows, and only requires that the key has 16 letters, digits or `_/+.~-` in a row.
"""

import re
from collections.abc import Iterator
from functools import cache

from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.secrets import Finder, Hit
from ctxtrace.pieces.privacy.secrets.value_heuristics import PLACEHOLDER

_TAIL = r"[\w-]{20,}+"
"""The usual rest of a key: 20 or more letters, digits, `_` and `-`."""
KEY_FORMATS = (
    ("anthropic-key", "sk-ant-", _TAIL),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin-", _TAIL),
    # 20 letters and digits after up to two labels (sk-or-v1-...), or 32 characters with a capital among them.
    ("api-key", "sk-", r"(?:(?:[a-z\d]{1,8}-){0,2}[^\W_]{20}|(?=[\w-]{0,32}[A-Z])[\w-]{32})[\w-]*+"),
    # Perhaps a label (tvly-dev-...), and then a capital or a digit before any `_` or `-`.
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
    ("telegram-token", "AA", r"(?<=\d{7}:AA)[\w-]{33}(?![\w-])"),  # after the bot's number, which is public
    ("huggingface-token", "hf_", r"[^\W_]{30,}+"),
    ("npm-token", "npm_", r"[^\W_]{36,}+"),
    ("pypi-token", "pypi-AgE", _TAIL),
    ("sendgrid-key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    # Three to five parts with dots between. `miss` consumes a lone first part, so that it is searched once.
    ("jwt", "eyJ", r"[\w-]{10,}+(?:\.[\w-]{10,}+(?:\.[\w-]*+){1,3}|(?P<miss>))"),
)
r"""Each row is a marker's kind, its prefixes with spaces between, and a pattern for what follows the prefix.

`[^\W_]` is a letter or a digit, so the `npm_` row matches `npm_` and then 36 or more of those. Of two rows
that match at one place, the earlier names the kind.
"""
_WORD_CHARACTER = lazy_pattern(r"(?<!%[\dA-F])(?<![\[;]\d)(?<![\[;]\d\d)[^\W_]", re.ASCII)
"""A letter or digit that makes what follows part of a word, as the `a` does for the `sk-` of `task-`.

The end of a URL's escape (`%20`) or of a terminal's colour code (`ESC[32m`) does not count.
"""
_NEXT_LINE = lazy_pattern(r"[ \t]{0,200}+\r?\n[ \t]{0,200}+([\w-]{8,}+)(?![(:/@]|\.\w| ?=)", re.ASCII)
"""A line break and the word that opens the next line, in group 1, unless that is a name or part of a path."""
_RUN = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
"""A word or a number within a name: `get`, `User` and `2` in `getUser2`."""
_LONG_PIECE = 20
_MEAN_RUN, _MEAN_RUN_IF_LONG = 2.6, 3.3
"""Random text has runs of about two characters, and names of four or more. A long piece leaves less doubt."""
_PREFIXES = tuple(prefix for _, prefixes, _ in KEY_FORMATS for prefix in prefixes.split() if len(prefix) > 2)


@cache
def finder_for(key_format: tuple[str, str, str]) -> Finder:
    """The finder for one row of `KEY_FORMATS`, compiled when it is first needed."""
    kind, prefixes, tail = key_format
    pattern = re.compile(f"(?:{'|'.join(map(re.escape, prefixes.split()))}){tail}", re.ASCII)

    def find_keys(text: str) -> Iterator[Hit]:
        end = 0
        for match in pattern.finditer(text):
            if match.end() <= end:  # within the wrapped lines of the key before
                continue
            is_in_word = match.start() > 0 and _WORD_CHARACTER.match(text, match.start() - 1)
            if not (is_in_word or match.lastgroup == "miss" or PLACEHOLDER.search(match[0])):
                end = _end_of_wrapped(match)
                yield match.start(), end, kind

    return find_keys


def _end_of_wrapped(key: re.Match[str]) -> int:
    """Where a key ends, counting the further lines over which a terminal or an editor has wrapped it."""
    end = key.end()
    while (line := _NEXT_LINE.match(key.string, end)) and _continues(key[0], line[1]):
        end = line.end()
    return end


def _continues(key: str, piece: str) -> bool:
    """Whether a piece of text is more of a key: random, in the same letter cases, and not another key."""
    if piece.startswith(_PREFIXES) or (piece.islower(), piece.isupper()) != (key.islower(), key.isupper()):
        return False
    runs = _RUN.findall(piece)
    longest_mean = _MEAN_RUN_IF_LONG if len(piece) >= _LONG_PIECE else _MEAN_RUN
    return sum(map(len, runs)) < longest_mean * len(runs)
