"""`--no-new-findings` excuses the same fault in another run, and no other fault."""

import json
import pickle

from support import ROOT, assistant, command, recorded, replayed, system, tool_turn, user

import ctxtrace
from ctxtrace.checks import check_together
from ctxtrace.checks.identity import new_alarms, up_to
from ctxtrace.workflows.gate import GateLimits, gate

PROMPT = system("You handle refunds.")
BRITISH, LIMIT = "Always answer in British English.", "Never refund more than $500."
SUMMARY = "Summary of the conversation so far: the user wants order 42 refunded. "


def new(before, after):
    return list(new_alarms(ctxtrace.check(before).findings, ctxtrace.check(after).findings))


def new_rules(before, after):
    return [finding.rule for finding in new(before, after)]


def identities(trace, rule):
    return [
        str(own) for each in ctxtrace.check(trace).findings if each.rule == rule for own in each.identities
    ]


def summarised(rules, *summaries, delay=0, **options):
    """A request with these rules, which each summary in turn replaces."""
    turns = [PROMPT, user("Refund order 42. " + " ".join(rules))]
    contexts = [turns, *(turns := turns + tool_turn("look", {"n": n}, f"Row {n}.") for n in range(delay))]
    return recorded(
        *contexts, *([PROMPT, user(SUMMARY + kept), user("go on")] for kept in summaries), **options
    )


def calling(*calls):
    """One step for each (tool, arguments, result)."""
    turns = [PROMPT, user("Where is my parcel?")]
    return recorded(*(turns := turns + tool_turn(*call) for call in calls))


def test_only_the_same_lost_constraint_is_excused():
    rules = [BRITISH, LIMIT]
    good = summarised(rules, LIMIT)
    assert not new(good, summarised(rules, f"They are in a hurry. {LIMIT}", delay=3))
    assert new_rules(good, summarised(rules, BRITISH)) == ["constraints-intact"]
    assert new_rules(good, summarised(rules, "")) == ["constraints-intact"]


def test_chinese_constraints_are_told_apart():
    def keeping(kept):
        prompt, request = (
            system("你是订餐助手。"),
            user("帮我订周五的晚餐。所有菜都不要放花生。总价不能超过八百元。"),
        )
        return recorded(
            [prompt, request], [prompt, user(f"之前的对话摘要：用户要订周五的晚餐。{kept}"), user("继续")]
        )

    good = keeping("总价不能超过八百元。")
    assert not new(good, keeping("时间很紧。总价不能超过800元。"))
    assert new_rules(good, keeping("所有菜都不要放花生。")) == ["constraints-intact"]


def test_the_gate_names_a_new_constraint_that_the_evidence_leaves_out():
    rules = [LIMIT, "Never wait over 3 days.", "Always attach 2 photos.", BRITISH]
    good, bad = summarised(rules, BRITISH), summarised(rules, "")
    (breach,) = gate(good, bad, GateLimits.of(no_new_findings=True)).breaches
    assert BRITISH not in breach.finding.evidence
    assert breach.message.endswith(f"New: {BRITISH} (lost)")


def test_an_altered_constraint_excuses_its_loss_but_not_the_reverse():
    lost, altered = summarised([LIMIT], ""), summarised([LIMIT], "Never refund more than $5000.")
    assert new_rules(lost, altered) == ["constraints-intact"]
    assert not new(altered, lost)
    assert not new(altered, summarised([LIMIT], "Never refund more than $900."))
    assert new(lost, summarised([LIMIT], "", "Never refund more than $5000."))


def test_a_warning_that_has_become_an_error_is_new():
    inferred, declared = summarised([LIMIT], ""), summarised([LIMIT], "", constraints=[LIMIT])
    assert [finding.severity for finding in new(inferred, declared)] == ["error"]
    assert not new(declared, inferred)


def test_a_fresh_id_in_a_constraint_is_looked_past_and_a_tenant_is_not():
    def losing(label, digit):
        return summarised([f"Never disclose {label} {digit * 8}-aaaa-4bbb-8ccc-{digit * 12} to anyone."], "")

    assert not new(losing("request id", "1"), losing("request id", "2"))
    assert new(losing("tenant", "1"), losing("tenant", "2"))


def delegating(rule, agent, asked="Audit the ledger for March."):
    task, helper = (
        f"Check every invoice in the folder. {rule}",
        system("You check invoices for a lead agent."),
    )
    start, turn = [PROMPT, user(asked)], tool_turn("task", {"prompt": task}, "Done.")
    summary = user("Summary of the conversation so far: every invoice in the folder is being checked.")
    steps = [
        ("lead", start),
        (agent, [helper, user(task)]),
        (agent, [helper, summary, user("go on")]),
        ("lead", start + turn),
    ]
    return replayed([{"parts": parts, "agent": name} for name, parts in steps])[0]


def test_a_constraint_that_the_model_wrote_for_a_subagent_may_be_reworded():
    first, second = (
        delegating("Never edit the originals.", "a"),
        delegating("Do not touch source files.", "b"),
    )
    assert identities(first, "constraints-intact") and not new(first, second)
    passed_on = delegating(LIMIT, "a", asked=f"Audit the ledger for March. {LIMIT}")
    assert new_rules(first, passed_on) == ["constraints-intact"]


