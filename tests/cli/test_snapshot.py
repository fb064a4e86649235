import json
import os
from pathlib import Path
from uuid import uuid4

import pytest
from support import ROOT, command, recorded, system, user

import ctxtrace
from ctxtrace.pieces.rebuild import request_of
from ctxtrace.workflows.baseline.keep_fresh_values import with_old_values

VERSION_1 = ROOT / "fixtures" / "baseline-1" / "refund.json"
FILE = Path("baselines/run.json")


def run(rules):
    return recorded([system(rules), user("Refund order 42")]).id


def test_every_command_opens_a_baseline():
    assert command("snapshot", id := run("Be brief."), "-o", FILE).status == 0
    assert command("diff", id, FILE).status == command("diff", FILE.parent, id).status == 0
    assert command("diff", FILE, run("Be kind.")).status == 1
    assert "Be brief." in command("show", f"{FILE}@1").out
    assert [command(name, FILE).status for name in ("check", "tokens", "list")] == [0, 0, 0]


def test_a_folder_of_traces_goes_into_one_file_which_may_lie_in_it(traces):
    ids = [run("Be brief."), run("Be kind.")]
    for _ in range(2):
        assert command("snapshot", traces, "-o", traces / "all.json").status == 0
        assert [trace.id for trace in ctxtrace.load_all(traces / "all.json")] == sorted(ids)


def test_a_file_is_left_untouched_until_the_contexts_differ():
    command("snapshot", run("Current time: 2026-03-01 09:00:00"), "-o", FILE)
    first = FILE.read_bytes()
    assert "left as it is" in command("snapshot", run("Current time: 2026-03-02 10:30:07"), "-o", FILE).err
    assert FILE.read_bytes() == first
    command("snapshot", run("Be kind."), "-o", FILE)
    assert "Be kind." in FILE.read_text()


@pytest.mark.skipif(os.name != "posix", reason="permissions")
def test_a_private_file_stays_private_when_it_is_rewritten():
    command("snapshot", run("Be brief."), "-o", FILE)
    FILE.chmod(0o600)
    command("snapshot", run("Be kind."), "-o", FILE)
    assert "Be kind." in FILE.read_text() and FILE.stat().st_mode & 0o777 == 0o600


def test_a_rewritten_file_differs_only_in_what_changed():
    def snapshot(rule, hour):
        contexts = [[system(f"{rule}\nNow: 2026-03-01 {hour}:00:00"), user(f"Answer ticket {uuid4()}")]]
        contexts.append([system(f"Sum up.\nNow: 2026-03-01 {hour}:00:07"), user(f"Log run {uuid4()}")])
        trace = recorded(*contexts)
        command("snapshot", trace.id, "-o", FILE)
        assert command("diff", FILE, trace.id).status == 0
        return {line.strip() for line in FILE.read_text().splitlines() if '"id"' not in line}

    assert snapshot("Be brief.", 10) ^ snapshot("Be kind.", 11) == {'"Be brief.\\n",', '"Be kind.\\n",'}


def test_old_values_neither_join_nor_part_the_new_ones():
    fresh = one, two, three = [f"2026-03-01T09:00:0{n}Z" for n in range(3)]
    assert with_old_values(f"a {three}\nb {three}", f"a {one}\nb {two}", fresh) == f"a {one}\nb {one}"
    assert with_old_values(f"a {two}\nb {three}", f"a {one}\nb {one}", fresh) == f"a {one}\nb {three}"


@pytest.mark.parametrize(
    "text",
    ["notes", '{"ctxtrace": 1, "trace": "a", "process": "b"}', "[1]", "\0\1", '{"ctxtrace_baseline": 2}'],
)
def test_another_file_is_never_overwritten(text):
    Path("mine").write_text(text)
    assert command("snapshot", run("Be brief."), "-o", "mine").status == 2
    assert Path("mine").read_text() == text


@pytest.mark.parametrize(
    ("ref", "output", "cause"),
    [("@1", "a.json", "whole runs"), ("", ".", "not a baseline"), ("", "-", "to a file")],
)
def test_wrong_arguments(ref, output, cause):
    done = command("snapshot", run("Be brief.") + ref, "-o", output)
    assert (done.status, cause in done.err) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('baseline": 1', 'baseline": 2', "Upgrade ctxtrace"),
        ('  "traces"', '<<<<<<< HEAD\n  "traces"', "merge conflict at line"),
        ("{", "<<<<<<< HEAD\n{", "merge conflict at line 1."),
        ('"lanes": [', '"lanes": ', "damaged baseline"),
        ('"tags"', '"tagz"', "unknown field `tagz`"),
        ('"@keep"', '"@keep 99"', "@keep 99"),
        ('"@drop 1"', '"@drop 99"', "more pieces than"),
        ('"@use ', '"@use no ', "no shared piece"),
        ('"@text"', '"@txet"', "@txet"),
        ('"step": 1', '"step": 9', "does not stand before it"),
    ],
)
def test_damage_is_an_error_that_names_its_cause_in_a_folder_too(old, new, cause):
    FILE.parent.mkdir()
    FILE.write_text(VERSION_1.read_text("utf-8").replace(old, new, 1), "utf-8")
    for ref in (FILE, FILE.parent):
        done = command("diff", ref, VERSION_1)
        assert (done.status, cause in done.err) == (2, True), done.err
    is_newer = cause == "Upgrade ctxtrace"
    assert command("snapshot", VERSION_1, "-o", FILE).status == 2 * is_newer
    assert command("diff", FILE, VERSION_1).status == 2 * is_newer


@pytest.mark.parametrize(
    "resave",
    [lambda text: "\ufeff\n" + text.replace("\n", "\r\n"), lambda text: json.dumps(json.loads(text))],
)
def test_the_way_it_was_saved_is_harmless(resave):
    Path("saved.json").write_bytes(resave(VERSION_1.read_text("utf-8")).encode())
    assert ctxtrace.diff("saved.json", VERSION_1, exact=True).identical


def test_reordered_keys_are_named_as_the_cause():
    Path("saved.json").write_text(json.dumps(dict(reversed(json.loads(VERSION_1.read_bytes()).items()))))
    assert "keys were reordered" in command("show", "saved.json").err


def test_version_1_opens_for_ever():
    held, refund, partial = ctxtrace.load_all(VERSION_1)
    assert (refund.id, {name: len(steps) for name, steps in refund.lanes.items()}) == (
        "order-42",
        {"main": 3, "receipts": 1, "sub-1": 2},
    )
    assert [(section.source, section.text) for section in refund.lanes["main"][2].sections][8:] == [
        ("system", "You handle refunds.\nNever refund over $500."),
        ("tool_calls", '{"id": 42}'),
        (
            "tool_results",
            json.dumps({"items": [{"name": "龙井", "price": price} for price in (40, 50, 30)], "paid": True}),
        ),
        ("history", "It is paid."),
        ("retrieval", "Refunds take five days."),
        ("user", "@shop 请退款。"),
    ]
    receipt = refund.lanes["receipts"][0]
    assert request_of(receipt.call) == {"query": "@shop Write a receipt."}
    assert (receipt.call.dropped, receipt.declared.window) == ({"memory": ["Prefers Chinese."]}, 8000)
    assert len(refund.lanes["sub-1"][0].sections) == 10
    assert [section.text for section in held.steps[1].sections] == ["Hello.", "Hi.", "Goodbye."]
    missing, summary, unstored = partial.steps[0].blocks
    assert (missing.withheld, summary.source, unstored.unstored) == (True, "summary", True)
    assert (partial.run.origin.exact, partial.run.origin.lacks) == (False, ("system prompt",))
