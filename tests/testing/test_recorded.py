import asyncio
from collections import defaultdict
from types import SimpleNamespace

import pytest

import ctxtrace
from ctxtrace.testing.fixture import Snapshots


@pytest.fixture
def snapshot(tmp_path, tmp_path_factory):
    """Makes a block as the fixture does, for a test in the working folder."""

    shown_by = {}

    def make(update=True, test_name="test_a", **limits):
        config = SimpleNamespace(getoption=lambda _: update, invocation_params=SimpleNamespace(dir=tmp_path))
        test = SimpleNamespace(name=test_name, path=tmp_path / "test_app.py", listchain=list, config=config)
        test.get_closest_marker = lambda _: None
        return Snapshots(test, tmp_path_factory, defaultdict(set), shown_by)(**limits)

    return make


def test_a_block_gives_its_traces_so_far_and_at_the_end(snapshot):
    with snapshot() as recorded:
        assert list(recorded) == []
        ctxtrace.dump_context("first", "Hello.", response="Hi.", meta={"tier": "gold"})
        assert [trace.id for trace in recorded] == ["first"]
        ctxtrace.dump_context("second", "Goodbye.")
    first, second = recorded
    assert (len(recorded), recorded[0], second.id) == (2, first, "second")
    assert (first.meta, first.steps[0].reply[0].text, second.steps[0].reply) == ({"tier": "gold"}, "Hi.", [])


def test_async_with_gives_them_too(snapshot):
    async def run():
        async with snapshot() as recorded:
            ctxtrace.dump_context("only", "Hello.")
        return recorded

    assert asyncio.run(run())[0].id == "only"


def test_an_own_rule_fails_a_block_that_forbids_new_findings(snapshot):
    ctxtrace.configure(rules={"no-hosts": {"forbid": "corp"}})
    with snapshot():
        ctxtrace.dump_context("desk", {"docs": ["See the wiki."]})
    with pytest.raises(pytest.fail.Exception, match="no-hosts"), snapshot(update=False, no_new_findings=True):
        ctxtrace.dump_context("desk", {"docs": ["See wiki.corp."]})


def test_one_edit_that_fails_several_tests_is_printed_once(snapshot):
    def run(name, prompt, request="Hello.", update=False):
        with snapshot(update, name):
            ctxtrace.dump_context(name, {"system": f"You serve {name}. {prompt}", "query": request})

    def failure(*arguments):
        with pytest.raises(pytest.fail.Exception) as failed:
            run(*arguments)
        return str(failed.value)

    for name in ("test_a", "test_b", "test_c"):
        run(name, "Be brief.", update=True)
    assert "Be kind." in failure("test_a", "Be kind.")
    repeat = failure("test_b", "Be kind.")
    assert "as shown for test_app.py::test_a" in repeat and len(repeat.splitlines()) == 2
    partly_new = failure("test_c", "Be kind.", "Hello there.")
    assert "Hello there." in partly_new and "Be kind." not in partly_new
