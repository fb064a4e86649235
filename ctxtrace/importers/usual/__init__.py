"""Finds the logs that coding agents have left on this computer, and tells them apart without importing them.

`folders` says where each agent keeps its logs, and `preview` reads a project and a request from their start.
"""
