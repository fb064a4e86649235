import json

import pytest
from importers.rebuilt import saved
from support import assistant, command, tool_turn, user

import ctxtrace

WORDS = "apple pear plum fig " * 1000  # about 4,000 tokens


def log_billed(*bills, text=WORDS):
    turns = []
    for number, billed in enumerate(bills):
        answer = {"role": "assistant", "content": f"Noted {number}.", "usage": {"prompt_tokens": billed}}
        turns += [{"role": "user", "content": f"{number}: {text}"}, answer]
    return saved([{"model": "gpt-4o", "messages": turns}])


def contradiction(path):
    return json.loads(command("tokens", path, "--format", "json").out)["traces"][0]["contradiction"]


@pytest.mark.parametrize("bills", [(4050, 8100, 12150), (44000, 48100, 52200)])
def test_usage_that_agrees_is_quiet_whatever_the_unlogged_prompt(bills):
    assert contradiction(log_billed(*bills)) is None


def test_a_log_that_keeps_dropped_turns():
    path = log_billed(4050, 8100, 4100)
    assert "step 3 was billed for 4,100 tokens" in contradiction(path)
    for name in ("tokens", "check", "show"):
        said = " ".join(command(name, path).out.split())
        assert "usage contradicts" in said
        assert "provider did not count" not in said


@pytest.mark.parametrize(("billed", "verdict"), [(4100, "warn"), (300, "unknown")])
def test_no_alarm_comes_of_text_that_the_usage_shows_was_not_sent(billed, verdict):
    answer = assistant("Four kinds.") | {"usage": {"prompt_tokens": billed}}
    turns = [user("List the fruit."), *tool_turn("stock", {}, WORDS), answer]
    trace = ctxtrace.load(saved([{"model": "gpt-4", "messages": turns}]))
    assert ctxtrace.check(trace).verdicts["bloated-result"] == verdict


def test_a_log_whose_texts_were_trimmed():
    assert "grows by 16,000 tokens from step 1 to step 3" in contradiction(
        log_billed(4000, 9000, 20000, text="…")
    )
