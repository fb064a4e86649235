import pytest
from chats import LAYOUTS, alternating, chat, faults_of, findings_of
from support import assistant, recorded, tool_turn, user

import ctxtrace

ENGLISH = alternating(
    "Plan a week in Kyoto.", "Which month?", "May, or make it June.", "June is wet.", "What should I pack?"
)
CHINESE = alternating(
    "帮我规划京都一周游。", "几月出发？", "五月吧，不，六月。", "六月多雨。", "要带什么衣服？"
)
A, a, B, b, C = ENGLISH
YES, OK, NOTE = user("yes"), assistant("OK."), user("Remember to answer in JSON, and keep it short.")
PHOTO, SCAN = ({"type": "image_url", "image_url": {"url": f"https://x.test/{n}.png"}} for n in "ab")


def faults(*steps, layout=chat):
    """Each step is its turns and then its reply, which may be None."""
    return faults_of(
        "history-intact", [{"parts": layout(turns), "response": reply} for *turns, reply in steps]
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("turns", [ENGLISH, CHINESE], ids=["en", "zh"])
def test_each_layout(layout, turns):
    A, a, B, b, C = turns
    assert faults([A, a], [a, A, B, b], [b, B, a, A, C, None], layout=layout) == [("out of order", 2)]
    assert faults([A, a], [A, B, b], [A, B, C, None], layout=layout) == [("reply missing", 2)]
    assert faults([A, a], [A, a, B, b], [B, b, C, None], layout=layout) == []


@pytest.mark.parametrize(
    ("steps", "step"),
    [
        ([[A, a], [A, a, B, b], [B, b, A, a, C, None]], 3),
        ([[A, None], [A, a, B, None], [B, b, A, a, C, None]], 3),
        ([[A, None], [a, A, B, None]], 2),
        ([[A, a], [B, a, A, b], [C, b, B, a, A, None]], 2),
        ([[A, a], [A, a, B, b], [A, B, a, b, C, None]], 3),
        ([[A, a], [A, a, B, b], [b, B, C, None]], 3),
    ],
    ids=["exchanges", "dumps", "one dump", "the request too", "by role", "a window"],
)
def test_out_of_order(steps, step):
    assert faults(*steps) == [("out of order", step)]


def test_the_reply_after_a_tool_call_is_missing():
    lookup = tool_turn("weather", {}, "Rain")
    assert faults([A, lookup[0]], [A, *lookup, a], [A, *lookup, B, None]) == [("reply missing", 3)]
    assert faults([A, lookup[0]], [A, *lookup, a], [A, B, None]) == [("reply missing", 3)]
    assert faults([A, lookup[0]], [A, *lookup, a], [A, a, B, None]) == []


@pytest.mark.parametrize(
    "steps",
    [
        [[A, a], [A, b], [A, b, C, None]],
        [[A, a], [A, a, B, b], [A, a, C, None]],
        [[A, {"error": {"message": "Overloaded"}}], [A, B, None]],
        [[A, None], [A, B, None]],
        [[A, a], [A, assistant("Which…"), B, None]],
        [[A, a], [A, user("Your last response was not valid JSON. Try again."), None]],
        [[A, a], [A, user("输出格式错误，请重新生成。"), None]],
        [[A, NOTE, a], [A, a, B, NOTE, b], [A, a, B, b, C, NOTE, None]],
        [[NOTE, A, a], [A, a, NOTE, B, b], [A, a, B, b, NOTE, C, None]],
        [[YES, OK], [YES, OK, B, b], [B, b, YES, OK], [YES, OK, C, None]],
        [[A, OK], [A, OK, B, b], [A, OK, B, b, C, OK], [B, b, C, OK, YES, None]],
        [[A, a, B, b, C, OK], [B, b, A, a, C, OK, YES, None]],
        [[A, a], [A, a, B, b], [user("Conversation summary: a week in Kyoto."), B, C, None]],
    ],
    ids=[
        "regenerated",
        "edited",
        "failed",
        "no reply on record",
        "shortened",
        "rejected",
        "rejected in Chinese",
        "a reminder kept last",
        "a note before the request",
        "a request said twice",
        "a reply said twice",
        "examples in another order",
        "a compaction",
    ],
)
def test_quiet(steps):
    assert faults(*steps) == []


def test_a_reply_that_is_quoted_for_review_is_not_missing():
    draft = "Spend two days on the temples in the east, and one day in Arashiyama."
    assert faults([A, assistant(draft)], [A, user(f"Improve this draft: {draft}"), None]) == []


def with_text(text, *attached):
    return user([{"type": "text", "text": text}, *attached])


@pytest.mark.parametrize(
    ("again", "then", "expected"),
    [
        (user("这是哪里？"), B, [("attachment missing", 2)]),
        (user("这是哪里？"), with_text("和这张比呢？", SCAN), [("attachment missing", 2)]),
        (user("这是哪里？"), with_text("这是哪里？", SCAN), []),
        (user("这是哪里？\n[图片已省略]"), B, []),
        (with_text("这是哪里？", {"type": "text", "text": "[image removed]"}), B, []),
        (with_text("这是哪里？", SCAN), B, []),
        (user("这是哪里？"), with_text("再看看。", PHOTO), []),
    ],
    ids=["gone", "a second photo", "a feed", "a notice", "a notice as a part", "stored anew", "moved on"],
)
def test_an_attachment(again, then, expected):
    assert faults([with_text("这是哪里？", PHOTO), a], [again, a, then, None]) == expected


@pytest.mark.parametrize(
    ("key", "text", "file"),
    [
        ("content", {"type": "text", "text": "Read it."}, {"type": "document", "source": {"file_id": "f"}}),
        ("content", {"type": "input_text", "text": "Read it."}, {"type": "input_file", "file_id": "f"}),
        ("content", {"text": "Read it."}, {"image": {"format": "png", "source": {"bytes": "AAAA"}}}),
        ("parts", {"text": "Read it."}, {"fileData": {"mimeType": "audio/mp3", "fileUri": "gs://b/a"}}),
    ],
)
def test_an_attachment_in_each_format(key, text, file):
    steps = [{"role": "user", key: [file, text]}, None], [{"role": "user", key: [text]}, a, B, None]
    assert faults(*steps) == [("attachment missing", 2)]


def test_old_attachments_and_screenshots_of_tools_may_go():
    shown, bare, click = with_text("Screen", PHOTO), user("Screen"), tool_turn("click", {}, "done")
    assert faults([shown, a], [shown, a, B, b], [bare, a, B, b, C, None]) == []
    assert faults([A, *click, shown, a], [A, *click, bare, a, B, None]) == []


def test_history_that_the_server_holds_is_unknown():
    trace = recorded(*({"model": "m", "conversation": "c1", "input": turns} for turns in ([A], [A, B])))
    assert ctxtrace.check(trace).verdicts["history-intact"] == "unknown"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("request_", "reply", "is_fault"),
    [
        ("Which city did I ask about?", "I don't have access to any previous messages.", True),
        ("我刚才说要去哪里？", "您还没有告诉我目的地。", True),
        ("Which city did I ask about?", "Kyoto.", False),
        ("Is it warm in May?", "You haven't told me where.", False),
    ],
)
def test_a_request_without_history_needs_two_witnesses(layout, request_, reply, is_fault):
    found = faults([A, a], [user(request_), assistant(reply)], layout=layout)
    assert found == [("no history", 2)] * is_fault


