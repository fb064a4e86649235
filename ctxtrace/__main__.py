"""Runs the command line for `python -m ctxtrace`."""

from ctxtrace.cli import main

main()
