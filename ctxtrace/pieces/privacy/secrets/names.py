"""Judges by its words whether a name is that of a credential.

`PAGE_ACCESS_TOKEN` is one and `nextPageToken` is not: what counts is the word just before "token".
"""

import re
from functools import lru_cache
from typing import NamedTuple


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TELLING_WORDS = {
    "password": "password passwd passphrase pwd pass pw 密码 密碼 口令",
    "secret": "secret key credential 密钥 密鑰 秘钥",
    "token": "token authorization auth pat 令牌",
}
KIND_OF = {word: kind for kind, words in _TELLING_WORDS.items() for word in words.split()}
"""Each word that may tell of a credential, with the kind of its marker."""

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\x00-\x7f]+")
# A telling word may be joined to the one before it, as in PGPASSWORD and apikey.
_JOINED = re.compile(rf"(.*?)({'|'.join(KIND_OF)})(s?)")
# These also end ordinary words (bypass, monkey, compat), so they may only be joined to a word of _ACCESS.
_SHORT = _set("pass pw key auth pat")
# Before "key" or "token", these say that it gives access.
_ACCESS = _set(
    """api access secret private account auth app application master signing encryption subscription license
    licence admin root user db client consumer service role shared deploy webhook hmac jwt aes bot refresh
    bearer smtp mail ftp sql mysql redis ssh store require basic openai anthropic azure gemini stripe"""
)
# Before "key" or "token", these say that it only marks a place in a list, or a request.
_BOOKKEEPING = _set(
    """page paging pagination next nextpage prev previous continuation continue cursor sync nextsync scroll
    resume delta skip forward backward idempotency idempotence idempotent cancellation"""
)
# Before "key", these say that it identifies something.
_IDENTIFYING = _set("cache partition sort row object foreign dedup gpg site")
_PAGE_OWNERS = _set("fb facebook messenger")  # FB_PAGE_TOKEN gives access to a Facebook page
_PUBLIC = _set("public publishable pub")
# Before "pass", these make it a round of work or a ticket.
_OTHER_PASSES = _set("first second last single multi render shader compiler boarding tests")
# After the telling word, these say which credential it is: DB_PASSWORD_PROD.
_WHICH = _set(
    """prod production staging dev test live local old new backup primary secondary admin root value string
    base b confirm confirmation"""
)
# After the telling word, these name a fact about the credential: API_KEY_ID, PASSWORD_FILE.
_FACTS = _set(
    """id ids uuid guid name names file path dir url uri endpoint host domain arn ref type prefix suffix hint
    header field label hash hashed digest sha md checksum fingerprint thumbprint identifier version address
    at time date expiry expires expiration length count pattern regex format chars characters alphabet
    algorithm method provider tenant client account owner user username audience issuer request state
    error message policy"""
)


class Name(NamedTuple):
    """What a credential's name says of its value."""

    kind: str
    is_clear: bool
    """False if such a name often holds something else, so that only a random value counts."""


@lru_cache(maxsize=1024)
def judge_name(name: str) -> Name | None:
    """The kind of credential that goes by this name, or None if none does."""
    words = [word.lower() for word in _WORD.findall(name) if not word.isdigit()]
    for place in reversed(range(len(words))):
        joined = _JOINED.fullmatch(words[place])
        if not joined:
            continue
        stem, telling, plural = joined.groups()
        if stem and telling in _SHORT and stem not in _ACCESS and not stem.endswith("api"):
            continue
        before = [*words[:place], stem] if stem else words[:place]
        after = [word for word in words[place + 1 :] if word not in _WHICH]
        if _FACTS.intersection(after):
            return None
        judged = _judge_words(before, telling, name.isupper())
        return Name(judged.kind, False) if judged and (after or plural) else judged
    return None


def _judge_words(before: list[str], telling: str, is_capitals: bool) -> Name | None:
    kind = KIND_OF[telling]
    last = before[-1] if before else ""
    gives_access = last in _ACCESS or last.endswith("api")
    if is_capitals and before == ["cursor"]:  # a variable of the Cursor editor's
        return Name(kind, False)
    if telling in ("key", "token") and not _PAGE_OWNERS.intersection(before[-2:-1]):
        if last in _BOOKKEEPING or (_PUBLIC.intersection(before) and last not in ("secret", "private")):
            return None
        if "next" in before and not (gives_access or is_capitals):  # nextResultToken
            return None
    if telling == "key" and not gives_access:  # MAILGUN_KEY may, but CACHE_KEY and issueKey do not
        return Name(kind, False) if is_capitals and before and last not in _IDENTIFYING else None
    if telling == "pass" and last in _OTHER_PASSES:
        return None
    if telling == "令牌" and last.endswith(("页", "頁", "同步")):  # 分页令牌 is a paging token
        return None
    return Name(kind, telling not in ("auth", "pat", "credential"))
