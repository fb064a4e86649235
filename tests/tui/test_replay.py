import asyncio
import gc
import json

import pytest
from support import ROOT, recorded, system, tool_turn, user
from viewing import SIZES, act, replay, screens, settled, styled_lines, until

import ctxtrace
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.widgets.document import Layout, laid_out
from ctxtrace.tui.widgets.pager import HIT, fixed

BUDGET = "The total must stay under 5,000 euros."


def marked(app):
    """The highlighted words on the screen."""
    segments = (segment for strip in styled_lines(app) for segment in strip)
    hits = [each.text for each in segments if each.style and each.style.reverse and each.style.bold]
    return " ".join(" ".join(hits).split())


@pytest.mark.parametrize("size", SIZES)
def test_three_keys_show_the_step_that_lost_the_budget_and_what_replaced_it(demo, size):
    (health,) = screens(replay(demo[1]), "n n n", size=size)
    for words in ("step 10 of 11", "✗ constraints", BUDGET, "The summary now: Earlier, the customer said"):
        assert words in health


def test_enter_goes_from_a_finding_to_its_evidence_highlighted(demo):
    async def drive():
        async with Viewer(replay(demo[1])).run_test() as pilot:
            await settled(pilot)
            seen = await act(pilot, "n n n enter")
            assert "step 9 of 11" in seen and "── history user" in seen
            assert BUDGET in marked(pilot.app)
            assert "step 8 of 11" in await act(pilot, "N enter")
            assert "TimeoutError: the calendar" in marked(pilot.app)

    asyncio.run(drive())


def test_escape_returns_from_evidence_to_its_finding_and_only_then_to_the_list(demo):
    finding, evidence, back, left = screens(replay(demo[1]), "n n n", "enter", "escape", "escape")
    assert "esc Return" in evidence and back == finding and "1 trace" in left


def test_tokens_that_the_trace_lacks_have_a_row():
    reply = {"choices": [{"message": {"content": "Hello"}}], "usage": {"prompt_tokens": 9000}}
    row, told, ordered = screens(replay(recorded([user("Hi")], response=reply)), "", ["· unseen"], "o")
    assert "· unseen 100%" in row and "The provider counted" in told and "── user" in ordered


def test_a_search_without_hits_leaves_n_to_the_findings(demo):
    assert "step 3 of 11" in screens(replay(demo[1]), "slash 'zqx enter n")[0]


def test_what_stands_in_for_unstored_text_is_no_hit():
    ctxtrace.configure(content=False)
    (seen,) = screens(replay(recorded("Hello")), "slash 'bytes enter")
    assert "cannot be searched" in seen and "in step 1: 0 sections" in seen


def test_goal_and_constraints_are_rows_across_the_steps(demo):
    rows, opened = screens(replay(demo[1]), "end 3", "down enter", size=(120, 50))
    assert next(line for line in rows.splitlines() if "··=======xx" in line).split()[-1] == "lost"
    assert "step 9 of 11" in opened


def test_stepping_jumping_and_events(demo):
    seen = screens(
        replay(demo[1]), "l l h", "G l", "colon '7 enter", "colon '-2 enter", "g e", "E", "colon '99 enter"
    )
    assert [page.split()[2] for page in seen] == ["2", "11", "7", "10", "3", "10", "10"]
    assert "the task changed" in seen[4] and "compaction, from" in seen[5]


def test_play_runs_to_the_end_and_a_key_stops_it(demo):
    async def drive():
        async with Viewer(replay(demo[1])).run_test() as pilot:
            await settled(pilot)
            await act(pilot, "colon '9 enter space")
            assert "▶" not in await until(pilot, "step 11 of 11")
            assert "▶" in await act(pilot, "space")
            assert "▶" not in await act(pilot, "right")

    asyncio.run(drive())


def test_the_mouse_picks_steps_sections_and_panes(demo):
    step, section, on_map, pane = screens(replay(demo[1]), (17, 3), (6, 10), (2, 9), ["2 Changes"])
    assert "step 4 of 11" in step
    assert section.splitlines()[10].startswith("▌") and not step.splitlines()[10].startswith("▌")
    assert "── system Role" in on_map
    assert "since step 3" in pane


