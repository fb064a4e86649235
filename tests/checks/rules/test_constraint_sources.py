"""Where constraints come from, and which event is said to have lost them."""

import pytest
from support import assistant, recorded, replayed, system, tool_turn, user

from ctxtrace.checks import RULES, check_together
from ctxtrace.checks.rule import CheckConfig

RULE = "constraints-intact"
ROLE = "You handle bookings for a ferry line.\nAnswer as a friendly clerk would."
ASK = "Book a crossing to Tallinn for my family."
PETS = "Never accept pets on the night ferry."
ZH = "退款金额不得超过八百元。"


def health(trace, **setup):
    return check_together([trace], CheckConfig(frozenset(RULES) - {RULE}, **setup))[0]


def found(trace, **setup):
    return [(each.severity, each.step, each.last_step) for each in health(trace, **setup).findings]


def working(*additions):
    """One request and its tool calls, with each of these at the end of the system prompt in turn."""
    turns, contexts = [user(ASK)], []
    for page, addition in enumerate(additions):
        contexts.append([system(f"{ROLE}\n\n{addition}"), *turns])
        turns = turns + tool_turn("sailings", {"page": page}, f"Page {page}")
    return recorded(*contexts)


def stateless(*additions):
    ports = ("Tallinn", "Riga", "Visby", "Turku", "Gdansk")
    asked = zip(additions, ports, strict=False)
    return recorded(*({"system": f"{ROLE}\n{add}", "query": f"Book a cabin to {to}."} for add, to in asked))


@pytest.mark.parametrize("lane", [working, stateless])
def test_the_settings_declare_constraints_for_every_step(lane):
    trace = lane(PETS, PETS, "", "")
    assert found(trace, constraints=[PETS]) == [("error", 3, 4)]
    assert found(lane("", "", ""), constraints=[ZH]) == [("error", 1, 3)]


def test_the_settings_do_not_bind_a_side_call():
    main = [system(f"{ROLE} {PETS}"), user(ASK)]
    side = [system("Write a title of five words."), user("Ferry tickets")]
    trace = recorded(main, side, [*main, *tool_turn("sailings", {}, "None today.")])
    assert (len(trace.lanes), found(trace, constraints=[PETS])) == (2, [])


def test_a_log_without_its_system_prompt_cannot_fail_a_constraint_that_it_never_shows():
    trace = working("")
    trace.run.origin = type(trace.run.origin)(lacks=("system prompt",))
    assert health(trace, constraints=[PETS]).verdicts[RULE] == "unknown"


@pytest.mark.parametrize(
    ("lane", "additions", "expected"),
    [
        (working, ["", PETS, PETS, ""], [("warning", 4, 4)]),
        (working, ["", ZH, ZH, ZH.replace("八", "五")], [("warning", 4, 4)]),
        (stateless, [ZH, ZH, "", ""], [("warning", 3, 4)]),
        (working, ["", PETS, "", ""], []),
        (working, ["", *["Review mode is on. You must not issue tickets."] * 2, ""], []),
        (working, ["", PETS, PETS, "Cars must be parked on deck two."], []),
        (stateless, [PETS, "", ""], []),
        (stateless, [PETS, PETS, "", PETS], []),
    ],
)
def test_a_rule_that_had_settled_in_the_prompt_is_missed(lane, additions, expected):
    assert found(lane(*additions)) == expected


def test_the_first_of_many_reworded_rules_is_still_followed():
    def summarised(lockers):
        kept = " ".join(f"Locker {number} must not be opened." for number in lockers)
        return [system(ROLE), user(f"Summary of the conversation so far:\n{ASK} {kept}"), user("Go on.")]

    said = " ".join(f"Never open locker {number}." for number in range(100, 160))
    first = [system(ROLE), user(f"{ASK} {said}")]
    (only,) = health(recorded(first, summarised(range(100, 160)), summarised(range(101, 160)))).findings
    assert (only.step, only.evidence[:24]) == (3, '"Never open locker 100."')


