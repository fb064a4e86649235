import subprocess
import sys

import pytest

import ctxtrace

HEAD = """
import asyncio, os, subprocess, sys, threading
import pytest
import ctxtrace
from ctxtrace import dump_context

def ask(question="Hello", id=None):
    prompt = os.environ.get("SYSTEM_PROMPT", "Be brief.")
    dump_context(id, [{"role": "system", "content": prompt}, {"role": "user", "content": question}])
"""
ONE = """
def test_one(context_snapshot):
    with context_snapshot():
        ask()
"""


def steps_in(path):
    return [step for trace in ctxtrace.load_all(path) for step in trace.steps]


@pytest.fixture
def project(pytester, inner_pytest):
    """Runs pytest on a module."""

    def run(*words, code=None):
        if code:
            (pytester.path / "test_app.py").write_text(HEAD + code, "utf-8")
        return inner_pytest(*words)

    run.folder = pytester.path / "__contexts__" / "test_app"
    return run


def test_missing_then_written_then_changed(project, monkeypatch):
    missing = project(code=ONE)
    missing.assert_outcomes(failed=1)
    missing.stdout.fnmatch_lines(
        ["*no baseline*test_one.json.", "*pytest --ctxtrace-update test_app.py::test_one"]
    )
    assert not project.folder.exists()
    project("--ctxtrace-update").stdout.fnmatch_lines(["*baselines written*", "*test_one.json", "*1 passed*"])
    project().assert_outcomes(passed=1)
    monkeypatch.setenv("SYSTEM_PROMPT", "Be kind.")
    changed = project()
    changed.assert_outcomes(failed=1)
    changed.stdout.fnmatch_lines(["edited*system*", "*kind*", "To accept it:*--ctxtrace-update*"])


def test_every_kind_of_test_has_a_baseline_of_its_own_under_xdist(project):
    code = """
@pytest.mark.parametrize("case", ["a", "A", "a/b", "a:b", "../..", "退款", "x" * 300, "x" * 301, "", "a+2", "a]::[b"])
def test_cases(context_snapshot, case):
    with context_snapshot():
        ask(f"Case {case}")

class TestShop:
    def test_blocks(self, context_snapshot):
        for number, name in enumerate([None, None, "last"]):
            with context_snapshot(name):
                ask(f"Block {number}", "fixed-id")

@pytest.mark.asyncio
async def test_async(context_snapshot):
    async with context_snapshot():
        await asyncio.gather(*(asyncio.to_thread(ask, question) for question in "abc"))
"""
    plugins = ["-p", "xdist.plugin", "-n", "2"]
    plugins += ["-p", "pytest_asyncio.plugin", "-o", "asyncio_default_fixture_loop_scope=function"]
    project(*plugins, "--ctxtrace-update", code=code).assert_outcomes(passed=13)
    names = {path.name.casefold() for path in project.folder.iterdir()}
    assert len(names) == 15
    assert any(name.startswith("test_cases-退款~") for name in names)
    assert {"test_cases-a.json", "testshop.test_blocks+2.json", "testshop.test_blocks+last.json"} < names
    assert len(steps_in(project.folder / "TestShop.test_blocks+last.json")) == 1
    (project.folder / "test_gone.json").touch()
    again = project(*plugins)
    again.assert_outcomes(passed=13)
    again.stdout.fnmatch_lines(["*unused baselines*", "*test_gone.json", "*13 passed*"], consecutive=True)


def test_all_calls_are_captured_whatever_the_settings_and_none_reach_the_trace_folder(
    project, pytester, monkeypatch
):
    code = """
def test_one(context_snapshot):
    ctxtrace.configure(sample=0, max_bytes=10)
    with dump_context("outer", goal="Help"), context_snapshot():
        ctxtrace.configure(dir="mine", disable=True)
        ask("enclosed")
        with dump_context("fixed-id"):
            ask("wrapped, card 4242")
        thread = threading.Thread(target=ask, args=["threaded"])
        thread.start()
        thread.join()
        subprocess.run([sys.executable, "-c", "import ctxtrace; ctxtrace.dump_context('child', 'spawned')"])
    assert dump_context("later", "not recorded").path is None
    assert "CTXTRACE_DIR" not in os.environ
"""
    pytester.makefile(".toml", ctxtrace='content = false\nredact = ["4242"]')
    monkeypatch.setenv("CTXTRACE_DISABLE", "1")
    project("--ctxtrace-update", code=code).assert_outcomes(passed=1)
    asked = {step.sections[-1].text: step.declared.goal for step in steps_in(project.folder)}
    assert asked == {
        "enclosed": "Help",
        "wrapped, card [masked:redact]": "Help",
        "threaded": "Help",
        "spawned": None,
    }
    assert not any((pytester.path / name).exists() for name in (".ctxtrace", "mine"))


