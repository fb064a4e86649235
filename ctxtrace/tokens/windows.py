"""Looks up the context windows of a model: in `windows.toml`, and then in genai-prices."""

from functools import lru_cache
from typing import NamedTuple

from ctxtrace.tokens.catalog import is_local, listings_of, names_of, window_row


class Listed(NamedTuple):
    """What is known of a model's window, in tokens. `windows.toml` describes the fields."""

    tokens: int
    others: tuple[int, ...] = ()
    input_only: bool = False


@lru_cache(maxsize=256)
def windows_of(model: str) -> Listed | None:
    """None if the model is not listed, or if it is run locally, where whoever runs it chooses the window."""
    if is_local(model):
        return None
    if row := window_row(model):
        return Listed(row["tokens"], tuple(row.get("others", ())), row.get("input_only", False))
    for name in names_of(model):
        if window := max((listing.model.context_window or 0 for listing in listings_of(name)), default=0):
            return Listed(window)
    return None
