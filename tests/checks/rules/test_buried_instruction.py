import pytest
from support import assistant, recorded, system, tool_turn, user

from ctxtrace.checks import RULES, check_together
from ctxtrace.checks.rule import CheckConfig
from ctxtrace.checks.rules.buried_instruction import DEPTH

RULE = "buried-instruction"
ROLE = "You run a bakery's orders."
NUTS = "Never use walnuts in the dough."
ZH = "每单金额不得超过三千元。"
SCORES = [0.41, 0.52, 0.93, 0.48, 0.37]
FACTS = [
    "Rye keeps a week.",
    "Ovens heat slowly.",
    "Spelt needs less water.",
    "Salt slows yeast.",
    "Tins rust.",
]


def findings(trace, **setup):
    return check_together([trace], CheckConfig(frozenset(RULES) - {RULE}, **setup))[0].findings


def found(trace, **setup):
    return [(each.severity, each.step, each.last_step) for each in findings(trace, **setup)]


def rows(name, count=1200):
    return " ".join(f"{name} {row}" for row in range(count))


def sunk(said, *last, prompt=ROLE, count=1200):
    north, south = (tool_turn("read", {"file": name}, rows(name, count)) for name in ("north", "south"))
    return [system(prompt), user("Load the ledgers."), *north, user(said), *south, *last]


@pytest.mark.parametrize("rule", [NUTS, ZH])
def test_a_constraint_is_found_once_it_has_sunk(rule):
    context = sunk(rule)
    trace = recorded(
        context[:-2], context, [*context, assistant("Read."), user("Go on.")], constraints=[rule]
    )
    assert found(trace) == [("warning", 2, 3)]


def test_in_gemini_contents_too():
    texts = [rows("north"), "Read.", ZH, "Noted.", rows("south")]
    contents = [
        {"role": ("user", "model")[at % 2], "parts": [{"text": text}]} for at, text in enumerate(texts)
    ]
    assert found(recorded({"contents": contents}, constraints=[ZH])) == [("warning", 1, 1)]


@pytest.mark.parametrize(
    ("rule", "context"),
    [
        (NUTS, sunk(NUTS, user("Remember, avoid walnuts in the dough."))),
        (ZH, sunk(ZH, prompt="每单金额上限3000元。")),
        (NUTS, sunk(NUTS, count=300)),
        (NUTS, sunk("Bake something.")),
        (NUTS, [user(f"{rows('north')}\n{NUTS}\n{rows('south')}\n{NUTS}")]),
        (ZH, sunk(ZH, user("算了，每单金额改成五千元。"))),
    ],
    ids=["repeated last", "in the prompt", "shallow", "lost", "twice in one message", "superseded"],
)
def test_what_is_not_buried(rule, context):
    assert found(recorded(context, constraints=[rule])) == []


def test_only_a_declared_constraint_counts_and_the_settings_can_declare_it():
    trace = recorded(sunk(NUTS))
    assert (found(trace), found(trace, constraints=[NUTS])) == ([], [("warning", 1, 1)])
    assert found(trace, constraints=[NUTS], thresholds={DEPTH: 9000}) == []


def test_constraints_buried_together_are_one_finding():
    (only,) = findings(recorded(sunk(f"{NUTS} {ZH}"), constraints=[NUTS, ZH]))
    assert only.message.startswith("2 declared constraints are buried")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (f"{rows('loaf')}\n{NUTS}", [("info", 1, 1)]),
        ([{"type": "text", "text": text} for text in (rows("loaf"), NUTS)], [("info", 1, 1)]),
        (f"{NUTS}\n{rows('loaf')}\n{NUTS}", []),
        (f"{rows('loaf')}\n{NUTS}\n{rows('bun')}", []),
        (f"{rows('loaf', 200)}\n{NUTS}", []),
    ],
    ids=["last", "last block", "also first", "halfway", "short prompt"],
)
def test_the_end_of_a_long_system_prompt(prompt, expected):
    request = {"model": "claude-sonnet-4-5", "system": prompt, "messages": [user("Plan the bake.")]}
    assert found(recorded(request, constraints=[NUTS])) == expected


def as_parts(scores):
    passages = [{"text": text, "score": score} for text, score in zip(FACTS, scores, strict=False)]
    return {"system": ROLE, "retrieval": passages, "query": "How much water for spelt?"}


def as_documents(scores):
    documents = [{"page_content": t, "metadata": {"score": s}} for t, s in zip(FACTS, scores, strict=True)]
    return {"docs": documents, "question": "How much water for spelt?"}


def pasted(heading, form):
    def context(scores):
        lines = (form.format(at + 1, scores[at], text) for at, text in enumerate(FACTS))
        return [system(f"{ROLE}\n\n" + heading.format("\n".join(lines))), user("How much water for spelt?")]

    return context


@pytest.mark.parametrize(
    "context",
    [
        as_parts,
        as_documents,
        pasted("## Retrieved context\n{}", "[{}] (score: {}) {}"),
        pasted("【参考资料】\n{}", "[{}]（相关度：{}）{}"),
        pasted("<documents>\n{}\n</documents>", '<document index="{}" score="{}">{}</document>'),
    ],
)
def test_the_best_passage_in_the_middle(context):
    (only,) = findings(recorded(context(SCORES), context(SCORES[::-1])))
    assert (only.severity, only.step, only.last_step) == ("info", 1, 2)
    assert only.message == "The best of 5 scored passages is number 3, in the middle."
    assert found(recorded(context(sorted(SCORES)), context(sorted(SCORES, reverse=True)))) == []


@pytest.mark.parametrize(
    "scores", [[0.9, 0.2, 0.9, 0.1, 0.3], [0.2, 0.9], [0.2, None, 0.9, 0.1, 0.3], [0.2, "high", 0.9, True, 0]]
)
def test_a_tie_with_an_end_or_a_missing_score_is_quiet(scores):
    assert found(recorded(as_parts(scores))) == []
