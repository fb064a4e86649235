"""Workers that serve one conversation write one run, and a program that is run twice writes two."""

import json
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from support import assistant, command, system, tool_turn, user

import ctxtrace
from ctxtrace.importers.files import runs_at
from ctxtrace.record import process, recorder
from ctxtrace.traces.join import LOOK_BACK, join_parts
from ctxtrace.traces.many.bundles import filed_runs
from ctxtrace.traces.same_conversation import OutlineReader, continues
from ctxtrace.traces.watch import TraceWatcher

PROMPT = system("You handle refunds.")
ENGLISH = [
    ("Where is my order 42?", "It ships on Monday from Leeds."),
    ("Can I get a refund on it?", "Yes you can."),
    ("How long does that take?", "Three days."),
    ("Thanks!", "You are welcome."),
]
CHINESE = [
    ("我的订单在哪里", "周一从上海发货。"),
    ("可以退款吗", "可以。"),
    ("要多久", "三天。"),
    ("谢谢", "不客气。"),
]
EXAMPLES = [user("Do you sell hats?"), assistant("Yes you can.")]
_ticks = count()


def record(worker, parts, response=None, run=0):
    """One call as the named process would write it. `run` is kept, to tell afterwards where it went."""
    with (
        patch.object(process, "lineage", worker.split("/")),
        patch.object(recorder, "_writers", _writers.setdefault((Path.cwd(), worker), {})),
    ):
        ctxtrace.dump_context("chat", parts, response=response, meta={"run": run})


_writers = {}


def said(text):
    return {"choices": [{"message": assistant(text)}]}


def runs():
    """For each run that is found, oldest first, the runs that its calls really belong to."""
    found = join_parts(runs_at(".ctxtrace"))
    return [sorted({call.options.meta["run"] for call in run.calls}) for run in found]


def messages(history):
    return [message for asked, answer in history for message in (user(asked), assistant(answer))]


# Each shape gives the calls of one turn, as pairs of a context and a reply.


def plain(history, asked, answer):
    return [([PROMPT, *messages(history), user(asked)], answer)]


def passages(history, asked, answer):
    return plain(history, f"Context:\nPolicy page {next(_ticks)} says things.\n\nQuestion: {asked}", answer)


def clock(history, asked, answer):
    return plain(history, f"[2026-03-01 10:00:{next(_ticks) % 60:02}] {asked}", answer)


def template(history, asked, answer):
    return plain(history, f"请简短回答：{asked}。Be brief.", answer)


def router(history, asked, answer):
    return [([system("Classify intent."), user(asked)], "billing"), *plain(history, asked, answer)]


def rewriter(history, asked, answer):
    rewrite = [system("Rewrite the question."), user(f"So far {history}. Rewrite this one - {asked}")]
    return [(rewrite, f"query {len(history)}"), *plain(history, f"query {len(history)}", answer)]


def guard_and_title(history, asked, answer):
    title = [system("Give a title."), *messages([*history, (asked, answer)]), user("Title?")]
    guard = [system("Is this safe?"), user(answer)]
    return [*passages(history, asked, answer), (guard, "safe"), (title, "An order")]


def tools(history, asked, answer):
    context = [PROMPT, *messages(history), user(asked)]
    return [(context, None), (context + tool_turn("look_up", {"order": 42}, "found"), answer)]


def named_parts(history, asked, answer):
    parts = {"system": "Refunds.", "question": asked, "docs": [f"Page {next(_ticks)}"]}
    return [(parts | {"history": messages(history)}, answer)]


def history_as_strings(history, asked, answer):
    lines = [line for exchange in history for line in exchange]
    return [({"system": "Refunds.", "history": lines, "question": asked}, answer)]


def transcript(history, asked, answer):
    lines = "".join(f"User: {before}\nAssistant: {reply}\n" for before, reply in history)
    return [([PROMPT, user(f"Conversation history:\n{lines}\nQuestion: {asked}")], answer)]


def bare_transcript(history, asked, answer):
    lines = "".join(f"User: {before}\nAssistant: {reply}\n" for before, reply in history)
    return [([PROMPT, *EXAMPLES, user(f"{lines}User: {asked}\nAssistant:")], answer)]


def pasted_log(history, asked, answer):
    return plain(history, f"User: hello\nAssistant: hi\n\nAbout that log: {asked}", answer)


