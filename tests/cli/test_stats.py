import json
import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import datetime
from unittest.mock import patch

import pytest
from rich.cells import cell_len
from stored import python
from support import ROOT, assistant, command, system, user

import ctxtrace
from ctxtrace.traces.many import pool
from ctxtrace.workflows.stats.labels import natural_order

RULES = "Answer questions about the shop from the documents, briefly and politely. " * 4


def record(id, passages=1, when=None, model="gpt-4o", **meta):
    parts = {
        "system": RULES,
        "retrieval": [
            f"Shelf {n} holds {n * 7} kettles, last counted in aisle {n * 3}." for n in range(passages)
        ],
        "user": "How many kettles are there?",
    }
    usage = {
        "prompt_tokens": 80 + 18 * passages,
        "completion_tokens": 5,
        "prompt_tokens_details": {"cached_tokens": 40},
    }
    reply = {"choices": [{"message": assistant("Many.")}], "usage": usage}
    with patch("time.time", return_value=datetime.fromisoformat(when).timestamp() if when else time.time()):
        return ctxtrace.dump_context(id, parts, model=model, meta=meta, response=reply).path


def as_json(*words):
    done = command(*words, "--format", "json")
    assert done.status in (0, 1), done.err
    return json.loads(done.out)


def sizes(*words):
    return {group["name"]: group["traces"] for group in as_json("stats", *words)["groups"]}


@pytest.fixture
def releases():
    for n in range(3):
        record(f"old-{n}", 1 + n, version="v2", score=n, passed=True)
        record(f"new-{n}", 10 + n, version="v10", score=0.5)
    record("stray")


@pytest.fixture
def pooled(monkeypatch):
    monkeypatch.setattr("ctxtrace.workflows.stats.workers_for", lambda weight: 2)
    monkeypatch.setattr(pool, "_BATCH", 1)


def test_the_figures_agree_with_tokens_and_check(releases, traces):
    ctxtrace.configure(budgets={"retrieval": "50%"}, models={"gpt-4o": {"window": 1000}})
    old, new, stray = as_json("stats", "--by", "version")["groups"]
    assert [(group["name"], group["traces"], group["steps"]) for group in (old, new, stray)] == [
        ("v2", 3, 3),
        ("v10", 3, 3),
        (None, 1, 1),
    ]
    runs = [trace for trace in as_json("tokens", traces)["traces"] if trace["id"].startswith("new")]
    steps = [step for trace in runs for step in trace["steps"]]
    retrieval, text = (
        sum(step["sources"][name] for step in steps for name in names)
        for names in (["retrieval"], ["retrieval", "system", "user"])
    )
    assert (new["tokens"]["retrieval"], new["shares"]["retrieval"]) == (retrieval, retrieval / text)
    assert sum(new["shares"].values()) == pytest.approx(1)
    assert new["cost"] == pytest.approx(sum(trace["cost"]["total"] for trace in runs))
    assert (new["peak_window_share"], new["cache_hit_rate"]) == (0.296, 120 / (260 + 278 + 296))
    found = [
        f["rule"]
        for trace in as_json("check", "new-0", "new-1", "new-2")["traces"]
        for f in trace["findings"]
    ]
    assert new["findings"] == {rule: found.count(rule) for rule in found}
    assert (new["flagged"]["source-budget"], old["flagged"]) == (3, {})
    assert (old["means"], new["means"], stray["means"]) == ({"score": 1}, {"score": 0.5}, {})


@pytest.mark.parametrize("elsewhere", [False, True])
def test_the_shift_names_traces_that_open(releases, traces, elsewhere):
    refs = [traces.rename("kept traces")] if elsewhere else []
    if elsewhere:
        record("new-2", version="an impostor")
    shift = as_json("stats", *refs, "--by", "version")["shift"]
    assert (shift["source"], shift["groups"]) == ("retrieval", ["v2", "v10"])
    assert [each["id"] for each in shift["traces"]] == ["old-0", "new-2", "new-1", "new-0"]
    assert [ctxtrace.load(each["ref"]).run.meta["version"] for each in shift["traces"]] == [
        "v2",
        *["v10"] * 3,
    ]
    text = command("stats", *refs, "--by", "version").out
    assert "retrieval {:.0%} -> {:.0%} in v10".format(*shift["shares"]) in text
    assert ("ctxtrace diff 'kept traces/old-0" if elsewhere else "ctxtrace diff old-0 new-2") in text


def test_it_counts_the_runs_that_list_shows(traces, monkeypatch):
    monkeypatch.delenv("CTXTRACE_LINEAGE", raising=False)
    for version, passages in (("v1", 1), ("v2", 30)):
        python(f"""
            import os, ctxtrace
            dump = lambda: ctxtrace.dump_context("job", dict(user="Go", docs=["A passage."] * {passages}), meta=dict(version="{version}"))
            dump()
            os.wait() if os.fork() else (dump(), os._exit(0))
        """)
    assert sizes("job~1", "--by", "version") == {"v1": 1}
    assert sizes("job", "job~1", "jo", *traces.glob("*.jsonl"), "--by", "version") == {"v1": 1, "v2": 1}
    assert [each["ref"] for each in as_json("stats", "--by", "version")["shift"]["traces"]] == [
        "job~1",
        "job",
    ]
    assert "no run job~2" in command("stats", "job~2", "--by", "version").err
    (traces / "joined.jsonl").write_bytes(record("a").read_bytes() + record("b").read_bytes())
    shutil.copytree(ROOT / "fixtures" / "logs", traces / "logs")
    listed, done = as_json("list")["traces"], command("stats", "--by", "model", "--format", "json")
    expected = {
        each["model"]: [other["steps"] for other in listed if other["model"] == each["model"]]
        for each in listed
    }
    groups = json.loads(done.out)["groups"]
    assert {g["name"]: (g["traces"], g["steps"]) for g in groups} == {
        model: (len(steps), sum(steps)) for model, steps in expected.items()
    }
    assert done.err == command("list").err


