"""A command and its environment, as they are changed so that its model calls go through the proxy."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.request import getproxies, getproxies_environment

from ctxtrace.errors import CtxtraceError

_NO_PROXY_VARIABLES = ("NO_PROXY", "no_proxy")
_NETWORK_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS")
_LOOPBACK = "127.0.0.1"


class Redirect:
    """What to run. A module of `programs/` changes it, and never a file of the user's.

    `program` is the words that start the program, such as `npx @openai/codex`. `relay_to` is the proxy's, and
    `scratch` is a private folder that lasts as long as the command.
    """

    def __init__(
        self, program: list[str], arguments: list[str], relay_to: Callable[[str], str], scratch: Path
    ) -> None:
        self.program, self.arguments, self.scratch = program, arguments, scratch
        self.variables: dict[str, str] = {}
        """What is set on top of the user's environment."""
        self.remarks: list[str] = []
        """What the user is told before the command starts."""
        self.left_alone: list[str] = []
        """Why some calls will not go through the proxy, each as the end of a sentence."""
        self._relay_to = relay_to
        self._addresses: dict[str, str] = {}
        self._network: dict[str, str] = {}

    def use_network_of(self, variables: Mapping[str, str]) -> None:
        """Take the HTTP proxy and certificates that the program's own files name. Call this first."""
        self._network |= {
            name: value for name, value in variables.items() if name.upper() in _NETWORK_VARIABLES
        }

    def address_for(self, url: str, origin: str) -> str | None:
        """The proxy's address for `url`. None if it cannot be relayed, which is noted with its `origin`."""
        try:
            with _environment_with(self._network):
                self._addresses[url] = self._addresses.get(url) or self._relay_to(url)
        except CtxtraceError as error:
            self.left_alone.append(f"{origin} cannot be relayed: {str(error).removesuffix('.')}")
        return self._addresses.get(url)

    def point(self, variable: str, url: str) -> None:
        """Set a base-address variable to the proxy's address for `url`."""
        if address := self.address_for(url, variable):
            self.variables[variable] = address

    def exempt_loopback(self) -> None:
        """Add loopback to NO_PROXY, so that the program does not ask the network's proxy for ours."""
        if getproxies() and not getproxies_environment():
            return  # any such variable would make Python ignore the proxy in macOS's or Windows' settings
        known = {**os.environ, **self._network}
        for name in _NO_PROXY_VARIABLES:
            hosts = known.get(name) or known.get(name.swapcase()) or ""
            if hosts != "*":  # which stands for every host only when it is alone
                self.variables[name] = f"{hosts},{_LOOPBACK}".removeprefix(",")


@contextmanager
def _environment_with(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables in this process during a `with` block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
