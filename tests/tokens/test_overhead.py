import json
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assistant, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.tokens.count import count
from ctxtrace.tokens.families import family_of
from ctxtrace.tokens.schemas import schema_text, tool_text

SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "Where to look"},
        "unit": {"enum": ["C", "F"], "default": "C"},
        "days": {"type": "array", "items": {"$ref": "#/$defs/Day"}},
    },
    "required": ["city"],
    "additionalProperties": False,
    "$defs": {"Day": {"properties": {"next": {"$ref": "#/$defs/Day"}}}},
}
SPEC = {"name": "forecast", "description": "Tell the weather."}
CHAT_TOOL = {"type": "function", "function": SPEC | {"parameters": SCHEMA}}
CLAUDE_TOOL = SPEC | {"input_schema": SCHEMA}
ASKED = [user("Is it cold?")]


def step(model, messages=ASKED, **request):
    return recorded({"model": model, "messages": messages, **request}).steps[0]


@pytest.mark.parametrize(
    ("model", "family", "preamble"),
    [
        (None, "other", 0),
        ("gpt-4-0613", "gpt-4", 0),
        ("Azure/GPT-4.1-mini", "gpt", 0),
        ("o3-mini", "o-series", 0),
        ("gpt-5.4", "gpt-5", 0),
        ("gpt-5.6-sol", "gpt-5-6", 0),
        ("us.amazon.nova-lite-v1:0", "nova", 0),
        ("global.amazon.nova-2-lite-v1:0", "nova-2", 0),
        ("us.meta.llama4-maverick-17b-instruct-v1:0", "bedrock-llama", 0),
        ("claude-3-5-haiku-latest", "claude", 264),
        ("claude-3-7-sonnet@20250219", "claude", 346),
        ("claude-sonnet-4-20250514", "claude", 313),
        ("anthropic/claude-haiku-4.5", "claude", 496),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", "claude-4-6", 496),
        ("claude-opus-4-7", "claude-4-7", 675),
        ("claude-sonnet-5", "claude-4-7", 354),
        ("models/gemini-2.0-flash", "gemini-2", 0),
        ("gemini-2.5-pro", "gemini", 0),
        ("gemini-3.1-pro-preview", "gemini-3", 0),
    ],
)
def test_a_model_is_known_by_any_hosts_name_for_it(model, family, preamble):
    assert (family_of(model).name, family_of(model).preamble[0]) == (family, preamble)


@pytest.mark.parametrize(("model", "vocabulary"), [("gpt-4o", "o200k_base"), ("gpt-4", "cl100k_base")])
def test_openai_messages_cost_what_its_cookbook_says(model, vocabulary):
    """Three tokens and the role for each message, and three to open the reply."""
    messages = [system("Be brief."), user("今天冷吗？"), assistant("Yes."), user("And tomorrow?")]
    text = sum(count(message["content"], vocabulary) for message in messages)
    assert step(model, messages).estimated == text + 4 * 4 + 3


def test_openai_reads_a_tool_as_typescript():
    assert tool_text(CHAT_TOOL["function"], "typescript")[0].splitlines() == [
        "// Tell the weather.",
        "type forecast = (_: {",
        "// Where to look",
        "city: string,",
        'unit?: "C" | "F", // default: C',
        "days?: {",
        "next?: Day,",
        "}[],",
        "}) => any;",
        "",
    ]


def test_gemini_reads_a_nested_object_as_a_data_class():
    span = {"type": "OBJECT", "properties": {"days": {"type": "INTEGER", "description": "How many"}}}
    schema = {"properties": {"span": {"$ref": "#/$defs/Span"}}, "required": ["span"], "$defs": {"Span": span}}
    lines = [line.strip() for line in tool_text(SPEC | {"parameters": schema}, "python")[0].splitlines()]
    assert {"class ForecastSpan:", "days: How many", "days: int | None = None", "span: ForecastSpan,"} < set(
        lines
    )


def test_references_cannot_multiply_the_work():
    wide = {"properties": {str(n): {"$ref": "#/$defs/a"} for n in range(30)}}
    text, _ = tool_text({"name": "wide", "parameters": wide | {"$defs": {"a": wide}}}, "python")
    assert text.count("class ") <= 200


def test_gemini_2_counts_the_keys_and_strings_of_an_object_but_all_of_a_string():
    def result(response, model="gemini-2.0-flash"):
        part = {"functionResponse": {"name": "forecast", "response": response}}
        request = {"contents": [{"role": "user", "parts": [part]}]}
        return recorded(request, model=model).steps[0].sources["tool_results"]

    found = {"sky": "grey", "days": [{"wind": "low", "rain": 12}]}
    assert result(found) == 6
    assert result({"output": json.dumps(found)}) == result(found, "gemini-2.5-flash") > 20


