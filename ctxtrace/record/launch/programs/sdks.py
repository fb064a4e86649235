"""Points a program that uses the providers' SDKs at the proxy, by the variables that they read.

A `.env` file does not override a variable that is set, so ours would hide the file's address, and the
program's key would go to the wrong provider. The address is therefore looked for in those files too.
"""

import os
from pathlib import Path

from ctxtrace.record.launch.programs import claude_code, reading
from ctxtrace.record.launch.redirect import Redirect

DEFAULT_ADDRESSES = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": claude_code.ANTHROPIC,
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
}
_WITHOUT_DEFAULT = ("OPENAI_API_BASE", "AZURE_OPENAI_ENDPOINT", "GOOGLE_VERTEX_BASE_URL")
"""Variables that are pointed only if the user has set them."""
_USUAL_FILES = (".env", ".env.local")
_TEMPLATE_WORDS = ("example", "sample", "template", "dist")

_Files = dict[Path, dict[str, str]]
"""The variables in each `.env` file."""


def point(redirect: Redirect) -> None:
    """Point each variable at a proxy for the address that it had, or else for the SDKs' default."""
    loaded, doubtful = _dotenv_files(redirect.arguments)
    for variables in loaded.values():
        redirect.use_network_of({name: value for name, value in variables.items() if name not in os.environ})
    defaults = dict(DEFAULT_ADDRESSES)
    names = [*os.environ, *(name for variables in (loaded | doubtful).values() for name in variables)]
    if any(name.startswith("AZURE_OPENAI_") for name in names):
        # Azure's client would take it for its own address, or refuse to start.
        del defaults["OPENAI_BASE_URL"]
        redirect.remarks.append("OPENAI_BASE_URL gets no default, since that would break Azure's client.")
    for name in (*DEFAULT_ADDRESSES, *_WITHOUT_DEFAULT):
        url = _address(name, defaults.get(name), loaded, doubtful, redirect)
        if url:
            redirect.point(name, url)
        if url and name == "ANTHROPIC_BASE_URL":
            claude_code.prepare_for_agent_sdk(redirect, url)


def _address(
    name: str, default: str | None, loaded: _Files, doubtful: _Files, redirect: Redirect
) -> str | None:
    """The address that a variable would have given the program. None if it has none, or that is uncertain."""
    if name in os.environ:
        return os.environ[name] or default
    found = {path: variables[name] for path, variables in (loaded | doubtful).items() if variables.get(name)}
    if not found:
        return default
    url, files = next(iter(found.values())), " and ".join(map(str, found))
    if set(found.values()) != {url} or "$" in url or found.keys().isdisjoint(loaded):
        redirect.left_alone.append(f"what {name} becomes by {files} is uncertain. Set it in the shell")
        return None
    redirect.remarks.append(f"the proxy takes {name} from {files}.")
    return url


def _dotenv_files(arguments: list[str]) -> tuple[_Files, _Files]:
    """The `.env` files that the program is taken to load, and the others that it might load."""
    named = [*reading.option_values(arguments, "--env-file", "--env-file-if-exists").values()]
    named += filter(None, [os.environ.get("DOTENV_CONFIG_PATH")])
    if named:  # of these the last one wins
        layers = [reading.dotenv(Path(name)) for name in named]
        return {Path(named[-1]): reading.merged(*layers)}, {}
    scripts = [Path(word) for word in arguments if os.path.isfile(word)]  # noqa: PTH113 - a word may be too long
    folders = [Path(), *(script.parent for script in scripts[:1])]
    usual = [folder / name for folder in folders for name in _USUAL_FILES]
    others = [path for folder in folders for pattern in (".env.*", "*.env") for path in folder.glob(pattern)]
    others += [folder / ".env" for folder in Path.cwd().parents]
    doubtful = [path for path in sorted(others) if not any(word in path.name for word in _TEMPLATE_WORDS)]
    return {path: reading.dotenv(path) for path in usual}, {path: reading.dotenv(path) for path in doubtful}
