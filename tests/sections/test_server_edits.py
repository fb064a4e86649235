"""What the model read, where the server compacts, clears or holds the context."""

import json
from itertools import chain
from pathlib import Path

import pytest
import server_runs as runs
from server_runs import HEALTHY, LOSSY, RULE, TASK, claude, gpt, record, said, sealed, summary, text, use
from support import assistant, command, system, user

import ctxtrace
from ctxtrace.analysis.events import events_at
from ctxtrace.model import Block, Parameters, Reply, Source
from ctxtrace.sections.held_history import HeldHistory
from ctxtrace.workflows.baseline import as_baseline
from ctxtrace.workflows.baseline.write import baseline_text


def sources(step):
    return [section.source for section in step.sections if section.source != "tools"]


def texts(step, source):
    return [section.text for section in step.sections if section.source == source]


def events(trace):
    return [(step.number, event.kind) for step in trace.steps for event in events_at(step)]


def alarms(trace):
    found = ctxtrace.check(trace).findings
    return [(each.rule, each.step, each.message) for each in found if each.severity != "info"]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_has_one_lane_no_alarm_and_a_stable_baseline(name):
    trace, rerun = record(HEALTHY[name]()), record(HEALTHY[name]())
    assert list(trace.lanes) == ["main"]
    assert alarms(trace) == []
    saved = as_baseline([trace])[0]
    for run in (trace, rerun):
        result = ctxtrace.diff(saved, run, exact=True)
        assert result.identical
        assert not result.parameters
    assert events(saved) == events(trace)
    assert baseline_text([trace]).replace(trace.id, rerun.id) == baseline_text([rerun])


@pytest.mark.parametrize("name", HEALTHY)
def test_a_run_without_content_has_the_same_blocks_and_events(name):
    whole = record(HEALTHY[name]())
    ctxtrace.configure(content=False)
    trace = record(HEALTHY[name]())
    assert list(map(sources, trace.steps)) == list(map(sources, whole.steps))
    assert events(trace) == events(whole)
    assert alarms(trace) == []


def test_a_constraint_that_the_summary_lost_is_reported_where_the_model_first_read_it():
    trace = record(runs.claude_compaction(LOSSY))
    assert events(trace) == [(3, "compaction"), (6, "compaction")]
    assert sources(trace.steps[2]) == ["system", "summary"]
    assert sources(trace.steps[6]) == ["system", "summary", "tool_calls", "tool_results"]
    assert alarms(trace) == [("constraints-intact", 3, "A constraint was lost in the compaction at step 3.")]
    assert "the compaction at step 3" in command("blame", trace.id, RULE).out
    assert RULE not in command("show", f"{trace.id}@3").out
    assert RULE in command("show", f"{trace.id}@3", "--raw").out


def test_a_pause_after_the_summary_counts_from_the_next_call():
    trace = record(runs.claude_pause(LOSSY))
    assert events(trace) == [(3, "compaction")]
    assert [found[:2] for found in alarms(trace)] == [("constraints-intact", 3)]


def test_a_failed_compaction_changes_nothing():
    failed = [summary(None), text("A depot lost them.")]
    trace = record([claude([user(TASK)], failed), claude([user(TASK), assistant(failed), user("Why?")], [])])
    assert events(trace) == []
    assert texts(trace.steps[1], "history")[0] == TASK


def test_a_list_of_messages_keeps_its_system_prompt_through_a_compaction():
    turns = [user(TASK), assistant("Which orders?"), user("All."), assistant([summary(LOSSY), text("Yes.")])]
    Path("log.json").write_text(json.dumps([system("Be brief."), *turns, user("Go on."), assistant("Done.")]))
    trace = ctxtrace.load("log.json")
    assert list(trace.lanes) == ["main"]
    assert events(trace) == [(2, "compaction")]
    assert sources(trace.steps[2]) == ["system", "summary", "history", "user"]


