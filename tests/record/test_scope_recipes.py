"""The recipes for threads and servers, as the docs print them."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import openai
import pytest
from fake_provider import Provider
from stored import requests_by_trace
from support import example, user

from ctxtrace import dump_context

# Each request waits in the model until all have arrived, and its reply is its question, letter by letter.
ECHO = """
import asyncio, json, httpx2

all_here = asyncio.Barrier(200)

async def echo(request):
    async def events():
        await all_here.wait()
        for letter in json.loads(request.content)["messages"][0]["content"]:
            yield f"data: {json.dumps(dict(choices=[dict(index=0, delta=dict(content=letter))]))}\\n\\n".encode()
        yield b"data: [DONE]\\n\\n"

    return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=events())

llm = llm.with_options(http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(echo)))
"""


def asked(folder):
    return {
        id: sorted(request["messages"][0]["content"] for request in requests)
        for id, requests in requests_by_trace(folder).items()
    }


def test_a_thread_pool(traces, recwarn):
    http = httpx2.Client(transport=Provider().transport())
    client = openai.OpenAI(api_key="none", base_url="http://127.0.0.1/v1", http_client=http)
    exec(example("recording.md", "A thread pool"), {"client": client, "dump_context": dump_context})
    assert (asked(traces), list(recwarn)) == ({"digest": ["one", "three", "two"]}, [])


@pytest.mark.skipif(os.name != "posix", reason="passes a socket")
def test_two_hundred_fastapi_streams_under_ctxtrace_run(traces):
    pytest.importorskip("fastapi"), pytest.importorskip("uvicorn")
    Path("app.py").write_text(example("recipes.md", "A server with several workers") + ECHO)
    questions = {f"user-{n}": f"问 {n}" for n in range(200)}

    async def visit(port):
        options = {"limits": httpx2.Limits(max_connections=None), "timeout": 60, "trust_env": False}
        async with httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", **options) as http:
            visits = (http.post(f"/chat/{id}", json=[user(text)]) for id, text in questions.items())
            return [response.text for response in await asyncio.gather(*visits)]

    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        uvicorn = [
            sys.executable,
            "-m",
            "uvicorn",
            "app:app",
            "--log-level=error",
            f"--fd={listener.fileno()}",
        ]
        server = subprocess.Popen(
            [sys.executable, "-m", "ctxtrace", "run", "--", *uvicorn],
            env=os.environ | {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": "http://127.0.0.1/v1"},
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            answers = asyncio.run(visit(listener.getsockname()[1]))
        finally:
            server.terminate()
            _, errors = server.communicate(timeout=60)
    assert (answers, server.returncode) == (list(questions.values()), -signal.SIGTERM)
    assert asked(traces) == {id: [text] for id, text in questions.items()}
    assert re.fullmatch(r"ctxtrace: recorded 200 traces .* with: ctxtrace view\n", errors)
