from importers.rebuilt import LOGS, opened, reported, saved, shown

import ctxtrace
from ctxtrace.importers.usual.preview import preview_of

HEADER = {"type": "session", "id": "chat", "timestamp": "2026-03-02T09:00:00Z", "cwd": "/shop"}


def said(role, content=None, **more):
    return {"type": "message", "message": {"role": role, "content": content} | more}


def chained(*entries):
    """The entries with the ids "1", "2" and so on. Each follows the last, unless it names a parent."""
    return [{"id": str(n + 1), "parentId": str(n) if n else None} | each for n, each in enumerate(entries)]


def last_context(*entries):
    return shown(opened(HEADER, *chained(*entries, said("assistant", "End"))).steps[-1])


def test_a_compaction_gives_its_summary_and_then_what_it_kept():
    trace = ctxtrace.load(LOGS / "pi")
    assert reported(trace) == [2010, 2070, 2060]
    assert shown(trace.steps[-1])[-2:] == ["history: It skips the first price.", "user: Fix it."]
    assert {section.source for section in trace.steps[-1].sections[:-2]} == {"summary"}


def test_an_old_file_is_linear_and_counts_the_header_in_its_index():
    turns = [said("user", "One"), said("assistant", "A"), said("user", "Two"), said("assistant", "B")]
    compaction = {"type": "compaction", "summary": "So far", "firstKeptEntryIndex": 3}
    context = shown(opened(HEADER, *turns, compaction, said("user", "On"), said("assistant", "C")).steps[-1])
    assert [text for text in context if not text.startswith("summary")] == [
        "history: Two",
        "history: B",
        "user: On",
    ]


def test_a_branch_has_only_a_summary_of_the_one_that_was_left():
    turns = [said("user", "One"), said("assistant", "A"), said("user", "Two"), said("assistant", "B")]
    context = last_context(*turns, {"type": "branch_summary", "summary": "Tried it", "parentId": "2"})
    assert "Tried it" in context[-1]
    assert not any("Two" in text for text in context)


def test_a_shell_command_is_sent_unless_it_was_excluded():
    ran = said("bashExecution", command="make", output="", exitCode=2)
    hidden = said("bashExecution", command="env", output="A=1", excludeFromContext=True)
    assert last_context(ran, hidden) == ["other: Ran `make`\n(no output)\n\nCommand exited with code 2"]


def test_a_failed_reply_is_a_step_and_is_not_sent_back():
    failed = said("assistant", "Hal", stopReason="error", errorMessage="overloaded")
    first, second = opened(HEADER, *chained(said("user", "Go"), failed, said("assistant", "Hi"))).steps
    assert (first.answer.error, shown(second)) == ("overloaded", ["user: Go"])


def test_a_call_without_a_result_gets_the_stand_in():
    calling = said("assistant", [{"type": "toolCall", "id": "1", "name": "ls", "arguments": {}}])
    assert (
        last_context(said("user", "Go"), calling, said("user", "Stop"))[-2]
        == "tool_results: No result provided"
    )


def test_what_openclaw_writes_itself_is_no_call():
    mirrored = said("assistant", "Sent.", model="delivery-mirror")
    assert len(opened(HEADER, *chained(said("user", "Go"), said("assistant", "A"), mirrored)).steps) == 1


def test_a_list_shows_the_request_without_openclaws_envelope():
    text = 'Sender (untrusted metadata):\n```json\n{"id": 1}\n```\n\n[Mon 2026-03-02 12:05 UTC] Book it'
    assert preview_of(saved([HEADER, said("user", text)])) == ("/shop", "Book it")


def test_an_edit_replaces_or_removes_an_entry():
    replaced = {"type": "context_edit", "targetId": "1", "replacement": {"content": "Short"}}
    removed = {"type": "context_edit", "targetId": "2", "replacement": None}
    assert last_context(said("user", "Long"), said("assistant", "A"), replaced, removed) == ["user: Short"]


def test_system_messages_amend_each_other():
    tools = [{"name": name, "description": "A tool.", "parameters": {}} for name in ("read", "write")]
    setup = said("system", "", sections={"role": "Be brief.", "old": "Gone."}, toolsAdded=tools)
    change = said("system", "", sections={"old": None}, toolsRemoved=[{"name": "write"}])
    trace = opened(HEADER, *chained(setup, said("user", "Go"), change, said("assistant", "A")))
    assert [section.name for section in trace.steps[0].sections if section.source == "tools"] == ["read"]
    assert (shown(trace.steps[0])[1:], trace.run.origin.lacks) == (["system: Be brief.", "user: Go"], ())
