"""Masks a call's own key where a provider repeats it. Such a key need have no known format."""

from ctxtrace.model import Json

_SHORTEST_KEY = 8
"""A shorter key is a stand-in such as "none", and masking it would spoil ordinary words."""
_MASKED_KEY = "[masked:key]"


def without_key(value: Json, key: str) -> Json:
    """A copy of a text or of JSON with a marker in place of the key."""
    if isinstance(value, str):
        return value.replace(key, _MASKED_KEY) if len(key) >= _SHORTEST_KEY else value
    if isinstance(value, list):
        return [without_key(item, key) for item in value]
    if isinstance(value, dict):
        return {without_key(name, key): without_key(item, key) for name, item in value.items()}
    return value
