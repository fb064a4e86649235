import copy
import gc
import os
from pathlib import Path
from uuid import UUID

import pytest
from fake_provider import REPLIES
from openai.types.chat import ChatCompletion
from stored import python, requests_in, run_in
from support import user

from ctxtrace import dump_context, load, tag
from ctxtrace.importers.files import runs_at
from ctxtrace.model import Options, Outcome, Tag
from ctxtrace.store.find import runs_named


def test_the_same_id_adds_steps_and_no_id_is_a_fresh_trace(traces):
    path, fingerprint = dump_context("t", "a")
    again = dump_context("t", "a", goal="g", model="m", dropped=["b"])
    assert (again.path, again.fingerprint, path.parent) == (path, fingerprint, traces)
    assert [call.fingerprint for call in run_in(path).calls] == [fingerprint] * 2
    assert len({path, dump_context(parts="a").path, dump_context(None, "a").path}) == 3


def test_any_string_int_or_uuid_is_a_safe_id(traces):
    ids = [
        "../up",
        "/",
        ".",
        "a/b",
        "a_b",
        "A_B",
        "con",
        "-x",
        "a\0\n",
        "\ud83d",
        "订单" * 999,
        0,
        UUID(int=7),
    ]
    paths = {dump_context(id, "a").path for id in ids}
    assert paths == set(traces.glob("*.jsonl"))
    assert len({path.name.casefold() for path in paths}) == len(ids)
    assert [runs_named(str(id))[1][0].id for id in ids] == list(map(str, ids))


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"trace_id": {"system": "a"}}, r'not a dict. Write dump_context\("order-42", parts\)'),
        ({"trace_id": [user("a")]}, "not a list"),
        ({"parts": "a", "gaol": "g"}, "Did you mean 'goal'"),
        ({"response": {}}, "belongs to one call"),
    ],
)
def test_a_wrong_call_shows_the_right_one(arguments, advice):
    with pytest.raises(TypeError, match=advice):
        dump_context(**arguments)


def test_options_are_stored_in_the_types_that_the_file_promises():
    given = {
        "goal": "目标\ud83d",
        "constraints": "one",
        "task": 7,
        "window": "8000",
        "meta": {"p": float("nan")},
    }
    (call,) = run_in(dump_context("t", "a", dropped=["b"], **given).path).calls
    assert call.options == Options("目标\ud83d", ["one"], task="7", window=8000, meta={"p": None})
    assert call.dropped == {"other": ["b"]}


@pytest.mark.parametrize("option", [{"window": "big"}, {"window": 0}, {"meta": "v2"}, {"constraints": 3}])
def test_a_bad_value_costs_that_option_only(option):
    with pytest.warns(RuntimeWarning, match=f"{next(iter(option))}= is ignored"):
        path = dump_context("t", "a", goal="g", **option).path
    assert run_in(path).calls[0].options == Options(goal="g")


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        (None, None),
        (ChatCompletion.construct(**REPLIES["/chat/completions"]), Outcome(REPLIES["/chat/completions"])),
        ({"error": {"message": "too long"}}, Outcome({"error": {"message": "too long"}})),
        (TimeoutError("late"), Outcome(error="TimeoutError: late")),
        ({"object": "response", "tools": [{}], "instructions": "a"}, Outcome({"object": "response"})),
    ],
)
def test_responses(response, outcome):
    assert run_in(dump_context("t", "a", response=response).path).calls[0].outcome == outcome


def test_arguments_are_neither_changed_nor_kept_by_reference():
    request = {"model": "m", "messages": [user("a")]}
    before = copy.deepcopy(request)
    dump_context("t", request)
    assert request == before
    request["messages"][0]["content"] = "b"
    assert requests_in(dump_context("t", request).path) == [before, request]


def test_tag_returns_its_argument_and_marks_a_list_item_by_item():
    passages = ["a", {"text": "乙", "score": 1}]
    with dump_context() as run:
        assert tag(passages, "rag", name="policy") is passages
        with pytest.warns(RuntimeWarning, match="Did you mean 'memory'"):
            tag("c", "memroy")
        dump_context(parts="d")
    tags = [Tag("retrieval", "policy", "a"), Tag("retrieval", "policy", "乙"), Tag("other", "memroy", "c")]
    assert run_in(run.path).tags == tags


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: dump_context("t", None), "parts=None"),
        (lambda: dump_context("t"), "records nothing by itself"),
        (lambda: tag("a", "memory"), "does nothing outside"),
    ],
)
def test_a_mistake_warns_once_at_the_applications_line(mistake, advice, traces):
    with pytest.warns(RuntimeWarning, match=advice) as warned:
        mistake(), mistake(), gc.collect(0)
    assert [warning.filename for warning in warned if advice in str(warning.message)] == [__file__]
    assert not traces.exists()


def use_everything():
    with dump_context("t") as run:
        return tag("a", "memory"), dump_context(parts="a"), dump_context("u", "a"), run.id, run.path


NOTHING = ("a", (None, None), (None, None), "t", None)


def test_disabled_is_silent_and_writes_nothing(traces, monkeypatch, recwarn):
    monkeypatch.setenv("CTXTRACE_DISABLE", "1")
    assert (use_everything(), tag("a", "memory")) == (NOTHING, "a")
    assert (traces.exists(), list(recwarn)) == (False, [])


@pytest.mark.parametrize(("file", "cause"), [(".ctxtrace", "Not a directory"), ("ctxtrace.toml", "TOML")])
def test_an_unwritable_folder_or_a_bad_setting_gives_one_warning(file, cause):
    Path(file).write_text("in the way")
    with pytest.warns(RuntimeWarning, match=cause) as warned:
        assert use_everything() == NOTHING
    assert len(warned) == 1


@pytest.mark.filterwarnings("error")
def test_warnings_as_errors_do_not_stop_the_application(capsys):
    assert dump_context("t", None) == (None, None)
    assert "parts=None" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(os, "fork"), reason="fork")
def test_each_process_has_a_file_and_names_its_ancestors(traces):
    python("""
        import os, subprocess, sys
        from ctxtrace import dump_context
        dump_context("t", "parent")
        if not os.fork():
            dump_context("t", "parent"), dump_context("t", "fork")
            subprocess.run([sys.executable, "-c", "import ctxtrace; ctxtrace.dump_context('t', 'spawn')"])
            os._exit(0)
        os.wait()
    """)
    parent, fork, spawn = sorted(runs_at(str(traces)), key=lambda run: len(run.ancestors))
    assert [call.pieces[0].value for call in fork.calls] == ["parent", "fork"]
    assert spawn.ancestors == parent.ancestors | parent.processes | fork.processes


def test_recording_loads_no_ui_tokenizer_or_http_library():
    loaded = python("""
        import sys
        from ctxtrace import dump_context, tag
        with dump_context():
            dump_context(parts=tag("a", "memory"))
        print(*{name.partition(".")[0] for name in sys.modules})
    """)
    heavy = {"rich", "textual", "click", "tiktoken", "rapidfuzz", "genai_prices", "httpx2"}
    assert heavy & set(loaded.split()) == set()


def test_what_was_dumped_loads():
    path, fingerprint = dump_context("t", {"system": "规则", "text.format": "a", "query": "b"})
    (step,) = load(path).steps
    assert step.fingerprint == fingerprint
    assert [(part.source, part.text) for part in step.sections] == [
        ("system", "规则"),
        ("other", "a"),
        ("user", "b"),
    ]
