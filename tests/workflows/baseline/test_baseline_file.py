import base64
import difflib
import json
import random
from itertools import permutations
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, assistant, recorded, replayed, system, tool_turn, user

import ctxtrace
from ctxtrace import dump_context
from ctxtrace.importers.files import runs_if_log
from ctxtrace.model import Lack, Origin
from ctxtrace.pieces.rebuild import request_of
from ctxtrace.store.baseline.notation import file_text, from_notation, to_notation
from ctxtrace.store.baseline.read import read_baseline
from ctxtrace.traces.build import build_trace
from ctxtrace.workflows.baseline import as_baseline
from ctxtrace.workflows.baseline.write import baseline_text

RULES = "You handle refunds for the shop.\nNever refund over $500.\nAnswer in the customer's language."
TOOLS = [
    {"type": "function", "function": {"name": f"tool_{n}", "parameters": {"$ref": "#/a"}}} for n in range(12)
]


def agent(question, rules=RULES, turns=range(3), tools=TOOLS):
    messages = [system(rules), user(question)]
    for turn in turns:
        yield {"model": "gpt-4o", "tools": tools, "messages": list(messages), "user": str(uuid4())}
        messages += tool_turn(
            "look", {"page": f"{question} {turn}"}, f"Page {turn} on {question}", uuid4().hex
        )


def unnamed(contexts):
    with dump_context() as run:
        for context in contexts:
            dump_context(parts=context)
    return ctxtrace.load(run.path)


def changed_lines(before, after):
    lines = difflib.unified_diff(baseline_text(before).splitlines(), baseline_text(after).splitlines(), n=0)
    return [line[0] + line[1:].strip() for line in list(lines)[2:] if line[0] in "+-"]


def lanes(traces):
    return sorted(
        (
            name,
            [
                [
                    (source, block.text)
                    for source, block in zip(step.block_sources(), step.blocks, strict=True)
                ]
                for step in steps
            ],
        )
        for trace in traces
        for name, steps in trace.lanes.items()
    )


def assert_faithful(traces):
    held = as_baseline(traces)
    assert ctxtrace.diff(traces, held, exact=True).changes == []
    return held


def assert_every_log_survives(folder):
    logs = [path for path in sorted(folder.rglob("*")) if path.is_file() and runs_if_log(path)]
    assert len(logs) > 15
    for path in logs:
        traces = ctxtrace.load_all(path)
        held = assert_faithful(traces)
        assert lanes(held) == lanes(traces), path
        assert baseline_text(held) == baseline_text(traces), path


def test_every_fixture_equals_its_baseline():
    assert_every_log_survives(ROOT / "fixtures")


def test_every_real_log_equals_its_baseline(corpus):
    assert_every_log_survives(corpus / "logs")


_TEXT = st.lists(
    st.sampled_from(["@", "@text", "a. ", "。", "\n", "\r\n", "\\n", "\ud83d", "\u202e", "x" * 60])
).map("".join)
_VALUES = st.recursive(
    st.none() | st.integers() | _TEXT,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["@text", "@json", "@style", "@@", "a"]), inner)
        | st.builds(json.dumps, inner, indent=st.sampled_from([None, 2, 3]), ensure_ascii=st.booleans())
    ),
    max_leaves=8,
)


@given(_VALUES)
def test_any_value_is_read_back_exactly(value):
    assert json.dumps(from_notation(json.loads(file_text(to_notation(value)).encode()))) == json.dumps(value)


def test_pieces_that_look_like_notation_stay_themselves():
    odd = ["@keep", "@drop 1", "@use system", "@missing", "@@", {"@unstored": 1}, {"@text": ["a"]}, ["@keep"]]
    trace = recorded({"system": "@keep", "docs": odd}, {"system": "@keep", "docs": odd[::-1]})
    (held,) = assert_faithful([trace])
    assert sorted((request_of(step.call) for step in held.steps), key=str) == sorted(
        (request_of(step.call) for step in trace.steps), key=str
    )


