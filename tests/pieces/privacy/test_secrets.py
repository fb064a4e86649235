"""Credentials under telling names. Every value is random or made up."""

import base64
import json
import random
import re
import string
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxtrace.pieces.privacy.masking import MARKER, masked
from ctxtrace.pieces.privacy.secrets.grades import graded

ALNUM = string.ascii_letters + string.digits
URLSAFE = ALNUM + "-_"
HEX = "0123456789abcdef"
NOISE = "Zq7Lm2Vw9Rt4Bn6Kc1Hd8Fs3Gj5Pa0Ye"
WORDS = ["Summer", "Rain", "Tiger", "Maple", "Orbit", "Velvet", "Harbor", "Quartz", "Dragon", "Coffee"]


def draw(rng, alphabet, length):
    return "".join(rng.choices(alphabet, k=length))


def b64(rng, size):
    return base64.b64encode(rng.randbytes(size)).decode()


TOKENS = {
    "hex": lambda r: draw(r, HEX, r.choice([32, 40, 64])),
    "letters and digits": lambda r: draw(r, ALNUM, r.choice([20, 24, 32, 48])),
    "lower case and digits": lambda r: draw(r, string.ascii_lowercase + string.digits, 32),
    "base64": lambda r: b64(r, r.choice([24, 30, 32, 64])),
    "base64 from a slash or plus": lambda r: r.choice("/+") + b64(r, 30)[1:],
    "long base64": lambda r: b64(r, 600),
    "url-safe": lambda r: draw(r, URLSAFE, 43),
    "uuid": lambda r: str(uuid.UUID(int=r.getrandbits(128))),
    "vault": lambda r: "hvs." + draw(r, ALNUM, 24),
    "id.secret": lambda r: f"{draw(r, HEX, 32)}.{draw(r, ALNUM, 16)}",
    "discord": lambda r: f"MT{draw(r, ALNUM, 24)}.G{draw(r, URLSAFE, 5)}.{draw(r, URLSAFE, 38)}",
    "mapbox": lambda r: f"sk.eyJ{draw(r, ALNUM, 60)}.{draw(r, URLSAFE, 22)}",
    "airtable": lambda r: f"pat{draw(r, ALNUM, 14)}.{draw(r, HEX, 64)}",
    "doppler": lambda r: f"dp.st.prd.{draw(r, ALNUM, 43)}",
    "telegram": lambda r: f"{draw(r, string.digits, 10)}:AA{draw(r, URLSAFE, 33)}",
}
PASSWORDS = {
    "base64": lambda r: b64(r, r.choice([12, 18, 24])),
    "letters and digits": lambda r: draw(r, ALNUM, r.randint(12, 24)),
    "symbols": lambda r: draw(r, ALNUM + "!@#$%^&*/?_+-", r.randint(14, 24)),
    "words and a year": lambda r: r.choice([".", "-", "_", "", "@"]).join(r.sample(WORDS, 2)) + str(r.randint(1970, 2030)),
}  # fmt: skip
TOKEN_NAMES = """NEXTAUTH_SECRET PAGERDUTY_TOKEN CURSOR_API_KEY SYNC_API_KEY PAGE_ACCESS_TOKEN NEXT_AUTH_SECRET
    VAULT_TOKEN AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE API_KEY_OPENAI MAILGUN_KEY GITHUB_PAT REPUBLIC_API_KEY
    client_secret apiKey accessToken refresh_token x-api-key nextcloudToken APIKEY""".split()  # noqa: SIM905
PASSWORD_NAMES = """RSYNC_PASSWORD ASYNC_DB_PASSWORD NEXTCLOUD_ADMIN_PASSWORD PGPASSWORD SMTP_PASS MYSQL_PWD
    PUBLIC_DB_PASSWORD DB_PASSWORD_PROD password dbPassword spring.datasource.password""".split()  # noqa: SIM905
FORMS = [
    "A=1\nNAME=VALUE\nB=2", "export NAME='VALUE'", 'NAME="VALUE" ./run', "app:\n  NAME: VALUE\n  port: 1", "- NAME=VALUE",
    '{"NAME": "VALUE", "n": 1}', 'NAME = "VALUE"', "[db]\nNAME = VALUE\n", "connect(NAME='VALUE', n=1)", "Server=db;NAME=VALUE;Port=1",
    "curl -H 'NAME: VALUE'", "run --NAME=VALUE -v", "run -v --NAME VALUE", "<NAME>VALUE</NAME>", "- name: NAME\n  value: VALUE",
    '{"name": "NAME", "value": "VALUE"}', 'os.environ["NAME"] = "VALUE"', 'const NAME: string = "VALUE";', "请把NAME=VALUE写入配置",
]  # fmt: skip
PASSWORD_FORMS = ["postgres://app:VALUE@db:5432/x", "https://ann:VALUE@a.test/@me", "redis://:VALUE@cache", "数据库密码：VALUE，请保密"]  # fmt: skip
TOKEN_FORMS = ["Authorization: Bearer VALUE", "访问令牌为VALUE。", "API key: VALUE"]
SPELLINGS = [str, lambda text: json.dumps({"out": text}), lambda text: json.dumps(json.dumps(text))]


