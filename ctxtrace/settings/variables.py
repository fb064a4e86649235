"""Reads settings from CTXTRACE_* variables, and reports such a variable if it names no setting."""

import os
import re

from ctxtrace import folders
from ctxtrace.errors import CtxtraceError, suggestion
from ctxtrace.patterns import lazy_pattern
from ctxtrace.settings.values import NAMES, Values, parse
from ctxtrace.warn import warn_once

VARIABLES = {name: f"CTXTRACE_{name.upper()}" for name in NAMES}
"""The variable of each setting, by the setting's name."""
INHERITED = "CTXTRACE_INHERITED"
"""The variable in which a process hands what its code has chosen down to its children."""
PLUGINS = "CTXTRACE_PLUGINS"
"""The variable that names modules with rules. It is no setting, since a settings file never runs code."""
_INTERNAL = {
    "CTXTRACE_LINEAGE",
    "CTXTRACE_RUN",
    "CTXTRACE_CLAIMS",
    folders.started.variable,
    folders.private.variable,
}
_KNOWN = {*VARIABLES.values(), INHERITED, PLUGINS, *_INTERNAL, "CTXTRACE_CORPUS"}
_PREFIX = lazy_pattern(r"(?i)ctx_?trace")
"""Matches `CTXTRACE`, `CTX_TRACE` and `ctxtrace`."""

_PRIVACY_WORDS = {
    "disable": ("disable", "disabled", "enable", "enabled"),
    "content": ("content", "contents"),
    "redact": ("redact", "redaction", "mask", "masking", "scrub"),
    "sample": ("sample", "sampling"),
}
"""Words that suggest a privacy setting anywhere in a name, even misspelt: NO_CONTENT, REDCAT_PATTERNS."""
_PRIVACY_NAMES = {
    "disable": ("", "on", "off", "active", "record", "norecord", "recording", "trace", "notrace", "tracing"),
    "content": ("text", "notext", "context", "private", "privacy"),
    "sample": ("rate",),
}
"""Words that suggest one only as the whole name: CTXTRACE_RECORD does, and CTXTRACE_RECORD_DIR does not."""
_TYPO_LIKENESS = 0.82
"""The lowest difflib ratio of a typo. One wrong letter in six scores 0.83; "example" for "sample", 0.77."""


def from_variables() -> Values:
    """The settings that variables give. An empty variable counts as unset.

    Raises CtxtraceError for a bad value, and for an unknown variable that may be meant as a privacy setting.
    """
    for variable in list(os.environ):
        if variable not in _KNOWN and _PREFIX.match(variable) and os.environ.get(variable):
            _report_unknown(variable)
    values: Values = {}
    for name, variable in VARIABLES.items():
        if text := os.environ.get(variable):
            values |= parse({name: text}, variable)
    return values


def _report_unknown(variable: str) -> None:
    """Raise if an unknown variable may be meant as a privacy setting. Otherwise warn that it is ignored."""
    words = re.findall("[a-z]+", _PREFIX.sub("", variable).lower())
    if meant := _privacy_setting_meant(words):
        raise CtxtraceError(f"{variable}: there is no such setting. Did you mean {VARIABLES[meant]!r}?")
    advice = suggestion("_".join(words), (*NAMES, "plugins"))
    warn_once(variable, f"{variable} is not a setting, and is ignored.{advice}")


def _privacy_setting_meant(words: list[str]) -> str | None:
    """The privacy setting that a variable's words, such as ["no", "content"], suggest. None if none."""
    from difflib import get_close_matches

    whole = "".join(words)
    for setting, names in _PRIVACY_NAMES.items():
        if whole in names:
            return setting
    # In CONTEXT_WINDOW, "context" is not a typo for "content".
    spellings = [whole, *(word for word in words if word != "context")]
    for setting, hints in _PRIVACY_WORDS.items():
        if any(word in whole or get_close_matches(word, spellings, 1, _TYPO_LIKENESS) for word in hints):
            return setting
    return None
