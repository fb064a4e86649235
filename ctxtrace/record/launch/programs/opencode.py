"""Points OpenCode at the proxy, by the settings in OPENCODE_CONFIG_CONTENT, which override its files.

It has a hundred providers, whose addresses come from a catalogue, from files and from servers. So OpenCode
itself is asked for them before the command starts.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from ctxtrace.record.launch.programs import reading, sdks
from ctxtrace.record.launch.redirect import Redirect
from ctxtrace.values.grouping import grouped

_CONTENT = "OPENCODE_CONFIG_CONTENT"
_ANSWER_SECONDS = 60
_PRINTED_OBJECT = re.compile(r"^\{$.*?(?:^\}$|\Z)", re.MULTILINE | re.DOTALL)
_PACKAGE_ADDRESSES = {
    "@ai-sdk/anthropic": "https://api.anthropic.com/v1",
    "@ai-sdk/google": "https://generativelanguage.googleapis.com/v1beta",
    "@ai-sdk/groq": "https://api.groq.com/openai/v1",
    "@ai-sdk/mistral": "https://api.mistral.ai/v1",
    "@ai-sdk/openai": sdks.DEFAULT_ADDRESSES["OPENAI_BASE_URL"],
    "@ai-sdk/openai-compatible": "",
    "@ai-sdk/xai": "https://api.x.ai/v1",
    "@openrouter/ai-sdk-provider": "https://openrouter.ai/api/v1",
}
"""The packages that can be relayed, each with the address that it uses if it is given none."""
_PACKAGE_VARIABLES = {"@ai-sdk/anthropic": "ANTHROPIC_BASE_URL", "@ai-sdk/openai": "OPENAI_BASE_URL"}

_Model = dict[str, Any]


def point(redirect: Redirect) -> None:
    """Give each provider that the user can use an address of the proxy's."""
    given = reading.json_object(os.environ.get(_CONTENT, ""))
    # One after the other: two that start at once on a new database make each other fail.
    models, settings = _ask(redirect, "models", "--verbose"), _ask(redirect, "debug", "config")
    if not (models and settings):
        redirect.left_alone.append("`opencode models --verbose` or `opencode debug config` failed")
        return
    if os.environ.get(_CONTENT) and not given and os.environ[_CONTENT].strip() != "{}":
        redirect.left_alone.append(f"{_CONTENT} is not plain JSON, so nothing can be added to it")
        return
    configured = reading.table_at(settings[0], "provider")
    by_provider = grouped((str(model.get("providerID")), model) for model in models)
    # With no model chosen, OpenCode takes the first provider that its settings name, so none may be added.
    may_add = not configured or _has_chosen_model(settings[0], redirect.arguments)
    changes = {
        provider: _change(
            redirect, provider, its_models, reading.at(configured, provider, "options", "baseURL")
        )
        for provider, its_models in by_provider.items()
        if may_add or provider in configured
    }
    redirect.variables[_CONTENT] = json.dumps(
        reading.merged(given, {"provider": changes}), ensure_ascii=False
    )


def _change(redirect: Redirect, provider: str, models: list[_Model], own_url: str | None) -> dict[str, Any]:
    """The settings that send one provider's calls through the proxy. Empty if it is left alone."""
    logins = _read_state("XDG_DATA_HOME", ".local/share", "auth.json")
    if reading.at(logins, provider, "type") == "oauth":
        redirect.left_alone.append(f"the login to {provider} chooses its own address")
        return {}
    urls = {model.get("id"): _url_of(model, own_url) for model in models}
    if not all(urls.values()):
        redirect.left_alone.append(f"the provider {provider} signs its requests or builds its own address")
        return {}
    addresses = {url: _address_for(redirect, url, provider) for url in set(urls.values())}
    if not all(addresses.values()):
        return {}
    if len(addresses) == 1:
        return {"options": {"baseURL": addresses.popitem()[1]}}
    return {"models": {name: {"provider": {"api": addresses[url]}} for name, url in urls.items()}}


def _url_of(model: _Model, own_url: str | None) -> str:
    """The address that a model's calls would go to. Empty if the proxy cannot stand in for it."""
    package = str(reading.at(model, "api", "npm"))
    if package not in _PACKAGE_ADDRESSES:
        return ""
    in_shell = os.environ.get(_PACKAGE_VARIABLES.get(package, ""))
    url = str(own_url or reading.at(model, "api", "url") or in_shell or _PACKAGE_ADDRESSES[package])
    return "" if "${" in url or str(model.get("providerID")).startswith("google-vertex") else url


def _address_for(redirect: Redirect, url: str, provider: str) -> str | None:
    """The proxy's address for a URL, with the URL's own path, so that one port serves each host."""
    origin = "/".join(url.split("/")[:3])
    address = redirect.address_for(origin, f"the address of {provider}")
    return address and address + url.removeprefix(origin)


def _has_chosen_model(settings: dict[str, Any], arguments: list[str]) -> bool:
    recent = _read_state("XDG_STATE_HOME", ".local/state", "model.json").get("recent")
    return bool(settings.get("model") or reading.has_flag(arguments, "-m", "--model") or recent)


def _read_state(variable: str, usual_folder: str, name: str) -> dict[str, Any]:
    folder = Path(os.environ.get(variable) or Path.home() / usual_folder)
    return reading.json_in(folder / "opencode" / name)


def _ask(redirect: Redirect, *question: str) -> list[dict[str, Any]]:
    """The JSON objects that a command of OpenCode's prints in the project's folder. Empty if it fails."""
    named = reading.option_value(redirect.arguments, "--dir") or next(iter(redirect.arguments), ".")
    program = shutil.which(redirect.program[0]) or redirect.program[0]
    pure = ["--pure"] if reading.has_flag(redirect.arguments, "--pure") else []
    with TemporaryFile() as output:  # it may exit before a pipe has taken all that it printed
        try:
            subprocess.run(
                [Path(program).absolute(), *redirect.program[1:], *question, *pure],
                cwd=named if named != "run" and os.path.isdir(named) else None,  # noqa: PTH112
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=_ANSWER_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return []
        output.seek(0)
        printed = output.read().decode(errors="replace").replace("\r\n", "\n")
    return [reading.json_object(text) for text in _PRINTED_OBJECT.findall(printed)]
