"""What a step and a scroll cost in the terminal UI, against the demo: python tests/benchmarks/view.py"""

import asyncio
import json
import random
import statistics
import sys
import tempfile
import time
from pydoc_data.topics import topics

import ctxtrace
from ctxtrace.demo import recorded_demo
from ctxtrace.tui.app import Viewer
from ctxtrace.tui.replay.data import ReplayData
from ctxtrace.tui.replay.screen import Replay

MOST = 2
LINES = [line for line in "\n".join(topics.values()).split("\n") if len(line) > 30]
MOVES = {
    "step": ["left"] * 8 + ["right"] * 8,
    "row": ["up"] * 8 + ["down"] * 8,
    "scroll": ["J"] * 8 + ["K"] * 8,
}


def prose(seed, size):
    return "\n".join(random.Random(seed).choices(LINES, k=size // 30 + 1))[:size]


def recorded(name, results):
    """An agent that is never trimmed, so that the last context holds every result."""
    turns = [{"role": "system", "content": prose(0, 2000)}, {"role": "user", "content": "Find the bug."}]
    for number, result in enumerate(results):
        call = {"name": "read", "arguments": json.dumps({"page": number})}
        turns += [
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": result},
        ]
        ctxtrace.dump_context(name, {"model": "gpt-4o", "messages": turns})
    return ctxtrace.load(name)


async def costs(trace, size):
    """The median processor time of a key, in all threads, until the screen is drawn."""
    found = {}
    async with Viewer(Replay(ReplayData(trace), len(trace.steps))).run_test(size=size) as pilot:
        for move, keys in MOVES.items():
            spent = []
            for key in keys * 2:
                start = time.process_time()
                await pilot.press(key)
                await pilot.app.workers.wait_for_complete()
                await pilot.pause()
                spent.append(time.process_time() - start)
            found[move] = statistics.median(spent)
    return found


with tempfile.TemporaryDirectory() as folder, recorded_demo() as (_, demo):
    ctxtrace.configure(dir=folder)
    huge = prose(1, 5_000_000)
    traces = {
        "2,000 steps": recorded("long", [prose(number, 600) for number in range(2000)]),
        "5 MB section": recorded("wide", [huge + str(number) for number in range(9)]),
    }
    worst = 0
    for size in ((80, 24), (200, 60)):
        base = asyncio.run(costs(demo, size))
        for name, trace in traces.items():
            ratios = {move: cost / base[move] for move, cost in asyncio.run(costs(trace, size)).items()}
            worst = max(worst, *ratios.values())
            told = ", ".join(
                f"{move} {ratio:.1f}x of {1000 * base[move]:.0f} ms" for move, ratio in ratios.items()
            )
            print(f"{size[0]}x{size[1]}, {name}: {told}")
sys.exit(worst > MOST)
