"""Masking. Every key is made up, and built from parts so that no scanner takes it for a real one."""

import json
import re

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored import requests_in, run_in
from support import tool_turn, user

from ctxtrace import configure, dump_context, load, tag
from ctxtrace.pieces.privacy.masking import MARKER, masked

NOISE = "Zq7Lm2Vw9Rt4Bn6Kc1Hd8Fs3Gj5Pa0Ye" * 3
KEY = "sk-" + "proj-" + NOISE
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
# The kind, what stands before, the secret, what stands after.
SECRETS = [
    ("openai-key", "", KEY, ""),
    ("openai-key", "job_", KEY, ""),
    ("openai-key", "\x1b[32m", KEY, "\x1b[0m"),
    ("openai-key", "Bearer%20", KEY, ""),
    ("openai-key", "OPENAI_API_KEY=", KEY, ""),
    ("anthropic-key", "", "sk-" + "ant-api03-" + NOISE + "-_AA", ""),
    ("api-key", "", "sk-" + "0f3a" * 8, ""),
    ("api-key", "", "sk-" + "or-v1-" + "0f3a" * 16, ""),
    ("api-key", "", "gsk" + "_" + NOISE[:52], ""),
    ("stripe-key", "", "sk_" + "live_" + NOISE[:24], ""),
    ("aws-key", "", "AK" + "IA" + NOISE[:16].upper(), ""),
    ("alibaba-key", "", "LT" + "AI" + NOISE[:20], ""),
    ("google-key", "https://a.test/?key=", "AI" + "za" + NOISE[:35], "&alt=sse"),
    ("github-token", "", "gh" + "p_" + NOISE[:36], ""),
    ("github-token", "", "github_" + "pat_" + NOISE[:22] + "_" + NOISE[:59], ""),
    ("slack-token", "", "xo" + "xb-1234567890-" + NOISE[:24], ""),
    ("telegram-token", "https://a.test/bot7712345678:", "A" + "A" + NOISE[:33], "/getMe"),
    ("huggingface-token", "", "hf" + "_" + NOISE[:34], ""),
    ("jwt", "", "ey" + f"J{NOISE[:20]}.ey" + f"J{NOISE[:30]}.{NOISE[:43]}", ""),
    ("private-key", f"{BEGIN}\n", f"{NOISE[:64]}\n{NOISE[1:60]}/+/ab\nAb3==", f"\n{END}"),
    ("private-key", f"1→{BEGIN}\r\n   2→", f"{NOISE[:64]}\r\n   3→{NOISE[:64]}", "\r\n(cut short)"),
    ("url-password", "postgres://app:", "p@ss-7x2q", "@db.test:5432/orders"),
    ("weak-url-password", "redis://:", "sesamesesame", "@db.test"),
    ("token", "curl -H 'Authorization: Bearer ", NOISE[:30], "'"),
    ("token", "Authorization: Basic ", NOISE[:22] + "==", ""),
    ("token", '{"access_token": "', NOISE[:30], '", "n": 1}'),
    ("secret", "aws_secret_access_key = ", NOISE[:20] + "/+" + NOISE[:18], ""),
    ("secret", "AccountKey=", NOISE[:86] + "==", ";Suffix=a"),
    ("password", "A=1\nDB_PASSWORD=", "fake-pw-7x2q", "\nB=2"),
    ("weak-password", "export DB_PASSWORD=", "correcthorse", ""),
    ("weak-password", "DB_PASSWORD=", "p@ss&w0rd!", ""),
    ("weak-password", "PGPASSWORD=", "hunter22", " psql"),
    ("password", "connect(password='", "Tr0ub4dor", "')"),
    ("password", "password: ", "Tr0ub4dor", ""),
    ("password", "cache_key=abcdef?password=", "Tr0ub4dor", "&next=1"),
    ("password", "数据库密码：", "Tr0ub4dor", "，请保密"),
    ("weak-password", "我的密码是", "83920174", ""),
]
SPELLINGS = {
    "plain": str,
    "json": lambda text: json.dumps({"out": text}, ensure_ascii=False),
    "ascii json with slashes escaped": lambda text: json.dumps([text]).replace("/", "\\/"),
    "json twice": lambda text: json.dumps(json.dumps(text)),
}
INNOCENT = [
    "sk-...", "sk-" + "x" * 40, "sk-proj-your-api-key-goes-right-here", "task-" + NOISE, "sk-learn-tutorial-for-beginners-in-2026",
    "AKIA" + "IOSFODNN7EXAMPLE", "hf_hub_download_with_a_long_name", "Bearer YOUR_ACCESS_TOKEN_2", "Bearer authentication-scheme",
    "DB_PASSWORD=${DB_PASSWORD}", "DB_PASSWORD=$SECRET", "DB_PASSWORD=<password>", "DB_PASSWORD=changeme", "DB_PASSWORD=********",
    "DB_PASSWORD={{ vault_pw1 }}", "DB_PASSWORD=\nPORT=5432abc", "API_KEY=your-api-key-123", "PWD=/home/user1", "bypass=route66",
    "password = os.environ['PW1']", "password=self.password2", "password = get_pw2()", "password=new_password2", "password: Optional[str]",
    "api_key: _AzureApiKeyT | None", 'password: "must hold 8 characters"', '{"password": 12345678}', "password = f'{first}1{second}'",
    "postgres://user:password@localhost", "postgres://u:${PW}@db", "https://a.test:8080/@me", "https://a.test:8080?to=me@b.test",
    f"next_page_token={NOISE[:30]}", f"cache_key={NOISE[:30]}", "max_tokens=1234567890123", "commit " + "0f3a" * 10, "密码是必填项",
    f'if pem.startswith("{BEGIN}") and pem.endswith("{END}"):', "ey" + "J" + NOISE, "[masked:password]",
]  # fmt: skip