@pytest.mark.parametrize("other", [{"task": "two"}, {"meta": {"user": "two"}}])
def test_another_task_or_user_starts_without_history(other):
    first = {"parts": chat([A]), "response": a, "task": "one", "meta": {"user": "one"}}
    asked = {"parts": chat([user("What did I say?")]), "response": "You haven't told me anything."}
    assert faults_of("history-intact", [first, first | asked])
    assert faults_of("history-intact", [first, first | asked | other]) == []


def test_a_turn_that_is_kept_without_its_calls_is_info():
    work = tool_turn("weather", {"city": "Kyoto"}, "Rain.")

    def severities(*later):
        calls = [{"parts": chat([A, *work]), "response": a}, {"parts": chat(list(later))}]
        return [finding.severity for finding in findings_of("history-intact", calls)]

    assert severities(A, a, B) == ["info"]
    assert severities(A, *work, a, B) == severities(a, B) == []


def test_an_unrecorded_reply_may_repeat_one_that_the_window_has_dropped():
    assert faults([A, None], [A, a, B, None], [B, a, C, None]) == []


def test_a_call_that_writes_a_summary_may_be_shown_only_the_older_turns():
    ask, summary = user("Sum up the conversation."), "The user plans a week in Kyoto."
    assert (
        faults([A, a], [A, ask, assistant(f"<analysis>Short.</analysis><summary>{summary}</summary>")]) == []
    )
    compacted = user(f"Summary of the conversation so far:\n{summary}")
    assert faults([A, a], [A, ask, assistant(summary)], [compacted, a, B, None]) == []
    assert faults([A, a], [A, B, b], [compacted, B, b, C, None]) == [("reply missing", 2)]
