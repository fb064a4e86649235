"""Turns a reference into traces: finds its files, joins them into runs, and interprets each run."""