def window(history, asked, answer):
    return passages(history[-1:], asked, answer)


def summary(history, asked, answer):
    recap = [user(f"Summary of the conversation: {len(history)} turns.")] if history[1:] else []
    return [([PROMPT, *recap, *messages(history[-1:]), user(asked)], answer)]


def few_shot(history, asked, answer):
    route = [system("Classify intent."), *EXAMPLES, user(asked)]
    return [(route, "billing"), ([PROMPT, *EXAMPLES, *messages(history), user(asked)], answer)]


def edited_reply(history, asked, answer):
    return passages(history, asked, json.dumps({"answer": answer, "sure": True}, ensure_ascii=False))


SHAPES = [plain, passages, clock, template, router, rewriter, guard_and_title, tools, named_parts]
SHAPES += [
    history_as_strings,
    transcript,
    bare_transcript,
    pasted_log,
    window,
    summary,
    few_shot,
    edited_reply,
]


def turns(shape, workers, script=ENGLISH, run=0, replies=True):
    """Records a turn each time that it is advanced. `workers` has a letter for each turn."""
    for at, (worker, exchange) in enumerate(zip(workers, script, strict=False)):
        for parts, reply in shape(script[:at], *exchange):
            record(f"{worker}{run}", parts, said(reply) if replies and reply else None, run)
        yield


def serve(*arguments, **options):
    list(turns(*arguments, **options))


def live(run):
    return [(asked, f"Take {run}: {answer}") for asked, answer in ENGLISH]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("workers", "script", "replies"),
    [("abcd", ENGLISH, True), ("abab", ENGLISH, False), ("abcd", CHINESE, False), ("aabc", CHINESE, True)],
)
def test_each_of_two_identical_runs_is_joined_and_they_stay_apart(shape, workers, script, replies):
    for run in (0, 1):
        serve(shape, workers, script, run, replies)
    assert runs() == [[0], [1]]


@pytest.mark.parametrize("replies", [True, False])
@pytest.mark.parametrize("shape", [plain, passages, router, tools, named_parts, few_shot, guard_and_title])
def test_without_content(shape, replies):
    ctxtrace.configure(content=False)
    for run in (0, 1):
        serve(shape, "abcd", run=run, replies=replies)
    assert runs() == [[0], [1]]


@pytest.mark.parametrize("shape", [plain, router, few_shot, window])
def test_reruns_with_other_replies_questions_and_lengths(shape):
    serve(shape, "abc", live(0), 0)
    serve(shape, "a", live(1), 1)
    serve(shape, "abcd", ENGLISH[::-1], 2)
    serve(shape, "aaaa", ENGLISH, 3)
    serve(tools, "ab", ENGLISH, 4, replies=False)
    assert runs() == [[0], [1], [2], [3], [4]]


@pytest.mark.parametrize(("workers", "script"), [("abab", live), ("abcd", live), ("aaaa", lambda _: ENGLISH)])
@pytest.mark.parametrize("shape", [plain, router, guard_and_title])
def test_two_runs_at_the_same_time(shape, workers, script):
    list(zip(*(turns(shape, workers, script(run), run) for run in (0, 1)), strict=True))
    assert runs() == [[0], [1]]


def test_identical_runs_at_the_same_time_are_told_by_the_servers_that_they_descend_from():
    for at, exchange in enumerate(ENGLISH):
        for run in (0, 1):
            ((parts, reply),) = plain(ENGLISH[:at], *exchange)
            record(f"server{run}/worker{run}{at % 2}", parts, said(reply), run)
    assert runs() == [[0], [1]]


@pytest.mark.parametrize("shape", [plain, router])
def test_a_user_who_says_the_same_twice(shape):
    script = [ENGLISH[0], ("Go on", "It left at noon."), ("Go on", "That is all.")]
    for run in (0, 1):
        serve(shape, "abc", script, run)
    assert runs() == [[0], [1]]


def test_a_summary_that_has_replaced_every_turn():
    for run in (0, 1):
        recap = "The customer asked where order 42 is."
        record(f"a{run}", [PROMPT, user("Hello")], said("Hi."), run)
        record(f"a{run}", [system("Summarise."), user("Hello / Hi.")], said(recap), run)
        record(f"b{run}", {"system": "Refunds.", "summary": recap, "question": "And now?"}, run=run)
    assert runs() == [[0], [1]]