def test_two_runs_of_one_agent_keep_their_lanes_through_their_compactions():
    first = list(runs.claude_compaction())
    second = json.loads(json.dumps(list(runs.claude_compaction())).replace("orders", "teapots"))
    second = json.loads(json.dumps(second).replace("Depot", "Shop").replace("depot", "shop"))
    trace = record(chain.from_iterable(zip(first, second, strict=True)))
    assert sorted([step.number % 2 for step in lane] for lane in trace.lanes.values()) == [[0] * 7, [1] * 7]


@pytest.mark.parametrize(
    ("name", "first"), [("gpt compaction", 3), ("gpt chain", 3), ("gpt summary last", 4)]
)
def test_an_encrypted_summary_leaves_a_constraint_unknown(name, first):
    trace = record(HEALTHY[name]())
    assert events(trace) == [(first, "compaction"), (first + 3, "compaction")]
    assert sources(trace.steps[first - 1])[:2] == ["system", "summary"]
    assert ctxtrace.check(trace).verdicts["constraints-intact"] == "unknown"


def test_the_output_of_a_call_to_compact_is_read_whole():
    last = record(runs.gpt_compact_call()).steps[-1]
    assert sources(last) == ["system", "history", "history", "summary", "user"]


@pytest.mark.parametrize(
    ("before", "beside", "is_kept"),
    [
        ([said("Yes.")], {"context_management": runs.COMPACT}, False),
        ([], {"context_management": runs.COMPACT}, True),
        ([said("Yes.")], {}, True),
    ],
)
def test_an_encrypted_summary_from_no_recorded_call(before, beside, is_kept):
    step = record([gpt([user(TASK), *before, sealed(), user("Go on.")], [], **beside)]).steps[0]
    assert (TASK in texts(step, "history")) is is_kept


@pytest.mark.parametrize(
    ("settings", "results", "calls"),
    [
        ({}, "xxxxx.", "......"),
        ({"exclude_tools": ["note"]}, ".xxxx.", "......"),
        ({"clear_tool_inputs": True}, "xxxxx.", "xxxxx."),
        ({"clear_tool_inputs": ["note"]}, "xxxxx.", "x....."),
    ],
)
def test_the_server_clears_the_oldest_tool_uses(settings, results, calls):
    trace = record(runs.cleared_results(**settings))
    assert events(trace) == [(number, "results-cleared") for number in range(4, 8)]
    for source, marks in (("tool_results", results), ("tool_calls", calls)):
        assert "".join(".x"["cleared" in each] for each in texts(trace.steps[-1], source)) == marks


def test_a_cleared_result_takes_its_image_along():
    call, image = use(1), {"type": "image", "source": {"type": "url", "url": "https://shop.test/1.png"}}
    answer = user([{"type": "tool_result", "tool_use_id": call["id"], "content": [text("A map."), image]}])
    applied = {"applied_edits": [{"type": "clear_tool_uses_20250919", "cleared_tool_uses": 1}]}
    trace = record([claude([user(TASK), assistant([call]), answer], [], context_management=applied)])
    assert texts(trace.steps[0], "tool_results") == ["[cleared by the server]"]


def test_the_server_clears_the_oldest_turns_thinking():
    last = record(runs.cleared_thinking()).steps[-1]
    assert texts(last, "reasoning") == ["Depot 3 comes next.", "Depot 4 comes next."]
    assert last.parameters.keeps_reasoning


@pytest.mark.parametrize(
    ("kind", "is_dropped"), [("thinking_dropped", True), ("thinking_mismatch_allowed", False)]
)
def test_thinking_that_the_server_refused(kind, is_dropped):
    content = [runs.thought(1), use(1)]
    change = {"type": kind, "path": "messages.1.content.0", "reason": "prefix_binding_mismatch"}
    messages = [user(TASK), assistant(content), runs.result(content[1])]
    trace = record([claude(messages[:1], content), claude(messages, [], input_transformations=[change])])
    assert bool(texts(trace.steps[1], "reasoning")) is not is_dropped
    assert [found[:2] for found in alarms(trace)] == [("reasoning-dropped", 2)] * is_dropped
    assert ctxtrace.diff(as_baseline([trace])[0], trace).identical


