"""Points Claude Code at the proxy.

The `env` of its settings files overrides the shell, and `--settings` overrides all but an administrator's.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from ctxtrace.record.launch.programs import reading
from ctxtrace.record.launch.redirect import Redirect

ANTHROPIC = "https://api.anthropic.com"
_BASE_URL = "ANTHROPIC_BASE_URL"
_AS_IF_DIRECT = {"_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL": "1", "ENABLE_TOOL_SEARCH": "true"}
"""Without these, another address than Anthropic's changes the system blocks, the caching and the model for
side calls. Older versions also send every tool's definition."""
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY")
_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


def point(redirect: Redirect) -> None:
    """Point the variable of the provider in use at the proxy, in the shell and if need be in `--settings`."""
    user, project = _variables_in_files(redirect.arguments)
    given, managed = _given_settings(redirect.arguments), _managed_variables()
    without_project = user | _variables_in(given) | managed
    in_files = user | project | _variables_in(given) | managed
    variables = {**os.environ, **in_files}
    cloud = next((name for name in _CLOUDS if _is_on(variables, f"CLAUDE_CODE_USE_{name}")), None)
    name = f"ANTHROPIC_{cloud}_BASE_URL" if cloud else _BASE_URL
    url = variables.get(name) or ANTHROPIC
    if not _is_trusted(redirect.arguments):
        if in_files.get(name) != without_project.get(name):
            redirect.left_alone.append(f"{name} is set by a project that Claude Code does not trust yet")
            return
        in_files = without_project
    reason = f"an administrator's settings fix {name}" if name in managed else _obstacle(cloud, variables)
    if reason:
        redirect.left_alone.append(reason)
        return
    redirect.use_network_of(in_files)
    redirect.point(name, url)
    if name not in redirect.variables:
        return
    if url.rstrip("/") == ANTHROPIC:
        _set_as_if_direct(redirect, in_files)
        redirect.remarks.append(
            "through a proxy Claude Code fetches no remote managed settings, and may say so."
        )
    redirect.exempt_loopback()
    if overridden := {name: value for name, value in redirect.variables.items() if name in in_files}:
        _pass_settings(redirect, reading.merged(given, {"env": overridden}))


def prepare_for_agent_sdk(redirect: Redirect, url: str) -> None:
    """Keep the context of a Claude Code that another program starts, unless it has an address of its own."""
    user, project = _variables_in_files([])
    in_files = user | project | _managed_variables()
    if url.rstrip("/") == ANTHROPIC and _BASE_URL not in in_files:
        _set_as_if_direct(redirect, in_files)


def _set_as_if_direct(redirect: Redirect, in_files: dict[str, str]) -> None:
    """Set what makes up for the proxy's address, except where the user has chosen."""
    for name, value in _AS_IF_DIRECT.items():
        if name not in os.environ and name not in in_files:
            redirect.variables[name] = value


def _obstacle(cloud: str | None, variables: dict[str, str]) -> str | None:
    """Why the proxy cannot stand between Claude Code and its provider. None if it can."""
    has_api_key = variables.get("AWS_BEARER_TOKEN_BEDROCK")
    if cloud == "BEDROCK" and not (has_api_key or _is_on(variables, "CLAUDE_CODE_SKIP_BEDROCK_AUTH")):
        return "requests to Bedrock are signed for its own address. Use an API key (AWS_BEARER_TOKEN_BEDROCK)"
    if cloud and not variables.get(f"ANTHROPIC_{cloud}_BASE_URL"):
        return f"the address of {cloud.title()} depends on your account. Set ANTHROPIC_{cloud}_BASE_URL"
    if variables.get("CLAUDE_CODE_CLIENT_CERT"):
        return "the proxy holds no key, so it cannot present CLAUDE_CODE_CLIENT_CERT"
    return None


def _is_on(variables: dict[str, str], name: str) -> bool:
    return variables.get(name, "").lower() in ("1", "true", "yes", "on")


def _variables_in(settings: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in reading.table_at(settings, "env").items()}


def _state() -> dict[str, Any]:
    """The file in which Claude Code keeps which folders are trusted, and an `env` of its own."""
    return reading.json_in(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))


def _variables_in_files(arguments: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The variables that the user's settings set, and those that the project's do."""
    chosen = reading.option_value(arguments, "--setting-sources")
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")

    def variables_of(source: str, path: Path) -> dict[str, str]:
        return _variables_in(reading.json_in(path)) if chosen is None or source in chosen else {}

    user = _variables_in(_state()) | variables_of("user", home / "settings.json")
    shared = variables_of("project", Path(".claude/settings.json"))
    return user, shared | variables_of("local", Path(".claude/settings.local.json"))


def _managed_variables() -> dict[str, str]:
    folder = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
    files = [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
    return _variables_in(reading.merged(*map(reading.json_in, files)))


def _is_trusted(arguments: list[str]) -> bool:
    """Whether Claude Code applies the project's settings without asking.

    Until then a cloned repository must not choose where the user's key is sent.
    """
    projects = reading.table_at(_state(), "projects")
    return reading.has_flag(arguments, "-p", "--print") or any(
        reading.at(projects, folder.as_posix(), "hasTrustDialogAccepted")
        for folder in reading.here_and_above()
    )


def _given_settings(arguments: list[str]) -> dict[str, Any]:
    """What the user's own `--settings` holds, as JSON or as a file's name."""
    value = reading.option_value(arguments, "--settings") or "{}"
    return reading.json_object(value) if value.lstrip().startswith("{") else reading.json_in(Path(value))


def _pass_settings(redirect: Redirect, settings: dict[str, Any]) -> None:
    """Give `--settings` in place of the user's. It is a file, since other users can read a command line."""
    path = redirect.scratch / "claude-settings.json"
    path.write_text(json.dumps(settings), "utf-8")
    positions = reading.option_values(redirect.arguments, "--settings")
    after = max(positions, default=-1) + 1  # the last one counts
    redirect.arguments[after:after] = ["--settings", str(path)]