def test_sections_are_grouped_by_source_or_in_order_and_marked():
    turns = [user("Read it."), *(m for n in range(20) for m in tool_turn("read", {"page": n}, f"Page {n}."))]
    grouped, group, opened, ordered = screens(
        replay(recorded(turns[:-2], turns)), "l", ["▸ tool_results"], "enter", "o", size=(120, 60)
    )
    assert "3 of 20" in grouped and "+ read Page 19." in grouped and "Page 3." not in grouped
    assert "the largest first" in group
    assert "▾ tool_results" in opened and "  read Page 3." in opened
    assert "▾" not in ordered and "tool_results read Page 0." in ordered


def test_an_edited_and_a_moved_section_have_their_own_marks():
    parts = {
        "system": "You sell tea. Be brief.",
        "memory": "Likes green tea.",
        "profile": "Lives in Leeds, Yorkshire.",
    }
    later = {"system": "You sell tea. Be kind.", "profile": parts["profile"], "memory": parts["memory"]}
    (seen,) = screens(replay(recorded(parts, later, agent="shop")), "l")
    assert "~ You sell tea" in seen and "↕ Likes green" in seen


def test_the_reply_and_the_request_are_shown_and_copied(demo):
    app, step = Viewer(replay(demo[1])), demo[1].steps[1]
    reply, next_reply, request, _ = screens(app, "r", "l", "R", "Y")
    assert "── reply cancel_booking" in reply and "── reply assistant" in next_reply
    assert "── request" in request and "system" in json.loads(app.clipboard)
    screens(app := Viewer(replay(demo[1])), "l r y")
    assert app.clipboard == step.answer.blocks[0].text


def test_the_curve_shows_tokens_with_the_window_or_shares():
    trace = recorded(
        [user("Tea? " * 50)], [user("Tea? " * 50), *tool_turn("find", {}, "Yes. " * 50)], window=300
    )
    tokens, shares, hidden = screens(replay(trace), "", "percent_sign", "z")
    assert "300┄┼" in tokens and "100% ┤" in shares and "┤" not in hidden


def test_changes_from_the_previous_or_a_pinned_step(demo):
    previous, pinned = screens(replay(demo[1]), "G h 2", "g p l l")
    assert "since step 9" in previous and "+ Earlier, the customer said" in previous
    assert "from the pinned step 1" in pinned and "pinned 1" in pinned


@pytest.mark.parametrize("size", SIZES)
def test_an_edit_is_unified_or_side_by_side(size):
    trace = recorded(*([system(f"You sell tea. Be {how}."), user("Hi")] for how in ("brief", "kind")))
    pages = screens(replay(trace), "l 2", "s", size=size)
    assert all("- You sell tea. Be brief." in page for page in pages)
    assert [" │ + You sell tea. Be kind." in page for page in pages] == [size[0] > 150, size[0] < 150]


def test_search_the_step_and_the_run_then_blame_a_hit(demo):
    listed, hit, blamed, cleared = screens(
        replay(demo[1]), "slash 'UNDER__5,000 enter", "n", "b enter", "escape n"
    )
    assert "in step 1: 0 sections" in listed and "elsewhere in the run: 1 section" in listed
    assert "step 3 of 11" in hit
    assert f'The life of "{BUDGET}"' in blamed and "the compaction at step 10" in blamed
    assert "step 8 of 11" in cleared


def test_blame_from_a_section(demo):
    (blamed,) = screens(replay(demo[1]), "b enter")
    assert 'The life of "Cancel booking 7731' in blamed and "left" in blamed


