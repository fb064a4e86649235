import json

import pytest
from exchanges import EXCHANGES, PNG, text
from resending import ASK, HELLO, HI, PROMPT, REQUESTS, RESULTS, SAID, THOUGHT, original_in, without
from support import assistant, recorded, replayed, system, tool_turn, user

import ctxtrace
from ctxtrace.client.variants import Original, Part
from ctxtrace.errors import CtxtraceError

CHAT, CLAUDE, RESPONSES, GEMINI = (
    "OpenAI Chat",
    "Anthropic Messages",
    "OpenAI Responses",
    "Gemini generateContent",
)


def of(context, **options):
    return Original(recorded(context, **options).steps[0])


def chat(*messages):
    return of({"model": "gpt-4o", "messages": list(messages)})


@pytest.mark.parametrize("format", REQUESTS)
def test_the_baseline_is_the_recorded_request_byte_for_byte(format):
    original = original_in(format)
    assert json.dumps(original.request(original.parts)) == json.dumps(REQUESTS[format])
    assert original.notes == []


@pytest.mark.parametrize("format", REQUESTS)
def test_a_sentence_goes_from_a_prompt_and_from_json_and_nothing_else_changes(format):
    original = original_in(format)
    parts = [
        Part(block, text.replace(" It is late.", "").replace("Be brief.", "Go."))
        for block, text in original.parts
    ]
    sent = json.dumps(original.request(parts))
    assert "It left Oslo." in sent and "is late" not in sent and "brief" not in sent
    assert json.dumps(PROMPT.replace("Be brief.", "Go.")) in sent


def test_half_a_pair_leaves_a_stand_in_and_both_halves_leave_nothing():
    original = chat(
        user(ASK),
        *tool_turn("track", {"city": "Oslo"}, "Late.", "c1"),
        *tool_turn("log", {"n": 1}, "Noted.", "c2"),
    )
    first, second = (
        tool_turn("track", {"city": "Oslo"}, "[omitted]", "c1"),
        tool_turn("log", {"n": 1}, "Noted.", "c2"),
    )
    assert original.request(without(original, "Late"))["messages"] == [user(ASK), *first, *second]
    assert original.request(without(original, "Oslo"))["messages"] == [
        user(ASK),
        *tool_turn("track", {}, "Late.", "c1"),
        *second,
    ]
    assert original.request(without(original, "Oslo", "Late"))["messages"] == [user(ASK), *second]


def test_neighbours_merge_and_the_user_speaks_first_and_last():
    original = chat(user(HELLO), assistant(HI), user(ASK))
    assert original.request(without(original, HI))["messages"] == [user(f"{HELLO}\n\n{ASK}")]
    assert original.request(without(original, HELLO, ASK))["messages"] == [
        user("[omitted]"),
        assistant(HI),
        user("[omitted]"),
    ]


@pytest.mark.parametrize(
    "messages",
    [
        [user(ASK), user(ASK)],
        [user(ASK), assistant(HI), assistant(HI)],
        [user(ASK), assistant("Answer:")],
        [assistant(HI), user(ASK), system("Be brief.")],
    ],
)
def test_an_odd_order_that_was_recorded_is_kept(messages):
    original = chat(*messages)
    assert original.request(original.parts)["messages"] == messages


def test_what_a_good_run_had_goes_back_in_its_place():
    good = chat(system(PROMPT), user(HELLO), *tool_turn("track", {"city": "Oslo"}, "Late.", "c1"), user(ASK))
    lossy = PROMPT.replace("## Style\nBe brief.\n\n", "")
    bad = chat(system(lossy), user(HELLO), *tool_turn("log", {}, "Noted.", "c1"), user(ASK))
    messages = bad.request([bad.parts[0], good.parts[1], *bad.parts[1:-1], *good.parts[4:6], bad.parts[-1]])[
        "messages"
    ]
    assert messages[:4] == [system(PROMPT), user(HELLO), *tool_turn("log", {}, "Noted.", "c1")]
    new_id = messages[5]["tool_call_id"]
    assert new_id != "c1" and messages[4:] == [
        *tool_turn("track", {"city": "Oslo"}, "Late.", new_id),
        user(ASK),
    ]


