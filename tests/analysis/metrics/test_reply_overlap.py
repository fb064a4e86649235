import json

import pytest
from support import assistant, command, recorded, replayed, tool_turn, user

from ctxtrace.analysis.metrics.reply_overlap import overlaps
from ctxtrace.report.tokens.overlap import overlap_json, overlap_lines

ENGLISH = [
    {"source": "returns.md", "text": "[1] Refunds are paid to the original card within 14 business days."},
    {"source": "freight.md", "text": "[2] Couriers deliver parcels on weekdays. Express costs $1,250.50."},
    {
        "source": "care.md",
        "text": "[3] The warranty covers rust, cracked hinges and faulty wiring in Lisbon.",
    },
]
CHINESE = ["【1】退款会在七个工作日内原路退回银行卡。", "【2】顺丰快递周末不派送，加急费用为128元。", "【3】保修范围包括生锈、铰链开裂和线路故障。"]  # fmt: skip


def answered(passages, question, answer):
    response = {"choices": [{"message": assistant(answer)}]}
    return recorded({"docs": passages, "query": question}, response=response)


def kinds(step):
    found = overlaps(step.trace)[step]
    return {at: found[block.key].kind for at, block in enumerate(step.blocks, 1) if block.key in found}


@pytest.mark.parametrize(
    ("passages", "question", "answer", "expected"),
    [
        (ENGLISH, "When?", "They are PAID to the original card within a fortnight.", {1: "quote"}),
        (ENGLISH, "When?", "Soon [1, 3].", {1: "citation", 3: "citation"}),
        (ENGLISH, "When?", "Soon [ID:2], says Source 3.", {2: "citation", 3: "citation"}),
        (ENGLISH, "When?", "Soon: see freight.md.", {2: "citation"}),
        (ENGLISH, "How?", "1. Write `rows[2]`.\n2. Save it.", {}),
        (ENGLISH, "How much?", "That will be 1250.50 dollars, I am afraid.", {2: "terms"}),
        (ENGLISH, "What?", "Wiring, hinges and rust are all fine to claim for.", {3: "terms"}),
        (ENGLISH, "Where?", "Lisbon.", {3: "terms"}),
        (ENGLISH, "Are wiring, hinges and rust covered?", "I cannot say for wiring, hinges or rust.", {}),
        (ENGLISH, "When?", "Sorry, nobody told me which days the office opens.", {}),
        (CHINESE, "多久？", "一般七個工作日內原路退回。", {1: "quote"}),
        (["Up 40.1 now.", "It was 40.1.", "Flat."], "Sales?", "About 40.1.", {1: "terms", 2: "terms"}),
        (CHINESE, "多久？", "很快【2】。", {2: "citation"}),
        (CHINESE, "多少钱？", "您需要另付128块。", {2: "terms"}),
        (CHINESE, "保什么？", "铰链坏了、生锈或者线路出故障都可以修。", {3: "terms"}),
        (CHINESE, "铰链开裂和线路故障怎么办？", "抱歉，铰链开裂和线路故障我不清楚。", {}),
    ],
)
def test_what_a_reply_overlaps(passages, question, answer, expected):
    assert kinds(answered(passages, question, answer).steps[0]) == expected


def test_the_next_step_gives_a_reply_that_was_not_recorded():
    first = [user("Find my order."), *tool_turn("orders", {}, json.dumps({"编号": "A77312"}))]
    first += tool_turn("weather", {}, "Sunny")
    trace = recorded(first, [*first, *tool_turn("track", {"order": "A77312"}, "Shipped")])
    assert kinds(trace.steps[0]) == {3: "terms"}
    assert trace.steps[1] not in overlaps(trace)
    assert [(row["touched"], row["untouched"]) for row in overlap_json(trace)] == [(1, 1)]


def test_a_number_cites_the_newest_passage_that_bears_it():
    first = [user("Hi"), *tool_turn("search", {}, "[1] Old."), *tool_turn("search", {}, "[1] New.")]
    trace = recorded(first[:3], first, [*first, assistant("Yes [1].")])
    assert kinds(trace.steps[1]) == {5: "citation"}


def test_a_passage_that_has_left_is_not_touched():
    response = {"choices": [{"message": assistant("Rust, hinges and wiring [3].")}]}
    calls = [{"parts": {"docs": ENGLISH, "query": "What?"}}, {"parts": {"docs": ENGLISH[:1], "query": "What?"}, "response": response}]  # fmt: skip
    trace = replayed([{**call, "agent": "rag"} for call in calls])[0]
    assert kinds(trace.steps[1]) == {}
    assert [(row["touched"], row["untouched"]) for row in overlap_json(trace)] == [(0, 1)]


def test_without_a_reply_nothing_is_said():
    trace = recorded({"docs": ENGLISH, "query": "When?"})
    assert (list(overlap_lines(trace.steps, 80)), overlap_json(trace)) == ([], [])


def test_the_views_mark_the_overlap_and_total_the_rest():
    trace = answered(ENGLISH, "When?", "Soon [1].")
    lines = [line.plain for line in overlap_lines(trace.steps, 80)]
    idle = sum(trace.steps[0].sizes[block] for block in trace.steps[0].blocks[1:3])
    assert f"1 of 3 passages; no reply touched ~{idle} tokens" in lines[1]
    assert len(lines) == 4
    assert max(map(len, lines)) <= 80
    note = "↳ overlaps the reply (citation): [1]"
    assert command("show", trace.id).out.count(note) == 1
