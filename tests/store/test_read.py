import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from stored import requests_in, run_in
from support import ROOT

from ctxtrace import CtxtraceError, dump_context, load
from ctxtrace.importers.files import runs_at
from ctxtrace.model import Options, Outcome
from ctxtrace.pieces.cut import Cutter
from ctxtrace.providers import media
from ctxtrace.store import find, read

# Written by the first release. Every later one must read it as it is.
(FORMAT_1,) = ROOT.glob("fixtures/format-1/*.jsonl")
DATA = FORMAT_1.read_bytes()
REQUESTS = json.loads(FORMAT_1.with_name("requests.json").read_bytes())


def saved(data, name="saved.jsonl"):
    Path(name).write_bytes(data)
    return name


def test_format_1_opens_whole():
    run = run_in(FORMAT_1)
    first, second, timed_out, parts, bare = run.calls
    assert (run.id, run.gaps, run.meta) == ("order-42", [], {"release": "v1"})
    assert json.dumps(requests_in(FORMAT_1)) == json.dumps(REQUESTS)
    assert [call.fingerprint for call in run.calls] == [Cutter().cut_parts(r).fingerprint for r in REQUESTS]
    assert [(tag.source, tag.name, tag.text[-6:]) for tag in run.tags] == [
        ("retrieval", "refund-policy", "须经理批准。")
    ]
    assert first.pieces == second.pieces[:5]
    assert (first.outcome.status, first.outcome.response["usage"]["prompt_tokens"]) == (200, 98)
    assert (timed_out.model, timed_out.outcome.error) == ("gemini-2.5-flash", "ReadTimeout: timed out")
    assert parts.options == Options(task="receipt", agent="receipts", model="gpt-4o", window=8000)
    assert parts.dropped == {"memory": ["The customer prefers Chinese."]}
    assert (bare.outcome, bare.declared("constraints")) == (None, ["Never refund over $500"])


def test_format_1_opens_with_its_stand_ins():
    masked, unstored = (run_in(FORMAT_1.parent / "privacy" / f"{id}.jsonl") for id in ("masked", "unstored"))
    (call,) = masked.calls
    text, stored, described = call.pieces[0].value["content"]
    assert text["text"] == "DB_PASSWORD=[masked:password]"
    assert stored["image_url"]["url"].startswith("data:image/gif;base64,R0lGOD")
    assert media.parse_description(described["image_url"]["url"]).dimensions == (1920, 1080)
    assert (call.outcome.partial, "stopped at max_bytes" in masked.gaps[0]) == (True, True)
    assert [piece.unstored for piece in unstored.calls[0].pieces] == [True]


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_the_documented_jq_example():
    command = re.search(r"(?s)```sh\n(jq .*?)```", (ROOT / "docs/trace-format.md").read_text("utf-8"))[1]
    printed = subprocess.check_output(command, shell=True, cwd=ROOT).splitlines()
    assert list(map(json.loads, printed)) == REQUESTS[1]["tools"] + REQUESTS[1]["messages"]


HARMLESS = {
    "byte-order mark": b"\xef\xbb\xbf" + DATA,
    "CRLF": DATA.replace(b"\n", b"\r\n"),
    "blank lines": b"\n" + DATA.replace(b"\n", b"\n \n"),
    "no last newline": DATA.rstrip(),
    "later keys": DATA.replace(b"}\n", b',"later":1}\n'),
    "sorted keys": "\n".join(
        json.dumps(json.loads(line), sort_keys=True) for line in DATA.splitlines()
    ).encode(),
    "later lines": DATA + b'{"type":"later"}\n',
}


@pytest.mark.parametrize("change", HARMLESS)
def test_harmless_changes(change):
    path = saved(HARMLESS[change])
    assert (requests_in(path), run_in(path).gaps) == (REQUESTS, [])


def test_the_last_outcome_holds():
    path = saved(DATA + b'{"type":"outcome","call":3,"status":200}')
    assert run_in(path).calls[2].outcome == Outcome(status=200)


@pytest.mark.parametrize("end", [-2, -90, DATA.rindex("题".encode()) + 1])
def test_a_torn_last_line_costs_that_line_only(end):
    path, number = saved(DATA[:end]), DATA[:end].count(b"\n") + 1
    assert requests_in(path) == REQUESTS[:-1]
    assert run_in(path).gaps == [f"saved.jsonl: skipped line {number}, cut short or damaged."]


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"type":"step"}', b"\xff\x00", b"[" * 5000], ids=range(5))
def test_a_damaged_line_leaves_the_others(damage):
    lines = DATA.splitlines()
    for at in range(1, len(lines)):
        path = saved(b"\n".join([*lines[:at], damage, *lines[at + 1 :]]))
        run = run_in(path)
        assert len(requests_in(path)) == 5 - (b'"type":"step"' in lines[at])
        assert run.gaps or not any([damage, *(p.missing for call in run.calls for p in call.pieces)])


