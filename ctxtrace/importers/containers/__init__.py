"""Turns the logs that are not JSON text into lines of JSON, which is all that the formats read."""
