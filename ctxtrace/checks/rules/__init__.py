"""The health rules, one file or folder for each."""
