"""Matching by key terms, quantities and word lists. `ctxtrace.matcher` explains the method.

In these modules a "claim" is one clause of the constraint that is being looked for.
"""
