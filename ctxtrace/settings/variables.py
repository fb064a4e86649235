"""Settings from CTXTRACE_* variables, and what to do about a variable that names no setting."""

import os
import re

from ctxtrace import folders
from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.settings.values import NAMES, Values, parse
from ctxtrace.warn import warn_once

VARIABLES = {name: f"CTXTRACE_{name.upper()}" for name in NAMES}
INHERITED = "CTXTRACE_INHERITED"
_KNOWN = {
    *VARIABLES.values(),
    INHERITED,
    folders.started.variable,
    folders.private.variable,
    "CTXTRACE_LINEAGE",
    "CTXTRACE_RUN",
    "CTXTRACE_CORPUS",
}
_PREFIX = re.compile(r"(?i)ctx_?trace")

_TELLING_WORDS = {
    "disable": ("disable", "disabled", "enable", "enabled"),
    "content": ("content", "contents"),
    "redact": ("redact", "redaction", "mask", "masking", "scrub"),
    "sample": ("sample", "sampling"),
}
"""These point to the setting anywhere in a name, also misspelt: NO_CONTENT, REDCAT_PATTERNS."""
_TELLING_NAMES = {
    "disable": ("", "on", "off", "active", "record", "norecord", "recording", "trace", "notrace", "tracing"),
    "content": ("text", "notext", "context", "private", "privacy"),
    "sample": ("rate",),
}
"""These point to it only as the whole name: CTXTRACE_RECORD does, and CTXTRACE_RECORD_DIR does not."""
_TYPO_LIKENESS = 0.82
"""difflib's ratio. One wrong or swapped letter in six scores 0.83, and "example" for "sample" 0.77."""


def from_variables() -> Values:
    """An empty variable counts as unset. One that may be a misspelt privacy setting is an error."""
    for variable in list(os.environ):
        if variable not in _KNOWN and _PREFIX.match(variable) and os.environ.get(variable):
            _report_unknown(variable)
    values: Values = {}
    for name, variable in VARIABLES.items():
        if text := os.environ.get(variable):
            values |= parse({name: text}, variable)
    return values


def _report_unknown(variable: str) -> None:
    words = re.findall("[a-z]+", _PREFIX.sub("", variable).lower())
    if meant := _privacy_setting_meant(words):
        raise CtxtraceError(f"{variable}: there is no such setting. Did you mean {VARIABLES[meant]!r}?")
    advice = suggestion("_".join(words), NAMES)
    warn_once(variable, f"{variable} is not a setting, and is ignored.{advice}")


def _privacy_setting_meant(words: list[str]) -> str | None:
    from difflib import get_close_matches

    whole = "".join(words)
    for setting, names in _TELLING_NAMES.items():
        if whole in names:
            return setting
    # In CONTEXT_WINDOW, "context" is no slip for "content".
    spellings = [whole, *(word for word in words if word != "context")]
    for setting, telling in _TELLING_WORDS.items():
        if any(word in whole or get_close_matches(word, spellings, 1, _TYPO_LIKENESS) for word in telling):
            return setting
    return None
