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
        f"https://cdn.test/a.png?X-Amz-Credential={VALUE}",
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


@pytest.mark.parametrize(
    ("text", "path", "severity"),
    [
        ("DB_PASSWORD=Maple.Harbor1987", ".env", "warning"),
        (f"DB_PASSWORD={VALUE}", "tests/e2e/.env", "warning"),
        (f"key = 'sk-ant-{VALUE}'", "contest/latest.py", "warning"),
        (f"TEST_KEY=sk-ant-{VALUE}", ".env", "warning"),
        (f"LATEST_API_KEY={VALUE}", ".env", "warning"),
        (f"a_test.go:3:ok\nmain.go:9:dbPassword := '{VALUE}'", ".", "warning"),
        ("DB_PASSWORD=hunter22", ".env", "info"),
        ("数据库密码：admin888", "说明.md", "info"),
        ("postgres://app:devpass1@db/x", "compose.yml", "info"),
        ("JWT_SECRET=ci-2-never-use-in-production", ".env", "info"),
        (f"STRIPE=sk_test_{VALUE}", ".env", "info"),
        (f"=== RUN Hide\n    hide_test.go:30: password = '{VALUE}'", ".", "info"),
        (f"TEST_API_KEY={VALUE}", ".env", "info"),
        (f"SUPABASE_ANON_KEY={JWT}{VALUE}", ".env", "info"),
        (json.dumps({"encryptedPrivateKey": VALUE}), "vault.json", "info"),
        (f"key = 'sk-ant-{VALUE}'", "src/redact_test.go", "info"),
        (f"password = '{VALUE}'", "C:\\app\\tests\\helpers.py", "info"),
        (f"key = 'sk-ant-{VALUE}'", "test/certs/server.pem", "info"),
        (f"src/login.spec.ts:9:  password: '{VALUE}',", ".", "info"),
    ],
)
def test_only_what_may_well_be_real_is_a_warning(text, path, severity):
    assert [found.severity for found in findings(read(text, path))] == [severity]


@pytest.mark.parametrize(
    ("command", "severities"),
    [("cat .env", ["warning"]), ("head -40 tests/kit.py", ["info"]), ("cat .env.example", []), ("pytest tests/a.py", ["warning"])],
)  # fmt: skip
def test_a_command_may_name_the_file(command, severities):
    shown = [user("Look."), *tool_turn("bash", {"command": command}, f"DB_PASSWORD={VALUE}")]
    assert [found.severity for found in findings(shown)] == severities


def test_what_the_model_wrote_is_info_and_its_name_gains_no_letter():
    content = f"A=1\nJWT_SECRET={VALUE}\n\tapi_key = '{VALUE}'"
    [found] = findings(
        [user("Set it up."), *tool_turn("write", {"path": ".env", "content": content}, content)]
    )
    assert (found.severity, found.evidence) == ("info", "JWT_SECRET=[masked:secret], api_key=[masked:secret]")


def test_a_fixture_does_not_hide_a_later_leak_under_the_same_name():
    fixture = read(f"API_KEY='{VALUE}'", "test_login.py")
    leak = [*fixture, *tool_turn("bash", {"command": "env"}, f"API_KEY={VALUE}")]
    assert {(found.severity, found.step) for found in findings(fixture, leak)} == {
        ("info", 1),
        ("warning", 2),
    }


def test_the_masks_of_an_older_trace():
    assert findings(read("--- PASS: [masked:password] (0.00s)\n  --pass: [masked:password];")) == []
    assert [found.severity for found in findings(read("DB_PASSWORD=[masked:password]"))] == ["warning"]


@pytest.mark.parametrize("name", ["OriginTrialToken", "csrf_token", "X-XSRF-TOKEN", "authenticity_token"])
def test_a_token_that_a_page_gives_every_visitor_is_no_warning(name):
    assert "warning" not in [found.severity for found in findings(read(json.dumps({name: VALUE})))]


@pytest.mark.parametrize(("name", "warns"), [("folder_token", False), ("access_token", True)])
def test_a_token_that_only_names_a_thing_is_no_warning(name, warns):
    turn = tool_turn("drive", {}, json.dumps({name: VALUE}))
    assert ("warning" in [found.severity for found in findings([user("List it."), *turn])]) is warns


