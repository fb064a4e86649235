import pytest
from support import assistant, replayed, user

from ctxtrace.analysis.metrics.window import steps_left


@pytest.mark.parametrize(
    ("totals", "left"),
    [([100], None), ([100, 100], None), ([100, 200, 300], 7), ([900, 100, 150], 17), ([900, 1100], 0)],
)
def test_steps_left_go_by_the_growth_since_the_last_cut(totals, left):
    turns = [turn for n in range(3) for turn in (user(f"Question {n}"), assistant(f"Answer {n}"))]
    calls = [
        {"parts": turns[: 2 * n + 1], "response": {"usage": {"prompt_tokens": total}}}
        for n, total in enumerate(totals)
    ]
    assert steps_left(replayed(calls)[0].steps[-1], 1000) == left