def test_a_step_past_the_limit_is_skipped(monkeypatch):
    monkeypatch.setattr(read, "MAX_PIECES", 6)
    assert requests_in(FORMAT_1) == REQUESTS[:1] + REQUESTS[2:]
    assert "a step of 7 pieces. The limit is 6." in run_in(FORMAT_1).gaps[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "cannot be read: No such file"),
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        (b'{"role": "user"}', "is not a ctxtrace trace"),
        (b'{"ctxtrace": "0.1.0"}', "is not a ctxtrace trace"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "is not a ctxtrace trace"),
        ('{"ctxtrace": 1}'.encode("utf-16"), "has a damaged header"),
        (b'{"ctxtrace": 1}', "has a damaged header"),
        (b'{"ctxtrace": 2}', "is in trace format 2.*Upgrade"),
    ],
)
def test_a_file_that_is_no_trace_is_named_in_one_line(data, cause):
    with pytest.raises(CtxtraceError, match=rf"^saved\.jsonl {cause}.*\Z"):
        runs_at("saved.jsonl" if data is None else saved(data))


def test_joined_files_on_standard_input(monkeypatch):
    joined = DATA + dump_context("other", "a").path.read_bytes()
    with Path(saved(joined)).open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert [(run.id, len(run.calls)) for run in runs_at("-")] == [("order-42", 5), ("other", 1)]


def test_other_files_in_the_folder_do_not_hide_a_trace(traces):
    dump_context("mine", "a")
    saved(b"", traces / "empty.jsonl")
    saved(b'{"a": 1}', traces / "foreign.jsonl")
    assert run_in(traces).id == "mine"
    saved(b'{"ctxtrace": 2, "trace": "newer"}', traces / "newer.jsonl")
    assert find.runs_named("mine")[0] == "mine"
    with pytest.raises(CtxtraceError, match="Upgrade"):
        load("newer")


def test_ids_and_their_prefixes():
    for id in ("order-4", "order-42", "Refund", "a~1"):
        dump_context(id, "a")
    found = {"order-4": "order-4", "ref": "Refund", "Ref~2": "Refund~2", "Ref~0": "Refund", "a~1": "a~1"}
    assert {name: find.runs_named(name)[0] for name in found} == found
    assert (find.is_id("Refund"), find.is_id("Ref"), find.is_path("x" * 5000)) == (True, False, False)
    with pytest.raises(CtxtraceError, match="begins 2 trace ids: order-4, order-42"):
        find.runs_named("order")
    with pytest.raises(CtxtraceError, match="Did you mean 'Refund'"):
        find.runs_named("Rfund")


def test_recent_runs_come_newest_first():
    assert list(find.recent_runs()) == []
    for id, written in {"b": 100, "c": 101, "a": 10}.items():
        os.utime(dump_context(id, "a").path, (written, written))
    assert [[run.id for run in batch] for batch in find.recent_runs()] == [["b", "c"], ["a"]]


@pytest.mark.parametrize("data", [DATA, DATA.replace(b"\n", b"\r\n\r\n")], ids=["clean", "spaced"])
def test_the_quick_reader_gives_the_same_run(data):
    quick, (careful,) = read.read_sound_run(data, "f"), read.read_runs(data.decode().splitlines(True), "f")
    assert len(quick.calls) == 5 and repr(quick) == repr(careful)


@pytest.mark.parametrize(
    "data",
    [
        DATA[:-9],
        DATA + DATA,
        b"\xef\xbb\xbf" + DATA,
        DATA.replace(b'"ctxtrace":1', b'"ctxtrace":2'),
        DATA.replace(b'"ancestors":[]', b'"ancestors":[],"lost":1'),
        DATA.replace(b"refund", b"\xff"),
        DATA + b'{"type":"outcome","call":99}\n',
        DATA.replace(b'}\n{"type":"step"', b'}{"type":"step"'),
        DATA.replace(b'"type":"step",', b'"type":"step",\n'),
        DATA.replace(b'"type":"step",', b'"type":"step",\r'),
        DATA.replace(b'"type":"step",', b'"type":"step","note":"\xe9",'),
    ],
    ids=["torn", "joined", "mark", "newer", "lost", "undecodable", "stray", "merged", "lf", "cr", "unused"],
)
def test_the_quick_reader_leaves_any_other_file_to_the_careful_one(data):
    assert read.read_sound_run(data, "f") is None


def test_a_header_may_have_spaces_around_its_colon():
    assert len(load(saved(DATA.replace(b'"ctxtrace":', b'"ctxtrace" : '))).steps) == 5


@pytest.mark.parametrize(
    "data",
    [b"[" + b",".join(DATA.splitlines()) + b"]", DATA.replace(b'"ctxtrace":1', b'"ctxtrace":"1"')],
    ids=["array", "text"],
)
def test_a_reformatted_trace_is_named_as_one(data):
    with pytest.raises(CtxtraceError, match=r"looks like a trace.*reformatted"):
        load(saved(data))
