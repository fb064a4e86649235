import json

import pytest
from support import assistant, recorded, system, tool_turn, user

import ctxtrace

VALUE = "q7Lm2Xv9Tb4Rk8Wd3Zp6Hn5C"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0."


def findings(*contexts):
    return [found for found in ctxtrace.check(recorded(*contexts)).findings if found.rule == "secret"]


def read(text, path="app.env"):
    return [user("Look."), *tool_turn("read_file", {"path": path}, text)]


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        (f"DB_PASSWORD={VALUE}", "DB_PASSWORD=[masked:password]"),
        (json.dumps({"api_key": VALUE}), "api_key=[masked:secret]"),
        (f"数据库密码：{VALUE}", "密码=[masked:password]"),
        (f"mysql://app:{VALUE}@db.test/x", "mysql://…:[masked:url-password]"),
        (f"the door code is tulip, then sk-ant-{VALUE} tulip", "[masked:anthropic-key]"),
    ],
)
def test_the_evidence_is_the_name_and_the_kind_alone(text, evidence):
    [found] = findings(read(text))
    assert (found.severity, found.evidence) == ("warning", evidence)
    assert found.message == "The model was shown a credential in the read_file result for app.env."


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD=${DB_PASSWORD}",
        "API_KEY=your-api-key-here",
        f"Set the header, e.g. Bearer {VALUE}",
        f"https://cdn.test/a.png?token={JWT}{VALUE}",
    ],
)
def test_what_is_no_leak(text):
    assert findings(read(text)) == []


@pytest.mark.parametrize("value", ["super-duper-s3cret", JWT + "SflKxwRJSMeKKF2QT4fwpMeJf36POk6yJV_adQssw5c"])
def test_a_value_from_a_manual_is_masked_but_not_reported(value):
    trace = recorded(read(f"SESSION_SECRET={value}"))
    assert trace.steps[0].sections[-1].text == "SESSION_SECRET=[masked:sample]"
    assert ctxtrace.check(trace).verdicts["secret"] == "pass"


def test_only_a_known_shape_counts_in_an_example_file():
    assert findings(read(f"DB_PASSWORD={VALUE}", ".env.example")) == []
    assert findings(read(f"KEY=sk-ant-{VALUE}", ".env.example"))


def test_the_users_patterns_and_the_requests_own_credentials_are_not_findings():
    ctxtrace.configure(redact=[r"CUST-\d+"])
    server = {"type": "mcp", "server_label": "crm", "headers": {"Authorization": f"Bearer {VALUE}"}}
    try:
        assert (
            findings({"model": "gpt-4o", "input": "Find CUST-7", "tools": [server], "api_key": VALUE}) == []
        )
    finally:
        ctxtrace.configure(redact=None)


def test_a_leak_is_one_finding_however_it_is_repeated():
    leak = read(f"DB_PASSWORD={VALUE}\nAPI_TOKEN={VALUE}")
    [found] = findings(leak[:1], leak, [*leak, assistant(f"It has DB_PASSWORD={VALUE}"), user("Thanks")])
    assert (found.step, found.last_step) == (2, 3) and "2 credentials" in found.message


def test_a_key_in_the_prompt():
    [found] = findings([system(f"Call the API with sk-proj-{VALUE}."), user("Hi")])
    assert "system prompt" in found.message
