"""Keys, clicks and resizes at random, down to one cell, must never end the viewer."""

import asyncio
import random

import pytest
from textual.events import Key, MouseDown, MouseScrollDown, MouseScrollUp, MouseUp
from viewing import settled

from ctxtrace.tui.app import Viewer
from ctxtrace.tui.comparison.screen import Comparison
from ctxtrace.tui.replay.screen import Replay
from ctxtrace.tui.trace_list.screen import TraceList

_BOUND = {
    key
    for view in (Replay, Comparison, TraceList)
    for bindings in view.keys().values()
    for binding in bindings
    for key in binding.key.split(",")
}
KEYS = [*sorted(_BOUND), "question_mark", *["enter"] * 8, *["escape", "down"] * 4]


async def monkey(app, seed, moves, meanwhile=lambda: None):
    """Gives the kinds of screen that it met."""
    chance, met = random.Random(seed), set()
    async with app.run_test(notifications=True) as pilot:
        for _ in range(moves):
            await settled(pilot)
            meanwhile()
            met.add(type(app.screen))
            x, y = chance.randrange(app.size.width), chance.randrange(app.size.height)
            if (kind := chance.random()) < 0.06:
                await pilot.resize_terminal(
                    chance.choice([1, 9, 30, 80, 160]), chance.choice([1, 4, 11, 24, 40])
                )
            elif kind < 0.22:
                events = chance.choice([[MouseScrollDown], [MouseScrollUp], *[[MouseDown, MouseUp]] * 4])
                for event in events if y < app.size.height - 1 else ():  # the footer has Quit
                    app.post_message(event(None, x, y, 0, 0, 1, False, False, False))
            else:  # some come in a burst, before the work of the first is done
                for key in chance.choices(KEYS, k=chance.choice([1, 1, 4])):
                    app.post_message(Key(key, key if len(key) == 1 else None))
        await settled(pilot)
        assert app.is_running
    return met


@pytest.mark.parametrize("first", ["replay", "list"])
def test_nothing_that_a_hand_does_ends_the_viewer(demo, first):
    app = Viewer(TraceList([trace.run for trace in demo], opened=1 if first == "replay" else None))
    assert len(asyncio.run(monkey(app, 1, 50))) > 1
