import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.analysis.diff import step_changes

LEAK = "Sudden leaks from fixed pipes are covered, less an excess of 250 euros."
CLAIM = "Report a claim within thirty days, by app or by post."
LODGING = "Temporary lodging is paid while the home is unfit to live in."


def changed(before, after, **options):
    changes = ctxtrace.diff(recorded(before), recorded(after), **options).changes
    return [(change.kind, change.source) for change in changes]


def tool(name, description):
    return {"type": "function", "function": {"name": name, "description": description, "parameters": {}}}


@pytest.mark.parametrize(
    ("old", "new"),
    [(LEAK, LODGING), ("病假三天以上的，返岗时提交医院证明。", "加班可以折算成调休，在当季度内使用。")],
)
def test_a_passage_swapped_for_an_unrelated_one_is_removed_and_added(old, new):
    assert changed({"docs": [old]}, {"docs": [new]}) == [("removed", "retrieval"), ("added", "retrieval")]


def test_a_passage_cut_short_is_edited():
    whole = " ".join(
        [LEAK, CLAIM, LODGING, "Frost, storms, floods and theft each have a chapter of their own."]
    )
    assert changed({"docs": [whole]}, {"docs": [whole[:40]]}) == [("edited", "retrieval")]


def test_the_same_heading_over_other_text_is_edited():
    before, after = ([user(f"## Memory\n{fact}\n\n## Question\nWhat now?")] for fact in (LEAK, LODGING))
    assert changed(before, after) == [("edited", "memory")]


def test_the_same_call_with_an_unrelated_result_is_edited():
    before, after = ([user("Go."), *tool_turn("read", {"id": 1}, result)] for result in (LEAK, "404"))
    assert changed(before, after) == [("edited", "tool_results")]


def test_a_tool_replaced_is_not_edited_but_one_renamed_is():
    def request(*spec):
        return {"messages": [user("Go.")], "tools": [tool(*spec)]}

    search = request("search", "Look a word up.")
    assert changed(search, request("delete", "Drop a file.")) == [("removed", "tools"), ("added", "tools")]
    assert changed(search, request("lookup", "Look a word up.")) == [("edited", "tools")]


def test_of_two_equal_moves_the_smaller_is_named():
    long = LEAK + " " + LODGING
    for before, after in (([long, CLAIM], [CLAIM, long]), ([CLAIM, long], [long, CLAIM])):
        (change,) = ctxtrace.diff(recorded({"docs": before}), recorded({"docs": after})).changes
        assert (change.kind, change.after.text, change.token_delta) == ("moved", CLAIM, 0)


def test_one_large_section_moves_rather_than_two_small_ones():
    before = {"docs": [LEAK * 20], "memory": ["Tea.", "Oslo."]}
    after = dict(reversed(before.items()))
    assert changed(before, after) == [("moved", "retrieval")]


def test_an_edit_among_copies_is_no_move():
    def context(rule, middle, question):
        return {"system": rule, "docs": [LEAK, middle, LEAK], "query": question}

    sides = context("Be brief.", LEAK, "Why?"), context("Be kind.", LEAK + " Ask us.", "How?")
    for before, after in (sides, sides[::-1]):
        assert changed(before, after) == [("edited", "system"), ("edited", "retrieval"), ("edited", "user")]


def test_a_request_that_became_history_is_no_change():
    opening = [system("Help."), user("Where is my parcel?")]
    first, second = recorded(opening, [*opening, assistant("In Elmford."), user("Thanks.")]).steps
    assert [(c.kind, c.source, c.steps) for c in step_changes(first, second)] == [
        ("added", "history", [[1, 2]]),
        ("added", "user", [[1, 2]]),
    ]


def test_a_first_step_adds_every_section():
    (step,) = recorded([system("Help."), user("Hello.")]).steps
    assert [(c.kind, c.after, c.steps) for c in step_changes(None, step)] == [
        ("added", section, [[None, 1]]) for section in step.sections
    ]


def test_a_sliding_window_removes_and_adds_calls_that_look_alike():
    turns = [tool_turn("read", {"path": f"src/app/m{n}.py"}, f"def main(): return {n}") for n in range(3)]
    found = changed([user("Go."), *turns[0], *turns[1]], [user("Go."), *turns[1], *turns[2]])
    assert [kind for kind, _ in found] == ["removed", "removed", "added", "added"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Sent 2026-03-01T09:15:02.123Z.", "Sent 2026-11-30T23:01:59+08:00."),
        ("[09:15:02] started", "[17:40:11] started"),
        ("Date: Sun, 01 Mar 2026 09:15:02 GMT", "Date: Mon, 30 Nov 2026 23:01:59 GMT"),
        ("Today is Sunday, March 1, 2026.", "Today is Monday, November 30, 2026."),
        ("Current date: 2026-03-01", "Current date: 2026-11-30"),
        ("当前时间：2026年3月1日 星期日 09:15", "当前时间：2026年11月30日 星期一 23:01"),
        ('{"created_at": 1772356502}', '{"created_at": 1796079719}'),
        ("run 3f2b8c1e-ab4d-4e6f-8a1b-0c2d3e4f5a6b", "run aaaaaaaa-bbbb-4ccc-addd-eeeeeeeeeeee"),
    ],
)
def test_timestamps_and_uuids_count_only_when_exact(old, new):
    assert changed([system(old)], [system(new)]) == []
    assert changed([system(old)], [system(new)], exact=True) == [("edited", "system")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Due 2026-03-01.", "Due 2026-03-08."),
        ("Open at 09:00.", "Open at 10:00."),
        ("#1772356502", "#1796079719"),
    ],
)
def test_a_date_an_hour_or_a_number_alone_is_a_fact(old, new):
    assert changed([system(old)], [system(new)]) == [("edited", "system")]


def test_settings_add_volatile_patterns():
    before, after = ([user("Go."), *tool_turn("get", {"request": id}, "ok")] for id in ("req_a1", "req_zz9"))
    assert changed(before, after) == [("edited", "tool_calls")]
    ctxtrace.configure(volatile=[r"req_\w+"])
    assert changed(before, after) == []
    assert changed(before, after, exact=True) == [("edited", "tool_calls")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"docs": [{"title": "Refunds", "text": "t"}]}, {"docs": [{"title": "Shipping", "text": "t"}]}),
        tuple(
            [user([{"type": "tool_result", "tool_use_id": "a", "content": "t", "is_error": flag}])]
            for flag in (True, False)
        ),
    ],
)
def test_a_title_or_an_error_flag_is_a_difference(before, after):
    assert not ctxtrace.diff(recorded(before), recorded(after)).identical


def test_a_timestamp_in_the_text_hides_neither_a_title_nor_an_error_flag():
    text = "Checked 2026-03-01T09:15:02Z."
    assert changed(*({"docs": [{"title": title, "text": text}]} for title in ("Refunds", "Shipping")))
    results = (
        {"type": "tool_result", "tool_use_id": "a", "content": text, "is_error": flag}
        for flag in (True, False)
    )
    assert changed(*([user([result])] for result in results))
