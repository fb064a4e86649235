"""Reads other tools' logs into the same runs that the store gives for ctxtrace's own traces.

`files` is the entry point. `formats` has a module for each log format, and says how to add one. The other
modules are what the formats share.
"""
