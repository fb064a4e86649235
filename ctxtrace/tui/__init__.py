"""The terminal UI, with a folder for each screen."""
