from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest

from extender.telemetry.tallies import Distribution, Tally

BOUNDS, NAMES = (0.00025, 0.5, 1.0), ("mode", "side")
LABELS = st.tuples(st.sampled_from("ab"), st.sampled_from("ab"))


def lines(registry):
    return [line for line in generate_latest(registry).decode().splitlines() if "_created" not in line]


@given(st.lists(st.tuples(LABELS, st.booleans(), st.sampled_from(BOUNDS) | st.floats(0, 2))))
def test_they_are_shown_as_the_librarys_own_are(events):
    ours, theirs = CollectorRegistry(), CollectorRegistry()
    tally, distribution = Tally("pods", "Pods.", NAMES), Distribution("peak", "Peaks.", NAMES, BOUNDS)
    ours.register(tally)
    ours.register(distribution)
    counter = Counter("pods", "Pods.", NAMES, registry=theirs)
    histogram = Histogram("peak", "Peaks.", NAMES, registry=theirs, buckets=BOUNDS)
    for labels, amount, value in events:
        tally.add(labels, amount)
        counter.labels(*labels).inc(amount)
        distribution.observe(labels, value)
        histogram.labels(*labels).observe(value)
    assert lines(ours) == lines(theirs)
