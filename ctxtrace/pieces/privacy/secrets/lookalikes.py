"""Recognises code and output that only reads like `password: value`: types, styles and test results."""

import re

from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.secrets.assignment_syntax import Assignment

_TYPE = lazy_pattern(
    r"""String! | [&*]?(?:[a-z_][a-z\d_]*(?:::|\.))*
    (?: (?:[Uu]?[Ii]nt|[Bb]ytes|[Ff]loat)(?:8|16|32|64|128|256)(?:Array|_t)?
      | [A-Z]\w*(?:Private|Secret|Signing)Key
      | (?:OAuth[12]|[A-Z][A-Za-z]{0,5}(?:32|64|128|256|384|448|509|512|25519)(?:[kr]1)?)?(?:[A-Z][a-z]{2,})*
        (?:Key|Keypair|Token|Secret|Credentials?|String|Str|Bytes|Array|Buffer)
    )""",
    re.VERBOSE,
)
"""A type's name: `bytes32`, `String!`, `OAuth2AccessToken`, `x25519_dalek::StaticSecret`.

Only the numbers of sizes and algorithms count, so `Top5Secret` is no type.
"""
_COLOUR = r"\#(?:[\da-fA-F]{3,4}|[\da-fA-F]{6}|[\da-fA-F]{8})"
_STYLE = lazy_pattern(rf"(?:{_COLOUR}|-?[\d.]+(?:r?em|px|pt|ms|s|v[hw]|deg|%))(?:[;}}!].*)?")
"""A colour or a length, and what follows it in a minified style sheet: `#4ade80`, `1.25rem;--fail:red`."""
_PSEUDO_CLASS = lazy_pattern(r"(?:nth|first|last|only|focus|placeholder)-[a-z-]+(?:[({,:].*)?")
"""What follows the colon in a selector such as `.password:focus-visible{`."""
_VERDICT_LINE = lazy_pattern(r"--- (?:PASS|FAIL|SKIP): \S*\Z|=== (?:RUN|PAUSE|CONT|NAME) +\S*\Z")
"""A line of Go's test output, up to somewhere in the test's name: `--- PASS: TestLogin/`."""
_TEST_NAME = lazy_pattern(r"(?:[Tt]est|Example|Benchmark|Fuzz)[A-Z_]|.*(?:::|\.test|_test)")
"""The start of what a test runner prints after `pass:`, such as `TestLogin` or `app.test.js`."""
_TALLY = lazy_pattern(r"(?i)[\d.]+(?:%|[ ,;|]+(?:fail|skip|error|total))")
"""A share, or a count with the next one: the `120000 fail` of `pass=120000 fail=3`."""
_VERSION = lazy_pattern(r"v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?(?:/go\.mod)?")
"""A package's version, which may end in a commit's hash: `v0.0.0-20200101120000-0a1b2c3d4e5f`."""
_CONDITION = lazy_pattern(r"""\s\?\s+["'`]?\Z""")
"""What precedes the first branch of a conditional expression: the ` ? '` of `ok ? 'PASS' : 'FAILED'`."""


def is_lookalike(assignment: Assignment) -> bool:
    """Whether this is a type annotation, a style, a version, a test's result or a condition's branches."""
    left = assignment.left
    if left.sign == ":" and _CONDITION.search(left.before) and " :" in left.match[0]:
        return True
    if left.loose_sign and _VERSION.fullmatch(assignment.value):
        return True
    return _is_annotation(assignment) or _is_style(assignment) or _is_test_output(assignment)


def _is_annotation(assignment: Assignment) -> bool:
    """Whether the value is the name's type, as in `private_key: Ed25519PrivateKey`."""
    left = assignment.left
    may_have_type = left.sign == ":" and not (assignment.quote or left.is_env_variable or left.is_setting())
    return may_have_type and bool(_TYPE.fullmatch(assignment.value))


def _is_style(assignment: Assignment) -> bool:
    """Whether this is a CSS variable (`--pass: #4ade80;`), a theme's colour, or a selector."""
    left, value = assignment.left, assignment.value
    if left.sign != ":":
        return False
    if left.name.startswith("--") or left.before.endswith(("$", "@")):
        is_keyword = (
            value.isalpha() and value.islower() and assignment.text_from_value().startswith(f"{value};")
        )
        return is_keyword or bool(_STYLE.fullmatch(value))
    if left.name.lower() == "pass" and re.fullmatch(_COLOUR, value):
        return True
    return "." in left.name and bool(_PSEUDO_CLASS.fullmatch(value))


def _is_test_output(assignment: Assignment) -> bool:
    """Whether this is a test's name after its verdict, a part of such a name, or a count of passes."""
    left = assignment.left
    if _VERDICT_LINE.search(left.before):
        return True
    is_verdict = left.name.lower() == "pass"
    return is_verdict and bool(
        _TEST_NAME.match(assignment.value) or _TALLY.match(assignment.text_from_value())
    )
