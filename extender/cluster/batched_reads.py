"""This module reads a busy stream in batches.

Waking for one watch event costs more than the event does; docs/performance.md has the figure.
A quiet stream is still read as it comes.
"""

import asyncio
from collections.abc import AsyncGenerator
from time import monotonic

import aiohttp

from extender.cluster.json_stream import CHUNK_BYTES

# In a burst, kube-scheduler's default limit of 50 calls a second holds its bindings back for far longer.
BATCH_SECONDS = 0.1
# Batching begins after this many reads in one second.
BUSY_READS = 20
# It ends when a wait brings nothing, and neither does this much longer.
QUIET_SECONDS = 0.025
# A stream that brought this much at once may be behind, and must not be slowed.
BACKLOG_BYTES = 2 * CHUNK_BYTES


async def in_batches(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
    """Return the body in chunks. One shorter than `CHUNK_BYTES` was all that had arrived."""
    body, reads = response.content, 0
    counting_since = last_read = monotonic()
    while chunk := await body.read(CHUNK_BYTES):
        now, batch_bytes = monotonic(), 0
        fell_quiet = reads >= BUSY_READS and now - last_read > BATCH_SECONDS + QUIET_SECONDS
        never_got_busy = reads < BUSY_READS and now - counting_since > 1
        if fell_quiet or never_got_busy:
            reads, counting_since = 0, now
        while chunk:
            batch_bytes += len(chunk)
            yield chunk
            chunk = body.read_nowait(CHUNK_BYTES)
        reads, last_read = reads + 1, monotonic()
        if reads >= BUSY_READS and batch_bytes < BACKLOG_BYTES:
            await _look_away(response)


async def _look_away(response: aiohttp.ClientResponse) -> None:
    """Stop reading for one batch. Call with nothing buffered, so that aiohttp has no pause of its own in force."""
    transport = response.connection.transport if response.connection else None
    if transport is None or transport.is_closing():
        return
    transport.pause_reading()
    try:
        await asyncio.sleep(BATCH_SECONDS)
    finally:
        if not transport.is_closing():
            transport.resume_reading()
