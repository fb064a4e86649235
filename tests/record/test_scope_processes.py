"""Forks, worker pools and sudden ends."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from ctxtrace import load_all

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="fork")

START = """
import multiprocessing, os, signal, threading, warnings
import httpx2
from ctxtrace import dump_context

warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads

def ask(text, on_arrival=lambda: None):
    def answer(request):
        on_arrival()
        return httpx2.Response(200, json={})

    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    httpx2.Client(transport=httpx2.MockTransport(answer)).post("http://127.0.0.1/v1/chat/completions", json=body)

def ask_in(trace_id, text):
    with dump_context(trace_id):
        ask(text)

if __name__ == "__main__":
"""


def outcome(program):
    """The exit status, standard error, and what each trace was asked."""
    Path("app.py").write_text(START + "".join(f"    {line}\n" for line in dedent(program).splitlines()))
    done = subprocess.run([sys.executable, "app.py"], capture_output=True, text=True, timeout=60)
    asked = {trace.id: sorted(step.sections[0].text for step in trace.steps) for trace in load_all()}
    return done.returncode, done.stderr, asked


@pytest.mark.parametrize("afterwards", [[], ["parent"]])
@pytest.mark.parametrize(
    ("method", "work"), [("fork", "ask, args=[text]"), ("spawn", "ask_in, args=[run.id, text]")]
)
def test_workers_add_to_their_parents_run(method, work, afterwards):
    assert outcome(f"""
        with dump_context("t") as run:
            workers = [multiprocessing.get_context({method!r}).Process(target={work}) for text in "abc"]
            [worker.start() for worker in workers], [worker.join() for worker in workers]
            list(map(ask, {afterwards}))
    """) == (0, "", {"t": ["a", "b", "c", *afterwards]})


def test_a_forked_pool_does_not_keep_the_trace_that_it_was_born_in():
    status, errors, asked = outcome("""
        with dump_context("first"):
            pool = multiprocessing.get_context("fork").Pool(1)
            pool.apply(ask, ["a"])
        with dump_context("second"), pool:
            pool.apply(ask, ["lost"]), pool.apply(ask, ["lost"]), pool.apply(ask_in, ["second", "b"])
    """)
    assert (status, asked) == (0, {"first": ["a"], "second": ["b"]})
    assert (errors.count("ctxtrace:"), errors.count("outlived the wrapper of 'first'")) == (1, 1)


def test_a_child_keeps_a_wrapper_that_its_parent_has_left():
    assert outcome("""
        left, tell = os.pipe()
        with dump_context("t"):
            if not os.fork():
                os.read(left, 1), ask("child"), os._exit(0)
        os.write(tell, b"."), os.wait()
    """) == (0, "", {"t": ["child"]})


def test_a_fork_while_another_thread_is_writing():
    assert outcome("""
        from ctxtrace.store.write import Writer

        writing, forked, step = threading.Event(), threading.Event(), Writer.write_step

        def slow_step(*arguments):
            Writer.write_step = step
            writing.set(), forked.wait()
            return step(*arguments)

        Writer.write_step = slow_step
        thread = threading.Thread(target=ask_in, args=["t", "thread"])
        thread.start(), writing.wait()
        if not os.fork():
            signal.alarm(20), ask_in("t", "child"), os._exit(0)
        os.wait(), forked.set(), thread.join()
    """) == (0, "", {"t": ["child", "thread"]})


@pytest.mark.parametrize(
    ("end", "status"), [("os._exit(0)", 0), ("os.kill(os.getpid(), signal.SIGKILL)", -9)]
)
def test_every_call_that_was_sent_survives_a_sudden_end(end, status):
    assert outcome(f"""
        with dump_context("t"):
            ask("a"), ask("b"), ask("in flight", lambda: {end})
    """) == (status, "", {"t": ["a", "b", "in flight"]})


def test_an_exit_while_other_threads_record_neither_hangs_nor_loses_a_call():
    status, errors, asked = outcome("""
        sent, enough = os.open("sent", os.O_WRONLY | os.O_APPEND | os.O_CREAT), threading.Semaphore(0)

        @dump_context("t")
        def work(name):
            for n in range(10**6):
                ask(f"{name}{n}", lambda: (os.write(sent, f"{name}{n} ".encode()), enough.release()))

        for name in "abcd":
            threading.Thread(target=work, args=[name], daemon=True).start()
        [enough.acquire() for _ in range(40)]
    """)
    assert (status, errors) == (0, "")
    assert set(Path("sent").read_text().split()) <= set(asked["t"])
