import json

import pytest
from requests_in import APIS, REFUSED, TAKEN, chat, findings, graded
from support import command, replayed

import ctxtrace
from ctxtrace.checks import check_together
from ctxtrace.providers.failures import is_refusal

RULE = "call-refused"
ASKED = [chat.say("user", "Is the pass open?")]
LATE = [
    *ASKED,
    chat.say("assistant", TAKEN),
    chat.say("system", "记忆：喜欢环线"),
    chat.say("user", "A route?"),
]


def refusal(message, **more):
    return {"error": REFUSED["error"] | {"message": message, **more}}


@pytest.mark.parametrize(
    "error", [refusal("messages.2: bad role"), refusal("bad role", param="messages.[2].role")]
)
def test_it_quotes_the_provider_and_names_the_message_and_what_was_added(error):
    (finding,) = findings(RULE, (chat.request(ASKED), TAKEN), (chat.request(LATE), error))
    quoted, named, since, *added, order = finding.evidence.splitlines()
    assert "bad role" in quoted and named.startswith("messages[2]") and "喜欢环线" in named
    assert since.startswith("Since step 1") and len(added) == 3 and "a system message after" in order


def test_repeats_are_one_finding_and_an_index_out_of_range_is_passed_over():
    tries = [(chat.request(LATE), refusal(f"messages.9{n}: no (request req_{n}a)")) for n in range(3)]
    assert [(each.step, each.last_step) for each in findings(RULE, *tries)] == [(1, 3)]


def test_a_request_that_is_later_taken_unchanged_is_not_reported():
    request = chat.request(LATE)
    assert graded(RULE, (request, REFUSED), (request, TAKEN)) == []
    assert graded(RULE, (request | {"seed": 1}, REFUSED), (request, TAKEN)) == [("warning", 1)]


def test_a_gateways_quote_of_its_host_is_read():
    def relayed(raw):
        body = {"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}}}
        return findings(RULE, (chat.request(LATE), body))

    assert "roles must alternate" in relayed("roles must alternate")[0].evidence
    assert relayed("prompt is too long") == []


@pytest.mark.parametrize(
    ("flags", "rules"),
    [
        ([], ["message-shape"]),
        (["--select", RULE], [RULE]),
        (["--ignore", "message-shape"], [RULE]),
        (["--select", f"{RULE},message-shape"], ["message-shape"]),
    ],
)
def test_it_speaks_only_if_no_rule_that_ran_gave_an_error(flags, rules):
    request = chat.request([*ASKED, chat.say("assistant", ""), *LATE[-1:]])
    path = ctxtrace.dump_context("run", request, response=REFUSED).path
    (trace,) = json.loads(command("check", path, "--format", "json", *flags).out)["traces"]
    assert [finding["rule"] for finding in trace["findings"]] == rules


@pytest.mark.parametrize(
    ("response", "verdict"),
    [
        (ValueError("Error code: 400 - Marigold is out of order"), "warn"),
        ({"error": {"code": 400, "message": "Marigold is out of order"}}, "warn"),
        ({"error": {"code": 400, "message": "API key not valid, Marigold"}}, "skip"),
        ({"error": {"message": "Marigold is out of order"}}, "unknown"),
    ],
)
def test_without_stored_text(response, verdict, monkeypatch):
    monkeypatch.setenv("CTXTRACE_CONTENT", "false")
    (trace,) = replayed([{"parts": chat.request(LATE), "response": response}])
    assert check_together([trace], rules=[RULE])[0].verdicts[RULE] == verdict
    assert "Marigold" not in trace.steps[0].answer.error


@pytest.mark.parametrize(
    "outcome",
    [
        {"status_code": 422, "response": {"detail": "no"}},
        {"response": REFUSED},
        {"error": "Error code: 400 - no"},
    ],
)
def test_a_refusal_in_a_log(outcome, tmp_path):
    log = tmp_path / "requests.jsonl"
    log.write_text(json.dumps({"request": chat.request(LATE), **outcome}))
    assert check_together([ctxtrace.load(log)], rules=[RULE])[0].verdicts[RULE] == "warn"


def test_two_different_refusals_have_different_identities():
    one, other = (findings(RULE, (chat.request(LATE), refusal(said)))[0] for said in ("bad role", "no tools"))
    assert one.identities != other.identities


def test_an_error_from_a_teams_own_rule_does_not_hide_a_refusal():
    ctxtrace.configure(rules={"no-routes": {"forbid": "route", "severity": "error"}})
    trace = ctxtrace.load(ctxtrace.dump_context("run", chat.request(LATE), response=REFUSED).path)
    assert {"no-routes", RULE} <= {finding.rule for finding in ctxtrace.check(trace).findings}


@pytest.mark.parametrize(
    ("body", "is_refusal"),
    [
        ({"detail": "Bad Request"}, True),
        ({"detail": [{"loc": ["body", "messages", 2], "msg": "Field required"}]}, True),
        ({"status_code": 422, "body": "no"}, True),
        ({"error": {"code": "1214", "message": "messages 参数非法。"}}, True),
        ({"code": 20015, "message": '"messages" in request are illegal.', "data": None}, True),
        ({"detail": "Service Unavailable"}, False),
        ({"status_code": 503, "body": "bad request upstream"}, False),
        ({"detail": "The user made a bad request."}, False),
        (refusal("输入长度超过模型的最大上下文长度"), False),
    ],
)
def test_a_dumped_body_with_no_status_beside_it(body, is_refusal):
    assert bool(findings(RULE, (chat.request(LATE), body))) == is_refusal


@pytest.mark.parametrize("name", ["chat", "responses", "anthropic", "bedrock", "gemini"])
def test_it_points_at_an_order_of_roles_that_some_hosts_refuse(name):
    api = APIS[name]

    def evidence(*roles, taken=()):
        def request(roles):
            return api.request([api.say(role, f"Message {n}.") for n, role in enumerate(roles)])

        earlier = [(request(taken), TAKEN)] if taken else []
        return findings(RULE, *earlier, (request(roles), REFUSED))[0].evidence

    assert "a system message after" in evidence("user", "system", "user")
    assert "two user messages in a row" in evidence("user", "user")
    assert "opens with the assistant" in evidence("assistant", "user")
    assert "Some hosts" not in evidence("user", "assistant", "user")
    assert "Some hosts" not in evidence("user", "user", "assistant", "user", taken=["user", "user"])


def test_a_model_that_the_account_may_not_use_is_not_the_contexts_fault():
    assert not is_refusal("The 'large-2' model is not supported when using this plan.", 400, None)
    assert is_refusal("The request is not supported when it ends so.", 400, None)


@pytest.mark.parametrize(("later", "severity"), [(LATE, "info"), ([chat.say("user", "Open?")], "warning")])
def test_a_request_that_is_taken_with_more_after_it_was_not_at_fault(later, severity):
    calls = (chat.request(ASKED), refusal("Provider returned error")), (chat.request(later), TAKEN)
    assert [finding.severity for finding in findings(RULE, *calls)] == [severity]
