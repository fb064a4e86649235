import errno
import json
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored import requests_in, run_in
from support import system, user

from ctxtrace import configure, dump_context
from ctxtrace.record import recorder
from ctxtrace.store.ranges import Bases


def turns(end, start=0, lane=""):
    return [user(f"{lane} turn {number}") for number in range(max(start, 0), end)]


# Each gives the dumps of one round.
AGENTS = {
    "growing": lambda n: [{"parts": turns(n)}],
    "sliding window": lambda n: [{"parts": [system("rules"), *turns(n, n - 50)]}],
    "clock": lambda n: [{"parts": [system(f"It is 10:{n}."), *turns(n)]}],
    "repeating itself": lambda n: [{"parts": [user("go on"), user("ok")] * n}],
    "side calls": lambda n: [{"parts": turns(n)}, {"parts": f"title {n}"}, {"parts": turns(n, n - 5)}],
    "subagent": lambda n: [{"parts": turns(n)}] + [{"parts": turns(m, lane=n)} for m in range(20 * (n > 90))],
    "branches": lambda n: [{"parts": turns(40) + turns(n, lane=lane)} for lane in "abc"],
    "shared clock": lambda n: [{"parts": [system(f"10:{n}"), *turns(n, lane=lane)]} for lane in "ab"],
    "dropped": lambda n: [{"parts": turns(n, n - 9), "dropped": {"history": turns(n - 9)}}],
    "long goal": lambda n: [{"parts": turns(n), "goal": "Refund. " * 500}],
}


@pytest.mark.parametrize("agent", AGENTS)
def test_the_file_grows_with_new_content_only(agent):
    dumps = [dump for n in range(1, 100) for dump in AGENTS[agent](n)]
    with dump_context(constraints=["Never refund over $500. " * 200]) as run:
        for dump in dumps:
            dump_context(**dump)
    lines = run.path.read_bytes().splitlines()
    values = [json.dumps(line["value"]) for line in map(json.loads, lines) if "value" in line]
    assert len(values) == len(set(values))
    steps = [line for line in lines if b'"type":"step"' in line]
    assert sum(len(step) > 550 for step in steps) <= 5  # a lane may now and then spell out its hashes
    assert requests_in(run.path) == [dump["parts"] for dump in dumps]
    assert [call.dropped for call in run_in(run.path).calls] == [dump.get("dropped") for dump in dumps]


@given(
    st.lists(
        st.text("ab", max_size=12) | st.builds(lambda a, b: "abcdefghij"[a:b], *[st.integers(0, 10)] * 2)
    )
)
def test_runs_spell_the_hashes(contexts):
    bases, known = Bases(), {0: ""}
    for call, context in enumerate(contexts, 1):
        base, runs = bases.abridge(call, list(context))
        known[call] = "".join(run if isinstance(run, str) else known[base][slice(*run)] for run in runs)
        assert known[call] == context
        assert all(run[0] < run[1] <= len(known[base]) for run in runs if isinstance(run, tuple))


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_folder_is_the_owners_and_ignored_by_git(traces):
    path = dump_context("t", "a").path
    assert (traces.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    assert (traces / ".gitignore").read_text() == "*\n"


def test_a_folder_of_the_users_own_gets_no_gitignore(tmp_path):
    configure(dir=".")
    path = dump_context("t", "a").path
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_deleted_under_a_running_program(traces):
    dump_context("t", turns(5))
    shutil.rmtree(traces)
    assert requests_in(dump_context("t", turns(6)).path) == [turns(6)]


def test_a_trace_that_was_forgotten_goes_on_in_its_file(monkeypatch):
    monkeypatch.setattr(recorder, "_writers", {})
    monkeypatch.setattr(recorder, "MAX_WRITERS", 1)
    paths = [dump_context(id, turns(n)).path for n in (5, 6) for id in "ab"]
    assert len(recorder._writers) == 1
    assert requests_in(paths[0]) == [turns(5), turns(6)]


def test_a_full_disk_costs_that_step_only(monkeypatch):
    def fill_up(file, data, write=os.write):
        write(file, data[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    path = dump_context("t", turns(5)).path
    with pytest.warns(RuntimeWarning, match="No space left"), monkeypatch.context() as patch:
        patch.setattr(os, "write", fill_up)
        assert dump_context("t", turns(6)) == (None, None)
    dump_context("t", turns(7))
    assert requests_in(path) == [turns(5), turns(7)]
    assert "could not be recorded" in run_in(path).gaps[0]
