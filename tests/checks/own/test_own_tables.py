import json
from dataclasses import replace
from pathlib import Path

import pytest
from support import assistant, command, recorded, replayed, system, tool_turn, user

import ctxtrace
from ctxtrace.checks.identity import new_alarms
from ctxtrace.model import Lack

HOSTS = r"""
forbid = '\.corp\.example'
sources = ["retrieval"]
severity = "error"
message = "An internal host name reached the model."
"""
LEAK = {"system": "You help.", "docs": ["See db7.corp.example for more."], "query": "Where is it?"}


def define(table, name="mine"):
    Path("ctxtrace.toml").write_text(f"select = ['{name}']\n[rules.'{name}']\n{table}", encoding="utf-8")
    ctxtrace.configure()


def spans(trace):
    return [(finding.step, finding.last_step) for finding in ctxtrace.check(trace).findings]


def test_a_forbidden_text_is_one_finding_for_all_its_steps():
    define(HOSTS)
    trace = recorded(LEAK | {"docs": ["Nothing."]}, LEAK, LEAK | {"query": "And now?"})
    done = command("check", trace.id, "--format", "json")
    (finding,) = json.loads(done.out)["traces"][0]["findings"]
    assert (done.status, finding["rule"], finding["step"], finding["last_step"]) == (1, "mine", 2, 3)
    assert finding["message"] == "An internal host name reached the model."
    assert '".corp.example"' in finding["evidence"] and "db7" not in done.out
    assert command("check", trace.id, "--ignore", "mine").status == 0
    assert spans(recorded({"system": "See db7.corp.example."})) == []


@pytest.mark.parametrize("format", ["text", "json", "markdown", "github", "junit"])
def test_a_private_match_is_in_no_report(format):
    define(r"forbid = '\d{3}-\d\d-\d{4}'", "不要证件号")
    trace = recorded({"docs": [{"title": "file 078-05-1120", "text": "Her number is 078-05-1120."}]})
    out = command("check", trace.id, "--format", format).out
    assert "不要证件号" in out and "1120" not in out
    assert "1120" not in str(ctxtrace.check(trace).findings[0].identities)


@pytest.mark.parametrize(
    ("table", "steps"),
    [
        ("forbid = '退款'\nsources = 'user'", [(1, 2)]),
        ("forbid = '退款'\nsources = 'history'", [(3, 3)]),
        ("forbid = '退款'", [(1, 3)]),
        ("forbid = '(?i)\\bREFUSED'", [(2, 3)]),
        ("forbid = '已关闭'\nsources = ['Tool-Results']", [(2, 3)]),
        ("require = '退款'\nsources = 'user'", [(3, 3)]),
        ("require = '退款'", []),
        ("require = '.'\nsources = 'retrieval'", [(1, 3)]),
        ("require = 'never said'\nlanes = ['billing']", []),
    ],
)
def test_sources_are_those_of_each_step(table, steps):
    first = [system("You help."), user("我要退款")]
    second = [*first, *tool_turn("look", {}, json.dumps({"state": "已关闭\nrefused"}))]
    trace = recorded(first, second, [*second, assistant("No."), user("Why?")])
    define(table)
    assert spans(trace) == steps


def test_another_word_or_source_is_a_new_finding_and_another_value_is_not():
    define(r"forbid = 'falcon|osprey|T-\d+'")

    def is_new(before, after):
        return bool(list(new_alarms(*(ctxtrace.check(recorded(each)).findings for each in (before, after)))))

    assert is_new({"docs": ["falcon"]}, {"docs": ["falcon and osprey"]})
    assert is_new({"docs": ["falcon"]}, {"memory": "falcon"})
    assert not is_new({"docs": ["falcon T-12"]}, {"docs": ["Hello.", "T-977, falcon"]})