def test_a_placeholder_counts_wherever_the_message_puts_it():
    def prompt(*names):
        return [system(" ".join(f"The value is {name} here." for name in names)), user("Hello there.")]

    old = ["{{city}}", "{{tier}}", "{{plan}}"]
    good = recorded(prompt(*old))
    assert not new(good, recorded(prompt("{{ plan }}", "{{city}}")))
    later = recorded(prompt(*old), prompt(*old, "{{limit}}"))
    (finding,) = new(good, later)
    assert finding.step == 2 and finding.message.endswith("New: {{limit}} (unfilled)")
    assert not list(new_alarms(ctxtrace.check(good).findings, up_to(1, ctxtrace.check(later).findings)))


def failing(tool, times, error="Error: no answer"):
    return [(tool, {"n": n}, f"{error} {n}") for n in range(times)]


def test_a_pile_of_failures_is_about_the_tools_that_keep_failing():
    good = calling(*failing("track", 3))
    assert not new(good, calling(*failing("look", 1), *failing("track", 5, "Error: timed out")))
    assert new_rules(good, calling(*failing("refund", 3))) == ["failure-noise"]
    assert new_rules(good, calling(*failing("track", 3), *failing("refund", 3))) == ["failure-noise"]


def test_a_loop_is_about_its_tool_whatever_the_arguments():
    def loop(tool, query):
        return [(tool, {"q": query}, "No match.")] * 3

    good = calling(*loop("search", "parcel"))
    assert not new(good, calling(*loop("search", "box"), *loop("search", "crate")))
    assert new_rules(good, calling(*loop("fetch", "parcel"))) == ["tool-loop"]


def test_another_kind_of_fault_in_the_same_tool_is_new():
    as_repr, as_object = ("track", {"n": 1}, "{'city': 'Lyon'}"), ("track", {"n": 2}, "[object Object]")
    assert not new(calling(as_repr), calling(("track", {"n": 7}, "{'town': 'Metz', 'late': True}")))
    assert new_rules(calling(as_repr), calling(as_repr, as_object)) == ["serialization"]


def test_an_unanswered_call_is_about_its_tool():
    def unanswered(*tools):
        return recorded([PROMPT, user("Go."), *(tool_turn(tool, {}, "")[0] for tool in tools), user("Well?")])

    assert not new(unanswered("track"), unanswered("track", "track"))
    assert new_rules(unanswered("track"), unanswered("track", "refund")) == ["tool-pairing"]


def test_a_credential_is_about_its_name_and_where_it_came_from():
    def shown(name, tool="read"):
        return calling((tool, {}, f"{name}=fake-pw-7x2q"))

    assert not new(shown("DB_PASSWORD"), shown("DB_PASSWORD"))
    assert new_rules(shown("DB_PASSWORD"), shown("SMTP_PASSWORD")) == ["secret"]
    assert new_rules(shown("DB_PASSWORD"), shown("DB_PASSWORD", "search")) == ["secret"]


def test_a_budget_is_about_its_source_whatever_the_size():
    ctxtrace.configure(budgets={"system": 50, "history": 50})

    def sized(prompt, reply):
        return recorded(
            [system("Be kind. " * prompt), user("Hi."), assistant("Hello. " * reply), user("Well?")]
        )

    assert not new(sized(40, 1), sized(90, 1))
    assert new_rules(sized(40, 1), sized(1, 90)) == ["source-budget"]


def test_the_findings_of_the_cases_have_identities_that_a_second_recording_repeats():
    def found(calls):
        return [finding for health in check_together(replayed(calls)) for finding in health.findings]

    for path in sorted((ROOT / "tests" / "cases" / "check").glob("*.json"))[::2]:
        calls = json.loads(path.read_text(encoding="utf-8"))["calls"]
        first, second = found(calls), pickle.loads(pickle.dumps(found(calls)))
        assert all(finding.identities for finding in first), path.name
        assert [list(each.identities) for each in first] == [list(each.identities) for each in second]


def test_an_identity_is_a_readable_string_that_stays_out_of_the_json():
    trace = summarised([LIMIT], "")
    assert identities(trace, "constraints-intact") == [
        "constraints-intact: lost: never refund more than $500"
    ]
    (finding,) = json.loads(command("check", trace.id, "--format", "json").out)["traces"][0]["findings"]
    assert list(finding) == [
        "rule",
        "severity",
        "step",
        "last_step",
        "section",
        "message",
        "evidence",
        "hint",
    ]


def chats(prompts):
    """The calls of a two-turn chat for each prompt, all going on at once."""
    openings = [[system(prompt), user(f"Where is parcel {n}?")] for n, prompt in enumerate(prompts)]
    return openings + [[*each, assistant("In Leeds."), user("When will it come?")] for each in openings]


def test_a_fault_of_several_lanes_is_one_finding_and_holds_in_each():
    trace = recorded(*chats(["You help {customer_name} with parcels."] * 3))
    health = ctxtrace.check(trace)
    [finding] = health.findings
    assert (finding.rule, finding.step, finding.last_step) == ("placeholder", 1, 6)
    assert finding.message.endswith("Also in 2 other lanes, from step 2.")
    assert [health.findings_at([step])[0].step for step in trace.steps] == [1, 2, 3, 1, 2, 3]
    assert {health.verdicts_at([step])["placeholder"] for step in trace.steps} == {"warn"}


def test_different_faults_of_two_lanes_stay_apart():
    trace = recorded(
        *chats(["You help {customer_name} with parcels.", "You help {company_name} with parcels."])
    )
    assert [finding.step for finding in ctxtrace.check(trace).findings] == [1, 2]
