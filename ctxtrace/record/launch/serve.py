"""Serves a proxy until the process is told to stop."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress

from ctxtrace import settings
from ctxtrace.record.launch import summary
from ctxtrace.record.proxy import Proxy
from ctxtrace.record.scope import fresh_id

_STOPPING = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


def serve_until_stopped(upstream: str, port: int, announce: Callable[[str], object]) -> str:
    """Relay to `upstream` until Ctrl-C or a signal. Returns a sentence that says what was recorded.

    `announce` is given the proxy's address once it listens.
    """
    began = time.time()
    with Proxy(f"proxy-{fresh_id()}") as proxy, suppress(KeyboardInterrupt):
        address = proxy.relay_to(upstream, port)
        for number in _STOPPING:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, _stop)
        announce(address)
        while True:
            time.sleep(3600)
    chosen = settings.current()
    return summary.recorded({chosen.dir}, chosen, began) or f"nothing was recorded: {proxy.why_nothing()}."


def _stop(*_: object) -> None:
    """End the wait. A second signal is ignored, since it would lose the calls that are not yet on disk."""
    for number in _STOPPING:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
