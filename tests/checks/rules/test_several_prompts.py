"""Healthy applications that have several prompts, and must get no error for losing one of them."""

import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.checks import check_together
from ctxtrace.checks.rule import CheckConfig

LIMIT = "Never promise a refund above $500."
PROMPT = f"You are the assistant of a travel agency. Be polite. {LIMIT}"
JUDGE = "You are a strict grader. You must score the answer from 1 to 5. Never explain."
ASK = "Book a hotel in Lisbon for the team."
TALK = [user(ASK), assistant("For how many?"), user("Twelve people."), assistant("Hotel Mar has room.")]
CHAT = [[system(PROMPT), *TALK[:end]] for end in (1, 3)]


def severities(trace, **config):
    [health] = check_together([trace], CheckConfig(**config), ["constraints-intact", "goal-visible"])
    return [finding.severity for finding in health.findings]


def wrapped(*contexts, **options):
    with ctxtrace.dump_context("app", **options):
        for context in contexts:
            ctxtrace.dump_context(parts=context)
    return ctxtrace.load("app")


def with_tools(names, *messages):
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    return {"model": "gpt-4o", "tools": tools, "messages": list(messages)}


@pytest.mark.parametrize(
    "side_call",
    [
        [*TALK, user("Write a title for this conversation.")],
        [*TALK, user("请总结以上对话。")],
        [user("Translate into French: Hotel Mar has room.")],
        [system(JUDGE), *TALK],
        [system(JUDGE), user("Hotel Mar has room.")],
    ],
)
def test_a_side_call_in_a_named_wrapper_has_a_lane_of_its_own(side_call):
    trace = wrapped(*CHAT, side_call, agent="desk", goal=ASK, constraints=[LIMIT])
    assert [step.lane for step in trace.steps] == ["desk", "desk", "desk-2"]
    assert severities(trace) == []


def test_a_chat_that_goes_on_without_its_prompt_is_still_an_error():
    assert severities(wrapped(*CHAT, [*TALK, user("Book it.")], agent="desk")) == ["error"]


def test_a_turn_that_only_sounds_like_a_side_call_keeps_its_lane():
    turns = [*TALK, user("Does the above include breakfast?")]
    assert severities(wrapped(*CHAT, turns, [*turns, assistant("Yes."), user("Book it.")])) == ["error"]


def test_an_agent_without_a_prompt_may_take_over():
    first = with_tools(["transfer", "search", "book"], *CHAT[0])
    second = with_tools(["search", "book"], TALK[0], *tool_turn("transfer", {}, "ok"))
    assert severities(wrapped(first, second, constraints=[LIMIT])) == []


def test_unlike_calls_that_are_given_one_name_get_a_warning_at_most():
    trace = recorded(CHAT[0], [user("Translate into French: Good morning.")], agent="desk")
    assert severities(trace) == ["warning"]


@pytest.mark.parametrize(("prompt", "severity"), [(JUDGE, "warning"), ("You are a helpful bot.", "error")])
def test_a_prompt_with_a_job_of_its_own_may_be_another_agents(prompt, severity):
    calls = with_tools(["search"], *CHAT[0]), with_tools(["search"], system(prompt), *TALK[:3])
    assert severities(wrapped(*calls, constraints=[LIMIT])) == [severity]


@pytest.mark.parametrize(
    ("constraint", "expected"), [("Never explain.", []), ("Never book hostels.", ["error"])]
)
def test_a_constraint_in_the_settings_binds_the_agent_whose_prompt_has_it(constraint, expected):
    trace = recorded(*CHAT, [system(JUDGE), user("Hotel Mar has room.")])
    assert severities(trace, constraints=[LIMIT, constraint]) == expected


def test_one_users_wrapper_does_not_bind_the_next_user():
    with ctxtrace.dump_context("app", goal=ASK, constraints=["No stairs."]):
        ctxtrace.dump_context(parts=[system(f"{PROMPT} No stairs."), TALK[0]])
    assert severities(wrapped([system(PROMPT), user("When does the night train leave?")])) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Current mode: planning. Do not book anything.", "Current mode: acting. You may book now."),
        ("当前阶段：收集需求。禁止报价。", "当前阶段：成交。"),
        ("You are the planner. Never call a booking tool.", "You are the executor. Follow the plan."),
    ],
)
def test_what_goes_with_a_mode_or_a_role_is_info(old, new):
    turns = [*TALK, user("Book it.")]
    trace = recorded(
        *([system(f"{PROMPT}\n{own}"), *turns[:end]] for own, end in ((old, 1), (old, 3), (new, 5)))
    )
    assert severities(trace) == ["info"]


def test_another_users_terms_are_info():
    terms = [*["Ann is a gold member. Never give over 20% off."] * 3, "Bo is new. Never give over 5% off."]
    calls = ([system(f"{PROMPT}\n{own}"), user(f"What does room {n} cost?")] for n, own in enumerate(terms))
    assert severities(recorded(*calls)) == ["info"]
