"""The frameworks' recipes, as docs/recipes.md prints them. The server's is in test_scope_recipes.py."""

import asyncio

import pytest
from support import example

import ctxtrace


def lanes_of(heading, provider, monkeypatch):
    """Runs a recipe, which must give one healthy trace. Returns its id and the lane of each step."""
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    exec(example("recipes.md", heading), {"__name__": "example"})
    (trace,) = ctxtrace.load_all()
    assert list(ctxtrace.check(trace).findings) == []
    assert "Where is order 42?" in [section.text for section in trace.steps[-1].sections]
    return trace.id, [step.lane for step in trace.steps]


def response(number, item=None):
    """A reply of the Responses API, with the fields that the frameworks insist on."""
    text = {"type": "output_text", "text": f"Answer {number}.", "annotations": []}
    item = item or {"type": "message", "role": "assistant", "content": [text]}
    output = [item | {"id": f"item_{number}", "status": "completed"}]
    return 200, {"id": f"r{number}", "object": "response", "created_at": 1, "model": "m", "output": output}


def test_langgraph(provider, monkeypatch):
    pytest.importorskip("langgraph"), pytest.importorskip("langchain_openai")
    assert lanes_of("LangGraph", provider, monkeypatch) == ("thread-1", ["support", "support"])


def test_openai_agents(provider, monkeypatch):
    pytest.importorskip("agents").set_tracing_disabled(True)
    handoff = {"type": "function_call", "call_id": "c", "name": "transfer_to_billing", "arguments": "{}"}
    provider.script = [response(1), response(2, handoff), response(3)]
    assert lanes_of("OpenAI Agents", provider, monkeypatch) == ("session-1", ["main", "main", "side-1"])


def test_pydantic_ai(provider, monkeypatch):
    pytest.importorskip("pydantic_ai")
    provider.script = [response(1), response(2)]
    with asyncio.Runner():  # `run_sync` would leave a loop of its own open
        assert lanes_of("pydantic-ai", provider, monkeypatch) == ("chat-1", ["support", "support"])
