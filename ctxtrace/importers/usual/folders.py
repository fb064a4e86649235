"""Where each coding agent keeps its logs, with the environment variables that move them."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")


def _folder(variables: str, *defaults: Path) -> list[Path]:
    """The folder named by the first of these space-separated variables that is set, else the defaults."""
    named = next(filter(None, map(os.environ.get, variables.split())), None)
    return [Path(os.path.expanduser(named))] if named else list(defaults)  # noqa: PTH111 - it never raises


def _under(folders: Iterable[Path], *patterns: str) -> list[Path]:
    """The paths that match any of the patterns in any of the folders."""
    return [path for folder in folders for pattern in patterns for path in folder.glob(pattern)]


def _editor_folders() -> list[Path]:
    """The `User` folders of VS Code and its forks: local, portable, and those of remote windows."""
    home = Path.home()
    usual = {
        "win32": _folder("APPDATA", home / "AppData/Roaming"),
        "darwin": [home / "Library/Application Support"],
    }.get(sys.platform, _folder("XDG_CONFIG_HOME", home / ".config"))
    local = [root / editor / "User" for root in _folder("VSCODE_APPDATA", *usual) for editor in _EDITORS]
    portable = [root / "user-data/User" for root in _folder("VSCODE_PORTABLE")]
    return [*local, *portable, *home.glob(".vscode-server*/data/User")]


def _claude_code() -> list[Path]:
    roots = _folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude", Path.home() / ".config/claude")
    return [path for path in _under(roots, "projects/*/*.jsonl") if not path.name.startswith("agent-")]


def _codex() -> list[Path]:
    """Archived rollouts are included, and so are packed ones, which say how to unpack them when opened."""
    folders = _under(_folder("CODEX_HOME", Path.home() / ".codex"), "sessions", "archived_sessions")
    return _under(folders, "**/rollout-*.jsonl", "**/rollout-*.jsonl.zst")


def _copilot_cli() -> list[Path]:
    roots = _folder("COPILOT_HOME", Path.home() / ".copilot")
    return _under(roots, "session-state/*/events.jsonl", "session-state/*.jsonl")


def _vscode_chat() -> list[Path]:
    folders = _under(
        _editor_folders(), "workspaceStorage/*/chatSessions", "globalStorage/emptyWindowChatSessions"
    )
    return _newer_of_each(_under(folders, "*.json", "*.jsonl"))


def _kimi_code() -> list[Path]:
    return _under(
        _folder("KIMI_CODE_HOME", Path.home() / ".kimi-code"), "sessions/*/*/agents/main/wire.jsonl"
    )


def _gemini_cli() -> list[Path]:
    folders = _under(_folder("GEMINI_CLI_HOME", Path.home()), ".gemini/tmp/*/chats")
    return _newer_of_each(_under(folders, "session-*.json", "session-*.jsonl"))


def _qwen_code() -> list[Path]:
    roots = _folder("QWEN_RUNTIME_DIR QWEN_HOME", Path.home() / ".qwen")
    return _under(roots, "projects/*/chats/*.jsonl", "tmp/*/chats/session-*.json")


def _opencode() -> list[Path]:
    """Its databases, each of which holds many conversations."""
    [data] = _folder("XDG_DATA_HOME", Path.home() / ".local/share")
    named = [data / "opencode" / path for path in _folder("OPENCODE_DB")]
    return named or _under([data / "opencode"], "opencode.db", "opencode-*.db")


def _cline() -> list[Path]:
    [root] = _folder("CLINE_DIR", Path.home() / ".cline")
    [data] = _folder("CLINE_DATA_DIR", root / "data")
    stores = _under(_editor_folders(), "globalStorage/saoudrizwan.claude-dev")
    tasks = _under([data, *stores], "tasks/*/api_conversation_history.json")
    sessions = _under(_folder("CLINE_SESSION_DATA_DIR", data / "sessions"), "*/*.messages.json")
    return tasks + [path for path in sessions if path.name == f"{path.parent.name}.messages.json"]


def _pi() -> list[Path]:
    by_project = _under(_folder("PI_CODING_AGENT_DIR", Path.home() / ".pi/agent"), "sessions/*/*.jsonl")
    return by_project + _under(_folder("PI_CODING_AGENT_SESSION_DIR"), "*.jsonl")


def _openclaw() -> list[Path]:
    paths = _under(_folder("OPENCLAW_STATE_DIR", Path.home() / ".openclaw"), "agents/*/sessions/*.jsonl")
    return [path for path in paths if not path.name.endswith(".trajectory.jsonl")]


def _newer_of_each(paths: list[Path]) -> list[Path]:
    """The paths, less each `X.json` that a newer version of its tool has carried on as `X.jsonl`."""
    present = set(paths)
    return [path for path in paths if path.with_name(path.name + "l") not in present]


LOGS_OF: dict[str, Callable[[], list[Path]]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "copilot-cli": _copilot_cli,
    "vscode-chat": _vscode_chat,
    "gemini-cli": _gemini_cli,
    "qwen-code": _qwen_code,
    "kimi-code": _kimi_code,
    "opencode": _opencode,
    "cline": _cline,
    "pi": _pi,
    "openclaw": _openclaw,
}
"""For each agent, what finds its logs. A subagent's file is left out, since it opens with its parent's."""
