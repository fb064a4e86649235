from importers.rebuilt import LOGS, opened, reported, shown

import ctxtrace


def round_of(text="", calls="", **more):
    return {
        "response": text,
        "toolCalls": [{"id": id, "name": "ls", "arguments": "{}"} for id in calls],
    } | more


def request(text, *rounds, results="", **metadata):
    answers = {id: {"content": [{"value": f"result {id}"}]} for id in results}
    metadata |= {"toolCallRounds": rounds, "toolCallResults": answers}
    return {"message": {"text": text}, "result": {"metadata": metadata}}


def chat(*requests):
    return opened({"responderUsername": "GitHub Copilot", "requests": requests})


def test_a_chat_that_is_saved_as_patches():
    trace = ctxtrace.load(LOGS / "vscode-chat")
    assert (trace.id, trace.steps[0].model, reported(trace)) == ("which-port", "gpt-4.1", [None, 2100])
    assert [section.source for section in trace.steps[0].sections] == ["other", "other", "user"]
    assert shown(trace.steps[1])[-1] == "tool_results: server.py\nPORT = 8042"


def test_patches_may_cut_a_list_and_delete_a_value():
    requests = [request("A", round_of("a")), request("B", round_of("b"))]
    requests[0]["modelId"] = "gone"
    trace = opened(
        {"kind": 0, "v": {"sessionId": "s", "requests": requests}},
        {"kind": 2, "k": ["requests"], "i": 1, "v": [request("C", round_of("c"))]},
        {"kind": 3, "k": ["requests", 0, "modelId"]},
    )
    assert (trace.steps[0].model, shown(trace.steps[1])) == (None, ["history: A", "history: a", "user: C"])


def test_without_rounds_the_displayed_reply_is_the_call():
    link = {"kind": "inlineReference", "inlineReference": {"path": "/src/app.py"}}
    response = [{"kind": "thinking", "value": "Hm"}, {"value": "See "}, link]
    trace = chat({"message": {"text": "A"}, "response": response}, {"message": "B", "response": ["b"]})
    assert shown(trace.steps[1]) == ["history: A", "history: See `app.py`", "user: B"]


def test_a_continuation_brings_the_last_results_and_no_request():
    resumed = request("@agent Continue", round_of("Done"), results="a") | {"confirmation": "Continue"}
    trace = chat(request("A", round_of(calls="a")), resumed)
    assert shown(trace.steps[1])[::2] == ["user: A", "tool_results: result a"]


def test_a_stopped_call_and_old_reasoning_are_not_sent_again():
    rounds = round_of(calls="a", thinking={"text": ["Hm"]}), round_of("Next", calls="b")
    trace = chat(request("A", *rounds, results="a"), request("B", round_of("b")))
    assert "reasoning: Hm" in shown(trace.steps[1])
    sources = [section.source for section in trace.steps[2].sections]
    assert sources == ["history", "tool_calls", "tool_results", "user"]


def test_a_summary_stands_for_all_up_to_its_round():
    summary = {"toolCallRoundId": "r1", "text": "So far"}
    trace = chat(request("A", round_of("a", id="r1")), request("B", round_of("b"), summaries=[summary]))
    assert shown(trace.steps[1]) == ["summary: So far", "user: B"]


def test_an_error_belongs_to_the_last_round():
    failed = request("A", round_of(calls="a"), round_of(), results="a")
    failed["result"]["errorDetails"] = {"message": "Rate limited"}
    assert [step.answer.error for step in chat(failed).steps] == [None, "Rate limited"]


def test_results_that_the_log_lacks_are_not_taken_for_empty():
    assert "content" in chat(request("A", round_of(calls="a"), round_of("Done"))).run.origin.lacks


def test_only_the_calls_after_a_missing_result_are_incomplete():
    trace = chat(request("A", round_of(calls="a"), round_of(calls="b"), round_of("Done"), results="a"))
    assert [step.call.incomplete for step in trace.steps] == [False, False, True]
