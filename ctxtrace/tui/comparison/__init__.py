"""The screen that shows two runs side by side."""
