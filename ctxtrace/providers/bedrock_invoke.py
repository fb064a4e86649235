"""Amazon Bedrock's InvokeModel, which takes and gives each model maker's own format."""

from base64 import b64decode

from ctxtrace.model import Json
from ctxtrace.providers.provider import HAS_MESSAGES, Provider, Route
from ctxtrace.values.encode import decode


def unwrapped(event: dict[str, Json]) -> Json:
    """The model's own event, which InvokeModel streams as base64 inside a `chunk`."""
    return decode(b64decode(event["chunk"]["bytes"]))


PROVIDER = Provider(
    routes=[Route("invoke invoke-with-response-stream", r"/model/(.+)/[\w-]+", HAS_MESSAGES)],
    read_parameters=lambda call, found: None,
    read_output=lambda body: None,
    streams=[],
)
