"""Posts one request and reads what comes back, with the key taken out of it."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import NamedTuple

import httpx2

from ctxtrace.client.address import Address
from ctxtrace.model import Json, Outcome
from ctxtrace.pieces.privacy.echoed import without_key
from ctxtrace.providers.read import read_output, read_reply
from ctxtrace.providers.streams import Folder

_CONNECT_SECONDS, _REPLY_SECONDS = 10, 600
_MAX_REPLY_BYTES = 16 * 2**20
_MAX_QUOTED = 200
"""How many characters are kept of a body that is not JSON."""
_NOT_CONNECTED = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.ProxyError,
    httpx2.InvalidURL,
    UnicodeError,
)


class Answer(NamedTuple):
    """What came of one request."""

    outcome: Outcome
    retry_after: float | None = None
    """The seconds for which the server asks to be left alone."""
    is_unreachable: bool = False
    """No connection was made."""


class Transport:
    """A connection to one address. It follows no redirect, and threads may share it."""

    def __init__(self, address: Address, headers: dict[str, str], key: str) -> None:
        self._url, self._key = address.url, key
        self._client = httpx2.Client(
            headers=headers | {"content-type": "application/json"},
            timeout=httpx2.Timeout(_REPLY_SECONDS, connect=_CONNECT_SECONDS),
            follow_redirects=False,
            # What is meant for this machine never goes to HTTP_PROXY.
            trust_env=not address.is_loopback,
            # Certificates are slow to load, and plain HTTP to this machine meets none.
            verify=not (address.is_loopback and address.url.startswith("http:")),
        )

    def close(self) -> None:
        self._client.close()

    def post(self, body: bytes) -> Answer:
        """Sends a request once. A failure is part of the answer, and is never raised."""
        started = time.perf_counter()
        try:
            with self._client.stream("POST", self._url, content=body) as response:
                answer = Answer(self._outcome_of(response), _retry_after(response.headers))
        except Exception as error:  # on a thread of its own, anything raised would be waited for in vain
            why = self.without_key(f"{type(error).__name__}: {error}".removesuffix(": "))
            answer = Answer(Outcome(error=why), is_unreachable=isinstance(error, _NOT_CONNECTED))
        answer.outcome.ms = round((time.perf_counter() - started) * 1000, 1)
        return answer

    def without_key(self, value: Json) -> Json:
        """A copy of a text or of JSON with a marker in place of the key."""
        return without_key(value, self._key)

    def _outcome_of(self, response: httpx2.Response) -> Outcome:
        status, data = response.status_code, bytearray()
        if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
            return Outcome(status=status, error=f"HTTP {status}: a redirect, which is never followed")
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > _MAX_REPLY_BYTES:
                return Outcome(status=status, error=f"the reply is over {_MAX_REPLY_BYTES >> 20} MB long")
        outcome = Outcome(self.without_key(_body_in(bytes(data))), status)
        is_error_body = isinstance(outcome.response, dict) and read_reply(outcome).error
        output = read_output(outcome.response)
        if not (is_error_body or output):
            text = self.without_key(data.decode(errors="replace"))
            quoted = re.sub(r"\s+", " ", text[:_MAX_QUOTED]).strip()
            return Outcome(
                status=status, error=f"HTTP {status}, and not a model's reply: {quoted}".removesuffix(": ")
            )
        if output and not (is_error_body or output.messages):  # no choice, candidate or output item
            outcome.error = f"HTTP {status}, but the reply holds no message"
        return outcome


def _body_in(data: bytes) -> Json:
    """The JSON of a reply, even from a host that streams unasked. None if it is neither."""
    with suppress(ValueError):
        body = json.loads(data)
        return body[0] if isinstance(body, list) and len(body) == 1 else body  # Google lists its errors
    folder = Folder()
    folder.feed(data)
    body, is_partial = folder.result() or (None, True)
    return None if is_partial else body


def _retry_after(headers: httpx2.Headers) -> float | None:
    """The wait that the headers ask for: in milliseconds, in seconds, or until a date."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
