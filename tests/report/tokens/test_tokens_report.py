import json

import pytest
from rich.cells import cell_len
from support import assistant, command, system, user

import ctxtrace

RULES = "回答要简短，并引用适用的条款。Cite the policy that applies. " * 100


def record(clock="", model="gpt-4o", read=0, **options):
    turns = []
    for n in range(4):
        turns += [user(f"Question {n}")]
        usage = {"prompt_tokens": 2000 + 100 * n, "prompt_tokens_details": {"cached_tokens": read * bool(n)}}
        parts = [system(clock.format(n) + RULES), *turns]
        ctxtrace.dump_context("run", parts, model=model, response={"usage": usage}, **options)
        turns += [assistant(f"Answer {n}")]


def words(*more):
    return " ".join(command("tokens", *more).out.split())


def as_json():
    return json.loads(command("tokens", "--format", "json").out)["traces"][0]


def test_a_broken_cache_shows_the_first_differing_characters():
    record("现在是 09:0{}。\n")
    out = words()
    assert "steps 2, 3, 4: a change in system" in out
    assert "was 现在是 09:00。↵" in out
    assert "now 现在是 09:01。↵" in out
    broke = as_json()["steps"][1]["cache_break"]
    assert (broke["source"], broke["section"], broke["stranded"] > 1024) == ("system", "system prompt", True)


def test_a_change_of_white_space_can_be_seen():
    for gap in (" \r\n", "\n"):
        ctxtrace.dump_context("run", [system(f"Be kind.{gap}{RULES}"), user("Hello")], agent="one")
    assert "was Be kind.·␍↵" in words()
    assert "now Be kind.↵" in words()


@pytest.mark.parametrize(
    ("read", "said"),
    [
        (0, "no read was reported."),
        (1980, "90% were read. heaviest"),
        (1024, "steps 3, 4: the trace shows no cause"),
    ],
)
def test_what_could_be_reused_stands_beside_what_was_read(read, said):
    record(read=read)
    assert "95% of the tokens could be reused" in words()
    assert said in words()


@pytest.mark.parametrize(("window", "left", "drawn"), [(2500, 2, True), (3200, 9, True), (9300, 70, False)])
def test_the_line_at_80_percent_is_drawn_when_in_range(window, left, drawn):
    record(window=window)
    assert f"of {window:,}; {left} steps left" in words()
    assert ("┄┼" in words()) is drawn


def test_cost_by_step_source_and_run():
    ctxtrace.configure(models={"ours": {"input": 1000, "cache_read": 100, "output": 1}})
    record(model="ours", read=2000)
    assert "$3.20 at prices from the settings: input $2.60, cache read $0.6000." in words()
    trace = as_json()
    assert [step["cost"]["total"] for step in trace["steps"]] == [2, 0.3, 0.4, 0.5]
    assert [step["reusable"] for step in trace["steps"]] == [None, 2000, 2100, 2200]
    assert sum(trace["cost"]["sources"].values()) == pytest.approx(trace["cost"]["total"])
    assert [trace["carried"][0][key] for key in ("source", "first_step", "steps")] == ["system", 1, 4]
    assert "$0.4000 at prices" in words("@3")


def test_a_step_without_a_price_is_named_and_not_counted_as_free():
    record()
    ctxtrace.dump_context("run", [user("Give this a title.")], model="our-own")
    assert "No price for 1 step (our-own)." in words()
    assert (as_json()["cost"]["unpriced_steps"], as_json()["steps"][-1]["cost"]) == (1, None)


def test_what_has_nothing_to_say_prints_nothing():
    ctxtrace.dump_context("run", [user("Hello")], model="our-own")
    out = command("tokens").out
    assert not any(word in out for word in ("$", "Window", "Cache", "carry", "Overlap", "\n\n\n"))
    assert (as_json()["cost"], as_json()["steps"][0]["window"], as_json()["overlap"]) == (None, None, [])


@pytest.mark.parametrize("width", [60, 80, 120])
def test_it_fits_the_screen(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    record("现在是 09:0{}。", window=2500)
    assert max(map(cell_len, command("tokens").out.splitlines())) <= width


def test_no_steps_are_counted_down_for_a_harness_that_compacts():
    record(window=2500, meta={"agent": "codex"})
    assert "steps left" not in words()
    assert "Codex compacts by itself." in words()
    assert as_json()["steps"][-1]["steps_left"] is None