def test_a_good_runs_result_answers_the_bad_runs_call():
    good, bad = (
        chat(user(ASK), *tool_turn("track", {}, result, id))
        for result, id in (("Early.", "g"), ("Late.", "b"))
    )
    assert bad.request([*bad.parts[:2], good.parts[2]])["messages"] == [
        user(ASK),
        *tool_turn("track", {}, "Early.", "b"),
    ]


def test_headed_parts_can_change_places():
    original = chat(system("## Style\nBe brief.\n## Memory\nLikes tea."), user(ASK))
    style, memory, ask = original.parts
    assert original.request([memory, style, ask])["messages"][0] == system(
        "## Memory\nLikes tea.\n\n## Style\nBe brief.\n"
    )


def test_signed_thinking_stays_with_pending_calls_unless_the_model_binds_it_or_is_another():
    original = original_in(CLAUDE)
    thinking = next(block for block, text in original.parts if text == THOUGHT)
    assert not original.can_drop(thinking) and not original.can_edit(thinking)
    assert original.request(without(original, THOUGHT)) == REQUESTS[CLAUDE]
    for other in (original_in(CLAUDE, model="claude-opus-5-5"), Original(original.step, "claude-haiku-4-5")):
        assert (
            THOUGHT not in json.dumps(other.request(other.parts)) and "thinking is left out" in other.notes[0]
        )


def test_a_changed_turn_of_responses_loses_the_ids_that_tie_it_to_its_reasoning():
    original = original_in(RESPONSES)
    for gone in (THOUGHT, SAID):
        assert not any("id" in item for item in original.request(without(original, gone))["input"])


