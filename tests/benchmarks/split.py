"""How the cost of splitting hostile text grows with its size: python tests/benchmarks/split.py"""

import sys
import time
from itertools import product

from ctxtrace.model import Block, Run, Source
from ctxtrace.sections.reader import ContextReader

OPENINGS = [("user", "## Documents\n"), ("user", "<documents>\nx."), ("system", "User profile:\nx."), ("assistant", "")]  # fmt: skip
UNITS = [
    *" \n=-<[#`*a", "\r\n", "---\n", "```\n", "<a>\n", "</a>", "<documents>", "<rules1>x", "<doc>a</doc>\n",
    "## Memory\n", "Context:\nx\n", "[1] a\n", "ID: 1\n", "Question: a\n", "x?\n\n", "User: a\n", "以下是",
    "Here is the context:\n", "pieces of context following\n", "Thought: a\nAction: b\nObservation: c\n",
]  # fmt: skip
MOST_GROWTH = 20


def seconds(role, opening, unit, size):
    text = opening + unit * (size // len(unit)) + "x\n</documents></rules1></a>"
    start = time.process_time()
    list(ContextReader(Run("hostile"))._cut(Block(Source.USER, role, text, role)))
    return time.process_time() - start


def main():
    growth, role, unit = max(
        (seconds(role, opening, unit, 200_000) / max(seconds(role, opening, unit, 20_000), 0.01), role, unit)
        for (role, opening), unit in product(OPENINGS, UNITS)
    )
    print(f"Ten times the text costs at most {growth:.1f} times as much ({unit!r} as {role}).")
    return growth > MOST_GROWTH


if __name__ == "__main__":
    sys.exit(main())
