import pkgutil
import re
from importlib import import_module

import pytest
from support import recorded, system, user

import ctxtrace
from ctxtrace.matcher.lexical.provisos import drops_exception
from ctxtrace.matcher.lexical.reversals import swaps_roles
from ctxtrace.patterns import lazy_pattern
from ctxtrace.sections.headings import examples_in
from ctxtrace.traces.strangers import Owners


def test_it_matches_as_a_compiled_pattern_does():
    words = lazy_pattern("[a-z]+", re.IGNORECASE)
    assert words.findall("Two words") == ["Two", "words"] and words.flags & re.IGNORECASE


def test_nothing_is_compiled_until_it_is_used():
    broken = lazy_pattern("(")
    assert broken.pattern == "("
    with pytest.raises(re.error):
        broken.search("")


def test_a_long_sentence_and_a_long_gap_get_through():
    """A pattern that started afresh at each character would take many minutes here."""
    sentence = "quay " * 20_000
    assert not swaps_roles(sentence, f"{sentence}dock")
    assert not drops_exception(sentence, "quay")
    assert not examples_in("\n" * 100_000) and not examples_in("Example\nx" + "\n" * 100_000)


def test_a_long_number_in_a_prompt_gets_through_and_only_a_clock_is_ignored():
    digits = "7" * 100_000
    prompts = [f"{digits} at 10:00", f"{digits} at 9:41", f"{digits}7 at 10:00"]
    steps = (recorded([system(prompt), user("Hi")]).steps[0] for prompt in prompts)
    first, same, other = map(Owners().of, steps)
    assert first == same != other


def test_every_pattern_of_the_package_compiles():
    found = pkgutil.walk_packages(ctxtrace.__path__, "ctxtrace.")
    names = (each.name for each in found if not each.name.endswith(("__main__", "sitecustomize")))
    values = (value for name in names for value in vars(import_module(name)).values())
    patterns = [value for value in values if isinstance(value, type(lazy_pattern("")))]
    assert len(patterns) > 300 and all(pattern.search for pattern in patterns)
