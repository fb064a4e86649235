"""What each provider demands of a request, written from its docs and error messages. It uses nothing of ctxtrace's.

Each check takes a request and asserts. Where hosts differ, it holds the strictest one's demand.
"""

import json
import re
from itertools import pairwise


def listed(value):
    return value if isinstance(value, list) else [value] if value else []


def either(holder, camel):
    return holder.get(camel) or holder.get(re.sub("[A-Z]", lambda found: "_" + found[0].lower(), camel))


def check_content(content):
    assert content
    for part in listed(content):
        text = part if isinstance(part, str) else part.get("text", "x")
        assert text.strip(), "blank text"


def check_choice(request, names):
    choice = request.get("tool_choice") or request.get("function_call")
    if not (request.get("tools") or request.get("functions")):
        assert not choice and not request.get("parallel_tool_calls")
    if isinstance(choice, dict):
        assert choice.get("tools", True), "no tool is allowed"
        for named in (choice, choice.get("function", {}), *choice.get("tools", ())):
            assert named.get("name") in (None, *names)


def chat(request, has_ids=True):
    assert not request.get("stream") and not request.get("stream_options") and not request.get("store")
    assert not request.get("web_search_options") and not request.get("plugins")
    tools = request.get("tools") or []
    assert all(tool.get("type", "function") in ("function", "custom") for tool in tools)
    names = [
        spec["name"]
        for spec in [
            *(tool[tool.get("type", "function")] for tool in tools),
            *(request.get("functions") or ()),
        ]
    ]
    assert len(names) == len(set(names))
    check_choice(request, names)
    assert any(message["role"] == "user" for message in request["messages"])
    waiting = []
    for message in request["messages"]:
        if message["role"] in ("tool", "function"):
            assert message["content"] is not None
            waiting.remove(message.get("tool_call_id") or message.get("tool_name") or message["name"])
            continue
        assert not waiting, "a call has no result"
        calls = message.get("tool_calls") or []
        assert not calls or message["role"] == "assistant"
        for function in (call["function"] for call in calls if "function" in call):
            arguments = json.loads(function["arguments"] or "{}") if has_ids else function["arguments"]
            assert isinstance(arguments, dict)
        waiting = [call["id"] if has_ids else call.get("id") or call["function"]["name"] for call in calls]
        assert not has_ids or len(waiting) == len(set(waiting))
        waiting += [call["name"] for call in listed(message.get("function_call"))]
        if message.get("content") or not (waiting or message.get("images")):
            check_content(message.get("content"))
    assert not waiting


def ollama(request):
    assert request["stream"] is False
    assert all(isinstance(message.get("content", ""), str) for message in request["messages"])
    chat(request, has_ids=False)


def responses(request):
    assert request["store"] is False
    assert not any(map(request.get, ("stream", "background", "conversation", "previous_response_id")))
    tools = [tool for entry in request.get("tools") or () for tool in entry.get("tools", [entry])]
    assert all(tool["type"] in ("function", "custom") and not tool.get("defer_loading") for tool in tools)
    check_choice(request, [tool["name"] for tool in tools])
    assert isinstance(request.get("instructions") or "", str)
    items = request["input"]
    if isinstance(items, str):
        return check_content(items)
    assert any(item.get("role") == "user" for item in items)
    waiting = []
    for item, following in pairwise([*items, {}]):
        kind = item.get("type", "message")
        if kind in ("function_call", "custom_tool_call"):
            waiting.append(item["call_id"])
        elif kind.endswith("_call_output"):
            waiting.remove(item["call_id"])
        elif kind == "reasoning":
            assert item.get("encrypted_content") or item.get("content"), "nothing is stored"
            assert following.get("role") == "assistant" or following.get("type", "").endswith(
                ("_call", "reasoning")
            )
        elif kind != "compaction":
            assert kind == "message" and (item["role"] == "assistant" or not waiting)
            check_content(item["content"])
            types = [part["type"] for part in item["content"] if isinstance(part, dict)]
            assert all(kind.startswith("input_") != (item["role"] == "assistant") for kind in types)
    assert not waiting
    return None


def check_tool_turns(turns):
    """`turns` has each message's role, and the kind and the id of each of its parts."""
    assert next(role for role, _ in turns) == "user"
    waiting, seen = [], set()
    for role, parts in turns:
        assert parts, "an empty message"
        assert sorted(id for kind, id in parts[: len(waiting)] if kind == "result") == sorted(waiting)
        assert not any(kind == "result" for kind, _ in parts[len(waiting) :])
        assert role == "user" or not waiting
        waiting = [id for kind, id in parts if kind == "call"]
        assert role == "assistant" or not any(kind in ("call", "thinking") for kind, _ in parts)
        assert seen.isdisjoint(waiting) and len(waiting) == len(set(waiting))
        assert all(re.fullmatch(r"[\w.:-]{1,64}", id) for id in waiting)
        seen.update(waiting)
        kinds = [kind for kind, _ in parts]
        assert "thinking" not in kinds or (kinds[0] == "thinking" and kinds[-1] != "thinking")
    assert not waiting


