"""The headers and envelopes are in the shapes that the agents send."""

import json

import pytest
from aiohttp import web
from multidict import CIMultiDict

import ctxtrace
from ctxtrace.record.proxy.conversations import Conversations

CLAUDE = {"X-Claude-Code-Session-Id": "s", "x-claude-code-agent-id": "a41f09c77"}
CODEX = {"session-id": "s", "thread-id": "0199-8a83998"}


@pytest.mark.parametrize(
    ("headers", "lane"),
    [
        ({"x-claude-code-session-id": "s"}, None),
        (CLAUDE, "agent-a41f09c"),
        (CLAUDE | {"x-claude-code-agent-type": "Explore"}, "Explore-a41f09c"),
        (CODEX | {"thread-id": "s"}, None),
        (CODEX | {"x-codex-turn-metadata": '{"agent_name": "/root/find_bug"}'}, "find_bug-8a83998"),
        (CODEX | {"x-codex-turn-metadata": "[1]"}, "agent-8a83998"),
        ({"x-opencode-session-id": "s"}, None),
    ],
)
def test_a_subagent_gets_a_lane_in_its_conversations_trace(headers, lane):
    assert Conversations("launch").of(CIMultiDict(headers)) == ("s", lane)


def test_codexs_call_for_a_title_joins_the_latest_conversation():
    conversations = Conversations("launch")
    conversations.of({"session-id": "s"})
    title = {"session-id": "t", "x-codex-turn-metadata": '{"thread_source": "thread_title"}'}
    assert conversations.of(title) == ("s", "title")


def test_opencodes_nested_subagent_goes_to_the_session_at_the_top():
    conversations = Conversations("launch")
    conversations.of({"x-session-affinity": "child", "x-parent-session-id": "s"})
    assert conversations.of({"x-session-affinity": "leaf", "x-parent-session-id": "child"}) == (
        "s",
        "agent-leaf",
    )


@pytest.mark.asyncio
@pytest.mark.parametrize("method", ["generateContent", "streamGenerateContent"])
async def test_a_call_after_a_login_with_google_is_recorded_without_its_envelope(rig, method):
    candidate = {"content": {"parts": [{"text": "好"}]}, "finishReason": "STOP"}
    reply = json.dumps(
        {"response": {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 9}}, "traceId": "t"}
    )

    async def handle(_):
        return web.Response(text=reply if method == "generateContent" else f"data: {reply}\n\n")

    rig.handle = handle
    request = {"contents": [{"role": "user", "parts": [{"text": "你好"}]}], "session_id": "s"}
    envelope = {"model": "gemini-2.5-pro", "project": "p", "request": request}
    await (await rig.post(f"/v1internal:{method}", json=envelope)).read()
    await rig.post(f"/v1internal:{method}", json={"request": 1})
    assert ((await rig.runs()).keys(), json.loads(rig.received[0][1])) == ({"s"}, envelope)
    (step,) = ctxtrace.load("s").steps
    seen = step.model, step.sections[0].text, step.answer.blocks[0].text, step.total
    assert seen == ("gemini-2.5-pro", "你好", "好", 9)
