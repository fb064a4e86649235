"""How the cost of awkward inputs grows with their size: python tests/benchmarks/growth.py [CASE...]

Each case builds an input of size `n`, and returns the work to be timed on it.
"""

import json
import random
import re
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import ctxtrace

MOST_GROWTH = 20
"""For ten times the input."""
WORDS = sorted(set(re.findall(r"\b[a-z]{4,}\b", " ".join(topics.values()))))
CHANCE = random.Random(0)


def words(count):
    return " ".join(CHANCE.choices(WORDS, k=count))


def said(role, content):
    return {"role": role, "content": content}


def record(id, messages, **fields):
    return ctxtrace.dump_context(id, {"model": "gpt-4o", "messages": messages, **fields}).path


def shuffled_tools(n, folder):
    tools = [{"type": "function", "function": {"name": f"t{i}", "description": words(5)}} for i in range(n)]
    orders = tools, CHANCE.sample(tools, n)
    a, b = (ctxtrace.load(record(words(3), [said("user", "Hi")], tools=order)) for order in orders)
    return lambda: ctxtrace.diff(a, b)


def parallel_results(n, folder):
    calls = [
        {"id": f"c{i}", "type": "function", "function": {"name": "get", "arguments": json.dumps({"row": i})}}
        for i in range(n)
    ]
    results = [said("tool", f"Row {i} is fine.") | {"tool_call_id": f"c{i}"} for i in range(n)]
    asking = [said("user", "Look these up."), {"role": "assistant", "tool_calls": calls}]
    trace = ctxtrace.load(record("parallel", asking + results))
    return lambda: ctxtrace.check(trace)


def reruns(n, folder):
    first = Path(record("job", [said("user", "Look these up.")]))
    text, process = first.read_text("utf-8"), first.name.split(".")[1]
    for i in range(n):
        (folder / f"{i}.jsonl").write_text(text.replace(process, f"{i:012x}"), "utf-8")
    return lambda: ctxtrace.load(folder)


def many_musts(n, folder):
    """Half of the prompt's constraints are gone at the second step."""
    lines, turns = [f"You must {words(7)}." for _ in range(n)], [said("user", "Look these up.")]
    record("musts", [said("system", "\n".join(lines)), *turns])
    turns += [said("assistant", words(20)), said("user", words(9))]
    trace = ctxtrace.load(record("musts", [said("system", "\n".join(lines[: n // 2])), *turns]))
    return lambda: ctxtrace.check(trace)


def fresh_ids(n, folder):
    """Two folders hold the same requests under other ids, with other replies."""
    requests = [[said("user", f"Please tell me where my parcel is. {words(25)}")] for _ in range(n)]
    for side in "ab":
        ctxtrace.configure(dir=folder / side)
        for request in requests:
            id = f"{CHANCE.getrandbits(60):x}"
            record(id, request)
            record(id, [*request, said("assistant", words(20)), said("user", "Thanks.")])
    a, b = ctxtrace.load_all(folder / "a"), ctxtrace.load_all(folder / "b")
    return lambda: ctxtrace.diff(a, b)


def common_words(n, folder):
    """Two folders of traces under other ids, which have nothing in common but some frequent words."""
    for side in "ab":
        ctxtrace.configure(dir=folder / side)
        for _ in range(n):
            record(f"{CHANCE.getrandbits(60):x}", [said("user", " ".join(CHANCE.choices(WORDS[:300], k=60)))])
    a, b = ctxtrace.load_all(folder / "a"), ctxtrace.load_all(folder / "b")
    return lambda: ctxtrace.diff(a, b)


def message_pool(n, folder):
    """An Inspect sample whose calls name ever longer ranges of one pool."""
    pool = [said(role, words(60)) for _ in range(n) for role in ("user", "assistant")]
    events = [
        {"event": "model", "model": "gpt-4o", "input_refs": [[0, end]]}
        | {"output": {"choices": [{"message": pool[end]}]}}
        for end in range(1, 2 * n, 2)
    ]
    sample = {"id": 1, "epoch": 1, "target": "", "messages": [], "events": events, "message_pool": pool}
    (folder / "sample.json").write_text(json.dumps(sample), "utf-8")
    return lambda: ctxtrace.load(folder / "sample.json")


CASES = {
    shuffled_tools: 400,
    parallel_results: 1000,
    reruns: 400,
    many_musts: 200,
    fresh_ids: 100,
    common_words: 200,
    message_pool: 200,
}


def seconds(case, n):
    with tempfile.TemporaryDirectory() as folder:
        ctxtrace.configure(dir=folder)
        work = case(n, Path(folder))
        start = time.process_time()
        work()
        return time.process_time() - start


def main():
    worst = 0
    for case, n in CASES.items():
        if case.__name__ in sys.argv or len(sys.argv) == 1:
            _, small, large = (seconds(case, size) for size in (10, n, 10 * n))  # the first warms up
            worst = max(worst, large / small)
            print(f"{case.__name__}: {small:.2f} s for {n}, {large:.2f} s for {10 * n}: {large / small:.0f}x")
    sys.exit(worst > MOST_GROWTH)


if __name__ == "__main__":
    main()
