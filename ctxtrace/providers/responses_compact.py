"""OpenAI's `/responses/compact`. Its request and its reply are in the format of the Responses API."""

from ctxtrace.providers.provider import HAS_INPUT, Provider, Route

PROVIDER = Provider(routes=[Route("compact", r"(?:/deployments/([^/]+))?/responses/compact", HAS_INPUT)])
