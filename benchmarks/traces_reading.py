"""How the time and memory to read a plain CSV grow with its rows. Exits 1 unless they grow linearly."""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from sim.layout import MIB
from sim.traces.reading import read_trace

STEPS = 2000
WORKLOADS = (125, 500)
ROUNDS = 3
MOST_GROWTH_PER_ROW = 1.5
START = 1_710_374_400

Row = Callable[[int, str, str, float, int], str]
DIALECTS: dict[str, Row] = {
    "Unix times, plain numbers": lambda at, _, name, cores, mib: f"{at},{name},{cores:.4f},{mib * MIB}\n",
    "ISO times, quantities, quotes": lambda _, iso, name, cores, mib: (
        f'{iso},"{name}",{cores * 1000:.0f}m,{mib}Mi\n'
    ),
}


def write(path: Path, row: Row, workloads: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("time,workload,cpu,memory\n")
        for at in range(START, START + 300 * STEPS, 300):
            iso = datetime.fromtimestamp(at, UTC).isoformat()
            samples = zip(
                rng.uniform(0, 4, workloads).tolist(), rng.integers(64, 4096, workloads).tolist(), strict=True
            )
            file.writelines(
                row(at, iso, f"shop/web-{index}", *sample) for index, sample in enumerate(samples)
            )


def cost(path: Path) -> tuple[float, float]:
    """Of a first reading: CPU seconds, and the MiB by which the process's peak rises."""

    def peak_mib() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            MIB if sys.platform == "darwin" else 1024
        )

    os.environ["DOVETAIL_CACHE_DIR"] = tempfile.mkdtemp(dir=path.parent)
    seconds, mib = time.process_time(), peak_mib()
    read_trace(path)
    return time.process_time() - seconds, peak_mib() - mib


def cost_in_a_new_process(path: Path) -> tuple[float, float]:
    with ProcessPoolExecutor(1) as fresh:
        return fresh.submit(cost, path).result()


def main() -> int:
    print("| dialect | rows | file, MiB | CPU seconds | memory, MiB |\n|---|---|---|---|---|")
    growth = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "usage.csv"
        for name, row in DIALECTS.items():
            per_row = []
            for workloads in WORKLOADS:
                write(path, row, workloads)
                seconds, mib = min(cost_in_a_new_process(path) for _ in range(ROUNDS))
                per_row.append(np.array([seconds, mib]) / workloads)
                size = path.stat().st_size / MIB
                print(
                    f"| {name} | {STEPS * workloads:,} | {size:.0f} | {seconds:.1f} | {mib:.0f} |", flush=True
                )
            growth.append((per_row[-1] / per_row[0]).max())
    met = max(growth) <= MOST_GROWTH_PER_ROW
    print(f"\nThe cost of a row grew {max(growth):.2f} times at most: {'linear' if met else 'NOT LINEAR'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
