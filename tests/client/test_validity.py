"""Every variant is a valid request: a seeded search over drops, edits, moves and another step's sections."""

import json
import os
import random
import re

import pytest
from resending import REQUESTS, original_in
from support import recorded
from validity import CHECKS

from ctxtrace.client.variants import Original, Part
from ctxtrace.errors import CtxtraceError

_LONG_TEXT, _START = r'("[^"]{30})[^"]+', r"\1"
ROUNDS = int(os.environ.get("VARIANT_ROUNDS", 1))
"""Set higher for a longer search."""
OTHER_MODELS = "gpt-4o", "claude-sonnet-4-5", "gemini-3-pro", "amazon.nova-lite-v1:0"


def variant(dice, parts, others):
    keep = dice.choice((0.2, 0.6, 0.9, 1))
    chosen = [part for part in parts if dice.random() < keep]
    for at, (block, text) in enumerate(chosen):
        if dice.random() < 0.2:
            start = dice.randint(0, len(text))
            chosen[at] = Part(
                block, dice.choice((text[:start] + text[dice.randint(start, len(text)) :], " "))
            )
    if dice.random() < 0.4:
        start = dice.randint(0, len(others))
        at = dice.randint(0, len(chosen))
        chosen[at:at] = others[start : start + dice.randint(1, 6)]
    if dice.random() < 0.2:
        dice.shuffle(chosen)
    elif chosen and dice.random() < 0.3:
        chosen.insert(dice.randrange(len(chosen)), dice.choice(chosen))
    return chosen


def assert_valid_variants(original, other, count, seed):
    dice, check = random.Random(seed), CHECKS[original.writer.name]
    others = [Part(block, block.text) for block in other.blocks]
    baseline = json.dumps(original.request(original.parts))
    for parts in [
        original.parts,
        [],
        *(variant(dice, original.parts, others) for _ in range(count * ROUNDS)),
    ]:
        request = original.request(parts)
        try:
            check(request)
        except Exception as error:
            error.add_note(f"{seed}: {re.sub(_LONG_TEXT, _START, json.dumps(request))}")
            raise
    assert json.dumps(original.request(original.parts)) == baseline


def assert_no_other_text_goes(original):
    """With any one section left out, the words of each other one are still in the request."""

    def words(text):
        return {word for word in text.replace("\\n", " ").split() if word.isalpha() and word.isascii()}

    for gone in original.parts[:: 1 + len(original.parts) // 20]:
        rest = [part for part in original.parts if part is not gone]
        sent = json.dumps(original.request(rest))
        for block, text in rest:
            assert block.opaque or all(word in sent for word in words(text)), (gone, text)


@pytest.mark.parametrize("format", REQUESTS)
def test_any_variant_is_valid(format):
    original = original_in(format)
    assert original.writer.name == format
    assert_valid_variants(original, original_in(format).step, 40, format)
    assert_no_other_text_goes(original)


def test_a_variant_of_responses_has_the_types_of_openais_sdk():
    types = pytest.importorskip("openai.types.responses")
    from pydantic import TypeAdapter

    items = TypeAdapter(
        types.EasyInputMessageParam
        | types.ResponseOutputMessageParam
        | types.ResponseReasoningItemParam
        | types.ResponseFunctionToolCallParam
        | types.response_input_item_param.FunctionCallOutput
    )
    tools = TypeAdapter(list[types.FunctionToolParam])
    original, dice = original_in("OpenAI Responses"), random.Random(0)
    for parts in (original.parts, *(variant(dice, original.parts, original.parts) for _ in range(20))):
        request = original.request(parts)
        tools.validate_python(request.get("tools", []))
        for item in request["input"]:
            # Reasoning goes without its id on purpose.
            valid = items.validate_python({"id": "rs"} | item if item.get("type") == "reasoning" else item)
            list(valid.get("content", ()))  # pydantic checks an iterable only as it is read


@pytest.mark.parametrize("model", OTHER_MODELS)
def test_so_is_one_of_bare_messages_or_named_parts(model):
    messages = REQUESTS["OpenAI Chat"]["messages"]
    named = {
        "memory": "Likes tea.",
        "tools": REQUESTS["OpenAI Chat"]["tools"],
        "history": messages[1:],
        "docs": ["One.", "Two."],
    }
    for context in (messages, named, REQUESTS["Anthropic Messages"]["messages"]):
        one, other = (recorded(context, model=model).steps[0] for _ in range(2))
        assert_valid_variants(Original(one), other, 6, model)
        assert_no_other_text_goes(Original(one))


@pytest.mark.parametrize(
    "name", ["openai-chat", "openai-responses", "anthropic-messages", "gemini-generate", "bedrock-converse"]
)
def test_so_is_one_of_a_real_request(corpus, name):
    lines = (corpus / "exchanges" / f"{name}.jsonl").read_bytes().splitlines()
    exchanges = [each for each in map(json.loads, lines) if each["status"] == 200]
    # Some of Bedrock's models let the assistant speak first. That is then kept, against the general rule.
    exchanges = [
        each for each in exchanges if each["request"].get("messages", [{}])[0].get("role") != "assistant"
    ]
    originals = []
    for each in random.Random(name).sample(exchanges, min(len(exchanges), 25 * ROUNDS)):
        step = recorded(each["request"], model=each["model"], response=each["response"]).steps[0]
        try:
            originals.append((each["id"], Original(step)))
        except CtxtraceError as error:
            assert "no text" in str(error) or "text completions" in str(error)
    for (seed, original), (_, other) in zip(originals, originals[1:] + originals[:1], strict=True):
        assert original.is_native
        assert_valid_variants(original, other.step, 6, seed)
        assert_no_other_text_goes(original)
