"""Counts an image's tokens by the providers' published formulas: the `image` table of families.toml."""

from math import ceil, floor, sqrt

from ctxtrace.tokens.families import row_for


def image_tokens(model: str, dimensions: tuple[int, int] | None, low_detail: bool = False) -> int:
    """An image's tokens for a model. Zero if no formula is known, or if it needs dimensions that are not."""
    row = row_for("image", model)
    if "flat" in row or (low_detail and "base" in row):
        return int(row.get("flat") or row["base"])
    if not (row and dimensions and all(dimensions)):
        return 0
    scale = min(1, row.get("longest", max(dimensions)) / max(dimensions))
    scale = min(scale, row.get("shortest", min(dimensions)) / min(dimensions))
    across, down = (max(1, round(side * scale)) / row["cell"] for side in dimensions)
    cells = ceil(across) * ceil(down)
    if cells > row.get("most", cells):
        # Shrink it to the area of `most` cells, and then until one side is a whole number of cells.
        scale = sqrt(row["most"] / (across * down))
        across, down = across * scale, down * scale
        scale = min(max(1, floor(across)) / across, max(1, floor(down)) / down)
        cells = min(row["most"], ceil(round(across * scale, 6)) * ceil(round(down * scale, 6)))
    # Rounding first keeps a floating-point error from adding a token.
    return ceil(round(float(row.get("base", 0) + row["rate"] * cells), 6))
