from pathlib import Path

import pytest
from importers.rebuilt import saved

import ctxtrace

HI = {"role": "user", "content": "Hi"}
LINE = {"type": "assistant", "uuid": "1", "parentUuid": None}
IFLOW = LINE | {"message": {"id": "response-1768975012469-tool-call_1", "content": []}}


def refusal(ref):
    with pytest.raises(ctxtrace.CtxtraceError) as caught:
        ctxtrace.load(ref)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "records"),
    {
        "iFlow": [IFLOW],
        "Kimi CLI": [{"role": "_checkpoint", "id": 0}, HI],
        "Grok": [
            {"type": "system", "content": "Be kind"},
            {"type": "assistant", "content": "", "model_id": "g"},
        ],
        "Droid": [{"type": "message", "session_id": "s", "role": "user", "text": "Hi"}],
        "goose": [HI, {"role": "assistant", "content": [{"type": "toolRequest", "id": "1"}]}],
        "Vercel": [{"messages": [HI, {"role": "assistant", "parts": [{"type": "step-start"}]}]}],
        "Cursor": [{"role": "user", "message": {"content": [{"type": "text", "text": "Hi"}]}}],
        "ShareGPT": [[{"conversations": [{"from": "human", "value": "Hi"}]}]],
        "LangSmith": [{"post": [{"run_type": "llm", "inputs": {}}]}],
        "stream-json": [{"type": "system", "subtype": "init", "session_id": "s"}],
        "without its request": [{"type": "message", "role": "assistant", "content": [], "stop_reason": None}],
    }.items(),
)
def test_a_log_that_cannot_be_read_is_refused_by_name(name, records):
    assert name in refusal(saved(records))


def test_an_aider_history_is_refused_by_name():
    Path("chat.md").write_text("\n# aider chat started at 2026-05-04 09:00:00\n")
    assert "Aider" in refusal("chat.md")


def test_in_a_folder_only_a_look_alike_is_a_gap():
    saved([HI], "logs/chat.jsonl")
    saved([{"conversations": [{"from": "human", "value": "Hi"}]}], "logs/data.jsonl")
    saved([IFLOW], "logs/iflow.jsonl")
    [gap] = ctxtrace.load("logs").run.gaps_nearby
    assert "iflow.jsonl" in gap


def test_no_model_call_is_said_only_of_a_log_without_signs_of_one():
    asked = [LINE | {"type": "user", "uuid": str(number), "message": HI} for number in range(60)]
    assert refusal(saved(asked)).endswith("holds no model call.")
    for sign in (LINE | {"type": "system", "usage": {"promptTokenCount": 9}}, LINE | {"type": "model"}):
        assert "cannot read" in refusal(saved([*asked, sign]))


def test_claude_codes_bridge_records_are_known():
    reply = LINE | {"message": {"content": "Hello"}}
    assert not ctxtrace.load(saved([{"type": "bridge-session"}, reply])).run.problems
