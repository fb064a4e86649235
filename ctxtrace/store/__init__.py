"""The trace file: writing it, reading it and finding it. docs/trace-format.md describes it."""

FORMAT = 1


BASELINE_KEY = "ctxtrace_baseline"
