"""Background work never dies unseen: a failure is logged and counted, and the work is started again."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from time import monotonic

from extender.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

Work = Callable[[], Awaitable[None]]

# Timers look at the configuration and the assumed pods this often. Waking up costs about a tenth of what a pod does.
TICK_SECONDS = 1.0
FIRST_RESTART_SECONDS, LONGEST_RESTART_SECONDS = 1.0, 60.0


async def survived(work: Work, metrics: Metrics) -> bool:
    """Run the work once, and return whether it ended without an error."""
    try:
        await work()
    except Exception:
        metrics.task_failures.inc()
        log.exception("background work failed")
        return False
    return True


async def restarting(work: Work, metrics: Metrics) -> None:
    """Run the work until it ends without an error, with longer pauses while it keeps failing at once."""
    pause, started = FIRST_RESTART_SECONDS, monotonic()
    while not await survived(work, metrics):
        if monotonic() - started > LONGEST_RESTART_SECONDS:
            pause = FIRST_RESTART_SECONDS
        await asyncio.sleep(pause)
        pause, started = min(2 * pause, LONGEST_RESTART_SECONDS), monotonic()


async def every(seconds: Callable[[], float], work: Work, metrics: Metrics) -> None:
    """The interval is looked up while waiting, so that a shorter one takes effect within a tick."""
    started = monotonic()
    while True:
        await asyncio.sleep(max(min(started + seconds() - monotonic(), TICK_SECONDS), 0.001))
        if monotonic() >= started + seconds():
            started = monotonic()
            await survived(work, metrics)
