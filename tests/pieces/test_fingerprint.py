"""Released fingerprints are in users' baselines. If a test here fails, the code is wrong, not the test."""

import json
import re
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, assistant, system, user

from ctxtrace.pieces import fingerprint as digest
from ctxtrace.pieces import slots as shapes
from ctxtrace.pieces.cut import Cutter

DOC = (ROOT / "docs/trace-format.md").read_text(encoding="utf-8")
KEYS = {name: re.findall("`(.+?)`", row) for name, row in re.findall(r"(?m)^\| ([a-z ]+) \| (`.*) \|$", DOC)}
MARK = {"cache_control": {"type": "ephemeral"}}
POINT = {"cachePoint": {"type": "default"}}
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer", "minimum": 0.5, "default": None}}}


def fingerprint(context):
    return Cutter().cut_parts(context).fingerprint


def documented(context, shape):
    """The fingerprint from the documentation's words and tables alone."""

    def is_point(value):
        return isinstance(value, dict) and list(value) == ["cachePoint"]

    def canonical(value, providers):
        if isinstance(value, list):
            value = [canonical(item, providers) for item in value if not is_point(item)]
            return value[0] if list(map(type, value)) == [str] else value
        if not isinstance(value, dict):
            return value
        ignored = KEYS["marker"] + KEYS["call id"]
        if (
            providers
            or ("role" in value and {"content", "parts", "tool_calls"} & set(value))
            or set(KEYS["call id"]) & set(value)
            or re.fullmatch("function|reasoning|compaction|.*tool_use|.*_call", str(value.get("type")))
        ):
            ignored.append("id")
        value = {key: item for key, item in value.items() if item is not None and key not in ignored}
        for key in set(value) & {*KEYS["block"], *KEYS["call"]}:
            value[key] = canonical(value[key], key in KEYS["call"])
        return (
            value["text"]
            if set(value) == {"type", "text"} and value["type"] in ("text", "input_text")
            else value
        )

    def at(value, path):
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    if shape == "request":
        parts = ("tools", "schema", "system", "messages")
        fields = [(part, at(context, path)) for part in parts for path in KEYS[part]]
    else:
        fields = [("messages", context)] if shape == "bare" else context.items()
    texts = [
        json.dumps([part, canonical(piece, part == "messages")], sort_keys=True, separators=(",", ":"))
        for part, value in fields
        if value is not None and part not in KEYS["sampling"]
        for piece in (value if isinstance(value, list) else [value])
        if not is_point(piece)
    ]
    return sha256(b"".join(sha256(text.encode()).digest() for text in texts)).hexdigest()


def chat(id):
    call = {"id": id, "type": "function", "function": {"name": "find", "arguments": '{"id":7}'}}
    turns = [
        assistant(None) | {"tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": "已发货"},
    ]
    tool = {"type": "function", "function": {"name": "find", "parameters": SCHEMA}}
    return {"model": "m", "messages": [system("Be brief."), user("订单 7？"), *turns], "tools": [tool]}


def responses(id):
    items = [
        {"type": "reasoning", "id": f"rs_{id}", "summary": []},
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": "find", "arguments": "{}"},
        {"type": "function_call_output", "call_id": id, "output": "shipped"},
    ]
    return {
        "input": items,
        "instructions": "Be brief.",
        "text": {"format": SCHEMA},
        "previous_response_id": id,
    }


def anthropic(id):
    call = assistant([{"type": "tool_use", "id": id, "name": "find", "input": {"id": 7}}])
    result = user([{"type": "tool_result", "tool_use_id": id, "content": "shipped"} | MARK])
    return {"max_tokens": 9, "system": [{"type": "text", "text": "Be brief."}], "messages": [call, result]}


def gemini(id):
    call = {"functionCall": {"id": id, "name": "find", "args": {"id": 7}}, "thoughtSignature": "c2ln"}
    result = {"functionResponse": {"id": id, "name": "find", "response": {"id": 7}}}
    contents = [{"role": "model", "parts": [call]}, {"role": "user", "parts": [result]}]
    return {"contents": contents, "systemInstruction": {"parts": [{"text": "Be brief."}]}}


def bedrock(id):
    call = assistant([{"toolUse": {"toolUseId": id, "name": "find", "input": {"id": 7}}}])
    result = user([{"toolResult": {"toolUseId": id, "content": [{"json": {"id": 7}}]}}, POINT])
    tools = [{"toolSpec": {"name": "find", "inputSchema": {"json": SCHEMA}}}, POINT]
    return {"messages": [call, result], "system": [{"text": "Be brief."}], "toolConfig": {"tools": tools}}


