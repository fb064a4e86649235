import json

import pytest
from support import assistant, command, recorded, replayed, system, tool_turn, user

from ctxtrace.analysis.blame import blame

RULES = "You handle refunds for a bicycle shop."
LIMIT = "Never refund more than 500 euros."


def moments(trace, text):
    (life,) = blame([trace.steps], text).lives
    return life.moments


def life(trace, text):
    return [(moment.step.number, moment.kind, moment.source) for moment in moments(trace, text)]


def summarised(*summaries, rule=LIMIT):
    opening = [system(RULES), user(f"Look into order 42. {rule}")]
    later = ([system(RULES), user(f"Summary of the conversation so far:\n{text}")] for text in summaries)
    return recorded(opening, [*opening, assistant("I will."), user("Go on.")], *later, agent="shop")


def test_a_sentence_is_reworded_altered_lost_and_back():
    trace = summarised(
        "Refunds must not exceed 500 euros.",
        "Refunds must not exceed 5,000 euros.",
        "Order 42 is open.",
        LIMIT,
    )
    assert [
        (m.step.number, m.kind, m.quote) for m in moments(trace, "never  REFUND more than 500 euros")
    ] == [
        (1, "entered", LIMIT),
        (3, "reworded", "Refunds must not exceed 500 euros."),
        (4, "altered", "Refunds must not exceed 5,000 euros."),
        (5, "left", ""),
        (6, "returned", LIMIT),
    ]
    assert moments(trace, LIMIT)[1].cause == "the compaction at step 3"


def test_chinese_in_either_script():
    trace = summarised("退款金额不能超过五百元。", "退款不得超过5000元。", rule="退款不得超过500元。")
    assert [kind for _, kind, _ in life(trace, "不得超過 ５００ 元")] == ["entered", "reworded", "altered"]


def test_a_word_has_left_although_its_sentence_is_kept():
    rule = "Always send the weekly sales report to the finance team in Braga."
    trace = summarised("Always send the weekly sales report to the finance team.", rule=rule)
    assert [(m.kind, m.quote) for m in moments(trace, "braga")][1:] == [
        ("left", "Always send the weekly sales report to the finance team.")
    ]


def test_the_same_words_after_a_negation_are_altered():
    trace = summarised(
        "Do not include the order number in replies.", rule="Include the order number in replies."
    )
    assert life(trace, "include the order number in replies")[-1] == (3, "altered", "summary")


def test_a_row_of_figures_is_not_altered_by_other_figures():
    trace = summarised("There are 3.", rule="211, 223, 227.")
    assert [kind for _, kind, _ in life(trace, "211, 223, 227")] == ["entered", "left"]


def test_an_altered_prompt_is_told_although_an_echo_remains():
    talk = [user("What is your limit?"), assistant(LIMIT), user("Fine.")]
    trace = recorded([system(LIMIT), *talk], [system(LIMIT.replace("500", "900")), *talk])
    assert life(trace, LIMIT)[1:] == [(2, "altered", "system"), (2, "moved", "history")]


def test_growth_a_clock_and_becoming_history_are_no_events():
    talk = [user(LIMIT), assistant("Noted."), user("Next."), assistant("Done."), user("Thanks.")]
    trace = recorded(
        *(
            {
                "system": f"It is 10:00:0{n}. {RULES}",
                "docs": ["Bells.", "Tyres."][:n],
                "history": talk[: 2 * n + 1],
            }
            for n in range(3)
        )
    )
    assert [len(life(trace, text)) for text in (LIMIT, RULES, "Bells")] == [1, 1, 1]


def test_passages_that_keep_ahead_of_the_latest_request_have_not_moved():
    docs = system("## Documents\nFrames have a five-year warranty.")
    first = [system(RULES), docs, user("Is my frame covered?")]
    trace = recorded(first, [first[0], first[2], assistant("Yes."), docs, user("And the fork?")])
    assert [len(life(trace, text)) for text in ("five-year warranty", "my frame")] == [1, 1]