def test_a_source_that_only_lost_room_is_not_the_shift():
    for version, size in (("v1", 1), ("v2", 40)):
        parts = {"system": RULES, "memory": "Likes tea. " * size, "retrieval": "A passage. " * (size + 3)}
        ctxtrace.dump_context(version, parts, meta={"version": version})
    assert as_json("stats", "--by", "version")["shift"]["source"] == "memory"


def test_filters():
    for day, team in ((1, "a"), (2, "a"), (2, "b"), (3, "搜索")):
        record(f"{team}{day}", when=f"2025-03-0{day}T12:00", team=team, k=day)
    record("now", team="a")
    assert sizes("--by", "day", "--since", "2025-03-02", "--until", "2025-03-03") == {
        "2025-03-02": 2,
        "2025-03-03": 1,
    }
    assert sizes("--by", "day", "--until", "2025-03-02 11:59") == {"2025-03-01": 1}
    assert sizes("--by", "team", "--since", "7d") == {"a": 1}
    assert sizes("--by", "team", "--where", "team=b", "--where", "team=搜索") == {"b": 1, "搜索": 1}
    assert sizes("--by", "model", "--where", "team=a", "--where", "k=2") == {"gpt-4o": 1}
    assert "leave none of 5 traces" in command("stats", "--by", "day", "--where", "team=z").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--by Verison", "no trace has the key 'Verison'. Did you mean 'version'?"),
        ("--by zzz", "They have day, model, version."),
        ("--by day --where versoin=v1", "Did you mean 'version'?"),
        ("--by day --where version", "KEY=VALUE"),
        ("--by day --since yesterday", "--since must be a date"),
        ("--by day --since 1d --until 2d", "is not before"),
        ("one@1 --by day", "whole runs"),
        ("two --by day", "not a file, a folder or the id"),
    ],
)
def test_a_slip_is_named(words, message):
    record("one", version="v1")
    done = command("stats", *words.split())
    assert (done.status, done.out, message in done.err) == (2, "", True)


def test_groups_sort_naturally():
    values = [-1, 0.15, 0.2, 10, "1.9", "1.10", "v2", "V3", "v10", "v" + "9" * 5000, None]
    assert sorted(values[5:] + values[:5], key=natural_order) == values


def test_bad_files_are_reported_and_workers_change_nothing(releases, traces, request):
    ctxtrace.configure(models={"gpt-4o": {"window": 300}}, ignore=["goal-visible"], volatile=["x+"])
    (traces / "garbage.jsonl").write_bytes(b"\xff\x00 no")
    (traces / "newer.jsonl").write_text('{"ctxtrace": 99, "trace": "old-0"}\n')
    (traces / "rows.jsonl").write_text('{"some": "data"}\n')
    with record("torn").open("a") as file:
        file.write('{"type": "st')
    alone = command("stats", "--by", "version", "--format", "json")
    assert [name in alone.err for name in ("garbage", "newer", "torn", "rows")] == [True, True, True, False]
    assert (alone.status, len(json.loads(alone.out)["skipped"])) == (0, 2)
    assert json.loads(alone.out)["groups"][1]["flagged"]["near-limit"] == 3
    request.getfixturevalue("pooled")
    assert command("stats", "--by", "version", "--format", "json") == alone


def test_a_small_job_starts_no_pool_and_tidying_changes_nothing(releases, monkeypatch):
    monkeypatch.setattr(pool, "ProcessPoolExecutor", None)
    before = as_json("stats", "--by", "version")
    monkeypatch.setattr(pool, "_TIDY_EVERY", 0)
    assert as_json("stats", "--by", "version") == before


def test_standard_input_counts(releases, traces):
    piped = b"".join(file.read_bytes() for file in traces.glob("*.jsonl"))
    words = [sys.executable, "-m", "ctxtrace", "stats", "-", "--by", "version", "--format", "json"]
    report = json.loads(subprocess.run(words, input=piped, capture_output=True, check=True).stdout)
    assert [group["traces"] for group in report["groups"]] == [3, 3, 1]
    assert {each["ref"] for each in report["shift"]["traces"]} == {None}


def test_ctrl_c_ends_it_and_its_workers():
    record("z").with_name("a.jsonl").write_text("bad")
    for n in range(1500):
        ctxtrace.dump_context(f"t{n}", [system(RULES), user(f"Question {n}")])
    words = [sys.executable, "-m", "ctxtrace", "stats", "--by", "day"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as child:
        assert "a.jsonl" in child.stderr.readline()
        os.killpg(child.pid, signal.SIGINT)
        out, err = child.communicate(timeout=60)  # the pipes close only when every worker has ended
    assert (child.returncode, out, err.strip()) == (130, "", "")


@pytest.mark.parametrize("groups", [2, 30])
def test_the_report_fits_and_text_stays_text(groups):
    names = [f"\x1b[31m很长的发布名称 [bold]that goes on and on and on-{n}" for n in range(groups)]
    for n, name in enumerate(names):
        record(f"t{n}", 1 + 5 * (n > 0), version=name, score=n / 7)
    out = command("stats", "--by", "version").out
    assert max(map(cell_len, out.splitlines())) <= 80
    assert "\x1b" not in out
    assert all(word in out for word in (f"on-{groups - 1} ", "mean score", "cache hits", "Largest shift"))