def test_long_lines_and_json_in_strings_are_opened_up():
    result = json.dumps({"orders": [{"id": n, "state": "已付款"} for n in range(9)]})
    text = baseline_text(
        [recorded([system("One sentence here. " * 9 + "第一句。第二句。"), *tool_turn("f", {}, result)])]
    )
    assert {'"One sentence here. ",', '"第二句。"', '{"id": 3, "state": "已付款"},'} <= set(
        map(str.strip, text.splitlines())
    )


def test_ids_and_the_order_of_concurrent_conversations_do_not_reach_the_file():
    texts = set()
    for seed in range(12):
        talks = [agent(topic) for topic in ("tea", "cups", "pots")]
        talks += [iter([[system("Give it a title."), user(topic)]]) for topic in ("tea", "cups")]
        turns = [0, 1, 2] * 3 + [3, 4]
        random.Random(seed).shuffle(turns)
        texts.add(baseline_text([trace := unnamed(next(talks[at]) for at in turns)]))
        assert_faithful([trace])
    assert len(texts) == 1


@pytest.mark.parametrize("opening", [[], [[system(RULES), user("Hello")]]])
def test_nor_does_the_order_of_questions_put_to_one_history(opening):
    asked = [
        [system(RULES), user("Hello"), assistant("Hi"), user(question)]
        for question in ("Tea?", "Cups?", "Pots?")
    ]
    assert len({baseline_text([unnamed([*opening, *order])]) for order in permutations(asked)}) == 1


def test_nor_does_the_order_of_traces():
    assert (
        len({baseline_text([unnamed(agent(topic)) for topic in order]) for order in permutations("abc")}) == 1
    )


@pytest.mark.parametrize(("old", "new"), [("$500", "$900"), ("You handle", "We handle")])
def test_one_edited_sentence_is_one_changed_line(old, new):
    before, after = (
        [unnamed(agent(topic, rules)) for topic in "abc"] for rules in (RULES, RULES.replace(old, new))
    )
    removed, added = changed_lines(before, after)
    assert removed[1:].replace(old, new) == added[1:]


def test_a_new_tool_or_turn_does_not_ripple_through_later_steps():
    before = [unnamed(agent("tea", turns=range(30)))]
    for after in (
        agent("tea", turns=range(30), tools=[{"name": "new"}, *TOOLS]),
        agent("tea", turns=[99, *range(30)]),
    ):
        assert {line[0] for line in changed_lines(before, [unnamed(after)])} == {"+"}


