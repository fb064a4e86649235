"""Loads families.toml, which says how each family of models turns a request into tokens."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files

from ctxtrace.model import Json

Terms = Mapping[str, float]
"""The amount of each *term*, a thing that costs tokens: `{"text": 120, "message": 3}`. See families.toml."""


@dataclass(frozen=True, slots=True, eq=False)
class Family:
    """Models that count tokens in the same way. The comments in families.toml explain the fields."""

    name: str
    models: str
    vocabulary: str
    ratio: float
    doubt: float
    tools: str
    schema: str
    data: str
    keeps_reasoning: bool
    drops_think_tags: bool
    cost: Terms
    like: str = ""
    preamble: tuple[int, int] = (0, 0)
    """The tokens of the prompt that is added for tools: if the model may call one, and if it must."""

    def tokens(self, terms: Terms) -> float:
        """What these terms cost in all, in tokens."""
        return sum(self.cost.get(term, 0) * amount for term, amount in terms.items())


@cache
def constants() -> dict[str, Json]:
    """The content of families.toml."""
    return tomllib.loads(files(__package__).joinpath("families.toml").read_text(encoding="utf-8"))


@cache
def families() -> dict[str, Family]:
    """Every family by name, with the fields and costs that it inherits through `like` filled in."""
    merged: dict[str, Json] = {}
    for name, fields in constants()["family"].items():
        base = merged[fields["like"]] if "like" in fields else {}
        merged[name] = base | fields | {"cost": base.get("cost", {}) | fields.get("cost", {})}
    return {name: Family(name, **fields) for name, fields in merged.items()}


@lru_cache(maxsize=256)
def family_of(model: str | None) -> Family:
    """A model's family, with that model's preamble. An unknown model, or None, gets the family `other`."""
    name = (model or "").lower()
    family = next(family for family in reversed(families().values()) if re.search(family.models, name))
    return replace(family, preamble=tuple(row_for("preamble", name).get("tokens", family.preamble)))


def is_known(model: str | None) -> bool:
    """Whether a model's name shows its family. A deployment's alias, such as "prod-chat", does not."""
    return family_of(model).name != "other"


def row_for(table: str, model: str) -> dict[str, Json]:
    """The first row of the table `preamble` or `image` whose pattern matches a model. Empty if none does."""
    return next((row for row in constants()[table] if re.search(row["models"], model.lower())), {})