@pytest.mark.parametrize(("host", "severity"), [("localhost:8080", "info"), ("shop.test", "warning")])
def test_a_token_from_a_development_server_is_info(host, severity):
    turn = tool_turn(
        "sh", {"command": f"curl http://{host}/login"}, json.dumps({"access_token": JWT + VALUE})
    )
    assert [found.severity for found in findings([user("Log in."), *turn])] == [severity]


def test_a_file_that_is_named_after_tokens_holds_none():
    assert (
        findings(read("./build/deps/lib_token_2-9f3ac718a3f0127b.d:1:/Users/Ann/Shop-2/build/deps/lib7"))
        == []
    )


@pytest.mark.parametrize(
    ("lead", "severity"),
    [
        ("const shopAnonKey = '", "info"),
        ("const key = env.SHOP_ANON_KEY || '", "info"),
        ("===== FAILURES =====\nheaders = {'Authorization': 'Bearer ", "info"),
        ("const shopServiceKey = '", "warning"),
        ("const key = env.SHOP_KEY || '", "warning"),
    ],
)
def test_a_jwt_that_is_public_or_a_tests_is_info(lead, severity):
    assert [found.severity for found in findings(read(f"{lead}{JWT}{VALUE}'"))] == [severity]


@pytest.mark.parametrize(
    ("name", "severity"),
    [
        *((name, "warning") for name in ("SHOP_API_KEY", "SHOP_SECRET_KEY", "BOT_TOKEN", "smtp_password")),
        *((name, "info") for name in ("JWT_SECRET", "FIELD_ENCRYPTION_KEY", "admin_token", "password")),
    ],
)
def test_in_a_file_only_a_credential_for_a_service_is_a_warning(name, severity):
    text = f'{name}="{VALUE}"'
    assert [found.severity for found in findings(read(text))] == [severity]
    report = tool_turn("Agent", {"subagent_type": "explore"}, text)
    assert [found.severity for found in findings([user("Look."), *report])] == [severity]
    for context in ([user(text)], [user("Look."), *tool_turn("get_customer", {}, text)]):
        assert [found.severity for found in findings(context)] == ["warning"]


def test_a_summary_does_not_make_a_leak_of_what_the_model_made_up():
    summary = user(f"Summary of the conversation so far:\nNext, add a test with the token {JWT}{VALUE}.")
    turns = [system("You write tests."), user("Test the login."), assistant("I will."), user("Go on.")]
    assert [found.severity for found in findings(turns, [turns[0], summary, turns[-1]])] == ["info"]


@pytest.mark.parametrize(("value", "severity"), [(VALUE, "info"), (f"sk-ant-{VALUE}", "warning")])
def test_a_test_is_known_by_its_assertions_in_any_output(value, severity):
    code = f'reply = client.post("/login", json={{"password": "{value}"}})\nassert reply.status == 200'
    assert [found.severity for found in findings(read(code, "notes.txt"))] == [severity]


@pytest.mark.parametrize(
    "text", ["| Password | `required,min=8,max=128` |", "[NpmToken] 12/5c9a50cb08/1/all.jsonl"]
)
def test_limits_and_paths_beside_a_credentials_name_are_no_warning(text):
    assert "warning" not in [found.severity for found in findings(read(text))]


@pytest.mark.parametrize(("flags", "severity"), [("-s", "info"), ("-b jar.txt", "warning")])
def test_keys_in_a_page_that_anyone_can_fetch_are_info(flags, severity):
    page = f'<html><script>settings = {{"PUSH_TOKEN": "{VALUE}"}}</script></html>'
    turn = tool_turn("sh", {"command": f"curl {flags} https://news.test/"}, page)
    assert [found.severity for found in findings([user("Read it."), *turn])] == [severity]


GOOGLE = "AIza" + VALUE + "Qs8Jd2Fy6Bw"


