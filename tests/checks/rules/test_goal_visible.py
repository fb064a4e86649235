import pytest
from support import assistant, recorded, system, tool_turn, user

from ctxtrace import check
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