def test_what_one_agent_lacks_does_not_excuse_another():
    define("require = 'Today is'")

    def findings(prompt):
        calls = [
            {"parts": {"system": "Title it."}, "agent": "titles"},
            {"parts": {"system": prompt}, "agent": "desk"},
        ]
        return ctxtrace.check(replayed(calls)[0]).findings

    assert [each.step for each in new_alarms(findings("Today is Monday."), findings("You help."))] == [2]


def test_text_that_is_not_there_is_unknown():
    define("require = 'Today is'\nsources = 'system'")
    imported = recorded([user("Hello.")])
    imported.run.origin = replace(imported.run.origin, lacks=(Lack.SYSTEM_PROMPT,))
    held = recorded({"model": "gpt-5", "prompt": {"id": "pmpt_1"}, "input": "Hello."})
    ctxtrace.configure(content=False)
    unstored = recorded([system("You help.")])
    assert {ctxtrace.check(trace).verdicts["mine"] for trace in (imported, held, unstored)} == {"unknown"}
    assert "? unknown mine                 The text was not stored." in command("check", unstored.id).out


@pytest.mark.parametrize(
    ("name", "table", "said"),
    [
        ("mine", "forbid = '(a'", "not a regular expression"),
        ("mine", "forbid = 'a|'", "matches any text"),
        ("mine", "require = ''", "matches any text"),
        ("mine", 'forbid = "\\bcat"', "backspace"),
        ("mine", "forbid = ['a', 'b']", "one regular expression"),
        ("mine", "forbid = 'a'\nrequire = 'b'", "both require and forbid"),
        ("mine", "message = 'Hello.'", "needs require or forbid"),
        ("mine", "forbids = 'a'", "Did you mean 'forbid'?"),
        ("mine", "severity = 'error'", "--plugin"),
        ("mine", "forbid = 'a'\nsource = 'system'", "Did you mean 'sources'?"),
        ("mine", "forbid = 'a'\nsources = ['retreival']", "Did you mean 'retrieval'?"),
        ("mine", "forbid = 'a'\nsources = []", "names no source"),
        ("mine", "forbid = 'a'\nsources = ['unseen']", "holds no text"),
        ("mine", "forbid = 'a'\nseverity = 'fatal'", "no severity"),
        ("mine", "forbid = 'a'\nmessage = 5", "must be a string"),
        ("Near_Limit", "forbid = 'a'", "taken by a built-in rule"),
        ("a, b", "forbid = 'a'", "cannot be a rule's name"),
    ],
)
def test_a_slip_stops_the_check_and_not_the_recording(name, table, said):
    Path("ctxtrace.toml").write_text(f"[rules.'{name}']\n{table}", encoding="utf-8")
    done = command("check", recorded("Hello.").id)
    assert (done.status, done.out) == (2, "") and said in done.err


def test_a_pattern_that_backtracks_for_ever_is_stopped(monkeypatch):
    monkeypatch.setattr("ctxtrace.text.expressions.SECONDS_PER_TEXT", 0.02)
    define("forbid = '(a|aa)+$'")
    done = command("check", recorded("a" * 80 + "!").id)
    assert done.status == 2 and "rules.mine" in done.err and "takes too long" in done.err


def test_an_exported_page_does_not_list_the_other_forbidden_words():
    define("forbid = 'falcon|osprey'")
    page = command("export", recorded("About falcon.").id, "--format", "html").out
    assert "forbidden text" in page and "osprey" not in page


def test_rules_explains_it():
    define(HOSTS, "no-internal-hosts")
    assert "Your own, from the settings\nno-internal-hosts " in command("rules").out
    assert "An internal host name" in command("rules", "no_internal_hosts").out


def test_accepting_one_word_leaves_the_other_forbidden():
    define("forbid = 'falcon|osprey'\nseverity = 'error'")
    assert command("accept", recorded({"docs": ["falcon"]}).id, "--reason", "It is public.").status == 0
    assert command("check", recorded({"docs": ["Hello."]}, {"docs": ["The falcon."]}).id).status == 0
    assert command("check", recorded({"docs": ["falcon, osprey"]}).id).status == 1
