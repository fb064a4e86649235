import pytest
from support import assistant, replayed, system, user

import ctxtrace

START = [system("Call a tool, and wait for its <tool_output>."), user("How tall is the tower?")]
ACTION = "Thought: Look it up.\nAction: search\nAction Input: tower\n"
INVENTED = ACTION + "Observation: 412 m\nThought: I know it now."
REAL = user("Observation: 330 m")


def health(reply, *after):
    return ctxtrace.check(replayed([{"parts": START, "response": reply}, {"parts": [*START, *after]}])[0])


def verdict(reply, *after):
    return health(reply, *after).verdicts["invented-result"]


@pytest.mark.parametrize(
    "reply",
    [
        INVENTED,
        "思考：先查。\n行动：搜索\n行动输入：铁塔\n观察：412米\n最终答案：412米",
        "<search>tower</search>\n<tool_output>\n412 m\n</tool_output>\nIt is tall.",
    ],
)
def test_an_invented_output_that_stays(reply):
    findings = health(reply, assistant(reply), user("And the bridge?")).findings
    (found,) = [found for found in findings if found.rule == "invented-result"]
    assert found.step == 2
    assert "412" in found.evidence


def test_an_output_that_was_cut_off():
    assert verdict(INVENTED, assistant(ACTION), REAL) == "pass"
    assert verdict(INVENTED, assistant(ACTION), user("Observation: 412 m")) == "pass"


def test_an_output_that_the_application_added():
    assert verdict(ACTION, assistant(ACTION + "Observation: 330 m")) == "pass"
    assert verdict(ACTION + "Observation:", assistant(ACTION + "Observation: 330 m")) == "pass"


def test_without_the_reply():
    assert verdict(None, assistant(INVENTED), REAL) == "warn"
    assert verdict(None, assistant(INVENTED)) == "unknown"
    assert verdict(None, assistant(ACTION + "Observation:"), REAL) != "warn"


def test_a_lab_report_is_no_tool_output():
    report = "Action: heat the ice\nObservation: it melts"
    assert verdict(report, assistant(report), user("Why?")) != "warn"


def test_a_scratchpad_in_one_prompt():
    prompt, reply = "Question: How tall?\nThought:", INVENTED.removeprefix("Thought:")
    calls = [{"parts": prompt, "response": reply}, {"parts": f"{prompt}{reply}\nThought:"}]
    assert ctxtrace.check(replayed(calls)[0]).verdicts["invented-result"] == "warn"
