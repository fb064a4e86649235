"""Recognises the example credentials of manuals. They are masked too, but as the kind `sample`."""

import re

SAMPLE = "sample"
"""The marker's kind for an example credential. The `secret` rule does not report it."""

_PUBLISHED = ("SflKxwRJSMeKKF2QT4fw", "_4eC39HqLyjWDarjt")
"""Parts of the token on jwt.io and of the key in Stripe's reference."""
_STOCK_PHRASE = re.compile(
    r"""(?:(?:my|some|super|duper|top|very|sample|demo)[-_]?){1,3}
    (?:(?:s[e3]cr[e3]t|passw[o0]rd|api|key|token)[-_]?){1,3}(?:1234?)?""",
    re.VERBOSE,
)
"""A secret made of stock words, such as `mysecretkey` or `super-s3cret-token123`."""


def is_sample(value: str) -> bool:
    """Whether a credential's value is a well-known example, or is made of stock words."""
    return any(part in value for part in _PUBLISHED) or bool(_STOCK_PHRASE.fullmatch(value))
