import gzip
import json
import os
import shutil
import time
from pathlib import Path

import pytest
from stored import python
from support import ROOT, assistant, command, user

import ctxtrace
from ctxtrace.cli.quantities import parse_age, parse_size
from ctxtrace.store.liveness import writer_mark
from ctxtrace.workflows import prune

HOUR, DAY = 3600, 86_400
REPLY = {"choices": [{"message": assistant("Hello.")}]}


def aged(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def record(id, seconds, response=REPLY, **header):
    path = ctxtrace.dump_context(id, {"model": "gpt-4o", "messages": [user("Hi")]}, response=response).path
    first, rest = path.read_text().split("\n", 1)
    path.write_text(f"{json.dumps(json.loads(first) | header)}\n{rest}")
    return aged(path, seconds)


def pruned(*words):
    done = command("prune", *words, "--format", "json")
    assert done.status == 0, done.err
    report = json.loads(done.out)
    return [[id for each in report[key] for id in each["ids"]] for key in ("removed", "in_use")]


def test_by_age_with_a_dry_run_first():
    old, new = record("old", 40 * DAY), record("new", 20 * DAY)
    dry = command("prune", "--older-than", "30d", "--dry-run").out
    assert ("\nold " in dry, "new" in dry, "Would remove 1 trace" in dry, old.exists()) == (
        True,
        False,
        True,
        True,
    )
    assert command("prune", "--older-than", "30d").out.startswith("Removed 1 trace")
    assert (old.exists(), new.exists()) == (False, True)


def test_by_size_oldest_first_and_with_both_limits():
    files = [record(id, days * DAY) for id, days in zip("abcd", (3, 5, 2, 4), strict=True)]
    two = f"{files[0].stat().st_size + files[2].stat().st_size}B"
    assert pruned("--max-size", "1GB", "--older-than", "4.5d", "--dry-run") == [["b"], []]
    assert pruned("--max-size", two, "--older-than", "4.5d") == [["b", "d"], []]
    assert [file.exists() for file in files] == [True, False, True, False]


def test_only_its_own_traces_go(traces, tmp_path):
    own = record("own", 0)
    shutil.copytree(ROOT / "fixtures" / "logs", traces / "logs")
    assert command("snapshot", "own", "-o", traces / "baseline.jsonl").status == 0
    newer = b'{"ctxtrace": 2, "trace": "x"}\n'
    (traces / "newer.jsonl").write_bytes(newer)
    (traces / "mixed.jsonl").write_bytes(own.read_bytes() + newer)
    (traces / "kept.jsonl.gz").write_bytes(gzip.compress(own.read_bytes()))
    (traces / "empty.jsonl").touch()
    (outside := tmp_path / "outside").mkdir()
    (traces / "link.jsonl").symlink_to(shutil.copy(own, outside))
    (traces / "linked").symlink_to(outside)
    (traces / "logs" / "saved.JSONL").write_bytes(
        b"\xef\xbb\xbf\r\n" + own.read_bytes().replace(b"\n", b"\r\n")
    )
    before = {aged(path, 9 * DAY) for path in tmp_path.rglob("*")}
    done = command("prune", "--max-size", "0")
    assert {path.name for path in before - set(tmp_path.rglob("*"))} == {own.name, "saved.JSONL"}
    assert "newer.jsonl is in trace format 2" in done.err
    assert "symbolic link" in command("prune", traces / "linked", "--max-size", "0").err
    assert pruned(outside, "--max-size", "0") == [["own"], []]


def test_a_runs_files_go_together_and_an_earlier_run_apart(traces):
    def written(name, days, **header):
        return aged(record("job", 0, process=name, **header).rename(traces / f"{name}.jsonl"), days * DAY)

    files = [written("first", 50), written("parent", 40), written("child", 1.5, ancestors=["parent"])]
    assert pruned("--older-than", "30d") == [["job~1"], []]
    assert [file.exists() for file in files] == [False, True, True]
    assert pruned("--older-than", "1d") == [["job"], []]
    assert list(traces.glob("*.jsonl")) == []


def test_what_may_still_be_written_stays():
    alive, ended = writer_mark(), python("from ctxtrace.store.liveness import *; print(writer_mark())")
    record("server-old", 2 * HOUR, writer=alive)
    record("server-given-up", 2 * DAY, response=None, writer=alive)
    record("server-waiting", 3 * HOUR, response=None, writer=alive)
    record("server-recent", 60, writer=alive)
    record("other-machine", 50, writer=ended.partition("@")[0] + "@0")
    record("unmarked", 40, writer=None)
    record("crashed", 5, response=None, writer=ended)
    spared = ["server-waiting", "server-recent", "other-machine", "unmarked"]
    assert pruned("--max-size", "0") == [["server-given-up", "server-old", "crashed"], spared]
    assert "Spared 4 traces" in command("prune", "--older-than", "0s").out


def test_the_trace_of_a_program_that_has_ended_goes_at_once():
    python("import ctxtrace; ctxtrace.dump_context('done', 'Hi')")
    ctxtrace.dump_context("running", "Hi")
    assert pruned("--max-size", "0") == [["done"], ["running"]]


def test_a_file_that_grows_meanwhile_stays(monkeypatch):
    record("woken", 9 * DAY)
    stored_in = prune._stored_in
    monkeypatch.setattr(prune, "_stored_in", lambda folder: (list(stored_in(folder)), record("woken", 0))[0])
    assert pruned("--older-than", "1d") == [[], ["woken"]]


def test_a_file_that_cannot_be_removed_is_an_error(monkeypatch):
    def refuse(path, **_):
        raise PermissionError(13, "Permission denied", str(path))

    record("stuck", 9 * DAY)
    monkeypatch.setattr(Path, "unlink", refuse)
    done = command("prune", "--older-than", "1d")
    assert (done.status, "cannot be removed" in done.err, "Removed nothing" in done.out) == (2, True, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--dry-run"], "needs a limit"),
        (["--older-than", "30"], "an age such as"),
        (["--older-than", "6M"], "an age such as"),
        (["--older-than", "-1d"], "an age such as"),
        (["--max-size", "500"], "with its unit"),
        (["nowhere", "--max-size", "0"], "not a folder"),
        (["", "--max-size", "0"], "not a folder"),
    ],
)
def test_a_slip_removes_nothing(words, message):
    file = record("old", 999 * DAY)
    done = command("prune", *words)
    assert (done.status, message in done.err, file.exists()) == (2, True, True)


def test_units_and_a_missing_trace_folder():
    assert [parse_size(size, "") for size in ("500MB", "1.5 gb", "2KiB", "0")] == [500e6, 1.5e9, 2048, 0]
    assert [parse_age(age, "") for age in ("90m", "30D", "2w")] == [5400, 30 * DAY, 14 * DAY]
    assert pruned("--max-size", "0") == [[], []]
