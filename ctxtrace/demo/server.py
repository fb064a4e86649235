"""Serves the demo's script as a model on this machine, so that its contexts can be sent again with no key."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from ctxtrace import settings
from ctxtrace.demo.script import reply_to

_POLL_SECONDS = 0.05
"""How soon the server notices that it is to stop."""


@contextmanager
def scripted_model() -> Iterator[str]:
    """Answer OpenAI Chat requests on loopback until the block ends. Gives the base URL.

    The calls are not recorded, since their trace would be gone before anyone could open it. Where a sandbox
    allows no server, the URL is empty, and the rest of the demo still works.
    """
    with settings.fixed(replace(settings.current(), disable=True)):
        try:
            server = _Server(("127.0.0.1", 0), _Handler)
        except OSError:
            yield ""
            return
        with server:
            threading.Thread(target=server.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_address[1]}/v1"
            finally:
                server.shutdown()


class _Server(ThreadingTCPServer):
    """Unlike `HTTPServer`, this does not look up the machine's name, which can take seconds."""

    daemon_threads = True
    request_queue_size = 32  # with the default of 5, one of several calls at once may wait a second


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        """Serve one connection, whose client may hang up at any time."""
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        """Answer one request."""
        try:
            message = reply_to(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        except (ValueError, LookupError, TypeError, AttributeError):
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        choice = {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        body = json.dumps({"object": "chat.completion", "choices": [choice]}).encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Print nothing."""
