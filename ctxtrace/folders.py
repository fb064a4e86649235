"""Remembers the folders whose settings files still count after the program has left them.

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
        """Put a folder last in the list. Deleted ones are dropped, so that temporary ones do not pile up."""
        kept = [other for other in self.paths if other != path and os.path.isdir(other)]  # noqa: PTH112
        self.paths = [*kept, path]
        os.environ[self.variable] = "\n".join(self.paths)


started = Folders("CTXTRACE_STARTED_IN")
"""The working folders of this process and its ancestors when they imported ctxtrace."""
private = Folders("CTXTRACE_PRIVATE_FOLDERS")
"""The folders in which those processes found privacy settings, or a settings file that cannot be read."""


def note_start() -> None:
    """Add the working folder to `started`."""
    with suppress(OSError):  # the working folder may have been deleted
        started.add(os.getcwd())  # noqa: PTH109 - pathlib is slow to import
