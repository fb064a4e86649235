"""Records the calls that are sent again, as a trace that names the step they came from."""

from dataclasses import replace
from urllib.parse import urlsplit

from ctxtrace import settings
from ctxtrace.client.variants import Original
from ctxtrace.model import Outcome
from ctxtrace.record import recorder
from ctxtrace.record.scope import Scope, fresh_id
from ctxtrace.store.names import RESENT_FOLDER


class Journal:
    """One command's trace, under the user's settings. It is kept apart from the application's traces."""

    def __init__(self, original: Original, url: str, command: str) -> None:
        current = settings.current()
        own = None if current.disable else replace(current, dir=current.dir / RESENT_FOLDER)
        meta = {"command": command, "origin": original.ref, "origin_fingerprint": original.step.fingerprint}
        self._scope = Scope(f"{command}-{fresh_id()}", own, {"resent": {"meta": meta}})
        self._model, self._path = original.writer.model, urlsplit(url).path

    @property
    def trace_id(self) -> str | None:
        """None until a call has been recorded, and so always if recording is off."""
        return self._scope.trace_id if self._scope.path else None

    def record(self, body: bytes, outcome: Outcome) -> None:
        """Appends one call with what came of it."""
        if self._scope.settings and (
            sent := recorder.record_body(self._scope, body, self._model, self._path)
        ):
            details = {"status": outcome.status, "error": outcome.error, "ms": outcome.ms}
            sent.finish(
                outcome.response, **{key: value for key, value in details.items() if value is not None}
            )
