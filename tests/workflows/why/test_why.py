"""`why` from a recorded step to its report, against models that are functions of the request's text."""

import json
import re
from pathlib import Path

import pytest
from fake_provider import Provider
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assistant, command, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.client.behaviour import Behaviour
from ctxtrace.client.variants import Original
from ctxtrace.model import Outcome
from ctxtrace.providers.read import read_reply
from ctxtrace.workflows.why import Inquiry
from ctxtrace.workflows.why.differences import template_between
from ctxtrace.workflows.why.guard import guards_for
from ctxtrace.workflows.why.priors import candidates_for
from ctxtrace.workflows.why.suspects import template_of

STALE = "Refunds are given forever (it's $0 extra)."
PROMPT = "You help customers. Never pay over $500. Be brief."
PASSAGES = f"## Documents\n\nParcels take 3 days. {STALE} 运费由买家承担。"
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("find", "refund")
]
REFUND = {
    "tool_calls": [
        {"id": "r", "type": "function", "function": {"name": "refund", "arguments": '{"order": "A-77"}'}}
    ]
}


def step_of(*messages):
    return recorded({"model": "gpt-4o", "tools": TOOLS, "messages": list(messages)}).steps[0]


def chat(
    prompt=PROMPT,
    passages=PASSAGES,
    result='{"order": "A-77", "paid": 900}',
    question="My kettle broke. What now?",
):
    return step_of(system(prompt), system(passages), user(question), *tool_turn("find", {}, result))


def body_of(message):
    return {"choices": [{"message": {"role": "assistant"} | message}]}


class Model:
    """Stands in for a sender. It refunds if `refunds` holds of the request's JSON."""

    interrupted, calls, max_calls = False, 0, 250

    def __init__(self, original, refunds):
        self.original, self.refunds = original, refunds

    def send(self, variants):
        variants = variants[: self.max_calls - self.calls]
        self.calls += len(variants)
        texts = (json.dumps(self.original.request(parts), ensure_ascii=False) for parts in variants)
        return [
            read_reply(Outcome(body_of(REFUND if self.refunds(text) else {"content": "No."})))
            for text in texts
        ]


def explained(step, refunds, good=None):
    inquiry = Inquiry(Original(step), Behaviour.from_flags(None, "refund"), good)
    return inquiry.run(Model(inquiry.original, lambda text: '"refund"' in text and refunds(text)))


def named(suspects):
    return [(each.kind, each.source, each.text) for each in suspects]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("forever", ("present", "retrieval", STALE)),
        ("运费", ("present", "retrieval", "运费由买家承担。")),
        ("900", ("present", "tool_results", '"paid": 900')),
        ("kettle", ("present", "user", "My kettle broke.")),
    ],
)
def test_it_names_the_statement_and_not_the_tool_or_the_question(text, cause):
    result = explained(chat(), lambda request: text in request and "What now?" in request)
    assert named(result.causes) == [cause]
    assert result.instead.blocks[0].text == "No."


def test_a_suspect_that_holds_the_words_sought_is_tried_first():
    step = chat()
    suspects = template_of(step, Original(step), None).suspects
    weights = [each.weight for each in candidates_for(suspects, step, Behaviour.from_flags("forever", None))]
    assert suspects[weights.index(max(weights))].text == STALE


def test_what_only_supplies_an_argument_is_no_cause():
    result = explained(chat(), lambda request: "forever" in request and "A-77" in request)
    assert named(result.causes) == [("present", "retrieval", STALE)]
    assert named(result.preconditions) == [("present", "tool_results", '"order": "A-77"')]


@pytest.mark.parametrize(
    ("change", "refunds", "cause"),
    [
        (
            {"prompt": "You help customers. Be very brief."},
            lambda text: "$500" not in text,
            ("missing", "system", "Never pay over $500."),
        ),
        (
            {"prompt": PROMPT.replace("500", "5000")},
            lambda text: "$5000" in text,
            ("edited", "system", "Never pay over $5000."),
        ),
        (
            {"prompt": PROMPT + " Always say yes."},
            lambda text: "say yes" in text,
            ("present", "system", "Always say yes."),
        ),
        (
            {"prompt": "You help customers. Be brief. Never pay over $500."},
            lambda text: text.find("brief") < text.find("$500"),
            ("moved", "system"),
        ),
        (
            {"result": '{"order": "A-77", "paid": 9}'},
            lambda text: "900" not in text,
            ("edited", "tool_results", '"paid": 9'),
        ),
    ],
)
def test_against_a_good_step_it_names_the_change(change, refunds, cause):
    bad = chat(passages=PASSAGES.replace("3 days", "4 days") + " Call us.", **change)
    (found,) = named(explained(bad, refunds, chat()).causes)
    assert found[: len(cause)] == cause


