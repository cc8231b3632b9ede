"""The history holds a week of hourly usage per series."""

import numpy as np

from sim.compiled import twin_in
from sim.layout import HOUR_SECONDS, RESOURCES, TICKS, Doubles, Floats, Ints
from sim.state.table import Table

__all__ = ["History", "hour_of"]


def hour_of(seconds: float) -> int:
    return int(seconds // HOUR_SECONDS)


class History(Table):
    """This holds the mean and the highest sample of each hour, for the present hour and the 167 before it.

    The arrays are rings, `[rows, resources, TICKS]`: Unix hour `h` lies at `h % TICKS`. An hour without
    a sample is NaN, never zero.
    """

    def __init__(self) -> None:
        super().__init__()
        resources = len(RESOURCES)
        self.hour: int | None = None
        """This is the present Unix hour, or None until the first `advance`."""
        self.mean: Floats = self._column("mean", np.nan, np.float32, resources, TICKS)
        self.peak: Floats = self._column("peak", np.nan, np.float32, resources, TICKS)
        self.samples: Floats = self._column("samples", 0, np.float32)
        """The present hour's mean holds this many samples."""
        self.latest: Floats = self._column("latest", np.nan, np.float32, resources)
        self.latest_at: Doubles = self._column("latest_at", -np.inf, np.float64)
        # Derived by `forecast` once an hour, and never stored.
        self.typical: Floats = self._column("typical", np.nan, np.float32, resources)
        self.highest: Floats = self._column("highest", np.nan, np.float32, resources)
        self.rhythm: Floats = self._column("rhythm", 0, np.float32, resources, TICKS)
        self.rhythm_hour: Ints = self._column("rhythm_hour", np.iinfo(np.int64).min, np.int64)

    def advance(self, now: float) -> int:
        """Move on to the hour of `now`, forgetting what is then a week old. Time never moves back."""
        hour = hour_of(now)
        if self.hour is None:
            self.hour = hour
        elif hour > self.hour:
            expired = np.arange(max(self.hour + 1, hour - TICKS + 1), hour + 1) % TICKS
            self.mean[:, :, expired] = np.nan
            self.peak[:, :, expired] = np.nan
            self.samples[:] = 0
            self.hour = hour
        return self.hour

    def rewind(self, now: float) -> None:
        """Move back to the hour of `now`, forgetting the later ones."""
        hour = hour_of(now)
        later = np.arange(hour + 1, min(self.hour or hour, hour + TICKS) + 1) % TICKS
        self.mean[:, :, later] = self.peak[:, :, later] = np.nan
        self.samples[:] = np.isfinite(self.mean[:, 0, hour % TICKS])
        self.latest_at[self.latest_at > now] = -np.inf
        self.hour, self.rhythm_hour[:] = hour, self._blanks["rhythm_hour"]

    def record(self, rows: Ints, usage: Floats | Doubles, now: float) -> None:
        """Add one finite sample, `[rows, resources]`, to the present hour of each of the distinct rows."""
        add_samples(self, rows, usage, self.advance(now) % TICKS, now)

    def record_many(self, rows: Ints, usage: Floats | Doubles, now: float) -> None:
        """Do what `record` does for each of `[samples, rows, resources]`, which all lie in the hour of `now`."""
        slot, before = self.advance(now) % TICKS, self.samples[rows, None]
        total = np.where(before > 0, self.mean[rows, :, slot] * before, 0) + usage.sum(
            axis=0, dtype=np.float64
        )
        self.mean[rows, :, slot] = total / (before + len(usage))
        self.peak[rows, :, slot] = np.fmax(self.peak[rows, :, slot], usage.max(axis=0))
        self.samples[rows] += len(usage)
        self.latest[rows], self.latest_at[rows] = usage[-1], now

    def backfill(self, rows: Ints, first_hour: int, mean: Floats, peak: Floats) -> None:
        """Fill the hours that have no sample from `[rows, resources, hours]` arrays, NaN where unknown.

        Hours outside the week are ignored. Call `advance` first, to say which week that is.
        """
        if self.hour is None:
            raise RuntimeError("advance the history to the present before filling its past")
        hours = first_hour + np.arange(mean.shape[-1])
        inside = (hours > self.hour - TICKS) & (hours <= self.hour)
        place = np.ix_(rows, np.arange(len(RESOURCES)), hours[inside] % TICKS)
        gaps = np.isnan(self.mean[place]) & np.isfinite(mean[..., inside])
        self.mean[place] = np.where(gaps, mean[..., inside], self.mean[place])
        self.peak[place] = np.where(gaps, np.fmax(peak, mean)[..., inside], self.peak[place])
        self.rhythm_hour[rows] = self._blanks["rhythm_hour"]
        present = np.isfinite(self.mean[rows, :, self.hour % TICKS]).all(axis=1)
        self.samples[rows] = np.maximum(self.samples[rows], present)

    def inherit(self, row: int, source: int) -> None:
        """Fill a series' gaps from another."""
        for ring in (self.mean, self.peak):
            ring[row] = np.where(np.isnan(ring[row]), ring[source], ring[row])
        self.samples[row] = max(self.samples[row], self.samples[source])
        self.rhythm_hour[row] = self._blanks["rhythm_hour"]

    def week(self, rows: Ints) -> tuple[Floats, Floats]:
        """Return means and peaks by tick: tick 0 is the present hour, tick t the hour a week before `now + t`."""
        slot = (self.hour or 0) % TICKS
        mean, peak = (
            np.concatenate([ring[rows, :, slot:], ring[rows, :, :slot]], axis=-1)
            for ring in (self.mean, self.peak)
        )
        return mean, peak

    def hours_known(self, rows: Ints) -> Ints:
        known: Ints = np.isfinite(self.mean[rows, 0]).sum(axis=-1)
        return known


@twin_in("sim.state._loops")
def add_samples(history: History, rows: Ints, usage: Floats | Doubles, slot: int, now: float) -> None:
    """Do the arithmetic of `History.record`, at this place in the rings."""
    history.samples[rows] = count = history.samples[rows] + 1
    for resource, amounts in enumerate(usage.T.astype(np.float64)):
        means, peaks = history.mean[:, resource, slot], history.peak[:, resource, slot]
        before = np.where(count > 1, means[rows], 0)
        means[rows] = before + (amounts - before) / count
        peaks[rows] = np.fmax(peaks[rows], amounts)
        history.latest[:, resource][rows] = amounts
    history.latest_at[rows] = now
