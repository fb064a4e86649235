"""One edit to an application is one change, whatever else varies from call to call."""

from itertools import permutations

import pytest
from support import assistant, command, recorded, system, user

import ctxtrace
from ctxtrace.analysis.diff.json_paths import value_changes

QUESTIONS = ["年假没休完怎么办？", "病假需要什么证明？", "加班能换调休吗？", "出差住宿标准是多少？"]
PASSAGES = [
    ["当年未休完的年假可以顺延到次年三月底。", "入职满一年的员工享有五天带薪年假。"],
    ["病假三天以上的，返岗时提交医院证明。", "医疗期内的工资按照八成发放。"],
    ["加班可以折算成调休，在当季度内使用。", "法定节假日值班须提前报批。"],
    ["一线城市每晚不超过五百元。", "单据在返回后十个工作日内交给财务部。"],
]
REVIEWS = [
    "The saddle cracked after two weeks and nobody answers my emails.",
    "Lovely frame, quick delivery, and the gears were tuned for free.",
    "Does the cargo model fit a child seat behind the rider?",
]
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
SPEC = {"name": "refund", "description": "Send money back."}


def told(before, after):
    changes = ctxtrace.diff(recorded(*before), recorded(*after)).changes
    return [(change.kind, change.source, [old for old, _ in change.steps]) for change in changes]


def chat(order, passages=1):
    history = []
    for number, (question, found) in enumerate(zip(QUESTIONS, PASSAGES, strict=True)):
        parts = {"history": history, "memory": ["住在上海。", "是工程师。"], "docs": found[:passages]}
        yield {"system": "你是人事助手。"} | {
            name: (parts | {"query": question})[name] for name in order.split()
        }
        history = [*history, user(question), assistant(f"见第{number}条。")]


@pytest.mark.parametrize(
    ("old", "new", "passages", "moves"),
    [
        ("history docs query", "docs history query", 1, [("retrieval", [2, 3, 4])]),
        ("history docs query", "docs history query", 2, [("retrieval", [2, 3, 4])] * 2),
        ("history query docs", "docs history query", 1, [("retrieval", [1, 2, 3, 4])]),
        ("history memory docs query", "docs history memory query", 1, [("retrieval", [1, 2, 3, 4])]),
        ("history docs query", "history query docs", 2, [("user", [1, 2, 3, 4])]),
        ("history query", "query history", 0, [("user", [2, 3, 4])]),
    ],
)
def test_a_new_order_of_sources_is_as_many_moves_as_one_step_needs(old, new, passages, moves):
    for a, b in ((old, new), (new, old)):
        assert told(chat(a, passages), chat(b, passages)) == [("moved", *move) for move in moves]


def test_a_report_says_that_the_text_varies():
    a, b = (recorded(*chat(order)).id for order in ("history docs query", "docs history query"))
    assert "now before history\n  in steps 2-4, not always with this text" in command("diff", a, b).out


def test_passages_reranked_at_two_steps_are_two_moves():
    before = list(chat("history docs query", 2))[:2]
    after = [parts | {"docs": parts["docs"][::-1]} for parts in before]
    assert told(before, after) == [("moved", "retrieval", [1]), ("moved", "retrieval", [2])]


def test_the_same_edit_to_a_template_is_one_change_and_another_is_not():
    def run(*rules):
        return [[system(f"{rule} {n} calls are left."), user(REVIEWS[n])] for n, rule in enumerate(rules)]

    before = run(*["Be brief."] * 3)
    assert told(before, run(*["Be kind."] * 3)) == [("edited", "system", [1, 2, 3])]
    assert [steps for *_, steps in told(before, run("Be kind.", "Be rude.", "Be kind."))] == [[1, 3], [2]]


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize(
    ("call", "source"),
    [
        (lambda text: [system("Label the review."), user(text)], "user"),
        (lambda text: f"Translate this review into French, and keep its tone and its length. {text}", "user"),
        (lambda text: {"system": "Read.", "docs": [text], "query": "Is it a complaint?"}, "retrieval"),
    ],
)
def test_an_edited_call_without_history_is_found_in_any_position(order, call, source):
    edited = [REVIEWS[0].replace("two", "three"), *REVIEWS[1:]]
    assert told(map(call, REVIEWS), (call(edited[at]) for at in order)) == [("edited", source, [1])]


def test_calls_that_share_only_a_template_stay_paired_in_order():
    def run(texts):
        return recorded(*([system("Label."), user(f"Say what this review is about: {x}")] for x in texts))

    (pair,) = ctxtrace.diff(run(REVIEWS), run(QUESTIONS[:3])).pairs
    assert [(a.number, b.number) for a, b in pair.steps] == [(1, 1), (2, 2), (3, 3)]


def test_a_short_message_moved_and_edited_is_not_a_sliding_window():
    talk = [user("My bell broke."), assistant("Which order?"), user("42."), assistant("Found it.")]
    old, new = (user(f"Answer in at most {count} short sentences.") for count in ("three", "two"))
    found = told([[old, *talk, user("When?")]], [[*talk, new, user("When?")]])
    assert [kind for kind, *_ in found] == ["moved", "edited"]
    found = told([[old, assistant("I will."), *talk]], [[*talk, new, assistant("Noted.")]])
    assert [kind for kind, *_ in found] == ["removed", "removed", "added", "added"]


def requests(schema):
    said, parts = [user("Go.")], [{"role": "user", "parts": [{"text": "Go."}]}]
    return [
        {"messages": said, "tools": [{"type": "function", "function": SPEC | {"parameters": schema}}]},
        {"input": said, "tools": [{"type": "function", **SPEC, "parameters": schema}]},
        {"messages": said, "tools": [SPEC | {"input_schema": schema}]},
        {"contents": parts, "tools": [{"functionDeclarations": [SPEC | {"parametersJsonSchema": schema}]}]},
        {
            "messages": [user([{"text": "Go."}])],
            "toolConfig": {"tools": [{"toolSpec": SPEC | {"inputSchema": {"json": schema}}}]},
        },
    ]


@pytest.mark.parametrize("other", range(1, 5))
def test_a_tool_in_another_request_format_differs_only_in_what_it_says(other):
    before = recorded(requests(SCHEMA)[0])
    assert ctxtrace.diff(before, recorded(requests(SCHEMA)[other])).identical
    (change,) = ctxtrace.diff(before, recorded(requests(SCHEMA | {"required": ["order"]})[other])).changes
    paths = [each.path for each in value_changes(change.before.block, change.after.block, change.volatile)]
    assert paths == ["parameters.required"]
