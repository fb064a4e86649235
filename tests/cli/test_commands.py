import json
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
from support import ROOT, assistant, command, system, tool_turn, user

import ctxtrace
from ctxtrace.cli import main

HOSTILE = "[/x] [b :smile: \x1b[2J\x9b\u202e\ud83d end"


@pytest.fixture
def order():
    turns = [system("Be brief."), user("Where is order 42?")]
    ctxtrace.dump_context("order-42", {"model": "gpt-4o", "messages": turns}, meta={"version": "v2"})
    turns += tool_turn("find", {"order": 42}, '{"place": "Lee')
    usage = {"prompt_tokens": 44, "prompt_tokens_details": {"cached_tokens": 8}}
    reply = {"choices": [{"message": assistant("In Leeds.")}], "usage": usage}
    return ctxtrace.dump_context("order-42", {"model": "gpt-4o", "messages": turns}, response=reply).path


def as_json(*words):
    report = json.loads(command(*words, "--format", "json").out)
    assert report["format"] == 1
    return report


def test_list(order):
    assert command("list").out.splitlines()[1].split()[:3] == ["order-42", "2", "gpt-4o"]
    assert as_json("list")["traces"][0]["meta"] == {"version": "v2"}


def test_list_of_nothing_explains_how_to_record():
    done = command("list")
    assert (done.status, done.out) == (0, "")
    assert "dump_context" in done.err


def test_show(order):
    out = command("show").out
    assert out.startswith("order-42@2")
    assert ctxtrace.load().steps[1].fingerprint[:12] in out
    assert "Where is order 42?" in out
    assert "In Leeds." in out
    assert [section["source"] for section in as_json("show", "order@1")["sections"]] == ["system", "user"]
    raw = {"model": "gpt-4o", "messages": [system("Be brief."), user("Where is order 42?")]}
    assert command("show", "order-42@1", "--raw").out == json.dumps(raw, indent=2) + "\n"


def test_show_lists_tags_never_found():
    with ctxtrace.dump_context():
        ctxtrace.tag("A passage that was never pasted", "retrieval")
        ctxtrace.dump_context(parts="Hello")
    assert command("show").out.endswith("retrieval: A passage that was never pasted\n")


def test_tokens(order):
    first, second = as_json("tokens", order)["traces"][0]["steps"]
    assert list(first)[:9] == [
        "step",
        "lane",
        "model",
        "fingerprint",
        "estimated",
        "reported",
        "cached",
        "total",
        "sources",
    ]
    assert (first["reported"], first["cached"], first["total"]) == (None, None, first["estimated"])
    assert (second["reported"], second["cached"], sum(second["sources"].values())) == (44, 8, 44)
    out = command("tokens").out
    assert f"~{first['total']}" in out
    assert "r tool_results" in out


def test_tokens_of_a_long_run_fits_the_screen():
    for count in range(1, 120):
        ctxtrace.dump_context("long", [user("Count."), *(assistant(f"数到 {n}") for n in range(count))])
    lines = command("tokens").out.splitlines()
    assert len(lines) < 50
    assert max(map(len, lines)) <= 80


def test_check_exits_1_at_the_severity_asked_for(order):
    assert [command("check", *flags).status for flags in ((), ("--fail-on", "WARNING"))] == [0, 1]
    assert command("check", "order-42@1", "--fail-on", "warning").status == 0
    (trace,) = as_json("check")["traces"]
    assert list(trace["verdicts"])[:2] == ["goal-visible", "constraints-intact"]
    assert list(trace["findings"][0]) == [
        "rule",
        "severity",
        "step",
        "last_step",
        "section",
        "message",
        "evidence",
        "hint",
    ]
    ctxtrace.dump_context("lost", "Hello", constraints=["Never refund over $500"])
    assert command("check", "order-42", "lost").status == 1
    assert not ctxtrace.check("lost").ok


def test_diff_exits_1_on_a_difference(order):
    assert command("diff", order, "order-42").status == 0
    assert command("diff", "order-42@2").status == 1
    assert [change["source"] for change in as_json("diff", "@2")["changes"]] == ["tool_calls", "tool_results"]


