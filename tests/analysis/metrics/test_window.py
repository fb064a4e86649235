import pytest
from support import assistant, command, recorded, replayed, system, user

import ctxtrace
from ctxtrace.analysis.metrics.window import steps_left, window_at, window_for


@pytest.mark.parametrize(
    ("totals", "left"),
    [([100], None), ([100, 100], None), ([100, 200, 300], 7), ([900, 100, 150], 17), ([900, 1100], 0)],
)
def test_steps_left_go_by_the_growth_since_the_last_cut(totals, left):
    turns = [turn for n in range(3) for turn in (user(f"Question {n}"), assistant(f"Answer {n}"))]
    calls = [
        {"parts": turns[: 2 * n + 1], "response": {"usage": {"prompt_tokens": total}}}
        for n, total in enumerate(totals)
    ]
    assert steps_left(replayed(calls)[0].steps[-1], 1000) == left


def steps_of(model, *totals, summary_at=None):
    """A growing conversation with these billed inputs. At `summary_at`, a summary replaces the turns."""
    turns, calls = [system("You are a careful assistant for a travel agency.")], []
    for number, total in enumerate(totals):
        if number == summary_at:
            turns = [turns[0], user("Summary of the conversation so far:\nThe user asked some questions.")]
        turns = [*turns, user(f"Question {number}")]
        calls.append(
            {"parts": turns, "model": model, "agent": "a", "response": {"usage": {"prompt_tokens": total}}}
        )
        turns = [*turns, assistant(f"Answer {number}")]
    return replayed(calls)[0].steps


def near_limit(step):
    return [found for found in ctxtrace.check(step.trace).findings if found.rule == "near-limit"]


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("gpt-5", 272_000),
        ("azure/gpt-5.2-2025-12-11", 272_000),
        ("gpt-5.4-mini", 272_000),
        ("gpt-5-chat-latest", 128_000),
        ("gpt-5.4", 1_050_000),
        ("models/gemini-3.1-pro-preview", 1_048_576),
        ("gemini-2.5-pro-preview-05-06", 1_048_576),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 200_000),
        ("claude-sonnet-4-20250514", 200_000),
        ("claude-sonnet-4-5[1m]", 1_000_000),
        ("anthropic/claude-opus-4.6", 1_000_000),
        ("claude-opus-4-5-20251101", 200_000),
        ("qwen-plus", 997_952),
        ("deepseek-r1:8b", None),
    ],
)
def test_the_window_is_what_the_input_may_fill(model, window):
    assert window_at(steps_of(model, 100)[0]) == window


def test_an_alias_has_the_window_of_the_model_that_replied():
    reply = {"model": "gpt-4o-2024-08-06", "usage": {"prompt_tokens": 9000}}
    assert window_at(recorded([user("Hi")], model="gpt-4", response=reply).steps[0]) == 128_000


@pytest.mark.parametrize(
    ("model", "totals", "summary_at", "window", "is_assumed"),
    [
        ("claude-opus-4-6", [100_000, 167_000], None, 1_000_000, True),
        ("claude-opus-4-6", [100_000, 167_000, 20_000], 2, 200_000, True),
        ("claude-opus-4-6", [30_000, 60_000, 20_000], 2, 1_000_000, True),
        ("claude-opus-4-6", [100_000, 167_000, 20_000, 300_000], 2, 1_000_000, False),
        ("claude-sonnet-4-5", [100_000, 300_000], None, 1_000_000, False),
        ("claude-haiku-4-5", [100_000], None, 200_000, False),
    ],
)
def test_evidence_chooses_among_a_models_windows(model, totals, summary_at, window, is_assumed):
    first = steps_of(model, *totals, summary_at=summary_at)[0]
    assert (window_at(first), bool(window_for(first).alternative)) == (window, is_assumed)