def test_a_move_is_told_of_what_moved_and_not_of_what_it_passed():
    history = [user("Hello there."), assistant("Welcome."), user("A question.")]
    trace = recorded({"history": history, "docs": [LIMIT]}, {"docs": [LIMIT], "history": history})
    assert moments(trace, LIMIT)[-1].cause == "a change of order: now before history"
    assert len(life(trace, "Welcome")) == 1


def test_a_move_to_another_source_and_within_a_section():
    rest = "Greet the customer. Give the order number. Close politely."
    trace = recorded(
        {"memory": LIMIT, "system": rest},
        {"system": f"{LIMIT} {rest}"},
        {"system": f"{rest} {LIMIT}"},
        agent="shop",
    )
    assert life(trace, LIMIT) == [(1, "entered", "memory"), (2, "moved", "system"), (3, "moved", "system")]


@pytest.mark.parametrize("reply_is_recorded", [True, False])
def test_what_the_model_wrote_first(reply_is_recorded):
    opening, said = [system(RULES), user("Which order?")], assistant("It is order ZX-9914.")
    response = {"response": {"choices": [{"message": said}]}} if reply_is_recorded else {}
    (trace,) = replayed([{"parts": opening, **response}, {"parts": [*opening, said, user("Thanks.")]}])
    assert life(trace, "zx-9914") == [(1, "written", "history"), (2, "entered", "history")]


def test_each_lane_has_its_own_life():
    (trace,) = replayed(
        [
            {"parts": [system(RULES), user(LIMIT)], "agent": "desk"},
            {
                "parts": [system("You pay."), user("Pay out. Refunds must not exceed 500 euros.")],
                "agent": "till",
            },
        ]
    )
    assert [(m.kind, m.step) for m in moments(trace, LIMIT)] == [("entered", step) for step in trace.steps]


@pytest.mark.parametrize("typed", ['他说 "好的" 😀', "two lines here", r"C:\new\table", r"two\nlines"])
@pytest.mark.parametrize("layers", [1, 2])
def test_text_escaped_in_a_result_is_found(typed, layers):
    result = {"note": '他说"好的"😀', "body": "two\nlines here", "path": r"C:\new\table"}
    for _ in range(layers):
        result = json.dumps({"value": result})
    trace = recorded([user("Go."), *tool_turn("get", {}, result)])
    assert life(trace, typed) == [(1, "entered", "tool_results")]


def test_a_cleared_result_names_the_clearing():
    long = "Order 42 was paid by voucher V-771. " + "More follows. " * 40
    trace = recorded(*([user("Go."), *tool_turn("get", {}, text, "c1")] for text in (long, "[cleared]")))
    assert moments(trace, "v-771")[-1].cause == "the clearing of results at step 2"


@pytest.mark.parametrize(
    ("typed", "steps"),
    [("cat", [2]), ("categ", [1]), ("500", []), ("ord_81", [1]), ("sic at", [1]), ("cath", [])],
)
def test_a_whole_word_comes_first_and_a_number_is_never_cut(typed, steps):
    opening = [user("Category: music at home, 1,500 or 5000, ord_8123.")]
    trace = recorded(opening, [*opening, assistant("Yes."), user("A cat.")])
    assert [life.moments[0].step.number for life in blame([trace.steps], typed).lives] == steps


def test_the_command_in_text_and_json():
    trace = summarised("Order 42 is open.\x1b[2J")
    shown = command("blame", trace.id, "500 euros")
    assert shown.status == 0
    assert all(words in shown.out for words in (LIMIT, "step 3  left", "the compaction at step 3"))
    assert "\x1b" not in command("blame", trace.id, "is open").out
    moment = {"kind": "entered", "step": 1, "lane": trace.steps[0].lane, "source": "user", "section": "user"}
    moment |= {"quote": LIMIT, "cause": "there from the lane's first step"}
    assert json.loads(command("blame", f"{trace.id}@2", "500 euros", "--format", "json").out) == {
        "format": 1,
        "text": "500 euros",
        "found": True,
        "traces": [{"id": trace.id, "moments": [moment]}],
        "nearest": [],
    }


def test_text_never_found_is_status_1_with_the_nearest():
    trace = summarised()
    shown = command("blame", trace.id, "nevr refnd more")
    assert (shown.status, LIMIT in shown.out) == (1, True)
    assert command("blame", trace.id, " ").status == 2
