import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace

ASK = user("Find the ferry timetable.")


def loops(*contexts):
    findings = ctxtrace.check(recorded(*contexts)).findings
    return [found for found in findings if found.rule == "tool-loop"]


def growing(turns):
    return [[ASK, *(message for turn in turns[:end] for message in turn)] for end in range(len(turns) + 1)]


def spans(*turns):
    return [(found.step, found.last_step) for found in loops(*growing(turns))]


def fetch(result="No such page.", **arguments):
    return tool_turn("fetch", arguments, result)


def test_a_loop_is_found_at_its_third_result_and_reported_once():
    assert spans(*(fetch() for _ in range(5)), fetch(page=2)) == [(4, 6)]


@pytest.mark.parametrize(("length", "expected"), [(2, [(6, 7)]), (4, [(10, 13)]), (5, [])])
def test_cycles(length, expected):
    assert spans(*(fetch(page=n % length) for n in range(3 * length))) == expected


@pytest.mark.parametrize(
    "result",
    [
        '{"rows": [], "request_id": "r-#"}',
        "Nothing found at 2026-03-01T10:00:0#Z",
        "1 failed in 0.4#s",
        "未找到，耗时 1#ms",
        "Gone (ref 9f2c11ab0#)",
        "Error running command: no such file",
    ],
)
def test_ids_and_times_are_set_aside(result):
    assert spans(*(fetch(result.replace("#", str(n)), request_id=n) for n in range(3))) == [(4, 4)]


@pytest.mark.parametrize(
    "result",
    [
        "#0% done",
        '{"status": "running"}',
        "Process running with session ID 7",
        "The export is still in progress.",
        "任务处理中，请稍后再查",
        "[Old tool result content cleared]",
        "[fetch] order 7 (12 lines output)",
    ],
)
def test_progress_and_waiting_are_no_loop(result):
    assert spans(*(fetch(result.replace("#", str(n))) for n in range(4))) == []


def test_ids_in_arguments_say_what_is_asked_for():
    assert spans(*(fetch(order=f"0b9e3c1a-7f00-4c11-9d3e-00000000000{n}") for n in range(4))) == []


def test_a_user_turn_or_an_edit_breaks_it():
    assert spans(*([*fetch(), user("Try again.")] for _ in range(4))) == []
    assert spans(*(fetch() + tool_turn("edit", {"line": n}, "Saved.") for n in range(4))) == []


def test_screenshots_that_differ_are_progress():
    def shot(n):
        return tool_turn("scroll", {}, [{"type": "image_url", "image_url": {"url": f"shot{n}.png"}}])

    assert spans(*map(shot, range(3))) == []
    assert spans(*map(shot, [0, 0, 0])) == [(4, 4)]


def test_a_window_too_short_to_show_the_loop():
    turns = [fetch() for _ in range(4)]
    assert [found.step for found in loops(*([ASK, *turns[n], *turns[n + 1]] for n in range(3)))] == [2]


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ("Thought: Try #.\nAction: search\nAction Input: @", "Observation: nothing"),
        ("Thought #: Hm.\nAction #: Search[@]", "Observation #: nothing"),
        ("思考：第#次。\n行动：搜索\n行动输入：@", "观察：没有结果"),
        ("Try #.\n```bash\ngrep @ .\n```", "<returncode>1</returncode>"),
        (
            'Try #.\n<tool_call>{"name": "a", "arguments": "@"}</tool_call>',
            "<tool_response>no</tool_response>",
        ),
    ],
)
def test_calls_made_in_words(call, result):
    def turn(n, query):
        return [assistant(call.replace("#", n).replace("@", query)), user(result.replace("#", n))]

    assert spans(*(turn(n, "ferry") for n in "123")) == [(4, 4)]
    assert spans(*(turn(n, f"ferry{n}") for n in "123")) == []


def test_a_scratchpad_in_one_prompt():
    turn = " Look.\nAction: search\nAction Input: ferry\nObservation: nothing\nThought:"
    (found,) = loops(
        *([system("Be brief."), user("Question: When?\nThought:" + turn * n)] for n in (1, 2, 3))
    )
    assert (found.step, found.message) == (3, "The same search call got the same result 3 times.")


@pytest.mark.parametrize(
    ("arguments", "result", "verdict"),
    [
        ({}, "[REDACTED]", "unknown"),
        ({}, "<output hidden>", "unknown"),
        ({}, "【已脱敏】", "unknown"),
        ({}, "[tool output]", "unknown"),
        ({"command": "***"}, "ok", "unknown"),
        ({"command": "ls"}, "No hidden files found", "warn"),
        ({"token": "[redacted]", "id": 7}, "No such order.", "warn"),
    ],
)
def test_calls_that_were_blanked_only_look_alike(arguments, result, verdict):
    turns = [turn for _ in range(3) for turn in tool_turn("run", arguments, result)]
    assert ctxtrace.check(recorded([user("Find it."), *turns])).verdicts["tool-loop"] == verdict


def test_waiting_is_seen_in_output_that_is_wrapped_in_json():
    assert spans(*(fetch(r'{"text": "Job 4\nProcess running\nOutput:\n"}') for _ in range(4))) == []


def test_looking_again_after_each_sleep_is_polling():
    rounds = ((tool_turn("sh", {"command": "sleep 60"}, "Awake."), fetch("3 tasks left.")) for _ in range(4))
    assert spans(*(turn for pair in rounds for turn in pair)) == []


@pytest.mark.parametrize(
    ("result", "times", "severity"),
    [
        ("Nine.", 3, "info"),
        ("Nine.", 4, "info"),
        ("Nine.", 5, "warning"),
        ("Error: no such page", 3, "info"),
        ("Error: no such page", 4, "warning"),
        ("Error: no such option, timeout", 4, "warning"),
        ("Tool call timed out.", 3, "info"),
        ("错误：请求超时", 4, "info"),
        ("Tool call timed out.", 5, "warning"),
    ],
)
def test_a_short_loop_of_sound_calls_that_ends_by_itself_is_info(result, times, severity):
    (found,) = loops(*growing([*(fetch(result) for _ in range(times)), fetch("Found it.", page=2)]))
    assert found.severity == severity


def test_a_timer_that_wakes_the_agent_starts_a_new_turn():
    tick = user("<system-reminder>It is time to look again.</system-reminder>")
    assert spans(*([*fetch(), assistant("Nothing new."), tick] for _ in range(4))) == []


def test_three_failures_are_a_warning_if_the_next_way_fails_too():
    (found,) = loops(*growing([*(fetch("Error: down") for _ in range(3)), fetch("Error: down", page=2)]))
    assert found.severity == "warning"
