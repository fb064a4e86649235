import json

import pytest
from support import assistant, recorded, system, tool_turn, user

from ctxtrace import check, load
from ctxtrace.checks import check_together
from ctxtrace.checks.rule import CheckConfig
from ctxtrace.checks.rules.goal_visible import DEPTH

RULE = "goal-visible"
ROLE = system("You look after a firm's servers.")
GOAL = "Work out why the nightly backup fails on the billing host."
NEXT = "Now rotate the expired certificates of the mail gateway."
LOOK = tool_turn("shell", {"run": "df"}, "81% used")
LOOK_AGAIN = tool_turn("shell", {"run": "uptime"}, "up 12 days")


def outcome(trace):
    health = check(trace)
    found = [(each.severity, each.step, each.last_step) for each in health.findings if each.rule == RULE]
    return health.verdicts[RULE], found


def message(trace):
    (only,) = [each.message for each in check(trace).findings if each.rule == RULE]
    return only


def replaced_by(*turns, goal_said=GOAL, **options):
    """The request gives way to these turns at step 3."""
    opening = [ROLE, user(goal_said)]
    return recorded(
        opening, [*opening, *LOOK], [ROLE, *turns, *LOOK], [ROLE, *turns, *LOOK, *LOOK_AGAIN], **options
    )


def summary(text):
    return user(f"Summary of the conversation so far:\n{text}")


def padding(name):
    return tool_turn("read", {"file": name}, " ".join(f"{name} {row}" for row in range(1200)))


@pytest.mark.parametrize(
    ("goal", "verdict", "severity"), [(None, "warn", "warning"), (GOAL, "fail", "error")]
)
def test_a_summary_that_leaves_the_goal_out(goal, verdict, severity):
    trace = replaced_by(summary("The disk was checked."), goal=goal)
    assert outcome(trace) == (verdict, [(severity, 3, 4)])
    assert "the compaction at step 3" in message(trace)


@pytest.mark.parametrize(
    ("said", "restated"),
    [
        (GOAL, "We are diagnosing failed backups on the billing machine."),
        (
            "幫我查一下帳單主機的夜間備份為什麼失敗。",
            "用户要排查账单主机夜间备份失败的原因，目前已经看过磁盘。",
        ),
    ],
)
def test_a_restated_goal_passes(said, restated):
    assert outcome(replaced_by(summary(restated), goal_said=said, goal=said)) == ("pass", [])


@pytest.mark.parametrize(
    "left",
    [[], [user("Go on.")], [user("继续")], [user("<system-reminder>Use the task list.</system-reminder>")]],
)
def test_losing_every_request_is_an_error(left):
    assert outcome(replaced_by(*left)) == ("fail", [("error", 3, 4)])


def test_a_declared_goal_that_was_never_sent():
    trace = recorded([ROLE, user(NEXT)], goal=GOAL)
    assert message(trace) == "The declared goal is not in the context."


def test_a_dropped_part_is_named():
    trace = recorded({"system": "Be brief.", "query": NEXT}, goal=GOAL, dropped={"history": [user(GOAL)]})
    assert "dropped part 'history'" in message(trace)


@pytest.mark.parametrize(
    ("stand_in", "expected"),
    [
        ([], ("warn", [("warning", 2, 2)])),
        ([summary("Rotating the mail gateway's certificates.")], ("pass", [])),
    ],
)
def test_an_older_request_stands_last_unless_a_summary_holds_the_newer(stand_in, expected):
    done = [ROLE, user(GOAL), assistant("The disk was full.")]
    assert outcome(recorded([*done, user(NEXT), *LOOK], [*done, *stand_in, *LOOK, *LOOK_AGAIN])) == expected


def test_a_summary_that_keeps_only_the_first_of_two_requests():
    both = [ROLE, user(GOAL), assistant("The disk was full."), user(NEXT), *LOOK]
    trace = recorded(both, [ROLE, summary(GOAL), *LOOK, *LOOK_AGAIN])
    assert message(trace).startswith("The latest request was lost")


