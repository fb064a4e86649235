"""Short ways to write a conversation and to record it."""

import json
import re
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import ctxtrace
from ctxtrace.cli import main

ROOT = Path(__file__).parent.parent
_numbers = count(1)


def example(page, heading):
    """The first Python example under a heading of a page in docs/."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.search(rf"(?s)## {heading}\n.*?```python\n(.*?)```", text)[1]


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def tool_turn(name, arguments, result, call_id=None):
    """A call and its result, as two OpenAI Chat messages."""
    call_id = call_id or f"call_{next(_numbers)}"
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def recorded(*contexts, **options):
    """A new trace with one step for each context."""
    return replayed([{"parts": parts, **options} for parts in contexts])[0]


def replayed(calls):
    """The traces made by calls given as the arguments of dump_context, with `trace` and `tags`."""
    run = next(_numbers)
    paths = {}
    for call in calls:
        options = dict(call)
        trace_id = f"{options.pop('trace', 'case')}-{run}"
        with ctxtrace.dump_context(trace_id):
            for mark in options.pop("tags", ()):
                ctxtrace.tag(mark["text"], mark["source"])
            paths[trace_id] = ctxtrace.dump_context(trace_id, options.pop("parts"), **options).path
    return [ctxtrace.load(path) for path in paths.values()]


def command(*words):
    """Run the command line in this process."""
    out, err = StringIO(), StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        patch("sys.argv", ["ctxtrace", *map(str, words)]),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return SimpleNamespace(status=stop.value.code, out=out.getvalue(), err=err.getvalue())
