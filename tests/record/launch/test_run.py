"""Commands that really run, through a real proxy, against a provider on loopback."""

import shutil
import sys

import pytest
from fake_provider import Provider

import ctxtrace
from ctxtrace.record import claims
from ctxtrace.record.launch.run import run_recorded

BODY = '{"model": "m", "messages": [{"role": "user", "content": "hi"}]}'
PYTHON = f"""
import os, urllib.request, httpx2, ctxtrace
url, body = os.environ["OPENAI_BASE_URL"] + "/chat/completions", b'{BODY}'
with ctxtrace.dump_context("wrapped"):
    httpx2.post(url, content=body)
ctxtrace.configure(disable=True)
httpx2.post(url, content=body)
urllib.request.urlopen(url, body).read()  # which has no hook
"""
NODE = f"""
fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {{method: "POST", body: '{BODY}'}})
  .then((reply) => reply.json()).then(() => process.exit(7));
"""


@pytest.fixture
def provider(monkeypatch):
    provider = Provider()
    with provider.serving() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        yield provider


def steps_by_program():
    return {trace.id.partition("-")[0]: len(trace.steps) for trace in ctxtrace.load_all()}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_node_program_is_recorded_by_default(provider):
    status, (sentence,) = run_recorded(["node", "-e", NODE], None, print)
    assert (status, provider.received, steps_by_program()) == (7, [BODY.encode()], {"node": 1})
    assert sentence.startswith("recorded node-")


def test_the_proxy_records_only_what_pythons_hooks_did_not_see(provider):
    status, _ = run_recorded([sys.executable, "-c", PYTHON], True, print)
    steps = steps_by_program()
    assert (status, len(provider.received), steps.pop("wrapped"), list(steps.values())) == (0, 3, 1, [1])


def test_what_was_left_alone_is_said_at_once_and_is_the_reason_for_nothing(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "nowhere")
    told = []
    _, (sentence,) = run_recorded([sys.executable, "-Sc", ""], True, told.append)
    assert told[0].startswith("some calls will not be recorded: OPENAI_BASE_URL cannot be relayed")
    assert sentence.startswith("nothing was recorded: OPENAI_BASE_URL cannot be relayed")


def test_with_recording_off_a_program_keeps_its_address(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/mine")
    ctxtrace.configure(disable=True)
    code = "import os; assert os.environ['OPENAI_BASE_URL'].endswith('/mine')"
    outcome = run_recorded([sys.executable, "-Sc", code], True, print)
    assert outcome == (0, ["nothing was recorded: the setting `disable` is on."])


def test_each_claim_covers_one_call(tmp_path, monkeypatch):
    monkeypatch.setenv(claims.VARIABLE, str(tmp_path / "claims"))
    reader = claims.Claims(tmp_path / "claims")
    assert not reader.take(b"a")
    for body in (b"a", b"b", b"a"):
        claims.claim(body)
    assert [reader.take(body) for body in (b"a", b"c", b"a", b"a", b"b")] == [True, False, True, False, True]