@pytest.mark.parametrize("content", [True, False])
@pytest.mark.parametrize("held", ["previous_response_id", "conversation"])
def test_history_held_by_the_server(held, content):
    ctxtrace.configure(content=content)
    for run in (0, 1):
        for at, (asked, _) in enumerate(ENGLISH):
            request = {"model": "gpt-4o", "input": [user(asked)]}
            if held == "conversation":
                request[held] = "conv_1"
            elif at:
                request[held] = f"resp_{at - 1}"
            record(f"{run}{at}", request, {"object": "response", "id": f"resp_{at}", "output": []}, run)
    assert runs() == [[0], [1]]


def test_a_tool_result_may_come_back_to_another_worker():
    asking = [PROMPT, user("Where is my order?")]
    call, result = tool_turn("look_up", {"order": 42}, "found")
    for run in (0, 1):
        record(f"a{run}", asking, {"choices": [{"message": call}]}, run)
        record(f"b{run}", [*asking, call, result], said("In Leeds."), run)
    assert runs() == [[0], [1]]


@pytest.mark.parametrize("workers", ["abcd", "abac", "aabc"])
def test_a_turn_that_is_retried_on_another_worker(workers):
    for run in (0, 1):
        for worker, at in zip(workers, (0, 1, 1, 2), strict=True):
            ((parts, _),) = passages(ENGLISH[:at], *ENGLISH[at])
            record(f"{worker}{run}", parts, run=run)
    assert runs() == [[0], [1]]


def test_a_program_that_starts_from_an_old_turn_is_another_run():
    serve(plain, "aaa")
    record("other", [PROMPT, *messages(ENGLISH[:1]), user(ENGLISH[1][0])], run=1)
    assert runs() == [[0], [1]]


def test_a_rerun_that_changes_one_of_its_fixed_contexts():
    for run, asked in enumerate([ENGLISH[0][0], "Something else?"]):
        record(f"a{run}", [PROMPT, user(asked)], run=run)
        record(f"a{run}", [PROMPT, *messages(ENGLISH[:1]), user("And then?")], run=run)
    assert runs() == [[0], [1]]


def test_a_rerun_that_asks_what_an_example_asks():
    for run in (0, 1):
        for parts, _ in few_shot([], "Do you sell hats?", ""):
            record(f"a{run}", parts, said("Yes you can."), run)
    assert runs() == [[0], [1]]


def test_a_new_prompt_that_holds_an_old_reply_is_another_run():
    serve(plain, "a")
    record("b", [system(f"Answer like this: {ENGLISH[0][1]}"), user(ENGLISH[0][0])], run=1)
    assert runs() == [[0], [1]]


def test_every_command_sees_the_same_runs(traces):
    for run in (0, 1):
        serve(router, "abab", run=run)
    ids = ["chat~1", "chat"]
    assert [(trace.id, len(trace.steps)) for trace in ctxtrace.load_all()] == [(id, 8) for id in ids]
    assert [(run.id, len(run.calls)) for run in TraceWatcher(None).runs] == [(id, 8) for id in ids]
    assert "chat~1" in command("list").out
    groups = json.loads(command("stats", "--by", "run", "--format", "json").out)["groups"]
    assert [group["traces"] for group in groups] == [1, 1]
    assert all(f'"{id}"' in command("export", traces, "--format", "jsonl").out for id in ids)
    filed = filed_runs({file: runs_at(str(file)) for file in traces.glob("*.jsonl")})
    assert [(each.run.id, len(each.files)) for each in filed] == [(id, 2) for id in ids]


def test_an_id_with_one_file_is_not_read():
    serve(plain, "aaaa")
    with patch.object(OutlineReader, "read", side_effect=AssertionError):
        assert runs() == [[0]]


def test_the_work_for_a_call_does_not_grow_with_the_reruns():
    for run in range(2 * LOOK_BACK):
        record(f"a{run}", [PROMPT, *EXAMPLES, user("Hello")], run=run)
    with patch("ctxtrace.traces.join.continues", side_effect=continues) as compared:
        assert len(runs()) == 2 * LOOK_BACK
    assert compared.call_count <= 2 * LOOK_BACK * LOOK_BACK - LOOK_BACK * LOOK_BACK // 2
