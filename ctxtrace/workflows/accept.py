"""`accept`: adds errors and warnings to the file of accepted findings."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ctxtrace import settings
from ctxtrace.checks import RULES, lacks_text
from ctxtrace.checks.accepted import Entry, key_of
from ctxtrace.checks.accepted_file import accepted_path, parse, text_of, with_entries
from ctxtrace.checks.identity import is_alarm
from ctxtrace.checks.rule import Finding, Identity, Severity
from ctxtrace.errors import CtxtraceError
from ctxtrace.model import Trace
from ctxtrace.pieces.privacy.masking import masked
from ctxtrace.store.whole_file import write_atomically


class Acceptance(NamedTuple):
    """What `accept_findings` did."""

    path: Path
    added: list[Entry]
    known: int
    """How many of the identities were in the file already."""


def accept_findings(findings: Iterable[tuple[Trace, Finding]], reason: str) -> Acceptance:
    """Add an entry for each identity of these errors and warnings that the file does not accept yet.

    Entries that are there keep their reasons. With nothing to add, the file is not written.
    """
    if not reason.strip():
        raise CtxtraceError('say why, as in --reason "The summary drops it on purpose."')
    path, reason = accepted_path(), masked(reason.strip())
    text = text_of(path)
    listed = parse(text, path)
    added: dict[Identity, Entry] = {}
    known: set[Identity] = set()
    alarms = [(trace, finding) for trace, finding in findings if is_alarm(finding)]
    # Errors go first, since the entry for an error accepts a warning too.
    for trace, finding in sorted(alarms, key=lambda alarm: alarm[1].severity is not Severity.ERROR):
        for identity in finding.identities:
            key = key_of(identity)
            if listed.entries_for(identity, finding.severity):
                known.add(key)
            elif key not in added:
                subject, digest = (identity.subject, "") if _may_write(identity, trace) else ("", key.subject)
                added[key] = Entry(identity.rule, identity.kind, subject, digest, finding.severity, reason)
    if added:
        write_atomically(path, [with_entries(text, path, list(added.values()))])
    return Acceptance(path, list(added.values()), len(known - added.keys()))


def _may_write(identity: Identity, trace: Trace) -> bool:
    """Whether a subject can stand in the file as it is, rather than as a hash.

    With `content = false`, only what such a recording keeps may: a tool's name or a source.
    """
    subject = identity.subject
    if masked(subject) != subject or re.search("[\ud800-\udfff]", subject):  # TOML has no lone surrogates
        return False
    if not subject or settings.current().content:
        return True
    return not RULES[identity.rule].needs_text and lacks_text(trace)
