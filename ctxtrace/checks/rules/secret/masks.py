"""Finds the masks of credentials in a block, and tells a leak from a value that probably guards nothing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxtrace.analysis.tool_results import is_relayed, path_of
from ctxtrace.caching import scoped_cache
from ctxtrace.checks.rule import Severity
from ctxtrace.model import Block, Source, Step
from ctxtrace.patterns import lazy_pattern
from ctxtrace.pieces.privacy.masking import CREDENTIAL_FIELD, MARKER, REDACTED
from ctxtrace.pieces.privacy.secrets.grades import FOR_TESTS, SAMPLE, SHAPELESS_KINDS, WEAK

_SAMPLE_FILE = lazy_pattern(r"(?i)[._-](?:example|sample|template|dist)(?:\.\w+)?$")
"""The path of an example file, such as `.env.example` or `config.sample.yml`."""
_SAMPLE_LEAD = lazy_pattern(r"(?i)(?:\be\.g\.|\bfor example\b|\bexample:|例如|示例[:：])[^\n。]*\Z")
"""Text that ends inside an example, such as "For example, set DB_PASSWORD="."""
_SIGNED_LINK = lazy_pattern(r"[?&](?:token|jwt|X-(?:Amz|Goog)-[\w-]+)=\Z")
"""Text that ends where a signed link has its token, such as "report.pdf?token="."""
_SIGNATURE = lazy_pattern(r"(?i)[^\s\"']{0,300}?&(?:amp;)?[\w-]{0,20}(?:signature|sig)=")
"""The rest of a link that goes on to its signature. What stands before that only names the signer."""
_PLAIN_KEY = lazy_pattern(r"""(?i)(?:[?&;"']|u0026)key[\\"' ]*[=:][\\"' ]*\Z""")
"""Text that ends where a link or a record has a plain `key`, which mostly says which thing is meant."""
_LINK_VALUE = lazy_pattern(r"[?&;](?![\w-]*(?:key|token|auth))[\w-]+=\Z")
"""Text that ends where a link carries some data, which may be signed as a JWT: "open?data="."""
_ONCE_MISTAKEN = lazy_pattern(r"(?:\bPASS: |--(?:[\w-]{1,60}-)?pass: ?)\Z")
"""Text that ends where an older trace has a mask for a test's name or a colour: "--- PASS: ", "--pass: "."""
_TEST_CODE = lazy_pattern(
    r"""(?: (?<![^\s/\\])(?:tests?|specs?|e2e|__tests__|__mocks__|testdata|fixtures)[/\\][\w/\\.-]*
          | (?<![^\s/\\])(?:test_\w+|conftest) | [._](?:test|spec) | [a-z]Tests?
    )\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|exs?|c|cc|cpp|snap|pem|key)\b""",
    re.VERBOSE,
)
"""A test's code or key file, such as `login_test.go` or `tests/tls.pem`. Not `tests/.env`, with real keys."""
_ASSERTION = lazy_pattern(r"\bdef test_|\bassert \S+ == |\bassert[A-Z]\w+\(|\bexpect\(|\bfunc Test[A-Z]")
_TEST_REACH = 300
"""How many characters from a mask a test's name or one of its assertions may be."""
_SHOWS_FILE = lazy_pattern(r"(?:cat|head|tail|nl|sed -n \S+)(?: -\w+| \d+)* (\S+)(?: \|[^;&\n]*)?")
"""A whole command that prints one file, such as `head -50 a.py | grep x`. Group 1 is the file."""
_GREP_HIT = lazy_pattern(r"\s*([\w/.@-]+\.\w{1,5})(?::|-\d+-)")
"""The start of a line that grep or a test printed, such as `app/login.py:`. Group 1 is the file."""
_HARMLESS_NAME = lazy_pattern(
    r"""(?:(?<![A-Za-z])(?:TEST|E2E|MOCK|FAKE|DUMMY|ANON|ENCRYPTED|HASHED|NEXT_PUBLIC|PUBLISHABLE)_
    | (?<![A-Za-z])(?:test|mock|fake|dummy|anon|encrypted|hashed)(?:_|(?=[A-Z]))
    | (?<=[a-z])(?:Test|Mock|Fake|Dummy|Anon|Publishable)(?=[A-Z])
    | (?i:\b(?:anon|publishable)[ -](?:public\ |api\ )?(?=key))
    )\w*[\\"'\]* ]*(?:[=:]|\|\||\?\?)[\\"'*` ]*\Z""",
    re.VERBOSE,
)
"""Text that ends where a name such as `TEST_API_KEY`, `supabaseAnonKey` or "anon key" gets its value."""
_ANON_KEY = lazy_pattern(r"(?i)anon[ _-]?key\W{1,8}masked:jwt")
_SERVICE_KEY = lazy_pattern(r"(?i)service[ _-]?(?:role|key)")
"""Supabase's two keys, which are both JWTs. The first is public, and the second opens everything."""
_IN_HEADER = lazy_pattern(r"""(?i)\b(?:apikey[\\"' ]*:[\\"' ]*|bearer )\Z""")
_TEST_REPORT = lazy_pattern(
    r"={3} (?:FAILURES|ERRORS) ={3}|--- FAIL: |Tests?(?: Suites| Files)?:? +\d+ failed"
)
"""A test runner's report of failures, which shows the values that the tests made up."""
_PAGE_TOKEN = lazy_pattern(
    r"(?i)(?:origin[_-]?trial|[cx]srf|site[_-]?verification|authenticity)[\w-]*[\\\"' ]*[=:][\\\"' ]*\Z"
)
"""Text that ends by naming a token that a web page gives to every visitor, such as `csrf_token=`."""
_ID_TOKEN = lazy_pattern(
    r"""(?ix)(?:node|page|doc(?:ument)?|file|folder|sheet|wiki|obj(?:ect)?|cursor|continuation|next|sync|app)
    [_-]?token[\\"'\ ]*[=:][\\"'\ ]*\Z"""
)
"""Text that ends by naming a token that only says which thing or page is meant, such as `folder_token=`."""
_FOR_A_SERVICE = lazy_pattern(
    r"""(?i: api[-_\ ]?(?:key|token|secret) | access[-_]?key | client[-_]?secret | bearer | 数据库
        | (?:db|database|pg|postgres|mysql|redis|mongo|smtp|mail|ftp|ssh)[\w.-]{0,20}pass )
    | [A-Z\d]_(?:KEY|TOKEN|SECRET|PAT)\b""",
    re.VERBOSE,
)
"""The name of a credential for some service: `api_key`, `DB_PASSWORD`, `SHOP_TOKEN`, but not `token`."""
_FOR_A_LOGIN = lazy_pattern(r"(?i)bot|auth|access|refresh|personal|admin|private|secret|令牌")
"""A word that makes a token a credential, as in `botToken` or `refresh_token`."""
_FIREBASE = lazy_pattern(r"(?i)firebase|authDomain")
_LOCAL_HOST = lazy_pattern(r"@(?:127\.0\.0\.1|[a-z][\w-]*)[:/]")
"""What follows the password in a URL of this machine or of a container: "@localhost:", "@db/"."""
_LOCAL_SETTING = lazy_pattern(r"""(?i)host\w*[\\"' \t]*[=:][\\"' \t]*(?:localhost|127\.0\.0\.1)""")
_DATABASE = lazy_pattern(r"(?i)(?:db|database|pg|postgres|mysql|redis|mongo)[\w.-]{0,20}pass")
_SETTINGS_REACH = 200
"""How many characters from a mask the other settings of its service may be."""
_LONGEST_HANDOVER = 1000
"""Characters. In a message up to this long, a user who gives a token means it to be used."""
_OWN_KEY = lazy_pattern(r"JWT|SESSION|COOKIE|CRYPT|SIGNING|HMAC|NEXTAUTH|\b(?:APP_|AUTH_SECRET|SECRET_KEY)")
"""The name of a key that an application makes for itself."""
_LOGIN = lazy_pattern(r"(?i)masked:|auth|cookie|token|\$| -[ub] ")
"""A sign that a call sends a credential, or a variable that may hold one."""
_LOGS_IN = lazy_pattern(r"(?i)(?:log|sign)_?in$")
"""The name of a tool that starts a session, such as `shop_login`."""
_HTML = lazy_pattern(r"(?i)<(?:!doctype html|html|head)\b")
_NAME_REACH = 60
"""How many characters before a mask its name may start."""
_JUDGED_BY_NAME = (*SHAPELESS_KINDS, "jwt", "google-key")
"""The kinds that such a name excuses. A provider's secret key is no less real for being used in tests."""
_NAMED = lazy_pattern(
    r"""((?<![A-Za-z\d_.-])[A-Za-z][A-Za-z_.-]{1,40}\d?|密[码碼钥鑰]|口令|令牌)[\\"' ]*[=:：][\\"' ]*\Z"""
)
"""Text that ends by assigning to a name, such as `DB_PASSWORD=` or `"apiKey": "`. Group 1 is the name."""
_CREDENTIAL_NAME = lazy_pattern(r"(?i)key|secret|token|pass|pwd|auth|密|令")
_SCHEME = lazy_pattern(r"\b([a-z][a-z\d+]{1,20})://[^\s/]*\Z")
"""Text that ends inside the login of a URL, such as "postgres://admin:". Group 1 is the scheme."""
_ESCAPED_SPACE = lazy_pattern(r"\\+(?:([nr])|t)")
r"""A line break (group 1) or a tab as JSON spells it, at any depth: `\n`, `\\t`."""
_LEAD_CHARS = 200
"""How much of the text before a mask is read, for the start of its line."""
_SAMPLE_REACH = 80
"""How many characters before a mask the words "for example" may be."""


class _Key(NamedTuple):
    """What the masks of one credential have in common."""

    label: str
    """Such as `DB_PASSWORD=[masked:password]`."""
    severity: Severity


def credentials_in(leaked: set[str], block: Block, step: Step) -> Iterator[tuple[_Key, str]]:
    """The masks of a block's credentials. `leaked` gathers the labels that the lane has been warned of."""
    for mark in MARKER.finditer(block.text):
        kind, before = mark["kind"], block.text[max(0, mark.start() - _LEAD_CHARS) : mark.start()]
        before = _ESCAPED_SPACE.sub(lambda escape: "\n" if escape[1] else " ", before)
        if _SIGNATURE.match(block.text, mark.end()) or not _is_credential(kind, before, block):
            continue
        label = _lead(kind, before) + mark[0]
        is_retold = block.source is Source.SUMMARY and step.previous is not None
        if is_retold or _is_models_own(label, block):  # it repeats a leak, or else it made the value up
            is_leak = label in leaked
        else:
            is_made_up = kind.startswith((FOR_TESTS, WEAK)) or _is_amid_assertions(mark)
            is_made_up |= _is_cut_short(mark, block)
            is_harmless = _is_harmless_place(kind, before, block) or _is_stray(kind, before, block, step)
            is_leak = not (is_made_up or is_harmless or _is_public_or_local(mark, before))
        if is_leak:
            leaked.add(label)
        yield _Key(label, Severity.WARNING if is_leak else Severity.INFO), mark[0]


def _is_credential(kind: str, before: str, block: Block) -> bool:
    """Whether a mask is worth a finding at all. `before` is the text before it."""
    if kind in (CREDENTIAL_FIELD, REDACTED, SAMPLE) or _SIGNED_LINK.search(before):
        return False
    if kind == "jwt" and _LINK_VALUE.search(before):
        return False
    if kind not in SHAPELESS_KINDS and not kind.startswith((FOR_TESTS, WEAK)):
        return True
    if (grep_hit := _GREP_HIT.fullmatch(before.rpartition("\n")[2])) and "/" in grep_hit[1]:
        return False  # the name was only that of a file, such as `src/token.c:`
    is_example = _SAMPLE_FILE.search(_file_of(block)) or _SAMPLE_LEAD.search(before[-_SAMPLE_REACH:])
    return not (is_example or _ONCE_MISTAKEN.search(before))


def _is_models_own(label: str, block: Block) -> bool:
    """Whether the model wrote this, or a tool shows back what the model has just given it."""
    if block.role.startswith("assistant") or block.source is Source.TOOL_CALLS:
        return True
    name, _, mask = label.rpartition("=")
    return bool(block.call and name in block.call.text and mask in block.call.text)


def _is_cut_short(mark: re.Match[str], block: Block) -> bool:
    """Whether only a value's start is shown. A shell that quotes its command puts a space before the dots."""
    rest = block.text[mark.end() : mark.end() + len(" ...")]
    is_echo = rest == " ..." and block.call and MARKER.search(block.call.text)
    return bool(is_echo) or rest.startswith(("...", "…"))


def _is_harmless_place(kind: str, before: str, block: Block) -> bool:
    """Whether the mask's name, its file or the text around it shows that it guards nothing of value."""
    line = before.rpartition("\n")[2]
    if kind in _JUDGED_BY_NAME and (_HARMLESS_NAME.search(line) or _PAGE_TOKEN.search(line)):
        return True
    if kind == "token" and _ID_TOKEN.search(line):
        return True
    if kind == "secret" and _PLAIN_KEY.search(line) and _is_passed_on(block):
        return True
    if kind in ("jwt", "token") and block.call and _opens_own_session(block.call):
        return True
    if kind == "jwt" and _TEST_REPORT.search(block.text):
        return True
    if kind in _JUDGED_BY_NAME and _is_public_page(block):
        return True
    grep_hit = _GREP_HIT.match(line)
    return bool(_TEST_CODE.search(_file_of(block)) or (grep_hit and _TEST_CODE.search(grep_hit[1])))


def _is_amid_assertions(mark: re.Match[str]) -> bool:
    """Whether a value of no known shape stands in code that is plainly a test's, wherever that is shown."""
    start, end = max(0, mark.start() - _TEST_REACH), mark.end() + _TEST_REACH
    return mark["kind"] in SHAPELESS_KINDS and bool(_ASSERTION.search(mark.string, start, end))


def _is_public_or_local(mark: re.Match[str], before: str) -> bool:
    """Whether the settings around a mask show a key that is public by design, or a local database."""
    kind, name = mark["kind"], _lead(mark["kind"], before)
    around = mark.string[max(0, mark.start() - _SETTINGS_REACH) : mark.end() + _SETTINGS_REACH]
    if kind == "google-key":
        return bool(_FIREBASE.search(around if name in ("", "apiKey=") else name))
    if kind == "jwt" and _IN_HEADER.search(before):
        return _has_only_anon_key(mark.string)
    if kind == "url-password":
        return bool(_LOCAL_HOST.match(mark.string, mark.end()))
    return bool(_DATABASE.search(name) and _LOCAL_SETTING.search(around))


@scoped_cache(maxsize=16)
def _has_only_anon_key(text: str) -> bool:
    """Whether a text gives Supabase's public key and no other, so that its sample requests send that one."""
    return bool(_ANON_KEY.search(text)) and not _SERVICE_KEY.search(text)


def _opens_own_session(call: Block) -> bool:
    """Whether a token in a call's result is one that the model logged in for, or a development server's."""
    hosts = re.findall(r"https?://([\w.-]+)", call.text)
    is_local = bool(hosts) and set(hosts) <= {"localhost", "127.0.0.1", "0.0.0.0"}
    return is_local or bool(_LOGS_IN.search(call.name))


def _is_passed_on(block: Block) -> bool:
    """Whether a block holds data from elsewhere, and not the words of the application or the user."""
    is_pasted = block.is_request and len((block.whole or block).text) > _LONGEST_HANDOVER
    return is_pasted or block.source in (Source.TOOL_RESULTS, Source.RETRIEVAL)


def _is_stray(kind: str, before: str, block: Block, step: Step) -> bool:
    """Whether a value's name does not say that it opens a service, and it stands where such values abound.

    Code, logs and pages are full of them: seeded logins, development keys, the tokens of links. A plain
    token may be the id of something anywhere.
    """
    if kind not in ("password", "secret", "token"):
        return False
    name = before.rpartition("\n")[2][-_NAME_REACH:].rpartition("[masked:")[2]
    is_for_service = _FOR_A_SERVICE.search(name) and not _OWN_KEY.search(name)
    is_handed_over = block.is_request and len(block.text) <= _LONGEST_HANDOVER
    if kind == "token" and not (is_for_service or is_handed_over or _FOR_A_LOGIN.search(name)):
        return True
    if block.source is not Source.TOOL_RESULTS:
        return False
    is_report = block.call and '"subagent_type"' in block.call.text  # a subagent quotes what it read
    return not is_for_service and bool(is_report or is_relayed(block.as_given, step))


@scoped_cache(maxsize=16)
def _is_public_page(result: Block) -> bool:
    """Whether a result is a web page that was fetched with no login, so that anyone can read its keys."""
    call = result.call.text if result.call else ""
    arguments = result.call.data if result.call else None
    is_fetch = isinstance(arguments, dict) and "url" in arguments and "fetch" in result.name.lower()
    is_page = is_fetch or _HTML.search(result.text, 0, _LEAD_CHARS)
    return "https://" in call and not _LOGIN.search(call) and bool(is_page)


def _file_of(block: Block) -> str:
    """The path of the file that a result shows, by a tool that reads it or a command that prints it."""
    arguments = block.call.data if block.call else None
    command = arguments.get("command", arguments.get("cmd")) if isinstance(arguments, dict) else None
    shown = _SHOWS_FILE.fullmatch(command) if isinstance(command, str) else None
    return (shown[1] if shown else path_of(block))[-_LEAD_CHARS:]


def _lead(kind: str, before: str) -> str:
    """What a label has before its mask, such as "DB_PASSWORD=" or "postgres://…:". Empty if nothing fits.

    Only a name or a scheme is quoted, since the text around a mask may hold a secret that masking missed.
    """
    if kind.endswith("url-password"):
        return f"{scheme[1]}://…:" if (scheme := _SCHEME.search(before)) else ""
    named = _NAMED.search(before)
    return f"{named[1]}=" if named and _CREDENTIAL_NAME.search(named[1]) else ""
