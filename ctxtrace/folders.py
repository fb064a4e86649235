"""The folders whose settings files still count after the program has left them.

`import ctxtrace` loads this, before the program can change directory, so it imports next to nothing.
Both lists are kept in variables too, one folder a line, which is how child processes get them.
"""

import os
from contextlib import suppress


class Folders:
    """A list of folders, oldest first, that begins with those of the parent process."""

    def __init__(self, variable: str) -> None:
        self.variable = variable
        self.paths = [path for path in os.environ.get(variable, "").split("\n") if path]

    def add(self, path: str) -> None:
        """Deleted folders are dropped, so that a series of temporary ones does not pile up."""
        kept = [other for other in self.paths if other != path and os.path.isdir(other)]  # noqa: PTH112
        self.paths = [*kept, path]
        os.environ[self.variable] = "\n".join(self.paths)


started = Folders("CTXTRACE_STARTED_IN")
"""Where this process and its ancestors were when they imported ctxtrace."""
private = Folders("CTXTRACE_PRIVATE_FOLDERS")
"""Where they have since found a file with privacy settings, or one that cannot be read."""


def note_start() -> None:
    with suppress(OSError):  # the working folder may have been deleted
        started.add(os.getcwd())  # noqa: PTH109 - pathlib is slow to import
