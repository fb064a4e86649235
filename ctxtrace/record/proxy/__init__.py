"""A local HTTP server that relays a program's requests to its provider, and records the model calls.

It is for programs that the hooks cannot reach: those in other languages, and coding agents.

    server.py         listens, on a thread of its own
    relay.py          passes one request on, and its reply back; `websocket.py` does so for a WebSocket
    upstream.py       the address that requests go to
    headers.py        which requests are refused, and which headers are passed on
    misdirected.py    stops a call that would give one provider another's key
    recording.py      records what passed, on another thread, so that no call waits for the disk
    conversations.py  which trace and lane a request belongs to
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Self

from ctxtrace.errors import CtxtraceError
from ctxtrace.record.proxy.recording import Recorder
from ctxtrace.record.proxy.upstream import Upstream


class Proxy:
    """Serves during a `with` block. When that ends, all that was recorded is on disk.

    `trace_id` is the trace for the calls that name no conversation of their own. The calls listed in
    `claims_file` are relayed but not recorded: see `record/claims.py`.
    """

    def __init__(self, trace_id: str, claims_file: Path | None = None) -> None:
        if not find_spec("aiohttp"):
            raise CtxtraceError(
                "the proxy needs aiohttp. Install ctxtrace with its `proxy` extra, as in "
                '`pip install "./ctxtrace[proxy]"`, or run `pip install aiohttp`.'
            )
        from ctxtrace.record.proxy.server import Server

        self._recorder = Recorder(trace_id, claims_file)
        self._server = Server(self._recorder)

    def __enter__(self) -> Self:
        self._recorder.start()
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        self._recorder.close()

    def relay_to(self, url: str, port: int = 0) -> str:
        """Listen on a port of loopback, and return an address that stands for `url`. Port 0 is any free one.

        Raises CtxtraceError for a URL that cannot be an upstream, or a port that cannot be used.
        """
        return self._server.listen(Upstream(url), port)

    def why_nothing(self) -> str:
        """The likeliest reason why no call was recorded, as the end of a sentence."""
        return self._recorder.why_nothing()
