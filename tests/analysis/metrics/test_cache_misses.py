import json
from unittest.mock import patch

import pytest
from support import assistant, command, system, user

import ctxtrace
from ctxtrace.analysis.metrics.cache_misses import misses_in
from ctxtrace.checks import check

RULES = "Answer briefly, and cite the policy that applies. " * 200
TALK = [user("Where is order 42?"), assistant("It ships today."), user("And order 43?")]
START = 1_780_000_000


def claude(turns, read=0, written=2000, ttl=None, hourly=0, clock="", **rest):
    marker = {"type": "ephemeral"} | ({"ttl": ttl} if ttl else {})
    prompt = [{"type": "text", "text": clock + RULES, "cache_control": marker}]
    usage = {
        "input_tokens": 20,
        "output_tokens": 1,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {"ephemeral_1h_input_tokens": hourly},
    }
    request = {"model": "claude-sonnet-4-5", "system": prompt, "messages": TALK[:turns], **rest}
    return request, {"type": "message", "content": [], "usage": usage}


def chat(turns, read=0, model="gpt-4o", clock="", **rest):
    usage = {
        "prompt_tokens": 2000 + turns,
        "completion_tokens": 1,
        "prompt_tokens_details": {"cached_tokens": read},
    }
    request = {"model": model, "messages": [system(clock + RULES), *TALK[:turns]], **rest}
    return request, {"choices": [{"message": assistant("Soon.")}], "usage": usage}


def record(first, second, minutes, id="run", agent="clerk"):
    for (request, response), time in ((first, START), (second, START + 60 * minutes)):
        with patch("time.time", return_value=time):
            path = ctxtrace.dump_context(id, request, response=response, agent=agent, meta={"team": "a"}).path
    return path


@pytest.mark.parametrize(
    ("first", "second", "minutes", "cause"),
    [
        (claude(1), claude(3, read=2000, written=0), 6, None),
        (claude(1), claude(3), 6, "expired"),
        (claude(1), claude(3), 4, "unexplained"),
        (claude(1, ttl="1h"), claude(3), 30, "unexplained"),
        (claude(1, ttl="1h"), claude(3), 61, "expired"),
        (claude(1, clock="At 9. "), claude(3, clock="At 10. "), 4, "prefix-changed"),
        (claude(1, clock="At 9. "), claude(3, clock="At 10. "), 6, "expired"),
        (claude(1), claude(3, model="claude-haiku-4-5"), 1, "model-changed"),
        (claude(1), claude(3, tool_choice={"type": "any"}), 1, "parameters-changed"),
        (claude(1, written=2300), claude(3), 1, "unseen-change"),
        (claude(1, written=0), claude(3), 6, None),
        (chat(1, read=1024), chat(3), 6, "expired"),
        (chat(1, read=1024), chat(3, read=1920), 6, None),
        (chat(1), chat(3), 6, None),
        (chat(1, clock="At 9. "), chat(3, clock="At 10. "), 90, "prefix-changed"),
        (chat(1, 1024, clock="At 9. ", prompt_cache_retention="in_memory"), chat(3, clock="At 10. "), 90, "expired"),
        (chat(1, 1024, "gpt-5.6"), chat(3, 0, "gpt-5.6"), 20, "unexplained"),
        (chat(1, 1024, "gpt-5.6"), chat(3, 0, "gpt-5.6"), 40, "expired"),
        (chat(1, 1024, "gpt-5.6", prompt_cache_options={"ttl": "12h"}), chat(3, 0, "gpt-5.6"), 40, "unexplained"),
        (chat(1, 1024, "deepseek-chat"), chat(3, 0, "deepseek-chat"), 40, "unexplained"),
    ],
)  # fmt: skip
def test_the_cause_of_a_miss(first, second, minutes, cause):
    misses = misses_in(ctxtrace.load(record(first, second, minutes)))
    assert [miss.cause for miss in misses.values()] == ([cause] if cause else [])


def test_usage_tells_the_lifetime_where_a_log_has_no_markers():
    calls = claude(1, hourly=2000, system=RULES), claude(3, hourly=2000, system=RULES)
    (miss,) = misses_in(ctxtrace.load(record(*calls, 30))).values()
    assert (miss.cause, miss.cost) == ("unexplained", pytest.approx(2000 * (6 - 0.3) / 1e6))


def test_an_expiry_is_priced_and_reported_but_is_no_finding():
    path = record(claude(1), claude(3), 12)
    steps = json.loads(command("tokens", path, "--format", "json").out)["traces"][0]["steps"]
    miss = {
        "cause": "expired",
        "tokens": 2000,
        "cost": pytest.approx(2000 * (3.75 - 0.3) / 1e6),
        "pause": 720,
    }
    assert [step["cache_miss"] for step in steps] == [None, miss]
    assert (
        "step 2: the entry expired after 12 min; 2,000 tokens, $0.0069 extra" in command("tokens", path).out
    )
    assert not [finding for finding in check(ctxtrace.load(path)).findings if finding.rule == "cache-break"]


def test_stats_totals_the_cost_by_lane_and_by_cause():
    record(claude(1), claude(3), 12, "one", "planner")
    record(claude(1), claude(3), 12, "two", "planner")
    record(claude(1), claude(3), 1, "three", "writer")
    (group,) = json.loads(command("stats", "--by", "team", "--format", "json").out)["groups"]
    by_cause, by_lane = group["cache_misses"]["by_cause"], group["cache_misses"]["by_lane"]
    assert by_cause["expired"] == {"steps": 2, "tokens": 4000, "cost": 0.0138, "unpriced_steps": 0}
    assert by_lane == {"planner": by_cause["expired"], "writer": by_cause["unexplained"]}
    assert sum(lane["cost"] for lane in group["lanes"].values()) == pytest.approx(group["cost"])
    lines = [" ".join(line.split()) for line in command("stats", "--by", "team").out.splitlines()]
    assert {"expired 2 $0.0138", "writer 1 $0.0069", "planner 4 $0.0303"} <= set(lines)