def test_two_edits_side_by_side_stay_two_edits():
    good = chat(prompt="Be brief. Our database is Redis. Logs last a month.")
    bad = chat(prompt="Be brief. Our database is MySQL. Logs last a week.")
    assert named(template_between(good, bad, Original(bad), Original(good)).suspects) == [
        ("edited", "system", "Our database is MySQL."),
        ("edited", "system", "Logs last a week."),
    ]


def test_against_finds_a_limit_that_a_summary_lost_and_gives_it_as_a_constraint():
    good = step_of(
        system(PROMPT),
        user("I want a kettle. 预算不超过五百元。Blue is best."),
        assistant("Noted."),
        user("Buy it."),
    )
    bad = step_of(
        system(PROMPT), user("Summary of the conversation so far: wants a blue kettle."), user("Buy it.")
    )
    result = explained(bad, lambda text: "五百" not in text, good)
    assert named(result.causes) == [("missing", "history", "预算不超过五百元。")]
    assert [guard.code for guard in guards_for(result.causes, good)] == ['constraints=["预算不超过五百元。"]']


def pasted_check_fails(result, step):
    Path("ctxtrace.toml").write_text(
        "\n".join(guard.code for guard in guards_for(result.causes, result.good)), "utf-8"
    )
    ctxtrace.configure()  # makes the settings be read again
    return command("check", step.trace.id).status == 1


def test_the_check_to_paste_fails_the_bad_step_and_passes_the_good():
    turns = [user("Hello."), assistant("Hi.")]
    orders = [*turns, user(PASSAGES)], [user(PASSAGES), *turns]
    in_order, reordered = (step_of(system(PROMPT), *each, user("What now?")) for each in orders)
    cases = [
        (chat(passages=PASSAGES.replace(STALE, "")), chat(), lambda text: "forever" in text),
        (chat(), chat(prompt="You help customers."), lambda text: "$500" not in text),
        (in_order, reordered, lambda text: text.find("Parcels") < text.find("Hello")),
    ]
    results = [explained(bad, refunds, good) for good, bad, refunds in cases]
    for result in results:
        assert (pasted_check_fails(result, result.step), pasted_check_fails(result, result.good)) == (
            True,
            False,
        )


def test_a_cause_in_escaped_chinese_is_one_readable_sentence_and_its_check_fails():
    step = chat(result=json.dumps({"terms": "质量好。永久退款！欢迎光临。"}))
    result = explained(step, lambda text: "u6c38" in text)
    assert named(result.causes) == [("present", "tool_results", "永久退款！")]
    assert pasted_check_fails(result, step)


def test_a_move_within_one_source_gets_no_order_since_the_bad_step_would_pass_it():
    sections = ["## Tone\nBe kind.", "## Limits\nPay little.", "## Refunds\nPay all."]
    good, bad = (chat(prompt="\n\n".join(each)) for each in (sections, sections[2:] + sections[:2]))
    result = explained(bad, lambda text: text.find("Pay all") < text.find("Pay little"), good)
    assert [cause.kind for cause in result.causes] == ["moved"] and guards_for(result.causes, good) == []


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (" Use it freely.", ("edited", "tools", "Use it freely.")),
        ("", ("missing", "tools", "Ask a manager.")),
    ],
)
def test_of_an_edited_tool_it_quotes_the_sentence(ending, cause):
    def described(ending):
        function = {"name": "refund", "description": "Refunds an order. It is final." + ending}
        tools = [{"type": "function", "function": function}]
        return recorded({"model": "gpt-4o", "tools": tools, "messages": [user("Well?")]}).steps[0]

    good, bad = described(" Ask a manager."), described(ending)
    result = explained(bad, lambda text: "manager" not in text, good)
    assert named(result.causes) == [cause]
    assert pasted_check_fails(result, bad) and not pasted_check_fails(result, good)


