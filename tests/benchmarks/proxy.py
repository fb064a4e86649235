"""What the proxy costs: python tests/benchmarks/proxy.py. Linux only. docs/performance.md explains the figures."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from aiohttp import web
from record import REPLY, ROUNDS, agent, fresh_text

from ctxtrace.importers.files import runs_at

STREAMS, EVENTS, WAVES = 200, 50, 12
MOST_MILLISECONDS, MOST_GROWTH = 2, 1.1
PROXY = ["-m", "ctxtrace", "proxy", "--upstream"]
BARE_RELAY = [Path(__file__).with_name("bare_relay.py")]


def event(text):
    delta = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": text}}]}
    return b"data: %b\n\n" % json.dumps(delta).encode()


async def provider(request):
    """Answers at once, or with `?say=` streams that text, an event every 10 ms."""
    await request.content.read()
    if "say" not in request.query:
        return web.json_response(REPLY)
    reply = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await reply.prepare(request)
    for _ in range(EVENTS):
        await reply.write(event(request.query["say"]))
        await asyncio.sleep(0.01)
    return reply


@contextmanager
def proxy_to(upstream, folder, program=PROXY):
    """Gives the proxy's process id and the URL to post to."""
    words = [sys.executable, *program, upstream]
    environment = os.environ | {"CTXTRACE_DIR": folder}
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as proxy:
        try:
            yield proxy.pid, proxy.stdout.readline().decode().strip() + "/chat/completions"
        finally:
            proxy.terminate()


async def cpu_milliseconds(pid):
    """The CPU time of all the process's threads, once it has had time to finish its writing."""
    await asyncio.sleep(0.3)
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6
    )


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


async def per_call(client, pid, url):
    """The proxy's CPU time for each of an agent's calls 181 to 220, of about 100,000 tokens."""

    async def send(bodies):
        for body in bodies:
            await (await client.post(url, data=body)).read()
        return await cpu_milliseconds(pid)

    times = []
    for _ in range(ROUNDS):
        bodies = [json.dumps(request).encode() for request in agent(220)[179:]]
        before = await send(bodies[:1])
        times.append((await send(bodies[1:]) - before) / 40)
    return statistics.median(times)


async def waves(client, pid, url):
    """Sends waves of concurrent streams. Returns the proxy's memory after each, and its CPU time per event."""

    async def stream(name):
        body = {"model": "m", "messages": [{"role": "user", "content": name + fresh_text(20_000)}]}
        reply = await client.post(url, params={"say": name}, json=body, headers={"x-ctxtrace-trace": name})
        assert await reply.read() == event(name) * EVENTS

    sizes, before = [], await cpu_milliseconds(pid)
    for wave in range(WAVES):
        await asyncio.gather(*(stream(f"{wave}-{n}") for n in range(STREAMS)))
        spent = await cpu_milliseconds(pid) - before
        sizes.append(megabytes(pid))
    return sizes, spent / (WAVES * STREAMS * EVENTS)


async def main():
    runner = web.ServerRunner(web.Server(provider))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=STREAMS).start()
    upstream = f"http://127.0.0.1:{runner.addresses[0][1]}"
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
        with TemporaryDirectory() as folder:
            with proxy_to(upstream, folder, BARE_RELAY) as proxy:
                relaying = await per_call(client, *proxy)
            with proxy_to(upstream, folder) as proxy:
                recording = await per_call(client, *proxy)
        with TemporaryDirectory() as folder:
            with proxy_to(upstream, folder) as proxy:
                sizes, per_event = await waves(client, *proxy)
            right = sum(
                call.outcome.response["choices"][0]["message"]["content"] == run.id * EVENTS
                and call.pieces[0].value["content"].startswith(run.id)
                for run in runs_at(folder)
                for call in run.calls
            )
    await runner.cleanup()
    growth = max(sizes[WAVES // 2 :]) / max(sizes[: WAVES // 2])
    print(
        f"a 100,000-token call: {recording:.2f} ms of CPU, {recording / relaying:.1f}x that of a bare relay"
    )
    print(
        f"{STREAMS} streams at once: {right} of {WAVES * STREAMS} recorded rightly, {per_event:.3f} ms an event"
    )
    print("memory after each wave, in MB:", *map(round, sizes), f"(second half {growth:.2f}x the first)")
    return recording < MOST_MILLISECONDS and right == WAVES * STREAMS and growth < MOST_GROWTH


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
