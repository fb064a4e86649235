"""google-genai does not mark a retry, so this tells the HTTP hooks which attempts belong to one call."""

from contextlib import suppress
from functools import wraps
from typing import Any

from ctxtrace.record.hooks.attempts import sdk_call


class _OneCall:
    def __enter__(self) -> None:
        self._token = sdk_call.set(self)

    def __exit__(self, *_: object) -> None:
        with suppress(ValueError):  # an abandoned coroutine is closed in whatever context collects it
            sdk_call.reset(self._token)


def patch(api_client: Any) -> None:
    client = api_client.BaseApiClient
    request, request_async = client._request, client._async_request

    @wraps(request)
    def watched(*args: Any, **kwargs: Any) -> Any:
        with _OneCall():
            return request(*args, **kwargs)

    @wraps(request_async)
    async def watched_async(*args: Any, **kwargs: Any) -> Any:
        with _OneCall():
            return await request_async(*args, **kwargs)

    client._request, client._async_request = watched, watched_async