PARTS = {"system": "规则", "history": [user("a")], "retrieve": [{"text": "b", "score": 0.25}], "query": "c"}
VECTORS = [
    ("hi", "bare", "f71537dca09a373c802de8cf0e226acb278705125aa4562e5367c37817bf88b1"),
    ([], "bare", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
    (
        [user('😀\ud83d\u2028\x7f"\\/\n')],
        "bare",
        "4c064711564ebc7ee73f30bb3759cb436d497b2e4f2fcde48e4474d0f7c64e1f",
    ),
    (
        {"n°": [1, 1.0, 1e16, 1e-7, -0.0, 2**70, True, None, [[]], {"é": 1, "z": 2}]},
        "parts",
        "0f64ddf9140481727e4ab28dee6019efa8ee6b6f03d6b95d006abcd8e8de7365",
    ),
    (PARTS, "parts", "e8d0c8dcf73ba74a5fa886a8d2aa7e79c6b6bb9735d882489a1224a9433fd247"),
    (chat("a"), "request", "a4ba66f9ac6bef4c1cc1c6bdd451abb6fb5843d333d9b9d3c19bd62032d1bf44"),
    (responses("a"), "request", "48300ebb256bfc9a03fbf7a782ec4cfa1c460daf672fc6b07856b8c523f843ed"),
    (anthropic("a"), "request", "a149b8f4b78df695f3999bd9966a1802aeb00ba29e2c353d78f61eb75c4d941b"),
    (gemini("a"), "request", "e7b63ac3b9548103e5dc010341334a57f797e2c9a0970be0200a57442cc5124f"),
    (bedrock("a"), "request", "bcd84e5e9cd42bb8e3c8d8fb9808ecef27f9b05ca15f629b96cfd32b421f92e3"),
]


@pytest.mark.parametrize(("context", "shape", "pinned"), VECTORS, ids=range(len(VECTORS)))
def test_vectors(context, shape, pinned):
    cut = Cutter().cut_parts(context)
    assert (cut.shape, cut.fingerprint, documented(context, shape)) == (shape, pinned, pinned)


def test_the_documented_tables_are_those_in_use_and_are_frozen():
    slots = [(path, part) for part in ("tools", "schema", "system", "messages") for path in KEYS[part]]
    assert slots == list(shapes.SLOT_OF.items())
    used = shapes.SAMPLING, digest._CACHE_MARKERS, digest._CALL_IDS, digest._BLOCKS, digest._CALLS
    assert tuple(set(KEYS[name]) for name in ("sampling", "marker", "call id", "block", "call")) == used
    assert fingerprint(KEYS) == "b860ad3904e84d17d0eb51b7f9b470ef50220ca6bcedb1bc68b731e886f95461"
    assert VECTORS[0][2] in DOC


_words = st.sampled_from(
    "id type text role content parts tool_calls call_id cachePoint cache_control toolUse a_call".split()  # noqa: SIM905
)
_values = st.recursive(
    st.none() | _words, lambda of: st.lists(of, max_size=2) | st.dictionaries(_words, of), max_leaves=12
)


@given(st.lists(_values), st.sampled_from(["messages", "notes"]))
def test_the_documentation_agrees_on_odd_structures(pieces, part):
    assert fingerprint({part: pieces}) == documented({part: pieces}, "parts")


def test_real_requests_are_alike_dumped_sent_and_as_documented(corpus):
    lines = [line for file in corpus.glob("exchanges/*.jsonl") for line in file.read_bytes().splitlines()]
    assert lines
    for request in (json.loads(line)["request"] for line in lines):
        sent = Cutter().cut_body(json.dumps(request, indent=1, sort_keys=True).encode())
        assert fingerprint(request) == sent.fingerprint == documented(request, "request")


def text(words, **more):
    return [{"type": "text", "text": words} | more]


SAME = {
    **{
        f"{form.__name__} ids": (form("a"), form("b"))
        for form in (chat, responses, anthropic, gemini, bedrock)
    },
    **{
        f"{form.__name__} ids in a named part": ({"turns": form("a")[key]}, {"turns": form("b")[key]})
        for form, key in (
            (chat, "messages"),
            (responses, "input"),
            (anthropic, "messages"),
            (gemini, "contents"),
        )
    },
    "sampling": (chat("a"), chat("a") | {"model": "n", "temperature": 1, "stream": True, "vendor_flag": 1}),
    "sampling among parts": (PARTS, PARTS | {"model": "n", "stop": ["x"], "tool_choice": {"type": "any"}}),
    "request key order": (chat("a"), dict(reversed(chat("a").items()))),
    "piece key order": ([{"role": "user", "content": "a"}], [{"content": "a", "role": "user"}]),
    "bare or in a request": ([user("a")], {"model": "m", "messages": [user("a")], "tools": []}),
    "marked message": ([user("a")], [user(text("a", **MARK))]),
    "marked system": ({"system": "a", "messages": []}, {"system": text("a", **MARK), "messages": []}),
    "marked tool": ({"tools": [{"name": "a"}]}, {"tools": [{"name": "a"} | MARK, POINT]}),
    "breakpoint": ([user("a")], [user(text("a", type="input_text", prompt_cache_breakpoint={}))]),
    "an SDK's nulls": ([assistant("a")], [assistant("a") | {"refusal": None}]),
}
DIFFERENT = {
    "retrieve ahead of history": ({"history": "a", "retrieve": "b"}, {"retrieve": "b", "history": "a"}),
    "part name": ({"retrieve": "a"}, {"docs": "a"}),
    "message order": ([user("a"), user("b")], [user("b"), user("a")]),
    "tool order": ({"tools": [{"name": "a"}, {"name": "b"}]}, {"tools": [{"name": "b"}, {"name": "a"}]}),
    "boundary": ({"docs": ["ab", "c"]}, {"docs": ["a", "bc"]}),
    "whitespace": ("a", "a "),
    "normal form": ("é", "e\u0301"),
    "role": ([user("a")], [system("a")]),
    "repeat": ([user("a")], [user("a")] * 2),
    "output schema": (chat("a"), chat("a") | {"response_format": SCHEMA}),
    "a customer's id": ({"profile": {"id": 1, "role": "user"}}, {"profile": {"id": 2, "role": "user"}}),
    "an order's id": ({"history": [{"type": "order", "id": 1}]}, {"history": [{"type": "order", "id": 2}]}),
    "an id in a result": ([{"role": "tool", "content": [{"id": id}]}] for id in (1, 2)),
    "an id in arguments": ([assistant([{"type": "tool_use", "input": {"call_id": id}}])] for id in (1, 2)),
}


@pytest.mark.parametrize("case", [*SAME, *DIFFERENT])
def test_what_counts(case):
    one, other = map(fingerprint, (SAME | DIFFERENT)[case])
    assert (one == other) == (case in SAME)
