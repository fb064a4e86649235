import json
import sys
import zipfile
from pathlib import Path

import pytest
from importers.parcel import SHOWN
from importers.rebuilt import LOGS, opened, records_in, reported, shown
from support import command

import ctxtrace
from ctxtrace.importers.containers import eval_archive
from ctxtrace.traces.many.read import ids_in

if sys.version_info >= (3, 14):
    zstd_zipfile = zipfile
else:
    from backports.zstd import zipfile as zstd_zipfile

FILE = LOGS / "inspect" / "parcels.json"


@pytest.fixture
def log():
    return records_in(FILE)[0]


@pytest.fixture
def sample(log):
    return log["samples"][0]


def archived(log, method=zipfile.ZIP_DEFLATED, name="run.eval", **more):
    entries = {"_journal/start.json": log | {"samples": None}, "summaries.json": [{"id": 1, "epoch": 1}]}
    entries |= {f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in log["samples"]}
    with zstd_zipfile.ZipFile(name, "w", method) as archive:
        for path, value in (entries | more).items():
            archive.writestr(path, json.dumps(value, indent=2))
    return name


def test_a_sample_is_a_trace_and_its_grader_a_lane():
    trace = ctxtrace.load(FILE)
    assert (trace.id, trace.meta["scores"]) == ("parcels-1-epoch-1", {"judge": "C"})
    assert [step.lane for step in trace.steps] == ["main", "main", "judge"]
    assert (reported(trace), shown(trace.steps[1])) == ([40, 60, 14], SHOWN)


@pytest.mark.parametrize(("method", "name"), [(zipfile.ZIP_DEFLATED, "renamed.zip"), (93, "run.eval")])
def test_an_archive_reads_like_json(log, sample, method, name):
    log["samples"].append(sample | {"epoch": 2})
    traces = ctxtrace.load_all(archived(log, method, name))
    assert [shown(trace.steps[1]) for trace in traces] == [SHOWN, SHOWN]
    assert not traces[0].run.gaps
    assert ids_in(Path(name)) == [trace.id for trace in traces]


def test_a_damaged_or_chunked_sample_is_a_gap(log, sample):
    log["samples"].append(sample | {"id": "second"})
    file = Path(archived(log, zipfile.ZIP_STORED, **{"samples/3_epoch_1/sample.json": {}}))
    file.write_bytes(file.read_bytes().replace(b'"second"', b'"damage"'))
    (trace,) = ctxtrace.load_all(file)
    assert ["chunks" in trace.run.gaps[0], "second_epoch_1" in trace.run.gaps[1]] == [True, True]


def test_an_archive_that_is_too_large_or_cut_short_is_refused(log, monkeypatch):
    file = Path(archived(log))
    monkeypatch.setattr(eval_archive, "MAX_SAMPLE_BYTES", 1000)
    assert "limit" in command("tokens", file).err
    file.write_bytes(file.read_bytes()[:-30])
    assert "still being written" in command("tokens", file).err


def test_other_zips_in_a_folder_are_passed_over_in_silence(log):
    archived(log)
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("header.json", "{}")
    Path("torn.zip").write_bytes(b"PK\x03\x04\0\0")
    done = command("list", ".")
    assert (done.status, done.err) == (0, "")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"input_tokens": 100, "total_tokens": 105}, (100, 5)),
        ({"input_tokens": 70, "total_tokens": 105}, (100, 5)),
        ({"input_tokens": 100, "reasoning_tokens": 50, "total_tokens": 155}, (100, 55)),
        ({"input_tokens": 70, "reasoning_tokens": 2, "total_tokens": 105}, (100, 5)),
    ],
)
def test_the_total_tells_whether_the_input_includes_the_cache(log, sample, counts, expected):
    sample["events"][1]["output"]["usage"] = {"output_tokens": 5, "input_tokens_cache_read": 30} | counts
    usage = opened(log).steps[0].answer.usage
    assert (usage.input, usage.output) == expected


def test_a_failed_tool_shows_its_error_and_a_failed_call_has_no_reply(log, sample):
    sample["events_data"]["messages"][3] |= {"content": "", "error": {"type": "timeout", "message": "Slow."}}
    sample["events"][2]["error"] = "Overloaded"
    step = opened(log).steps[1]
    assert (step.blocks[-1].text, step.blocks[-1].failed) == ("Error: Slow.", True)
    assert (step.answer.error, step.answer.blocks) == ("Overloaded", [])


def test_a_missing_attachment_makes_the_contexts_incomplete(log, sample):
    sample["attachments"] = {}
    assert opened(log).run.origin.lacks == ("content",)


def test_an_older_log_nests_calls_in_tools_and_marks_steps(log, sample):
    _, call, _, _, graded = sample.pop("events")
    call = call | {"input": [{"role": "user", "content": "tc://b"}], "input_refs": None}
    scoring = {"event": "step", "action": "begin", "type": "scorer", "name": "judge"}
    events = [{"event": "tool", "function": "search", "events": [call]}, scoring, graded]
    sample["transcript"] = {"events": events, "content": {"b": "Find it."}}
    del sample["attachments"]
    trace = opened(log)
    assert ([step.lane for step in trace.steps], shown(trace.steps[0])[-1]) == (
        ["search", "judge"],
        "user: Find it.",
    )


def test_a_sample_without_events_is_rebuilt(sample):
    del sample["events"]
    trace = opened(sample)
    assert (trace.run.origin.exact, shown(trace.steps[1])) == (False, SHOWN[1:])


def test_only_the_calls_that_hold_a_missing_attachment_are_incomplete(log, sample):
    sample["events_data"]["messages"][3]["content"] = "attachment://gone"
    assert [step.call.incomplete for step in opened(log).steps][:2] == [False, True]
