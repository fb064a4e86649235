import base64
import json
import random
import re

import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace

BYTES = random.Random(1).randbytes(900)
BLOB = base64.b64encode(BYTES).decode()
CHINESE = "您的包裹已经到达上海分拨中心，预计明天上午送达，请保持电话畅通。"
RECORD = json.dumps({"order": 7, "lines": [{"item": "lamp", "eur": 30}]})
MILD = "[(1, 'Ada'), (2, 'Bo')]", json.dumps({"status": 200, "body": RECORD}), "['red', 'green']"
MANGLED = {
    "{'id': 7, 'paid': True}": "repr",
    "Result: {'id': 7}": "repr",
    "[{'id': 7},\n {'id': 8}]": "repr",
    MILD[2]: "repr",
    MILD[0]: "repr",
    "[(1, Decimal('2.50')), (2, Decimal('4.00'))]": "repr",
    "Order(id=7, state='paid')": "repr",
    "[TextContent(type='text', text='ok')]": "repr",
    "meta=None content=[TextContent(type='text', text='ok')] isError=False": "repr",
    "b'{\"id\": 7}'": "repr",
    json.dumps({"result": str({"id": 7, "state": "paid"}), "ok": True}): "repr",
    "[object Object],[object Object]": "object's name",
    "Found 1 order\n订单：[object Object]": "object's name",
    '{"id": 7, "address": "[object Object]"}': "object's name",
    "<coroutine object fetch at 0x7f3a2c1d9e50>": "object's name",
    "<Response [200]>": "object's name",
    json.dumps(RECORD): "twice",
    json.dumps(json.dumps(RECORD)): "twice",
    MILD[1]: "twice",
    json.dumps({"body": json.dumps([json.loads(RECORD)] * 4, indent=2)}): "twice",
    json.dumps({"note": CHINESE}): "escapes",
    json.dumps("🙂" * 15): "escapes",
    json.dumps({"note": json.dumps(CHINESE)}): "escapes",
    f"![plan](data:image/png;base64,{BLOB})": "base64",
    base64.encodebytes(BYTES).decode(): "base64",
    json.dumps({"pdf": base64.encodebytes(BYTES).decode()}): "base64",
}
SOUND = [
    RECORD,
    '"Paid in full."',
    json.dumps({"line": f"alert({json.dumps(CHINESE)})"}),
    json.dumps({"note": CHINESE}, ensure_ascii=False),
    json.dumps({"note": CHINESE[:19]}),
    json.dumps({"note": CHINESE, "text": "plain words " * 300}),
    json.dumps({"id": 7, "tags": '["a"]', "text": "plain words " * 10}),
    "Why does my page show [object Object] after login?",
    "TypeError: [object Object]",
    "Use it so:\n```python\n{'id': 7}\n```",
    "status=ok count=3",
    "{'id': 7} is the shape that it returns.",
    BLOB[:990],
    BYTES.hex(),
    "GATTACA" * 300,
    json.dumps({"encrypted_content": BLOB}),
]


def findings(*contexts):
    return [found for found in ctxtrace.check(recorded(*contexts)).findings if found.rule == "serialization"]


def of_result(text, tool="get_order", **arguments):
    return findings([user("Look it up."), *tool_turn(tool, arguments, text)])


@pytest.mark.parametrize(("text", "kind"), MANGLED.items(), ids=range(len(MANGLED)))
def test_mangled_results(text, kind):
    [found] = of_result(text)
    severity = "info" if text in MILD else "warning"
    assert kind in found.message and "tokens" in found.message and found.severity == severity


@pytest.mark.parametrize("text", SOUND, ids=range(len(SOUND)))
def test_sound_results(text):
    assert of_result(text) == []


@pytest.mark.parametrize("text", MANGLED, ids=range(len(MANGLED)))
def test_a_file_or_a_program_may_hold_anything(text):
    assert of_result(text, "runShell") == of_result(text, "fetch", path="a/b.txt") == []


def test_what_is_put_round_a_programs_output_counts():
    assert of_result(str({"stdout": "ok", "returncode": 0}), "bash")
    assert of_result(json.dumps({"stdout": CHINESE}), "bash")
    assert not of_result(json.dumps({"stdout": json.dumps(CHINESE)}), "bash")
    assert of_result(BLOB, "read_file", path="plan.png")