def test_a_long_chinese_section_scrolls_to_its_end_and_to_a_hit():
    ctxtrace.configure(select=["near-limit"])  # looking for constraints in each line would take seconds
    trace = recorded("\n".join(f"第 {number} 行" for number in range(5000)))
    top, lower, end, hit = screens(
        replay(trace), "", "pagedown pagedown", "enter G", "escape slash '第_3137_行 enter enter"
    )
    assert "第 0 行" in top and "第 24 行" in lower and "第 4999 行" in end
    assert "第 3137 行" in hit


def test_closing_a_replay_frees_the_texts_that_it_laid_out():
    def is_kept():
        gc.collect()
        return any(type(each) is Layout and each.text == "Read once." for each in gc.get_objects())

    async def drive():
        async with Viewer(replay(recorded("Read once."))).run_test() as pilot:
            await settled(pilot)
            assert is_kept()
            await act(pilot, "escape")
            assert not is_kept()

    asyncio.run(drive())


def test_json_is_indented_and_code_is_highlighted():
    def lines(text):
        return [line for item in laid_out(text).items(fixed(), None) for line in item.lines(40)]

    def styled(line):
        return [line.plain[span.start : span.end].strip() for span in line.spans if span.style != HIT]

    value = lines(json.dumps({"price": 1.5, "name": "茶" * 30}))
    assert (value[1].plain, styled(value[1])) == ('  "price": 1.5,', ['"price"', "1.5"])
    prose, _, code, _, after = lines("def it, then:\n```python\ndef f(): return 1\n```\nreturn soon")
    assert "return" in styled(code) and not styled(prose) and not styled(after)


def test_lanes_are_a_tree_and_brackets_stay_in_one():
    trace = ctxtrace.load(ROOT / "fixtures" / "logs" / "claude-code")
    child = next(lane for lane in list(trace.lanes.values())[1:])
    origin, tree, opened = screens(replay(trace), "2", "4", "down enter", size=(100, 40))
    assert "Contexts rebuilt from a log (claude-code)" in origin
    assert f"├─ {child[0].lane}" in tree and "handed back" in tree
    assert f"step {child[0].number} of" in opened

    turns = [system("You find things."), user("Find it.")]
    trace = recorded(
        turns, {"system": "Name this chat.", "query": "Hi"}, turns + tool_turn("find", {}, "Here")
    )
    aside, skipped = screens(replay(trace), "right", "home right_square_bracket")
    assert "lane side-1" in aside and "step 3 of 3" in skipped


def test_uncounted_tokens_and_an_assumed_window_are_named():
    turns = [
        user("The parcel passed a depot. " * 1000),
        {"role": "assistant", "content": "Yes."},
        user("And?"),
    ]
    reply = {"type": "message", "content": [], "usage": {"input_tokens": 2000, "output_tokens": 1}}
    trace = recorded({"model": "claude-sonnet-4-5", "messages": turns}, response=reply)
    (screen,) = screens(replay(trace), "1")
    assert "(assumed), ~" in screen


def test_keys_typed_in_a_burst_reach_the_prompt_in_order(demo):
    async def drive():
        async with Viewer(replay(demo[1])).run_test() as pilot:
            await settled(pilot)
            for key in ("slash", *"eurq", "backspace", *"os", "enter"):
                pilot.app.simulate_key(key)
            return await settled(pilot)

    assert '"euros"' in asyncio.run(drive())


def test_in_a_short_terminal_the_curve_makes_way_for_reading(demo):
    seen = screens(replay(demo[1]), "down", "enter", "3", "1", "z", "z", "escape")
    tabs_rows = [next(y for y, line in enumerate(page.splitlines()) if "1 Context" in line) for page in seen]
    assert [y > 2 for y in tabs_rows] == [True, False, True, False, True, False, True]


def test_constraints_that_never_change_are_folded():
    rules = [f"Never mention {fruit}." for fruit in ("apples", "pears", "plums", "figs")]
    trace = recorded([system(" ".join(rules)), user("Hi")])
    folded, listed, again = screens(replay(trace), "3 pagedown", "enter", "enter", size=(80, 40))
    assert "4 constraints never change" in folded
    assert ["Never mention figs." in page for page in (folded, listed, again)] == [False, True, False]
