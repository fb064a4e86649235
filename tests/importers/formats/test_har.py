import json
from base64 import b64encode

import pytest
from importers.parcel import SHOWN, said
from importers.rebuilt import LOGS, opened, reported, shown
from support import command

import ctxtrace

FILE = LOGS / "har" / "parcel.har"
GEMINI = json.dumps({"candidates": [{"content": {"parts": [{"text": "晴"}]}}]}).encode()


def test_only_model_calls_are_kept_however_their_replies_were_stored():
    trace = ctxtrace.load(FILE)
    assert reported(trace) == [40, 60]
    assert shown(trace.steps[1]) == SHOWN[1:]
    assert list(map(said, trace.steps)) == [['{"id": 7}'], ["It is in Leeds."]]
    assert not trace.run.problems
    assert "hush" not in command("show", FILE, "--raw").out


@pytest.mark.parametrize(
    ("response", "reply", "error"),
    [
        ({"content": {"encoding": "base64", "text": b64encode(GEMINI).decode()}}, ["晴"], None),
        ({"content": {"_isBinary": True, "text": json.dumps([GEMINI.hex()])}}, ["晴"], None),
        ({"content": {"encoding": "base64", "text": b64encode(b"\x1f\x8bbroken").decode()}}, [], None),
        ({"status": 502, "content": {"text": "<html>Bad gateway</html>"}}, [], "HTTP 502"),
        ({"status": 0, "content": {}, "_error": "net::ERR_FAILED"}, [], "net::ERR_FAILED"),
    ],
)
def test_a_context_is_kept_whatever_became_of_its_reply(response, reply, error):
    request = {
        "method": "POST",
        "url": "https://llm.example/v1beta/models/gemini-2.5-pro:generateContent?key=hush",
        "postData": {"text": json.dumps({"contents": [{"parts": [{"text": "天气"}]}]})},
    }
    (step,) = opened({"log": {"entries": [{"request": request, "response": response}]}}).steps
    assert (step.model, shown(step)) == ("gemini-2.5-pro", ["user: 天气"])
    assert (said(step), step.reply.error) == (reply, error)
