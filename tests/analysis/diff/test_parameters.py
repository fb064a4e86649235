import json
from pathlib import Path

import pytest
from support import command, recorded, user

import ctxtrace

FORMATS = ["text", "json", "markdown", "github", "junit"]


def run(options=None, **parameters):
    return recorded({"model": "gpt-4o", "messages": [user("Refund order 42")], **parameters}, **options or {})


def named(before, after):
    report = json.loads(command("diff", before, after, "--format", "json").out)
    return [(each["name"], each["before"], each["after"]) for each in report["parameters"]]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("policy", [(), ("--only", "system"), ("--max-growth", "10")])
def test_every_format_names_them_and_only_exact_fails(format, policy):
    ids = run(tool_choice="auto", max_tokens=1000).id, run(model="gpt-4.1-nano", tool_choice="none").id
    for flags, status in (((), 0), (("--exact",), 1)):
        done = command("diff", *ids, "--format", format, *policy, *flags)
        assert done.status == status
        assert all(word in done.out for word in ("gpt-4.1-nano", "tool_choice", "max_tokens"))


def test_from_python_they_are_a_difference_only_when_exact():
    before, after = run(temperature=0), run(temperature=1)
    assert ctxtrace.diff(before, after).identical and not ctxtrace.diff(before, after, exact=True).identical


def test_a_nested_parameter_is_named_by_its_path_and_a_callers_id_is_none():
    before, after = (
        run(reasoning={"effort": effort}, user=effort, metadata={"a": effort}) for effort in ("low", "high")
    )
    assert named(before.id, after.id) == [("reasoning.effort", "low", "high")]


def test_a_baseline_is_compared_by_what_it_keeps():
    same = run(seed=7, stream=True, user="u1", temperature=0, service_tier="flex")
    command("snapshot", same.id, "-o", "baseline.json")
    assert command("diff", "baseline.json", same.id, "--exact").status == 0
    assert named("baseline.json", run(temperature=0, top_p=0.5).id) == [
        ("service_tier", "flex", None),
        ("top_p", None, 0.5),
    ]


@pytest.mark.parametrize(
    ("changed", "word"),
    [
        ({"model": "gpt-4.1"}, "gpt-4.1"),
        ({"temperature": 1}, "temperature"),
        ({"options": {"goal": "Repay"}}, "Repay"),
    ],
)
def test_a_snapshot_takes_up_a_new_model_parameter_or_declaration(changed, word):
    for trace in (run(), run(**changed)):
        command("snapshot", trace.id, "-o", "baseline.json")
    assert word in Path("baseline.json").read_text()
