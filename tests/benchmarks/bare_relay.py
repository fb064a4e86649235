"""The floor for proxy.py: an aiohttp server that passes each POST on to the URL in its argument, and no more."""

import asyncio
import sys

import aiohttp
from aiohttp import web


async def main():
    async def relay(request):
        async with session.post(sys.argv[1] + request.path, data=await request.content.read()) as reply:
            return web.Response(body=await reply.read())

    async with aiohttp.ClientSession() as session:
        runner = web.ServerRunner(web.Server(relay, access_log=None, read_bufsize=2**20))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
