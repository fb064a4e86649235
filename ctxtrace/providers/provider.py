"""What the module of one request format provides."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctxtrace.model import Billing, Block, Call, Json, Parameters, Usage
from ctxtrace.providers.deltas import StreamReader

# A path alone is not enough: an application may have a /responses route of its own, and /invoke also embeds.
HAS_MESSAGES = re.compile(rb'"(?:messages|max_tokens_to_sample)"\s*:')
HAS_INPUT = re.compile(rb'"(?:model|messages|input|contents|prompt|promptVariables|cachedContent)"\s*:')


class Route(NamedTuple):
    """A kind of URL to which model calls are posted."""

    last_words: str
    """The words that such a path ends with, after its last `/` or `:`, with spaces between them."""
    path: str
    """A regular expression for the end of the path. Its group, if it has one, is the model's name."""
    body: re.Pattern[bytes]
    """What the body of a model call holds."""


class Output(NamedTuple):
    """What a response body holds."""

    messages: Json
    """The model's message, or a list of items, in a form that `read_turn` takes."""
    usage: Usage | None
    billing: Billing | None = None
    sums_rounds: bool = False
    """If the provider ran tools of its own for this reply, `usage` is the sum of all its rounds."""


class Provider(NamedTuple):
    """One request format. Each reader returns None for a value that is not in this format."""

    routes: Sequence[Route]
    read_parameters: Callable[[Call, Parameters], None]
    """Fills in the parameters that the call gives in this format's words."""
    read_output: Callable[[Json], Output | None]
    streams: Sequence[type[StreamReader]]
    read_part: Callable[[Json, str], list[Block] | None] | None = None
    """Reads a tool call, a result, reasoning or the like, given the role of the message that holds it."""
    read_tool: Callable[[Json], list[Block] | None] | None = None
