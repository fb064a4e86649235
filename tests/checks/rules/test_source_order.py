import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace

ORDER = ["system", "tools", "history", "retrieval", "tool_results", "user"]
RULES = system("Answer from the passages.")
TALK = [user("Where is my parcel?"), assistant("At the depot.")]
DOCS = "<documents>\nParcels wait for seven days.\n</documents>\n"
ASKED = user("How long does it wait?")
PARTS = {"system": "Be brief.", "history": TALK, "docs": ["Seven days."], "query": "How long?"}
PARTS |= {"memory": "Lives in Leeds.", "goal": "Find the parcel."}
TOOL = {"type": "function", "function": {"name": "track", "parameters": {}}}


def parts(names):
    return {name: PARTS[name] for name in names.split()}


def findings(*contexts):
    ctxtrace.configure(order=ORDER)
    health = ctxtrace.check(recorded(*contexts))
    assert health.verdicts["source-order"] in ("pass", "fail")
    return [finding for finding in health.findings if finding.rule == "source-order"]


def test_no_order_is_a_skip():
    assert ctxtrace.check(recorded(parts("query docs system"))).verdicts["source-order"] == "skip"


@pytest.mark.parametrize(
    "context",
    [
        parts("system history docs query"),
        parts("memory system docs query"),
        parts("system goal history docs query memory"),
        {"messages": [RULES, ASKED], "tools": [TOOL]},
        [RULES, *TALK, system("Be polite."), ASKED],
        [RULES, TALK[0], *tool_turn("track", {}, "Depot"), TALK[1], system(DOCS), ASKED],
        [RULES, system(DOCS), ASKED, assistant("Let me look."), *tool_turn("track", {}, "Depot")],
        [RULES, user(DOCS + "Where is my parcel?"), TALK[1], ASKED],
        [RULES, user(DOCS + "Where is my parcel?"), TALK[1], user(DOCS + "How long?")],
    ],
)
def test_quiet(context):
    assert findings(context) == []


@pytest.mark.parametrize(
    ("context", "said"),
    [
        (parts("system docs history query"), "retrieval stands ahead of history"),
        (parts("system history query docs"), "user stands ahead of retrieval"),
        (parts("history system query"), "history stands ahead of system"),
        ([RULES, system(DOCS), *TALK, ASKED], "retrieval stands ahead of history"),
        (
            [
                user(
                    "【检索结果】\n保留七天。\n\n【对话历史】\n用户：包裹在哪？\n助手：在网点。\n\n【当前问题】\n保留多久？"
                )
            ],
            "retrieval stands ahead of history",
        ),
    ],
)
def test_a_swap_is_one_error(context, said):
    (finding,) = findings(context, context)
    assert (finding.severity, finding.step, finding.last_step) == ("error", 1, 2)
    assert finding.message.startswith(said)


def test_it_starts_when_there_is_a_history_to_follow():
    turns = [RULES, system(DOCS), *TALK, ASKED, *tool_turn("track", {}, "Depot")]
    (finding,) = findings(turns[:3], turns[:5], turns)
    assert (finding.step, finding.last_step) == (2, 3)