def on_disk(folder):
    return "".join(path.name + path.read_text("utf-8") for path in folder.glob("*.jsonl"))


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_only_the_secret_goes_and_json_stays_json(spell):
    for kind, before, secret, after in SECRETS:
        for left, right in (("", ""), ("see\n", "\nthen"), ("请用", "调用")):
            given, wanted = (
                left + before + middle + after + right for middle in (secret, f"[masked:{kind}]")
            )
            assert masked(spell(given)) == spell(wanted)
            assert masked(spell(wanted)) == spell(wanted)


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_text_code_and_placeholders_are_left_alone(spell):
    assert [text for text in map(spell, INNOCENT) if masked(text) != text] == []


def test_a_signature_is_not_searched():
    assert masked(signature := f"{NOISE * 9}-{KEY}") == signature


@given(
    st.lists(
        st.sampled_from([KEY, BEGIN, END, NOISE, "password", "a1b2c3", "://u:", "@h", *"=:\"'\\\n\f ,密"])
    )
)
def test_json_in_a_string_stays_valid(parts):
    text = "".join(parts)
    spelt = json.dumps({"password": text, "n": [text, "DB_PASSWORD=", 12345678, *parts]}, separators=",:")
    assert len(json.loads(masked(spelt, [re.compile(r"\w+@h")]))["n"]) == 3 + len(parts)