def test_the_altered_and_the_persons_own_are_quoted_first():
    prompt = "Never quote fares in dollars. Never upsell cabins. Avoid slang."
    first = [system(f"{ROLE}\n{prompt}"), user(f"{ASK} {PETS} Spend at most 300 euros.")]
    second = [*first, assistant("Looking."), user("Go on.")]
    third = [system(ROLE), user(f"Summary of the conversation so far:\n{ASK} Spend at most 900 euros.")]
    (only,) = health(recorded(first, second, third)).findings
    assert only.message == "5 constraints were altered or lost in the compaction at step 3."
    assert only.evidence.splitlines()[1] == f'"{PETS}"'


def test_the_event_is_the_one_that_took_the_constraint():
    old, new = tool_turn("sailings", {}, "Two."), tool_turn("fares", {}, "90 euros.")
    asked = [user(ASK), assistant("When?"), user("Friday.")]

    def cause(before, after):
        (only,) = health(recorded(before, after, constraints=[PETS])).findings
        return only.message.removeprefix("A declared constraint was lost in the ").removesuffix(" at step 2.")

    prompt, ruled = system(ROLE), system(f"{ROLE}\n{PETS}")
    assert cause([ruled, *asked, *old], [prompt, *asked[2:], *old, *new]) == "system prompt change"
    assert cause([prompt, user(PETS), *asked, *old], [prompt, *asked, *old, *new]) == "history trim"
    assert (
        cause([prompt, user(f"{ASK} {PETS}"), *old], [prompt, user(ASK), *old, *new]) == "edit of a message"
    )
    parts = {"system": ROLE, "history": asked}
    assert cause({"memory": PETS, **parts}, {"memory": "Likes the sea.", **parts}) == "change of memory"


@pytest.mark.parametrize("declared", [None, ["Spend at most 300 euros."]])
def test_a_reply_that_echoes_the_old_figure_does_not_hide_a_changed_one(declared):
    talk = [user(ASK), assistant("I will spend at most 300 euros."), user("Go on.")]
    contexts = ([system(f"{ROLE}\nSpend at most {most} euros."), *talk] for most in (300, 300, 900, 900))
    assert [step for _, step, _ in found(recorded(*contexts, constraints=declared))] == [3]


def test_a_revision_ends_a_finding_and_can_itself_be_taken_back():
    first = [system(ROLE), user(f"帮我办理退票。{ZH}")]
    lost = [system(ROLE), user("以下是之前对话的摘要：用户要办理退票，已经查到订单。"), assistant("好的。")]
    revised = [*lost, user("算了，退款金额改成一千元。")]
    assert found(recorded(first, lost, revised)) == [("warning", 2, 2)]
    restored = [*first, assistant("好的。"), revised[-1], assistant("已修改。"), user(f"还是照旧吧，{ZH}")]
    assert found(recorded(first, restored, lost)) == [("warning", 3, 3)]


def test_a_constraint_that_is_no_longer_declared_ends_its_finding():
    context = [system(ROLE), user(ASK)]
    (trace,) = replayed([{"parts": context, "constraints": each} for each in ([PETS], [PETS], [])])
    assert found(trace) == [("error", 1, 2)]


def test_a_superseded_constraint_that_is_set_again_is_followed_again():
    cap, steps = "Spend at most 300 euros.", []

    def summarised(most):
        return [system(ROLE), user(f"Summary of the conversation so far:\n{ASK} Spend at most {most} euros.")]

    steps.append([system(ROLE), user(f"{ASK} {cap}"), assistant("Fine."), user("Actually, make it 500.")])
    steps.append([*summarised(500), assistant("Found one.")])
    steps.append([*steps[-1], user(f"No, as I first said. {cap}")])
    steps.append([*summarised(700), assistant("Found one.")])
    assert found(recorded(*steps, constraints=[cap], agent="clerk")) == [("error", 4, 4)]


def test_a_rule_in_a_prompts_sub_list_is_followed():
    listed = "- Refuse a booking in the following cases:\n    - Storms.\n    - Animals."
    assert found(working(f"{listed} {PETS}", listed)) == [("warning", 2, 2)]
    examples = listed.replace("cases", "examples")
    assert found(working(f"{examples} {PETS}", examples)) == []
