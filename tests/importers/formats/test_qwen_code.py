from importers.rebuilt import LOGS, opened, reported, saved, shown

import ctxtrace


def line(uuid, parent, kind, part, **more):
    parts = [{"text": part} if isinstance(part, str) else part]
    message = {"role": "model" if kind == "assistant" else "user", "parts": parts}
    return {"uuid": uuid, "parentUuid": parent, "sessionId": "chat", "type": kind, "message": message} | more


def test_it_is_not_taken_for_claude_code_and_a_compression_replaces_the_history():
    trace = ctxtrace.load(LOGS / "qwen-code")
    assert (trace.run.origin.format, reported(trace)) == ("qwen-code", [9000, 9040, 9030])
    assert [section.source for section in trace.steps[-1].sections] == ["summary", "history", "user"]


def test_a_rewind_starts_a_branch():
    first = [line("1", None, "user", "One"), line("2", "1", "assistant", "A")]
    undone = [line("3", "2", "user", "Two"), line("4", "3", "assistant", "B")]
    steps = opened(*first, *undone, line("5", "2", "user", "Three"), line("6", "5", "assistant", "C")).steps
    assert shown(steps[-1]) == ["history: One", "history: A", "user: Three"]


def test_lines_with_one_uuid_are_one_reply():
    rest = line("2", "1", "assistant", "B", usageMetadata={"promptTokenCount": 50})
    assert reported(opened(line("1", None, "user", "Go"), line("2", "1", "assistant", "A"), rest)) == [50]


def test_a_subagent_is_a_lane_and_its_tool_calls_belong_to_its_reply():
    main = [line("1", None, "user", "Go"), line("2", "1", "assistant", "Done", timestamp=9)]
    side = {"isSidechain": True, "agentId": "Explore-1", "timestamp": 5}
    lines = [
        line("a", None, "user", "Look", **side),
        line("b", "a", "assistant", "Looking", usageMetadata={"promptTokenCount": 50}, **side),
        line("c", "b", "assistant", {"functionCall": {"id": "1", "name": "ls", "args": {}}}, **side),
    ]
    saved(lines, "subagents/chat/agent-Explore-1.jsonl")
    steps = ctxtrace.load(saved(main, "chats/chat.jsonl")).steps
    assert [(step.lane, len(step.answer.blocks)) for step in steps] == [("Explore-1", 2), ("main", 1)]
