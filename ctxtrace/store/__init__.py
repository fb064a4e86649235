"""Writes, reads and finds trace files, and reads baselines. docs/trace-format.md describes both formats."""

FORMAT = 1
"""The version of the trace format that this release writes and reads."""
BASELINE_KEY = "ctxtrace_baseline"
"""The first key of a baseline file, which holds its version."""
