"""What holds for every format."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ROOT, command

import ctxtrace
from ctxtrace.importers.formats import IMPORTERS
from ctxtrace.report.tokens import tokens_lines
from ctxtrace.store import opening

FOLDER = ROOT / "fixtures" / "logs"
FILES = sorted(path for path in FOLDER.rglob("*") if path.is_file() and path.suffix != ".md")
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)


def summary(ref):
    traces = ctxtrace.load_all(ref)
    return [[(step.lane, step.fingerprint, step.total) for step in trace.steps] for trace in traces]


def values_in(path):
    text = path.read_text("utf-8")
    try:
        return [json.loads(text)]
    except ValueError:
        return [json.loads(line) for line in text.split("\n") if line]


def saved(values, name="log"):
    Path(name).write_text("".join(json.dumps(value) + "\n" for value in values), "utf-8")
    return name


def test_the_fixtures_cover_every_format():
    assert {trace.run.origin.format for trace in ctxtrace.load_all(FOLDER)} == {
        each.FORMAT for each in IMPORTERS
    }


@each_file
def test_a_log_opens_alike_however_it_was_saved(path):
    values = values_in(path)
    clean = summary(saved(values))
    data = Path("log").read_bytes()
    forms = {
        "windows.TXT": b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n\r\n"),
        "commas": data.replace(b"\n", b",\n"),
        "packed": gzip.compress(data),
        "pretty": "\n".join(json.dumps(value, indent=2, ensure_ascii=False) for value in values).encode(),
        "unfinished": data + data[: data.index(b"\n") // 2],
    }
    for name, form in forms.items():
        Path(name).write_bytes(form)
        assert summary(name) == clean, name


def places_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places_in(item)


JUNK = st.sampled_from(
    [None, "", "x", "[", 0, -1, 1e300, True, [], {}, [None], [[]], {"type": {}}, "\ud83d", ...]
)


@each_file
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(damage=st.lists(st.tuples(st.integers(0, 10**6), JUNK), min_size=1, max_size=6), cut=st.floats(0, 4))
def test_a_damaged_log_gives_a_result_or_a_clear_error(path, damage, cut):
    values = values_in(path)
    for place, junk in damage:
        places = list(places_in(values)) or [([0], 0)]
        holder, key = places[place % len(places)]
        if junk is ...:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(junk))
    data = Path(saved(values)).read_bytes()
    Path("log").write_bytes(data[: int(len(data) * cut)])
    with suppress(ctxtrace.CtxtraceError):
        for trace in ctxtrace.load_all("log"):
            assert ctxtrace.check(trace).verdicts
            assert list(tokens_lines([(trace, trace.steps)], 80, colour=False))
            assert all(
                step.answer.usage is None or step.total == step.answer.usage.input for step in trace.steps
            )


def test_a_folder_may_hold_other_files(tmp_path):
    shutil.copytree(FOLDER, "logs")
    for name, data in {
        "package.json": b'{"name": "x"}',
        "a.png": b"\x89PNG\0",
        "notes.txt": b"[draft] hi",
        "none": b"",
    }.items():
        (tmp_path / "logs" / name).write_bytes(data)
    assert summary("logs") == summary(FOLDER)


def test_standard_input_may_be_gzip():
    data = gzip.compress(
        json.dumps([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]).encode()
    )
    done = subprocess.run([sys.executable, "-m", "ctxtrace", "show", "-"], input=data, capture_output=True)
    assert done.stdout.startswith(b"stdin@1")


def test_credentials_in_a_log_are_masked():
    key = "sk-ant-" + "api03-" + "Zq3xT7bLw9Rk2VdN" * 5
    saved([[{"role": "user", "content": f"Use {key}"}, {"role": "assistant", "content": f"Using {key}"}]])
    assert all(
        key not in command("show", "log", *flags).out for flags in ((), ("--raw",), ("--format", "json"))
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[" * 201 + b"]" * 201, "200 levels"),
        (b"[" * 100_000, "200 levels"),
        (b'{\n "messages": [\n  {"role": "us', "still being written"),
        (b"\x1f\x8b\x08" + b"\xff" * 40, "gzip"),
        (b'{"name": "left-pad"}', "no known format"),
        (b"[" + b"1, " * 200_000, "larger than the limit"),
        (gzip.compress(b"[" + b"1, " * 200_000), "larger than the limit"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_log_gets_its_name_and_the_reason(data, cause, monkeypatch):
    monkeypatch.setattr(opening, "MAX_BYTES", 500_000)
    Path("odd.json").write_bytes(data)
    done = command("tokens", "odd.json")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "odd.json" in done.err
    assert cause in done.err


def test_real_logs_give_their_calls_and_no_error(corpus):
    with (corpus / "logs" / "expected.tsv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            traces = ctxtrace.load_all(corpus / "logs" / row["file"])
            steps = [step for trace in traces for step in trace.steps]
            billed = [step.total for step in steps if step.answer.usage]
            assert int(row["model_calls"]) in (
                len(steps),
                len(billed),
                sum(step.lane == "main" for step in steps),
            ), row
            assert not row["last_input_tokens"] or int(row["last_input_tokens"]) in billed, row
            assert all(ctxtrace.check(trace).ok for trace in traces), row


def test_a_stream_that_broke_off_is_a_partial_reply():
    chunk = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": "Hel"}}]}
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    reply = (
        ctxtrace.load(saved([{"request": request, "response": f"data: {json.dumps(chunk)}\n\n"}]))
        .steps[0]
        .answer
    )
    assert (reply.partial, reply.blocks[0].text) == (True, "Hel")


def test_two_images_in_a_log_stay_apart():
    def asking(colour):
        image = {
            "type": "image_url",
            "image_url": {"url": "data:image/png;base64,iVBORw0KGgo" + colour * 901},
        }
        return {"model": "m", "messages": [{"role": "user", "content": [image]}]}

    first, second = ctxtrace.load(saved([asking("A"), asking("B")])).steps
    assert not ctxtrace.diff(first, second).identical
    assert json.loads(command("show", "log@1", "--raw").out) == asking("A")


ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


def test_a_batch_of_requests_opens():
    assert (
        len(ctxtrace.load(saved([{"requests": [{"custom_id": id, "params": ASKED} for id in "ab"]}])).steps)
        == 2
    )


def test_a_redacted_log_is_not_exact_and_cannot_pass():
    trace = ctxtrace.load(saved([ASKED | {"messages": [{"role": "user", "content": "redacted-by-litellm"}]}]))
    assert (trace.run.origin.exact, ctxtrace.check(trace).verdicts["goal-visible"]) == (False, "unknown")


def test_one_redacted_call_hides_nothing_in_the_others():
    texts = "Write to {{customer_name}} about the delay.", "redacted-by-litellm"
    health = ctxtrace.check(
        saved([ASKED | {"messages": [{"role": "user", "content": text}]} for text in texts])
    )
    assert [(finding.rule, finding.last_step) for finding in health.findings] == [("placeholder", 1)]
    assert health.verdicts["serialization"] == "unknown"


def test_a_request_that_got_no_response_failed():
    request = {
        "method": "POST",
        "url": "http://localhost/v1/chat/completions",
        "postData": {"text": json.dumps(ASKED)},
    }
    archive = {"log": {"version": "1.2", "entries": [{"request": request, "response": {"status": 0}}]}}
    assert ctxtrace.load(saved([archive])).steps[0].answer.error == "no response arrived"


def test_a_run_without_calls_is_reported():
    talk = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    saved([[{"task_id": id, "reward": 0, "traj": traj} for id, traj in enumerate([[], talk])]])
    assert "task-0-trial-0" in command("list", "log").err


@pytest.mark.parametrize(
    ("log", "word", "odd", "warning"),
    [
        ("tau-bench/hotel.json", "assistant", "assistant ", "unknown role 'assistant '"),
        ("mini-swe-agent/bom.traj.json", "user", "customer", "unknown role 'customer'"),
        ("langchain/thread.json", "ai", "agent", "unknown role 'agent'"),
        ("request-log/proxy.jsonl", "user", "customer", "'no request' (1)"),
        ("otel/parcel.json", "chat", "converse", "'converse' (1)"),
    ],
)
def test_an_unknown_word_that_may_hide_a_call_gets_a_warning(log, word, odd, warning):
    Path("log").write_text((FOLDER / log).read_text("utf-8").replace(f'"{word}"', f'"{odd}"', 1), "utf-8")
    assert warning in command("list", "log").err


def test_a_langchain_reply_without_metadata_is_still_a_call():
    call = {"type": "ai", "content": "", "tool_calls": [{"id": "1", "name": "find", "args": {}}]}
    done = {"type": "ai", "content": "Done.", "response_metadata": {"model_name": "m"}}
    result = {"type": "tool", "tool_call_id": "1", "content": "ok"}
    assert len(ctxtrace.load(saved([[{"type": "human", "content": "Hi"}, call, result, done]])).steps) == 2


@pytest.mark.parametrize(
    ("tool", "variable", "folder"),
    [("claude-code", "CLAUDE_CONFIG_DIR", "projects/shop"), ("codex", "CODEX_HOME", "sessions/2026")],
)
def test_list_finds_a_tools_logs_and_gives_paths_that_open(tool, variable, folder, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path / "home"))
    assert f"no {tool} log" in command("list", f"--{tool}").err
    shutil.copytree(FOLDER / tool, tmp_path / "home" / folder)
    rows = command("list", f"--{tool}").out.splitlines()[1:]
    assert {ctxtrace.load(row.split()[-1]).run.origin.format for row in rows} == {tool}
