"""Compaction and context editing, as Anthropic's own SDK streams them."""

import json

import pytest
from server_runs import LOSSY, TASK, TOOLS, result, use
from streams import Stream
from support import assistant, user

import ctxtrace
from ctxtrace.analysis.events import events_at

anthropic = pytest.importorskip("anthropic")


def streamed(call, summary=None, **at_end):
    usage = {"input_tokens": 600, "output_tokens": 1}
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    parts = [(call | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(call["input"])})]
    if summary:
        parts.insert(
            0, ({"type": "compaction", "content": None}, {"type": "compaction_delta", "content": summary})
        )
    events = [{"type": "message_start", "message": message}]
    for index, (block, delta) in enumerate(parts):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage, **at_end})
    events.append({"type": "message_stop"})
    return 200, Stream("anthropic", events)


def run_agent(provider, edit):
    client = anthropic.Anthropic(base_url=provider.url, api_key="dummy", max_retries=0)
    request = {
        "model": "claude-opus-4-6",
        "max_tokens": 99,
        "tools": TOOLS,
        "context_management": {"edits": [edit]},
    }
    messages = [user(TASK)]
    with ctxtrace.dump_context("agent") as run:
        while provider.script:
            with client.beta.messages.stream(messages=messages, **request) as stream:
                content = stream.get_final_message().content
            messages += [assistant(content), result(content[-1].to_dict())]
    return ctxtrace.load(run.path)


def test_a_streamed_compaction(provider):
    provider.script = [streamed(use(1)), streamed(use(2), LOSSY), streamed(use(3))]
    trace = run_agent(provider, {"type": "compact_20260112"})
    assert [[event.kind for event in events_at(step)] for step in trace.steps] == [[], ["compaction"], []]
    found = [(each.rule, each.step) for each in ctxtrace.check(trace).findings if each.severity != "info"]
    assert found == [("constraints-intact", 2)]


def test_streamed_context_editing(provider):
    edit = {"type": "clear_tool_uses_20250919"}
    applied = {"applied_edits": [edit | {"cleared_tool_uses": 1, "cleared_input_tokens": 140}]}
    provider.script = [streamed(use(1)), streamed(use(2)), streamed(use(3), context_management=applied)]
    last = run_agent(provider, edit | {"keep": {"type": "tool_uses", "value": 1}}).steps[-1]
    assert [event.kind for event in events_at(last)] == ["results-cleared"]
    assert ["Depot" in each.text for each in last.sections if each.source == "tool_results"] == [False, True]
