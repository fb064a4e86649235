import os
import re
import shlex
import signal
import subprocess
import sys
import venv
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

import pytest
from support import command

from ctxtrace import load_all
from ctxtrace.record import process
from ctxtrace.record.launch.startup._ctxtrace_watch import LIBRARIES

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals and sh")

RUN = [sys.executable, "-m", "ctxtrace", "run", "--"]
MODEL = """
import httpx2

def ask(text):
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json={})))
    http.post("http://127.0.0.1/v1/chat/completions", json={"model": "m", "messages": [{"role": "user", "content": text}]})
"""


@pytest.fixture(autouse=True)
def model(traces):
    Path("model.py").write_text(MODEL)


def run_apart(*words, **options):
    """`ctxtrace run` in a process of its own."""
    return subprocess.run([*RUN, *words], capture_output=True, text=True, timeout=60, **options)


@pytest.fixture
def run(capfd):
    """`ctxtrace run` in this process, which starts sooner. It gets a new id in the lineage, as it would apart."""

    def run(*words, variables=()):
        lineage = [*process.lineage, os.urandom(6).hex()]
        with (
            patch.object(process, "lineage", lineage),
            patch.dict(os.environ, variables, CTXTRACE_LINEAGE=" ".join(lineage)),
        ):
            done = command("run", "--", *words)
        out, err = capfd.readouterr()
        return subprocess.CompletedProcess(words, done.status, out + done.out, err + done.err)

    return run


@pytest.fixture
def app(run):
    def app(program, *words, variables=()):
        Path("app.py").write_text(dedent(program))
        return run(sys.executable, *(words or ["app.py"]), variables=variables)

    return app


def asked(ref=None):
    """With the time and the process id left out of a process's trace id."""
    return sorted(
        (re.sub(r"-\d{4}-\d{6}-\d+$", "-*", trace.id), [step.sections[0].text for step in trace.steps])
        for trace in load_all(ref)
    )


def opened_by(done):
    """What the last line's command shows."""
    program, view, *ref = shlex.split(done.stderr.splitlines()[-1].partition(" with: ")[2])
    assert (program, view) == ("ctxtrace", "view")
    return asked(*ref)


@pytest.mark.parametrize("words", [["app.py"], ["-m", "app"]])
def test_an_unedited_program_keeps_its_streams_arguments_and_status(words):
    program = """
        import sys, threading
        from model import ask
        ask(input())
        thread = threading.Thread(target=ask, args=["thread"])
        thread.start(), thread.join()
        print(*sys.argv[1:])
        sys.exit(7)
    """
    Path("app.py").write_text(dedent(program))
    done = run_apart(sys.executable, *words, "--help", "--", "-h", input="你好\n")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (7, "--help -- -h\n", 1)
    assert opened_by(done) == [("app-*", ["你好", "thread"])]


