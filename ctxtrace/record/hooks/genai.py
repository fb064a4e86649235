"""The hook on google-genai, which does not mark retries: tells the HTTP hooks which attempts are one call."""

from functools import wraps
from typing import Any

from ctxtrace.record.hooks.attempts import Within, sdk_call


def patch(api_client: Any) -> None:
    """Wrap the two methods of google-genai's client that send a request and retry it."""
    client = api_client.BaseApiClient
    request, request_async = client._request, client._async_request

    @wraps(request)
    def watched(*args: Any, **kwargs: Any) -> Any:
        with Within(sdk_call):
            return request(*args, **kwargs)

    @wraps(request_async)
    async def watched_async(*args: Any, **kwargs: Any) -> Any:
        with Within(sdk_call):
            return await request_async(*args, **kwargs)

    client._request, client._async_request = watched, watched_async