def test_nova_2_lays_more_round_a_request_and_round_tools():
    plain, with_tools = (
        step("amazon.nova-2-lite-v1:0", **request).estimated
        - step("amazon.nova-lite-v1:0", **request).estimated
        for request in ({}, {"tools": [CHAT_TOOL]})
    )
    assert (plain, with_tools - plain) == pytest.approx((46, 470), rel=0.1)


def test_open_reasoners_are_not_shown_their_earlier_think_tags():
    def history(model, said):
        return step(model, [*ASKED, assistant(said), user("Why?")]).sources["history"]

    thought = "<think>\nIt is winter there.\n</think>\n\nYes."
    assert history("qwen3:8b", thought) == history("qwen3:8b", "Yes.") < history("gpt-4o", thought)


def test_openai_is_not_shown_the_keywords_that_it_enforces_but_is_shown_a_field_so_named():
    schema = {"properties": {"required": {"type": "boolean"}}, "required": ["required"]}
    text, _ = schema_text({"json_schema": {"name": "Form", "schema": schema}}, "compact")
    assert text == '## Form\n\n{"properties":{"required":{"type":"boolean"}}}'


KEYS = "type properties items required enum const anyOf $ref $defs default title parameters schema json a"
ODD = st.recursive(
    st.sampled_from([None, True, 1, "a", "#/$defs/a", "OBJECT"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
)


@given(ODD, st.sampled_from(["typescript", "compact", "values", "openapi", "json", "python"]))
def test_any_value_in_place_of_a_schema_is_written_out(schema, style):
    assert "odd" in tool_text({"name": "odd", "parameters": schema}, style)[0]
    assert isinstance(schema_text({"type": "OBJECT", "schema": schema}, style)[0], str)


def test_a_tool_costs_the_same_in_any_format():
    bedrock = {"toolSpec": SPEC | {"inputSchema": {"json": SCHEMA}}}
    sizes = {step("claude-sonnet-4-5", tools=[tool]).estimated for tool in (CLAUDE_TOOL, CHAT_TOOL, bedrock)}
    assert len(sizes) == 1


def test_claudes_preamble_is_overhead_and_depends_on_the_tool_choice():
    bare, free, forced = (
        step("claude-sonnet-4-5", **request).sources["overhead"]
        for request in (
            {},
            {"tools": [CLAUDE_TOOL]},
            {"tools": [CLAUDE_TOOL], "tool_choice": {"type": "any"}},
        )
    )
    assert free - bare == pytest.approx(496, abs=5)
    assert forced - free == 588 - 496


def test_a_deferred_tool_is_not_counted():
    deferred = CLAUDE_TOOL | {"name": "later", "defer_loading": True}
    sections = step("claude-sonnet-4-5", tools=[CLAUDE_TOOL, deferred]).sections
    assert [section.name for section in sections if not section.tokens] == ["later"]


def test_an_output_schema_that_is_only_enforced_is_free():
    gemini = {"contents": ["Is it cold?"], "generationConfig": {"responseJsonSchema": SCHEMA}}
    assert "tools" not in recorded(gemini, model="gemini-2.5-flash").steps[0].sources
    assert step("gpt-4o", response_format={"type": "json_object"}).estimated == step("gpt-4o").estimated


@pytest.mark.parametrize(
    ("model", "request_", "billed"),
    [
        ("claude-sonnet-4-5", {}, [False, True]),
        ("claude-opus-4-5", {}, [True, True]),
        ("gpt-5.4", {}, [False, True]),
        ("gpt-5.6", {}, [True, True]),
        ("gpt-6", {"reasoning": {"context": "auto"}}, [True, True]),
        ("gpt-5.4", {"reasoning": {"context": "all_turns"}}, [True, True]),
    ],
)
def test_reasoning_from_before_the_latest_request_is_billed_by_some_models(model, request_, billed):
    call, result = tool_turn("forecast", {}, "Frost")
    earlier = assistant("Yes.") | {"reasoning_content": "It is winter there."}
    messages = [*ASKED, earlier, user("Tomorrow?"), call | {"reasoning_content": "I should look."}, result]
    sections = step(model, messages, **request_).sections
    assert [section.tokens > 0 for section in sections if section.source == "reasoning"] == billed


def test_estimates_of_real_requests_meet_the_target(corpus):
    lines = [line for path in corpus.glob("exchanges/*.jsonl") for line in path.read_bytes().splitlines()]
    billed = {}
    for row in map(json.loads, lines):
        if row["plain"] and row["first_party"] and row["input_tokens"]:
            ctxtrace.dump_context(row["id"], row["request"], model=row["model"])
            billed[row["id"]] = row["input_tokens"]
    errors = [abs(trace.steps[0].estimated / billed[trace.id] - 1) for trace in ctxtrace.load_all()]
    assert median(errors) <= 0.02
    assert sum(error <= 0.1 for error in errors) >= 0.8 * len(billed)
