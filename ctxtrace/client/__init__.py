"""Sends a recorded context to a model again, as it was or changed. Only `rerun` and `why` use it.

A variant goes from sections (`variants.py`) to units (`units.py`), to calls with their results (`pairs.py`),
to messages (`turns.py`), and then through a writer in `providers/writing/` to a request (`sender.py`).
"""
