from support import recorded, tool_turn, user

import ctxtrace

LONG = "Reads a page of the manual and explains it. " * 80


def tool(name, description="Does one thing.", **more):
    return {"name": name, "description": description, "input_schema": {"type": "object"}, **more}


def findings(tools, steps):
    turns = [message for n in range(steps) for message in tool_turn("read", {"page": n}, f"Page {n}")]
    requests = ({"tools": tools, "messages": [user("Read it."), *turns[: 2 * n]]} for n in range(steps))
    return [found for found in ctxtrace.check(recorded(*requests)).findings if found.rule == "tool-bloat"]


def test_long_definitions_are_one_finding():
    (found,) = findings([tool("read", LONG), tool("list"), tool("write", LONG * 2)], 2)
    assert (found.severity, found.step, found.last_step, found.section) == ("info", 1, 2, "write")
    assert found.message.startswith("2 tool definitions take over 500 tokens")


def test_tools_never_called_in_ten_steps():
    tools = [tool("read"), tool("list"), tool("write")]
    assert findings(tools, 9) == []
    (found,) = findings(tools, 12)
    each, total = (int(word) for word in found.message.replace(",", "").split()[1:] if word.isdigit())
    assert (found.step, found.last_step, total) == (10, 12, 12 * each)
    assert "read" not in found.evidence


def test_deferred_and_built_in_tools_are_left_out():
    tools = [tool("read"), tool("write", LONG, defer_loading=True), {"type": "web_search_preview"}]
    assert findings(tools, 10) == []
