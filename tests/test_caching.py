import gc
import subprocess
import sys

import pytest
from support import assistant, tool_turn, user

import ctxtrace
from ctxtrace.analysis.blame import blame
from ctxtrace.caching import LONGEST_KEPT, cache_scope, clear_text_caches, scoped_cache, text_cache
from ctxtrace.checks.explain import histories_of
from ctxtrace.model import Block, Step, Trace
from ctxtrace.report import html
from ctxtrace.report.tokens import tokens_json, tokens_lines
from ctxtrace.workflows.whatif import try_policy
from ctxtrace.workflows.whatif.policy import TrimPolicy

CONSTRAINT = "Never spend more than 500 dollars."
LONG_WORD = "zq" * 1000


def record(name):
    """A run that loses a constraint in a summary. Its texts each end in one long sentence."""

    def large(opening):
        return f"{opening} the {name} {LONG_WORD}" + " quay" * 1000

    request = user(f"Book a hotel in Lisbon for the team. {CONSTRAINT} {large('It is near')}")
    turns = [request, assistant(large("A hotel in Lisbon")), *tool_turn("find", {}, large("Hotels"))]
    prompt, passages = (
        large("Always answer in French. Be"),
        [large("[score: 0.9] Rooms"), "[score: 0.2] Taxis"],
    )
    contexts = [
        {"retrieval": passages, "history": [request]},
        {"retrieval": passages, "history": turns},
        {"summary": large("We spend up to 900 dollars on"), "history": [*turns[2:], user("Go on.")]},
    ]
    for parts in contexts:
        path = ctxtrace.dump_context(name, {"system": prompt, **parts}, model="gpt-4o").path
    return path


def analyse(path, other_path):
    trace = ctxtrace.load(path)
    health = ctxtrace.check(trace)
    assert "constraints-intact" in {finding.rule for finding in health.findings}
    assert CONSTRAINT in {history.text for history in histories_of(health)}
    assert ctxtrace.diff(trace, other_path).partings
    assert blame([trace.steps], CONSTRAINT).lives
    assert tokens_json(trace, trace.steps)
    assert list(tokens_lines([(trace, trace.steps)], 80, False))
    assert try_policy([trace.steps], TrimPolicy(keep_turns=1, top_k=1))
    assert html.page(trace)


def living():
    """Every trace, step, block and large text that the process holds."""
    gc.collect()
    seen, found = {}, gc.get_objects()
    while new := {id(each): each for each in found if id(each) not in seen}:
        seen |= new
        found = gc.get_referents(*new.values())
        # The collector leaves out keys that are strings.
        found += (key for each in new.values() if type(each) is dict for key in each)
    return [each for each in seen.values() if type(each) in (Trace, Step, Block) or is_large(each)]


def is_large(value):
    if type(value) not in (str, bytes) or len(value) < len(LONG_WORD) or value is LONG_WORD:
        return False
    return (LONG_WORD.encode() if type(value) is bytes else LONG_WORD) in value


def test_a_dropped_trace_is_freed_with_its_text():
    """In a process of its own, since walking a heap that holds every SDK takes half a minute."""
    words = [sys.executable, __file__, record("good"), record("bad")]
    done = subprocess.run(words, capture_output=True, encoding="utf-8")
    assert (done.stdout.strip(), done.stderr) == ("[]", "")


def test_a_scoped_cache_lasts_until_the_outermost_scope_ends():
    letters = scoped_cache(maxsize=1)(list)
    assert letters("a") is not letters("a")
    with cache_scope():
        with cache_scope():
            first = letters("a")
        assert letters("a") is first
    with cache_scope():
        second = letters("a")
        assert second is not first
        letters("b")
        assert letters("a") is not second


def test_a_scope_ends_with_an_error():
    letters = scoped_cache(maxsize=1)(list)
    with pytest.raises(TypeError), cache_scope():
        letters(None)
    assert letters("a") is not letters("a")


def test_a_text_cache_is_bounded_and_keeps_a_long_text_only_in_a_scope():
    letters = text_cache(maxsize=2)(list)
    short, long = "a" * LONGEST_KEPT, "a" * (LONGEST_KEPT + 1)
    with cache_scope():
        of_short, of_long = letters(short), letters(long)
        assert letters(long) is of_long
    assert letters(short) is of_short
    assert letters(long) is not of_long
    letters("b")
    letters("c")
    assert letters(short) is not of_short


def test_text_caches_can_be_emptied():
    letters = text_cache(maxsize=2)(list)
    first = letters("a")
    clear_text_caches()
    assert letters("a") is not first


if __name__ == "__main__":
    analyse(*sys.argv[1:])
    print([repr(each)[:60] for each in living()])