@pytest.mark.parametrize(
    ("tool", "arguments", "text", "severity"),
    [
        ("read_file", {"path": ".env"}, f"VITE_FIREBASE_API_KEY={GOOGLE}", "info"),
        ("read_file", {"path": "a.js"}, f'apiKey: "{GOOGLE}",\nauthDomain: "shop.test"', "info"),
        ("read_file", {"path": ".env"}, f"FIREBASE_APP=shop\nGEMINI_API_KEY={GOOGLE}", "warning"),
        ("read_file", {"path": ".env"}, f"URL=postgres://app:{VALUE}@localhost:5432/shop", "info"),
        ("read_file", {"path": ".env"}, f"DB_HOST=localhost\nDB_PASSWORD={VALUE}", "info"),
        ("read_file", {"path": ".env"}, f"DB_HOST=db.shop.test\nDB_PASSWORD={VALUE}", "warning"),
        ("get_board", {}, f'<board token="{VALUE}"/>', "info"),
        ("get_settings", {}, f'{{"botToken": "{VALUE}"}}', "warning"),
        ("web_fetch", {"url": "https://shop.test/readme"}, f"SHOP_API_KEY={VALUE}", "info"),
        ("add_event", {}, f"https://calendar.test/event?id=7&key={VALUE}&at=9", "info"),
        ("draw", {}, f"https://cdn.test/a.png?AccessKeyId=LTAI{VALUE[:20]}&Signature=x", None),
        ("get_review", {}, f"https://editor.test/open?data={JWT}{VALUE}", None),
    ],
)
def test_what_is_public_local_or_an_id_is_no_warning(tool, arguments, text, severity):
    found = findings([user("Look."), *tool_turn(tool, arguments, text)])
    assert [each.severity for each in found] == [severity] * bool(severity)


HEX_KEY = "9f2c11ab04d7e8356b1a0c9d4e7f2a68"


@pytest.mark.parametrize(
    ("messages", "severity"),
    [
        ([system(f"Call https://maps.test/geo?key={HEX_KEY} for places."), user("Where?")], "warning"),
        ([user("List."), *tool_turn("list", {}, json.dumps({"key": HEX_KEY}))], "info"),
        ([user("Log in."), *tool_turn("shop_login", {}, json.dumps({"access_token": VALUE}))], "info"),
        ([user("Go."), *tool_turn("run", {"cmd": f"curl -vH 'X-Api-Key: {VALUE}'"}, f"> X-Api-Key: {VALUE}")], "info"),
        ([user("A line of the log.\n" * 80 + f"https://a.test/load?key={HEX_KEY}")], "info"),
        ([user("A line of the log.\n" * 80 + f"password: {VALUE}")], "warning"),
    ],
    ids=["a prompt's key", "a record's key", "a login", "an echo", "a pasted link", "a pasted password"],
)  # fmt: skip
def test_a_value_of_no_known_shape_is_judged_by_where_it_came_from(messages, severity):
    assert {found.severity for found in findings(messages)} == {severity}


def test_a_key_of_one_shape_is_one_finding_under_any_name():
    key = f"sk-ant-{VALUE}"
    pasted = [user(f"Use {key} from now on.")]
    saved = [*pasted, *tool_turn("read_file", {"path": "app.env"}, f"LLM_KEY={key}")]
    [found] = findings(pasted, saved)
    assert (found.step, len(found.identities)) == (1, 2)
    assert found.message.endswith("That kind of key comes again in the read_file result for app.env.")


def test_passwords_under_other_names_are_findings_of_their_own():
    first = read(f"DB_PASSWORD={VALUE}")
    assert len(findings(first, [*first, *read(f"SMTP_PASSWORD={VALUE}", "mail.env")])) == 2


@pytest.mark.parametrize(("other", "is_warned"), [("", False), ("Use the service role for this:", True)])
def test_a_key_that_is_called_public_in_words_is_info(other, is_warned):
    key = JWT + VALUE
    found = findings(read(f'Supabase anon key: {key}\n{other}\ncurl -H "apikey: {key}"', "SKILL.md"))
    assert found and any(each.severity == "warning" for each in found) == is_warned


def test_the_start_of_a_key_that_a_shell_quotes_back_is_info():
    command = {"command": f'curl -H "apikey: {JWT}{VALUE}"'}
    turn = tool_turn("exec", command, f'At line:1 char:6\n+ curl -H "apikey: {VALUE} ...')
    assert {each.severity for each in findings([user("Look."), *turn])} == {"info"}
