import json
from dataclasses import dataclass
from datetime import date
from enum import Enum
from types import MappingProxyType, SimpleNamespace

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage
from stored import requests_in, run_in
from support import assistant, user

from ctxtrace import dump_context
from ctxtrace.pieces import cut
from ctxtrace.pieces.cut import Cutter
from ctxtrace.pieces.privacy.masking import masked

TURNS = [user("a"), assistant("b")]


@pytest.mark.parametrize(
    ("context", "shape", "fields"),
    [
        ({"model": "m", "messages": TURNS, "tools": [{}]}, "request", {"tools": 1, "messages": 2}),
        ({"input": "a", "instructions": "b"}, "request", {"instructions": None, "input": None}),
        ({"model": "m", "input": TURNS, "reasoning": {}, "user": "u"}, "request", {"input": 2}),
        ({"messages": TURNS, "system": "s"}, "request", {"system": None, "messages": 2}),
        ({"contents": TURNS, "systemInstruction": {}}, "request", {"systemInstruction": None, "contents": 2}),
        ({"contents": "a", "config": {"tools": [{}]}}, "request", {"config.tools": 1, "contents": None}),
        (
            {"messages": [], "toolConfig": {"tools": [{}], "x": 1}},
            "request",
            {"toolConfig.tools": 1, "messages": 0},
        ),
        ({"messages": TURNS, "system": None, "serviceTier": {}}, "request", {"messages": 2}),
        (TURNS, "bare", {"messages": 2}),
        ('{"a": 1}', "bare", {"messages": None}),
        (
            {"system": "s", "messages": TURNS, "retrieve": []},
            "parts",
            {"system": None, "messages": 2, "retrieve": 0},
        ),
        ({"model": "m", "messages": TURNS, "记忆": "a"}, "parts", {"messages": 2, "记忆": None}),
        ({"messages": TURNS, "notes": 1, "memory": None}, "parts", {"messages": 2, "notes": None}),
        (
            {"system": "s", "prompt": "a", "store": "b"},
            "parts",
            {"system": None, "prompt": None, "store": None},
        ),
        (
            {"text": {"a": 1}, "text.format": [1], "a.b.c": 2},
            "parts",
            {"text": None, "text.format": 1, "a.b.c": None},
        ),
        ({}, "parts", {}),
    ],
)
def test_shapes_are_recognised_and_rebuilt(context, shape, fields):
    path = dump_context("t", context).path
    (call,) = run_in(path).calls
    assert (call.shape, list(call.fields.items())) == (shape, list(fields.items()))
    assert json.dumps(requests_in(path)) == json.dumps([context])


_texts = st.text(st.characters() | st.sampled_from('\ud83d\u2028\x85\r\n"\\,]'), max_size=5)
_keys = st.sampled_from(["messages", "tools", "model", "text", "format", "text.format", "ctxtrace"]) | _texts
_scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _texts
)
_json = st.recursive(_scalars, lambda of: st.lists(of) | st.dictionaries(_keys, of), max_leaves=6)


@given(
    st.lists(st.dictionaries(_keys, _json, max_size=4) | st.lists(_json, max_size=3), min_size=1, max_size=3)
)
def test_any_context_is_rebuilt_with_its_key_order(contexts):
    with dump_context() as run:
        for context in contexts:
            dump_context(parts=context)
    assert json.dumps(requests_in(run.path)) == json.dumps(contexts)


def test_real_requests_are_recognised_and_rebuilt(corpus):
    lines = [line for file in corpus.glob("exchanges/*.jsonl") for line in file.read_bytes().splitlines()]
    requests = [json.loads(line)["request"] for line in lines]
    (path,) = {dump_context("corpus", request).path for request in requests}
    assert {call.shape for call in run_in(path).calls} == {"request"}
    assert list(map(json.dumps, requests_in(path))) == [json.dumps(masked(request)) for request in requests]


@given(
    st.lists(st.lists(st.sampled_from([1, 12, "a", [1], [1, 12], "a,1", "\ud83d"]), max_size=4)),
    st.sampled_from([None, 1]),
)
def test_the_caches_change_nothing(lists, indent):
    cutter = Cutter()
    for items in lists:
        for other in ({}, {"n": items[:2]}, {"n": [items[:2]]}):
            request = other | {"messages": items}
            assert cutter.cut_body(json.dumps(request, indent=indent).encode()) == Cutter().cut_parts(request)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cut, "CACHE_BYTES", 10_000)
    cutter = Cutter()
    for number in range(500):
        cutter.cut_parts({"history": [1, 2]}, str(number))
        cutter.cut_parts({f"part {number}": [number]})
    assert len(cutter._cache) + len(cutter._tails) < 60


@dataclass
class Passage:
    text: str
    score: float


class Hostile:
    def __getattr__(self, name):
        raise RuntimeError


Part = Enum("Part", {"DOCS": "docs"}, type=str)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("value", "stored"),
    [
        ((float("nan"), Passage("a", float("inf"))), [None, {"text": "a", "score": None}]),
        (["\udcb2", Passage("\ud83d", float("nan"))], ["\udcb2", {"text": "\ud83d", "score": None}]),
        ({(1, 2): date(2026, 1, 2), Part.DOCS: Part.DOCS}, {"(1, 2)": "2026-01-02", "docs": "docs"}),
        ({"a": openai.omit, "b": openai.NOT_GIVEN, "c": 1}, {"c": 1}),
        (ChatCompletionMessage(role="assistant", content="a"), {"content": "a", "role": "assistant"}),
        (SimpleNamespace(text="a", source="b", api_key="secret"), {"text": "a", "source": "b"}),
        (SimpleNamespace(api_key="secret"), "<SimpleNamespace>"),
        (MappingProxyType({"a": {1: 2}.values()}), {"a": [2]}),
        ([Hostile(), "kept"], ["<Hostile>", "kept"]),
    ],
    ids=range(9),
)
def test_what_json_cannot_hold_is_replaced_where_it_stands(value, stored, capsys):
    path = dump_context("t", {Part.DOCS: value, "tools": openai.omit}).path
    assert requests_in(path) == [{"docs": stored}]
    assert not capsys.readouterr().err


def test_deep_nesting_is_cut_and_an_iterator_is_not_consumed():
    deep, turns = [], iter(TURNS)
    for _ in range(5000):
        deep = [deep]
    with pytest.warns(RuntimeWarning, match="too deep"):
        (stored,) = requests_in(dump_context("t", {"deep": deep, "history": turns}).path)
    assert "<too large>" in str(stored["deep"])
    assert (stored["history"], list(turns)) == ("<list_iterator>", TURNS)


def test_bodies_may_be_bytes():
    body = b' {"model": "m", "messages": [NaN, "\\ud83d"]}\n'
    path = dump_context("t", body, response=b'{"id": "r"}').path
    assert requests_in(path) == [{"model": "m", "messages": [None, "\ud83d"]}]
    assert run_in(path).calls[0].outcome.response == {"id": "r"}
