import json

import pytest
from formats import FORMATS
from rich.cells import cell_len
from support import ROOT, assistant, command, recorded, replayed, system, tool_turn, user

import ctxtrace
from ctxtrace.workflows.whatif import try_policy
from ctxtrace.workflows.whatif.policy import TrimPolicy
from ctxtrace.workflows.whatif.simulate import simulate_run, sums_of

ASK = "Find out why the nightly build of the billing service fails. Never edit the tests."
IDLE = TrimPolicy(10**6, 10**6, 10**7, 10**6)
LOGS = sorted(path for path in (ROOT / "fixtures" / "logs").iterdir())


def output(n, lines=60):
    return "\n".join(f"module {n} line {line} compiled in {n * line % 97} seconds." for line in range(lines))


def contexts(steps=8):
    turns = [tool_turn("read", {"n": n}, output(n)) for n in range(steps)]
    return [
        [system("You fix builds."), user(ASK), *(message for turn in turns[:done] for message in turn)]
        for done in range(steps)
    ]


def last_texts(trace, **policy):
    return [block.text for block in simulate_run(trace.steps, TrimPolicy(**policy)).after[-1].step.blocks]


def trial_of(trace, **policy):
    return try_policy([trace.steps], TrimPolicy(**policy))[0]


def holds_on(traces):
    for trace in traces:
        idle = simulate_run(trace.steps, IDLE)
        assert [(own.step.sources, *own[1:]) for own in idle.after] == [
            (own.step.sources, *own[1:]) for own in idle.before
        ]
        (trial,) = try_policy([trace.steps], TrimPolicy(3, 2, 100, 2))
        assert [own.step.lane for own in trial.simulation.after] == [step.lane for step in trace.steps]
        assert all(
            0 <= own.usage.cached <= own.usage.input - own.usage.cache_written
            for own in trial.simulation.after
        )
        assert "tool-pairing" not in {finding.rule for finding in trial.new}


@pytest.mark.parametrize("log", LOGS, ids=lambda path: path.name)
def test_an_idle_policy_saves_exactly_nothing_and_a_strict_one_keeps_lanes_and_pairs(log):
    holds_on(ctxtrace.load_all(log))


def test_the_same_of_real_logs(corpus):
    holds_on(ctxtrace.load_all(corpus / "logs"))


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_has_its_results_cleared_and_capped(format):
    texts = last_texts(recorded(format(output(1), output(2), "短" * 900)), keep_results=2, cap_results=50)
    assert [sum(mark in text for text in texts) for mark in ("[cleared]", "truncated to 50 tokens")] == [1, 2]


def test_parallel_calls_are_one_turn_and_what_stands_is_kept():
    (call_a, result_a), (call_b, result_b) = tool_turn("get", {"n": 1}, "A"), tool_turn("get", {"n": 2}, "B")
    both = {"role": "assistant", "tool_calls": call_a["tool_calls"] + call_b["tool_calls"]}
    history = [assistant("Hello."), user(ASK), *tool_turn("get", {}, "old"), both, result_a, result_b]
    parts = {"system": "s", "profile": "p", "memory": "m", "summary": "y", "history": history, "docs": "d"}
    assert last_texts(recorded(parts), keep_turns=1) == [*"spmy", '{"n": 1}', '{"n": 2}', *"ABd"]
    assert last_texts(recorded(parts), keep_turns=2)[4] == ASK
    assert last_texts(recorded(parts), keep_turns=3)[4] == "Hello."


def test_a_window_leaves_a_part_of_results_alone_and_counts_bare_history_by_item():
    trace = recorded({"history": ["one", "two", "three"], "tool_results": ["A", "B", "C"], "query": "q"})
    assert last_texts(trace, keep_turns=2) == ["three", *"ABCq"]
    assert last_texts(trace, keep_turns=2, keep_results=1) == ["three", "[cleared]", "[cleared]", "C", "q"]


def test_instructions_pasted_into_a_request_leave_with_it():
    first = "You are a careful clerk. Answer from the documents.\n\n<documents>\nReturns take 9 days.\n</documents>\n\nHow long?"
    assert last_texts(
        recorded([user(first), assistant("Nine days."), user("And abroad?")]), keep_turns=1
    ) == ["And abroad?"]


def test_a_result_that_comes_after_the_next_request_loses_its_call():
    call, result = tool_turn("build", {}, "The build is done.")
    trace = recorded([user(ASK), call, user("Also list the slowest modules of that build."), result])
    assert "tool-pairing" in {finding.rule for finding in trial_of(trace, keep_turns=1).new}


