import json
import os
import re
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest
from support import ROOT, assistant, command, recorded, system, user

import ctxtrace
from ctxtrace.demo import recorded_demo
from ctxtrace.report.export import COLUMNS
from ctxtrace.traces import load

MANUAL = (ROOT / "docs" / "export.md").read_text("utf-8")
VIEW, *QUERIES = re.findall(r"(?s)```sql\n(.*?)```", MANUAL)
BAD = Path("runs/bad-release.jsonl")


@pytest.fixture
def demo():
    with recorded_demo(Path("runs")):
        return {trace.id: trace for trace in ctxtrace.load_all("runs")}


def rows_of(*words):
    return [json.loads(line) for line in command("export", *words, "--format", "jsonl").out.splitlines()]


def test_json_holds_every_context_in_full(demo):
    exported = json.loads(command("export", "runs").out)
    assert {trace["id"] for trace in exported["traces"]} == set(demo)
    for trace in exported["traces"]:
        for written, step in zip(trace["steps"], demo[trace["id"]].steps, strict=True):
            sections = [
                (own["source"], own["name"], own["text"], own["tokens"]) for own in written["sections"]
            ]
            assert sections == [(own.source, own.name, own.text, own.tokens) for own in step.sections]
            assert [own["text"] for own in written["reply"]] == [block.text for block in step.answer.blocks]
    shown = json.loads(re.search(r"(?s)```jsonc\n(.*?)```", MANUAL)[1])["traces"][0]
    assert (set(shown), set(shown["steps"][0])) == (set(trace), set(written))


def test_a_step_is_exported_alone(demo):
    (trace,) = json.loads(command("export", f"{BAD}@10").out)["traces"]
    assert [step["step"] for step in trace["steps"]] == [10]
    rows = rows_of(f"{BAD}@10")
    assert {row["step"] for row in rows} == {10}
    assert [row["rule"] for row in rows if row["severity"] == "error"] == ["constraints-intact"]


def test_rows_have_one_schema_and_agree_with_tokens_and_check(demo):
    rows, trace = rows_of(BAD), demo["bad-release"]
    assert {tuple(row) for row in rows} == {COLUMNS}
    assert all(f"`{column}`" in MANUAL for column in COLUMNS)
    counts = {(row["step"], row["source"]): row["tokens"] for row in rows if row["kind"] == "source"}
    assert counts == {(step.number, source): n for step in trace.steps for source, n in step.sources.items()}
    found = [(row["rule"], row["step"], row["last_step"]) for row in rows if row["kind"] == "finding"]
    assert found == [(own.rule, own.step, own.last_step) for own in ctxtrace.check(trace).findings]
    assert datetime.fromisoformat(rows[0]["time"]).timestamp() == pytest.approx(
        trace.steps[0].call.time, abs=0.002
    )


def test_the_manuals_queries_give_the_right_answers(demo, traces):
    traces.mkdir(exist_ok=True)
    meta = {"version": 2, "score": 0.5, "odd \ud800": [float("nan"), "中"]}
    odd = recorded([user("预算是多少？")], model="gpt-4o", window=10**6, meta=meta)
    for file in traces.glob("*.jsonl"):
        file.rename(Path("runs", file.name))
    assert command("export", "runs", "-o", "rows.jsonl").status == 0
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute(VIEW)
    assert tuple(database.sql("FROM export").columns) == COLUMNS
    shares, fullest, faults, daily, scores = (database.sql(query).fetchall() for query in QUERIES)

    bad = demo["bad-release"]
    text = Counter()
    for section in (section for step in bad.steps for section in step.sections):
        text[section.source] += section.tokens
    assert ("1.5", "tools", round(text["tools"] / text.total(), 3)) in shares
    assert ("2", "user", 1.0) in shares
    assert ("bad-release@9", round(bad.steps[8].total / bad.steps[8].declared.window, 3)) in fullest
    assert faults == [("1.5", rule, 1) for rule in ("constraints-intact", "failure-noise", "residue")]
    spent = Counter()
    for step in (step for trace in (*demo.values(), odd) for step in trace.steps):
        spent[datetime.fromtimestamp(step.call.time, UTC).date(), step.model] += step.total
    assert {(day, model): tokens for day, model, tokens in daily} == spent
    assert scores == [(False, 2, 0.5), (True, 1, None)]