def test_a_window_assumed_from_a_compaction_is_said_to_be_and_raises_no_alarm():
    step = steps_of("claude-opus-4-6", 100_000, 167_000, 20_000, summary_at=2)[1]
    (finding,) = near_limit(step)
    assert finding.severity == "info"
    assert "84% of the assumed 200,000-token window" in finding.message
    assert "compacted itself at 167,000" in " ".join(command("tokens", step.trace.id).out.split())


def test_the_reply_does_not_count_against_an_input_limit():
    request = {"model": "qwen-max", "max_tokens": 8000, "messages": [user("word " * 23_000)]}
    assert near_limit(recorded(request).steps[0]) == []


@pytest.mark.parametrize(
    ("error", "window"),
    [
        ({"message": "Please shorten it.", "code": "context_length_exceeded"}, None),
        ({"message": "Input tokens exceed the configured limit of 272000 tokens."}, 272_000),
        ({"message": "This model's maximum context length is 4096 tokens. You requested 5000."}, 4096),
        ({"message": "prompt is too long: 210000 tokens > 200000 maximum"}, 200_000),
        ({"message": "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000"}, 200_000),
        (
            {"message": "The input token count (9) exceeds the maximum number of tokens allowed (131072)."},
            131_072,
        ),
        ({"message": "Range of input length should be [1, 30720]"}, 30_720),
        ({"message": "Prompt 超长", "code": "1261"}, None),
    ],
)
def test_a_refusal_for_length_is_an_error_and_may_name_the_window(error, window):
    step = recorded([user("Hi")], model="our-own", response={"error": error}).steps[0]
    assert ([found.severity for found in near_limit(step)], window_at(step)) == (["error"], window)


@pytest.mark.parametrize(
    "message",
    [
        "Too many tokens, please wait before trying again.",
        "This request would exceed the rate limit of 30,000 input tokens per minute.",
        "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000.",
        "max_tokens: 64001 > 64000, which is the maximum allowed number of output tokens",
    ],
)
def test_other_limits_are_not_the_window(message):
    step = recorded([user("Hi")], model="gpt-4o", response={"error": {"message": message}}).steps[0]
    assert (near_limit(step), window_at(step)) == ([], 128_000)


FULL = "model_context_window_exceeded"
CLAUDE = {"type": "message", "content": [], "usage": {"input_tokens": 170_000, "output_tokens": 30_000}}
CHAT = {"usage": {"prompt_tokens": 170_000, "completion_tokens": 30_000}}
CONVERSE = {"output": {"message": assistant([])}, "usage": {"inputTokens": 170_000, "outputTokens": 30_000}}


@pytest.mark.parametrize("content", [True, False])
@pytest.mark.parametrize(
    ("response", "window", "alternative"),
    [
        (CLAUDE | {"stop_reason": FULL}, 200_000, None),
        (CONVERSE | {"stopReason": FULL}, 200_000, None),
        (CHAT | {"choices": [{"finish_reason": "length", "native_finish_reason": FULL}]}, 200_000, None),
        (CHAT | {"choices": [{"provider_specific_fields": {"native_finish_reason": FULL}}]}, 200_000, None),
        (
            CHAT | {"choices": [{"message": {"provider_specific_fields": {"stop_reason": FULL}}}]},
            200_000,
            None,
        ),
        ({"type": "ai", "content": "", "response_metadata": CLAUDE | {"stop_reason": FULL}}, 200_000, None),
        (CLAUDE | {"stop_reason": "max_tokens"}, 1_000_000, 200_000),
        (CLAUDE | {"stop_reason": FULL, "usage": {"input_tokens": 50}}, 1_000_000, 200_000),
    ],
)
def test_a_reply_that_filled_the_window_shows_it(response, window, alternative, content, monkeypatch):
    monkeypatch.setenv("CTXTRACE_CONTENT", str(content))
    path = ctxtrace.dump_context("full", "Hello", model="claude-sonnet-4-6", response=response).path
    found = window_for(ctxtrace.load(path).steps[0])
    assert (found.tokens, found.alternative) == (window, alternative)