def test_misuse_fails_with_its_cause_and_writes_nothing(project):
    code = """
def test_nothing(context_snapshot):
    with context_snapshot():
        pass

def test_raises(context_snapshot):
    with context_snapshot():
        ask()
        raise KeyError("its own error")

def test_nested(context_snapshot):
    with context_snapshot(), context_snapshot():
        ask()

def test_same_name(context_snapshot):
    with context_snapshot("a"), context_snapshot("a"):
        ask()

def test_policy(context_snapshot):
    with context_snapshot(only="sistem"):
        ask()

def test_not_entered(context_snapshot):
    context_snapshot()
"""
    done = project("--ctxtrace-update", code=code)
    done.assert_outcomes(failed=5, passed=1, errors=1)
    causes = [
        "does nothing by itself",
        "no model call",
        "its own error",
        "cannot overlap",
        "two context_snapshot",
        "sistem",
    ]
    done.stdout.fnmatch_lines([f"*{cause}*" for cause in causes])
    assert not project.folder.exists()


def test_a_policy_and_a_clock(project, monkeypatch):
    code = """
POLICIES = {"plain": {}, "exact": {"exact": True}, "only": {"only": "user"}, "growth": {"max_growth": 20}, "findings": {"no_new_findings": True}}

@pytest.mark.parametrize("policy", POLICIES)
def test_one(context_snapshot, policy):
    with context_snapshot(**POLICIES[policy]):
        ask()
"""
    monkeypatch.setenv("SYSTEM_PROMPT", "Current time: 2026-03-01 09:00:00")
    project("--ctxtrace-update", code=code)
    monkeypatch.setenv("SYSTEM_PROMPT", "Current time: 2026-03-02 10:00:00")
    project("--ctxtrace-update").stdout.fnmatch_lines(
        ["*written*", "*-exact.json", "", "*5 passed*"], consecutive=True
    )
    monkeypatch.setenv("SYSTEM_PROMPT", "Answer at length, and give three examples with every answer. " * 3)
    project("-v").stdout.fnmatch_lines(
        ["*plain] FAILED*", "*exact] FAILED*", "*only] PASSED*", "*growth] FAILED*", "*findings] PASSED*"]
    )


def test_a_changed_model_passes_and_is_listed_until_the_baseline_is_updated(project, monkeypatch):
    code = """
def test_one(context_snapshot):
    with context_snapshot():
        ctxtrace.dump_context("a", "Hello.", model=os.environ["MODEL"])
"""
    monkeypatch.setenv("MODEL", "gpt-4o")
    project("--ctxtrace-update", code=code)
    monkeypatch.setenv("MODEL", "gpt-4.1")
    project().stdout.fnmatch_lines(["*test_one.json: changed model: gpt-4o → gpt-4.1*", "*1 passed*"])
    project("--ctxtrace-update")
    project().stdout.no_fnmatch_line("*changed model*")


def test_unused_baselines_are_reported_only_when_that_is_certain(project, monkeypatch):
    other = """
def test_other():
    if os.environ.get("SKIP"):
        pytest.skip()
"""
    project("--ctxtrace-update", code=ONE + other)
    for path in (project.folder / "test_gone.json", project.folder.with_name("test_renamed") / "test_a.json"):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    project().stdout.fnmatch_lines(
        ["*ctxtrace: unused*", "*test_gone.json", "*test_a.json", "", "*2 passed*"], consecutive=True
    )
    for words in (["-k", "other"], ["test_app.py::test_other"], ["--collect-only"]):
        project(*words).stdout.no_fnmatch_line("*ctxtrace: unused*")
    monkeypatch.setenv("SKIP", "1")
    project().stdout.no_fnmatch_line("*ctxtrace: unused*")


def test_importing_the_plugin_loads_nothing_else():
    code = "import sys, pytest; had = set(sys.modules); import ctxtrace.pytest_plugin; print(*sorted(set(sys.modules) - had))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["ctxtrace", "ctxtrace.folders", "ctxtrace.pytest_plugin", "ctxtrace.testing"]
