"""What each kind of program is given. Nothing is started and nothing listens: the proxy is a list of URLs."""

import json
import os
import shutil
import subprocess
from base64 import urlsafe_b64encode
from pathlib import Path

import pytest

from ctxtrace.record.launch import programs
from ctxtrace.record.launch.programs import claude_code, opencode, reading
from ctxtrace.record.launch.redirect import Redirect
from ctxtrace.record.proxy.upstream import Upstream

GATEWAY = "https://gateway.test/v1"
AS_IF_DIRECT = "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"
PREFIXES = (
    "OPENAI",
    "AZURE",
    "ANTHROPIC",
    "CLAUDE",
    "_CLAUDE",
    "ENABLE_TOOL",
    "CODE",
    "GEMINI",
    "GOOGLE",
    "OPENCODE",
    "XDG",
    "AWS",
    "NODE",
)


@pytest.fixture(autouse=True)
def _bare_machine(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(PREFIXES) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for folder in ("home", "project"):
        (tmp_path / folder).mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "project")


def save(name, content):
    path = Path(name).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())


def via(url):
    return f"<{url}>"


def relay_to(url):
    Upstream(url)
    return via(url)


def pointed(*command, relay=relay_to):
    program = programs.recognise(list(command))
    words = list(command[: program.length]), list(command[program.length :])
    redirect = Redirect(*words, relay, Path.cwd().parent)
    program.point(redirect)
    return redirect


@pytest.mark.parametrize(
    ("command", "name", "length", "needs_proxy"),
    [
        ("/opt/bin/claude -p hi", "claude", 1, True),
        ("Codex.CMD exec", "codex", 1, True),
        ("npx -y @openai/codex@latest exec", "codex", 3, True),
        ("npx -p @google/gemini-cli gemini -p hi", "gemini", 4, True),
        ("pnpm dlx opencode-ai", "opencode", 3, True),
        ("npx tsx codex", "npx", 1, True),
        ("node claude", "node", 1, True),
        ("deno run app.ts", "deno", 1, True),
        ("python claude", "python", 1, False),
        ("./claude.py", "claude.py", 1, False),
    ],
)
def test_a_command_is_known_by_what_it_starts(command, name, length, needs_proxy):
    program = programs.recognise(command.split())
    assert (program.name, program.length, program.needs_proxy) == (name, length, needs_proxy)