@pytest.mark.parametrize("kind", ["growing", "sliding", "clock", "asides"])
def test_size_is_linear_in_distinct_content(kind):
    def size(steps):
        turns = [
            message for n in range(steps) for message in (user(f"Question {n}"), assistant(f"Answer {n}"))
        ]
        contexts = []
        for n in range(steps):
            rules = system(f"Now: 10:{n // 60:02}:{n % 60:02}" if kind == "clock" else RULES)
            contexts.append([rules, *turns[n // 2 * 2 if kind == "sliding" else 0 : 2 * n + 1]])
            contexts += [[system("Judge the tone."), *turns[: 2 * n + 2], user("Polite?")]] * (
                kind == "asides"
            )
        trace = unnamed(contexts)
        assert_faithful([trace])
        text = baseline_text([trace])
        assert text.count('"Answer 7"') == 1
        return len(text)

    assert size(80) < 2.2 * size(40)


def test_no_times_usage_secrets_seals_or_image_data():
    image = base64.b64encode(b"GIF89a" + bytes(600)).decode()
    thought = {"type": "thinking", "thinking": "Hmm.", "signature": "c2VhbGVk"}
    messages = [
        user([{"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": image}}]),
        assistant([thought, {"type": "tool_use", "id": "toolu_9f", "name": "env", "input": {"id": "kept"}}]),
        user([{"type": "tool_result", "tool_use_id": "toolu_9f", "content": "DB_PASSWORD=hunter2hunter2"}]),
    ]
    reply = {
        "type": "message",
        "content": [{"type": "text", "text": "Done."}],
        "usage": {"input_tokens": 7654},
    }
    request = {"model": "claude-sonnet-4-5", "metadata": {"user_id": "u-77"}, "messages": messages}
    traces = replayed(
        [
            {
                "parts": request,
                "response": reply,
                "meta": {"build": "b-88"},
                "tags": [{"text": "never pasted", "source": "memory"}],
            }
        ]
    )
    text = baseline_text(traces)
    assert [
        word
        for word in (
            image,
            "c2VhbGVk",
            "toolu_9f",
            "hunter2",
            "7654",
            "Done.",
            "u-77",
            "b-88",
            "never pasted",
        )
        if word in text
    ] == []
    assert assert_faithful(traces)[0].steps[0].sections[-1].name == "env"


def test_history_that_the_server_holds_is_kept_without_its_ids():
    def run():
        first, second, call = (f"resp_{uuid4().hex}" for _ in range(3))
        asks = {
            "type": "function_call",
            "id": uuid4().hex,
            "call_id": call,
            "name": "look",
            "arguments": "{}",
        }
        result = {"type": "function_call_output", "call_id": call, "output": "Found."}
        with dump_context() as run:
            dump_context(parts={"model": "m", "input": "Find it."}, response={"id": first, "output": [asks]})
            dump_context(
                parts={"model": "m", "previous_response_id": first, "input": [result]},
                response={"id": second, "output": [assistant("Here.")]},
            )
            for question in ("Thanks.", "Again."):
                dump_context(parts={"model": "m", "previous_response_id": second, "input": question})
        return [ctxtrace.load(run.path)]

    assert baseline_text(run()) == baseline_text(run())
    assert [section.text for section in assert_faithful(run())[0].steps[2].sections][:4] == [
        "Find it.",
        "{}",
        "Found.",
        "Here.",
    ]


def test_declarations_are_checked_as_in_the_run():
    trace = recorded(
        [system(RULES), user("Refund it")],
        [system("You handle refunds for the shop."), user("Refund it"), assistant("Which?"), user("42")],
        constraints=["Never refund over $500"],
    )
    assert ctxtrace.check(as_baseline([trace])[0]).verdicts["constraints-intact"] == "fail"


def test_an_image_beside_an_ollama_prompt_is_described():
    image = base64.b64encode(b"GIF89a\x02\x00\x03\x00" + bytes(60)).decode()
    trace = recorded({"model": "llava", "prompt": "What is it?", "images": [image], "keep_alive": 5})
    text = baseline_text([trace])
    assert image not in text
    assert "[not stored: image/gif, 2x3, 70 bytes" in text
    assert baseline_text(assert_faithful([trace])) == text
    assert_faithful([recorded({"query": "What is it?", "images": [image]})])  # here it is read as text


@pytest.mark.parametrize("messages", [[], [user("Hello")]])
def test_equal_contexts_for_different_models_keep_their_models(messages):
    trace = recorded(*({"model": model, "messages": messages} for model in ("small", "large")))
    assert ctxtrace.diff(trace, as_baseline([trace]), exact=True).parameters == []


def test_a_log_that_lacks_some_text_is_judged_at_the_same_steps_as_its_baseline():
    trace = unnamed(agent("Refund?", rules="You work for {company}."))
    trace.run.origin = Origin("otel", False, (Lack.CONTENT,))
    trace.steps[1].call.incomplete = True
    (saved,) = map(build_trace, read_baseline(baseline_text([trace]), "baseline.json"))
    assert [step.call.incomplete for step in saved.steps] == [False, True, False]
    assert ctxtrace.check(saved).verdicts["placeholder"] == "warn"
