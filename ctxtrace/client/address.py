"""Decides where calls go and with which key. Only the user's flag and variables choose, never a trace."""

import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from ctxtrace.errors import CtxtraceError
from ctxtrace.providers.writing import needs_responses
from ctxtrace.providers.writing.writer import Host, Writer
from ctxtrace.values.urls import http_url, is_loopback

_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")


class Address(NamedTuple):
    """Where to post."""

    url: str
    is_loopback: bool


def address_for(writer: Writer, base_url: str | None) -> Address:
    """The address by `--base-url`, else by the SDK's variable, else the provider's own for its own model."""
    host = writer.host
    if base_url is not None:
        base = _checked(base_url, "--base-url", host)
    elif given := os.environ.get(host.url_variable, "").strip():
        base = _checked(given, host.url_variable, host)
    elif host.serves(writer.model):
        base = host.url.format(region=_region()) if "{region}" in host.url else host.url
    else:
        raise CtxtraceError(
            f"there is no address for the model {writer.model!r}. "
            f"Give a host that takes {writer.name} with --base-url or {host.url_variable}."
        )
    if base == host.url and needs_responses(writer):
        raise CtxtraceError(
            f"this step is a Chat Completions request, and OpenAI serves {writer.model!r} only through its "
            "Responses API. Name another --model, or give a gateway that converts requests with --base-url."
        )
    return Address(writer.url(base), is_loopback(urlsplit(base).hostname or ""))


def has_address(host: Host, model: str) -> bool:
    """Whether a model can be reached in this host's format without `--base-url`."""
    return bool(os.environ.get(host.url_variable, "").strip()) or host.serves(model)


def key_for(host: Host, address: Address) -> str:
    """The key in the provider's usual variable. Empty if there is none and none is needed."""
    for variable in host.key_variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise CtxtraceError(f"{variable} holds a character that a key cannot have.")
            return key
    if host.needs_key and not address.is_loopback:
        raise CtxtraceError(f"there is no key. Set {' or '.join(host.key_variables)}.")
    return ""


def _checked(url: str, where: str, host: Host) -> str:
    """A base URL without its last slash. An error does not quote it, since it may hold a password."""
    url = url.strip().rstrip("/")
    if host.default_port and "://" not in url and (bare := http_url(f"http://{url}")):
        port = "" if bare.port else f":{host.default_port}"
        url = f"http://{bare.netloc}{port}{bare.path}"
    parts = http_url(url)
    if not (parts and url.isprintable()) or " " in url:
        raise CtxtraceError(f"{where} must be a URL such as {host.url.format(region='us-east-1')}.")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise CtxtraceError(
            f"{where} may not have a user name, a password or a query. "
            f"The key goes in {host.key_variables[0]}."
        )
    return url


def _region() -> str:
    region = next(filter(None, map(os.environ.get, _REGION_VARIABLES)), "").strip()
    if not re.fullmatch(r"[a-z\d-]+", region):
        raise CtxtraceError("set AWS_REGION to a region such as us-east-1, or give --base-url.")
    return region
