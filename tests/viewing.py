"""Driving the terminal UI as a person would, and reading what it shows."""

import asyncio

from ctxtrace.tui.app import Viewer
from ctxtrace.tui.trace_list.screen import TraceList

SIZES = [(80, 24), (200, 60)]


def shown(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def is_busy(app):
    screen = app.screen
    return (
        any(not worker.is_finished for worker in app.workers)
        or any(node.message_queue_size for node in (app, *screen.walk_children(with_self=True)))
        or screen._layout_required
        or screen._callbacks
    )


async def settled(pilot):
    """Until no work and no message is left. Pilot itself would sleep until the processor is idle."""
    calm = 0
    while calm < 2 and pilot.app.is_running and not pilot.app._exception:
        await pilot.pause(0.001 if is_busy(pilot.app) else 0)
        calm = 0 if is_busy(pilot.app) else calm + 1
    return shown(pilot.app)


async def until(pilot, words):
    for _ in range(3000):  # a bound, so that a failure does not hang
        if words in shown(pilot.app):
            return await settled(pilot)
        await asyncio.sleep(0.01)
    raise AssertionError(f"{words!r} never showed in:\n{shown(pilot.app)}")


async def act(pilot, move):
    """A move is keys with spaces between, where 'words are typed; a cell to click; or a list of words to click."""
    if isinstance(move, list):
        y, line = next((y, line) for y, line in enumerate(shown(pilot.app).splitlines()) if move[0] in line)
        move = (line.index(move[0]), y)
    if isinstance(move, tuple):
        await pilot.click(offset=move)
    for key in move.split() if isinstance(move, str) else ():
        await pilot.press(*(key[1:].replace("_", " ") if key.startswith("'") else [key]))
        await settled(pilot)
    return shown(pilot.app) if move and isinstance(move, str) else await settled(pilot)


def screens(first, *moves, size=(80, 24)):
    """What the terminal shows after each move."""

    async def drive():
        async with (first if isinstance(first, Viewer) else Viewer(first)).run_test(size=size) as pilot:
            await settled(pilot)
            return [await act(pilot, move) for move in moves]

    return asyncio.run(drive())


def replay(trace):
    return TraceList([trace.run], opened=1)
