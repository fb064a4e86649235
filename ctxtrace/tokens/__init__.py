"""Counts tokens offline, and looks up each model's window and prices. docs/counting.md has the method."""