def test_random_credentials_are_masked_whole():
    rng, cases, missed = random.Random(12), 4000, []
    for _ in range(cases):
        shapes, names, forms = rng.choice(
            [(TOKENS, TOKEN_NAMES, TOKEN_FORMS), (PASSWORDS, PASSWORD_NAMES, PASSWORD_FORMS)]
        )
        value, name = rng.choice(list(shapes.values()))(rng), rng.choice(names)
        form = rng.choice(SPELLINGS)(rng.choice(FORMS + forms).replace("NAME", name))
        once = masked(form.replace("VALUE", value))
        assert masked(once) == once
        if MARKER.sub("VALUE", once) != form:
            missed.append((form, value))
    assert len(missed) <= cases * 0.005, missed


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("DB_PASSWORD={}", "Summer.Rain2024"),
        ("DB_PASSWORD={}", "summer.rain"),
        ("DB_PASSWORD={}", "x7Kp"),
        ("JWT_SECRET={}", "hunter222"),
        ('DB_PASSWORD="{}"', "correct horse battery staple"),
        ("passphrase: '{}'", "my dog has 4 legs"),
        ('login(password="{}")', "sunshine"),
        ("db:\n  password: {}\n", "correcthorse"),
        ("Server=db;User Id=sa;Password={};", "correcthorse"),
        ("psql -h db --password {}", "correcthorse"),
        ("password: |\n  {}", "Tr0ub4dor"),
        ("My password is {}.", "Tr0ub4dor"),
        ("machine a.test login ann password {}", "Tr0ub4dor"),
        ("define('DB_PASSWORD', '{}');", "Tr0ub4dor"),
        ('source.setPassword("{}");', "Tr0ub4dor"),
        ("| DB_PASSWORD | {} |", "Tr0ub4dor"),
        ("CREATE USER ann WITH PASSWORD '{}';", "Tr0ub4dor"),
        ("CREATE USER ann IDENTIFIED BY '{}';", "Tr0ub4dor"),
        ("mysql -u root -p{} shop", "Tr0ub4dor"),
        ("curl -s -u ann:{} https://a.test", "Tr0ub4dor"),
        ("app:{}@tcp(db:3306)/shop", "Tr0ub4dor"),
        ("密码是“{}”", "Tr0ub4dor"),
        ("pass: {}", "Test1234!"),
        ("password: {}", "Top5Secret"),
        ("password: {}", "MyOwnSecret!"),
        ("password: '{}'", "#4ade80"),
        ("--password: {}", "Tr0ub4dor"),
        ("Forgot it? password: {}", "Tr0ub4dor"),
        ("pass={} user=ann", "83920174"),
        ("--- PASS: TestLogin (0.1s)\nDB_PASSWORD={}", "Tr0ub4dor"),
        ("FB_PAGE_TOKEN={}", NOISE),
        ("export PASSWORD={}", "correcthorse"),
        ("INFO webhookSecret={} ok", "l2c@1$a8!*)4(x*ux7vq&m=b50+_3(w&74e$w))rx"),
        ("APP_KEY={}", "=97jo1^owl%))o5y4("),
        ("redis://app:{}@cache", "oo>PH=D<F&k96"),
        ('setx DB_PASSWORD "{}"', "54067798"),
        ("ENV API_TOKEN {}", NOISE),
        ('<add key="ApiKey" value="{}"/>', NOISE),
        ("postgres://app:{}@db:5432/x", "a/b#c?d@e1"),
        ("https://ann:{}@a.test/?to=me@b.test", "Tr0ub4dor"),
    ],
)
def test_only_the_value_goes(form, value):
    for spell in SPELLINGS:
        assert MARKER.sub("{}", masked(spell(form.format(value)))) == spell(form)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("password", f"{NOISE} Tr0ub4dor Summer.Rain2024 fake-pw-7x2q dp.st.dev.{NOISE} Contest2931Harbor9q4"),
        ("weak-password", "hunter22 Passw0rd123! S3cr3tP@ss abc123def456 correcthorse at-least-32-characters-long"),
        ("test-password", f"test-{NOISE} e2e-only-1 mock_login_77 never-use-in-prod-42 not-a-real-one-1"),
    ],
)  # fmt: skip
def test_the_marker_grades_the_value(kind, values):
    assert {masked(f"DB_PASSWORD={value}") for value in values.split()} == {f"DB_PASSWORD=[masked:{kind}]"}