def test_an_answer_to_a_question_need_not_be_restated():
    asked = [ROLE, user(GOAL), assistant("Since when?"), user("Since the kernel upgrade last week."), *LOOK]
    assert outcome(recorded(asked, [ROLE, summary(GOAL), *LOOK, *LOOK_AGAIN])) == ("pass", [])


def test_a_greeting_is_not_the_opening_request():
    rest = [user(GOAL), *LOOK]
    trace = recorded([ROLE, user("Hello there!"), assistant("Hello."), *rest], [ROLE, *rest, *LOOK_AGAIN])
    assert outcome(trace) == ("pass", [])


def test_each_question_of_a_stateless_lane_stands_alone():
    assert outcome(recorded([ROLE, user(GOAL)], [ROLE, user(NEXT)])) == ("pass", [])


@pytest.mark.parametrize(
    ("goal", "last", "expected"),
    [
        (GOAL, [], ("warn", [("warning", 1, 1)])),
        (None, [], ("pass", [("info", 1, 1)])),
        (GOAL, [user("Remember: why does the billing host's backup fail?")], ("pass", [])),
    ],
)
def test_a_goal_is_buried_unless_it_is_repeated_near_an_end(goal, last, expected):
    context = [ROLE, user("Hi"), *padding("north"), user(GOAL), *padding("south"), *last]
    assert outcome(recorded(context, goal=goal)) == expected


def test_history_that_the_server_holds_is_unknown():
    request = {"input": [user(NEXT)], "previous_response_id": "resp_unrecorded"}
    assert outcome(recorded(request)) == ("unknown", [])


def test_without_any_request_the_rule_does_not_apply():
    assert outcome(recorded([ROLE, *LOOK])) == ("skip", [])


def test_the_depth_of_a_burial_can_be_set():
    trace = recorded([ROLE, user("Hi"), *padding("north"), user(GOAL), *padding("south")], goal=GOAL)
    (health,) = check_together([trace], CheckConfig(thresholds={DEPTH: 9000}))
    assert health.verdicts[RULE] == "pass"


def test_a_goal_reworded_in_the_system_prompt_is_not_buried():
    prompt = system("Your job is to find why nightly backups fail on the billing host.")
    context = [prompt, user("Hi"), *padding("north"), user(GOAL), *padding("south")]
    assert outcome(recorded(context, goal=GOAL)) == ("pass", [])


def test_a_goal_that_is_lost_twice_is_two_findings():
    cut = [ROLE, summary("The disk was checked."), *LOOK]
    again = [ROLE, summary("The uptime was read."), *LOOK_AGAIN]
    trace = recorded([ROLE, user(GOAL), *LOOK], cut, [*cut, user(GOAL), *LOOK_AGAIN], again, goal=GOAL)
    assert outcome(trace)[1] == [("error", 2, 2), ("error", 4, 4)]


@pytest.mark.parametrize(("declared", "severity"), [(False, "warning"), (True, "error")])
def test_a_prompt_on_the_same_subject_does_not_restate_the_request(declared, severity):
    prompt = system("You look after a firm's servers. Nightly backups run on every host.")
    later = [prompt, summary("The disk was checked."), *LOOK]
    trace = recorded([prompt, user(GOAL), *LOOK], later, goal=GOAL if declared else None)
    assert outcome(trace)[1] == [(severity, 2, 2)]


def windowed(talk):
    """A chat of these turns, separated by bars, whose application keeps one earlier exchange."""
    turns = [(assistant if at % 2 else user)(text.strip()) for at, text in enumerate(talk.split("|"))]
    return recorded(*([ROLE, *turns[max(0, at - 2) : at + 1]] for at in range(0, len(turns), 2)))


@pytest.mark.parametrize(
    "talk",
    [
        "What is our uptime target? | Three nines. | Who is on call? | Mina. | And next week?",
        "Reboot the mail host. | Done. Anything else? | Thanks! | Any time. | ok",
        "Order a rack. | How tall? | 42 units. | Ordered. | Is the cafe open? | Until five. | Nice.",
        "I spent Sunday sailing. | Lovely! Where? | On the lake. | Nice! Any wind? | Plenty.",
        "机房温度是多少？ | 二十二度。 | 今天谁值班？ | 小林。 | 他的电话呢？",
        "帮我重启邮件服务器 | 已经重启好了，还有其他需要吗？ | 我下午要开会 | 好的。 | 谢谢",
    ],
)
def test_an_answered_request_may_leave(talk):
    assert outcome(windowed(talk)) == ("pass", [])


