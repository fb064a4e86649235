"""The replay, which shows one trace a step at a time: its screen, and a module for each pane."""