def test_top_k_goes_by_written_scores_and_list_by_list():
    docs = ["(score: 0.2) alpha", "(score: 0.9) beta", "(score: 0.5) gamma"]
    trace = recorded({"retrieve": docs, "docs": ["first", "second", "third"], "query": "q"})
    assert last_texts(trace, top_k=2) == [*docs[1:], "first", "second", "q"]
    assert last_texts(trace, top_k=0) == ["q"]
    growing = recorded({"query": "q", "docs": ["a", "b"]}, {"query": "q", "docs": ["a", "b", "c"]})
    assert last_texts(growing, top_k=2) == ["q", "a", "b"]


def test_a_tagged_result_is_one_result_and_one_list():
    passages = [f"Passage {n} says that returns to depot {n} take {n + 3} days." for n in range(3)]
    messages = [user(ASK), *tool_turn("search", {}, "\n".join(passages)), *tool_turn("get", {}, "ok")]
    (trace,) = replayed(
        [{"parts": messages, "tags": [{"text": text, "source": "retrieval"} for text in passages]}]
    )
    assert last_texts(trace, keep_results=1)[1:] == ["{}", "[cleared]", "{}", "ok"]
    assert [text.strip() for text in last_texts(trace, top_k=1)[1:]] == ["{}", passages[0], "{}", "ok"]
    assert trial_of(trace, top_k=0).new == []


def test_a_trace_without_text_is_still_measured():
    whole = sums_of(simulate_run(recorded(*contexts()).steps, TrimPolicy(4, 3, 100)).after)
    ctxtrace.configure(content=False)
    trial = trial_of(recorded(*contexts()), keep_turns=4, keep_results=3, cap_results=100)
    assert sums_of(trial.simulation.after).tokens == pytest.approx(whole.tokens, rel=0.15)
    assert trial.unknown["goal-visible"] == "The text was not stored."


def test_a_context_that_only_grows_is_read_once():
    after = [
        own.step
        for own in simulate_run(recorded(*contexts()).steps, TrimPolicy(cap_results=50, top_k=1)).after
    ]
    assert [len(step.appended) for step in after[1:]] == [2] * 7
    assert len({id(step.blocks.items) for step in after}) == 1


def test_an_old_loss_is_not_new_unless_it_comes_sooner():
    steps = contexts()
    trace = recorded(*steps[:6], *([step[0], *step[4:]] for step in steps[6:]), goal=ASK)
    assert not ctxtrace.check(trace).ok
    assert trial_of(trace, cap_results=50).new == []
    sooner = trial_of(trace, keep_turns=2)
    assert ({(found.rule, found.step) for found in sooner.new} >= {("goal-visible", 4)}, sooner.cured) == (
        True,
        [],
    )


def test_an_overflow_is_cured():
    refusal = {"error": {"message": "This model's maximum context length is 4000 tokens."}}
    calls = [{"parts": parts, "window": 4000} for parts in contexts()]
    (trace,) = replayed([*calls[:-1], calls[-1] | {"response": refusal}])
    trial = trial_of(trace, cap_results=50)
    assert trial.new == []
    assert {(found.rule, found.severity) for found in trial.cured} == {
        ("near-limit", "error"),
        ("near-limit", "warning"),
    }


def test_the_command():
    trace = recorded(*contexts(12), model="gpt-5")
    done = command("whatif", trace.id, "--keep-turns", 4, "--top-k", 3)
    assert done.status == 1
    for words in (
        "from step 6",
        "no list has more",
        "Under the policy",
        "goal-visible",
        "but adds $",
        "held fixed",
    ):
        assert words in done.out
    assert max(map(cell_len, done.out.splitlines())) <= 80
    tops = [line[:5] for line in done.out.splitlines() if "┤" in line or "┼" in line]
    assert tops[:2] == tops[2:]
    assert command("whatif", f"{trace.id}@5", "--keep-turns", 4).status == 0
    assert "The policy changes nothing." in command("whatif", "--top-k", 3).out


def test_json():
    trace = recorded(*contexts(), model="gpt-4o")
    done = command("whatif", "--cap-results", 100, "--format", "json")
    (report,) = json.loads(done.out)["traces"]
    assert (done.status, report["new_findings"]) == (0, [])
    assert report["before"]["tokens"] == sum(step.total for step in trace.steps)
    assert report["after"]["tokens"] == sum(step["after"]["total"] for step in report["steps"])
    assert report["saved"]["tokens"] == report["before"]["tokens"] - report["after"]["tokens"] > 0
    assert report["saved"]["cost"] == pytest.approx(report["before"]["cost"] - report["after"]["cost"])


@pytest.mark.parametrize(("flags", "words"), [((), "give a policy"), (("--keep-turns", 0), "--keep-turns")])
def test_no_policy_or_a_senseless_one_is_an_error(flags, words):
    recorded([user(ASK)])
    done = command("whatif", *flags)
    assert (done.status, done.out, words in done.err) == (2, "", True)
