"""From `HOST:PORT` to a running server."""

import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from sim.errors import UserError

# kube-scheduler keeps a connection for 90 idle seconds, and does not repeat a POST that meets a closed one.
KEEP_ALIVE_SECONDS = 600
DRAIN_SECONDS = 10.0


def bind(address: str, flag: str) -> socket.socket:
    """An empty host is every address, IPv4 and IPv6; port 0 is a free one. Raises `UserError`."""
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535 or "/" in host:
        raise UserError(f"{flag} {address} is not HOST:PORT, such as 127.0.0.1:9780, [::1]:9780 or :9780")
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), int(port)), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise UserError(f"{flag} {address} cannot be listened on: {error.strerror}") from error


@asynccontextmanager
async def serving(
    application: web.Application,
    listener: socket.socket,
    tls: ssl.SSLContext | None = None,
    drain: Callable[[float], Awaitable[None]] | None = None,
) -> AsyncIterator[str]:
    """Gives the server's URL. On the way out it stops accepting, and waits for `drain`."""
    host, port = listener.getsockname()[:2]
    runner = web.AppRunner(
        application,
        access_log=None,
        keepalive_timeout=KEEP_ALIVE_SECONDS,
        auto_decompress=False,
        shutdown_timeout=1,
    )
    await runner.setup()
    try:
        site = web.SockSite(runner, listener, ssl_context=tls)
        await site.start()
        yield f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        await site.stop()
        if drain:
            await drain(DRAIN_SECONDS)
    finally:
        await runner.cleanup()
