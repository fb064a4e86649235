"""Helpers for plain data: JSON values, compressed bytes and URLs."""
