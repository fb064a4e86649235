"""Finds the credentials in a text.

- `shapes`: keys that are known by their own look, such as `sk-ant-...` or a PEM block.
- `places`: credentials that are known by where they stand, such as in a URL or after `Bearer`.
- `assignments`: values given to a telling name. `forms` reads them, and `names` and `values` judge the parts.
- `clues`: a quick look that chooses which of these to run.

Every repeat in a pattern is possessive or bounded, so time grows in line with the text.
"""

from ctxtrace.pieces.privacy.secrets.clues import finders_for
from ctxtrace.pieces.privacy.secrets.hits import Finder, Hit

__all__ = ["Finder", "Hit", "finders_for"]