def test_a_system_message_lasts_until_the_next_user_message_if_it_says_so():
    lasting = system("Be kind.") | {"clear_at": "never"}
    trace = record(runs.reminders())
    assert texts(trace.steps[1], "system") == [runs.PROMPT, "Always answer in French."]
    assert events(trace) == []
    step = record([claude([user(TASK), lasting, assistant("Yes."), user("Go on.")], [])]).steps[0]
    assert "Be kind." in texts(step, "system")


def test_a_thread_holds_the_prompt_the_tools_and_the_history():
    exchanges = list(runs.thread())
    last = record(exchanges).steps[-1]
    assert len(texts(last, "tools")) == 2
    assert sources(last) == ["system", "user", *["tool_calls", "tool_results"] * 3]
    late = record(exchanges[2:])
    assert [block.name for block in late.steps[1].withheld] == [
        "prompt held by the server",
        "history held by the server",
    ]
    assert alarms(late) == []


def test_a_conversation_that_a_reply_opened_holds_its_model_and_its_prompt():
    name = runs.fresh("conv")
    entry = {"type": "message.output", "role": "assistant", "content": "Which orders?"}
    reply = {"object": "conversation.response", "conversation_id": name, "outputs": [entry]}
    first = {"model": "mistral-large-latest", "instructions": "Be brief.", "inputs": TASK}
    trace = record([(first, reply), ({"inputs": "All.", "stream": False}, reply)])
    assert sources(trace.steps[1]) == ["system", "history", "history", "user"]
    assert trace.steps[1].model == "mistral-large-latest"
    assert ctxtrace.diff(as_baseline([trace])[0], trace, exact=True).identical


def test_a_background_reply_leaves_a_hole():
    trace = record(runs.background())
    assert texts(trace.steps[1], "history") == ["[reply held by the server]"]
    assert ctxtrace.check(trace).verdicts["tool-pairing"] == "unknown"


@pytest.mark.parametrize(
    ("model", "stated", "is_kept"),
    [
        ("gpt-5.4", "all_turns", True),
        ("gpt-5.4", None, False),
        ("gpt-5.6-sol", None, True),
        ("gpt-5.6-sol", "current_turn", False),
    ],
)
def test_a_response_states_whose_reasoning_was_read(model, stated, is_kept):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": runs.log(1)}]}
    request, reply = gpt([user(TASK), thought, said("Yes."), user("Go on.")], [], model=model)
    step = record([(request, reply | {"reasoning": {"context": stated}})]).steps[0]
    assert ("reasoning" in step.sources) is is_kept


