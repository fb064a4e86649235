"""Sets up recording at Python's start, and then runs the user's own sitecustomize, which this one hides.

Any Python may run this file, however old, so it keeps to what all of them can parse.
"""
# ruff: noqa: PTH100, PTH118, PTH120, PTH123

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
_notes = os.environ.get("CTXTRACE_RUN")

try:
    if _notes:
        _can_record = sys.version_info >= (3, 11) and __import__("_ctxtrace_watch").watch()
        # The note tells `ctxtrace run` whether this interpreter could record.
        with open(os.path.join(_notes, "started" if _can_record else "unable"), "wb") as _note:
            _note.write(os.fsencode(sys.executable) if hasattr(os, "fsencode") else sys.executable.encode())
except Exception:  # as when a daemon outlives the command, whose notes are then gone
    pass

sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _here]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as _error:
    if getattr(_error, "name", __name__) != __name__:  # the user's exists, and an import in it failed
        raise
finally:
    sys.modules.setdefault(__name__, _this)
