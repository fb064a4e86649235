"""Helpers for JSON values: encoding any Python object, walking leaves and reading text."""
