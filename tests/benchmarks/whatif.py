"""How the cost of `whatif` grows with a run's length: python tests/benchmarks/whatif.py

The run is one conversation that is never compacted. Clearing results rewrites the middle of that whole
context at every step, so without a window its cost grows with the square of the steps. That case is reported,
on shorter runs, and cannot fail.
"""

import sys
import tempfile
import time
from pathlib import Path

from logs import write_log

from ctxtrace import load
from ctxtrace.workflows.whatif import try_policy
from ctxtrace.workflows.whatif.policy import TrimPolicy

MOST_GROWTH = 6
"""For four times the steps."""
POLICIES = {
    "cap and top-k": TrimPolicy(cap_results=200, top_k=3),
    "window": TrimPolicy(keep_turns=10),
    "window and clearing": TrimPolicy(keep_turns=10, keep_results=3),
}


def seconds(trace, policy):
    start = time.process_time()
    try_policy([trace.steps], policy)
    return time.process_time() - start


def main():
    traces = []
    with tempfile.TemporaryDirectory() as folder:
        for megabytes in (0.1, 0.5, 2, 8):
            write_log(path := Path(folder, f"{megabytes}.jsonl"), megabytes)
            traces.append(load(path))
    growths, steps = [], [len(trace.steps) for trace in traces]
    for name, policy in POLICIES.items():
        *_, short, long = (seconds(trace, policy) for trace in traces)  # the first warm up
        growths.append(long / short)
        print(f"{name}: {short:.1f} s for {steps[2]} steps, {long:.1f} s for {steps[3]}")
    short, long = (seconds(trace, TrimPolicy(keep_results=3)) for trace in traces[1:3])
    print(f"clearing alone: {short:.1f} s for {steps[1]} steps, {long:.1f} s for {steps[2]}")
    sys.exit(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    main()
