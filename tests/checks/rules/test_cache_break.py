import json

import pytest
from support import assistant, recorded, replayed, system, tool_turn, user

import ctxtrace
from ctxtrace.analysis.metrics.cache import reuse_at
from ctxtrace.model import Origin

RULES = "".join(f"Depot {n} opens on weekdays. " for n in range(200))
TALK = [user("Where is order 42?"), assistant("It ships today."), user("And order 43?")]
FIND, SEND, VOID = ({"name": name, "input_schema": {"type": "object"}} for name in ("find", "send", "void"))


def findings(trace):
    return [finding for finding in ctxtrace.check(trace).findings if finding.rule == "cache-break"]


def severities(*contexts):
    return [finding.severity for finding in findings(recorded(*contexts, agent="one"))]


def prompts(*heads, tail=RULES):
    return [[system(f"{head}\n{tail}"), *TALK[: 1 + 2 * n]] for n, head in enumerate(heads)]


@pytest.mark.parametrize(
    ("was", "now", "severity"),
    [
        ("Now: 2026-03-09 14:02:11", "Now: 2026-03-09 14:03:40", "warning"),
        ("It is 09:15.", "It is 09:16.", "warning"),
        ("当前时间：2026年3月9日 14点02分", "当前时间：2026年3月9日 14点05分", "warning"),
        ("Request ID: 48213", "Request ID: 48977", "warning"),
        ("会话ID：s-71", "会话ID：s-72", "warning"),
        ("[req_8fK2mQ9x]", "[req_1zP7aa3B]", "warning"),
        ("trace 4bf92f3577b34da6a3ce929d", "trace 00f067aa0ba902b7a3ce929d", "warning"),
        ('Flags: {"beta": true, "tier": 2}', 'Flags: {"tier": 2, "beta": true}', "warning"),
        ("Request #48211", "Request #48212", "warning"),
        ("现在是下午三点零五分", "现在是下午三点十二分", "warning"),
        ("Your tools:\nfind: seeks\nsend: mails\n", "Your tools:\nsend: mails\nfind: seeks\n", "warning"),
        ("Do these in order:\nfind it\nsend it\n", "Do these in order:\nsend it\nfind it\n", "info"),
        ("Order #48211", "Order #48212", "info"),
        ("We close at 17:00.", "We close at 18:00.", "info"),
        ("Refunds end on 2026-03-09.", "Refunds end on 2026-04-09.", "info"),
        ("Prefer rail to air.", "Prefer air to rail.", "info"),
        ('{"from": "A", "to": "B"}', '{"from": "B", "to": "A"}', "info"),
        ("It is 09:15. Be kind.", "It is 09:16. Be curt.", "info"),
    ],
)
def test_a_change_at_the_top(was, now, severity):
    assert severities(*prompts(was, now)) == [severity]


def test_a_clock_with_little_behind_it_is_no_finding():
    assert severities(*prompts("It is 09:15.", "It is 09:16.", tail=RULES[:2000])) == []
    assert severities(*([system(f"{RULES}It is 09:1{n}."), *TALK] for n in range(2))) == []


def test_a_real_change_further_on_does_not_excuse_a_clock():
    contexts = ([system(f"It is 09:1{n}. {RULES} {mood}"), TALK[0]] for n, mood in enumerate(("Hi", "Bye")))
    assert severities(*contexts) == ["warning"]


@pytest.mark.parametrize(
    ("tools", "found"),
    [
        ([FIND, SEND], []),
        ([FIND | {"cache_control": {"type": "ephemeral"}}, SEND], []),
        ([SEND, FIND], ["warning"]),
        ([FIND, dict(sorted(SEND.items()))], ["warning"]),
        ([VOID, FIND, SEND], ["info"]),
    ],
)
def test_tools(tools, found):
    assert (
        severities(*({"system": RULES, "tools": own, "messages": TALK} for own in ([FIND, SEND], tools)))
        == found
    )


def test_rewritten_call_ids_and_results():
    assert severities(*([TALK[0], *tool_turn("find", {}, RULES, id)] for id in ("a", "b"))) == ["warning"]
    results = (json.dumps({"rules": RULES, "depot": 4}, sort_keys=sort) for sort in (False, True))
    assert severities(*([TALK[0], *tool_turn("find", {}, own, "a")] for own in results)) == ["warning"]


@pytest.mark.parametrize(
    ("trims", "found"),
    [
        ((1, 2, 3), ("warning", 4)),
        ((1, 5, 10), ("warning", 11)),
        ((1, 2), ("info", 2)),
        ((1, 6, 11), ("info", 2)),
    ],
)
def test_trims(trims, found):
    turns = [turn for n in range(16) for turn in (user(f"Day {n}:" + " box" * 400), assistant(f"Noted {n}."))]
    contexts = [turns[2 * sum(trim <= n for trim in trims) : 2 * n + 7] for n in range(12)]
    assert [(finding.severity, finding.step) for finding in findings(recorded(*contexts))] == [found]


@pytest.mark.parametrize(("cached", "billed"), [(0, [1420]), (256, [1170]), (1280, [])])
def test_what_the_provider_read_is_not_billed_again(cached, billed):
    usage = {"prompt_tokens": 1440, "prompt_tokens_details": {"cached_tokens": cached}}
    contexts = prompts("It is 09:15.", "It is 09:16.")
    (trace,) = replayed([{"parts": parts, "response": {"usage": usage}} for parts in contexts])
    stranded = reuse_at(trace.steps[1]).broke.stranded
    assert [stranded for found in findings(trace) if f"{stranded:,}" in found.message] == pytest.approx(
        billed, abs=30
    )


def test_a_rebuilt_log_proves_nothing():
    trace = recorded(*prompts("It is 09:15.", "It is 09:16."))
    trace.run.origin = Origin(exact=False)
    assert (findings(trace), ctxtrace.check(trace).verdicts["cache-break"]) == ([], "unknown")


@pytest.mark.parametrize(("written", "severity"), [(0, "info"), (1400, "warning")])
def test_claude_has_a_cache_to_lose_only_if_it_was_asked_for(written, severity):
    usage = {"input_tokens": 1440 - written, "cache_creation_input_tokens": written, "output_tokens": 1}
    reply = {"type": "message", "role": "assistant", "content": [], "usage": usage}
    trace = recorded(*prompts("It is 09:15.", "It is 09:16."), model="claude-sonnet-4-5", response=reply)
    assert [finding.severity for finding in findings(trace)] == [severity]


def test_a_cache_does_not_last_a_day():
    trace = recorded(*prompts("It is 09:15.", "It is 09:16."))
    trace.steps[1].call.time += 86_400
    assert [finding.severity for finding in findings(trace)] == ["info"]


@pytest.mark.parametrize(("model", "severity"), [("claude-sonnet-4-5", "info"), ("gpt-4o", "warning")])
def test_a_clock_costs_nothing_once_the_entry_has_surely_expired(model, severity):
    trace = recorded(*prompts("It is 09:15.", "It is 09:25."), model=model)
    trace.steps[1].call.time += 600
    assert [finding.severity for finding in findings(trace)] == [severity]


@pytest.mark.parametrize(("model", "severity"), [("gpt-4o", "warning"), ("qwen3:8b", "info")])
def test_a_break_is_only_info_where_nothing_is_billed(model, severity):
    trace = recorded(*prompts("It is 09:15.", "It is 09:16."), model=model)
    assert [finding.severity for finding in findings(trace)] == [severity]
