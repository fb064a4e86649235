"""What the less common blocks and items say, and that none of them upsets the pairing of calls."""

import json
from base64 import b64encode

import pytest
from support import assistant, command, recorded, user

from ctxtrace.model import Outcome
from ctxtrace.providers.read import read_reply, read_tool, read_turn

TEXT = "Refunds take five days."
PART = {"type": "text", "text": TEXT}
SPEC = {"name": "refund", "description": TEXT, "input_schema": {"type": "object"}}
DEFERRED = {"type": "function", "name": "refund", "description": TEXT * 20, "defer_loading": True}
IMAGE = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
PDF = {"type": "base64", "media_type": "application/pdf", "data": b64encode(b"%PDF-" * 99).decode()}
ADDITION = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SPEC}}
FOUND = {"source": "kb/1", "title": "Returns", "content": [{"text": TEXT}]}


def read(part):
    """Each block's source and name, and its text unless that is a stand-in or a definition."""
    return [
        (block.source, block.name) if block.opaque or block.source == "tools" else (block.source, block.text)
        for block in read_turn(part, "user")
    ]


def result(*content):
    return {"type": "tool_result", "tool_use_id": "a", "content": list(content)}


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (ADDITION, [("tools", "refund")]),
        ({"type": "tool_removal", "tool": {"type": "tool_reference", "name": "pay"}}, [("tools", "pay")]),
        ({"toolAddition": {"tool": {"serverName": "shop"}}}, [("tools", "shop")]),
        (
            {"type": "compaction", "content": TEXT, "tool_changes": [ADDITION]},
            [("summary", TEXT), ("tools", "refund")],
        ),
        ({"type": "compaction"}, []),
        ({"type": "compaction", "encrypted_content": "x"}, [("summary", "encrypted summary")]),
        (
            {
                "type": "document",
                "context": "Of 2024.",
                "source": {"type": "content", "content": [PART, IMAGE]},
            },
            [("retrieval", "Of 2024."), ("retrieval", TEXT), ("retrieval", "image")],
        ),
        ({"document": {"name": "a", "source": {"content": [{"text": TEXT}]}}}, [("retrieval", TEXT)]),
        ({"searchResult": FOUND}, [("retrieval", TEXT)]),
        (
            {"toolResult": {"content": [{"searchResult": FOUND}]}},
            [("tool_results", f"Returns\nkb/1\n{TEXT}")],
        ),
        (result({"type": "document", "source": {"type": "text", "data": TEXT}}), [("tool_results", TEXT)]),
        (
            result({"type": "browser_state"}, IMAGE),
            [("tool_results", '{"type": "browser_state"}'), ("tool_results", "image")],
        ),
        (result({"text": "a"}, {"rows": 1}), [("tool_results", '[{"text": "a"}, {"rows": 1}]')]),
        (
            {
                "type": "web_fetch_tool_result",
                "tool_use_id": "a",
                "content": {
                    "type": "web_fetch_result",
                    "url": "u",
                    "content": {"type": "document", "source": PDF},
                },
            },
            [("tool_results", "u"), ("tool_results", "file")],
        ),
        (
            {"type": "video_read_call_output", "call_id": "a", "output": {"frames": [{"image_url": "u"}]}},
            [("tool_results", ""), ("tool_results", "image")],
        ),
        ({"type": "configuration_update", "reasoning": {"effort": "low"}}, []),
        (
            {
                "type": "configuration_update",
                "tools": {"add": [{"definition": SPEC}], "remove": [{"name": "pay"}]},
            },
            [("tools", "refund"), ("tools", "pay")],
        ),
        ({"id": "msg_1"}, [("history", "item held by the server")]),
        ({"id": "42"}, [("other", '{"id": "42"}')]),
        ({"thought": TEXT}, [("other", json.dumps({"thought": TEXT}))]),
        ({"toolCall": {"command": "ls"}}, [("other", '{"toolCall": {"command": "ls"}}')]),
    ],
)
def test_what_a_part_says(part, expected):
    assert read(part) == expected


def test_geminis_own_tools_beside_functions():
    found = read_tool({"function_declarations": [SPEC], "google_search": {}, "url_context": None})
    assert [block.name for block in found] == ["refund", "googleSearch"]


def test_a_spoken_reply_is_its_transcript():
    body = {"choices": [{"message": {"content": None, "audio": {"id": "a", "transcript": TEXT}}}]}
    assert [block.text for block in read_reply(Outcome(body)).blocks] == [TEXT]


