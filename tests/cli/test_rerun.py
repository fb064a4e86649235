import json
import shlex
import sys
from pathlib import Path

import pytest
from loopback_model import completion, serving
from rich.cells import cell_len
from support import command, system, tool_turn, user

import ctxtrace
from ctxtrace.client.variants import Original
from ctxtrace.errors import CtxtraceError
from ctxtrace.workflows.rerun.edits import changes_in
from ctxtrace.workflows.rerun.sheet import Sheet

PROMISE, DECLINE = "可以，永久全额退款。A full refund forever. \x1b[2J" * 3, "Within 30 days."
PROMPT = (
    "Be kind.\r\n\r\n## Documents\n[1] Refunds last forever.\n[2] Parcels take 3 days.\n@@@ 1 not a heading\n"
)


@pytest.fixture
def model(monkeypatch):
    """A recorded step `shop`, and a model that promises a refund if the context does."""
    messages = [system(PROMPT), user("Refund?"), *tool_turn("track", {"city": "北京"}, "Late.", "c1")]
    ctxtrace.dump_context("shop", {"model": "gpt-4o", "messages": messages}, response=completion(PROMISE))
    with serving(lambda call: completion(PROMISE if "forever" in str(call.body) else DECLINE)) as served:
        monkeypatch.setenv("OPENAI_BASE_URL", served.url)
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        yield served


def test_an_edit_is_compared_with_the_original(model):
    done = command("rerun", "shop@1", "--drop", "retrieval", "--says", "forever", "--yes", "--format", "json")
    result = json.loads(done.out)
    assert (done.status, result["calls"], result["differs"], result["recorded"]["shows"]) == (
        0,
        10,
        True,
        True,
    )
    assert (result["unedited"]["rate"], result["edited"]["rate"], result["edited"]["interval"]) == (
        [5, 5],
        [0, 5],
        [0, 0.434],
    )
    assert {(change["kind"], change["source"]) for change in result["changes"]} == {("dropped", "retrieval")}
    assert model.url in done.err and "at most 15, about $0.11" in done.err
    assert len(ctxtrace.load(result["trace"]).steps) == 10


def test_the_replies_stand_beside_the_recorded_one(model):
    done = command(
        "rerun",
        "--replace",
        "forever",
        "30 days",
        "--replace",
        "北京",
        '"上海"',
        "--says",
        "Sorry",
        "-n",
        2,
        "--yes",
    )
    lines = done.out.splitlines()
    assert max(map(cell_len, lines)) <= 80 and "\x1b" not in done.out
    assert any(line.startswith("可以") and line.endswith(f"│ {DECLINE}") for line in lines)
    assert "intervals overlap" in done.out
    assert "上海" in done.out and "\\u" not in done.out + done.err
    edited = model.calls[0].body["messages"]
    assert json.loads(edited[2]["tool_calls"][0]["function"]["arguments"]) == {"city": '"上海"'}


def test_a_call_is_dropped_by_its_id_and_sent_to_another_model(model):
    assert command("rerun", "--drop", "c1", "--model", "qwen3", "-n", 1, "--yes").status == 0
    assert [call.body for call in model.calls] == [
        {"model": "qwen3", "messages": [system(PROMPT), user("Refund?")]}
    ]


@pytest.mark.parametrize(("flags", "words"), [
    ([], "Add --yes"),
    (["--yes", "--drop", "trak"], "Did you mean 'track'"),
    (["--yes", "--drop", "memory"], "no source or section"),
    (["--yes", "--drop", ""], "no source or section"),
    (["--yes", "--replace", "Forever", "never"], "no section that is sent"),
    (["--yes", "--replace", "forever"], "requires 2 arguments"),
    (["--yes", "--says", "("], "not a regular expression"),
])  # fmt: skip
def test_nothing_is_sent_without_consent_or_after_a_mistake(model, flags, words):
    done = command("rerun", *flags)
    assert (done.status, model.calls) == (2, []) and words in done.err


def test_the_editor_changes_the_context(model, monkeypatch):
    Path("edit.py").write_text(
        "import sys\nfile = open(sys.argv[1], 'r+b')\ntext = file.read()\nfile.seek(0)\nfile.write(text.replace(b'forever', b'30 days'))"
    )
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-S", "edit.py"]))
    assert command("rerun", "--edit", "-n", 1, "--yes").status == 0
    assert model.calls[0].body["messages"][0] == system(PROMPT.replace("forever", "30 days"))


def test_a_saved_sheet_may_drop_and_move_sections(model):
    original = Original(ctxtrace.load().steps[0])
    sheet = Sheet(original, original.parts)
    assert sheet.parts_in(sheet.text.replace("\n", " \r\n")) == original.parts
    _, first, _, *rest = sheet.text.split("@@@@")
    parts = sheet.parts_in("@@@@".join(["", *rest, first]))
    assert [(change.kind, change.source) for change in changes_in(original, parts)] == [
        ("dropped", "retrieval"),
        ("moved", "system"),
    ]
    for saved in ("", "@@@@ 99 user\nHello"):
        with pytest.raises(CtxtraceError):
            sheet.parts_in(saved)


def test_its_trace_is_no_part_of_the_folders_runs_but_is_pruned(model, traces):
    assert command("rerun", "--drop", "user", "-n", 1, "--yes").status == 0
    assert [trace.id for trace in (*ctxtrace.load_all(), *ctxtrace.load_all(traces), ctxtrace.load())] == [
        "shop"
    ] * 3
    assert "rerun-" in "".join(command("prune", "--max-size", "1KB", "--dry-run", "--format", "json").out)
