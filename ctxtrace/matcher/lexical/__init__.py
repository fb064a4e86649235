"""The matcher that goes by words, quantities and word lists."""
