"""Incomplete input leaves a gap, and unrelated files leave none."""

import errno
import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from ctxtrace import CtxtraceError, dump_context, load, load_all
from ctxtrace.record import recorder
from ctxtrace.store import opening
from ctxtrace.traces.load import gaps_in

FIXTURES = Path(__file__).parents[2] / "fixtures"
TRACE = next((FIXTURES / "format-1").glob("*.jsonl"))
DATA, TEXT = TRACE.read_bytes(), TRACE.read_text("utf-8")
LOGS = sorted(path for path in (FIXTURES / "logs").rglob("*") if path.is_file())
DUMP = json.dumps({"trace_id": "t", "ts": 1, "parts": {"system": "退款不得超过五百元"}}, ensure_ascii=False)

pytestmark = pytest.mark.filterwarnings("ignore:ctxtrace")


def gaps(ref=None):
    return gaps_in(load_all(ref))


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_a_failed_write_is_a_gap_in_a_copy_too(failing, monkeypatch, traces):
    for number in range(3):
        with monkeypatch.context() as patch:
            if number == failing:
                patch.setattr(os, "write", full_disk)
            dump_context("t", str(number))
    shutil.copy(*traces.glob("*.jsonl"), "copy")
    assert len(load("copy").steps) == 2
    assert gaps("copy") == [
        "copy: a call or a reply could not be recorded. A warning gave the cause at the time."
    ]


@pytest.mark.parametrize("broken", ["store.write.Writer.write_outcome", "pieces.cut.Cutter.cut_parts"])
def test_a_lost_reply_or_any_other_failure_is_a_gap(broken, monkeypatch):
    dump_context("t", "a")
    assert gaps("t") == []
    monkeypatch.setattr(f"ctxtrace.{broken}", None)
    dump_context("t", "b", response="c")
    assert "could not be recorded" in gaps("t")[0]


def test_a_header_that_cannot_be_overwritten_gets_a_file_beside_it(monkeypatch):
    dump_context("t", "a")
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", full_disk)
        patch.setattr(Path, "open", full_disk)
        dump_context("t", "b")
    assert ".lost.jsonl is empty" in gaps("t")[0]


@pytest.mark.parametrize("later", [recorder._retry_marks, lambda: dump_context("t", "c")])
def test_a_sign_that_could_not_be_left_is_left_later(later, monkeypatch):
    dump_context("t", "a")
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", full_disk)
        dump_context("t", "b")
    later()
    assert "could not be recorded" in gaps("t")[0]


def test_a_trace_stopped_before_its_first_step_is_a_gap(monkeypatch):
    monkeypatch.setenv("CTXTRACE_MAX_BYTES", "2000")
    dump_context("small", "a")
    dump_context("large", "word " * 1000)
    assert "max_bytes" in gaps()[0]
    assert gaps_in([load()]) == gaps()
    assert gaps("small") == []
    with pytest.raises(CtxtraceError, match="max_bytes"):
        load("large")


def test_a_joined_run_has_the_gaps_of_all_its_parts():
    Path("logs").mkdir()
    Path("logs/a").write_bytes(DATA)
    Path("logs/b").write_bytes(DATA[:-5])
    Path("logs/c").write_bytes(DATA.splitlines(keepends=True)[0] + b'{"ty')
    assert sorted(Path(gap.partition(":")[0]).name for gap in load("logs").run.gaps) == ["b", "c"]


