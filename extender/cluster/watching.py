"""Keeping up with one kind of object: list, watch, and list again when the thread is lost."""

import asyncio
import logging
import random
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from time import monotonic
from typing import Generic, Protocol, TypeVar

import msgspec

from extender.cluster.api import Item, KubernetesApi
from extender.cluster.batched_reads import in_batches
from extender.cluster.objects import NodeObject, PodObject
from extender.json_stream import CHUNK_BYTES
from extender.pacing import Pacer
from extender.remote import RemoteError
from extender.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

Watched = TypeVar("Watched", NodeObject, PodObject)
Taken = TypeVar("Taken", NodeObject, PodObject, contravariant=True)

PAGE_SIZE = 2000
# The API server gives up on a list after a minute.
LIST_SILENCE_SECONDS = 70
# Events that follow one another at once find our code still in the processor's cache.
EVENTS_PER_TURN = 6
SILENCE_MARGIN = 1.25
RETRY_SECONDS = (0.2, 10.0)


class Store(Protocol[Taken]):
    def put(self, item: Taken, event: str) -> None:
        """`event` is ADDED, MODIFIED, or LISTED for an object whose change was not seen."""

    def drop(self, key: str) -> None: ...

    def keys(self) -> Iterable[str]: ...


class _Event(msgspec.Struct, Generic[Item], gc=False):
    type: str
    object: Item


class _Status(msgspec.Struct):
    code: int = 0
    message: str = ""


class Watch(Generic[Watched]):
    def __init__(
        self,
        api: KubernetesApi,
        resource: str,
        kind: type[Watched],
        selector: Mapping[str, str],
        store: Store[Watched],
        watch_seconds: int,
        pacer: Pacer,
        metrics: Metrics,
    ) -> None:
        self.listed = asyncio.Event()
        self.version = ""
        """The resource version that the store has reached; empty while it has to be listed."""
        self._api, self._pacer, self._metrics = api, pacer, metrics
        self._resource, self._selector, self._watch_seconds = resource, selector, watch_seconds
        self._kind: type[Watched] = kind
        self._store: Store[Watched] = store

    async def run(self) -> None:
        up = self._metrics.watch_up.labels(self._resource)
        delay = RETRY_SECONDS[0]
        while True:
            started = monotonic()
            try:
                if not self.version:
                    await self._replace()
                    self.listed.set()
                await self._follow()
            except Exception as error:
                up.set(0)
                self._note(error)
            # Also after a clean end: a proxy that hangs up at once must not make us spin.
            if monotonic() - started < min(self._watch_seconds, RETRY_SECONDS[1]):
                await asyncio.sleep(delay * random.uniform(0.5, 1))
                delay = min(2 * delay, RETRY_SECONDS[1])
            else:
                delay = RETRY_SECONDS[0]

    async def is_current(self) -> bool:
        """Whether the store holds all that a fresh list does, and nothing else."""
        keys, newest = set(), 0
        async for item, _ in self._list():
            if item:
                keys.add(item.key)
                newest = max(newest, int(item.metadata.resource_version))
        return int(self.version or -1) >= newest and keys == set(self._store.keys())

    def _note(self, error: Exception) -> None:
        status = error.status if isinstance(error, RemoteError) else None
        silent = isinstance(error.__cause__, TimeoutError)
        reason = "expired" if status == 410 else "silent" if silent else "error"
        # 504 is the answer to a version from the future, as after restoring etcd from a backup.
        unreadable = isinstance(error.__cause__, ValueError) or not isinstance(error, RemoteError)
        if status in (410, 504) or unreadable:
            self.version = ""
        self._metrics.watch_restarts.labels(self._resource, reason).inc()
        log.log(
            logging.INFO if reason == "expired" else logging.WARNING,
            "watch broke off",
            extra={"resource": self._resource, "reason": reason, "error": str(error)},
            exc_info=not isinstance(error, RemoteError),
        )

    async def _list(self) -> AsyncGenerator[tuple[Watched | None, str], None]:
        """Every object, and last of all None with the list's version."""
        query = {**self._selector, "limit": str(PAGE_SIZE)}
        version = ""
        pages = self._api.pages(f"/api/v1/{self._resource}", self._kind, query, LIST_SILENCE_SECONDS)
        async with aclosing(pages):
            async for page in pages:
                version = page.metadata.resource_version
                for item in page.items or ():
                    await self._pacer.pause()
                    yield item, ""
        yield None, version

    async def _replace(self) -> None:
        gone = set(self._store.keys())
        async with aclosing(self._list()) as items:
            async for item, version in items:
                if item:
                    gone.discard(item.key)
                    self._store.put(item, "LISTED")
                else:
                    for key in gone:
                        self._store.drop(key)
                        await self._pacer.pause()
                    self.version = version

    async def _follow(self) -> None:
        query = {
            **self._selector,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self.version,
            "timeoutSeconds": str(self._watch_seconds),
        }
        events = msgspec.json.Decoder(_Event[self._kind])  # type: ignore[name-defined]
        path, unfinished = f"/api/v1/{self._resource}", b""
        silence_seconds = self._watch_seconds * SILENCE_MARGIN
        async with (
            self._api.get(path, query, silence_seconds) as response,
            aclosing(in_batches(response)) as chunks,
        ):
            self._metrics.watch_up.labels(self._resource).set(1)
            async for chunk in chunks:
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for index, line in enumerate(filter(bytes.strip, lines)):
                    # A short chunk has only just arrived, so requests have had their turn.
                    if index % EVENTS_PER_TURN == 0 and (index or len(chunk) == CHUNK_BYTES):
                        await self._pacer.pause()
                    event = _event_in(line, events, path)
                    item = event.object
                    if event.type == "DELETED":
                        self._store.drop(item.key)
                    elif event.type != "BOOKMARK":
                        self._store.put(item, event.type)
                    self.version = item.metadata.resource_version


def _event_in(line: bytes, events: "msgspec.json.Decoder[_Event[Item]]", path: str) -> _Event[Item]:
    """Raises `RemoteError` for an ERROR, whose object is a Status."""
    try:
        if (event := events.decode(line)).type != "ERROR":
            return event
    except msgspec.ValidationError:
        if msgspec.json.decode(line, type=_Event[msgspec.Raw]).type != "ERROR":
            raise
    status = msgspec.json.decode(line, type=_Event[_Status]).object
    raise RemoteError(f"watch {path}: {status.code}: {status.message}", status.code)
