"""Settings outlast a change of directory, and reach child processes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from stored import python

from ctxtrace import CtxtraceError, configure
from ctxtrace.settings import current, overriding

SHOW = "from ctxtrace.settings import current; print(ascii(current()))"


@pytest.fixture
def elsewhere(tmp_path_factory):
    return tmp_path_factory.mktemp("elsewhere")


def child(program=SHOW, **options):
    return subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60, **options).strip()


def test_a_file_holds_after_a_move_between_the_import_and_the_first_recording(elsewhere):
    Path("ctxtrace.toml").write_text("dir = 'kept'\ncontent = false")
    python(f"import ctxtrace, os; os.chdir({str(elsewhere)!r}); ctxtrace.dump_context('t', 'asthma')")
    (trace,) = Path("kept").glob("*.jsonl")
    assert b"asthma" not in trace.read_bytes()


def test_privacy_is_the_strictest_of_the_files_met_and_the_rest_is_the_nearest(tmp_path_factory, monkeypatch):
    texts = [
        "dir = 'first'\nredact = ['a']\nsample = 0.5",
        "content = false\nredact = ['b']\nsample = 0.9",
        "content = true\nmax_bytes = 9",
    ]
    for text in texts:
        monkeypatch.chdir(tmp_path_factory.mktemp("project"))
        Path("ctxtrace.toml").write_text(text)
        found = current()
    assert (found.content, found.sample, {each.pattern for each in found.redact}) == (False, 0.5, {"a", "b"})
    assert (found.dir, found.max_bytes) == (Path.cwd() / ".ctxtrace", 9)
    assert child() == ascii(found)
    configure(content=True)
    assert current().content


def test_a_bad_file_is_not_escaped_by_a_move(elsewhere, monkeypatch):
    Path("ctxtrace.toml").write_text("contents = false")
    with pytest.raises(CtxtraceError):
        current()
    monkeypatch.chdir(elsewhere)
    with pytest.raises(CtxtraceError, match="Did you mean 'content'"):
        current()


def test_a_configured_folder_stays_where_it_was(tmp_path, elsewhere, monkeypatch):
    configure(dir="runs")
    monkeypatch.chdir(elsewhere)
    assert current().dir == tmp_path / "runs"


def test_a_file_reaches_a_child_in_another_folder_though_the_parent_only_imported(elsewhere):
    Path("ctxtrace.toml").write_text("dir = 'kept'\nredact = ['''(?x) card\n \\d+''']")
    start = f"subprocess.run([sys.executable, '-c', {SHOW!r}], cwd={str(elsewhere)!r})"
    assert python(f"import ctxtrace, subprocess, sys; {start}") == ascii(current())


def test_configured_values_reach_a_grandchild_whole_until_taken_back(elsewhere):
    plain = child()
    chosen = {
        "dir": "轨迹",
        "content": False,
        "sample": 0.25,
        "redact": [re.compile("card  # its number\n \\d+", re.I | re.X), "two\nlines"],
        "models": {"Ours": {"window": 9}},
        "ignore": ["near-limit"],
    }
    configure(**chosen)
    start = f"subprocess.run([sys.executable, '-c', {SHOW!r}])"
    middle = f"import ctxtrace, subprocess, sys; ctxtrace.configure(max_bytes=None); {start}"
    assert child(middle, cwd=elsewhere) == ascii(current())
    configure(**dict.fromkeys(chosen))
    assert child() == plain


def test_a_spawned_worker_stores_no_text(traces):
    python("""
        import ctxtrace, multiprocessing
        ctxtrace.configure(content=False)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(ctxtrace.dump_context, ("t", "asthma"))
    """)
    (trace,) = traces.glob("*.jsonl")
    assert b"asthma" not in trace.read_bytes()


def test_a_variable_set_for_the_child_wins_unless_it_is_less_private(monkeypatch):
    monkeypatch.setenv("CTXTRACE_MAX_BYTES", "1")
    configure(dir="parent", content=False, max_bytes=2)
    shown = child(env=os.environ | {"CTXTRACE_DIR": "child", "CTXTRACE_CONTENT": "true"})
    configure(dir="child")
    assert shown == ascii(current())


def test_configure_inside_an_override_outlasts_it():
    with overriding(content=True):
        configure(content=False, redact="a")
        assert (current().content, current().redact) == (True, (re.compile("a"),))
    assert not current().content
    assert child() == ascii(current())


def test_settings_too_long_for_the_environment_leave_children_running_and_unrecorded():
    with pytest.warns(RuntimeWarning, match="too long to hand down"):
        configure(redact=["x" * 1000] * 200)
    assert "disable=True" in child()
    assert not current().disable
