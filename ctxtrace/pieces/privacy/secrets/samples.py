"""Values that have a credential's shape but come from a manual. They are masked all the same."""

import re

SAMPLE = "sample"
"""Their kind."""

# Parts of the token on jwt.io and of the key in Stripe's reference.
_PUBLISHED = ("SflKxwRJSMeKKF2QT4fw", "_4eC39HqLyjWDarjt")
_STOCK_PHRASE = re.compile(
    r"""(?:(?:my|some|super|duper|top|very|sample|demo)[-_]?){1,3}
    (?:(?:s[e3]cr[e3]t|passw[o0]rd|api|key|token)[-_]?){1,3}(?:1234?)?""",
    re.VERBOSE,
)


def is_sample(value: str) -> bool:
    return any(part in value for part in _PUBLISHED) or bool(_STOCK_PHRASE.fullmatch(value))
