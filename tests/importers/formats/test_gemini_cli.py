from importers.rebuilt import LOGS, opened, reported, saved, shown

import ctxtrace

HEADER = {"sessionId": "chat", "projectHash": "5f1c"}


def user(text):
    return {"id": text[:9], "type": "user", "content": text}


def reply(text, tokens=100, **more):
    return {"id": text, "type": "gemini", "content": text, "tokens": {"input": tokens}, "model": "m"} | more


def call(id, **more):
    result = {"functionResponse": {"id": id, "name": "ls", "response": {"output": f"out {id}"}}}
    return {"id": id, "name": "ls", "args": {}, "result": [result]} | more


def sources(step):
    return [section.source for section in step.sections]


def test_a_reply_that_is_written_twice_is_one_call_and_its_result_is_sent_once():
    trace = ctxtrace.load(LOGS / "gemini-cli")
    assert reported(trace) == [6000, 6040, 6035]
    assert sources(trace.steps[1]) == ["user", "tool_calls", "tool_results"]
    assert trace.steps[0].answer.usage.output == 30


def test_a_compression_replaces_the_history_and_its_made_up_answer_is_no_call():
    assert sources(ctxtrace.load(LOGS / "gemini-cli").steps[-1]) == ["summary", "history", "user"]


def test_one_document_has_its_results_only_in_the_reply():
    messages = [user("Go"), reply("A", toolCalls=[call("1"), call("2")]), reply("B")]
    assert sources(opened(HEADER | {"messages": messages}).steps[1]).count("tool_results") == 2


def test_a_rewind_keeps_the_calls_but_not_their_turns():
    lines = [
        user("One"),
        reply("A"),
        user("Two"),
        reply("B"),
        {"$rewindTo": "Two"},
        user("Three"),
        reply("C"),
    ]
    steps = opened(HEADER, *lines).steps
    assert (len(steps), shown(steps[-1])) == (3, ["history: One", "history: A", "user: Three"])


def test_a_patch_rewrites_the_history_of_later_calls_only():
    turns = [user("One"), reply("A"), user("Two"), reply("B"), user("So far")]
    updates = [{"id": "Two", "content": [{"text": "2"}]}]
    patch = {"updates": updates, "removeIds": ["One", "A"], "orderIds": ["So far", "Two", "B"]}
    steps = opened(HEADER, *turns, {"$patch": patch}, user("On"), reply("C")).steps
    assert shown(steps[1]) == ["history: One", "history: A", "user: Two"]
    assert [section.text for section in steps[2].sections] == ["So far", "2", "B", "On"]


def test_tool_calls_logged_after_a_notice_belong_to_the_reply_before_it():
    rest = {"id": "rest", "type": "gemini", "content": "", "model": "m", "toolCalls": [call("1")]}
    notice = {"id": "notice", "type": "info", "content": "Approved."}
    trace = opened(HEADER, user("Go"), reply("A"), notice, rest, reply("B", 120))
    assert reported(trace) == [100, 120]
    assert sources(trace.steps[1])[-2:] == ["tool_calls", "tool_results"]


def test_results_that_masking_copied_to_every_call_are_sent_once():
    both = call("1")["result"] + call("2")["result"]
    calls = [call("1", result=both), call("2", result=both)]
    trace = opened(HEADER, user("Go"), reply("A", toolCalls=calls), reply("B"))
    assert sources(trace.steps[1]).count("tool_results") == 2


def test_a_compression_that_only_the_bill_shows_leaves_a_placeholder():
    turns = [
        user("Go"),
        reply("A", 1000),
        user("long " * 4000),
        reply("B", 5000),
        user("On"),
        reply("C", 1200),
    ]
    last = opened(HEADER | {"messages": turns}).steps[-1]
    assert (len(last.withheld), shown(last)[1:]) == (1, ["history: B", "user: On"])


def test_a_bill_that_falls_though_the_context_fits_drops_nothing():
    turns = [user("Go"), reply("A", 9000), user("On"), reply("B", 3000)]
    assert shown(opened(HEADER | {"messages": turns}).steps[-1]) == ["history: Go", "history: A", "user: On"]


def test_a_fall_in_a_bill_that_was_mostly_for_unlogged_text_drops_nothing():
    turns = [user("long " * 800), reply("A", 4000), user("On"), reply("B", 3100)]
    assert not opened(HEADER | {"messages": turns}).steps[-1].withheld


def test_a_log_without_its_tool_calls_says_so():
    assert (
        "some tool calls and their results"
        in opened(HEADER, user("Go"), reply("A"), reply("B")).run.origin.lacks
    )


def test_a_subagent_is_a_lane_whether_the_file_or_its_folder_is_opened():
    started = reply("A", toolCalls=[call("1", agentId="sub", args={"agent_name": "scout"})], timestamp=1)
    main = saved([HEADER, user("Go"), started, reply("B", timestamp=3)], "chats/session-1.jsonl")
    header = HEADER | {"sessionId": "sub", "kind": "subagent"}
    saved([header, user("Look"), reply("Seen", timestamp=2)], "chats/chat/sub.jsonl")
    assert [step.lane for step in ctxtrace.load(main).steps] == ["main", "scout-sub", "main"]
    assert [len(trace.steps) for trace in ctxtrace.load_all("chats")] == [3]


def test_an_early_qwen_code_chat_has_the_same_layout():
    messages = [user("你好"), reply("A", type="qwen"), user("再见"), reply("B", 120, type="qwen")]
    assert reported(opened(HEADER | {"messages": messages})) == [100, 120]
