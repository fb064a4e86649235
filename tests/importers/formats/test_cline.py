import json

import pytest
from importers.rebuilt import LOGS, opened, reported, saved, shown

import ctxtrace

HISTORY = "task/api_conversation_history.json"


def said(role, *parts, **more):
    content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"role": role, "content": content} | more


def billed(text, prompt, cached=0, provider="anthropic"):
    metrics = {"tokens": {"prompt": prompt, "cached": cached}}
    return said("assistant", text, metrics=metrics, modelInfo={"providerId": provider, "modelId": "m"})


TASK = said("user", "<task>Go</task>", "<environment_details>\nACT MODE\n</environment_details>")


def long_task(dropped):
    """Saves a task of four calls, whose last was sent without this range. Returns the panel's path."""
    turns = [[said("assistant", f"A{n}"), said("user", f"[ls] Result:\nR{n}")] for n in range(4)]
    saved([[TASK, *(message for turn in turns for message in turn)]], HISTORY)
    rows = []
    for n in range(4):
        counts = json.dumps({"tokensIn": n, "cacheReads": 100, "cacheWrites": 10})
        row = {"ts": 10 * n + 1, "type": "say", "conversationHistoryIndex": 2 * n - 1}
        rows.append(row | {"say": "api_req_started", "text": counts, "modelInfo": {"modelId": "m"}})
        rows.append(row | {"say": "text", "conversationHistoryIndex": 2 * n})
    rows[-1]["conversationHistoryDeletedRange"] = dropped
    return saved([rows], "task/ui_messages.json")


def test_a_result_logged_as_text_answers_its_call():
    trace = ctxtrace.load(LOGS / "cline")
    assert (trace.id, reported(trace), trace.run.meta) == ("1772442000000", [11010, 11080], {"cwd": "/shop"})
    assert [section.source for section in trace.steps[1].sections] == [
        "user",
        "other",
        "tool_calls",
        "tool_results",
    ]
    assert ctxtrace.check(trace).verdicts["tool-pairing"] == "pass"


def test_the_panel_gives_usage_model_and_dropped_turns_however_the_task_is_opened():
    for ref in (long_task([2, 3]), HISTORY, "task"):
        (trace,) = ctxtrace.load_all(ref)
        assert (reported(trace), trace.steps[0].model, trace.run.gaps) == ([110, 111, 112, 113], "m", [])
        assert [text[-2:] for text in shown(trace.steps[2])[2:]] == ["A0", "R0", "A1", "R1"]
        assert [text[-2:] for text in shown(trace.steps[3])[2:]] == ["A0", "R1", "A2", "R2"]


def test_an_edit_applies_from_the_next_request_on():
    long_task(None)
    saved([[[1, [0, [[0, [[21, "text", ["[NOTE] Removed."], []]]]]]]]], "task/context_history.json")
    assert [shown(step)[2] for step in ctxtrace.load("task").steps[2:]] == [
        "history: A0",
        "history: [NOTE] Removed.",
    ]


def test_the_panel_alone_says_what_to_open():
    with pytest.raises(ctxtrace.CtxtraceError, match=r"Open api_conversation_history\.json"):
        opened([{"ts": 1, "type": "say", "say": "text", "text": "Go"}])


def test_without_the_panel_a_fall_in_the_bill_shows_the_cut():
    long, short = said("user", "[ls] Result:\n" + "long " * 4000), said("user", "[ls] Result:\nshort")
    last = opened([TASK, billed("A", 1000), long, billed("B", 5000), short, billed("C", 1200)]).steps[-1]
    assert (len(last.withheld), shown(last)[-2]) == (1, "history: B")
    assert "Go" in shown(last)[0]
    assert "long" not in str(shown(last))


def test_cached_tokens_are_not_counted_twice():
    assert reported(opened([TASK, billed("A", 1000, 900, "openai")])) == [1000]


def test_the_users_answer_is_the_users_and_an_older_result_is_joined_to_its_heading():
    answer = said("user", "[ask_followup_question for 'Which?'] Result:", "<answer>Blue</answer>")
    read = said("user", "[read_file for 'a.xml'] Result:", "<task>Not the user</task>")
    last = opened([TASK, billed("A", 1), answer, billed("B", 2), read, billed("C", 3)]).steps[-1]
    source_of = {
        word: next(s.source for s in last.sections if word in s.text) for word in ("Blue", "Not the")
    }
    assert source_of == {"Blue": "user", "Not the": "tool_results"}


def test_roo_code_is_refused_by_name():
    task = said("user", "<task>Go</task>", "<environment_details>\n# Current Mode\n<slug>code</slug>")
    with pytest.raises(ctxtrace.CtxtraceError, match="Roo Code or Kilo Code"):
        opened([task, said("assistant", "A")])


def session(*messages, id="s"):
    return {"version": 1, "updated_at": "2026-03-02", "agent": "lead", "sessionId": id, "messages": messages}


def metered(text, time):
    return said("assistant", text, ts=time, metrics={"inputTokens": 100, "cacheReadTokens": 90})


def test_a_session_is_read_with_its_compaction_and_its_subagents():
    turns = said("user", "One"), metered("A", 1), said("user", "Two"), metered("B", 3)
    path = saved([session(*turns) | {"system_prompt": "Be brief."}], "s/s.messages.json")
    compaction = {"version": 1, "updated_at": "2026-03-02", "source_message_count": 2}
    saved([compaction | {"messages": [said("user", "Context summary: S")]}], "s/s.compaction.json")
    saved([session(said("user", "Look"), metered("Seen", 2), id="s__scout")], "s/scout.messages.json")
    for ref in (path, "s"):
        (trace,) = ctxtrace.load_all(ref)
        assert ([step.lane for step in trace.steps], reported(trace)) == (
            ["main", "scout", "main"],
            [100] * 3,
        )
        assert shown(trace.steps[-1]) == ["system: Be brief.", "summary: Context summary: S", "user: Two"]


def test_a_sessions_long_result_is_cut_and_a_whole_turns_usage_sizes_no_call():
    call = {"type": "tool_use", "id": "1", "name": "ls", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "x " * 5000}
    trace = opened(
        session(said("user", "Go"), said("assistant", call), said("user", result), metered("A", 1))
    )
    assert reported(trace) == [None, None]
    assert "[truncated 2000 chars]" in shown(trace.steps[1])[-1]
