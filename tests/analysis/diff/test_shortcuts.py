"""The indexes that keep a diff linear give the answers that trying everything gives."""

import random
from itertools import product

from ctxtrace.analysis.diff.alike_sets import MOST_COMPARED, alike_sets
from ctxtrace.analysis.diff.crossings import Crossings
from ctxtrace.text.sequences import likeness


def test_the_nearest_block_that_a_move_passed():
    chance = random.Random(0)
    for _ in range(100):
        old, new = (chance.choices(range(10), k=8) for _ in range(2))
        among = sorted(chance.sample(range(8), 5))
        crossings = Crossings(old, new, among)
        for i, j in product(range(8), repeat=2):
            behind = [at for at in among if at > j and new[at] in old[:i]]
            ahead = [at for at in among if at < j and new[at] in old[i + 1 :]]
            assert crossings.now_behind(i, j) == min(behind, default=None)
            assert crossings.now_ahead(i, j) == max(ahead, default=None)


def test_no_alike_pair_is_missed():
    chance = random.Random(0)
    a, b = ([set(chance.sample(range(14), chance.randrange(13))) for _ in range(60)] for _ in range(2))
    every = {(likeness(x, y), i, j) for i, x in enumerate(a) for j, y in enumerate(b)}
    for least in (0.3, 0.5, 0.9):
        assert set(alike_sets(a, b, least)) == {pair for pair in every if pair[0] >= least} != set()


def test_sets_of_common_members_meet_few_others_and_still_find_the_one_with_a_rare_member():
    count = 4 * MOST_COMPARED
    a = [{-1, -2, -3, -4, -5, i} for i in range(count)]
    found = list(alike_sets(a, a[::-1], 0.3))
    assert len(found) <= count * MOST_COMPARED
    assert {(i, j) for score, i, j in found if score == 1} == {(i, count - 1 - i) for i in range(count)}


def test_sets_that_are_all_equally_alike_meet_those_in_their_own_place():
    count = 4 * MOST_COMPARED
    a, b = ([{-1, -2, -3, side + i} for i in range(count)] for side in (0, count))
    assert {(i, j) for _, i, j in alike_sets(a, b, 0.5)} >= {(i, i) for i in range(count)}
