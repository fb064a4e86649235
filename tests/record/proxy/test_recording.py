"""What the proxy writes, and that writing never holds up a call."""

import gzip
import json
import sys
import threading
import zlib

import anthropic
import openai
import pytest
from aiohttp import web
from fake_provider import REPLIES

import ctxtrace
from ctxtrace.pieces.rebuild import request_of
from ctxtrace.record import recorder
from ctxtrace.record.proxy import codings, recording, relay

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

pytestmark = pytest.mark.asyncio
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "你好 " * 3000}]}
BODY = json.dumps(REQUEST).encode()
CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "ZSTD": zstd.compress, "identity": bytes}


@pytest.mark.parametrize("coding", CODINGS)
async def test_a_compressed_request_passes_as_it_is_and_is_recorded_decoded(rig, coding):
    sent = CODINGS[coding](BODY)
    await rig.post(data=sent, headers={"content-encoding": coding})
    assert rig.received[0][1] == sent
    assert list(map(request_of, await rig.calls())) == [REQUEST]


@pytest.mark.parametrize(
    ("coding", "sent", "reason"),
    [
        *[(coding, compress(BODY), "longer than") for coding, compress in CODINGS.items()],
        ("br", b"abc", "none of gzip"),
        ("zstd", zstd.compress(BODY)[:9], "not valid zstd"),
        ("gzip", b"\x1f\x8b damaged", "not valid gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_call_that_cannot_be_read_is_relayed_and_leaves_a_gap(rig, monkeypatch, coding, sent, reason):
    for module in (codings, relay):
        monkeypatch.setattr(module, "MAX_REQUEST_BYTES", 1000)
    with pytest.warns(RuntimeWarning, match=reason):
        await rig.post()
        assert (await rig.post(data=sent, headers={"content-encoding": coding})).status == 200
        run = (await rig.runs())["launch"]
    assert rig.received[1][1] == sent
    assert len(run.calls) == 1 and run.gaps


async def test_calls_go_on_while_the_disk_hangs_and_those_past_the_backlog_leave_a_gap(rig, monkeypatch):
    disk, write = threading.Event(), recorder._write_step
    monkeypatch.setattr(recorder, "_write_step", lambda *args, **more: disk.wait(20) and write(*args, **more))
    monkeypatch.setattr(recording, "MAX_BACKLOG_BYTES", 1.5 * len(BODY))
    with pytest.warns(RuntimeWarning, match="could not keep up"):
        assert [(await rig.post(data=BODY)).status for _ in range(3)] == [200] * 3
        disk.set()
        run = (await rig.runs())["launch"]
    assert [call.outcome.status for call in run.calls] == [200, 200] and run.gaps


async def test_a_recorder_fault_breaks_no_call(rig):
    rig.folder.write_text("a file, where the trace folder should be")
    with pytest.warns(RuntimeWarning, match="could not record"):
        assert await (await rig.post()).json() == REPLIES["/chat/completions"]
        await rig.running.aclose()
    assert rig.proxy.why_nothing() == "calls were seen, but could not be written"


async def test_masking_and_the_settings_apply_and_no_header_is_stored(rig):
    ctxtrace.configure(redact=["Zhang Wei"])
    key = "sk-ant-api03-" + "Zq8vN2xK7pL4mR9tW3yB6cD1fG5hJ0sA" * 3
    body = {"model": "m", "messages": [{"role": "user", "content": f"Zhang Wei has {key}"}]}
    await rig.post("/chat/completions?key=in-the-query", json=body, headers={"x-api-key": "in-a-header"})
    assert len(await rig.calls()) == 1
    stored = "".join(path.read_text("utf-8") for path in rig.folder.glob("*.jsonl"))
    assert not any(text in stored for text in (key, "Zhang Wei", "in-a-header", "in-the-query"))


@pytest.mark.parametrize(
    ("setting", "reason"), [({"disable": True}, "`disable` is on"), ({"sample": 0}, "`sample`")]
)
async def test_a_setting_that_stops_recording_is_given_as_the_reason(rig, setting, reason):
    ctxtrace.configure(**setting)
    assert (await rig.post()).status == 200
    assert await rig.runs() == {}
    assert reason in rig.proxy.why_nothing()


async def test_an_unknown_path_is_given_as_the_reason(rig):
    assert rig.proxy.why_nothing().startswith("no request reached the proxy")
    with pytest.warns(RuntimeWarning, match="/v1/ask"):
        await rig.post("/ask")
        await rig.runs()
    assert "/v1/ask looked like a model call" in rig.proxy.why_nothing()


async def test_the_header_names_the_trace_before_the_clients_own_id_does(rig):
    for headers in (
        {},
        {"X-Ctxtrace-Trace": "../订单 1"},
        {"x-ctxtrace-trace": "%E5%9B%A2%E5%BB%BA 50%"},
        {"session-id": "s"},
        {"session-id": "s", "x-ctxtrace-trace": "t"},
    ):
        await rig.post(headers=headers)
    assert (await rig.runs()).keys() == {"launch", "../订单 1", "团建 50%", "s", "t"}


async def test_the_sdks_work_through_it_and_their_retry_adds_no_step(rig):
    async def handle(request):
        if len(rig.received) == 1:
            return web.json_response(
                {"error": {"message": "Later"}}, status=429, headers={"retry-after-ms": "1"}
            )
        return web.json_response(REPLIES[request.path.removeprefix("/v1")])

    rig.handle, options = handle, {"base_url": rig.address, "api_key": "dummy"}
    async with openai.AsyncOpenAI(**options) as first, anthropic.AsyncAnthropic(**options) as second:
        assert (await first.chat.completions.create(**REQUEST)).choices[0].message.content == "好"
        assert (await second.messages.create(max_tokens=9, **REQUEST)).content[0].text == "好"
    assert [call.outcome.status for call in await rig.calls()] == [200, 200]


async def test_a_background_response_gets_its_outcome_when_it_is_fetched(rig):
    async def handle(request):
        status = "queued" if request.method == "POST" else "completed"
        return web.json_response(REPLIES["/responses"] | {"status": status, "background": True})

    rig.handle = handle
    await rig.post("/responses", json={"model": "m", "input": "Hi", "background": True})
    await rig.client.get(rig.address + "/responses/resp_1")
    (call,) = await rig.calls()
    assert call.outcome.response["status"] == "completed"


@pytest.mark.parametrize("headers", [{"Authorization": "Bearer plain-words"}, {"X-Api-Key": "plain-words"}])
async def test_a_key_that_an_error_repeats_reaches_the_client_and_not_the_trace(rig, headers):
    async def refuse(request):
        return web.json_response({"error": {"message": "plain-words is unknown"}}, status=401)

    rig.handle = refuse
    assert "plain-words" in await (await rig.post(headers=headers)).text()
    (call,) = await rig.calls()
    assert call.outcome.response == {"error": {"message": "[masked:key] is unknown"}}
