"""Keys, clicks and resizes at random, down to one cell, must never end the viewer."""

import asyncio
import random

import pytest
from textual.events import MouseDown, MouseScrollDown, MouseScrollUp, MouseUp
from viewing import post_mouse, settled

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
    """Make random moves. Returns the classes of the screens that were shown."""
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
                if y < app.size.height - 1:  # the footer has Quit
                    post_mouse(app, events, x, y)
            else:  # some come in a burst, before the work of the first is done
                for key in chance.choices(KEYS, k=chance.choice([1, 1, 4])):
                    app.simulate_key(key)
        await settled(pilot)
        assert app.is_running
    return met


@pytest.mark.parametrize("first", ["replay", "list"])
def test_nothing_that_a_hand_does_ends_the_viewer(demo, first):
    app = Viewer(TraceList([trace.run for trace in demo], opened=1 if first == "replay" else None))
    assert len(asyncio.run(monkey(app, 1, 50))) > 1
