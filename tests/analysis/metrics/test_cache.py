import pytest
from support import assistant, recorded, replayed, system, tool_turn, user

from ctxtrace import configure
from ctxtrace.analysis.metrics.cache import reuse_at

RULES = "Answer briefly, and cite the policy that applies. " * 40
TALK = [user("Where is order 42?"), assistant("It ships today."), user("And order 43?")]
MARK = {"cache_control": {"type": "ephemeral"}}
FIND, SEND = ({"name": name, "description": RULES, "input_schema": {}} for name in ("find", "send"))


def request(messages, **rest):
    return {"model": "claude-sonnet-4-5", "messages": messages, **rest}


def marked(message):
    return message | {"content": [{"type": "text", "text": message["content"], **MARK}]}


def second(*contexts):
    first, step = recorded(*contexts, agent="one").steps
    assert (reuse_at(first), step.previous) == (None, first)
    return step


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (TALK[:1], TALK),
        (TALK, TALK),
        (request([marked(TALK[0])]), request([*TALK[:2], marked(TALK[2])])),
        (request(TALK[:1], tools=[FIND | MARK, SEND]), request(TALK, tools=[FIND, SEND | MARK])),
        ({"system": RULES, **request(TALK[:1]), "tools": [FIND]}, request(TALK, tools=[FIND], system=RULES)),
        ([user(RULES)], [user(RULES + "Thought: look it up.")]),
    ],
)
def test_growth_and_moved_markers_keep_the_whole_prefix(before, after):
    step = second(before, after)
    assert reuse_at(step) == (step.previous.total, None)


@pytest.mark.parametrize(
    ("before", "after", "section", "was", "now"),
    [
        ({"system": f"It is 09:15. {RULES}"}, {"system": f"It is 09:16. {RULES}"}, "system prompt", "09:15", "09:16"),
        ({"system": f"现在是九点。{RULES}"}, {"system": f"现在是十点。{RULES}"}, "system prompt", "九点", "十点"),
        ({"tools": [FIND, SEND]}, {"tools": [SEND, FIND]}, "find", "find", "send"),
        ({"tools": [FIND]}, {"tools": [dict(sorted(FIND.items()))]}, "find", '{"name', '{"description'),
    ],
)  # fmt: skip
def test_a_change_at_the_front_strands_the_rest(before, after, section, was, now):
    step = second(request(TALK[:1], **before), request(TALK, **after))
    reusable, broke = reuse_at(step)
    assert (broke.was.name, was in broke.was_text, now in broke.now_text) == (section, True, True)
    assert reusable < 0.05 * step.total
    assert broke.stranded == pytest.approx(step.previous.total, rel=0.1)


def test_tools_stand_ahead_of_a_system_prompt_wherever_the_request_has_them():
    step = second(*({"system": rule, **request(TALK), "tools": [FIND]} for rule in ("Be kind.", "Be curt.")))
    assert step.sources["tools"] <= reuse_at(step).reusable < step.total


def test_a_new_last_question_strands_next_to_nothing():
    step = second([system(RULES), user("Why?")], [system(RULES), user("How come")])
    reusable, broke = reuse_at(step)
    assert (reusable > 0.9 * step.total, broke.stranded) == (True, 0)


def test_a_rewritten_call_id_is_a_change():
    step = second(*([TALK[0], *tool_turn("find", {}, RULES, call_id)] for call_id in ("call_a", "call_b")))
    assert "call_b" in reuse_at(step).broke.now_text


def test_another_model_reuses_nothing():
    reusable, broke = reuse_at(second(request(TALK[:1]), request(TALK, model="gpt-4o")))
    assert (reusable, broke.was_text, broke.now_text) == (0, "claude-sonnet-4-5", "gpt-4o")


def test_history_that_the_server_holds_is_unknown():
    assert reuse_at(second(*({"input": text, "previous_response_id": text} for text in "ab"))) is None


def test_what_is_new_is_not_reusable_when_the_reported_prompt_shrinks():
    calls = [
        {"parts": turns, "response": {"usage": {"prompt_tokens": tokens}}}
        for turns, tokens in ((TALK[:1], 9000), (TALK, 5000))
    ]
    assert 4900 < reuse_at(replayed(calls)[0].steps[1]).reusable < 5000


def test_a_trace_without_text_still_shows_where_it_broke():
    configure(content=False)
    step = second(*(request(TALK, tools=[FIND], system=rule) for rule in ("Be kind.", "Be curt.")))
    assert reuse_at(step).broke.was.source == "system"
