"""The warning for a POST that looks like a model call, at a path that no provider claims."""

import asyncio
import json

import httpx2
import pytest
from fake_provider import Provider
from support import user

import ctxtrace
from ctxtrace.providers.lookalikes import looks_like_model_call
from ctxtrace.record import process, unknown_paths
from ctxtrace.record.launch import summary

ASK = {"model": "qwen3", "messages": [user("你好")]}


@pytest.fixture(autouse=True)
def no_path_seen(monkeypatch):
    monkeypatch.setattr(unknown_paths, "_warned_of", set())


def post(*paths):
    with httpx2.Client(transport=Provider().transport()) as http:
        for path in paths:
            http.post(f"http://me:hush@127.0.0.1{path}", json=ASK)


def said(recwarn):
    return [str(warning.message) for warning in recwarn if "ctxtrace" in str(warning.message)]


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/v4/ask", ASK, True),
        ("/dialogue", {"model": "GLM-4", "prompt": "Hi"}, True),
        ("/run", {"model": "m", "input": "Hi"}, True),
        ("/run", {"model": "m", "input": {"messages": [user("Hi")]}}, True),
        ("/run", {"model": "m", "contents": [{"parts": [{"text": "Hi"}]}]}, True),
        ("/v1/chat", {"model": "command-r", "message": "Hi"}, True),
        ("/v1/embeddings", {"model": "m", "input": "Hi"}, False),
        ("/vectors", {"model": "nomic-embed-text", "input": "Hi"}, False),
        ("/v1/messages/count_tokens", ASK, False),
        ("/v1/responses/input_tokens", ASK, False),
        ("/v1/tokenizers/estimate-token-count", ASK, False),
        ("/v1/chat/moderations", ASK, False),
        ("/v1/images/generations", {"model": "m", "prompt": "A cat"}, False),
        ("/v1/audio/speech", {"model": "m", "input": "Hi"}, False),
        ("/v1/logs", ASK, False),
        ("/save", ASK | {"response": "Hello"}, False),
        ("/save", {"requests": [ASK]}, False),
        ("/cars", {"model": "Corolla", "input": "red"}, False),
        ("/repairs", {"model": "iPhone 15", "prompt": "Which part?"}, False),
        ("/rpc", {"model": "res.partner", "messages": [1, 2], "input": {"id": 1}}, False),
        ("/errors", {"model": "order", "message": "Not found"}, False),
        ("/load", {"model": "qwen3", "prompt": "", "messages": []}, False),
        ("/v4/ask", ASK | {"model": None}, False),
    ],
)
def test_what_looks_like_a_model_call(path, body, expected):
    forms = body, json.dumps(body), json.dumps(body).encode()
    assert [looks_like_model_call(path, form) for form in forms] == [expected] * 3


@pytest.mark.parametrize(
    "body", [None, b'{"model"', b'{"model": "\xff"}', b'{"model":"m","input":' + b"[" * 9999]
)
def test_a_bad_body_does_not(body):
    assert not looks_like_model_call("/ask", body)


def test_one_warning_names_the_path_without_its_secrets(recwarn):
    with ctxtrace.dump_context():
        post("/gw/hush0hush0hush0hush0/v4/ask?key=hush", "/v4/ask")
    [warning] = said(recwarn)
    assert "a POST to /gw/.../v4/ask looks like a model call" in warning
    assert "hush" not in warning


def test_warnings_are_few(recwarn):
    with ctxtrace.dump_context():
        post(*(f"/ask/{number}" for number in range(9)))
    assert len(said(recwarn)) == 5


def test_none_where_nothing_would_be_recorded(recwarn):
    with ctxtrace.dump_context():
        post("/v1/chat/completions")
    post("/v4/ask")
    ctxtrace.configure(disable=True)
    with ctxtrace.dump_context():
        post("/v4/ask")
    assert said(recwarn) == []


def test_the_other_libraries(recwarn):
    aiohttp, requests = pytest.importorskip("aiohttp"), pytest.importorskip("requests")

    async def main():
        async with aiohttp.ClientSession() as http, http.post(f"{url}/one", json=ASK):
            pass

    with Provider().serving() as url, ctxtrace.dump_context(), requests.Session() as http:
        asyncio.run(main())
        http.trust_env = False
        http.post(f"{url}/two", json=ASK)
    assert [warning.split()[4] for warning in said(recwarn)] == ["/one", "/two"]


def test_the_summary_of_an_empty_run_names_the_path(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "run_notes", str(tmp_path))
    with pytest.warns(RuntimeWarning, match="/v4/ask"):
        unknown_paths.notice("/v4/ask", ASK)
    [sentence] = summary.describe(tmp_path, ctxtrace.settings.current(), 0)
    assert sentence.startswith("nothing was recorded: a POST to /v4/ask")
