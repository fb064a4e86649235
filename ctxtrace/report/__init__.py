"""Turns results into JSON, and into lines of rich `Text` that the command line and the terminal UI share.

Each command has a module or a folder here. A `width` is in terminal cells, and `colour` says whether the
output can show colours.
"""