def test_each_variable_leads_to_where_it_led_before(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", GATEWAY)
    save(".env", "OPENAI_BASE_URL=https://overridden.test\nOPENAI_API_KEY=dummy")
    assert pointed("node", "app.mjs").variables == {
        "OPENAI_BASE_URL": via(GATEWAY),
        "ANTHROPIC_BASE_URL": via("https://api.anthropic.com"),
        AS_IF_DIRECT: "1",
        "ENABLE_TOOL_SEARCH": "true",
        "GOOGLE_GEMINI_BASE_URL": via("https://generativelanguage.googleapis.com"),
    }


@pytest.mark.parametrize(
    ("file", "text", "arguments"),
    [
        (".env", f"\ufeffexport OPENAI_BASE_URL = '{GATEWAY}' # ours\r\n\r\n", []),
        (".env.local", f"# OPENAI_BASE_URL=https://old.test\nOPENAI_BASE_URL={GATEWAY} # ours", []),
        ("server/.env", f'OPENAI_BASE_URL="{GATEWAY}"', ["x" * 5000, "server/app.mjs"]),
        ("config/live", f"OPENAI_BASE_URL={GATEWAY}", ["--env-file=config/live"]),
    ],
)
def test_the_address_in_a_dotenv_file_is_the_upstream(file, text, arguments):
    save("server/app.mjs", "")
    save(".env.example", "OPENAI_BASE_URL=https://example.test")
    save(file, text)
    redirect = pointed("node", *arguments)
    assert redirect.variables["OPENAI_BASE_URL"] == via(GATEWAY)
    assert redirect.remarks == [f"the proxy takes OPENAI_BASE_URL from {Path(file)}."]


@pytest.mark.parametrize(
    "files",
    [
        {".env": GATEWAY, ".env.local": "https://other.test"},
        {".env.production": GATEWAY},
        {"../.env": GATEWAY},
        {".env": "https://${HOST}/v1"},
        {".env": "https://user:password@gateway.test"},
        {".env": "encrypted:abc"},
    ],
)
def test_an_uncertain_address_is_left_alone(files):
    for name, url in files.items():
        save(name, f"OPENAI_BASE_URL={url}")
    redirect = pointed("node", "app.mjs")
    (reason,) = redirect.left_alone
    assert "OPENAI_BASE_URL" not in redirect.variables
    assert "OPENAI_BASE_URL" in reason
    assert "password@" not in reason


def test_azure_keeps_its_own_variable():
    save(".env", "AZURE_OPENAI_ENDPOINT=https://azure.test")
    variables = pointed("node").variables
    assert (variables["AZURE_OPENAI_ENDPOINT"], variables.get("OPENAI_BASE_URL")) == (
        via("https://azure.test"),
        None,
    )


@pytest.mark.parametrize(("before", "after"), [("corp.test", "corp.test,127.0.0.1"), ("*", None)])
def test_no_proxy_is_appended_to(monkeypatch, before, after):
    monkeypatch.setenv("no_proxy", before)
    redirect = pointed("node")
    redirect.exempt_loopback()
    assert (redirect.variables.get("NO_PROXY"), redirect.variables.get("no_proxy")) == (after, after)


def test_claude_code_is_told_that_it_is_direct_only_if_it_is(monkeypatch):
    redirect = pointed("claude", "-p", "hi")
    assert (redirect.arguments, redirect.variables[AS_IF_DIRECT]) == (["-p", "hi"], "1")
    save("~/.claude/settings.json", {"env": {"ENABLE_TOOL_SEARCH": "false"}})
    assert "ENABLE_TOOL_SEARCH" not in pointed("claude").variables
    monkeypatch.setenv("ANTHROPIC_BASE_URL", GATEWAY)
    assert AS_IF_DIRECT not in pointed("claude").variables


def test_claude_codes_settings_are_overridden_and_the_users_own_flag_is_kept():
    save("~/.claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    given = {"model": "opus", "env": {"A": "1"}}
    *theirs, flag, path, prompt = pointed("claude", "--settings", json.dumps(given), "hi").arguments
    assert (len(theirs), flag, prompt) == (2, "--settings", "hi")
    assert json.loads(Path(path).read_text()) == given | {
        "env": {"A": "1", "ANTHROPIC_BASE_URL": via(GATEWAY)}
    }
    assert AS_IF_DIRECT not in pointed("node", "agent_sdk.mjs").variables


def test_a_project_chooses_claude_codes_address_only_once_it_is_trusted():
    save(".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    assert pointed("claude").variables == {}
    assert pointed("claude", "--setting-sources=user").variables["ANTHROPIC_BASE_URL"] == via(
        claude_code.ANTHROPIC
    )
    save("~/.claude.json", {"projects": {Path.cwd().as_posix(): {"hasTrustDialogAccepted": True}}})
    assert pointed("claude").variables["ANTHROPIC_BASE_URL"] == via(GATEWAY)


def test_the_relay_uses_the_network_proxy_in_claude_codes_settings():
    save(
        "~/.claude/settings.json", {"env": {"HTTPS_PROXY": "http://corp.test:3128", "NO_PROXY": "intra.test"}}
    )
    redirect = pointed("claude", relay=lambda url: Upstream(url).network_proxy)
    assert redirect.variables["ANTHROPIC_BASE_URL"] == "http://corp.test:3128"
    assert json.loads(Path(redirect.arguments[1]).read_text())["env"]["NO_PROXY"] == "intra.test,127.0.0.1"
    assert "HTTPS_PROXY" not in os.environ


def test_bedrock_is_relayed_only_if_its_requests_are_not_signed(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", GATEWAY)
    signed = pointed("claude")
    assert (signed.variables, "signed" in signed.left_alone[0]) == ({}, True)
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy")
    assert pointed("claude").variables["ANTHROPIC_BEDROCK_BASE_URL"] == via(GATEWAY)


def chatgpt_login(plan):
    claims = json.dumps({"https://api.openai.com/auth": {"chatgpt_plan_type": plan}})
    token = f"x.{urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.x"
    return {"auth_mode": "chatgpt", "OPENAI_API_KEY": "dummy", "tokens": {"id_token": token}}


@pytest.mark.parametrize(
    ("login", "address"),
    [
        ({"OPENAI_API_KEY": "dummy"}, via("https://api.openai.com/v1")),
        (chatgpt_login("plus"), via("https://chatgpt.com") + "/backend-api/codex"),
    ],
)
def test_codexs_login_chooses_its_upstream(login, address):
    assert "Log in first" in pointed("codex").left_alone[0]
    save("~/.codex/auth.json", login)
    assert pointed("npx", "@openai/codex", "exec").arguments == ["-c", f"openai_base_url={address}", "exec"]


def test_a_chatgpt_workspace_is_relayed_only_when_the_user_names_its_address():
    save("~/.codex/auth.json", chatgpt_login("enterprise"))
    redirect = pointed("codex")
    advised = redirect.left_alone[0].split("`")[1].split()
    assert redirect.arguments == []
    assert via("https://chatgpt.com") in pointed("codex", *advised).arguments[-1]


def test_codexs_own_provider_is_kept_and_our_override_comes_last():
    save("~/.codex/config.toml", '\ufeff[model_providers.corp]\r\nbase_url = "https://old.test"\r\n')
    save("~/.codex/work.config.toml", 'model_provider = "corp"')
    theirs = ["exec", "-p", "work", "-c", f'model_providers.corp={{base_url="{GATEWAY}"}}']
    ours = ["-c", f"model_providers.corp.base_url={via(GATEWAY)}"]
    assert pointed("codex", *theirs, "--", "-c", "x").arguments == [*theirs, *ours, "--", "-c", "x"]


def test_a_project_chooses_geminis_address_only_once_it_is_trusted():
    save("~/.gemini/settings.json", '// mine\n{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
    save(".env", f"GOOGLE_GEMINI_BASE_URL={GATEWAY}\nGOOGLE_CLOUD_LOCATION=us-east1")
    assert pointed("gemini").variables == {
        "CODE_ASSIST_ENDPOINT": via("https://cloudcode-pa.googleapis.com"),
        "GOOGLE_VERTEX_BASE_URL": via("https://us-east1-aiplatform.googleapis.com"),
        "GOOGLE_GEMINI_BASE_URL": via("https://generativelanguage.googleapis.com"),
    }
    save("~/.gemini/trustedFolders.json", {str(Path.home()): "TRUST_PARENT"})
    assert pointed("gemini").variables["GOOGLE_GEMINI_BASE_URL"] == via(GATEWAY)


def test_gemini_in_a_container_is_left_alone(monkeypatch):
    monkeypatch.setenv("GEMINI_SANDBOX", "docker")
    assert pointed("gemini").variables == {}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_gemini_with_no_saved_login_is_rerouted_without_the_variable(monkeypatch):
    save("echo.cjs", "globalThis.fetch = console.log")  # so nothing is sent
    monkeypatch.setenv("NODE_OPTIONS", "--require ./echo.cjs")
    variables = pointed("gemini", "-p", "hi").variables
    assert "GOOGLE_GEMINI_BASE_URL" not in variables
    google = "https://generativelanguage.googleapis.com"
    code = f"fetch('{google}/v1beta/x', 1); fetch('{google}.test/x', 2)"
    printed = subprocess.check_output(["node", "-e", code], env=os.environ | variables, text=True)
    assert printed.splitlines() == [f"{via(google)}/v1beta/x 1", f"{google}.test/x 2"]


def opencode_providers(monkeypatch, settings, *arguments):
    models = [
        {"providerID": provider, "id": name, "api": {"npm": f"@ai-sdk/{package}", "url": url}}
        for provider, name, package, url in [
            ("anthropic", "a", "anthropic", ""),
            ("corp", "b", "openai-compatible", ""),
            ("mixed", "c", "anthropic", "https://mixed.test/a"),
            ("mixed", "d", "openai", "https://mixed.test/o"),
            ("amazon-bedrock", "e", "amazon-bedrock", ""),
            ("openai", "f", "openai", ""),
        ]
    ]
    monkeypatch.setattr(opencode, "_ask", lambda _, what, __: models if what == "models" else [settings])
    return json.loads(pointed("opencode", *arguments).variables["OPENCODE_CONFIG_CONTENT"])["provider"]


def test_each_of_opencodes_providers_keeps_its_address(monkeypatch):
    save("~/.local/share/opencode/auth.json", {"openai": {"type": "oauth"}})
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"provider": {"anthropic": {"name": "Mine"}}}')
    settings = {"provider": {"corp": {"options": {"baseURL": GATEWAY}}}}
    mixed = via("https://mixed.test")
    assert opencode_providers(monkeypatch, settings, "-m", "corp/b") == {
        "anthropic": {"name": "Mine", "options": {"baseURL": via("https://api.anthropic.com") + "/v1"}},
        "corp": {"options": {"baseURL": via("https://gateway.test") + "/v1"}},
        "mixed": {
            "models": {"c": {"provider": {"api": f"{mixed}/a"}}, "d": {"provider": {"api": f"{mixed}/o"}}}
        },
        "amazon-bedrock": {},
        "openai": {},
    }


def test_opencodes_default_model_is_not_changed_by_naming_another_provider(monkeypatch):
    settings = {"provider": {"corp": {"options": {"baseURL": GATEWAY}}}}
    assert list(opencode_providers(monkeypatch, settings)) == ["corp"]


def test_a_provider_of_opencodes_with_a_bad_address_is_left_alone(monkeypatch):
    settings = {"provider": {"corp": {"options": {"baseURL": "http://["}}}}
    assert opencode_providers(monkeypatch, settings) == {"corp": {}}


def test_an_opencode_that_cannot_be_asked_is_left_alone():
    redirect = pointed("./missing/opencode")
    assert (redirect.variables, "failed" in redirect.left_alone[0]) == ({}, True)


@pytest.mark.parametrize("text", ["", "[1, 2]", "{", '"' * 99_999, "/*" * 99_999, "[" * 99_999], ids=len)
def test_a_malformed_file_reads_as_empty(text):
    assert reading.json_object(text) == reading.toml_table(text) == {}


def test_a_comment_mark_in_a_string_is_text():
    assert reading.json_object('{"a": "http://x/*\\"", /* b */ "c": 1} // d') == {"a": 'http://x/*"', "c": 1}
