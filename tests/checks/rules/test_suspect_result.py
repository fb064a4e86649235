import json

import pytest
from support import recorded, system, tool_turn, user

import ctxtrace


def judged(*results, tools=("quote",), prompt="Be brief."):
    turns = [system(prompt), user("Compare them.")]
    contexts = [
        turns := turns + tool_turn(tools[n % len(tools)], {"n": n}, json.dumps(result, ensure_ascii=False))
        for n, result in enumerate(results)
    ]
    return [found for found in ctxtrace.check(recorded(*contexts)).findings if found.rule == "suspect-result"]


def priced(*prices, field="price"):
    return [{"id": n, field: price} for n, price in enumerate(prices)]


def test_a_null_where_the_tool_otherwise_gives_a_value():
    [found] = judged(*priced(5, 6, None, 7))
    assert (found.severity, found.step, found.last_step) == ("info", 3, 4)
    assert found.evidence == "price: null, against 3 values such as 5"


def test_a_null_in_one_row_of_a_list():
    [found] = judged({"rows": priced(5, 6, None, 7)})
    assert found.message.startswith("rows[].price is null")


def test_nulls_that_are_ordinary():
    assert judged(*priced(5, None)) == judged(*priced(5, None, 6, None)) == []
    assert judged(*priced("a", "b", None, field="next_cursor")) == []
    assert judged(*priced(5, 6), {"error": "no such item", "price": None}) == []
    assert judged(*priced(5, 6, None), tools=("quote", "quote", "stock")) == []
    assert judged(*priced(5, 6, None), tools=("bash",)) == []


@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [
        ("2025-03-01T09:00:00Z", "2025-03-01T17:00:00+08:00", "different zones"),
        ("2025-03-01 09:00 EST", "2025-03-01 09:00 PST", "different zones"),
        ("2025-03-01 09:00 UTC", "2025-03-01 09:00 北京时间", "different zones"),
        ("2025-03-01T09:00:00.120Z", "2025-03-01 17:00:00", "with and without"),
        ("2025-03-01 09:00", "2025-03-01 17:00", "no zone stated"),
        ("2025-03-01T09:00:00Z", "2025-03-01T10:00:00+00:00", None),
        ("2025-03-01 09:00 UTC+8", "2025-03-01T10:00:00+0800", None),
        ("2025-03-01T09:00:00Z", "2025-03-02", None),
        ("2025-03-01 09:00-10:00", "2025-03-01 11:00-12:00", "no zone stated"),
    ],
)
def test_times(first, second, problem):
    found = judged({"at": first}, {"at": second}, tools=("calendar", "flights"))
    assert [(one.step, problem in one.message) for one in found] == [(2, True)] * bool(problem)


def test_bare_times_are_fine_from_one_tool_or_once_their_zone_is_stated():
    times = {"at": "2025-03-01 09:00"}, {"at": "2025-03-01 17:00"}
    assert judged(*times) == judged(*times, tools=("a", "b"), prompt="所有时间均为北京时间。") == []
    assert judged(times[0], times[1] | {"timezone": "Asia/Tokyo"}, tools=("a", "b")) == []


def test_a_result_in_another_zone_than_the_prompts_clock():
    [found] = judged({"at": "2025-03-01T01:00:00Z"}, prompt="It is 2025-03-01T09:00:00+08:00.")
    assert found.evidence == "system prompt: 2025-03-01T09:00:00+08:00; quote: 2025-03-01T01:00:00Z"


def test_times_of_two_tools_clash_only_while_both_are_in_the_context():
    opening = [system("Be brief."), user("Compare them.")]
    first = tool_turn("flights", {}, '{"leaves": "2026-03-01 09:00"}')
    second = tool_turn("trains", {}, '{"leaves": "2026-03-01 11:00"}')

    def messages(*contexts):
        findings = ctxtrace.check(recorded(*contexts)).findings
        return [found.message for found in findings if found.rule == "suspect-result"]

    assert "two tools" in messages(opening + first, opening + first + second)[0]
    assert messages(opening + first, opening, opening + second) == []