@pytest.mark.parametrize(("action", "count"), [("get_order", 1), ("python_repl", 0)])
def test_an_observation_goes_by_its_action(action, count):
    said = assistant(f"Thought: look.\nAction: {action}\nAction Input: 7")
    assert len(findings([user("Look it up."), said, user("Observation: {'id': 7}")])) == count


@pytest.mark.parametrize(
    ("parts", "count"),
    [
        ([system("Be brief.\nCustomer: [object Object]"), user("Hi")], 1),
        ([system("Be brief.\n\n## User profile\n{'tier': 'gold'}"), user("Hi")], 1),
        ([system("Answer from [Document(metadata={}, page_content='Open at 9.')]"), user("Hi")], 1),
        ({"memory": json.dumps([CHINESE]), "query": "在哪？"}, 1),
        ([user(f"Describe data:image/png;base64,{BLOB}")], 1),
        ([user("Hi"), assistant("[TextBlock(text='Hello', type='text')]"), user("Go on")], 1),
        ([system("Reply in this form: {'label': 'spam'}"), user("Hi")], 0),
        ([user("My page shows this:\n[object Object]\nWhy?")], 0),
        ([user(f"Decode {json.dumps(CHINESE)}")], 0),
        ([user("Give me a dict."), assistant("{'a': 1}"), user("Thanks")], 0),
    ],
)
def test_outside_results(parts, count):
    assert len(findings(parts)) == count


def test_one_finding_for_a_tool_with_its_cost_until_it_leaves():
    first, second = (tool_turn("track", {"n": n}, json.dumps([n, CHINESE])) for n in range(2))
    ask = [user("包裹在哪？")]
    [found] = findings(ask, ask + first, ask + first + second, [*ask, assistant("明天到。")])
    wasted, tokens = map(int, re.search(r"about (\d+) of its (\d+)", found.message).groups())
    assert (found.step, found.last_step) == (2, 3) and tokens / 2 < wasted < tokens
    assert "1 more" in found.message


def test_json_encoded_twice_inside_a_field():
    rows = json.dumps(json.dumps([{"sku": "A1", "name": "lamp"}]))
    trace = recorded([user("Check the stock."), *tool_turn("stock", {}, json.dumps({"result": rows}))])
    assert [found.rule for found in ctxtrace.check(trace).findings] == ["serialization"]


@pytest.mark.parametrize(("kind", "source"), [("Acme.ThinkingPart", "reasoning"), ("Acme.Blob", "other")])
def test_a_frameworks_own_part_is_not_text_that_the_model_read(kind, source):
    sealed = base64.b64encode(bytes(range(256)) * 5).decode()
    reply = {"role": "assistant", "content": [{"type": kind, "content": {"text": "", "data": sealed}}]}
    trace = recorded([user("Is it open?"), reply, user("And tomorrow?")])
    assert trace.steps[0].sections[1].source == source
    assert ctxtrace.check(trace).verdicts["serialization"] == "pass"


def test_a_shell_called_through_a_function_tag_may_print_a_repr():
    call = assistant(
        "Let me run it.\n\n<function=bash>\n<parameter=command>python a.py</parameter>\n</function>"
    )
    trace = recorded([user("Fix it."), call, user("OBSERVATION:\nOrderedDict([('units', 'K')])")])
    assert ctxtrace.check(trace).verdicts["serialization"] == "pass"


@pytest.mark.parametrize(
    ("arguments", "severity"), [({"command": "gh api"}, "info"), ({"path": "a"}, "warning")]
)
def test_base64_that_the_models_own_command_printed_is_info(arguments, severity):
    found = of_result(json.dumps({"content": BLOB, "encoding": "base64"}), "exec", **arguments)
    assert [each.severity for each in found] == [severity]


def test_json_in_a_field_that_wastes_little_is_info():
    page = json.dumps({"text": ("The depot opens at nine and closes at five. " * 4 + "\n") * 30})
    assert [each.severity for each in of_result(json.dumps({"result": page}))] == ["info"]