def test_text_built_to_make_patterns_backtrack_gets_through():
    for unit in ("sk-", "eyJ-", "\\", "password=", "token='", "://a:", BEGIN, "key ", "Bearer ", "xai-"):
        text = "a" * 16 + " @ key=. " + unit * (100_000 // len(unit))
        assert masked(text).startswith("a" * 16)


def test_no_road_to_the_disk_misses_the_mask(traces):
    def provider(request):
        if b"fail" in request.content:
            raise httpx2.ConnectError(f"refused {KEY}")
        return httpx2.Response(200, json={"choices": [{"message": {"content": KEY}}]})

    client = httpx2.Client(transport=httpx2.MockTransport(provider), base_url="http://127.0.0.1")
    labels = {
        "goal": KEY,
        "constraints": [KEY],
        "task": KEY,
        "agent": KEY,
        "model": KEY,
        "meta": {KEY: [KEY]},
    }
    with dump_context(f"job-{KEY}", **labels) as run:
        tag(KEY, "memory", name=KEY)
        client.post("/v1/chat/completions", json={"model": "m", "user": KEY, "messages": [user(KEY)]})
        with pytest.raises(httpx2.ConnectError):
            client.post(f"/v1/models/{KEY}:generateContent", json={"contents": "fail"})
        dump_context(parts={KEY: KEY, KEY + "2": 1}, dropped={KEY: [KEY]}, response=ValueError(KEY), **labels)
        dump_context(parts=tool_turn("login", {"key": KEY}, KEY), response={"error": {"message": KEY}})
        dump_context(
            parts=[{"format": "raw", "data": KEY}],
            response=OSError("401 for url 'https://a.test/v1?sig=private'"),
        )
    assert re.findall(f"{NOISE[:8]}|private", on_disk(traces)) == []
    trace = load(run.path)
    assert (len(trace.steps), trace.run.problems) == (5, [])
    assert MARKER.fullmatch(trace.steps[0].sections[0].text)["kind"] == "openai-key"
    assert requests_in(run.path)[2] == {
        "[masked:openai-key]": "[masked:openai-key]",
        "[masked:openai-key]1": 1,
    }


def test_ids_that_differ_only_in_a_secret_stay_two_traces():
    assert len({run_in(dump_context(KEY + end, "a").path).id for end in "ab"}) == 2


SERVER = {
    "type": "mcp",
    "server_label": "shop",
    "authorization": "opensesame",
    "headers": {"X-Own": "opensesame"},
}


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "m", "tools": [SERVER]},
        {"model": "m", "mcp_servers": [{"type": "url", "name": "shop", "authorization_token": "opensesame"}]},
        {"tools": [{"mcpServers": [{"streamableHttpTransport": {"headers": {"X-Own": "opensesame"}}}]}]},
        {"model": "m", "config": {"http_options": {"headers": {"X-Own": "opensesame"}}}},
        {"model": "m", "extra_headers": {"X-Own": "opensesame"}},
        {"model": "m", "extra_query": {"sig": "opensesame"}},
        {"model": "m", "api_key": "opensesame"},
        {"api_key": "opensesame", "extra_headers": {"X-Own": "opensesame"}},
    ],
)
def test_credential_fields_go_whatever_their_value(fields):
    request = fields | {"messages": [user("a")]}
    wanted = json.loads(json.dumps(request).replace("opensesame", "[masked:credential-field]"))
    assert requests_in(dump_context("t", request).path) == [wanted] == [masked(request)]


def test_the_same_names_mean_nothing_in_a_schema_or_a_table():
    schema = {"properties": {name: {"type": "string"} for name in ("headers", "api_key", "extra_headers")}}
    call = {"type": "tool_use", "name": "table", "input": {"headers": ["Name"], "authorization": "manager"}}
    contexts = [
        {"model": "m", "extra_body": {"guided_json": schema}, "tools": [{"input_schema": schema}], "messages": [user([call])]},
        {"headers": ["Name", "Age"], "authorization": "You may refund up to $500."},
    ]  # fmt: skip
    assert [requests_in(dump_context(parts=context).path)[0] for context in contexts] == contexts


def test_redact_adds_patterns_and_no_setting_moves_the_fingerprint(monkeypatch, traces):
    context = [user(f"张伟 {KEY}"), *tool_turn("find", {"name": "张伟"}, {"phone": 13800138000, "age": 30})]
    plain = dump_context("plain", context)
    plain.path.unlink()
    monkeypatch.setenv("CTXTRACE_REDACT", "张伟\n\n1\\d{10}")
    redacted = dump_context("redacted", context)
    request, call, result = requests_in(redacted.path)[0]
    assert request == user("[masked:redact] [masked:openai-key]")
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {"name": "[masked:redact]"}
    assert result["content"] == {"phone": "[masked:redact]", "age": 30}
    assert masked("找张伟") == "找[masked:redact]"
    configure(content=False)
    assert plain.fingerprint == redacted.fingerprint == dump_context("bare", context).fingerprint


def test_real_exchanges_are_left_alone_but_for_mcp_headers_and_password_arguments(corpus):
    lines = [line for file in corpus.glob("exchanges/*.jsonl") for line in file.read_bytes().splitlines()]
    text = json.dumps([masked(json.loads(line)) for line in lines])
    others = re.sub(r'"pass(?:word|phrase)[\\": ]+\[masked:[a-z-]*password\]', "", text)
    assert len(MARKER.findall(others)) < len(lines) / 100


@pytest.mark.parametrize(
    "form",
    [
        "DB_PASSWORD_PROD={}",
        "OPENAI_API_KEY_2={}",
        "password: str = '{}'",
        "**Password:** {}",
        "**Password**: {}",
        "<password>{}</password>",
        "mysql --password {}",
        "- name: DB_PASSWORD\n  value: {}",
        "http://localhost/mcp?key={}",
    ],
)
def test_other_ways_to_give_a_credential_its_value(form):
    secret = "Xk9mQ2vL7" + "pRt4zWb8nHs3cJd6"
    assert re.sub(r"\[masked:\w+\]", "{}", masked(form.format(secret))) == form
