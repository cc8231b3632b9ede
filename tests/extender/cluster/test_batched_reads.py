import asyncio
import ssl
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from extender.cluster import batched_reads
from extender.cluster.batched_reads import BACKLOG_BYTES, BUSY_READS, in_batches
from extender.local.certificates import Authority
from sim.clock import ManualClock

QUICK, SLOW = (0.005, 100), (0.2, 100)


@pytest.mark.parametrize(
    ("arrivals", "waits"),
    [
        ([QUICK] * (BUSY_READS - 1), 0),
        ([SLOW] * 200, 0),
        ([QUICK] * (BUSY_READS + 9), 10),
        ([QUICK] * BUSY_READS + [SLOW] + [QUICK] * 10, 1),
        ([QUICK] * BUSY_READS + [(0.005, BACKLOG_BYTES)] * 10, 1),
    ],
    ids=["a short burst", "a trickle", "busy", "quiet again", "behind"],
)
def test_only_a_busy_stream_that_is_not_behind_is_made_to_wait(monkeypatch, arrivals, waits):
    """Arrivals are (seconds since the last, bytes)."""
    clock, coming, buffered, waited = ManualClock(), iter(arrivals), bytearray(), []

    def read_nowait(most):
        chunk, buffered[:most] = bytes(buffered[:most]), b""
        return chunk

    async def read(most):
        seconds, size = next(coming, (0, 0))
        clock.seconds += seconds
        buffered.extend(bytes(size))
        return read_nowait(most)

    async def look_away(_):
        waited.append(len(buffered))

    async def total():
        response = SimpleNamespace(content=SimpleNamespace(read=read, read_nowait=read_nowait))
        return sum([len(chunk) async for chunk in in_batches(response)])

    monkeypatch.setattr(batched_reads, "monotonic", clock)
    monkeypatch.setattr(batched_reads, "_look_away", look_away)
    assert asyncio.run(total()) == sum(size for _, size in arrivals)
    assert waited == [0] * waits


@asynccontextmanager
async def streaming(folder, secure, pieces):
    """Calls a server that sends the pieces. It hangs up after the end with `?close`, before it with `?cut`."""

    async def send(request):
        response = web.StreamResponse()
        if "close" in request.query:
            response.force_close()
        await response.prepare(request)
        for piece in pieces:
            await response.write(piece)
            await asyncio.sleep(0.001)
        if "cut" in request.query:
            request.transport.close()
        return response

    authority, serving = Authority(folder), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(*authority.issue("server"))
    trusting, runner = (
        ssl.create_default_context(cafile=authority.certificate),
        web.ServerRunner(web.Server(send)),
    )
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=serving if secure else None).start()
    url = f"{'https' if secure else 'http'}://127.0.0.1:{runner.addresses[0][1]}/"
    async with asyncio.timeout(60), aiohttp.ClientSession() as session:
        yield lambda query="": session.get(url + query, ssl=trusting)
    await runner.cleanup()


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
@pytest.mark.parametrize("secure", [False, True], ids=["plain", "TLS"])
def test_nothing_is_lost_and_the_end_is_seen_while_it_waits(monkeypatch, tmp_path, loop, secure):
    pieces = [b"%d\n" % number * (200_000 if number == 30 else 1) for number in range(100)]
    monkeypatch.setattr(batched_reads, "BUSY_READS", 1)

    async def check():
        async with streaming(tmp_path, secure, pieces) as get:
            # The second call takes over the connection of the first.
            for query in ("", "?close"):
                async with get(query) as response:
                    assert b"".join([chunk async for chunk in in_batches(response)]) == b"".join(pieces)
            with pytest.raises(aiohttp.ClientPayloadError):
                async with get("?cut") as response:
                    [chunk async for chunk in in_batches(response)]

    pytest.importorskip(loop).run(check())
