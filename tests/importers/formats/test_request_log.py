import json

import pytest
from importers.parcel import ANSWER, ASK, CALL, RESULT, SHOWN, SYSTEM, TOOL, completion, said
from importers.rebuilt import LOGS, opened, reported, shown
from support import command

import ctxtrace

FILE = LOGS / "request-log" / "proxy.jsonl"
MESSAGES = [SYSTEM, ASK, CALL, RESULT]
BODY = {"model": "gpt-4o", "messages": MESSAGES, "tools": [TOOL]}
CHUNKS = [{"choices": [{"index": 0, "delta": ANSWER}]}, {"choices": [], "usage": {"prompt_tokens": 60}}]


def test_a_proxys_log():
    trace = ctxtrace.load(FILE)
    assert (reported(trace), said(trace.steps[0])) == ([20, None], ["好的。"])
    assert shown(trace.steps[1]) == [
        "system: 你是编程助手。",
        "history: 读一下代码",
        "history: 好的。",
        "user: 继续",
    ]
    assert "'started' (1)" in trace.run.problems[0]
    assert "hush" not in "".join(command("show", f"{FILE}@{at}", "--raw").out for at in (1, 2))


@pytest.mark.parametrize(
    "records",
    [
        [{"request": BODY, "response": completion()}],
        [{"request": BODY, "response": CHUNKS}],
        [{"request_body": json.dumps(BODY), "response_body": json.dumps(completion())}],
        [BODY | {"response": completion()}],
        [BODY | {"input": MESSAGES, "original_response": json.dumps(completion())}],
        [
            {
                "call_type": "acompletion",
                "model": "gpt-4o",
                "messages": MESSAGES,
                "model_parameters": {"tools": [TOOL]},
                "response": completion(),
                "status": "success",
            },
            {"call_type": "aembedding", "model": "bge", "messages": [ASK]},
        ],
        [{"messages": {}, "proxy_server_request": BODY, "response": completion()}],
        [
            {"custom_id": "a", "url": "/v1/chat/completions", "body": BODY},
            {"custom_id": "a", "response": {"status_code": 200, "body": completion()}, "error": None},
        ],
        [{"modelId": "gpt-4o", "input": {"inputBodyJson": BODY}, "output": {"outputBodyJson": completion()}}],
    ],
)
def test_each_producers_record_is_the_same_call(records):
    (step,) = opened(*records).steps
    assert (shown(step), said(step), step.total, step.model) == (SHOWN, ["It is in Leeds."], 60, "gpt-4o")


def test_a_chained_response_gets_the_turns_that_the_server_held():
    first = {"id": "resp_1", "output": [ANSWER], "usage": {"input_tokens": 9}}
    trace = opened(
        {"request": {"model": "gpt-5", "input": "Where?"}, "response": first},
        {"request": {"model": "gpt-5", "input": "When?", "previous_response_id": "resp_1"}},
    )
    assert shown(trace.steps[1]) == ["history: Where?", "history: It is in Leeds.", "user: When?"]


def test_an_error_loses_its_query_string():
    (step,) = opened({"request": BODY, "error": "429 for https://llm.example/v1?key=hush twice"}).steps
    assert step.answer.error == "429 for https://llm.example/v1 twice"


def test_a_response_that_repeats_the_last_message_marks_a_finished_conversation():
    messages = [*MESSAGES, ANSWER]
    assert len(opened({"messages": messages, "response": ANSWER["content"]}).steps) == 2
    assert len(opened({"messages": messages, "response": " And that is all."}).steps) == 1
