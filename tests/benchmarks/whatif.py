"""How the cost of `whatif` grows with a run's length: python tests/benchmarks/whatif.py

The run is one conversation that is never compacted, so that its last context holds the whole log.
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
    "clearing": TrimPolicy(keep_results=3),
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
        for megabytes in (0.1, 2, 8):
            write_log(path := Path(folder, f"{megabytes}.jsonl"), megabytes)
            traces.append(load(path))
    growths, steps = [], [len(trace.steps) for trace in traces]
    for name, policy in POLICIES.items():
        _, short, long = (seconds(trace, policy) for trace in traces)  # the first warms up
        growths.append(long / short)
        print(f"{name}: {short:.1f} s for {steps[1]} steps, {long:.1f} s for {steps[2]}")
    sys.exit(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    main()