def test_geminis_first_call_always_has_a_signature():
    original = original_in(GEMINI)
    turn = original.request(without(original, "Oslo"))["contents"][3]
    assert turn["parts"][-1]["thoughtSignature"] == "skip_thought_signature_validator"
    messages = json.loads(json.dumps(REQUESTS[CHAT]["messages"]))
    messages[4]["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    original = chat(*messages)
    assert "skip_thought" in json.dumps(original.request(without(original, "Oslo")))


@pytest.mark.parametrize(("format", "added"), [
    (CHAT, {"web_search_options": {"search_context_size": "low"}, "store": True, "metadata": {"a": "b"}, "n": 3, "stream": True, "stream_options": {"include_usage": True}}),
    (CHAT, {"extra_body": {"plugins": [{"id": "web"}], "api_base": "http://127.0.0.1:9"}, "extra_headers": {"x": "y"}, "model": "gpt-4o:online"}),
    (RESPONSES, {"store": True, "background": True, "tools": [*REQUESTS[RESPONSES]["tools"], {"type": "mcp", "server_label": "pay"}, {"type": "new_tool"}, {"type": "shell", "environment": {"type": "container_auto"}}]}),
    (CLAUDE, {"mcp_servers": [{"name": "pay"}], "tools": [*REQUESTS[CLAUDE]["tools"], {"type": "web_search_20250305", "name": "web_search"}]}),
    (GEMINI, {"tools": [REQUESTS[GEMINI]["tools"][0] | {"googleSearch": {}}, {"codeExecution": {}}]}),
])  # fmt: skip
def test_the_provider_runs_no_tool_and_stores_nothing(format, added):
    original = original_in(format, **added)
    sent = original.request(original.parts)
    assert {key: value for key, value in sent.items() if value is not False} == {
        key: value for key, value in REQUESTS[format].items() if value
    }
    assert any("switched off" in note for note in original.notes)


def test_history_that_the_server_held_is_sent_from_the_earlier_steps():
    reply = {
        "id": "resp_1",
        "object": "response",
        "output": [{"type": "function_call", "call_id": "c1", "name": "track", "arguments": "{}"}],
    }
    result = {"type": "function_call_output", "call_id": "c1", "output": "Late."}
    later = {"model": "gpt-5", "previous_response_id": "resp_1", "input": [result]}
    original = Original(
        replayed([{"parts": {"model": "gpt-5", "input": ASK}, "response": reply}, {"parts": later}])[0].steps[
            1
        ]
    )
    assert original.request(original.parts) == {
        "model": "gpt-5",
        "store": False,
        "input": [user(ASK), *reply["output"], result],
    }
    assert "rebuilt" in original.notes[0]
    assert "held by the server" in of(later).notes[0]


def test_named_parts_are_joined_in_a_format_that_suits_the_model():
    parts = {
        "system": "Be kind.",
        "memory": "Likes tea.",
        "docs": [{"source": "a.md", "text": RESULTS[1]}],
        "query": ASK,
        "temperature": 0.5,
    }
    original = of(parts, model="claude-haiku-4-5")
    assert original.request(original.parts) == {
        "temperature": 0.5, "max_tokens": 4096, "model": "claude-haiku-4-5", "system": "Be kind.\n\n## memory\nLikes tea.",
        "messages": [user(f"## docs\n[a.md] {RESULTS[1]}\n\n{ASK}")],
    }  # fmt: skip
    assert "named parts" in original.notes[0]


def test_a_parameter_that_is_lost_in_conversion_is_named():
    original = of({"query": ASK, "tool_choice": "required", "temperature": 0}, model="gpt-4o")
    assert original.notes[1:] == ["Parameters that do not carry over are left out: tool_choice."]


@pytest.mark.parametrize(
    ("model", "format"), [("gpt-5.3-codex", RESPONSES), ("o3-pro", RESPONSES), ("gemini-2.5-pro", GEMINI)]
)
def test_a_model_that_the_chat_api_refuses_gets_a_responses_request(model, format):
    assert of([user(ASK)], model=model).writer.name == format


def test_an_image_follows_bare_messages_into_another_format():
    original = of([REQUESTS[CHAT]["messages"][3]], model="claude-haiku-4-5")
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    assert original.request(original.parts)["messages"] == [user([text(ASK), image])]


def test_a_masked_value_is_noted():
    assert chat(user("Use sk-proj-" + "aB3dE5fG7h" * 5)).notes == [
        "Masked values are sent as their markers: 1."
    ]


@pytest.mark.parametrize(("exchange", "name"), [("cohere v1", "Cohere v1"), ("dashscope", "DashScope"), ("completions", "text completions"), ("interactions", "Gemini Interactions"), ("mistral conversation", "Mistral Agents"), ("bedrock nova", "InvokeModel")])  # fmt: skip
def test_other_formats_are_refused_by_name(exchange, name):
    with pytest.raises(CtxtraceError, match=name):
        of(EXCHANGES[exchange].request, model="m", response=EXCHANGES[exchange].reply)


def test_a_step_with_no_text_or_no_model_is_refused():
    with pytest.raises(CtxtraceError, match="--model"):
        of([user(ASK)])
    ctxtrace.configure(content=False)
    with pytest.raises(CtxtraceError, match="content = false"):
        chat(user(ASK))


def test_another_providers_model_gets_its_own_format_unless_a_gateway_is_named(monkeypatch):
    step = original_in(CHAT).step
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    models = "claude-haiku-4-5", "gpt-5", "qwen3"
    assert [Original(step, model, may_change_format=True).writer.name for model in models] == [
        CLAUDE,
        CHAT,
        CHAT,
    ]
    assert Original(step, models[0]).writer.name == CHAT
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1")
    assert Original(step, models[0], may_change_format=True).writer.name == CHAT


def test_text_that_only_counts_as_tools_or_reasoning_is_sent_as_text():
    messages = [system("Be kind. Use track first."), user(HELLO), assistant(f"{THOUGHT} {HI}"), user(ASK)]
    tags = [{"text": "Use track first.", "source": "tools"}, {"text": THOUGHT, "source": "reasoning"}]
    original = of({"model": "gpt-4o", "messages": messages}, tags=tags)
    assert {"tools", "reasoning"} <= {block.source for block in original.step.blocks}
    assert original.request(original.parts)["messages"] == messages
    assert all(original.can_edit(block) and original.can_drop(block) for block in original.step.blocks)
    named = of({"reasoning": THOUGHT, "tool_calls": SAID, "query": ASK}, model="gpt-4o")
    assert named.request(named.parts)["messages"] == [
        user(f"## reasoning\n{THOUGHT}\n\n## tool_calls\n{SAID}\n\n{ASK}")
    ]


@pytest.mark.parametrize("format", REQUESTS)
def test_all_before_a_dropped_section_stays_the_same_for_the_cache(format):
    original = original_in(format)
    whole, sent = json.dumps(REQUESTS[format]), json.dumps(original.request(original.parts[:-1]))
    assert sent.startswith(whole[: whole.index("It is late")]) and sent != whole
