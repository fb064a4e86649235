"""The baseline file: its schema, its notation and its reader."""