@pytest.mark.parametrize(
    ("model", "count"), [("deepseek-v4-pro", 1), ("deepseek-flash", 1), ("deepseek-v3.2", 0)]
)
def test_deepseek_needs_the_reasoning_of_earlier_turns(model, count):
    function = {"id": "call_1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    call, thought = {"role": "assistant", "tool_calls": [function]}, {"reasoning_content": "Read the log."}
    rest = [{"role": "tool", "tool_call_id": "call_1", "content": "Late."}, assistant("Late."), user("Why?")]
    first = {"model": model, "messages": [user(TASK)]}, {"choices": [{"message": call | thought}]}
    for sent, expected in ((call, count), (call | thought, 0)):
        trace = record([first, ({"model": model, "messages": [user(TASK), sent, *rest]}, None)])
        assert [found[:2] for found in alarms(trace)] == [("reasoning-dropped", 2)] * expected


def test_deepseek_says_that_an_answer_came_back_without_its_reasoning():
    request = {"model": "deepseek-v4-pro", "messages": [user(TASK), assistant("Late."), user("Why?")]}
    error = {"message": "The `reasoning_content` in the thinking mode must be passed back to the API."}
    assert ("reasoning-dropped", 1) in [found[:2] for found in alarms(record([(request, {"error": error})]))]


def test_history_is_held_under_any_id_but_only_while_a_call_is_to_name_it():
    calls = [Parameters(), Parameters(), Parameters(previous_reply="v1_a"), Parameters(conversation="v1_c")]
    held, sizes = HeldHistory(calls), []
    for parameters, name in zip(calls, "abcd", strict=True):
        reply = Reply([Block(Source.HISTORY, "assistant", name)], id=f"v1_{name}")
        _, turns = held.fill_in({}, [], parameters, reply)
        sizes.append(len(held._held))
    assert [block.text for block in turns] == ["a", "c"]
    assert sizes == [1, 1, 1, 0]


def span(number, given, answer, **more):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.response.id": f"v1_{number}",
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
        "gen_ai.input.messages": json.dumps(given),
        "gen_ai.output.messages": json.dumps([answer]),
        **more,
    }
    return {
        "traceId": "a" * 32,
        "spanId": str(number) * 16,
        "startTimeUnixNano": number,
        "attributes": attributes,
    }


@pytest.mark.parametrize("repeats_history", [False, True])
def test_spans_that_name_the_previous_response(repeats_history):
    history = [user(TASK), assistant("Which orders?")]
    link = {"gen_ai.request.previous_response.id": "v1_1"}
    later = span(2, [*history * repeats_history, user("All.")], assistant("Done."), **link)
    Path("spans.json").write_text(json.dumps([span(1, history[:1], history[1]), later]))
    assert sources(ctxtrace.load("spans.json").steps[1]) == ["system", "history", "history", "user"]


@pytest.mark.parametrize("fields", [{}, {"id": "cmp_1"}, {"id": None, "content": None}])
def test_a_span_with_an_encrypted_summary(fields):
    given = [{"role": "assistant", "parts": [{"type": "compaction", **fields}]}, user("Go on.")]
    Path("spans.json").write_text(json.dumps([span(1, given, assistant("Done."))]))
    assert [block.name for block in ctxtrace.load("spans.json").steps[0].withheld] == ["encrypted summary"]


def test_a_constraint_that_was_meant_for_one_turn_is_not_lost():
    turns = [user(TASK), system("Never mention prices.") | {"clear_at": "next_user_message"}]
    trace = record([claude(turns, []), claude([*turns, assistant("Yes."), user("Go on.")], [])])
    assert alarms(trace) == []


@pytest.mark.parametrize("calls_before", [0, 1])
@pytest.mark.parametrize(("words", "is_lost"), [(LOSSY, True), (runs.FAITHFUL, False)])
def test_a_constraint_that_is_summarised_in_the_call_that_brings_it(calls_before, words, is_lost):
    turns = [user("Hello."), assistant("Hello."), user(TASK)]
    trace = record([claude(turns[:1], [])] * calls_before + [claude(turns, [summary(words), text("Yes.")])])
    assert [found[:2] for found in alarms(trace)] == [("constraints-intact", calls_before + 1)] * is_lost


def test_a_policy_leaves_cleared_results_alone():
    trace = record(runs.cleared_results())
    assert "clears older results" not in command("whatif", trace.id, "--keep-results", "3").out


@pytest.mark.parametrize("name", ["claude compaction", "cleared results"])
def test_only_a_baseline_from_before_edits_were_read_passes_without_them(name):
    trace = record(HEALTHY[name]())
    text = baseline_text([record((request, None) for request, _ in HEALTHY[name]())])
    Path("new.json").write_text(text)
    document = json.loads(text)
    for step in document["traces"][0]["lanes"][0]["steps"]:
        del step["reply"]
    Path("old.json").write_text(json.dumps(document))
    assert [command("diff", file, trace.id).status for file in ("old.json", "new.json")] == [0, 1]
