import pytest
from chats import LAYOUTS, PROMPT, alternating, chat, faults_of, findings_of
from support import assistant, recorded, system, tool_turn, user

import ctxtrace

A, a, B, b, C = alternating(
    "The importer fails with error 429 when it loads the sales summary. 导入销售数据时报错。",
    "The partner's API has a rate limit. I added retries to the importer. 已给导入程序加了重试。",
    "Good. Does it log them?",
    "Yes, each retry is logged.",
    "What is left to do?",
)
FAILED = [("failed summary", 3)]


def faults(*contexts):
    return faults_of("compaction", [{"parts": parts} for parts in contexts])


def after_compaction(*turns, layout=chat):
    return faults(layout([A]), layout([A, a, B]), layout(list(turns)))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "None",
        "(no summary available)",
        "Previous conversation was too long to summarize.",
        "Error generating summary: Request timed out.",
        "openai.RateLimitError: You exceeded your current quota. Please check your plan.",
        'API Error: 529 {"type":"error","error":{"type":"overloaded_error"}}',
        "Error: 'NoneType' object has no attribute 'content'",
        "Request timed out.",
        "I'm sorry, but I can't help with that.",
        "Since there is no conversation provided, I cannot create a summary.",
        "摘要生成失败：请求超时",
        "对话过长，无法总结。",
        "服务器繁忙，请稍后再试。",
        "抱歉，我无法提供这方面的帮助。",
        "暂无摘要",
    ],
)
def test_a_failed_summary(text):
    assert after_compaction(user(f"Summary of the conversation so far:\n{text}"), B, b, C) == FAILED


@pytest.mark.parametrize(
    "text",
    [
        "Error 429 hit the importer. Retries were added.",
        "Error: the importer hit the partner's rate limit. Retries are added and logged.",
        "The sales summary failed to load in the importer.",
        "The user asked about a timeout.",
        "Rate limit on the partner's API; importer retries added.",
        "None of the retries is tested.",
        "导入销售数据时出错，已加重试。",
        "错误：导入销售数据超时。已给导入程序加了重试。",
    ],
)
def test_a_real_summary_may_mention_an_error(text):
    assert after_compaction(user(f"Summary of the conversation so far:\n{text}"), B, b, C) == []


@pytest.mark.parametrize(
    "message",
    [
        user("<summary>\n</summary>"),
        user("【对话摘要】\n"),
        assistant("[Conversation summary]: Error code: 500"),
        system("## Conversation summary\n\n[Summary unavailable]"),
        system("摘要生成失败：请求超时"),
        user("Error: 503 Service Unavailable"),
        user(
            "This session is being continued from a previous conversation. It is summarized below:\n"
            "API Error: Connection error.\nPlease continue from where we left off."
        ),
    ],
)
@pytest.mark.parametrize("kept", [[C], [B, b, C]], ids=["all went", "some stayed"])
def test_under_any_heading_or_none(message, kept):
    assert after_compaction(message, *kept) == FAILED


@pytest.mark.parametrize("layout", LAYOUTS[:-1])
def test_each_layout_with_the_goal_pinned(layout):
    assert after_compaction(A, user("对话摘要：\n总结失败，请稍后重试。"), C, layout=layout) == FAILED


@pytest.mark.parametrize(("summary", "expected"), [("", FAILED), ("Retries were added.", [])])
def test_a_place_for_the_summary_counts_once_history_has_left(summary, expected):
    steps = [("", [A]), ("", [A, a, B]), (summary, [B, b, C])]
    assert (
        faults(*({"system": PROMPT, "summary": text, "history": turns} for text, turns in steps)) == expected
    )
    assert (
        faults(*([system(f"{PROMPT}\n<chat_summary>{text}</chat_summary>"), *turns] for text, turns in steps))
        == expected
    )


def test_an_edited_turn_is_no_history_leaving():
    prompt = system(f"{PROMPT}\n\n## Conversation summary\n(none yet)")
    assert faults([prompt, A], [prompt, A, a, B], [prompt, A, a, B, b, C], [prompt, A, a, user("Why?")]) == []


def test_a_summary_may_follow_its_heading_in_the_next_message():
    assert after_compaction(user("Summary of the conversation so far:"), assistant(a["content"] * 2), C) == []


def test_a_user_may_paste_an_error_as_the_window_slides():
    assert after_compaction(B, b, user("RateLimitError: too many requests")) == []


def test_an_encrypted_summary_is_unknown():
    sealed = {"type": "compaction", "encrypted_content": "gAAAA"}
    trace = recorded(*({"model": "m", "input": turns} for turns in ([A, a, B], [sealed, C])))
    assert ctxtrace.check(trace).verdicts["compaction"] == "unknown"


GUIDE = system("Shelves are counted from left to right, and the top one comes first. " * 30)


def summary(n):
    return user(f"Conversation summary:\n已清点{n}个货架。")


def test_compacting_at_every_step_names_what_cannot_shrink():
    calls = [{"parts": [GUIDE, summary(n), *tool_turn("count", {"n": n}, "7")]} for n in range(6)]
    (found,) = findings_of("compaction", calls)
    assert (found.step, found.last_step, found.section) == (4, 6, "system")


def test_the_calls_that_write_the_summaries_do_not_break_the_row():
    calls = []
    for n in range(4):
        turns = [GUIDE, summary(n), *tool_turn("count", {"n": n}, "7")]
        reply = assistant(f"已清点{n + 1}个货架。")
        calls += [{"parts": turns}, {"parts": [*turns, user("Sum it up.")], "response": reply}]
    assert faults_of("compaction", calls) == [("frees nothing", 7)]


def test_a_rolling_summary_is_quiet():
    assert faults(*([GUIDE, summary(n), user(f"And shelf {n}?")] for n in range(6))) == []


def test_a_summariser_that_is_called_for_each_turn_is_quiet():
    prompts = [
        f"Progressively summarize the conversation.\n\nCurrent summary:\nShelves 1 to {n} are counted.\n\n"
        f"New lines of conversation:\nHuman: And shelf {n + 1}?\nAI: It holds seven.\n\nNew summary:"
        for n in range(2, 8)
    ]
    assert faults(*prompts) == []


def test_a_template_that_is_filled_afresh_compacts_nothing():
    role = (
        "You play a pupil who asks a tutor about fractions, and you never give away that you know more.\n\n"
    )
    notes = [f"The user asked about part {n}, and the assistant explained it with cakes. " for n in range(6)]
    task = "\n\n## Task\nWrite your next message."
    contexts = [[user(role + "## Summary\n" + "".join(notes[:end]) + task)] for end in range(1, 7)]
    assert faults(*contexts) == []
