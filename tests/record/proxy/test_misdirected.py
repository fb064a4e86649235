import json

import pytest

from ctxtrace.record.proxy import misdirected


@pytest.mark.parametrize(
    ("host", "model", "key", "is_stopped"),
    [
        *[
            ("api.openai.com", model, "sk-x", False)
            for model in ("gpt-5", "o3", "ft:gpt-4o:acme::1", "text-embedding-3-small", "a-new-name", "")
        ],
        *[
            ("api.openai.com", model, "sk-x", True)
            for model in ("deepseek-chat", "Qwen-Plus", "openai/gpt-4o", "granite:8b", "claude-opus-5")
        ],
        ("api.openai.com", "", "sk-or-v1-abc", True),
        ("api.anthropic.com", "claude-opus-5", "sk-ant-x", False),
        ("api.anthropic.com", "glm-4.6", "x", True),
        ("gateway.example", "deepseek-chat", "sk-or-v1-abc", False),
    ],
)
def test_only_a_call_that_is_plainly_another_providers_is_stopped(host, model, key, is_stopped):
    body = json.dumps({"messages": [{"model": "qwen"}], "model": model}).encode() if model else b""
    assert (
        misdirected.CallChecker(host).is_misdirected({"authorization": f"Bearer {key}"}, body) is is_stopped
    )


@pytest.mark.asyncio
async def test_the_upstream_gets_nothing_of_it(rig, monkeypatch):
    monkeypatch.setitem(misdirected._FOREIGN, "127.0.0.1", misdirected._FOREIGN["api.openai.com"])
    rig.address = rig.proxy.relay_to(rig.upstream)
    with pytest.warns(RuntimeWarning, match="OPENAI_BASE_URL"):
        reply = await rig.post(json={"model": "deepseek-chat", "messages": []})
    assert (reply.status, rig.received) == (421, [])
