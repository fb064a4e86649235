"""Marking sections, sending a step again and asking why, from the viewer."""

import asyncio
import threading

import pytest
from fake_provider import Provider
from support import recorded, system, user
from viewing import act, replay, screens, settled, until

from ctxtrace.demo.server import scripted_model
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.trace_list.screen import TraceList


def shop(model="gpt-4o"):
    return recorded({"model": model, "messages": [system("永久全额退款。"), user("能退吗？")]})


def saying(text):
    return 200, {"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": text}}]}


@pytest.fixture
def provider(monkeypatch):
    with (fake := Provider()).serving() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        yield fake


def test_marks_show_as_text_hold_across_steps_and_can_be_cleared(demo):
    source, later, section, cleared, reply = screens(replay(demo[1]), "k x", "l", "k x", "X", "R x")
    assert "[drop]" in source and "Drop 1 section" in source and "Drop 1 section" in later
    assert "Drop " in section and "? Keys" in section and "esc Back" in section
    assert all("[drop]" not in each and "X clears" not in each for each in (cleared, reply))


@pytest.mark.parametrize(("width", "is_split"), [(80, False), (100, True)])
def test_a_step_is_sent_only_after_yes_and_without_what_is_marked(provider, width, is_split):
    provider.script = [saying("不能\x1b[2J[b]退\n" + "行\n" * 12 + "完")] * 5
    declined, asked, done = screens(replay(shop()), "k k x s n", "s enter", "y y", size=(width, 30))
    assert "[drop]" in declined and "at most 8, about $" in asked and "http://127.0.0.1:" in asked
    assert len(provider.received) == 5 and not any("永久" in body.decode() for body in provider.received)
    assert "edited  5 of 5" in done and "不能\\x1b[2J[b]退" in done and "完" in done
    assert any("recorded" in line and "edited" in line for line in done.splitlines()) == is_split


@pytest.mark.parametrize("key", ["escape", "q"])
def test_stopping_or_quitting_sends_no_more(provider, key):
    may_answer, answer = threading.Event(), provider.answer
    provider.answer = lambda path, body: (answer(path, body), may_answer.wait(30))[0]

    async def drive():
        async with Viewer(replay(shop())).run_test() as pilot:
            await settled(pilot)
            await act(pilot, "s")
            sender = pilot.app.screen._errand.sender
            pilot.app.simulate_key("y")
            while not sender.calls:
                await asyncio.sleep(0.01)
            pilot.app.simulate_key(key)
            if key == "escape":
                assert "Interrupted" in await until(pilot, "Stopped")
        return sender

    sender = asyncio.run(drive())
    may_answer.set()
    assert sender.interrupted and sender.calls == 1


@pytest.mark.parametrize(
    ("model", "moves", "words"),
    [
        ("gpt-4o", "s", "there is no key. Set OPENAI_API_KEY."),
        ("qwen3", "s", "there is no address for the model 'qwen3'"),
        ("qwen3", "w '( enter", "is not a regular expression"),
    ],
)
def test_what_cannot_be_sent_says_why(model, moves, words):
    (failed,) = screens(replay(shop(model)), moves)
    assert "Nothing was sent: " in failed and words in failed and "y Send" not in failed


def test_a_marked_section_that_the_request_needs_stays_and_the_question_says_so(provider):
    schema = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"type": "object"}}}
    trace = recorded({"model": "gpt-4o", "response_format": schema, "messages": [user("Hello")]})
    (asked,) = screens(replay(trace), "k k x s")
    assert "as it was." in asked and "kept because the request needs it: 1 section" in asked


def test_in_the_demo_why_names_the_lost_limit_and_its_check_is_copied(demo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unusable 密")
    with scripted_model() as url:
        app = Viewer(TraceList([trace.run for trace in demo]), demo_url=url)
        asked, found, _ = screens(app, "d G k w end ':Atl enter", "y", "c")
    assert "differs from good-release@10" in asked and "missing  summary" in found
    assert app.clipboard == 'constraints=["The total must stay under 5,000 euros."]'
