"""The parts of the pytest plugin that are imported only when they are needed."""

FOLDER = "__contexts__"
"""The folder of baselines that sits beside test modules. It has a subfolder for each module."""
