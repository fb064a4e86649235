"""A block knows where its text stands in the request, so that an edit can be written back."""

import json
from functools import reduce
from operator import getitem

import pytest
from support import assistant, recorded, system, tool_turn, user

PROMPT = (
    "Be brief.\n\n## Documents\n[1] Refunds take a week.\n[2] Returns are free.\n\n## Rules\nNever guess."
)
TRANSCRIPT = "Chat history:\nUser: Hello\nAssistant: Hi there\n\nQuestion: Where is my order?"
TEXT = {"type": "text", "text": "text"}
CONTEXTS = {
    "chat": [system(PROMPT), user(TRANSCRIPT), *tool_turn("find", {"id": 1}, "1", "1"), user([TEXT, TEXT])],
    "anthropic": {
        "system": [{"type": "text", "text": PROMPT}],
        "messages": [
            assistant([{"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"}]),
            user(
                [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "Snow."}]}]
            ),
        ],
    },
    "responses": {
        "instructions": PROMPT,
        "input": [{"type": "function_call_output", "call_id": "a", "output": "Snow."}],
    },
    "gemini": {
        "systemInstruction": {"role": "user", "parts": [{"text": PROMPT}]},
        "contents": [{"parts": [{"functionResponse": {"name": "weather", "response": {"output": "Snow."}}}]}],
    },
    "bedrock": {
        "modelId": "nova",
        "messages": [user([{"toolResult": {"toolUseId": "a", "content": [{"text": "Snow."}]}}])],
    },
    "named parts": {"system": PROMPT, "retrieval": [{"id": 7, "text": "Free."}], "history": [["ai", "Hi"]]},
}


def value_at(block):
    return reduce(getitem, block.path, block.piece.value)


def text_at(block):
    return value_at(block)[block.start : block.start + len(block.text)]


@pytest.mark.parametrize("format", CONTEXTS)
def test_each_block_is_found_at_its_path_and_offset(format):
    blocks = recorded(CONTEXTS[format]).steps[0].blocks
    assert [text_at(block) for block in blocks] == [block.text for block in blocks]


def test_equal_texts_and_ids_are_told_apart():
    *_, call, result, first, second = recorded(CONTEXTS["chat"]).steps[0].blocks
    assert call.path == ("tool_calls", 0, "function", "arguments")
    assert result.path == ("content",)
    assert (first.path, second.path) == (("content", 0, "text"), ("content", 1, "text"))


def test_a_passage_can_be_taken_out_of_its_prompt():
    passage = next(block for block in recorded([system(PROMPT)]).steps[0].blocks if "a week" in block.text)
    text = value_at(passage)
    edited = text[: passage.start] + text[passage.start + len(passage.text) :]
    assert edited == "Be brief.\n\n[2] Returns are free.\n\n## Rules\nNever guess."


def test_json_leads_to_the_part_that_holds_it():
    call = {"type": "tool_use", "id": "a", "name": "weather", "input": {"city": "Oslo"}}
    assert value_at(recorded([assistant([TEXT, call])]).steps[0].blocks[-1]) == call


def test_every_block_of_a_real_request_has_its_place(corpus):
    files = sorted((corpus / "exchanges").glob("*.jsonl"))
    requests = [json.loads(line)["request"] for file in files for line in file.read_bytes().splitlines()[::5]]
    blocks = [block for step in recorded(*requests).steps for block in step.blocks if not block.opaque]
    in_strings = [block for block in blocks if isinstance(value_at(block), str)]
    assert [block.text for block in in_strings if text_at(block) != block.text] == []
    assert all(block in in_strings for block in blocks if block.source in ("system", "user"))
