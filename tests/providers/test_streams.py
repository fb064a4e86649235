import json
import re
from base64 import b64decode
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import EVENTS, FIRST_WORD, Stream, aws, candidate, chunk, sse

from ctxtrace.model import Outcome, Usage
from ctxtrace.providers.read import read_reply
from ctxtrace.providers.streams import Folder, fold_bytes, fold_events


def bytes_of(api):
    return b"".join(Stream(api).chunks)


def said(response):
    return [block.text for block in read_reply(Outcome(response)).blocks]


@pytest.mark.parametrize("api", EVENTS)
def test_events_and_bytes_fold_alike_and_cached_tokens_count_once(api):
    events = deepcopy(EVENTS[api])
    body, is_partial = fold_events(events)
    assert (fold_bytes(bytes_of(api)), is_partial, events) == ((body, False), False, EVENTS[api])
    usage = read_reply(Outcome(body)).usage
    assert said(body) == said(events) == ["你好"]
    assert usage == Usage(125, 100, 20 if api in ("anthropic", "invoke", "bedrock") else 0, 2)


@pytest.mark.parametrize("api", EVENTS)
def test_a_stream_cut_at_any_byte_keeps_what_had_come(api):
    data, first_word = bytes_of(api), len(b"".join(Stream(api).chunks[: FIRST_WORD[api]]))
    for end in range(first_word, len(data)):
        body, is_partial = fold_bytes(data[:end])
        assert said(body) == ["你好"] or (is_partial and said(body) == ["你"])
    begun = deepcopy(EVENTS[api][: FIRST_WORD[api]])
    assert read_reply(Outcome(begun)).partial
    assert begun == EVENTS[api][: FIRST_WORD[api]]


AS_SAVED = [
    *(bytes_of(api) for api in EVENTS),
    *(
        b"\xef\xbb\xbf\n: hello\n\n"
        + bytes_of("chat").replace(b', "model"', b',\ndata:"model"').replace(b"\n", end)
        for end in (b"\n", b"\r\n", b"\r")
    ),
    bytes_of("gemini").rstrip(),
    json.dumps(EVENTS["gemini"], indent=1).encode(),
    "".join(
        f"event: {name}\ndata: {json.dumps(data)}\n\n"
        for event in EVENTS["bedrock"]
        for name, data in event.items()
    ).encode(),
]


@pytest.mark.parametrize("data", AS_SAVED, ids=range(len(AS_SAVED)))
@pytest.mark.parametrize("size", [1, 2, 7, 10_000])
def test_any_framing_in_chunks_of_any_size(data, size):
    folder = Folder()
    for at in range(0, len(data), size):
        folder.feed(data[at : at + size])
    body, is_partial = folder.result()
    assert (said(body), is_partial) == (["你好"], False)


def call(name=None, arguments="", **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


def block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
    ]


