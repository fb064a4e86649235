"""Points Gemini CLI at the proxy. It has a variable for each way to log in, which a `.env` file may set."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from ctxtrace.record.launch.programs import reading, sdks
from ctxtrace.record.launch.redirect import Redirect

_BASE_URL = "GOOGLE_GEMINI_BASE_URL"
_GEMINI_API = sdks.DEFAULT_ADDRESSES[_BASE_URL]
_CODE_ASSIST = "https://cloudcode-pa.googleapis.com"
_MULTI_REGIONS = ("us", "eu")
_OTHER_LOGINS = ("GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI")
_READ_WHEN_UNTRUSTED = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION")
_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/GeminiCli", "win32": r"C:\ProgramData\gemini-cli"}
_REROUTE_SCRIPT = """
const [provider, proxy] = %s, send = globalThis.fetch;
globalThis.fetch = (url, options) =>
  send(String(url).startsWith(provider + "/") ? proxy + String(url).slice(provider.length) : url, options);
"""


def point(redirect: Redirect) -> None:
    """Point the variables of all the logins at the proxy, since the user may choose one in the session."""
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    is_trusted = _is_trusted(home, redirect.arguments)
    settings = _settings(home, is_trusted)
    in_file = _variables_in_file(home, is_trusted)
    variables = {**in_file, **os.environ}
    if _runs_in_container(redirect.arguments, variables, settings):
        redirect.left_alone.append("Gemini CLI's sandbox is a container, which cannot reach the proxy")
        return
    redirect.use_network_of({name: value for name, value in in_file.items() if name not in os.environ})
    redirect.point("CODE_ASSIST_ENDPOINT", variables.get("CODE_ASSIST_ENDPOINT") or _CODE_ASSIST)
    redirect.point("GOOGLE_VERTEX_BASE_URL", variables.get("GOOGLE_VERTEX_BASE_URL") or _vertex(variables))
    has_chosen = reading.at(settings, "security", "auth", "selectedType")
    has_chosen = has_chosen or any(variables.get(name) == "true" for name in _OTHER_LOGINS)
    if has_chosen or variables.get(_BASE_URL):
        redirect.point(_BASE_URL, variables.get(_BASE_URL) or _GEMINI_API)
    else:
        _reroute_fetch(redirect)


def _reroute_fetch(redirect: Redirect) -> None:
    """Send calls with an API key to the proxy without the variable, by a script that Node runs first.

    With no saved login, the variable would choose the login `gateway`, which a headless run refuses. And a
    login that we chose for it would change the system prompt.
    """
    script = redirect.scratch / "reroute.cjs"
    addresses = json.dumps([_GEMINI_API, redirect.address_for(_GEMINI_API, _BASE_URL)])
    script.write_text(_REROUTE_SCRIPT % addresses, "utf-8")
    option = f"--require {json.dumps(str(script), ensure_ascii=False)}"
    redirect.variables["NODE_OPTIONS"] = f"{os.environ.get('NODE_OPTIONS', '')} {option}".lstrip()


def _vertex(variables: dict[str, str]) -> str:
    """The address of Vertex AI for the user's region. An API key goes to no region."""
    location = variables.get("GOOGLE_CLOUD_LOCATION") or "global"
    if location in _MULTI_REGIONS:
        return f"https://aiplatform.{location}.rep.googleapis.com"
    if location == "global" or variables.get("GOOGLE_API_KEY"):
        return "https://aiplatform.googleapis.com"
    return f"https://{location}-aiplatform.googleapis.com"


def _runs_in_container(arguments: list[str], variables: dict[str, str], settings: dict[str, Any]) -> bool:
    sandbox: Any = variables.get("GEMINI_SANDBOX") or reading.has_flag(arguments, "-s", "--sandbox")
    sandbox = sandbox or reading.at(settings, "tools", "sandbox")
    if isinstance(sandbox, dict):
        sandbox = sandbox.get("enabled") and (sandbox.get("command") or True)
    kind = str(sandbox or False).lower()
    is_seatbelt = kind == "sandbox-exec" or (sys.platform == "darwin" and kind in ("1", "true"))
    return kind not in ("0", "false") and not is_seatbelt


def _settings(home: Path, is_trusted: bool) -> dict[str, Any]:
    folder = Path(_SYSTEM_FOLDERS.get(sys.platform, "/etc/gemini-cli"))
    system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or folder / "settings.json")
    project = [Path(".gemini/settings.json")] if is_trusted else []
    files = [system.parent / "system-defaults.json", home / ".gemini/settings.json", *project, system]
    return reading.merged(*(reading.json_in(path) for path in files))


def _variables_in_file(home: Path, is_trusted: bool) -> dict[str, str]:
    """What it takes from the nearest `.env`. An untrusted folder must not choose where a key is sent."""
    names = (".gemini/.env", ".env") if is_trusted else (".env",)
    files = (folder / name for folder in (*reading.here_and_above(), home) for name in names)
    variables = next((reading.dotenv(path) for path in files if os.path.exists(path)), {})  # noqa: PTH110
    return {name: value for name, value in variables.items() if is_trusted or name in _READ_WHEN_UNTRUSTED}


def _is_trusted(home: Path, arguments: list[str]) -> bool:
    """Whether it trusts the working folder. The rule for the nearest folder decides."""
    if reading.has_flag(arguments, "--skip-trust"):
        return True
    if (forced := os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return forced == "true"
    if reading.at(_settings(home, is_trusted=False), "security", "folderTrust", "enabled") is False:
        return True
    rules = reading.json_in(home / ".gemini/trustedFolders.json")
    levels = {
        Path(path).parent if level == "TRUST_PARENT" else Path(path): level for path, level in rules.items()
    }
    nearest = next((levels[folder] for folder in reading.here_and_above() if folder in levels), None)
    return nearest in ("TRUST_FOLDER", "TRUST_PARENT")
