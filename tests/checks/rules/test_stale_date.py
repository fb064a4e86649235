import pytest
from formats import prompts
from support import assistant, recorded, system, tool_turn, user

from ctxtrace.checks import check_together
from ctxtrace.model import Origin, Outcome

NINTH = 1773057600  # noon on 9 March 2026
REPLY = {"choices": [{"message": assistant("Yes.")}], "created": NINTH}
STALE = system("Today's date is 2026-03-02.")
ASK = user("Are you open today?")


def health(context, **options):
    return check_together([recorded(context, **options)], rules=["stale-date"])[0]


@pytest.mark.parametrize(
    "line",
    [
        "Today is Monday, March @, 2026.",
        "Be kind. Current date and time (UTC): 2026-03-0@T09:00:00Z",
        "The current date is the @th of March 2026.",
        "<current_date>2026/3/@</current_date>",
        "## Current date\n0@/03/2026",
        "## Context\n- **Today's date:** @ Mar 2026",
        "Now: Mon Mar  @ 09:15:00 UTC 2026",
        "When you answer, know that the current time is 10:42 AM on March @, 2026.",
        "今天是2026年3月@日，星期一。",
        "当前时间为：2026-03-0@ 下午3:00",
    ],
)
def test_labels_and_spellings(line):
    stale, right = (health([system(line.replace("@", day)), ASK], response=REPLY) for day in "49")
    assert "about 5 days behind" in stale.findings[0].message
    assert right.verdicts["stale-date"] == "pass"


@pytest.mark.parametrize(
    "context",
    [
        *prompts(STALE["content"], "Hello"),
        {"system": "Be kind.", "current_date": "2026-03-02", "query": "Hello"},
        [user("Current date: 2026-03-02\nAre you open?")],
        [
            system("Be kind."),
            user("<system-reminder>\nToday's date is 2026-03-02.\n</system-reminder>\nHello"),
        ],
    ],
)
def test_every_format(context):
    assert health(context, response=REPLY).verdicts["stale-date"] == "warn"


@pytest.mark.parametrize(
    "prompt",
    [
        "Conversation started: 2026-03-02. Knowledge cutoff: 2024-06-01.",
        "The current billing date is 2026-03-02, and the deadline is now 2026-03-02.",
        "Work dates out. For example, if today is 2026-03-02, tomorrow is the 3rd.",
        "例如今天是2026年3月2日，明天就是3日。",
        "<example>\nCurrent date: 2026-03-02\n</example>",
        "## Examples\nCurrent date: 2026-03-02",
        "<documents>\nToday is 2 March 2026, and the shop has opened.\n</documents>",
        "Today's date: 2026-03-10",
        "Today's date: 2026-02-31",
    ],
)
def test_quiet(prompt):
    assert health([system(prompt), ASK], response=REPLY).findings == []


@pytest.mark.parametrize("role", [system, user, lambda text: tool_turn("get", {}, f"Done. {text}")[1]])
def test_a_later_message_puts_it_right(role):
    context = [STALE, ASK, assistant("Yes."), role("Today's date is now 9 March 2026."), ASK]
    assert health(context, response=REPLY).findings == []


@pytest.mark.parametrize(
    ("tool", "arguments", "result", "verdict"),
    [
        ("getCurrentTime", {"zone": "UTC+8"}, '{"now": "2026-03-09T20:00:00+08:00"}', "warn"),
        ("bash", {"command": "date"}, "Mon Mar  9 12:00:00 UTC 2026", "warn"),
        ("get_time", {}, "2026-03-02 23:00", "pass"),
        ("get_date", {"days_ahead": 7}, "2026-03-09", "unknown"),
        ("get_delivery_date", {}, "2026-03-09", "unknown"),
        ("bash", {"command": "date -d 'next week'"}, "Mon Mar  9 12:00:00 UTC 2026", "unknown"),
    ],
)
def test_a_clock_tool(tool, arguments, result, verdict):
    assert health([STALE, ASK, *tool_turn(tool, arguments, result)]).verdicts["stale-date"] == verdict


def test_an_old_reading_of_the_clock_does_not_contradict_a_newer_date():
    turns = [ASK, *tool_turn("get_time", {}, "2026-02-01 10:00"), assistant("Yes."), user("And now?")]
    assert health([STALE, *turns]).findings == []


def test_the_time_of_a_call_counts_only_if_a_wrapper_saw_it():
    trace = recorded([STALE, ASK])
    trace.steps[0].call.time = NINTH
    assert check_together([trace], rules=["stale-date"])[0].verdicts["stale-date"] == "unknown"
    trace.steps[0].call.outcome = Outcome(ms=80)
    (found,) = check_together([trace], rules=["stale-date"])[0].findings
    assert found.evidence == '"Today\'s date is 2026-03-02", but the time of the call says 2026-03-09 12:00'


@pytest.mark.parametrize(("format", "severity"), [("har", "warning"), ("vcrpy", "info")])
def test_a_cassette_fixes_its_date_on_purpose(format, severity):
    trace = recorded([STALE, ASK], response=REPLY)
    trace.run.origin = Origin(format)
    assert [found.severity for found in check_together([trace], rules=["stale-date"])[0].findings] == [
        severity
    ]
