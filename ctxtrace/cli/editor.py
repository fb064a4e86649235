"""Lets the user change a text in their editor."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxtrace.errors import CtxtraceError

_STANDARD_ERROR = 2


def edited(text: str) -> str:
    """The text as it was saved in `$VISUAL` or `$EDITOR`. The file is private, and is removed afterwards."""
    given = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not given:
        raise CtxtraceError("--edit needs an editor. Set EDITOR, as in EDITOR=nano or EDITOR='code --wait'.")
    with TemporaryDirectory(prefix="ctxtrace-") as folder:
        file = Path(folder, "context.txt")
        file.write_text(text, "utf-8")
        try:
            words = [word.strip('"') for word in shlex.split(given, posix=sys.platform != "win32")]
            # Standard output may be a pipe that waits for the result.
            status = subprocess.run([*words, file], stdout=_STANDARD_ERROR, check=False).returncode
        except (OSError, ValueError) as error:
            raise CtxtraceError(f"the editor {given!r} cannot be started: {error}.") from None
        if status:
            raise CtxtraceError(f"the editor ended with status {status}, so nothing was sent.")
        try:
            return file.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise CtxtraceError("the file was not saved as UTF-8, so nothing was sent.") from None
