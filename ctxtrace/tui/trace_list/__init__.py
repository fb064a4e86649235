"""The screen that lists the traces."""
