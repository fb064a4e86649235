"""Work on plain strings, with no knowledge of traces."""
