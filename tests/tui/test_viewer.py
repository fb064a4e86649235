import asyncio
import os
import select
import subprocess
import sys

import pytest
from support import ROOT, recorded, tool_turn, user
from viewing import SIZES, act, replay, screens, settled, shown, until

import ctxtrace
from ctxtrace.traces.load import every_run
from ctxtrace.traces.watch import TraceWatcher
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.comparison.rows import ComparisonData
from ctxtrace.tui.comparison.screen import Comparison
from ctxtrace.tui.replay.bars import PANES
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.screen import Replay
from ctxtrace.tui.trace_list.screen import TraceList


def listed(demo):
    return TraceList([trace.run for trace in demo])


def test_pick_a_trace_and_go_back(demo):
    rows, opened, back = screens(listed(demo), "", "down enter", "escape")
    bad, good = (line.split() for line in rows.splitlines()[2:4])
    assert bad[1:6] == ["✗", "fail", "bad-release", "11", f"{max(step.total for step in demo[1].steps):,}"]
    assert good[:3] == ["✓", "pass", "good-release"] and "version=1.4" in good
    assert "good-release  step" in opened
    assert "2 traces" in back


def test_traces_sort_and_filter():
    runs = [recorded("Tea? " * size, model="gpt-4o", meta={"cup": size}).run for size in (900, 100, 500)]

    def cups(page):
        return [line.split("cup=")[1].split()[0] for line in page.splitlines()[2:] if "cup=" in line]

    seen = screens(TraceList(runs), "", ["cost"], "S", "slash 'CUP=9 enter", "escape", size=(100, 24))
    assert list(map(cups, seen)) == [
        ["500", "100", "900"],
        ["900", "500", "100"],
        ["100", "500", "900"],
        ["900"],
        ["100", "500", "900"],
    ]
    assert "$0.00" in seen[0]


@pytest.mark.parametrize("size", SIZES)
def test_two_marked_runs_are_aligned_and_a_key_goes_to_where_they_part(demo, size):
    summary, parted, replayed = screens(listed(demo), "space down space", "p p", "a", size=size)
    assert "--- good-release" in summary and "tool_results" in summary
    assert "At step 10 the model first acts differently." in parted and "under 5,000 euros." in parted
    assert "good-release  step 10 of 11" in replayed


def test_a_step_that_one_run_lacks_has_a_row_of_its_own():
    turns = [user("Find it."), *tool_turn("find", {}, "Here")]
    result = ctxtrace.diff(recorded(turns[:1]), recorded(turns[:1], turns))
    alike, lone = screens(Comparison(ComparisonData(result)), "l", "n")
    assert "The two contexts are alike." in alike and "only in B" in lone and "whole step" in lone


def test_two_folders_name_each_pair_of_runs_and_arrows_pass_over_the_names():
    for folder, word in (("old", "brief"), ("new", "kind")):
        ctxtrace.configure(dir=folder)
        ctxtrace.dump_context("tea", {"system": f"You sell tea. Be {word}."})
        ctxtrace.dump_context("rent", "When is the rent due?")
    summary, first, second = screens(
        Comparison(ComparisonData(ctxtrace.diff("old", "new"))), "", "down", "j j"
    )
    assert "\n tea " in summary and "\n rent " in summary and "change " in summary
    assert {"A tea@1" in first, "A tea@1" in second} == {True, False}


def test_the_filter_knows_a_logs_file_and_the_footer_is_clickable():
    runs = TraceWatcher(str(ROOT / "fixtures" / "logs")).runs
    name = runs[0].file.name
    filtered, helped = screens(TraceList(runs), f"slash '{name[:8]} enter", ["Keys"])
    assert f" of {len(runs)} traces match" in filtered and "No trace matches" not in filtered
    assert "Reverse the order" in helped


def test_a_trace_that_cannot_be_opened_leaves_the_list_usable(demo, monkeypatch):
    def refuse(trace):
        raise ctxtrace.CtxtraceError("The settings are wrong.")

    monkeypatch.setattr("ctxtrace.tui.trace_list.screen.ReplayData", refuse)
    (seen,) = screens(listed(demo), "enter")
    assert "2 traces" in seen and "Reading…" not in seen


def test_help_and_the_palette_offer_the_keys(demo):
    async def drive():
        async with Viewer(replay(demo[1])).run_test() as pilot:
            await settled(pilot)
            assert "The next error or warning" in await act(pilot, "question_mark")
            await act(pilot, "escape ctrl+p 'last_step")
            await until(pilot, "The last step")
            await act(pilot, "enter")
            assert "step 11 of 11" in await until(pilot, "step 11")
            await act(pilot, "t")
            assert not pilot.app.current_theme.dark

    asyncio.run(drive())


