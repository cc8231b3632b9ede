"""The few figures that a reader in a hurry should see: the last policy against the first."""

import math
from dataclasses import dataclass
from typing import Literal

from policies.baselines.oracle import Oracle
from policies.comparison.intervals import Ratio
from policies.comparison.results import Comparison
from policies.comparison.runs import RECORDED
from policies.comparison.table import columns_of

Verdict = Literal["better", "worse", "unclear"]

MOST_FINDINGS = 3
DEFAULT_SCHEDULER = "kube-default"


@dataclass(frozen=True)
class Finding:
    title: str
    before: str
    after: str
    change: str
    verdict: Verdict


def subject_of(comparison: Comparison) -> str | None:
    """The last policy that can be installed, unless that is the baseline."""
    others = [name for name in list(comparison.runs)[1:] if name not in (Oracle.name, RECORDED)]
    return others[-1] if others else None


def findings_of(comparison: Comparison, subject: str) -> list[Finding]:
    """The table's leading columns, whichever way they fall."""
    baseline = comparison.baseline
    findings = [
        Finding(
            column.title,
            column.cell(baseline),
            column.cell(subject),
            *_change(comparison.ratio(subject, column.measure), comparison.mean(subject, column.measure)),
        )
        for column in columns_of(comparison)
        if column.measure
    ]
    findings[1:1] = _nodes(comparison, subject, findings[0].verdict)
    return findings[:MOST_FINDINGS]


def _change(ratio: Ratio | None, value: float) -> tuple[str, Verdict]:
    """Lower is better in every measure. Only an interval that leaves out 1 makes a verdict."""
    if ratio is None:
        return ("up from none", "worse") if value else ("none under either", "unclear")
    if ratio.low is None or ratio.high is None:
        return f"{_relative(ratio.value)}; more seeds are needed to be sure", "unclear"
    span = f"95 % interval: {_relative(ratio.low)} to {_relative(ratio.high)}"
    if ratio.low <= 1 <= ratio.high:
        return f"no clear difference ({span})", "unclear"
    return f"{_relative(ratio.value)} ({span})", "better" if ratio.high < 1 else "worse"


def _relative(ratio: float) -> str:
    if ratio >= 2:
        return f"{ratio:.1f} times as much"
    percent = 100 * abs(1 - ratio)
    return (
        f"{percent:.{0 if percent >= 10 else 1}f} % {'less' if ratio < 1 else 'more'}"
        if percent
        else "the same"
    )


def _nodes(comparison: Comparison, subject: str, headline: Verdict) -> list[Finding]:
    """The count has no interval of its own, so it shares the headline's verdict where it agrees with it."""
    needed = comparison.nodes_needed
    if needed is None:
        return []
    rival, change = comparison.baseline, "for the same unserved CPU"
    before, after = needed.nodes[rival], needed.nodes[subject]
    if before is not None and after is not None:
        gap = round(after - before, 1)
        change = f"{abs(gap):g} {'fewer' if gap < 0 else 'more'} {change}" if gap else f"as many {change}"
    # Nodes that a real cluster has to spare could go under any policy, and are no merit of this one.
    if rival == RECORDED and subject != DEFAULT_SCHEDULER and DEFAULT_SCHEDULER in needed.nodes:
        rival = DEFAULT_SCHEDULER
        change += f"; {rival} needs {needed.text(rival)}"
    theirs, ours = (needed.nodes[name] or math.inf for name in (rival, subject))
    agrees = theirs != ours and headline == ("better" if ours < theirs else "worse")
    texts = needed.text(comparison.baseline), needed.text(subject)
    return [Finding("nodes needed", *texts, change, headline if agrees else "unclear")]
