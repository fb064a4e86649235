"""Cuts a message into sections by its headings, XML tags, `tag()` marks and part names."""