def test_rules():
    names = [rule["name"] for rule in as_json("rules")["rules"]]
    assert all(name in command("rules").out for name in names)
    assert "80%" in command("rules", "Near_Limit").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tokens nowhere.jsonl", "not a file"),
        ("tokens empty.jsonl", "is empty"),
        ("check foreign.jsonl", "not a ctxtrace trace"),
        ("show picture.png", "not a ctxtrace trace"),
        ("show newer.jsonl", "format 99"),
        ("check folder", "no recorded step"),
        ("show order-42@3", "steps 1 to 2"),
        ("show order-42@0", "no step 0"),
        ("show order-43", "Did you mean 'order-42'"),
        ("diff order-42", "second run"),
        ("diff order-42@1", "no previous step"),
        ("rules residu", "Did you mean 'residue'"),
        ("view order-42", "needs a terminal"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(order, tmp_path, words, cause):
    files = {"empty.jsonl": b"", "foreign.jsonl": b'{"a": 1}\n', "picture.png": b"\x89PNG\0\xff"}
    for name, data in (files | {"newer.jsonl": b'{"ctxtrace": 99}\n'}).items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "folder").mkdir()
    done = command(*words.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err


def test_a_bad_setting_gets_one_line_and_status_2(tmp_path):
    (tmp_path / "ctxtrace.toml").write_text("volatil = []")
    done = command("rules")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "Did you mean 'volatile'" in done.err


def test_a_torn_last_line_costs_that_line_only(order):
    order.write_bytes(order.read_bytes()[:-20])
    done = command("tokens", "--format", "json")
    assert [step["reported"] for step in json.loads(done.out)["traces"][0]["steps"]] == [None, None]
    assert done.err.count("skipped line") == 1


@pytest.mark.parametrize(
    "words", ["list", "show", "show --raw", "tokens", "check", "diff @2", "check --format json"]
)
def test_a_traces_text_stays_text(words, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    options = dict.fromkeys(("goal", "task", "agent", "model"), HOSTILE) | {"meta": {HOSTILE: HOSTILE}}
    turns = [user("Hello")]
    for _ in range(2):
        ctxtrace.dump_context(HOSTILE, turns, **options)
        turns = turns + tool_turn(HOSTILE, {HOSTILE: 1}, f'{{"a": "{HOSTILE}')
    out = command(*words.split()).out
    assert "[/x] [b :smile:" in out
    assert not any(raw in out for raw in ("\x1b[2J", "\x9b", "\u202e", "\ud83d"))


def test_standard_input_and_a_closed_pipe(order):
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-m", "ctxtrace", "check", "-", "--fail-on", "warning"]
    done = subprocess.run(words, input=order.read_bytes(), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_usage_brackets_an_optional_argument_once():
    assert command("check", "--help").out.splitlines()[0].endswith("check [OPTIONS] [REF]...")


def loaded_by(*words):
    """A fresh process's output, and its modules."""
    code = (
        "import atexit, sys, ctxtrace.cli; atexit.register(lambda: print(*sys.modules)); ctxtrace.cli.main()"
    )
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, encoding="utf-8")
    assert done.returncode in (0, 1) and not done.stderr
    return done.stdout, set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("word", ["--help", "list"])
def test_quick_commands_load_no_tokenizer_or_ui(order, word):
    _, loaded = loaded_by(word)
    assert "click" in loaded
    assert loaded.isdisjoint({"tiktoken", "textual", "genai_prices"})


def test_tokens_gives_a_price_with_no_importer_or_rule(order):
    out, loaded = loaded_by("tokens")
    assert "$0." in out
    assert loaded.isdisjoint({"ctxtrace.importers.formats", "ctxtrace.checks"})
    assert "ctxtrace.matcher.lexical.clauses" not in loaded


def test_diff_loads_only_the_rules_of_the_checklist(order):
    _, loaded = loaded_by("diff", "order-42@1", "order-42@2")
    assert "ctxtrace.checks.rules.residue" in loaded
    assert "ctxtrace.checks.rules.placeholder" not in loaded


def test_a_stored_format_1_trace_opens_in_every_command():
    folder = ROOT / "fixtures" / "format-1"
    assert all(as_json(word, folder) for word in ("list", "show", "tokens", "check"))


def test_a_real_chinese_coding_run(corpus):
    for line in (corpus / "logs" / "request-log" / "zh-coding-agent-glm.jsonl").read_bytes().splitlines():
        call = json.loads(line)
        ctxtrace.dump_context("real", call["request"], response=call["response"])
    steps = as_json("tokens")["traces"][0]["steps"]
    assert [step["lane"] for step in steps] == ["main"] * 4 + ["side-1", "main"]
    assert max(steps[-1]["sources"], key=steps[-1]["sources"].get) == "tools"
    assert command("check", "--fail-on", "warning").status == 0
    assert {change["kind"] for change in as_json("diff", "@6")["changes"]} <= {"added", "edited"}


@pytest.mark.parametrize(
    "words", ["check", "snapshot -o ok.json", "accept --reason known", "whatif --top-k 1"]
)
def test_a_verdict_on_the_newest_trace_says_that_there_are_others(order, words):
    assert "only the newest" not in command(*words.split()).err
    ctxtrace.dump_context("order-43", "Where is order 43?")
    assert "only the newest" in command(*words.split()).err
    assert "only the newest" not in command(*words.split(), "order-43").err


def test_a_text_that_starts_with_a_dash_is_told_where_to_go():
    ctxtrace.dump_context("sale", "Is it -15% today?")
    refused = command("search", "-15%")
    assert refused.status == 2 and "then --, then the arguments" in refused.err
    assert command("search", "--", "-15%").status == 0
    assert "then --" not in command("search", "--regx", "sale").err


def test_a_number_out_of_range_is_refused_in_plain_words():
    assert "'--keep-turns': it must be at least 1." in command("whatif", "--keep-turns", "0").err
    assert "'-n': it must be at most 1000." in command("rerun", "-n", "1001").err


@pytest.mark.parametrize(
    ("stream", "ref", "status"), [("stdin", "-", 2), ("stdout", "order", 0), ("stderr", "missing", 2)]
)
def test_a_closed_stream_is_an_empty_one(order, monkeypatch, stream, ref, status):
    monkeypatch.setattr(sys, "argv", ["ctxtrace", "list", ref])
    monkeypatch.setattr(sys, stream, None)
    with pytest.raises(SystemExit) as stop:
        main()
    getattr(sys, stream).close()
    assert stop.value.code == status


def test_ctrl_c_before_the_command_starts_is_quiet(monkeypatch):
    monkeypatch.setattr("ctxtrace.cli.commands.app", Mock(side_effect=KeyboardInterrupt))
    done = command("list")
    assert (done.status, done.err) == (130, "")


def test_a_nearly_empty_window_is_not_called_empty(order):
    assert "<1% of 128,000" in command("tokens").out
