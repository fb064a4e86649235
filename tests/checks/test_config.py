import json
from pathlib import Path

import pytest
from support import command, recorded, system, user

import ctxtrace


@pytest.fixture
def crowded():
    """A context that fills 85% of its window."""
    parts = [system("You book tables."), user("A table for two. " * 40)]
    return recorded(parts, window=round(recorded(parts).steps[0].total / 0.85))


def alarms(trace, *flags):
    report = json.loads(command("check", trace.id, "--format", "json", *flags).out)["traces"][0]
    return [(each["rule"], each["severity"]) for each in report["findings"] if each["severity"] != "info"]


def settle(text):
    Path("ctxtrace.toml").write_text(text, encoding="utf-8")
    ctxtrace.configure()


@pytest.mark.parametrize(
    ("settings", "found"),
    [
        ("", [("near-limit", "warning")]),
        ('[rules.near-limit]\nshare = "90%"', []),
        ("[rules.Near_Limit]\nShare = 0.9", []),
        ('[rules.near-limit]\nseverity = "error"', [("near-limit", "error")]),
        ('[rules]\nnear-limit = "info"', []),
        ("[rules]\nnear-limit = false", []),
        ('ignore = ["near-limit"]', []),
        ('select = "residue, goal-visible"', []),
    ],
)
def test_settings_change_the_findings(crowded, settings, found):
    settle(settings)
    assert alarms(crowded) == found
    from_python = ctxtrace.check(crowded).findings
    assert [(each.rule, each.severity) for each in from_python if each.severity != "info"] == found


def test_flags_outweigh_the_settings(crowded):
    assert alarms(crowded, "--ignore", "residue,near-limit") == alarms(crowded, "--select", "residue") == []
    settle('ignore = ["near-limit"]')
    assert alarms(crowded, "--select", "near-limit") == [("near-limit", "warning")]


def test_a_rule_that_is_off_keeps_its_line_in_the_checklist(crowded):
    lines = command("check", crowded.id, "--ignore", "near-limit").out.splitlines()
    assert lines[5].split() == ["-", "skip", "near-limit", "turned", "off"]


def test_a_variable_holds_a_table_as_json(crowded, monkeypatch):
    monkeypatch.setenv("CTXTRACE_RULES", '{"near-limit": {"share": 0.9}}')
    assert alarms(crowded) == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('ignore = ["near-limt"]', "near-limit"),
        ("[rules.residu]", "residue"),
        ("[rules.near-limit]\nshar = 0.9", "'share'"),
        ("[rules.near-limit]\nshare = 90", '"80%" or 0.8'),
        ('[rules.near-limit]\nseverity = "warn"', "'warning'"),
        ("[budgets]\nretreival = 100", "'retrieval'"),
        ('[budgets]\nretrieval = "lots"', "a number of tokens"),
        ('order = ["system", "system"]', "twice"),
        ("constraints = 5", "a list of strings"),
        ("budget = 5", "'budgets'"),
    ],
)
def test_a_slip_is_an_error_that_names_the_cure(crowded, settings, said):
    settle(settings)
    done = command("check", crowded.id)
    assert (done.status, done.out) == (2, "") and said in done.err


def test_a_slip_in_a_checks_setting_does_not_stop_recording():
    settle('ignore = ["near-limt"]')
    assert ctxtrace.dump_context("kept", "Hello.").path.exists()


def test_a_rule_shows_options_that_can_be_pasted(crowded):
    shown = command("rules", "near-limit").out
    settle(shown[shown.index("[rules.near-limit]") :])
    assert command("check", crowded.id).status == 0
    assert alarms(crowded) == [("near-limit", "warning")]
