"""Runs the proxy's listeners and its connections to upstreams, on a thread of their own."""

import asyncio
import logging
import os
import socket
import ssl
import threading
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any

import aiohttp
from aiohttp import web

from ctxtrace.errors import CtxtraceError
from ctxtrace.record.proxy.recording import Recorder
from ctxtrace.record.proxy.relay import Relay
from ctxtrace.record.proxy.upstream import Upstream

_CONNECT_SECONDS = 30
_IDLE_SECONDS = 4
"""How long an idle connection to an upstream is kept. Many servers close theirs after 5 s."""
_STOP_SECONDS = 0.5
"""How long the calls in flight may go on once the proxy is stopped."""
_MAX_HEADER_BYTES = 2**17
_BUFFER_BYTES = 2**20
_WAITING_CONNECTIONS = 1024
_SILENT = logging.Logger("ctxtrace-proxy", logging.CRITICAL)
"""For a malformed request aiohttp would print a traceback that quotes it, over the program's own screen."""


class Server:
    """An event loop on its own thread, which listens on a port of loopback for each upstream."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._open = AsyncExitStack()

    def start(self) -> None:
        """Start the thread. Nothing listens yet."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="ctxtrace-proxy", daemon=True)
        self._thread.start()

    def listen(self, upstream: Upstream, port: int) -> str:
        """Relay the requests to a port, and return its address. Raises CtxtraceError if it cannot be used."""
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise CtxtraceError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from None
        self._wait_for(self._serve(listener, upstream))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    def stop(self) -> None:
        """Stop listening, and break off the calls in flight."""
        self._wait_for(self._open.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _serve(self, listener: socket.socket, upstream: Upstream) -> None:
        session = await self._open.enter_async_context(_session())
        relay = Relay(upstream, listener.getsockname()[1], session, self._recorder)
        server = web.Server(
            relay.answer,
            handler_cancellation=True,  # a client that hangs up stops the model, as it would without us
            auto_decompress=False,
            access_log=None,
            logger=_SILENT,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            read_bufsize=_BUFFER_BYTES,
        )
        runner = web.ServerRunner(server, shutdown_timeout=_STOP_SECONDS)
        await runner.setup()
        self._open.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener, backlog=_WAITING_CONNECTIONS).start()


def _session() -> aiohttp.ClientSession:
    """A client that adds nothing to a request, decodes nothing, and waits as long as a model takes.

    `trust_env` stays off, since it would also send the passwords in `.netrc`.
    """
    trusted = ssl.create_default_context()  # this reads SSL_CERT_FILE
    with suppress(KeyError, OSError):  # what a Node program would have trusted
        trusted.load_verify_locations(os.environ["NODE_EXTRA_CA_CERTS"])
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=trusted),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
        auto_decompress=False,
        max_line_size=_MAX_HEADER_BYTES,
        max_field_size=_MAX_HEADER_BYTES,
    )