@pytest.mark.parametrize(
    "talk",
    [
        "Write a sonnet. | Understood. | OK. | Here is a first pass. | Go on.",
        "帮我规划京都的行程 | 明白了。 | 好的。 | 这是初步的结果。 | 继续。",
        "Order a rack. | How tall? | 42 units. | Which colour? | Black.",
        "My badge won't open the door. | Sorry! Which floor? | The third. | Since when? | Monday.",
        "Who is on call? | Mina. | Audit our firewall. | I'll start now. | Also cover IPv6. | OK. | Go on.",
    ],
)
def test_a_request_that_later_turns_depend_on_must_stay(talk):
    verdict, found = outcome(windowed(talk))
    assert (verdict, len(found)) == ("warn", 1)


@pytest.mark.parametrize(
    "note",
    [
        "<task-notification>The linter run has ended.</task-notification>\nRead its report at /tmp/lint.txt",
        "Stop hook feedback:\nCommit the staged files before stopping.",
        "[系统通知] 请查看后台构建的日志",
    ],
)
@pytest.mark.parametrize(("kept", "verdict"), [(GOAL, "pass"), ("The disk was checked.", "warn")])
def test_a_notification_does_not_take_the_place_of_the_request(note, kept, verdict):
    before = [ROLE, user(GOAL), *LOOK, user(note), *LOOK_AGAIN]
    assert outcome(recorded(before, [ROLE, summary(kept), *LOOK_AGAIN]))[0] == verdict


def test_a_request_that_was_done_before_a_notification_may_leave():
    before = [ROLE, user(GOAL), assistant("Fixed."), user("[System notice] The build ended."), *LOOK]
    assert outcome(recorded(before, [ROLE, summary("The build is green."), *LOOK])) == ("pass", [])


def test_no_request_left_is_only_a_warning_if_a_reply_restates_it():
    plan = assistant("I will work out why the nightly backup fails on the billing host.")
    trace = recorded([ROLE, user(GOAL), plan, *LOOK], [ROLE, plan, *LOOK, *LOOK_AGAIN])
    assert outcome(trace) == ("warn", [("warning", 2, 2)])


def test_single_calls_lose_nothing_when_an_input_is_one_word():
    assert outcome(recorded([ROLE, user("The soup was cold.")], [ROLE, user("Great!")])) == ("pass", [])


@pytest.mark.parametrize(("logged", "billed"), [(LOOK[1:], 0), (LOOK, 700)])
def test_a_span_that_holds_only_its_newest_messages_is_unknown(tmp_path, logged, billed):
    def span(number, messages, tokens):
        when = f"2026-01-01T10:00:0{number}Z"
        fields = {
            "id": str(number),
            "traceId": "t",
            "type": "GENERATION",
            "startTime": when,
            "model": "gpt-4o",
        }
        return fields | {"input": [ROLE, *messages], "output": LOOK[0], "usage": {"input": tokens}}

    path = tmp_path / "spans.json"
    path.write_text(json.dumps([span(1, [user(GOAL)], 35), span(2, logged, billed)]))
    assert outcome(load(path)) == ("unknown", [])


@pytest.mark.parametrize(("lines", "severity"), [(3, "warning"), (150, "info")])
def test_a_long_summary_may_carry_an_undeclared_request_in_its_own_words(lines, severity):
    work = tool_turn("look", {}, "Nothing yet.")
    notes = "## Summary of the conversation\n" + "Shelf nine was counted and found in order. " * lines
    contexts = [user("Migrate the billing database to the new cluster."), *work], [user(notes), *work]
    findings = check(recorded(*contexts)).findings
    assert [found.severity for found in findings if found.rule == "goal-visible"] == [severity]
