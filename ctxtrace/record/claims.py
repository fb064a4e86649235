"""Keeps a call from being recorded twice: by a Python program's hooks, and by the proxy on its way.

Before a hook sends a model call, it *claims* it by adding the body's digest to a file that the proxy reads.
The request itself stays as it was. A call that the program's settings leave unrecorded is claimed too, so the
proxy never stores what the program kept private.
"""

import os
from collections import Counter
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

VARIABLE = "CTXTRACE_CLAIMS"
"""Names the file of the proxy that this process runs under, if it does."""
_DIGEST_BYTES = sha256().digest_size


def claim(body: bytes) -> None:
    """Tell the proxy, if there is one, that this process has seen to a call."""
    if path := os.environ.get(VARIABLE):
        # A daemon can outlive the proxy and its folder.
        with suppress(OSError), Path(path).open("ab") as file:
            file.write(sha256(body).digest())


class Claims:
    """The proxy's end of the file."""

    def __init__(self, path: Path) -> None:
        self._path, self._bytes_read = path, 0
        self._open: Counter[bytes] = Counter()

    def take(self, body: bytes) -> bool:
        """Whether a call was claimed. Each claim covers one call, since others may send the same body."""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._bytes_read)
            while len(digest := file.read(_DIGEST_BYTES)) == _DIGEST_BYTES:
                self._open[digest] += 1
                self._bytes_read += _DIGEST_BYTES
        if not self._open or (digest := sha256(body).digest()) not in self._open:
            return False
        self._open[digest] -= 1
        if not self._open[digest]:
            del self._open[digest]
        return True
