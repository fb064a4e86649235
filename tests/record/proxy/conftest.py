from contextlib import AsyncExitStack

import aiohttp
import pytest
import pytest_asyncio
from aiohttp import web
from fake_provider import REPLIES

from ctxtrace.importers.files import runs_at
from ctxtrace.record import unknown_paths
from ctxtrace.record.proxy import Proxy


class Rig:
    """A client, a proxy and an upstream. A test sets `handle` to answer as the upstream."""

    def __init__(self, folder):
        self.folder, self.received = folder, []
        self.running = AsyncExitStack()

    async def handle(self, request):
        return web.json_response(REPLIES["/chat/completions"])

    async def receive(self, request):
        body = b"".join([chunk async for chunk in request.content.iter_any()]) if request.body_exists else b""
        self.received.append((request, body))
        return await self.handle(request)

    def post(self, path="/chat/completions", **options):
        if "data" not in options:
            options.setdefault("json", {"model": "m", "messages": [{"role": "user", "content": "你好"}]})
        return self.client.post(self.address + path, **options)

    async def runs(self):
        """Stops the proxy, and gives what it recorded by trace id."""
        await self.running.aclose()
        return {run.id: run for run in runs_at(str(self.folder))} if self.folder.exists() else {}

    async def calls(self):
        return (await self.runs())["launch"].calls


@pytest_asyncio.fixture
async def rig(traces, monkeypatch):
    monkeypatch.setattr(unknown_paths, "_warned_of", set())
    rig = Rig(traces)
    server = web.Server(rig.receive, auto_decompress=False, handler_cancellation=True, max_field_size=2**16)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    rig.upstream = f"http://127.0.0.1:{runner.addresses[0][1]}"
    async with rig.running:
        rig.proxy = rig.running.enter_context(Proxy("launch"))
        rig.address = rig.proxy.relay_to(rig.upstream + "/v1")
        session = aiohttp.ClientSession(
            auto_decompress=False,
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(20),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["accept", "accept-encoding", "user-agent"],
        )
        rig.client = await rig.running.enter_async_context(session)
        yield rig
    await runner.cleanup()


@pytest.fixture(autouse=True)
def _no_network_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
