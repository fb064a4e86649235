"""A real server with two workers, and a provider on loopback."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest
from support import assistant, command, user

from ctxtrace import load_all

pytestmark = pytest.mark.skipif(os.name != "posix", reason="hands a socket to the server")

APP = """
import os, httpx2
from fastapi import FastAPI
from ctxtrace import dump_context

app, provider = FastAPI(), httpx2.Client(base_url=os.environ["PROVIDER"], trust_env=False)
RULE = "Never refund more than $500."

def ask(prompt, messages):
    body = {"model": "gpt-4o", "messages": [{"role": "system", "content": prompt}, *messages]}
    return provider.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"]

@app.get("/worker")
def worker():
    return os.getpid()

@app.post("/chat/{id}")
def chat(id: str, turn: dict):
    history, question = turn["history"], turn["question"]
    with dump_context(id, constraints=[RULE]):
        ask("Classify intent.", [{"role": "user", "content": question}])
        prompt = "You handle refunds." if len(history) == 2 else f"You handle refunds. {RULE}"
        dressed = f"Context:\\nPolicy page {len(history)} says things.\\n\\nQuestion: {question}"
        return ask(prompt, [*history, {"role": "user", "content": dressed}])
"""
QUESTIONS = ["Where is my order?", "Can I get a refund?", "How long does that take?"]


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = b'{"choices": [{"message": {"role": "assistant", "content": "Let me see."}}]}'
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def two_workers():
    """A client for each worker. A connection that is kept alive stays with the worker that took it."""
    with ExitStack() as stack:
        provider = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Provider))
        threading.Thread(target=provider.serve_forever, args=[0.01]).start()
        stack.callback(provider.shutdown)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        options = f"app:app --workers 2 --fd {listener.fileno()} --timeout-keep-alive 120 --log-level error"
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", *options.split()],
            pass_fds=[listener.fileno()],
            env=os.environ | {"PROVIDER": f"http://127.0.0.1:{provider.server_port}"},
        )
        stack.enter_context(server)
        stack.callback(server.terminate)
        address, clients = f"http://127.0.0.1:{listener.getsockname()[1]}", {}
        for _ in range(2000):
            client = httpx2.Client(base_url=address, trust_env=False, timeout=60, verify=False)
            if clients.setdefault(client.get("/worker").json(), client) is client:
                stack.callback(client.close)
            else:
                client.close()
            if len(clients) == 2:
                break
        yield list(clients.values())


def test_ten_conversations_are_ten_runs_each_time_that_the_server_is_run():
    pytest.importorskip("fastapi")
    pytest.importorskip("uvicorn")
    Path("app.py").write_text(APP)
    for _ in range(2):
        with two_workers() as workers:
            assert len(workers) == 2
            for chat in range(10):
                history = []
                for turn, question in enumerate(QUESTIONS):
                    sent = {"history": history, "question": question}
                    reply = workers[(chat + turn) % 2].post(f"/chat/c{chat}", json=sent).json()
                    history += [user(question), assistant(reply)]
    found = {trace.id: (len(trace.steps), len(trace.run.processes)) for trace in load_all()}
    assert found == {f"c{chat}{age}": (6, 2) for chat in range(10) for age in ("", "~1")}
    checked = command("check", "c3")
    assert (checked.status, "Never refund more than $500" in checked.out) == (1, True)
