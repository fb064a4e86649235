import asyncio
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, assistant, user
from viewing import act, screens, until

import ctxtrace
from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.trace_list.screen import TraceList


def test_an_empty_folder_explains_and_then_follows_what_is_recorded():
    turns = [user("Count sheep.")]

    def record():
        turns.extend([assistant(f"{len(turns)} sheep."), user("Go on.")])
        ctxtrace.dump_context("live", turns)

    async def drive():
        watcher = TraceWatcher(None)
        async with Viewer(TraceList(watcher.runs), watcher).run_test() as pilot:
            assert "with dump_context(" in await act(pilot, "space d s enter")
            record()
            await until(pilot, "✓ pass")
            await act(pilot, "enter")
            record()
            assert "● live" in await until(pilot, "step 2 of 2")
            before = await act(pilot, "left up")
            record()
            held = await until(pilot, "step 1 of 3")
            assert "● 1 new" in held and held.splitlines()[8:] == before.splitlines()[8:]
            await act(pilot, "end")
            record()
            await until(pilot, "step 4 of 4")

    asyncio.run(drive())


def run_under_one_id(words, steps):
    code = f"import ctxtrace\nfor n in range({steps}): ctxtrace.dump_context('job', ['{words}'] * (n + 1))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("ref", [None, "job"])
def test_a_rerun_is_followed_from_the_last_step_and_a_deleted_trace_stays_open(traces, ref):
    async def drive():
        watcher = TraceWatcher(ref)
        async with Viewer(TraceList(watcher.runs, 1), watcher).run_test() as pilot:
            await until(pilot, "step 1 of 3")
            run_under_one_id("Second.", 2)
            assert "First." in await until(pilot, "● rerun: G follows")
            assert "Second." in await act(pilot, "G")
            run_under_one_id("Third.", 1)
            assert "● live" in await until(pilot, "Third.")
            shutil.rmtree(traces)
            assert "Third." in await until(pilot, "no longer on disk")

    run_under_one_id("First.", 3)
    asyncio.run(drive())


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_subagent_is_followed_while_its_parent_waits(tmp_path, is_folder):
    folder = shutil.copytree(ROOT / "fixtures" / "logs" / "claude-code", tmp_path / "logs")
    child = next(folder.rglob("agent-*.jsonl"))
    whole, _ = child.read_bytes(), child.write_bytes(b"")
    watcher = TraceWatcher(str(folder if is_folder else child.parent.parent.with_suffix(".jsonl")))
    before = max(len(run.calls) for run in watcher.runs)
    child.write_bytes(whole)
    assert watcher.refresh() and max(len(run.calls) for run in watcher.runs) > before


@pytest.fixture
def many(traces, monkeypatch):
    """Forty traces, of which only the oldest has a fault, and a watcher that has read the newest few."""
    monkeypatch.setattr("ctxtrace.traces.watch._BATCH_FILES", 16)
    for number in range(40):
        text = "Hello." if number else "Dear {customer_name}, your order is [object Object]."
        path = ctxtrace.dump_context(f"chat-{number:02}", {"system": text}).path
        os.utime(path, (number, number))
    (traces / ".gitignore").unlink()
    return TraceWatcher(None, newest_only=True)


def test_older_traces_are_read_and_checked_only_when_they_are_needed(many):
    listed = TraceList(many.runs, source=many)
    (first,) = screens(listed, "", size=(80, 8))
    assert "the newest 16 traces, 24 older files" in first and first.count("✓ pass") == 4
    assert listed._rows[0].verdict is None


@pytest.mark.parametrize("keys", ["G", "S g", "slash 'chat-00 enter", "slash 'warn enter"])
def test_the_end_a_sort_and_a_filter_reach_the_oldest_trace(many, keys):
    (seen,) = screens(TraceList(many.runs, source=many), keys, size=(80, 8))
    assert "40 traces" in seen and any("▌" in line and "chat-00" in line for line in seen.splitlines())


def test_an_old_trace_that_another_process_continues_is_read_whole(many, traces):
    old = next(traces.glob("chat-03-*"))
    text, process = old.read_text("utf-8"), old.name.split(".")[1]
    old.with_name(old.name.replace(process, "0" * 12)).write_text(text.replace(process, "0" * 12), "utf-8")
    assert many.refresh() and {"chat-03", "chat-03~1"} <= {run.id for run in many.runs}


def test_one_id_is_not_read_again_when_another_changes(many):
    watcher = TraceWatcher("chat-03")
    ctxtrace.dump_context("chat-04", "More.")
    assert not watcher.refresh()
    ctxtrace.dump_context("chat-03", "More.")
    assert watcher.refresh() and len(watcher.runs[0].calls) == 2


def test_a_folder_too_large_to_poll_is_followed_by_notification(many, monkeypatch):
    monkeypatch.setattr("ctxtrace.tui.following._POLL_SHARE", 1e-9)

    async def drive():
        async with Viewer(TraceList(many.runs), many).run_test() as pilot:
            for id in ("first-news", "second-news"):
                ctxtrace.dump_context(id, "Hello.")
                await until(pilot, id)

    asyncio.run(drive())
