from collections import Counter
from itertools import chain

from support import assistant, recorded, tool_turn, user

from ctxtrace.traces.lanes import link_steps
from ctxtrace.traces.tally import Copyable, tallies


def test_a_tally_grows_with_the_context_and_starts_again_after_a_trim():
    turns = [user("Where is my parcel?"), assistant("In Kyoto."), user("When will it come?")]
    trace = recorded(turns[:1], turns, turns[1:], agent="one")
    added = []

    def add(texts, block, step):
        texts.append(block.text)
        added.append(step.number)

    for step, texts in tallies(trace.steps, list, add):
        assert texts == [block.text for block in step.blocks]
    assert added == [1, 2, 2, 3, 3]


def cleared_run(rounds, kept=2):
    """An agent that clears all its results but the latest few, at every step."""

    def context(done):
        results = ["[cleared]" if n < done - kept else f"Depot {n} is open. " * 9 for n in range(done)]
        turns = (tool_turn("depot", {"n": n}, result, f"c{n}") for n, result in enumerate(results))
        return [user("Find an open depot."), *chain.from_iterable(turns)]

    return recorded(*map(context, range(rounds)), agent="one")


class Texts(Copyable):
    def __init__(self):
        self.texts = []


def test_only_the_blocks_from_an_edit_on_are_read_again():
    steps, added = cleared_run(30).steps, Counter()

    def add(tally, block, step):
        tally.texts.append(block.text)
        added[step.number] += 1

    for step, tally in tallies(steps, Texts, add):
        assert tally.texts == [block.text for block in step.blocks]
    assert added[30] == added[10] < 10


def test_an_earlier_edit_or_a_change_outside_has_the_front_read_again():
    def chat(edited):
        texts = [f"Turn {n}{' again' * (n == edited)}." for n in range(7)]
        return [(assistant if n % 2 else user)(text) for n, text in enumerate(texts)]

    steps, outside = recorded(*map(chat, (None, 5, None, 3, None, 5, None)), agent="one").steps, [0]
    link_steps(steps)
    walk = tallies(steps, list, lambda seen, block, _: seen.append((block.text, *outside)), outside.copy)
    for step, seen in walk:
        assert seen == [(block.text, *outside) for block in step.blocks]
        outside[0] += step.number == 6
    assert [step.unchanged for step in steps] == [0, 5, 5, 3, 3, 5, 5]
