"""Analyses of traces that checks and reports share: events, diffs, blame, metrics and tracking."""