def test_generated_values_look_issued():
    rng = random.Random(5)
    values = [shape(rng) for shape in [*TOKENS.values(), *PASSWORDS.values()] for _ in range(50)]
    assert sum(graded("secret", value) != "secret" for value in values) <= len(values) * 0.01


def test_a_name_in_plain_data_tells_too():
    data = {"env": [{"name": "DB_PASSWORD", "value": "Tr0ub4dor"}], "api_keys": [NOISE], "SessionToken": NOISE * 20}  # fmt: skip
    assert not re.search(f"Tr0ub4dor|{NOISE}", json.dumps(masked({"result": data})))


HARMLESS_NAMES = """nextPageToken page_token next_token NextToken continuation_token sync_token nextSyncToken pagetoken
    NextForwardToken idempotency_key IDEMPOTENCY_KEY PUBLIC_KEY STRIPE_PUBLISHABLE_KEY NEXT_PUBLIC_API_KEY CACHE_KEY
    API_KEY_ID SECRET_NAME token_hash issueKey monkey bypass author path compat tokenizer 分页令牌""".split()  # noqa: SIM905
HARMLESS = [
    "token = self.auth.token", "api_key=settings.OPENAI_API_KEY", "password = cfg.db1", "token = base64.b64encode(raw)",
    "token = base64EncodedToken", "password: SecretStr", "self.password = something", "f(password=entered)", "TOKEN=process.env.TOKEN2",
    'url = "password=" + pw1 + "&a"', 'print("Password:", pw1, "x")', 'get_password("service1")', "if password == other123:",
    "SSH_KEY=/home/me/.ssh/id_rsa", "PWD=/srv/app", "PWD=/Users/ann/Work2", "PRIVATE_KEY=certs/server1.pem", "SECRET=/run/secrets/db1",
    "https://a.test:8443/users/@me", "http://localhost:5173/@vite/client", "http://web:${PORT}/@me", "ssh://git@a.test:org/repo2.git@v1",
    "docker://alpine:3.8@sha256:" + HEX * 4, "--- PASS: TestName2 (0.00s)", "    --- PASS: TestLogin/bad_user#01 (0.00s)",
    "PASS: test_x1", "[PASS]: case12b", "pass: test_login_2", "PASS src/app2.test.js", "render_pass: shadow2d",
    '{"password": "Enter your password"}', '{"password": "Mot de passe"}', '{"password": "Passwort"}', "password: incorrect",
    "--- FAIL: TestPassword (12.345s)", "Reset password Windows10", '{"PasswordLastUsed": "2016-09-24T16:18:07Z"}', "password: !vault",
    "f({accessToken:e,userRole:t})=>{let a=1}", "docker run mysql -p3306:3306", '["mysql -p",12345678]', 'f"mysql://{user}:{quote(pw)}@{host}"', "    pwd = parent",
    "postgres://u:<password>@db", "<http://a.test:8080>,me@b.test", "http://web:<port>/@me",
    "The password is base64-encoded.", "Use --password instead.", "mysql -u root -p database1", "Next page token: " + NOISE,
    "  password: Uint8Array", "def sign(private_key: Ed25519PrivateKey, n):", "token: OAuth2AccessToken,", "password: String!",
    "private_key: x25519_dalek::StaticSecret,", "secretKey: Secp256k1SecretKey,", "password: bytes32", "api_key: &Option<Vec<u8>>,",
    "  --pass: #22c55e;", ":root{--pass:#22c55e;--fail:#b91c1c}", "--input-password: 1.25rem;", "  --pass: forestgreen;", "$pass: #22c55e;",
    '{ pass: "#22c55e" }', ".pass:nth-child(2n) {", "input.password:focus-visible{outline:0}", "ok ? 'PASS' : 'ISSUES FOUND'",
    "--- PASS: TestLogin/password:short1 (0.00s)", "=== RUN   TestLogin/token=abc123def456ghi", "pass=120000 fail=3", "Pass: 100.00%",
    "go: downloading a.test/go-libsecret v0.0.0-20200101120000-0a1b2c3d4e5f",
    "private_key = MLDSA44Ed25519PrivateKey(", "self, private_key: MLDSA44Ed25519PrivateKey, n",
]  # fmt: skip


