"""A stand-in for the providers, as a loopback server or as a mock transport. It keeps what it was sent."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
from streams import Stream, stream_for

REPLIES = {
    "/chat/completions": {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": "m",
        "created": 1,
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "好"}}],
        "usage": {"prompt_tokens": 12, "completion_tokens": 1, "total_tokens": 13},
    },
    "/responses": {
        "id": "resp_1",
        "object": "response",
        "output": [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "好"}]}
        ],
        "usage": {"input_tokens": 12, "output_tokens": 1},
    },
    "/converse": {
        "output": {"message": {"role": "assistant", "content": [{"text": "好"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 12, "outputTokens": 1, "totalTokens": 13},
    },
    ":generateContent": {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "好"}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 12, "candidatesTokenCount": 1},
    },
    "/messages": {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [{"type": "text", "text": "好"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 12, "output_tokens": 1},
    },
}
REPLIES["/invoke"] = REPLIES[":rawPredict"] = REPLIES["/messages"]


class Provider:
    """Answers with each (status, body) in `script`, then with the usual reply for the path.

    The server also takes a Stream as a body, and None to hang up without an answer.
    """

    def __init__(self):
        self.received = []
        self.script = []

    def answer(self, path, body):
        self.received.append(body)
        if self.script:
            return self.script.pop(0)
        plain = next((reply for end, reply in REPLIES.items() if path.endswith(end)), {})
        return 200, stream_for(path, body) or plain

    def transport(self):
        def handle(request):
            status, reply = self.answer(request.url.path, request.content)
            if isinstance(reply, Stream):
                return httpx2.Response(status, headers=reply.headers, content=b"".join(reply.chunks))
            return httpx2.Response(status, json=reply)

        return httpx2.MockTransport(handle)

    @contextmanager
    def serving(self):
        """Gives the server's URL."""
        provider = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                self.close_connection = True
                body = self.rfile.read(int(self.headers["content-length"] or 0))
                if self.headers["transfer-encoding"] == "chunked":
                    while size := int(self.rfile.readline(), 16):
                        body += self.rfile.read(size + 2)[:-2]
                    self.rfile.readline()
                status, reply = provider.answer(self.path.partition("?")[0], body)
                with suppress(ConnectionError):  # the client has left
                    if isinstance(reply, Stream):
                        self.begin(status, reply.headers | {"transfer-encoding": "chunked"})
                        for chunk in reply:
                            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
                    elif reply is not None:
                        data = json.dumps(reply).encode()
                        self.begin(status, {"content-type": "application/json", "content-length": len(data)})
                        self.wfile.write(data)

            def begin(self, status, headers):
                self.send_response(status)
                for name, value in (headers | {"connection": "close", "retry-after-ms": 1}).items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()
