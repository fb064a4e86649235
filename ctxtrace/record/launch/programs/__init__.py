"""How each kind of program is pointed at the proxy. `sdks.py` is for any that is not a known coding agent.

A module has a function `point`, which finds the address that the program would have used, and changes a
`Redirect` so that it uses the proxy's. Where that might break the program, it leaves the address alone and
says why. To add an agent, write such a module and list it in `_AGENTS`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ctxtrace.record.launch.programs import claude_code, codex, gemini_cli, opencode, sdks
from ctxtrace.record.launch.redirect import Redirect

_AGENTS = (
    ("claude", "@anthropic-ai/claude-code", claude_code.point),
    ("codex", "@openai/codex", codex.point),
    ("gemini", "@google/gemini-cli", gemini_cli.point),
    ("opencode", "opencode-ai", opencode.point),
)
"""Each agent's command and npm package."""
_JAVASCRIPT = ("node", "npx", "bun", "bunx", "deno")
_PACKAGE_RUNNERS = (["npx"], ["bunx"], ["bun", "x"], ["npm", "exec"], ["pnpm", "dlx"], ["yarn", "dlx"])
_RUNNER_OPTIONS_WITH_VALUE = ("-p", "--package", "--registry", "--cache", "--prefix")
_WINDOWS_SUFFIXES = (".exe", ".cmd", ".bat")


class Program(NamedTuple):
    """What a command starts."""

    name: str
    length: int
    """How many of the command's words start it. The rest are its own arguments."""
    point: Callable[[Redirect], None]
    needs_proxy: bool
    """Whether the proxy is the default for it."""


def recognise(command: list[str]) -> Program:
    """The program of a command: Codex for `codex exec` and for `npx -y @openai/codex@latest exec`."""
    file = Path(command[0].lower())
    name = file.stem if file.suffix in _WINDOWS_SUFFIXES else file.name
    words = [name, *command[1:]]
    position = _package_position(words)
    package = words[position][:1] + words[position][1:].partition("@")[0]  # without its version
    for agent, agent_package, point in _AGENTS:
        if package in (agent, agent_package):
            return Program(agent, position + 1, point, needs_proxy=True)
    return Program(name, 1, sdks.point, needs_proxy=name in _JAVASCRIPT)


def _package_position(words: list[str]) -> int:
    """Which word names what a runner such as npx is to run. 0 for any other command."""
    for runner in _PACKAGE_RUNNERS:
        if words[: len(runner)] == runner:
            for position in range(len(runner), len(words)):
                if not (words[position].startswith("-") or words[position - 1] in _RUNNER_OPTIONS_WITH_VALUE):
                    return position
    return 0