def test_near_misses_are_left_alone():
    texts = HARMLESS + [form.replace("NAME", name).replace("VALUE", NOISE) for name in HARMLESS_NAMES for form in FORMS]  # fmt: skip
    assert [text for text in texts for spell in SPELLINGS if masked(spell(text)) != spell(text)] == []


PARTS = ["password", "API_KEY", "token", "Bearer ", "://u:", "@h", "mysql -p", "sk-" + NOISE, NOISE, "a1b2c3", "two words", "[masked:token]", *"=:\"' \n,/密码"]  # fmt: skip


@settings(derandomize=True, max_examples=300)
@given(
    st.lists(st.sampled_from(PARTS)).map("".join), st.sampled_from(["", "password|mask", r"[a-z]+", r"\S+"])
)
def test_masking_masked_text_changes_nothing(text, pattern):
    redact = [re.compile(pattern)] if pattern else []
    for value in (text, {"password": text}, {"result": {"name": "API_KEY", "value": text}}):
        once = masked(value, redact)
        assert masked(once, redact) == once


def test_cursors_own_variable_is_no_paging_token():
    value = "917b853860886599" + "b2ac757f8290996d"
    assert masked(f"CURSOR_TOKEN={value}", ()) == "CURSOR_TOKEN=[masked:token]"
    assert value in masked(f"cursor_token={value}", ())


@pytest.mark.parametrize(
    "form",
    ["https://a.test/geo?key=X&city=1", "/geo?a=1&amp;key=X", r"/geo?a=1\u0026key=X", '{"key": "X"}', "{'key': 'X'}",
     'key = "X"', "const KEY = 'X';", "key: X", "高德Key：X", "get(url, key='X')"],
)  # fmt: skip
def test_32_hex_digits_under_a_bare_key_are_masked(form):
    rng = random.Random(form)
    for value in [*(draw(rng, HEX, 32) for _ in range(20)), "cafe" + "1234567" * 4]:
        for spelling in SPELLINGS[: 1 if "高" in form else None]:
            assert value not in masked(spelling(form.replace("X", value)))


@pytest.mark.parametrize(
    "form", ["cache key: X", "public key = X", "cache_key=X", '{"key": "X.png"}', "key X"]
)
def test_32_hex_digits_that_name_something_are_kept(form):
    text = form.replace("X", draw(random.Random(1), HEX, 32))
    assert masked(text) == text


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\n    ", " \n", "\\n"])
@pytest.mark.parametrize(("prefix", "alphabet"), [("sk-proj-", URLSAFE), ("sk-or-v1-", HEX)])
def test_a_key_that_wraps_over_lines_is_masked_whole(prefix, alphabet, gap):
    rng = random.Random(1)
    key = prefix + gap.join(draw(rng, alphabet, length) for length in (44, 72, 36))
    text = masked(f"The key is {key}{gap}AI_MODEL=gpt-4o")
    assert MARKER.sub("X", text) == f"The key is X{gap}AI_MODEL=gpt-4o"


@pytest.mark.parametrize(
    "line",
    [
        "Afterwards, restart it.",
        "getCustomerAccountBalance",
        "S3_EU1_V2_URL=x",
        "aB3dE5fG7h.txt",
        "3f2a9c1d7e5b4a6f8c0d2e4f6a8b1c3d5e7f9a0b Fix the build",
        "2026-03-01 started",
        "然后重启服务。",
    ],
)
def test_the_line_after_a_key_is_kept(line):
    assert masked(f"sk-proj-{NOISE}\n{line}") == f"[masked:openai-key]\n{line}"


def test_keys_on_lines_of_their_own_stay_apart():
    assert masked(f"sk-proj-{NOISE}\nsk-ant-{NOISE}") == "[masked:openai-key]\n[masked:anthropic-key]"


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("form", "shape"),
    [("bot.run('VALUE')", "discord"), ('{"refresh": "VALUE"}', "url-safe"), ("{'access':'VALUE'}", "hex")],
)
def test_a_token_with_no_keyword_beside_it_is_masked(form, shape, spelling):
    text = spelling(form).replace("VALUE", TOKENS[shape](random.Random(3)))
    assert MARKER.sub("VALUE", masked(text)) == spelling(form) != text


def test_access_and_refresh_may_hold_other_things():
    plain = {"access": "read-only-for-all-team-members", "refresh": "https://a.test/session/refresh/v2"}
    name = "MyApplicationServiceBuilder.Models.CustomerOrderShippingAddressValidator"
    token = TOKENS["url-safe"](random.Random(3))
    assert masked([plain, name, {"refresh": token}]) == [plain, name, {"refresh": "[masked:token]"}]
