"""The health rules, one file or folder for each. `checks/rule.py` explains how to write one."""
