import pytest
from support import assistant, recorded, replayed, user

import ctxtrace


def billed(tokens):
    return {"choices": [], "usage": {"prompt_tokens": tokens}}


@pytest.mark.parametrize(
    ("body", "options", "verdict"),
    [
        ({}, {}, "unknown"),
        ({"model": "our-own"}, {}, "unknown"),
        ({"model": "gpt-4o"}, {"response": billed(102_399)}, "pass"),
        ({"model": "gpt-4o"}, {"response": billed(102_400)}, "warn"),
        ({"model": "gpt-4o"}, {"response": billed(102_400), "window": 500_000}, "pass"),
        ({"model": "gpt-4o"}, {"response": billed(300_000)}, "unknown"),
        ({"model": "gpt-4o", "previous_response_id": "resp_0"}, {}, "unknown"),
        ({"max_tokens": 1000}, {"window": 1000, "response": billed(9)}, "pass"),
        ({"max_tokens": 1000}, {"window": 1000, "response": {"error": "Too long."}}, "fail"),
        ({"inferenceConfig": {"maxTokens": 1000}}, {"window": 1000}, "fail"),
        ({"max_tokens": 10}, {"window": 1000, "response": {"error": "Slow down."}}, "pass"),
        ({"generationConfig": {"maxOutputTokens": 1000}}, {"window": 1000}, "fail"),
        ({"model": "our-own"}, {"response": {"error": "This model's maximum context length is 8."}}, "fail"),
        ({"model": "gpt-4o"}, {"response": {"error": {"message": "prompt is too long"}}}, "fail"),
    ],
)
def test_verdict(body, options, verdict):
    trace = recorded({"messages": [user("Hello")], **body}, **options)
    assert ctxtrace.check(trace).verdicts["near-limit"] == verdict


def test_the_warning_gives_the_steps_left():
    turns = [user("One"), assistant("A"), user("Two"), assistant("B"), user("Three")]
    calls = [
        {"parts": turns[: 2 * n + 1], "window": 1000, "response": billed(700 + 50 * n)} for n in range(3)
    ]
    (finding,) = ctxtrace.check(replayed(calls)[0]).findings
    assert (finding.step, finding.message) == (
        3,
        "The context fills 80% of the 1,000-token window. Steps left at this pace: 4.",
    )


@pytest.mark.parametrize(("share", "verdict"), [("50%", "warn"), ("70%", "pass")])
def test_the_share_can_be_set(share, verdict):
    ctxtrace.configure(rules={"near-limit": {"share": share}})
    trace = recorded([user("你好")], window=1000, response=billed(600))
    assert ctxtrace.check(trace).verdicts["near-limit"] == verdict
