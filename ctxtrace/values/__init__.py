"""Helpers for JSON values: encoding any Python object, finding media, walking leaves and reading text."""
