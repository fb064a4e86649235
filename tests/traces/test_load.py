import os
import subprocess
import sys

import pytest
from support import assistant, user

import ctxtrace
from ctxtrace.traces.load import resolve

FIRST = [user("Where is my parcel?")]
SECOND = [*FIRST, assistant("In Leeds."), user("When will it come?")]


def run_program(*contexts, id="chat"):
    """As a child of this process, which has not recorded under the id unless the test did."""
    program = f"from ctxtrace import dump_context\nfor parts in {contexts!r}: dump_context({id!r}, parts)"
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ)


def lengths():
    return {trace.id: len(trace.steps) for trace in ctxtrace.load_all()}


def test_running_a_program_twice_gives_two_runs():
    run_program(FIRST, SECOND)
    run_program(FIRST)
    assert lengths() == {"chat~1": 2, "chat": 1}
    assert len(ctxtrace.load("chat~1").steps) == 2
    with pytest.raises(ctxtrace.CtxtraceError, match="no run chat~2"):
        ctxtrace.load("chat~2")


def test_a_worker_that_carries_the_history_on_joins_the_run():
    run_program(FIRST)
    run_program(SECOND)
    assert lengths() == {"chat": 2}


def test_a_child_of_a_process_that_wrote_the_trace_joins_it():
    ctxtrace.dump_context("chat", SECOND)
    run_program([user("Something else")])
    assert lengths() == {"chat": 2}


def test_a_copy_of_a_file_adds_no_steps(traces):
    path, _ = ctxtrace.dump_context("chat", FIRST)
    (traces / "copy.jsonl").write_bytes(path.read_bytes())
    assert lengths() == {"chat": 1}


def test_references(traces):
    path, _ = ctxtrace.dump_context("order-42", FIRST)
    ctxtrace.dump_context("order-42", SECOND)
    ctxtrace.dump_context("user@7", FIRST)
    assert [ctxtrace.load(ref).id for ref in (path, str(path), "ord", None, traces)] == ["order-42"] * 3 + [
        "user@7"
    ] * 2
    assert [resolve(ref).number for ref in ("order-42@1", "ord@-1", f"{path}@2", "user@7@1", "@1")] == [
        1,
        2,
        2,
        1,
        1,
    ]
    assert resolve("user@7")[0].id == "user@7"
