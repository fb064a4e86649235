"""What fills or overflows a window unnoticed: a server's silent cut, tool definitions and pasted data."""

import json

import pytest
from support import assistant, recorded, replayed, user

import ctxtrace
from ctxtrace.checks import check_together

TOOLS = [{"name": f"t{n}", "description": "Finds a page. " * 20, "input_schema": {}} for n in range(10)]
ROWS = [{"id": n, "town": "Oslo", "paid": 3 * n} for n in range(200)]


def findings(trace, rule):
    return check_together([trace], rules=[rule])[0].findings


def chat(added, reported, **more):
    """A chat in which each request adds about so many tokens, and the server reports these inputs."""
    calls, turns = [], []
    for n, (words, tokens) in enumerate(zip(added, reported, strict=True)):
        turns = [*turns, user(f"Part {n}:" + " word" * words)]
        reply = {"choices": [{"message": assistant("Yes.")}], "usage": {"prompt_tokens": tokens}}
        calls.append({"parts": {"model": "local", "messages": turns, **more}, "response": reply})
        turns = [*turns, assistant("Yes.")]
    return replayed(calls)[0]


@pytest.mark.parametrize(
    ("added", "reported", "step"),
    [
        ([2800], [2048], 1),
        ([4000, 20], [3000, 3000], 1),
        ([2900, 2000, 300, 300], [2910, 2950, 2870, 2940], 2),
        ([3000, 4000], [3010, 2050], 2),
    ],
)
def test_a_silent_cut_is_reported_and_not_scaled_away(added, reported, step):
    trace = chat(added, reported)
    (found,) = findings(trace, "near-limit")
    assert (found.severity, found.step, found.last_step) == ("warning", step, len(added))
    assert sum(section.tokens for section in trace.steps[-1].sections) == pytest.approx(sum(added), rel=0.03)


@pytest.mark.parametrize(
    ("added", "reported", "more"),
    [
        ([2800, 1000], [2048, 2790], {}),  # a tokenizer that needs fewer tokens
        ([3000, 20, 20], [3010, 35, 35], {}),  # cached tokens are left out
        ([1000, 1010, 1000], [1010, 1024, 1015], {}),  # likewise
        ([4000], [2048], {"truncation": "auto"}),
    ],
)
def test_other_gaps_are_no_cut(added, reported, more):
    assert findings(chat(added, reported, **more), "near-limit") == []


@pytest.mark.parametrize(
    ("tools", "window", "severities"),
    [
        (TOOLS, 2000, ["warning"]),
        (TOOLS, 20_000, []),
        (TOOLS, None, []),
        ([tool | {"defer_loading": True} for tool in TOOLS], 2000, []),
    ],
)
def test_definitions_that_crowd_the_window(tools, window, severities):
    trace = recorded({"tools": tools, "messages": [user("Hello")]}, window=window)
    assert [found.severity for found in findings(trace, "tool-bloat")] == severities


def test_a_severity_in_the_settings_still_raises_the_info_on_tools(tmp_path):
    (tmp_path / "ctxtrace.toml").write_text('[rules.tool-bloat]\ntokens = 10\nseverity = "error"')
    ctxtrace.configure()
    trace = recorded({"tools": TOOLS, "messages": [user("Hello")]})
    assert [found.severity for found in findings(trace, "tool-bloat")] == ["error"]


@pytest.mark.parametrize(
    ("text", "is_data"),
    [
        ("\n".join(",".join(map(str, row.values())) for row in ROWS), True),
        ("\n".join(f"| 第{n}号 | 上海 | {n} |" for n in range(200)), True),
        ("\n".join(f"2026-03-09 10:00:00 served page {n}" for n in range(200)), True),
        (json.dumps(ROWS), True),
        ("The tenant shall, on request, show the garden; the landlord pays.\n" * 100, False),
        ("def add(a, b):\n    return a + b\n" * 150, False),
    ],
    ids=["csv", "table", "log", "json", "prose", "code"],
)
def test_a_pasted_data_file(text, is_data):
    request = [user(f"What stands out?\n\n{text}")]
    assert len(findings(recorded(request, window=4000), "bloated-result")) == is_data
    assert findings(recorded(request, window=100_000), "bloated-result") == []


@pytest.mark.parametrize(
    "context",
    [
        [assistant([{"type": "web_search_tool_result", "tool_use_id": "a", "content": ROWS}])],
        {
            "input": [
                {"type": "mcp_call", "id": "a", "name": "find", "arguments": "{}", "output": json.dumps(ROWS)}
            ]
        },
        {"contents": [{"role": "model", "parts": [{"codeExecutionResult": {"output": json.dumps(ROWS)}}]}]},
        [assistant([{"toolResult": {"toolUseId": "a", "content": [{"json": ROWS}]}}])],
    ],
)
def test_every_providers_own_tools_are_treated_alike(context):
    assert findings(recorded(context, window=100_000), "bloated-result") == []
    (found,) = findings(recorded(context, window=4000), "bloated-result")
    assert "provider's tool" in found.hint


def test_a_paste_into_an_agent_that_compacts_is_info():
    trace = recorded([user("7,lamp,30\n" * 400)], window=4000, meta={"agent": "codex"})
    assert ctxtrace.check(trace).verdicts["bloated-result"] == "pass"
    assert len(findings(trace, "bloated-result")) == 1
