"""One conversation in each format that can be sent: a prompt with headings, parallel calls, thinking and an image."""

import json

from exchanges import EXCHANGES, PNG, text
from fake_provider import REPLIES
from support import assistant, recorded, system, user

from ctxtrace.client.variants import Original

PROMPT = "You run a shop.\n\n## Style\nBe brief.\n\n## Memory\nLikes tea. 喜欢喝茶。\n"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
SPECS = [{"name": name, "description": f"Does {name}.", "parameters": SCHEMA} for name in ("track", "refund")]
CALLS = [("c1", "track", {"city": "Oslo"}), ("c2", "refund", {"city": "Graz"})]
RESULTS = [{"note": "It left Oslo. It is late."}, "Refunds last forever. Ask again."]
TEXTS = [json.dumps(RESULTS[0]), RESULTS[1]]
HELLO, HI, ASK, THOUGHT, SAID = (
    "Hello there.",
    "Hi, welcome.",
    "Where is my parcel?",
    "Look it up.",
    "Let me see.",
)
URL = f"data:image/png;base64,{PNG}"

# fmt: off
_TOOLS = [{"type": "function", "function": spec} for spec in SPECS]
_CHAT_CALLS = [{"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}} for id, name, args in CALLS]
_CHAT_RESULTS = [{"role": "tool", "tool_call_id": call[0], "content": result} for call, result in zip(CALLS, TEXTS, strict=True)]
_OPENING = [system(PROMPT), user(HELLO), assistant(HI)]
REQUESTS = {
    "OpenAI Chat": {"model": "gpt-4o", "tools": _TOOLS, "tool_choice": {"type": "function", "function": {"name": "track"}}, "messages": [
        *_OPENING, user([text(ASK), {"type": "image_url", "image_url": {"url": URL}}]),
        assistant(SAID) | {"reasoning_content": THOUGHT, "tool_calls": _CHAT_CALLS}, *_CHAT_RESULTS]},
    "OpenAI Responses": {"model": "gpt-5", "store": False, "instructions": PROMPT, "tools": [{"type": "function", "strict": False} | spec for spec in SPECS], "tool_choice": {"type": "function", "name": "track"}, "input": [
        user(HELLO), assistant(HI), user([{"type": "input_text", "text": ASK}, {"type": "input_image", "image_url": URL, "detail": "auto"}]),
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": THOUGHT}], "encrypted_content": "c2ln"},
        assistant([{"type": "output_text", "text": SAID, "annotations": []}]) | {"type": "message", "id": "msg_1", "status": "completed"},
        *({"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": json.dumps(args)} for id, name, args in CALLS),
        *({"type": "function_call_output", "call_id": call[0], "output": result} for call, result in zip(CALLS, TEXTS, strict=True))]},
    "Anthropic Messages": {"model": "claude-sonnet-4-5", "max_tokens": 2000, "system": [text(PROMPT) | {"cache_control": {"type": "ephemeral"}}], "tools": [{"name": spec["name"], "input_schema": SCHEMA} for spec in SPECS], "tool_choice": {"type": "tool", "name": "track"}, "messages": [
        user(HELLO), assistant(HI), user([text(ASK), {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}]),
        assistant([{"type": "thinking", "thinking": THOUGHT, "signature": "c2ln"}, text(SAID), *({"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in CALLS)]),
        user([{"type": "tool_result", "tool_use_id": call[0], "content": result} for call, result in zip(CALLS, TEXTS, strict=True)])]},
    "Gemini generateContent": {"systemInstruction": {"parts": [{"text": PROMPT}]}, "tools": [{"functionDeclarations": SPECS}], "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["track"]}}, "contents": [
        {"role": "user", "parts": [{"text": HELLO}]}, {"role": "model", "parts": [{"text": HI}]},
        {"role": "user", "parts": [{"text": ASK}, {"inlineData": {"mimeType": "image/png", "data": PNG}}]},
        {"role": "model", "parts": [{"text": THOUGHT, "thought": True}, {"text": SAID}, {"functionCall": {"name": "track", "args": CALLS[0][2]}, "thoughtSignature": "c2ln"}, {"functionCall": {"name": "refund", "args": CALLS[1][2]}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "track", "response": RESULTS[0]}}, {"functionResponse": {"name": "refund", "response": {"output": RESULTS[1]}}}]}]},
    "Bedrock Converse": {"system": [{"text": PROMPT}, {"cachePoint": {"type": "default"}}], "inferenceConfig": {"maxTokens": 50}, "toolConfig": {"tools": [{"toolSpec": {"name": spec["name"], "inputSchema": {"json": SCHEMA}}} for spec in SPECS], "toolChoice": {"tool": {"name": "track"}}}, "messages": [
        user([{"text": HELLO}]), assistant([{"text": HI}]), user([{"text": ASK}, {"image": {"format": "png", "source": {"bytes": PNG}}}]),
        assistant([{"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "c2ln"}}}, {"text": SAID}, *({"toolUse": {"toolUseId": id, "name": name, "input": args}} for id, name, args in CALLS)]),
        user([{"toolResult": {"toolUseId": "c1", "content": [{"json": RESULTS[0]}]}}, {"toolResult": {"toolUseId": "c2", "content": [{"text": RESULTS[1]}]}}])]},
    "Ollama chat": {"model": "qwen3:8b", "stream": False, "options": {"num_ctx": 8192}, "tools": _TOOLS, "messages": [
        *_OPENING, user(ASK) | {"images": [PNG]},
        assistant(SAID) | {"thinking": THOUGHT, "tool_calls": [{"function": {"name": name, "arguments": args}} for _, name, args in CALLS]},
        *({"role": "tool", "tool_name": call[1], "content": result} for call, result in zip(CALLS, TEXTS, strict=True))]},
    "Cohere v2": {"model": "command-a-03-2025", "strict_tools": True, "tools": _TOOLS, "documents": [{"id": "d1", "data": {"title": "Terms", "text": "Parcels take 3 days."}}], "messages": [
        *_OPENING, user(ASK), {"role": "assistant", "tool_plan": THOUGHT, "tool_calls": _CHAT_CALLS}, *_CHAT_RESULTS]},
}
MODELS = {"Gemini generateContent": "gemini-3-pro", "Bedrock Converse": "us.anthropic.claude-sonnet-4-5-v1:0"}
"""For the formats that name the model in the URL."""
PATHS = {
    "OpenAI Chat": "/chat/completions", "OpenAI Responses": "/responses", "Anthropic Messages": "/v1/messages",
    "Gemini generateContent": "/v1beta/models/gemini-3-pro:generateContent",
    "Bedrock Converse": "/model/us.anthropic.claude-sonnet-4-5-v1%3A0/converse",
    "Ollama chat": "/api/chat", "Cohere v2": "/v2/chat",
}
ANSWERS = REPLIES | {"/api/chat": EXCHANGES["ollama chat"].reply, "/v2/chat": EXCHANGES["cohere"].reply}
# fmt: on


def original_in(format, **changes):
    """The conversation in this format, ready to be sent again. `changes` replace members of the request."""
    return Original(recorded(REQUESTS[format] | changes, model=MODELS.get(format)).steps[0])


def without(original, *words):
    """The parts that hold none of these words."""
    return [part for part in original.parts if not any(word in part.text for word in words)]
