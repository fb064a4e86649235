"""Cuts a request into pieces, fingerprints and masks them, and puts them together again."""
