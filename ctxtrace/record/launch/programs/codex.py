"""Points Codex at the proxy. It reads no variable for that, but `-c` overrides its settings files."""

import os
from base64 import urlsafe_b64decode
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ctxtrace.record.launch.programs import reading
from ctxtrace.record.launch.redirect import Redirect

_OPENAI = "https://api.openai.com/v1"
_CHATGPT = "https://chatgpt.com/backend-api/codex"
_AZURE_HOSTS = (".openai.azure.", ".cognitiveservices.azure.", ".aoai.azure.")
_PERSONAL_PLANS = ("free", "go", "plus", "pro", "prolite")
_OVERRIDE_OPTIONS = ("-c", "--config")


def point(redirect: Redirect) -> None:
    """Override the address of the provider in use, and keep the provider itself, which decides much else."""
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    settings = _settings(home, redirect.arguments)
    provider = str(settings.get("model_provider") or "openai")
    redirect.use_network_of(reading.dotenv(home / ".env"))
    if reading.has_flag(redirect.arguments, "--oss", "--remote"):
        redirect.left_alone.append("with --oss or --remote, Codex's settings do not give the address")
        return
    own = reading.table_at(settings, "model_providers", provider)
    if provider.startswith("amazon-bedrock") or "aws" in own:
        redirect.left_alone.append("requests to Bedrock are signed for its own address")
        return
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    url = reading.at(settings, *key.split("."))
    if not url and (provider == "openai" or own.get("requires_openai_auth")):
        login = reading.json_in(home / "auth.json")
        url = _address_of_login(login, settings)
        if url == _CHATGPT and not _is_personal(login):
            redirect.left_alone.append(
                "a ChatGPT workspace may keep its data in one region, which Codex ignores behind a proxy. "
                f"If yours does not, add `-c {key}={_CHATGPT}`"
            )
            return
    if not url:
        advice = f"Log in first, or add `-c {key}=URL`" if provider == "openai" else f"Set `{key}`"
        redirect.left_alone.append(f"Codex's files do not say which address it will use. {advice}")
        return
    # Codex tells ChatGPT's service by its path, and Azure by its host or by the provider's name.
    path = urlsplit(_CHATGPT).path if url == _CHATGPT else ""
    if address := redirect.address_for(str(url).removesuffix(path), f"`{key}`"):
        _override(redirect, key, address + path)
        if provider != "openai" and any(host in str(url) for host in _AZURE_HOSTS):
            _override(redirect, f"model_providers.{provider}.name", "Azure")


def _settings(home: Path, arguments: list[str]) -> dict[str, Any]:
    """Codex's settings. A project's file is left out, since it may not choose the provider."""
    files = [Path("/etc/codex/config.toml")]
    if not reading.has_flag(arguments, "--ignore-user-config"):
        files.append(home / "config.toml")
    if profile := reading.option_value(arguments, "-p", "--profile"):
        files.append(home / f"{profile}.config.toml")
    in_files = reading.merged(*(reading.toml_table(reading.text_of(path)) for path in files))
    overrides = map(_parsed_override, reading.option_values(arguments, *_OVERRIDE_OPTIONS).values())
    older_profile = reading.table_at(in_files, "profiles", str(profile or in_files.get("profile")))
    return reading.merged(in_files, older_profile, *overrides)


def _parsed_override(text: str) -> dict[str, Any]:
    """The settings of one `-c a.b=value`. A value that is not TOML is a string."""
    keys, _, raw = text.partition("=")
    value = reading.toml_table(f"value = {raw}").get("value", raw.strip().strip("'\""))
    for key in reversed(keys.strip().split(".")):
        value = {key: value}
    return dict(value)


def _address_of_login(login: dict[str, Any], settings: dict[str, Any]) -> str | None:
    """The address that goes with the kind of login. None if there is none yet, or it is in a keyring."""
    if os.environ.get("CODEX_API_KEY"):
        return _OPENAI
    if not login or settings.get("cli_auth_credentials_store") == "keyring":
        return None
    is_key = login["auth_mode"] == "apikey" if login.get("auth_mode") else login.get("OPENAI_API_KEY")
    return _OPENAI if is_key else _CHATGPT


def _is_personal(login: dict[str, Any]) -> bool:
    """Whether a login to ChatGPT is one person's, by the plan that its id token names."""
    try:
        payload = urlsafe_b64decode(str(reading.at(login, "tokens", "id_token")).split(".")[1] + "==")
    except (ValueError, IndexError):
        return False
    claims = reading.json_object(payload.decode(errors="replace"))
    return reading.at(claims, "https://api.openai.com/auth", "chatgpt_plan_type") in _PERSONAL_PLANS


def _override(redirect: Redirect, key: str, value: str) -> None:
    """Add a `-c` after the user's own, since the last one wins."""
    after = max(reading.option_values(redirect.arguments, *_OVERRIDE_OPTIONS), default=-1) + 1
    redirect.arguments[after:after] = ["-c", f"{key}={value}"]