def test_pytest(run, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("test_it.py").write_text("from model import ask\ndef test_it(): ask('a'); assert False")
    done = run(sys.executable, "-m", "pytest", "-q", "-W", "error", "-p", "ctxtrace", "test_it.py")
    assert (done.returncode, opened_by(done)) == (1, [("pytest-*", ["a"])])


def test_each_child_has_a_trace_wherever_it_goes(app, tmp_path_factory):
    Path("ctxtrace.toml").write_text("dir = 'kept'\nredact = ['secret-[0-9]+']")
    Path("child.py").write_text("from model import ask; ask('spawned')")
    done = app(f"""
        import os, subprocess, sys
        child = os.path.abspath("child.py")
        os.chdir({str(tmp_path_factory.mktemp("elsewhere"))!r})
        from model import ask
        ask("secret-42")
        subprocess.run(["sh", "-c", f"{{sys.executable}} {{child}}"])
        if not os.fork():
            ask("forked"), os._exit(0)
        os.wait()
    """)
    assert "recorded 3 traces" in done.stderr
    traces = opened_by(done)
    assert [id for id, _ in traces] == ["app-*", "app-*", "child-*"]
    assert {"forked", "spawned"} < {text for _, (text,) in traces}
    assert "secret-42" not in str(traces)


def test_wrappers_dumps_and_tags_inside(app):
    done = app("""
        from ctxtrace import dump_context, tag
        from model import ask
        ask(tag("outside", "memory"))
        with dump_context("order"):
            ask("wrapped"), dump_context(parts="dumped inside")
        dump_context(ask)("first"), dump_context(ask)("second")
        dump_context(parts="dumped"), dump_context("own", "named")
    """)
    *fresh, process, order, own = opened_by(done)
    assert (sorted(texts for _, texts in fresh), done.stderr.count("\n")) == ([["first"], ["second"]], 1)
    assert (process, own) == (("app-*", ["outside", "dumped"]), ("own", ["named"]))
    assert order == ("order", ["wrapped", "dumped inside"])
    assert load_all()[-2].steps[0].sections[0].source == "memory"


@pytest.mark.parametrize(
    ("program", "variables", "id"),
    [
        ("ctxtrace.configure(dir='my traces')", {}, "t"),
        ("", {"CTXTRACE_DIR": "elsewhere"}, "t"),
        ("", {}, "-x y@2"),
        ("", {}, "model.py"),
    ],
)
def test_the_printed_command_opens_this_run_and_no_other(app, program, variables, id):
    app("import ctxtrace; ctxtrace.dump_context('earlier', 'a')")
    done = app(f"import ctxtrace\n{program}\nctxtrace.dump_context({id!r}, 'b')", variables=variables)
    assert opened_by(done) == [(id, ["b"])]


@pytest.mark.parametrize("ending", ["", "import missing"], ids=["sound", "broken"])
def test_the_program_starts_as_it_would_alone(ending):
    Path("mine").mkdir()
    Path("mine/sitecustomize.py").write_text(f"import sys; sys.mine = 'mine'\n{ending}")
    words = [
        sys.executable,
        "-c",
        "import sys; print(sys.mine, sys.path, [n for n in sys.modules if n[:3] in ('ctx', 'msg')])",
    ]
    variables = os.environ | {"PYTHONPATH": "mine"}
    alone = subprocess.run(words, capture_output=True, text=True, env=variables)
    done = run_apart(*words, env=variables)
    assert done.stdout == alone.stdout
    assert done.stderr.partition("ctxtrace: ")[0] == alone.stderr * 2  # ctxtrace is a Python too
    assert done.stdout.startswith("mine ")


def test_every_hooked_library_loads_the_recorder(app):
    listing = "from ctxtrace.record import hooks; print(*hooks._waiting)"
    # Threads and queues matter only inside a wrapper, which has loaded the recorder.
    hooked = [
        name for name in app(listing).stdout.split() if name.split(".")[0] not in sys.stdlib_module_names
    ]
    assert hooked and all(name.startswith(LIBRARIES) for name in hooked)


def test_an_interpreter_without_ctxtrace_gets_one_note(run):
    venv.create("bare", symlinks=True)
    done = run("sh", "-c", "bare/bin/python -c 'print(1)'; bare/bin/python -c 'exit(3)'")
    assert (done.returncode, done.stdout) == (3, "1\n")
    assert re.fullmatch(r"ctxtrace: \S+/bare/bin/python was not recorded: it cannot import.*\n", done.stderr)


@pytest.mark.parametrize(
    ("words", "variables", "why"),
    [
        (["-c", "import model"], {}, "made no model call"),
        (["-I", "-c", "pass"], {}, "ignores PYTHONPATH"),
        (["app.py"], {"CTXTRACE_DISABLE": "1"}, "`disable` is on"),
        (["app.py"], {"CTXTRACE_SAMPLE": "0"}, "`sample` left"),
        (["app.py"], {"CTXTRACE_DIR": "model.py/traces"}, "could not be written"),
    ],
)
def test_why_nothing_was_recorded(app, words, variables, why):
    done = app("from model import ask; ask('a')", *words, variables=variables)
    assert done.returncode == 0
    assert re.search(f"ctxtrace: nothing was recorded: .*{why}.*\n$", done.stderr)


@pytest.mark.parametrize(
    ("word", "why"),
    [
        ("no-such-command", "no such command"),
        ("./model.py", "Permission denied. Write `ctxtrace run -- python"),
    ],
)
def test_a_command_that_cannot_start(word, why):
    done = command("run", "--", word)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert why in done.err


def signalled(program, send, number):
    Path("app.py").write_text("import signal, time\nfrom model import ask\nask('a')\n" + dedent(program))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*RUN, sys.executable, "-u", "app.py"],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # a background job ignores SIGINT
        **pipes,
    ) as running:
        running.stdout.readline()
        send(running.pid, number)
        out, err = running.communicate(timeout=60)
    assert "Open it with: ctxtrace view app-" in err.splitlines()[-1]
    return running.returncode, out


@pytest.mark.parametrize("send", ["kill", "killpg"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_arrives_once(number, send):
    program = f"""
        got = []
        signal.signal({int(number)}, lambda *_: got.append(1))
        print()
        while not got:
            time.sleep(0.01)
        time.sleep(0.4)
        print(len(got))
    """
    assert signalled(program, getattr(os, send), number) == (0, "1\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_death_by_signal_is_ours_too(number):
    assert signalled("print(); time.sleep(60)", os.kill, number) == (-number, "")
