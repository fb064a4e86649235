"""Finds the tokens that have neither a fixed prefix nor a word such as "token" beside them."""

import re
from collections.abc import Iterator

from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.secrets import Hit
from ctxtrace.pieces.privacy.secrets.value_heuristics import is_random, is_stand_in

_DISCORD = lazy_pattern(r"(?<![\w-])[MNO][^\W_]{22,27}+\.[\w-]{6}\.(?P<signature>[\w-]{27,}+)", re.ASCII)
"""A bot's number in base64, a time and a signature, with dots between."""
_IN_PAIR = lazy_pattern(r"""(?<![\w-])(?:access|refresh)["']?: ?["'](?P<secret>[\w.~+/=-]{24,}+)""", re.ASCII)
"""One of a login's two tokens, as in `{"access": "...", "refresh": "..."}`."""


def discord_tokens(text: str) -> Iterator[Hit]:
    """Finds a Discord bot's token by its shape, as in `bot.run("...")`."""
    for match in _DISCORD.finditer(text):
        if is_random(match["signature"]) and not is_stand_in(match[0]):
            yield *match.span(), "discord-token"


def login_tokens(text: str) -> Iterator[Hit]:
    """Finds a random value under the bare name `access` or `refresh`."""
    for match in _IN_PAIR.finditer(text):
        if is_random(match["secret"]) and not is_stand_in(match["secret"]):
            yield *match.span("secret"), "token"
