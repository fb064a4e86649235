"""Tells a credential's value from what often stands in its place: a placeholder, a path, code or prose."""

import re

PLACEHOLDER = re.compile(
    r"""(?i)x{5} | ^x+$ | \*{3} | \.{3} | example | placeholder | redacted | dummy
    | change[-_ ]?(?:me|this|it)
    | (?:your|insert|replace)[\w-]{0,20}(?:key|token|secret|pass|pwd|here) | [-_]here$ | replace[-_]?me""",
    re.VERBOSE,
)
_STOCK_WORD = re.compile(
    r"""(?i)(?:(?:my|the|a|db|user|some|test|new|old)[-_]?){0,2}(?:pass(?:word|wd)?|pwd?|secret|token|key)
    | string|required|optional|undefined|postgres|root|admin|guest|test|user|bar""",
    re.VERBOSE,
)
_REFERENCE = re.compile(
    r"""\$\{[\w{] | \$\([a-zA-Z]{2} | \#\{\w | \{[{%] | <%           # ${PW}, $(cat pw), {{ pw }}
    | \$(?:[A-Z_]+|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+)\d?(?:$|[}/.:]|->)  # $PW
    | %\(\w+\) | %s\b | %\w+%$ | .*\{(?:[a-z_][a-z_.]+\d?(?:!r)?|[A-Z_]{3,}|\d|)\}  # other templates
    | <[\w -]+>?$ | \[[\w -]+\]?$ | \([a-z -]+\)?$ | \{[\w.]+(?:!r)?\}?$  # <password>, [hidden], (none)
    | \{[a-z_.]{3,}\( | ![A-Za-z]+$ | \d{4}-\d\d-\d\dT\d\d:              # {quote(pw)}, a YAML tag, a time
    | --[a-z]{2}[a-z-]*(?:$|=) | -----BEGIN | \w+:// | arn: | ENC[\[(]  # the next flag, a link, ciphertext
    | \\x[\da-f]{2} | .*\[.*(?:a-z|A-Z|0-9) | .*\[masked:                # bytes, a pattern, a marker
    """,
    re.VERBOSE,
)
_PATH = re.compile(
    r"(?:~|\.\.?|[a-z]{3,}/[\w.-]+)?/[\w.@/~ -]*|/(?:home|opt|srv|usr|var|Users)/.*|[A-Za-z]:[\\/].*"
)
_PLAIN_START = re.compile(r"[~.]*/(?:\.?[a-z]{3,}|Users|Volumes)/|[A-Za-z]:")
_FILE = re.compile(r"[\w.@/\\-]+\.(?:pem|key|crt|pub|p8|p12|pfx|jks|json|txt|ya?ml|env|py|js|ts|go|html|md)")

# A text is cut where its case changes or digits begin. Names give long pieces; random text gives short ones.
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_READABLE = re.compile(
    r"""(?i)(?=.*[aeiouy]) (?!.*[^aeiouy]{5}) (?!.*(?:[jv][^aeiouy]|q[^u]|[bcdfghjkmpqvw][jxz])) [a-z]{3,}
    | id|db|to|of|is|my|pw|pwd|jwt|sql|str""",
    re.VERBOSE,
)
_MIN_SCRAMBLED_SYMBOLS = 3
_MIN_RANDOM_PIECES = 5
_MIN_READABLE_PIECE = 3.2  # letters, on average
_MAX_READABLE_SHARE = 0.65

_EXPRESSION = re.compile(
    r"[*&@!$(\[{]{0,2}(?P<names>[A-Za-z_]\w*+(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*+)*+)(?P<rest>[(\[<,);}]\$?[^#$%^@]*)?"
)
_OBJECT = re.compile(r"(?:self|this|cls|os|process|env|args|opts|options|config|cfg|settings|secrets|var)\.")
_CREDENTIAL_VARIABLE = re.compile(r"(?i)(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|creds?)\d?$")
_SNAKE_CASE = re.compile(r"_*[a-z]+\d{0,2}(?:_[a-z]+\d?)+|_*[A-Z]+\d{0,2}(?:_[A-Z]+\d?)+")
_NUMBER = re.compile(r"(?<!\d)(?!(?:16|32|64|128|256|509|512)(?!\d))\d\d")  # not the 64 of base64
# What a form, a validator or a log says about a password, and the word itself in other languages.
_MESSAGE_WORD = re.compile(
    r"""(?i)passw|passphrase|\b(?:must|should|please|enter|cannot|not|no|at\ least|too|your|the\ user|if|used
    |require[ds]|optional|invalid|incorrect|wrong|missing|empty|unknown|unset|hidden|masked|encrypted|hashed|expired
    |changed|unchanged|updated|accepted|rejected|denied|failed|passed|valid|enabled|disabled|provided|default
    |characters?|field|text|input|value|none|null|true|false|boolean|bytes|varchar|secret|credentials?|prompt
    |[bs]crypt|(?:un)?reserved|account|sample|options?|flags?|arguments?|instead
    |wachtwoord|senha|parola|salasana|heslo|adgangskode|contrasena|passe)\b""",
    re.VERBOSE,
)