@pytest.mark.parametrize("tool", [DEFERRED, {"type": "namespace", "name": "shop", "tools": [DEFERRED]}])
def test_a_deferred_tool_counts_once_a_search_has_loaded_it(tool):
    request = {"model": "gpt-5.4", "tools": [tool], "input": [user("Help.")]}
    search = [{"type": "tool_search_call", "arguments": {}}, {"type": "tool_search_output", "tools": [tool]}]
    before, after = recorded(request, request | {"input": [user("Help."), *search]}).steps
    assert (before.sources.get("tools", 0), after.lane) == (0, "main")
    assert after.sources["tools"] > 100


def pair(kind, **fields):
    call = {"type": f"{kind}_call", "call_id": "c", "arguments": "{}"} | fields
    return [call, {"type": f"{kind}_call_output", "call_id": "c", "output": "ok"} | fields]


SEARCH = {"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {}}
APPROVAL = {"type": "mcp_approval_request", "id": "r", "name": "refund", "arguments": "{}"}
PROGRAM = {"type": "program", "call_id": "p", "code": "refund()"}


def pairing_errors(items):
    trace = recorded(
        {"model": "gpt-5.4", "input": [user("Help."), *items, assistant("Done."), user("Good.")]}
    )
    [report] = json.loads(command("check", trace.id, "--format", "json").out)["traces"]
    return [finding["message"] for finding in report["findings"] if finding["rule"] == "tool-pairing"]


@pytest.mark.parametrize(
    "items",
    [
        pair("clock"),
        pair("clock")[:1],
        pair("multi_agent", action="wait_agent")[1:],
        pair("video_read", execution="server"),
        pair("video_metadata", execution="client"),
        pair("shell"),
        [SEARCH, {"type": "tool_search_output", "call_id": "c", "tools": []}],
        [APPROVAL],
        [APPROVAL, {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True}],
        [PROGRAM, *pair("function", name="refund")],
        [PROGRAM, {"type": "program_output", "call_id": "p", "result": "1"}],
        [{"role": "model", "parts": [{"toolCall": {"id": "a", "toolType": "FILE_SEARCH"}}]}],
        [{"role": "model", "parts": [{"tool_response": {"id": "a", "tool_type": "FILE_SEARCH"}}]}],
    ],
)
def test_no_false_pairing_error(items):
    assert pairing_errors(items) == []


@pytest.mark.parametrize("call", [SEARCH, pair("video_read", execution="client")[0]])
def test_the_application_must_answer_a_built_in_tool_that_it_runs(call):
    assert len(pairing_errors([call])) == 1


def streamed_calls(*pieces, key="functionCall"):
    chunks = [{"candidates": [{"content": {"parts": [{key: piece}]}}]} for piece in pieces]
    return [(block.name, block.data) for block in read_reply(Outcome(chunks)).blocks]


def partial(path, **value):
    return {"partialArgs": [{"jsonPath": path} | value], "willContinue": True}


def test_streamed_arguments_of_two_calls():
    assert streamed_calls(
        {"name": "plan", "willContinue": True},
        partial("$.trip.stops[0].city", stringValue="奥", willContinue=True),
        partial("$.trip.stops[0].city", stringValue="斯陆", willContinue=True),
        partial("$.trip.stops[0].city"),
        partial("$.trip.stops[1]", nullValue="NULL_VALUE"),
        partial("$['by air']", boolValue=False),
        partial("$.days", numberValue=0.0),
        {},
        {"name": "weather"} | partial("$.city", stringValue="Oslo"),
        {},
    ) == [
        ("plan", {"trip": {"stops": [{"city": "奥斯陆"}, None]}, "by air": False, "days": 0}),
        ("weather", {"city": "Oslo"}),
    ]


def test_streamed_arguments_as_the_sdk_spells_them():
    more = {"name": None, "partial_args": [{"json_path": "$.n", "number_value": 1.5, "string_value": None}]}
    assert streamed_calls({"name": "f", "will_continue": True}, more, key="function_call") == [
        ("f", {"n": 1.5})
    ]


@pytest.mark.parametrize("path", [None, "$", "$[0]", "$.a.b", "$.a[0].b", "$.a[0]", "$" + ".b" * 999])
def test_a_streamed_argument_with_a_bad_path_is_left_out(path):
    pieces = {"name": "f"}, partial("$.a", stringValue="x"), partial(path, stringValue="y")
    assert streamed_calls(*pieces) == [("f", {"a": "x"})]


@pytest.mark.parametrize("key", ["thoughtSignature", "thought_signature"])
def test_a_gemini_thought_without_text_is_encrypted_reasoning(key):
    (block,) = read_turn({"role": "model", "parts": [{"thought": True, key: "c2ln"}]}, "user")
    assert (block.source, block.text) == ("reasoning", "[encrypted reasoning]")
