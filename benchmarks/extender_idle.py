"""An extender that only sends a fixed reply: what the call itself costs kube-scheduler."""

import sys
from pathlib import Path

import uvloop
from aiohttp import web


def main(port, reply_file):
    reply = Path(reply_file).read_bytes()

    async def prioritize(request):
        await request.read()
        return web.Response(body=reply, content_type="application/json")

    application = web.Application()
    application.router.add_post("/prioritize", prioritize)
    web.run_app(application, host="127.0.0.1", port=int(port), access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main(*sys.argv[1:])
