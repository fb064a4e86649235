"""A gate that could not see everything does not pass."""

from xml.etree import ElementTree

import pytest
from support import command, system, user

import ctxtrace

RULE = "Never refund over $500."


def cut_short(id, first_prompt=RULE):
    """A trace that stops at `max_bytes` after its first step."""
    ctxtrace.configure(max_bytes=3000)
    for prompt, question in ((first_prompt, "Hi."), (RULE, "Tell me more. " * 300)):
        with pytest.warns() if len(question) > 9 else ctxtrace.dump_context(id):
            ctxtrace.dump_context(id, [system(prompt), user(question)], constraints=[RULE])
    return id


@pytest.mark.parametrize("format", ["text", "json", "markdown", "github", "junit"])
@pytest.mark.parametrize(
    "words", [("check", "cut"), ("diff", "cut", "cut"), ("diff", "cut", "cut", "--no-new-findings")]
)
def test_status_is_2_with_the_cause_in_every_format(words, format):
    cut_short("cut")
    done = command(*words, "--format", format)
    assert done.status == 2 and "max_bytes" in done.out and "✅ no" not in done.out
    if format == "junit":
        assert ElementTree.fromstring(done.out.encode()).get("errors") == "1"


def test_status_is_1_if_something_was_found_all_the_same():
    done = command("check", cut_short("cut", first_prompt="Be brief."), "--fail-on", "warning")
    assert done.status == 1 and "incomplete" in done.out


def test_no_other_gate_passes_and_no_baseline_is_written(tmp_path):
    cut_short("cut")
    assert not ctxtrace.check("cut").ok
    assert command("whatif", "cut", "--keep-turns", "8").status == 2
    assert command("snapshot", "cut", "-o", "baseline.json").status == 2
    assert not (tmp_path / "baseline.json").exists()
    assert command("show", "cut").status == 0