UNREADABLE = {
    "torn header": DATA[20:],
    "half a header": DATA[:18],
    "pretty": "\n".join(json.dumps(json.loads(line), indent=2) for line in TEXT.splitlines()).encode(),
    "empty-0123abcd.0123456789ab.jsonl": b"",
    "zeros.jsonl": bytes(500),
    "newer": b'{"ctxtrace": 2}',
    "gbk": DUMP.encode("gbk"),
    "cut gzip": gzip.compress(DATA)[:-200],
    "bad.json.gz": b"\x1f\x8b\x08" + b"\xff" * 40,
    "deep": b'{"trace_id": "t", "parts": {"a": ' + b"[" * 5000 + b"]" * 5000 + b"}}",
}
UNRELATED = {
    "README.md": b'# Traces\n\nOne starts so:\n\n{"ctxtrace":1,"trace":"t"}\n',
    "package.json": b'{"name": "left-p',
    "users.json": b'[{"name": "Ann", "role": "user"}, {"na',
    "rows.jsonl": b'{"question": "a"}\n{"question": "\xa3"}\n{"quest',
    "none.jsonl": b"",
    "notes.txt": "退款".encode("gbk"),
    "film.mp4": b"\0\0\0\x18ftypmp42" * 100,
    "backup.tar.gz": b"\x1f\x8b\x08" + b"\xff" * 40,
    "deep.json": b"[" * 5000,
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_trace_or_log_in_a_folder_is_a_gap(name, traces):
    dump_context("good", "a")
    (traces / name).write_bytes(UNREADABLE[name])
    assert name in gaps(traces)[0]
    assert gaps("good") == []


def test_unrelated_files_are_passed_over_in_silence(traces, caplog):
    dump_context("good", "a")
    for name, data in UNRELATED.items():
        (traces / name).write_bytes(data)
    assert (gaps(traces), gaps_in([load()]), caplog.text) == ([], [], "")


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name)
def test_a_log_cut_in_the_middle_is_a_gap(log, traces):
    dump_context("good", "a")
    data = log.read_bytes()
    (traces / "cut").write_bytes(data[: len(data) // 2].rstrip()[:-1])
    assert "cut" in gaps(traces)[0]


def test_a_file_that_is_too_large_is_a_gap_if_it_is_a_trace(traces, monkeypatch):
    dump_context("good", "a")
    monkeypatch.setattr(opening, "MAX_BYTES", 2000)
    (traces / "rows").write_text('{"a": 1}\n' * 1000)
    (traces / "large").write_bytes(DATA)
    assert ["large is larger" in gap for gap in gaps(traces)] == [True]


def test_a_damaged_subagent_is_a_gap_of_its_log():
    shutil.copytree(FIXTURES / "logs" / "claude-code", "logs")
    assert gaps("logs/cart-total.jsonl") == []
    side = next(Path("logs").rglob("agent-*.jsonl"))
    side.write_bytes(side.read_bytes()[:-20])
    assert side.name in gaps("logs/cart-total.jsonl")[0]


def test_a_damaged_file_counts_for_its_id_and_while_it_is_the_newest():
    path = dump_context("退款 1", "a").path
    other = dump_context("other", "a").path
    damaged = path.with_name(path.name.partition(".")[0] + ".0123456789ab.jsonl")
    damaged.write_bytes(b'{"ctx')
    assert (damaged.name in gaps("退款 1")[0], gaps("other")) == (True, [])
    path.unlink()
    with pytest.raises(CtxtraceError, match=damaged.name):
        load("退款 1")
    for later in (-100, -1, 1, 100):
        os.utime(damaged, (0, other.stat().st_mtime + later))
        assert bool(gaps_in([load()])) == (later > 0)


def test_a_folder_of_only_unreadable_logs_names_the_cause():
    Path("logs").mkdir()
    Path("logs/a").write_bytes(DUMP.encode("gbk"))
    with pytest.raises(CtxtraceError, match="a: line 1 is not valid UTF-8"):
        load("logs")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "file", [TRACE, FIXTURES / "baseline-1/refund.json", FIXTURES / "logs/dumps/refund.jsonl"]
)
def test_utf_16_opens(file, pack, encoding):
    Path("saved").write_bytes(
        pack(("\ufeff" + file.read_text("utf-8").replace("\n", "\r\n")).encode(encoding))
    )
    prints = [[step.fingerprint for step in load(ref).steps] for ref in (file, "saved")]
    assert (prints[0], gaps("saved")) == (prints[1], [])


def test_utf_16_opens_by_id():
    path = dump_context("t", "退款").path
    path.write_text(path.read_text("utf-8"), "utf-16")
    assert load("t").steps[0].sections[0].text == "退款"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_torn_within_a_character_loses_that_line_only(encoding):
    Path("log").write_bytes(f"{DUMP}\n{DUMP[:-5]}".encode(encoding)[:-1])
    assert gaps("log") == ["log: skipped 1 of its records, cut short or damaged."]


def test_a_line_in_another_encoding_is_named_and_never_garbled():
    Path("log").write_bytes(f"{DUMP}\n".encode() + f"{DUMP}\n".encode("gbk"))
    assert len(load("log").steps) == 1
    assert "log: line 2 is not valid UTF-8. Save the file as UTF-8." in gaps("log")


def test_two_whole_records_on_one_line_are_no_gap():
    Path("log").write_text(f"{DUMP}\n{DUMP}{DUMP}\n", "utf-8")
    assert (len(load("log").steps), gaps("log")) == (3, [])
