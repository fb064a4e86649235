import json
import os
import sys

import pytest
from importers.rebuilt import LOGS, records_in, saved
from support import command

ASK = "Fix the cart"
USER = {"role": "user", "content": [{"type": "text", "text": ASK}]}
CLAUDE = {"type": "user", "cwd": "/srv/shop", "message": USER}
CHAT = {"requests": [{"requestId": "1", "message": {"text": ASK}}]}
PI = [{"type": "session", "cwd": "/srv/shop"}, {"type": "message", "message": USER}]


def said(text):
    return {"role": "user", "content": text}


CASES = {
    "claude-code": (
        ".claude/projects/p/1.jsonl",
        [CLAUDE | {"isMeta": True, "message": said("Caveat")}, CLAUDE],
        "CLAUDE_CONFIG_DIR",
    ),
    "codex": (
        ".codex/sessions/2026/rollout-1.jsonl",
        [
            {"payload": {"cwd": "/srv/shop", "text": "x" * 20_000}},
            {"payload": said("<environment_context>")},
            {"payload": USER},
        ],
        "CODEX_HOME",
    ),
    "copilot-cli": (
        ".copilot/session-state/1/events.jsonl",
        [{"data": {"context": {"cwd": "/srv/shop"}}}, {"type": "user.message", "data": {"content": ASK}}],
        "COPILOT_HOME",
    ),
    "vscode-chat": (
        ".config/Code/User/workspaceStorage/1/chatSessions/1.jsonl",
        [{"kind": 0, "v": {"requests": []}}, {"kind": 2, "k": ["requests"], "v": CHAT["requests"]}],
        "VSCODE_APPDATA",
    ),
    "kimi-code": (".kimi-code/sessions/p/1/agents/main/wire.jsonl", PI, "KIMI_CODE_HOME"),
    "qwen-code": (
        ".qwen/projects/p/chats/1.jsonl",
        [CLAUDE | {"message": {"role": "user", "parts": [{"text": ASK}]}}],
        "QWEN_HOME",
    ),
    "cline": (
        ".cline/data/tasks/1/api_conversation_history.json",
        [[said(f"<task>\n{ASK}\n</task>\n# Current Working Directory (/srv/shop) Files")]],
        "CLINE_DIR",
    ),
    "openclaw": (".openclaw/agents/main/sessions/1.jsonl", PI, "OPENCLAW_STATE_DIR"),
}


def listed():
    return json.loads(command("list", "--agents", "--format", "json").out)["logs"]


@pytest.mark.parametrize("agent", CASES)
def test_a_log_is_found_at_home_or_where_a_variable_says(agent, home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    path, records, variable = CASES[agent]
    saved(records, home / path)
    saved([{"folder": "file:///srv/sh%6Fp"}], home / ".config/Code/User/workspaceStorage/1/workspace.json")
    [log] = listed()
    assert (log["agent"], log["project"], log["first_request"]) == (agent, "/srv/shop", ASK)
    monkeypatch.setenv(variable, str((home / path.split("/")[0]).rename(home / "moved")))
    assert [log["agent"] for log in listed()] == [agent]


@pytest.mark.parametrize(
    ("platform", "folder"), [("darwin", "Library/Application Support"), ("win32", "AppData/Roaming")]
)
def test_the_editors_folder_on_other_systems(platform, folder, home, monkeypatch):
    from ctxtrace.importers.usual.folders import LOGS_OF

    path = saved([CHAT], home / folder / "Code - Insiders/User/globalStorage/emptyWindowChatSessions/1.json")
    monkeypatch.setattr(sys, "platform", platform)
    assert LOGS_OF["vscode-chat"]() == [path]


def test_the_tasks_of_clines_forks_are_not_offered_since_they_cannot_be_opened(home):
    cline, *_ = (
        saved(
            [[USER]],
            home / f".vscode-server/data/User/globalStorage/{name}/tasks/1/api_conversation_history.json",
        )
        for name in ("saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline", "kilocode.kilo-code")
    )
    assert [log["file"] for log in listed()] == [str(cline)]


def test_a_resumed_gemini_chat_is_listed_once(home):
    asked = {"type": "user", "content": [{"text": ASK}]}
    saved([{"messages": [asked]}], home / ".gemini/tmp/shop/chats/session-1.json")
    path = saved([{"sessionId": "1"}, asked], home / ".gemini/tmp/shop/chats/session-1.jsonl")
    (home / ".gemini/tmp/shop/.project_root").write_text("/srv/shop\n")
    assert [(log["file"], log["project"], log["first_request"]) for log in listed()] == [
        (str(path), "/srv/shop", ASK)
    ]


def test_newest_first_masked_and_without_empty_conversations(home):
    key = "sk-ant-" + "api03-" + "Zq3xT7bLw9Rk2VdN" * 5
    folder = home / ".claude/projects/p"
    os.utime(saved(records_in(LOGS / "claude-code/cart-total.jsonl"), folder / "old.jsonl"), (1, 1))
    saved([CLAUDE | {"message": said(f"\x1b[2J{'word ' * 30}{key}")}], folder / "new.jsonl")
    saved([{"type": "summary"}], folder / "empty.jsonl")
    (folder / "gone.jsonl").symlink_to("nowhere")
    new, old = listed()
    assert (new["file"], old["file"]) == (str(folder / "new.jsonl"), str(folder / "old.jsonl"))
    assert "Zq3xT7" not in new["first_request"]
    text = command("list", "--agents").out
    assert "\x1b" not in text
    assert text.splitlines()[2].strip() == new["file"]


def test_no_log_and_a_second_choice(home):
    assert "no log in the usual folders" in command("list", "--agents").err
    assert command("list", "--agents", "--codex").status == 2