def test_without_colour_letters_stand_for_sources(demo, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    (seen,) = screens(replay(demo[1]), "")
    assert "T tools" in seen and "SSSSTTTT" in seen and "▌" in seen


def test_a_traces_text_is_never_markup_or_a_control_sequence():
    hostile = "[/x] [b \x1b[2J\u202e\ud83d"
    traces = [
        recorded(
            [], [user(text)], [user(text), *tool_turn(text, {}, text)], model=text, goal=text, agent=text
        )
        for text in (hostile, hostile + "!")
    ]
    moves = "", "enter", "end", "R", "2", "3", "4", "slash '[/x] enter", "b enter", "escape escape d G"
    for seen in screens(TraceList([trace.run for trace in traces]), *moves):
        assert "[/x] [b \\x1b[2J" in seen
        assert not any(raw in seen for raw in "\x1b\u202e\ud83d")


def steps_to_the_end(trace, most):
    """Every step is worked out, and each pane is drawn at some."""

    async def drive():
        async with Viewer(screen := Replay(ReplayData(trace))).run_test() as pilot:
            await settled(pilot)
            for step in trace.steps:
                if step.number % max(1, len(trace.steps) // most) == 0:
                    await act(pilot, str(step.number % len(PANES) + 1))
                screen.action_step(1)
                if step.number % 10 == 0:
                    shown(pilot.app)
            return await settled(pilot)

    assert f"step {len(trace.steps):,} of" in asyncio.run(drive())


def test_a_log_steps_to_its_end():
    steps_to_the_end(ctxtrace.load(ROOT / "fixtures" / "logs" / "claude-code"), 5)


def test_every_real_log_steps_to_its_end(corpus):
    for row in (corpus / "logs" / "expected.tsv").read_text().splitlines()[1:]:
        traces = ctxtrace.load_all(corpus / "logs" / row.split("\t")[0])
        steps_to_the_end(max(traces, key=lambda trace: len(trace.steps)), 1)


@pytest.mark.skipif(
    sys.platform != "linux", reason="opening a pseudo-terminal must make it the controlling one"
)
def test_view_takes_keys_from_the_terminal_when_the_trace_comes_through_a_pipe():
    path, _ = ctxtrace.dump_context("piped", "Hello")
    ours, theirs = os.openpty()
    opens_terminal = (
        f"exec 3<>{os.ttyname(theirs)}; cat {path} | {sys.executable} -m ctxtrace view - >&3 2>&3"
    )
    child = subprocess.Popen(["sh", "-c", opens_terminal], start_new_session=True)
    seen = b""
    for _ in range(2000):  # a bound, so that a viewer which ignores the key fails and does not hang
        if select.select([ours], [], [], 0.1)[0]:
            seen += os.read(ours, 1 << 16)
        elif child.poll() is not None:
            break
        elif b"step 1 of 1" in seen:
            os.write(ours, b"q")
    os.close(ours)
    os.close(theirs)
    assert child.returncode == 0, seen[-500:]


def test_the_filter_searches_contexts_and_replies():
    for id, reply in (("kettle", "It will fail to boil. 已退款"), ("toaster", "It is on its way.")):
        ctxtrace.dump_context(id, [{"role": "user", "content": f"Where is my {id}?"}], response=reply)
    listed, found, by_health = screens(
        TraceList(every_run()), "", "slash '退款 enter", "escape slash 'fail enter"
    )
    assert "Where is my toaster?" in listed
    assert "1 of 2 traces match" in found and "kettle" in found
    assert "0 of 2 traces match" in by_health


def test_a_trace_found_by_its_text_opens_at_the_hit():
    turns = [{"role": "user", "content": "Where is my kettle?"}]
    ctxtrace.dump_context("kettle", turns, response="It is lost.")
    turns += [{"role": "assistant", "content": "It is lost."}, {"role": "user", "content": "So?"}]
    ctxtrace.dump_context("kettle", turns, response="You get a full refund.")
    ctxtrace.dump_context("kettle", [*turns, {"role": "user", "content": "Thanks."}])
    ctxtrace.dump_context("toaster", "Where is my toaster?")
    _, opened = screens(TraceList(every_run()), "slash 'full_refund enter", "enter")
    assert "step 2 of 3" in opened and '"full refund" in step 2: 1 section' in opened
