"""Answers "does this text still say that?", offline, in English and Chinese."""
