import asyncio
import shutil
import subprocess
import sys

import pytest
from support import ROOT, assistant, user
from viewing import act, until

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