def stands_in(value: str) -> bool:
    """Whether the value only stands in for a credential, as `${PW}`, `changeme` and `~/.ssh/id_rsa` do."""
    if _STOCK_WORD.fullmatch(value) or PLACEHOLDER.search(value) or is_path(value):
        return True
    return bool(_REFERENCE.match(value[:200]))


def is_path(value: str) -> bool:
    """Whether it is a file's path. Base64 may begin with a slash too, but does not read as words."""
    if _FILE.fullmatch(value):
        return True
    return bool(_PATH.fullmatch(value) and (_PLAIN_START.match(value) or not is_random(value)))


def is_random(value: str) -> bool:
    """Whether a machine made it up: `Xk9ptgUzEj` and `917b8538a0` are random, `oauth2ClientSecret` is not."""
    pieces = _PIECE.findall(value[:200])
    if len(pieces) < _MIN_RANDOM_PIECES:
        return False
    readable = sum(len(piece) for piece in pieces if _READABLE.fullmatch(piece))
    numbers = sum(piece.isdigit() for piece in pieces)
    length = sum(map(len, pieces))
    is_choppy = length < _MIN_READABLE_PIECE * len(pieces) and "".join(pieces) in value
    return is_choppy or readable <= _MAX_READABLE_SHARE * length or numbers >= _MIN_RANDOM_PIECES


def is_mixed(value: str) -> bool:
    """Whether it has letters with digits, or letters whose case changes at random."""
    if re.search(r"\d", value):
        return bool(re.search("[A-Za-z]", value))
    return len(re.findall("[a-z][A-Z]", value)) >= 2 and is_random(value)


def is_scrambled(value: str) -> bool:
    """Whether it is random and has symbols that code seldom has, as `k3(x#1^a)Zq` does."""
    symbols = set(value[:200]) & set("#%^@$*~|")
    is_unlike_code = len(symbols) >= _MIN_SCRAMBLED_SYMBOLS or bool(symbols & set("#^@"))
    return is_unlike_code and " " not in value and is_random(value)


def is_message(value: str) -> bool:
    """Whether these words speak of a password (`must not be empty`, `incorrect`) rather than being one."""
    return bool(_MESSAGE_WORD.search(value))


def is_code(value: str, is_setting: bool) -> bool:
    """Whether a value without quotes is an expression, such as `self.auth.token` or `get_pw2()`.

    In a setting such as `DB_PASSWORD=summer.rain`, only the plainest signs of code count.
    """
    expression = _EXPRESSION.fullmatch(value)
    if not expression:
        return False
    names, rest = expression["names"], expression["rest"]
    if _OBJECT.match(names):
        return True
    owner, _, member = names.rpartition(".")
    is_call = bool(rest) and rest.startswith("(")
    if not is_setting and not is_random(member):  # names with numbers in them: ed25519.load_key(data)
        if _CREDENTIAL_VARIABLE.search(member) and (is_call or owner.islower()):
            return True
        if is_call and (owner or "_" in member or "::" in member):
            return True
    if any(map(is_random, names.split("."))) or _NUMBER.search(names):
        return False
    if rest:
        return "_" in names or "." in names or not is_random(value) or bool(re.match("[a-z]{3,}$", names))
    is_compound = bool(_SNAKE_CASE.fullmatch(names) or re.search(r"[.>:]", names))
    if _CREDENTIAL_VARIABLE.search(names):
        return is_compound or (names[0].islower() and not is_setting)
    return is_compound and not is_setting