def converse(index, *deltas):
    return [{"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}} for delta in deltas]


def thinking(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [call("f", id="a", index=0), call("g", id="b", index=1), call(None, "{", index=0), call("", "[]", id="", index=1), call("f", "}", id="a", index=0)],
        [call("f", "{}", id="a", index=0), call("g", "[]", id="b", index=0)],
        [call("f", "{", id="a"), call(None, "}"), call("g", "[]", id="b")],
    ],
    ids=["interleaved", "one index", "no index"],
)  # fmt: skip
def test_chat_tool_calls(deltas):
    calls = fold_events(map(chunk, deltas)).body["choices"][0]["message"]["tool_calls"]
    assert calls == [
        {"function": {"name": "f", "arguments": "{}"}, "id": "a"},
        {"function": {"name": "g", "arguments": "[]"}, "id": "b"},
    ]


@pytest.mark.parametrize(
    ("events", "path", "expected"),
    [
        ([chunk({"role": "assistant", "reasoning_content": text}) for text in "ab"], "choices.0.message", {"role": "assistant", "content": None, "reasoning_content": "ab"}),
        ([chunk({"reasoning_details": [{"type": "t", "index": 0, "text": text}]}) for text in "ab"], "choices.0.message.reasoning_details", [{"type": "t", "index": 0, "text": "ab"}]),
        ([chunk({"content": [thinking("a")]}), chunk({"content": "b"})], "choices.0.message.content", [thinking("a"), {"type": "text", "text": "b"}]),
        ([chunk({}, choices=[{"index": n, "delta": {"content": str(n)}}]) for n in (1, 0, 1)], "choices.1.message.content", "11"),
        ([chunk({}, x_groq={"usage": {"prompt_tokens": 3}})], "usage", {"prompt_tokens": 3}),
        ([chunk({}, usage={"prompt_tokens": 3}), chunk({}, usage=None)], "usage", {"prompt_tokens": 3}),
        ([*EVENTS["responses"][:-1], {"type": "response.completed", "response": {"output": []}}], "output.0.content.0.text", "你好"),
        ([{"type": "response.output_item.added", "output_index": 0, "item": {"arguments": ""}}, {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": "{"}], "output", [{"arguments": "{"}]),
        (block(0, {"type": "thinking", "thinking": ""}, {"thinking": "a"}, {"thinking": "b"}, {"signature": "s"}), "content", [{"type": "thinking", "thinking": "ab", "signature": "s"}]),
        (block(0, {"input": {}}, {"partial_json": '{"a"'}, {"partial_json": ":1}"}) + block(1, {"input": {}}, {"partial_json": ""}) + block(2, {"input": {}}, {"partial_json": '{"a'}), "content", [{"input": {"a": 1}}, {"input": {}}, {"input": '{"a'}]),
        (block(0, {"text": "", "citations": None}, {"citation": {"n": 1}}, {"text": "a"}), "content", [{"text": "a", "citations": [{"n": 1}]}]),
        ([EVENTS["anthropic"][0], {"type": "message_delta", "delta": {}, "usage": {"input_tokens": None, "output_tokens": 9}}], "usage.input_tokens", 5),
        ([{"completion": "a", "stop_reason": None}, {"completion": "b", "stop_reason": "end"}], "completion", "ab"),
        ([candidate({"text": "a", "thought": True}), candidate({"text": "b"}, {"text": "", "thoughtSignature": "s"}), candidate({"functionCall": {"name": "f"}}, {"text": ""})], "candidates.0.content.parts", [{"text": "a", "thought": True}, {"text": "b", "thoughtSignature": "s"}, {"functionCall": {"name": "f"}}]),
        (converse(0, *({"reasoningContent": own} for own in ({"text": "a"}, {"text": "b"}, {"signature": "s"}))), "output.message.content", [{"reasoningContent": {"reasoningText": {"text": "ab", "signature": "s"}}}]),
        ([{"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"name": "f"}}}}, *converse(1, {"toolUse": {"input": '{"a"'}}, {"toolUse": {"input": ":1}"}})], "output.message.content", [{"toolUse": {"name": "f", "input": {"a": 1}}}]),
        (converse(0, {"citation": {"title": "t"}}, {"text": "a"}), "output.message.content", [{"citationsContent": {"content": [{"text": "a"}], "citations": [{"title": "t"}]}}]),
    ],
)  # fmt: skip
def test_deltas_take_the_shape_of_a_plain_reply(events, path, expected):
    value = fold_events(events).body
    for key in path.split("."):
        value = value[int(key) if key.isdigit() else key]
    assert value == expected


@pytest.mark.parametrize(
    "data",
    [
        b"event: error\ndata: busy\n\n",
        b'[{"error": {"message": "busy"}}]',
        aws({"throttlingException": {"message": "busy"}}),
        sse({"type": "response.failed", "response": {"error": {"message": "busy"}}}),
    ],
)
def test_an_error_in_place_of_a_reply(data):
    reply = read_reply(Outcome(fold_bytes(data).body))
    assert (reply.error, reply.blocks, reply.usage) == ("busy", [], None)


def test_a_dump_takes_a_streams_text_and_leaves_other_lists_alone():
    assert said(bytes_of("chat").decode()) == ["你好"]
    assert said("data: none") == ["data: none"]
    assert said([{"role": "assistant", "content": "a"}, "b"]) == ["a", "b"]
    assert fold_events([{"type": "mcp_call", "error": "the tool failed"}]) is None
    assert fold_bytes(b"<html>") is fold_bytes(b"") is fold_bytes(b'{"cut') is None


@given(st.data())
def test_an_event_out_of_shape_costs_no_more_than_itself(data):
    def spoiled(value):
        if not (isinstance(value, dict | list) and value and data.draw(st.integers(0, 4))):
            return data.draw(st.sampled_from([None, 1, "a", [], [1], {}, {"a": 1}]))
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = spoiled(value[key])
        return value

    for events in deepcopy(EVENTS).values():
        at = data.draw(st.integers(0, len(events) - 1))
        events[at] = spoiled(events[at])
        assert json.dumps(fold_events(events).body)
        read_reply(Outcome(events))


def test_real_streams(corpus):
    lines = (line for path in corpus.glob("exchanges/*.jsonl") for line in path.read_bytes().splitlines())
    rows = [row for row in map(json.loads, lines) if row["sse"]]
    assert any(row["eventstream_b64"] for row in rows)
    for row in rows:
        folded = fold_bytes(row["sse"].encode())
        if row["eventstream_b64"]:
            assert fold_bytes(b64decode(row["eventstream_b64"])) == folded, row["id"]
        reply = read_reply(Outcome(folded.body))
        assert not (folded.partial or reply.error), row["id"]
        assert reply.blocks or re.search(r'"(length|max_tokens|max_output_tokens|MAX_TOKENS)"', row["sse"]), (
            row["id"]
        )
        if row["input_tokens"] and "iterations" not in row["sse"]:
            billed = reply.billing.rounds[0] if reply.billing.rounds else reply.usage
            assert (billed.input, billed.cached) == (row["input_tokens"], row["cached_tokens"]), row["id"]
