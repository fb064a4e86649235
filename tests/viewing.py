"""Drives the terminal UI as a person would, and reads what it shows.

Keys and clicks are posted as events, and `settled` waits for their effects. Pilot's own `press` and `click`
sleep until the processor is idle, which takes at least 40 ms each time.
"""

import asyncio

from textual.events import MouseDown, MouseUp
from textual.strip import Strip

from ctxtrace.tui.app import Viewer
from ctxtrace.tui.trace_list.screen import TraceList

SIZES = [(80, 24), (200, 60)]


def styled_lines(app):
    """The top screen's lines, with each widget painted over its parent. Notifications may be painted over."""
    lines = [Strip.blank(app.size.width)] * app.size.height
    for widget in app.screen.walk_children(with_self=True):
        region = widget.region.intersection(app.size.region)
        if region.area and widget.visible:
            for y, strip in enumerate(widget.render_lines(region - widget.region.offset), region.y):
                lines[y] = Strip.join([lines[y].crop(0, region.x), strip, lines[y].crop(region.right)])
    return lines


def shown(app):
    """The top screen's text."""
    return "\n".join(strip.text for strip in styled_lines(app))


def is_busy(app):
    """Whether a worker is running or a message is waiting."""
    nodes = (app, *app.screen.walk_children(with_self=True))
    is_working = any(not worker.is_finished for worker in app.workers)
    return is_working or any(node.message_queue_size for node in nodes)


async def idle(pilot):
    """Wait until the app is idle twice in a row, or has ended.

    Each pause also makes the screen do its pending layout, whose messages then count as work.
    """
    calm = 0
    while calm < 2 and pilot.app.is_running and pilot.app.return_code is None:
        await pilot.pause(0.001 if is_busy(pilot.app) else 0)
        calm = 0 if is_busy(pilot.app) else calm + 1


async def settled(pilot):
    """Wait until the app is idle. Returns the screen's text."""
    await idle(pilot)
    return shown(pilot.app)


async def until(pilot, words):
    """Wait until the words show and the app is idle. Returns the screen's text."""
    for _ in range(3000):  # a bound, so that a failure does not hang
        if words in shown(pilot.app):
            return await settled(pilot)
        await asyncio.sleep(0.01)
    raise AssertionError(f"{words!r} never showed in:\n{shown(pilot.app)}")


def post_mouse(app, events, x, y):
    """Send mouse events of these classes to one cell, with the left button."""
    for event in events:
        app.post_message(event(None, x, y, 0, 0, 1, False, False, False))


async def act(pilot, move):
    """Make a move and return the screen's text.

    "slash 'two_words enter" presses keys and types what follows the quote, with _ for a space.
    (3, 5) clicks that cell, and ["Keys"] clicks the first place that shows the word.
    """
    if isinstance(move, list):
        y, line = next((y, line) for y, line in enumerate(shown(pilot.app).splitlines()) if move[0] in line)
        move = (line.index(move[0]), y)
    if isinstance(move, tuple):
        post_mouse(pilot.app, [MouseDown, MouseUp], *move)
        return await settled(pilot)
    for word in move.split():
        keys = word[1:].replace("_", " ") if word.startswith("'") else [word]
        for key in keys:
            pilot.app.simulate_key(key)
        await idle(pilot)
    return shown(pilot.app)


def screens(first, *moves, size=(80, 24)):
    """The screen's text after each move. `first` is a Viewer, or the screen to start one with."""

    async def drive():
        async with (first if isinstance(first, Viewer) else Viewer(first)).run_test(size=size) as pilot:
            await idle(pilot)
            return [await act(pilot, move) for move in moves]

    return asyncio.run(drive())


def replay(trace):
    """A first screen that opens the trace's replay at step 1."""
    return TraceList([trace.run], opened=1)
