"""The recorder's troubles stay its own, and it holds on to nothing."""

import gc
import json
import os
import sys
from pathlib import Path

import pytest
from stored import python, requests_in, run_in
from support import user

from ctxtrace import dump_context, load, tag
from ctxtrace.pieces import cut
from ctxtrace.record import recorder
from ctxtrace.store import write
from ctxtrace.values.encode import encode


@pytest.mark.skipif(os.name != "posix", reason="RLIMIT_FSIZE")
def test_a_full_disk_warns_once_and_leaves_a_whole_file(traces):
    printed = python("""
        import resource, warnings
        from ctxtrace import dump_context
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
        with warnings.catch_warnings(record=True) as warned:
            kept = [n for n in range(9) if dump_context("t", str(n) * 1000).path]
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        dump_context("t", "8" * 1000)
        print(kept, len(warned))
    """)
    assert printed == "[0, 1] 1"
    assert requests_in(traces) == [digit * 1000 for digit in "018"]
    assert ["could not be recorded" in gap for gap in run_in(traces).gaps] == [True]


@pytest.mark.parametrize("broken", ["pieces.privacy.mask", "pieces.cut.digest", "store.write.os.fstat"])
def test_a_bug_of_ours_warns_once_and_writes_nothing(broken, monkeypatch, traces):
    with pytest.warns(RuntimeWarning, match="goes on") as warned, monkeypatch.context() as patch:
        patch.setattr(f"ctxtrace.{broken}", None)
        assert [dump_context("t", broken + str(n)) for n in range(3)] == [(None, None)] * 3
    assert (len(warned), sum(path.stat().st_size for path in traces.glob("*.jsonl"))) == (1, 0)


def test_a_cycle_warns_once_and_the_rest_is_kept():
    loop = {"kept": 1}
    loop["a"] = loop["b"] = loop
    with pytest.warns(RuntimeWarning, match="contains itself") as warned:
        path = dump_context("t", {"memory": loop}, meta=loop, dropped=[loop], response=loop).path
    assert (len(warned), requests_in(path)) == (1, [{"memory": {"kept": 1, "a": "<cycle>", "b": "<cycle>"}}])


def nested_too_deep():
    """A lone surrogate makes the value need repair, and repair stops at a depth."""
    return json.loads("[" * 70 + '"\\ud83d"' + "]" * 70)


@pytest.mark.parametrize(
    "record",
    [
        lambda deep: dump_context(parts={"memory": deep}),
        lambda deep: dump_context(parts="a", dropped={"memory": deep}),
        lambda deep: dump_context(parts="a", meta={"deep": deep}),
        lambda deep: dump_context(parts="a", response={"deep": deep}),
        lambda deep: dump_context(parts="a", response=json.dumps({"deep": deep}).encode()),
        lambda deep: dump_context(parts=tag(deep, "memory") and "a"),
    ],
    ids=["parts", "dropped", "meta", "response", "response bytes", "tag"],
)
def test_a_value_that_is_cut_warns_wherever_it_is_given(record):
    with pytest.warns(RuntimeWarning, match="too deep") as warned, dump_context("t"):
        record(nested_too_deep())
    assert [warning.filename for warning in warned] == [__file__]


@pytest.mark.filterwarnings("error")
def test_a_value_that_is_cut_outside_recording_gives_no_warning():
    dump_context("t", "a")
    assert b"<too large>" in encode(nested_too_deep())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("content", ["true", "false"])
@pytest.mark.parametrize("text", ["\ud83d", "\udcb2", "a\u2028b\x85c\r\n"], ids=ascii)
def test_odd_text_and_nan_leave_strict_json_lines(text, content, monkeypatch):
    monkeypatch.setenv("CTXTRACE_CONTENT", content)
    odd = {text: (float("nan"), text)}
    with dump_context(text, goal=text, meta=odd) as run:
        dump_context(parts={"query": tag(text, "user", text), text: odd}, dropped=odd, response=odd)
        dump_context(parts=text, response=ValueError(text))
    for line in run.path.read_bytes().splitlines():
        json.loads(line.decode("utf-8"), parse_constant=pytest.fail)
    trace = load(run.path)
    assert (trace.id, trace.run.problems, [bool(step.call.outcome) for step in trace.steps]) == (
        text,
        [],
        [True] * 2,
    )
    assert (trace.steps[0].sections[0].text == text) is (content == "true")


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="lists the open files")
def test_a_server_keeps_neither_memory_nor_files(monkeypatch):
    monkeypatch.setattr(recorder, "_writers", {})
    monkeypatch.setattr(recorder, "MAX_WRITERS", 8)
    monkeypatch.setattr(cut, "CACHE_BYTES", 20_000)
    monkeypatch.setattr(cut, "PLAIN_PIECES", 20)

    def serve(numbers):
        for number in numbers:
            with dump_context(number, meta={"n": number}):
                dump_context(parts=[user(tag(f"order {number}", "memory"))], response="ok")
        gc.collect()
        return sys.getallocatedblocks(), len(list(Path("/dev/fd").iterdir()))

    (blocks, files), (later_blocks, later_files) = serve(range(400)), serve(range(400, 2400))
    assert later_files <= files
    assert later_blocks - blocks < 1500


def test_a_trace_that_never_ends_forgets_its_hashes_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(recorder, "_writers", {})
    monkeypatch.setattr(write, "MAX_HASHES", 10)
    contexts = [[user(str(turn)) for turn in range(start, start + 6)] for start in range(100)]
    (path,) = {dump_context("t", context).path for context in contexts}
    (writer,) = recorder._writers.values()
    assert (len(writer._stored) < 20, requests_in(path)) == (True, contexts)
