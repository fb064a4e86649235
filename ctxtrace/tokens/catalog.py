"""Looks a model up in the settings, in `windows.toml`, and in the offline data of genai-prices."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from ctxtrace import settings
from ctxtrace.model import Json, Step
from ctxtrace.patterns import lazy_pattern

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider

_BEDROCK_ID = lazy_pattern(r"([a-z-]+\.){1,2}[a-z]")
"""The start of a model id on Amazon Bedrock, such as "us.anthropic.claude-sonnet-4"."""
_LOCAL = lazy_pattern(
    r"""^(?:ollama(?:_chat)?|lm_?studio|(?:hosted_)?vllm|llamafile|mlx-community)/ | ^[/~] | \.gguf$
    | :(?:latest | [ae]?(?:\d+x)?[\d.]+[bm]\b | (?:.*-)?(?:i?q\d|b?fp?16))""",
    re.VERBOSE | re.IGNORECASE,
)
"""The name of a model that people run themselves: "ollama/qwen3", "deepseek-r1:8b" or "/models/a.gguf"."""


class Listing(NamedTuple):
    """One provider's entry for a model in genai-prices."""

    provider: "Provider"
    model: "ModelInfo"


def names_of(model: str) -> list[str]:
    """The names to look a model up by, in lower case: as given, then without a prefix such as `openai/`."""
    return list(dict.fromkeys((model.lower(), model.lower().rpartition("/")[2])))


def is_local(model: str) -> bool:
    """Whether the name shows a model that is run locally, to which no host's listing applies."""
    return bool(_LOCAL.search(model))


def is_free(model: str) -> bool:
    """Whether the name shows a model that costs nothing a token: a local one, or OpenRouter's `:free`."""
    return is_local(model) or model.lower().endswith(":free")


def model_behind(step: Step, served: str | None = None) -> str | None:
    """The name by which to look up the prices and the window of a step. None if no model is named.

    A request may name an alias, such as an Azure deployment, so the reply's model comes first (or `served`).
    The request's name wins if it has settings or is free, or if it adds a host: "groq/" or a Bedrock id.
    """
    asked, served = step.model, served or step.answer.model
    if not (asked and served) or asked == served:
        return asked or served
    is_own_round = served == step.answer.model
    is_chosen = is_own_round and (overrides_of(asked) or is_free(asked))
    if is_chosen or (served.lower() in asked.lower() and _is_known(asked)):
        return asked
    return served if _is_known(served) else asked


def _is_known(model: str) -> bool:
    if is_free(model) or overrides_of(model) or window_row(model):
        return True
    return any(map(listings_of, names_of(model)))


def overrides_of(model: str) -> dict[str, float]:
    """The window and the prices that the settings give for a model. Empty if they give none."""
    models = settings.current().models or {}
    return next((models[name] for name in names_of(model) if name in models), {})


@lru_cache(maxsize=256)
def window_row(model: str) -> dict[str, Json]:
    """The model's row in `windows.toml`. Empty if it has none."""
    return next((row for row in _window_rows() if re.search(row["models"], model.lower())), {})


@cache
def _window_rows() -> Json:
    return tomllib.loads(files(__package__).joinpath("windows.toml").read_text(encoding="utf-8"))["window"]


@lru_cache(maxsize=256)
def listings_of(name: str) -> list[Listing]:
    """The listing of the provider that a model's name implies, else that of every provider with the model."""
    snapshot = _snapshot()
    try:
        # With "litellm", genai-prices takes the provider from a `provider/` prefix, else from the model.
        route = "aws" if _BEDROCK_ID.match(name) else "litellm"
        return [Listing(*snapshot.find_provider_model(name, None, route, None))]
    except LookupError:
        return [Listing(host, model) for host in snapshot.providers if (model := host.find_model(name))]


@cache
def _snapshot() -> "DataSnapshot":
    """The data of genai-prices. It is imported on first use, because that is slow."""
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()
