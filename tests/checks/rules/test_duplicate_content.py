import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.model import Origin

PROMPT = "You are the booking desk of a ferry line. Quote fares in euros, and confirm the date first."
HEADED = f"# Role\n{PROMPT}\n\n# Tone\nBe warm and brief.\n"
ASKED, ANSWER = user("When does the last ferry to Hydra leave?"), assistant("At ten past nine, from gate 8.")
NEXT = user("Can I bring a bicycle?")
TEXT = (
    "Tickets may be changed until two hours before departure at any port office. A fee of five euros applies to "
    "each passenger. Vehicles need a new booking, since deck space is sold apart. Refunds take ten working days."
)
CHINESE = "船票可在开航前两小时到任一港口售票处改签，每位旅客收取五元手续费。车辆需要重新预订，退款在十个工作日内到账。"


def found(*contexts):
    findings = ctxtrace.check(recorded(*contexts, agent="one")).findings
    return [(own.severity, own.step, own.last_step) for own in findings if own.rule == "duplicate-content"]


def retrieved(*passages):
    return {"system": PROMPT, "docs": list(passages), "query": "Can I change my ticket?"}


def looked_up(call_id):
    return [ASKED, *tool_turn("timetable", {"port": "Hydra"}, "21:10", call_id)]


@pytest.mark.parametrize(
    "context",
    [
        [system("Be helpful."), system("Be helpful."), ASKED],
        [system(HEADED), system(HEADED), ASKED],
        [system(f"{PROMPT}\n\n{PROMPT}"), ASKED],
        {"system": PROMPT, "messages": [user(f"{PROMPT}\n\nWhen is the last ferry?")]},
        [ASKED, ANSWER, ASKED, ANSWER, NEXT],
        [ASKED, ASKED, ANSWER, ANSWER, NEXT],
        [*looked_up("call_a"), *looked_up("call_a")],
        [user("去普陀山的末班船几点开？"), assistant("晚上九点十分，在八号口。")] * 2 + [user("能带车吗？")],
        retrieved(TEXT, TEXT),
        retrieved(TEXT, "Dogs travel free.", TEXT[30:].replace("five", "six")),
        retrieved(CHINESE, "第三条：" + CHINESE[:-8]),
        [system(f"{PROMPT}\n\n## Retrieved documents\n[1] {TEXT}\n[2] {TEXT[:150]}"), ASKED],
    ],
)
def test_one_warning(context):
    assert found(context, context) == [("warning", 1, 2)]


@pytest.mark.parametrize(
    "context",
    [
        [system(PROMPT), ASKED, system("Be brief."), ANSWER, system("Be brief."), NEXT],
        [system(PROMPT), ASKED, *tool_turn("read", {"path": "prompt.md"}, PROMPT)],
        [ASKED, ANSWER, ASKED, assistant("As I said, at ten past nine."), NEXT],
        [ASKED, ANSWER, *[user("go on"), assistant("I am still checking the timetable for that day.")] * 2],
        [*looked_up("call_a"), *looked_up("call_b")],
        retrieved(TEXT[:130], TEXT[90:]),
        retrieved(CHINESE[:35], CHINESE[25:]),
        retrieved("No results.", "No results."),
    ],
)
def test_quiet(context):
    assert found(context) == []


def test_a_question_that_was_really_asked_again():
    turns = [ASKED, ANSWER, ASKED, ANSWER, NEXT]
    assert found(turns[:1], turns[:3], turns) == []
    assert found(turns[:1], turns) == [("warning", 2, 2)]


def test_passages_are_compared_within_a_step():
    steps = [(TEXT,), (TEXT[9:],), (TEXT[9:], TEXT), (TEXT, CHINESE)]
    assert found(*(retrieved(*passages) for passages in steps)) == [("warning", 3, 3)]


@pytest.mark.parametrize(("result", "findings"), [(TEXT * 6, [("info", 1, 1)]), ("ok", [])])
def test_a_repeated_result_is_info(result, findings):
    assert found([ASKED, *tool_turn("terms", {}, result), *tool_turn("terms", {}, result)]) == findings


@pytest.mark.parametrize("more", ["", " Ask at the desk."])
def test_a_passage_that_a_later_turn_retrieves_again_is_info(more):
    passage = "Parcels wait at the depot for seven days, and then go back to the sender at no extra charge."
    first = user(f"<documents>\n{passage}\n</documents>\nHow long do they wait?")
    second = user(f"<documents>\n{passage}{more}\n</documents>\nWho pays?")
    health = ctxtrace.check(recorded([first, assistant("Seven days."), second]))
    assert [found.severity for found in health.findings if found.rule == "duplicate-content"] == ["info"]


@pytest.mark.parametrize(("second", "severity"), [(TEXT[30:], "info"), (TEXT, "warning")])
def test_a_small_overlap_in_a_large_context_is_info_but_an_exact_copy_is_not(second, severity):
    assert found(retrieved(TEXT, second, " ".join(map(str, range(2000))))) == [(severity, 1, 1)]


@pytest.mark.parametrize(("exact", "verdict"), [(True, "warn"), (False, "pass")])
def test_a_rebuilt_log_may_have_noted_an_exchange_twice(exact, verdict):
    trace = recorded([ASKED, ANSWER, ASKED, ANSWER, NEXT])
    trace.run.origin = Origin("pi", exact)
    assert ctxtrace.check(trace).verdicts["duplicate-content"] == verdict


@pytest.mark.parametrize(("exact", "verdict"), [(True, "warn"), (False, "pass")])
def test_a_task_that_a_rebuilt_log_starts_again_is_no_system_prompt(exact, verdict):
    task = user(f"{PROMPT}\n\n## 任务目标\n列出去普陀山的船。\n\n## 注意事项\n简短。")
    trace = recorded([task, *tool_turn("timetable", {}, "21:10"), task])
    trace.run.origin = Origin("pi", exact)
    assert ctxtrace.check(trace).verdicts["duplicate-content"] == verdict