def test_a_folder_is_read_a_trace_at_a_time_and_joined_as_elsewhere(demo, monkeypatch):
    Path("runs/a-copy.jsonl").write_bytes(BAD.read_bytes())
    batches, reported = [], load.join_and_warn
    monkeypatch.setattr(
        load, "join_and_warn", lambda parts: batches.append({part.id for part in parts}) or reported(parts)
    )
    steps = Counter(row["trace"] for row in rows_of("runs") if row["source"] == "system")
    assert steps == {id: len(trace.steps) for id, trace in demo.items()}
    assert batches == [{"bad-release"}, {"good-release"}]


@pytest.mark.parametrize(
    ("words", "start"),
    [
        (["-o", "out.HTML"], "<!doctype"),
        (["-o", "out.json"], '{"format"'),
        (["-o", "out.ndjson"], '{"kind"'),
        (["-o", "out.json", "--format", "JSONL"], '{"kind"'),
    ],
)
def test_the_suffix_gives_the_format_unless_it_is_named(words, start):
    recorded([user("Hello")])
    assert command("export", *words).out == ""
    assert Path(words[1]).read_text("utf-8").startswith(start)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([BAD, "-o", "out.csv"], "--format"),
        (["runs", "-o", "out.html"], "one run"),
        (["absent"], "absent"),
        (["empty"], "no recorded step"),
        ([BAD, "-o", "absent/out.json"], "absent/out.json cannot be written"),
        ([BAD, "-o", "empty", "--format", "json"], "empty cannot be written"),
    ],
)
def test_a_failure_names_its_cause_and_changes_nothing(demo, words, cause):
    Path("empty").mkdir()
    Path("out.html").write_text("earlier")
    before = set(Path().rglob("*"))
    done = command("export", *words)
    assert (done.status, done.out, cause in done.err) == (2, "", True)
    assert (set(Path().rglob("*")), Path("out.html").read_text()) == (before, "earlier")


@pytest.mark.parametrize("ref", [[BAD], [f"{BAD}@2"], ["runs"], ["bad"], ["@1"], [], ["link.jsonl"]])
@pytest.mark.parametrize("output", [BAD, "link.jsonl"])
def test_the_trace_is_never_overwritten(demo, ref, output):
    ctxtrace.configure(dir="runs")
    Path("link.jsonl").symlink_to(BAD)
    before = BAD.read_bytes()
    done = command("export", *ref, "-o", output)
    assert (done.status, "overwritten" in done.err, BAD.read_bytes()) == (2, True, before)


def test_nor_is_it_when_it_comes_on_standard_input(demo):
    with BAD.open() as trace:
        done = subprocess.run(
            [sys.executable, "-m", "ctxtrace", "export", "-", "-o", BAD], stdin=trace, capture_output=True
        )
    assert (done.returncode, b"overwritten" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["runs/rows.jsonl", "runs/all.json"])
def test_an_export_inside_its_folder_is_not_read_and_can_be_replaced(demo, name):
    command("export", "runs", "-o", name)
    first = Path(name).read_bytes()
    assert command("export", "runs", "-o", name).err == f"ctxtrace: wrote {name}.\n"
    assert Path(name).read_bytes() == first


def test_text_is_kept_and_safe_to_print():
    text = "预算 \x1b[2J \u202e \x9b \u2028 \ud800"
    recorded([system("Be brief."), user(text), assistant("好")])
    out = command("export").out
    assert json.loads(out)["traces"][0]["steps"][0]["sections"][1]["text"] == text
    assert "预算" in out and out.replace("\n", "").isprintable()


def test_a_closed_pipe_is_no_error():
    recorded([user("Hello")])
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [sys.executable, "-m", "ctxtrace", "export"], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")