def anthropic(request):
    assert request["max_tokens"] and request["model"]
    assert not any(map(request.get, ("stream", "mcp_servers", "container", "context_management")))
    tools = request.get("tools") or []
    assert all("input_schema" in tool or tool["type"].startswith(("computer", "memory")) for tool in tools)
    assert not any(tool.get("defer_loading") for tool in tools)
    names = [tool["name"] for tool in tools]
    assert len(names) == len(set(names))
    check_choice(request, names)
    if request.get("system"):
        check_content(request["system"])
    kinds = {
        "tool_use": "call",
        "tool_result": "result",
        "thinking": "thinking",
        "redacted_thinking": "thinking",
    }
    turns, everything = [], [*tools, *listed(request.get("system"))]
    for message in request["messages"]:
        check_content(message["content"])
        parts = [{"type": "text"} if isinstance(part, str) else part for part in listed(message["content"])]
        assert all(part["type"] in (*kinds, "text", "image", "document", "search_result") for part in parts)
        assert all(isinstance(part["input"], dict) for part in parts if part["type"] == "tool_use")
        turns.append(
            (message["role"], [(kinds.get(p["type"]), p.get("id") or p.get("tool_use_id")) for p in parts])
        )
        everything += parts
    assert sum(isinstance(part, dict) and bool(part.get("cache_control")) for part in everything) <= 4
    assert '"tool_reference"' not in json.dumps(request["messages"])
    check_tool_turns(turns)


def bedrock(request):
    assert "modelId" not in request
    config = request.get("toolConfig")
    names = (
        [tool["toolSpec"]["name"] for tool in config["tools"] if "cachePoint" not in tool] if config else []
    )
    assert len(names) == len(set(names)) and (names or not config)
    assert (config or {}).get("toolChoice", {}).get("tool", {}).get("name") in (None, *names)
    assert all(isinstance(part, dict) for part in request.get("system") or ())
    kinds = {"toolUse": "call", "toolResult": "result", "reasoningContent": "thinking"}
    turns = []
    for message in request["messages"]:
        check_content(message["content"])
        parts = [next(iter(part.items())) for part in message["content"] if "cachePoint" not in part]
        keys = [key for key, _ in parts]
        assert names or "toolUse" not in keys, "toolConfig must be defined"
        assert "document" not in keys or "text" in keys, "a document needs a text beside it"
        turns.append(
            (message["role"], [(kinds.get(k), k.startswith("tool") and v["toolUseId"]) for k, v in parts])
        )
    assert all(one != other for (one, _), (other, _) in pairwise(turns)), "roles must alternate"
    check_tool_turns(turns)


def gemini(request):
    assert not either(request, "cachedContent") and "model" not in request
    tools = listed(request.get("tools"))
    assert all(len(tool) == 1 and either(tool, "functionDeclarations") for tool in tools)
    names = [spec["name"] for tool in tools for spec in either(tool, "functionDeclarations")]
    assert len(names) == len(set(names))
    calling = either(either(request, "toolConfig") or {}, "functionCallingConfig") or {}
    assert set(either(calling, "allowedFunctionNames") or ()) <= set(names) and (names or not calling)
    if system := either(request, "systemInstruction"):
        check_content(system["parts"])
    waiting, last_role = [], None
    for content in request["contents"]:
        role, parts = content.get("role", "user"), content["parts"]
        assert parts and role in ("user", "model") and all(isinstance(part, dict) for part in parts)
        check_content([part for part in parts if not either(part, "thoughtSignature")] or "signed")
        results = [result for part in parts if (result := either(part, "functionResponse"))]
        assert sorted(result["name"] for result in results) == sorted(waiting)
        assert all(isinstance(result["response"], dict) for result in results)
        waiting = [call["name"] for part in parts if (call := either(part, "functionCall"))]
        assert not waiting or (role, last_role) == ("model", "user"), "a call must follow a user's turn"
        last_role = role
    assert not waiting and any(content.get("role") != "model" for content in request["contents"])


CHECKS = {
    "OpenAI Chat": chat,
    "Cohere v2": chat,
    "Ollama chat": ollama,
    "OpenAI Responses": responses,
    "Anthropic Messages": anthropic,
    "Bedrock Converse": bedrock,
    "Gemini generateContent": gemini,
}
