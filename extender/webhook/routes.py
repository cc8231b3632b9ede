"""`POST /prioritize` and `POST /filter`."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import perf_counter

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from extender.config.reloading import LiveSettings
from extender.pacing import Pacer
from extender.placement.advising import Advisor
from extender.telemetry.metrics import Metrics
from extender.webhook.wire import BadRequestError, Question, filter_reply, read_question, scores_reply

log = logging.getLogger(__name__)

BODY_SECONDS = 30.0


class _TooLargeError(Exception):
    pass


class Webhook:
    def __init__(self, advisor: Advisor, settings: LiveSettings, pacer: Pacer, metrics: Metrics) -> None:
        self._advisor, self._settings, self._pacer, self._metrics = advisor, settings, pacer, metrics
        self._in_flight = 0

    def application(self) -> web.Application:
        application = web.Application()
        application.add_routes([web.post("/prioritize", self._handle), web.post("/filter", self._handle)])
        return application

    async def drain(self, seconds: float) -> None:
        """Wait for the requests in flight. aiohttp's own shutdown stops reading their bodies."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._in_flight:
                    await asyncio.sleep(0.01)

    async def _handle(self, request: web.Request) -> web.Response:
        started, verb = perf_counter(), request.path[1:]
        limit = self._settings.current.config.webhook.max_body_bytes
        self._in_flight += 1
        try:
            response = await self._reply(request, verb, read_question(await _read_body(request, limit)))
        except BadRequestError as error:
            log.warning("bad request", extra={"verb": verb, "error": str(error)})
            response = web.json_response({"Error": str(error)}, status=400)
        except _TooLargeError:
            text = f"the body is larger than webhook.maxBodyBytes ({limit}); is nodeCacheCapable set?"
            response = web.json_response({"Error": text}, status=413)
            response.force_close()
        finally:
            self._in_flight -= 1
        self._metrics.requests.labels(verb, response.status).inc()
        self._metrics.latency.labels(verb).observe(perf_counter() - started)
        return response

    async def _reply(self, request: web.Request, verb: str, question: Question) -> web.Response:
        """The scheduler gets its answer first, and works on while we do the bookkeeping."""
        arguments, barred, judgement = (question.item, question.pod, question.names), {}, None
        with self._falling_back(question):
            if verb == "filter":
                barred = self._advisor.filter(*arguments)
            else:
                judgement = self._advisor.prioritize(*arguments)
        body = (
            filter_reply(question, barred)
            if verb == "filter"
            else scores_reply(judgement.scores if judgement else {})
        )
        response = web.Response(body=body, content_type="application/json")
        async with self._pacer.replying():
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write_eof()
        if judgement:
            with self._falling_back(question):
                self._advisor.conclude(judgement, question.names)
        return response

    @contextmanager
    def _falling_back(self, question: Question) -> Iterator[None]:
        """A fault of ours leaves the answer that changes nothing."""
        try:
            yield
        except Exception:
            log.exception("request failed", extra={"pod": question.item.full_name})
            self._metrics.fallbacks.labels("error").inc()


async def _read_body(request: web.Request, limit: int) -> bytes:
    if (request.content_length or 0) > limit:
        raise _TooLargeError
    content, chunks, size = request.content, [], 0
    try:
        if content.is_eof() and request.content_length:
            return content.read_nowait()
        async with asyncio.timeout(BODY_SECONDS):
            while chunk := await content.readany():
                chunks.append(chunk)
                size += len(chunk)
                if size > limit:
                    raise _TooLargeError
    except (OSError, HttpProcessingError, web.RequestPayloadError) as error:
        raise BadRequestError(f"the body did not arrive whole: {str(error) or 'timed out'}") from None
    return b"".join(chunks)
