"""Follows a goal or a constraint from step to step."""