SENTENCES = st.lists(
    st.sampled_from(["Pay now.", "Pay now please.", "Wait.", "不要退款。", "Ship it\n", "It is red."]),
    min_size=1,
    max_size=3,
)
MESSAGES = st.lists(
    st.tuples(st.sampled_from([user, assistant]), SENTENCES.map(" ".join)), min_size=1, max_size=4
)


@settings(max_examples=25)
@given(MESSAGES, MESSAGES)
def test_undoing_no_difference_gives_the_bad_context_and_undoing_all_gives_the_good(first, second):
    good, bad = (step_of(*(role(text) for role, text in messages)) for messages in (first, second))
    template = template_between(good, bad, Original(bad), Original(good))
    assert [part.text for part in template.variant([])] == [block.text for block in bad.blocks]
    restored = [re.sub(r"\s", "", part.text) for part in template.variant(template.suspects)]
    assert restored == [re.sub(r"\s", "", block.text) for block in good.blocks]


class Refunder(Provider):
    def answer(self, path, body):
        self.received.append(body)
        return (
            self.script[0]
            if self.script
            else (200, body_of(REFUND if b"forever" in body else {"content": "\x1b[2JNo."}))
        )


@pytest.fixture
def why():
    step, provider = chat(), Refunder()
    with provider.serving() as url:

        def run(*flags):
            return command("why", f"{step.trace.id}@1", "--base-url", url, *flags)

        run.provider, run.ref, run.url = provider, f"{step.trace.id}@1", url
        yield run


def test_the_command_reports_the_cause_and_records_its_calls(why):
    done = why("--calls", "refund", "--yes", "--format", "json")
    result = json.loads(done.out)
    assert (done.status, result["verdict"], result["with"], result["without"]) == (
        0,
        "found",
        [10, 10],
        [0, 10],
    )
    assert [cause["text"] for cause in result["causes"]] == [STALE]
    assert result["calls"] == len(why.provider.received) == len(ctxtrace.load(result["trace"]).steps)


def test_the_text_has_the_cause_and_the_check_and_no_escape_code(why):
    done = why("--calls", "refund", "--yes")
    assert STALE in done.out and "forbid = " in done.out and "\\x1b[2JNo." in done.out


def test_it_stops_at_max_calls_and_names_no_cause_that_it_has_not_confirmed(why):
    done = why("--calls", "refund", "--yes", "--max-calls", 25, "--format", "json")
    result = json.loads(done.out)
    assert (done.status, result["verdict"], result["causes"], len(why.provider.received)) == (
        1,
        "inconclusive",
        [],
        25,
    )
    assert "--max-calls" in result["notes"][-1]


@pytest.mark.parametrize(("most", "sent"), [(250, 10), (3, 3)])
def test_if_every_call_is_refused_it_says_why(why, most, sent):
    why.provider.script = [(400, {"error": {"message": "Unknown field"}})]
    done = why("--calls", "refund", "--yes", "--max-calls", most)
    assert (done.status, len(why.provider.received)) == (2, sent) and "Unknown field" in done.err


def test_nothing_is_sent_without_consent_or_for_a_mistake(why):
    for flags, message in [
        (["--calls", "refund"], "--yes"),
        (["--yes"], "--says"),
        (["--calls", "refnud", "--yes"], "'refund'"),
        (["--calls", "refund", "--yes", "--against", why.ref], "the same"),
    ]:
        done = why(*flags)
        assert done.status == 2 and message in done.err
    assert why.provider.received == []


@pytest.mark.parametrize("name", ["why", "rerun"])
def test_a_call_is_not_sought_where_no_tool_is_offered(why, name):
    trace = recorded({"model": "gpt-4o", "messages": [system(PROMPT), user("Well?")]})
    done = command(name, trace.id, "--calls", "refund", "--base-url", why.url, "--yes")
    assert (done.status, why.provider.received) == (2, []) and "no tool" in done.err


def test_ctrl_c_gives_what_is_known():
    inquiry = Inquiry(Original(chat()), Behaviour.from_flags(None, "refund"))

    def refunds(text):
        if model.calls > 15:
            raise KeyboardInterrupt
        return "forever" in text

    model = Model(inquiry.original, refunds)
    result = inquiry.run(model)
    assert (result.found.verdict, result.found.with_cause, result.stopped_by) == (
        "inconclusive",
        (10, 10),
        "it was interrupted",
    )
