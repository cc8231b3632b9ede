"""This module puts the running extender's parts together, with the loops that drive them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from time import monotonic

from extender.admin.gauges import HistoryGauges
from extender.admin.outcomes import Outcomes
from extender.admin.routes import Admin
from extender.admission.redirector import LEASE_TICK_SECONDS, Redirector
from extender.background import TICK_SECONDS, Work, every, restarting, survived
from extender.cluster.api import KubernetesApi
from extender.cluster.mirror import UNFINISHED, Mirror
from extender.cluster.objects import NodeObject, PodObject
from extender.cluster.stores import NodeStore, PodStore
from extender.cluster.watch import Watch
from extender.config.live_settings import LiveSettings, Settings
from extender.config.schema import Config
from extender.history.keeper import HistoryKeeper
from extender.moving.loop import MOVE_TICK_SECONDS, MoveLoop
from extender.moving.pauses import Pause
from extender.options import ServeOptions
from extender.pacer import Pacer
from extender.placement.advisor import Advisor
from extender.placement.journal import Journal
from extender.remote import RemoteError
from extender.sources.poller import Poller
from extender.sources.prometheus.backfill import Backfill
from extender.telemetry.metrics import Metrics
from extender.webhook.listener import bind, serving
from extender.webhook.routes import Webhook
from extender.webhook.server import serving_webhook
from extender.webhook.tls import ServingTls
from sim.clock import Clock
from sim.compiled import compiled
from sim.errors import UserError
from sim.kube.choice import minor_of
from sim.state.cluster_state import ClusterState

log = logging.getLogger(__name__)

# A kubelet renews its counters every 10 to 20 seconds, and a rate takes two readings.
WARM_UP_SECONDS, WARM_UP_POLL_SECONDS = 30.0, 2.0


class Extender:
    """Everything runs on one event loop, so the state needs no lock. Bad options raise `UserError`."""

    def __init__(self, options: ServeOptions, clock: Clock) -> None:
        self.options = options
        self.ready = asyncio.Event()
        self.webhook_url = self.admin_url = self.admission_url = ""
        self.settings = LiveSettings(options)
        self._tls = _serving_tls(options)
        self.state = state = ClusterState(clock())
        self.metrics = metrics = Metrics()
        self._pacer = pacer = Pacer()
        self._api = api = KubernetesApi(options.kubeconfig, options.context, options.strict_certificates)
        self.mirror = mirror = Mirror(state, self.settings.current.config, clock)
        self.journal = Journal(state, metrics)
        self.advisor = Advisor(mirror, self.settings, self.journal, metrics, self.following)
        self.poller = Poller(api, mirror, pacer, metrics)
        seconds = options.watch_seconds
        self.node_watch = Watch(api, "nodes", NodeObject, {}, NodeStore(mirror), seconds, pacer, metrics)
        self.pod_store = pods = PodStore(mirror, self.advisor.on_binding)
        self.pod_watch = Watch(api, "pods", PodObject, UNFINISHED, pods, seconds, pacer, metrics)
        self.redirector = Redirector(
            api, self.settings, metrics, lambda: self.ready.is_set() and self.following()
        )
        self.moves = MoveLoop(
            api, mirror, self.settings, self.advisor, pacer, metrics, self._trouble, self.redirector
        )
        self.outcomes = Outcomes(state, metrics)
        self._keeper = HistoryKeeper(options.state_dir, state, pacer, metrics) if options.state_dir else None
        self._gauges = HistoryGauges(state, metrics)
        self._polling, self._refreshing = asyncio.Lock(), asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._backfilling: asyncio.Task[None] | None = None
        self._warm_by = 0.0
        self._configure(self.settings.current)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Serve at once, and become `ready` later. Leaving finishes the requests and saves the history."""
        async with AsyncExitStack() as stack:
            await self._api.log_in()
            stack.push_async_callback(self._api.close)
            stack.push_async_callback(self.poller.close)
            webhook_socket = stack.enter_context(bind(self.options.listen, "--listen"))
            admin_socket = stack.enter_context(bind(self.options.admin_listen, "--admin-listen"))
            if self._keeper:
                self._keeper.load()
            admin = Admin(
                self.mirror,
                self.settings,
                self.journal,
                self.poller,
                self.metrics,
                self.ready,
                self.following,
                self._warming_up,
                self.moves,
                self.outcomes,
            )
            self.admin_url = await stack.enter_async_context(serving(admin.application(), admin_socket))
            stack.push_async_callback(self._stop)
            webhook, tls = Webhook(self.advisor, self.settings, self.metrics), self._tls
            self.webhook_url = await stack.enter_async_context(
                serving_webhook(webhook, webhook_socket, tls.context if tls else None)
            )
            if self.options.admission_listen:
                from extender.admission.server import serving_admission  # it loads cryptography

                admission = self.settings.current.config.admission
                self.admission_url = await stack.enter_async_context(
                    serving_admission(self.redirector, self._api, self.options, admission, self.mirror.clock)
                )
                self._repeat(lambda _: LEASE_TICK_SECONDS, self.redirector.follow_lease)
            log.info("listening", extra={"webhook": self.webhook_url, "admin": self.admin_url})
            self._spawn(self._start_once)
            self._spawn(lambda: self.settings.follow(self.metrics, self._configure))
            if tls:
                self._spawn(tls.follow)
            yield

    def following(self) -> bool:
        return self.node_watch.following and self.pod_watch.following

    def _trouble(self) -> Pause:
        if not self.following():
            return Pause("watch", "the watch on nodes or pods is lost")
        error = self.poller.error
        return Pause("metrics", f"the last metrics poll failed: {error}") if error else Pause()

    async def poll(self) -> None:
        """Read the source once and refresh the state, also when the source fails."""
        async with self._polling:
            async with self._refreshing:
                self.state.follow_clock(self.mirror.clock())
            await self.poller.poll(self.settings.current.config.metrics)
            async with self._refreshing:
                await self._pacer.run(self.state.refresh_in_pieces(self.mirror.clock()))
                await self._pacer.run(self._gauges.update())
                await self._pacer.run(self.outcomes.update(self.settings.current.config))
            self._observe(self.settings.current, None)

    async def save(self) -> None:
        if self._keeper:
            await self._keeper.save(self._refreshing)

    async def _start_once(self) -> None:
        """A start cannot be repeated. If it fails, the extender is not ready."""
        if not await survived(self._start, self.metrics):
            self.ready.clear()
            self.metrics.ready.set(0)

    async def _start(self) -> None:
        # The first refresh makes the whole tensor, several times faster than adding pod after pod would.
        self.state.forecasting = False
        # Nodes first, so that each pod is counted as it arrives.
        self._spawn(self.node_watch.run)
        await self.node_watch.listed.wait()
        self._spawn(self._learn_version)
        self._spawn(self.pod_watch.run)
        await self.pod_watch.listed.wait()
        self.state.forecasting = True
        await survived(self.poll, self.metrics)
        self.advisor.ready = True
        self.metrics.ready.set(1)
        self.ready.set()
        config = self.settings.current.config
        fields = {"mode": config.mode, "policy": self.settings.current.candidate.name}
        counts = {"nodes": len(self.state.nodes), "pods": len(self.state.pods)}
        log.info("ready", extra={**fields, **counts, "compiled": bool(compiled("policies.dilation._loops"))})
        if self.options.poll_automatically:
            if self.poller.awaits_rates:
                self._warm_by = monotonic() + WARM_UP_SECONDS
                self._spawn(self._warm_up)
            self._repeat(lambda config: config.metrics.interval_seconds, self.poll)
            for work in (self.moves.tick, self.moves.count):
                self._repeat(lambda config: min(MOVE_TICK_SECONDS, config.moves.interval_seconds), work)
        self._repeat(lambda config: config.history.save_every_seconds, self.save)
        self._repeat(lambda config: min(TICK_SECONDS, config.webhook.assume_seconds), self.expire_assumptions)
        self._restart_backfill()

    def _warming_up(self) -> bool:
        return monotonic() < self._warm_by

    async def _warm_up(self) -> None:
        """Poll quickly until the nodes have usage. Only the readiness probe waits, and with it `helm --wait`."""
        while self._warming_up() and self.poller.awaits_rates:
            await asyncio.sleep(WARM_UP_POLL_SECONDS)
            await survived(self.poll, self.metrics)
        self._warm_by = 0.0

    async def _learn_version(self) -> None:
        """Ask for the cluster's version. It only sharpens the guess of a pod's node, so nothing waits for it."""
        with suppress(RemoteError, UserError):
            self.advisor.kubernetes_minor = minor_of((await self._api.version()).effective)

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        # Before that, the state holds nothing that the file does not.
        if self.ready.is_set():
            await self.save()

    async def expire_assumptions(self) -> None:
        for uid in self.mirror.overdue(self.settings.current.config.webhook.assume_seconds):
            self.mirror.forget_assumption(uid)

    def _configure(self, previous: Settings) -> None:
        config = self.settings.current.config
        self.state.stale_after_seconds = config.metrics.stale_after_seconds
        self.state.max_workloads = config.history.max_workloads
        self.mirror.configure(config)
        if self.ready.is_set():
            self._observe(self.settings.current, previous)
            if config.workload_labels != previous.config.workload_labels:
                self.pod_watch.list_again()
            if config.metrics.prometheus != previous.config.metrics.prometheus:
                self._restart_backfill()

    def _observe(self, settings: Settings, already: Settings | None) -> None:
        for policy in settings.policies():
            if not already or policy not in already.policies():
                try:
                    policy.observe(self.state)
                except Exception:
                    log.exception("the policy failed to observe the state", extra={"policy": policy.name})

    def _restart_backfill(self) -> None:
        if self._backfilling:
            self._backfilling.cancel()
        config = self.settings.current.config.metrics.prometheus
        if config.url and config.backfill.enabled:
            self._backfilling = self._spawn(Backfill(config, self.mirror, self._pacer, self.metrics).run)

    def _spawn(self, work: Work) -> asyncio.Task[None]:
        task = asyncio.create_task(restarting(work, self.metrics))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _repeat(self, seconds: Callable[[Config], float], work: Work) -> None:
        self._spawn(lambda: every(lambda: seconds(self.settings.current.config), work, self.metrics))


def _serving_tls(options: ServeOptions) -> ServingTls | None:
    if options.tls_cert and options.tls_key:
        return ServingTls(options.tls_cert, options.tls_key, options.tls_client_ca)
    if options.tls_cert or options.tls_key or options.tls_client_ca:
        raise UserError("TLS needs both --tls-cert and --tls-key")
    return None
