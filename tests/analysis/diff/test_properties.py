import json
from collections import Counter
from itertools import combinations, pairwise

from hypothesis import assume, given
from hypothesis import strategies as st
from support import assistant, recorded, system, tool_turn, user

import ctxtrace
from ctxtrace.analysis.diff.json_paths import value_changes
from ctxtrace.model import Block, Source
from ctxtrace.text.sequences import Match, heaviest_chain
from ctxtrace.text.volatile import Volatile
from ctxtrace.text.word_diff import segments


def passage(topic):
    return " ".join(
        f"{word}{topic}" for word in ("red", "green", "blue", "teal", "grey", "pink")[: 4 + topic % 3]
    )


def conversation(turns):
    makers = (
        lambda text: [user(text)],
        lambda text: [assistant(text)],
        lambda text: tool_turn("f", text, text),
    )
    return [message for maker, text in turns for message in makers[maker](text)]


topics = st.lists(st.integers(0, 30), min_size=2, max_size=8, unique=True)
texts = st.builds(lambda topic, more: passage(topic) + more, st.integers(0, 5), st.sampled_from(["", " too"]))
contexts = st.fixed_dictionaries(
    {
        "system": texts,
        "docs": st.lists(texts, max_size=4),
        "history": st.lists(st.tuples(st.integers(0, 2), texts), max_size=5).map(conversation),
    }
)


def changes(before, after):
    return ctxtrace.diff(recorded(before).steps[0], recorded(after).steps[0]).changes


@given(st.lists(contexts, min_size=1, max_size=4))
def test_a_run_equals_itself(run):
    assert ctxtrace.diff(recorded(*run), recorded(*run)).identical


@given(contexts, contexts)
def test_swapping_sides_swaps_added_and_removed(a, b):
    def told(found, kind):
        return Counter((change.after or change.before).text for change in found if change.kind == kind)

    forth, back = changes(a, b), changes(b, a)
    assert (told(forth, "added"), told(forth, "removed")) == (told(back, "removed"), told(back, "added"))


def plant(topics, kind, data):
    before = [passage(topic) for topic in topics]
    after = list(before)
    at, to = (data.draw(st.integers(0, len(before) - 1)) for _ in range(2))
    if kind == "added":
        after.insert(at, planted := passage(99))
    elif kind == "edited":
        after[at] = planted = before[at].replace("blue", "black")
    else:
        planted = after.pop(at)
    if kind == "moved":
        assume(abs(at - to) > 1)  # of two neighbours, either may be said to have moved
        after.insert(to, planted)
    return before, after, planted


@given(topics, st.sampled_from(["edited", "moved", "added", "removed"]), st.data())
def test_one_planted_change_is_the_only_one(topics, kind, data):
    before, after, planted = plant(topics, kind, data)
    found = changes({"docs": before}, {"docs": after})
    assert [(change.kind, (change.after or change.before).text) for change in found] == [(kind, planted)]


@given(contexts, contexts)
def test_token_deltas_sum_to_the_difference(a, b):
    before, after = (sum(section.tokens for section in recorded(side).steps[0].sections) for side in (a, b))
    assert sum(change.token_delta for change in changes(a, b)) == after - before


@given(st.permutations(range(6)), st.lists(st.integers(1, 9), min_size=6, max_size=6))
def test_no_chain_in_order_is_heavier(order, weights):
    found = [Match(a, b, 1) for a, b in enumerate(order)]
    subsets = (subset for size in range(7) for subset in combinations(found, size))
    chains = [list(chain) for chain in subsets if all(x.b < y.b for x, y in pairwise(chain))]
    totals = [sum(weights[match.a] for match in chain) for chain in chains]
    assert totals[chains.index(heaviest_chain(found, weights))] == max(totals)


@given(st.text("ab 中文.\n\r"), st.text("ab 中文.\n\r"))
def test_segments_spell_both_texts(old, new):
    parts = list(segments(old, new))
    assert ("".join(part.old for part in parts), "".join(part.new for part in parts)) == (old, new)
    assert all(part.changed or part.old == part.new for part in parts)


@given(
    *[st.lists(st.sampled_from(["a", " ", "\n", "\0", "09:15:02", "2026-03-01T10:00:00Z"])).map("".join)] * 2
)
def test_segments_spell_both_texts_with_their_timestamps(old, new):
    parts = list(segments(old, new, Volatile(exact=False)))
    assert ("".join(part.old for part in parts), "".join(part.new for part in parts)) == (old, new)


values = st.recursive(
    st.sampled_from([None, True, 1, 1.0, "a", "b c"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=8,
)


@given(values, values)
def test_json_has_changed_paths_exactly_when_it_differs(old, new):
    a, b = (json.dumps([value], sort_keys=True) for value in (old, new))
    found = value_changes(Block(Source.OTHER, "", a), Block(Source.OTHER, "", b), Volatile())
    assert any(found) == (a != b)


turn_lists = st.lists(st.tuples(st.integers(0, 2), texts), max_size=3)
growing = st.tuples(texts, st.lists(turn_lists, min_size=1, max_size=5)).map(
    lambda run: [
        [system(run[0]), user("Go."), *(message for part in parts[:end] for message in part)]
        for parts in [list(map(conversation, run[1]))]
        for end in range(1, len(parts) + 1)
    ]
)
runs = growing | st.lists(contexts, min_size=1, max_size=3)


@given(growing, st.sampled_from([None, ["system"], ["user", "tool_results"]]))
def test_a_growing_run_equals_itself(run, only):
    assert ctxtrace.diff(recorded(*run), recorded(*run), only=only).identical


@given(runs, runs)
def test_swapping_runs_swaps_added_and_removed(a, b):
    def told(result, kind, order):
        found = (change for change in result.changes if change.kind == kind)
        return Counter(((c.after or c.before).text, tuple(pair[::order])) for c in found for pair in c.steps)

    x, y = recorded(*a), recorded(*b)
    forth, back = ctxtrace.diff(x, y), ctxtrace.diff(y, x)
    assert told(forth, "added", 1) == told(back, "removed", -1)
    assert told(forth, "removed", 1) == told(back, "added", -1)


@given(runs, runs)
def test_token_deltas_sum_to_the_difference_at_each_pair_of_steps(a, b):
    result = ctxtrace.diff(recorded(*a), recorded(*b))
    for before, after in filter(all, result.pairs[0].steps):
        old, new = (sum(section.tokens for section in step.sections) for step in (before, after))
        found = [change for change in result.changes if [before.number, after.number] in change.steps]
        assert sum(change.token_delta for change in found) == new - old


@given(topics, st.sampled_from(["edited", "moved", "added", "removed"]), st.integers(1, 4), st.data())
def test_one_change_planted_in_a_run_is_the_only_one(topics, kind, length, data):
    def run(docs, from_step=0, earlier=()):
        history = [user("Go."), *conversation((2, passage(50 + n)) for n in range(length))]
        return recorded(
            *(
                {"docs": docs if n >= from_step else earlier, "history": history[: 2 * n + 1]}
                for n in range(length)
            )
        )

    before, after, planted = plant(topics, kind, data)
    start = data.draw(st.integers(0, length - 1))
    (change,) = ctxtrace.diff(run(before), run(after, start, before)).changes
    assert (change.kind, (change.after or change.before).text) == (kind, planted)
    assert change.steps == [[n + 1, n + 1] for n in range(start, length)]
