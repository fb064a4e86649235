from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assistant, replayed, system, user

import ctxtrace
from ctxtrace.model import Origin
from ctxtrace.traces.build import build_trace

PROMPT = system("Be brief. " * 300)
CLAUDE = "claude-sonnet-4-5"


def talk(turns):
    """A conversation that grows by about 1,000 tokens a turn."""
    said = [
        [user(f"Is day {n} cold? " + "Say it in plain words. " * 160), assistant("No.")] for n in range(turns)
    ]
    return [PROMPT, *(message for turn in said for message in turn)][:-1]


def billed(model, contexts, bills):
    calls = [
        {"parts": {"model": model, "messages": messages}, "response": {"usage": {"prompt_tokens": bill}}}
        for messages, bill in zip(contexts, bills, strict=True)
    ]
    return replayed(calls)[0].steps


def estimates(model, contexts):
    return [step.estimated for step in billed(model, contexts, [0] * len(contexts))]


GROWING = [talk(1), talk(2), talk(3)]


def test_an_estimate_ignores_its_own_usage_and_later_usage():
    one, other = (billed(CLAUDE, GROWING, bills) for bills in ([2500, 3700, 5000], [2500, 9000, 9900]))
    assert [step.estimated for step in one[:2]] == [step.estimated for step in other[:2]]


def test_a_small_error_is_framing_and_leaves_the_text_alone():
    (plain,) = billed("gpt-4o", [talk(1)], [0])
    (step,) = billed("gpt-4o", [talk(1)], [plain.estimated + 5])
    assert step.sources == plain.sources | {"overhead": plain.sources["overhead"] + 5}


def test_a_gap_too_large_for_an_error_is_unseen_and_is_expected_again():
    plain = billed("gpt-4o", GROWING, [0, 0, 0])
    steps = billed("gpt-4o", GROWING, [step.estimated + 900 for step in plain])
    assert [step.sources for step in steps] == [step.sources | {"unseen": 900} for step in plain]
    assert [step.total - step.estimated for step in steps] == [900, 0, 0]


def test_the_text_ratio_is_learnt_and_unchanged_text_keeps_its_count():
    plain = estimates(CLAUDE, GROWING)
    steps = billed(CLAUDE, GROWING, [round(1.2 * tokens) for tokens in plain])
    assert not any("unseen" in step.sources for step in steps)
    assert steps[2].estimated - steps[1].total == pytest.approx(1.2 * (plain[2] - plain[1]), rel=0.04)
    counts = [[section.tokens for section in step.sections] for step in steps]
    assert (counts[2][:2], counts[2][:4]) == (counts[0], counts[1])


def test_unchanged_text_keeps_its_count_when_history_is_trimmed():
    contexts = [talk(2), [PROMPT, *talk(3)[3:]]]
    first, second = estimates(CLAUDE, contexts)
    steps = billed(CLAUDE, contexts, [first + 400, second + 150])
    assert steps[0].sources["system"] == steps[1].sources["system"]


def test_what_an_uncounted_image_cost_is_unseen_until_it_leaves():
    image = user([{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}])
    contexts = [[*talk(1), image], talk(2)]
    first, second = estimates("gpt-4o", contexts)
    steps = billed("gpt-4o", contexts, [first + 85, second])
    assert [step.sources.get("unseen") for step in steps] == [85, None]
    assert steps[1].estimated == second


def test_even_a_small_gap_is_unseen_in_a_log_that_lacks_the_prompt():
    (plain,) = estimates(CLAUDE, [talk(1)])
    run = billed(CLAUDE, [talk(1)], [plain + 100])[0].trace.run
    run.origin = Origin("a log", exact=False, lacks=("tool definitions",))
    assert build_trace(run).steps[0].sources["unseen"] == 100


def test_encrypted_reasoning_is_as_large_as_the_output_that_it_was():
    thought = {"type": "reasoning", "encrypted_content": "gAAA", "summary": []}
    call = {"type": "function_call", "name": "forecast", "arguments": "{}", "call_id": "c"}
    result = {"type": "function_call_output", "call_id": "c", "output": "Frost"}
    reply = {"output": [thought, call], "usage": {"input_tokens": 10, "output_tokens": 520}}
    asked = {"model": "gpt-5", "input": [user("Is it cold?")]}
    answered = asked | {"input": [*asked["input"], thought, call, result]}
    (trace,) = replayed([{"parts": asked, "response": reply}, {"parts": answered}])
    assert trace.steps[1].sources["reasoning"] == pytest.approx(500, abs=10)


@given(
    st.lists(st.tuples(st.integers(1, 4), st.integers(0, 2), st.integers(0, 9000)), min_size=1, max_size=5)
)
def test_whatever_is_reported_sources_and_sections_sum_to_it(calls):
    contexts = [[PROMPT, *talk(turns + cut)[1 + 2 * cut :]] for turns, cut, _ in calls]
    for step, (*_, bill) in zip(billed(CLAUDE, contexts, [bill for *_, bill in calls]), calls, strict=True):
        assert step.total == (bill or step.estimated) > 0
        assert min(step.sources.values()) > 0
        held = sum((Counter({section.source: section.tokens}) for section in step.sections), Counter())
        assert held == {own: n for own, n in step.sources.items() if own not in ("overhead", "unseen")}


def test_later_steps_of_real_logs_are_estimated_closely(corpus):
    steps = [step for trace in ctxtrace.load_all(corpus / "logs/codex") for step in trace.steps]
    errors = [abs(step.estimated / step.total - 1) for step in steps if step.previous and step.reply.usage]
    assert sum(error <= 0.02 for error in errors) >= 0.9 * len(errors) > 0
