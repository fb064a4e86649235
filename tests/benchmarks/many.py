"""What `list`, `search` and `check` cost on many short chats: python tests/benchmarks/many.py [CHATS]"""

import sys
from tempfile import TemporaryDirectory

from logs import cost, cost_of_python
from record import fresh_text

from ctxtrace import configure, dump_context

PARSE = """
import msgspec, pathlib, sys
for path in pathlib.Path(sys.argv[1]).glob("*.jsonl"):
    msgspec.json.Decoder().decode_lines(path.read_bytes())
"""
TOKENISE = """
import pathlib, sys
from ctxtrace.tokens.count import count
for path in pathlib.Path(sys.argv[1]).glob("*.jsonl"):
    count(path.read_text("utf-8"), "o200k_base")
"""
COMMANDS = [(["list"], PARSE, 4), (["search", "ticket 4321"], PARSE, 4), (["check"], TOKENISE, 6)]
"""Each command, its floor, and the most times that floor that it should take."""


def write_chats(count):
    """Chats of three turns that share a system prompt."""
    prompt = {"role": "system", "content": fresh_text(1500)}
    for number in range(count):
        messages = [prompt]
        for _ in range(3):
            messages.append({"role": "user", "content": f"About ticket {number}: {fresh_text(150)}"})
            reply = {"role": "assistant", "content": fresh_text(400)}
            response = {"choices": [{"message": reply}]}
            dump_context(f"chat-{number}", {"model": "gpt-4o", "messages": messages}, response=response)
            messages.append(reply)


def main(count=5000):
    is_slow = False
    with TemporaryDirectory() as folder:
        configure(dir=folder)
        write_chats(int(count))
        for words, floor, most in COMMANDS:
            time, memory = cost(*words, folder)
            ratio = time / cost_of_python("-c", floor, folder)[0]
            print(f"{words[0]}: {time:.1f} s, {ratio:.1f} times the floor, {memory:.0f} MB", flush=True)
            is_slow |= ratio > most
    return is_slow


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
