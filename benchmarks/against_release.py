"""This gives CPU times as ratios to those of earlier releases, which it installs from git and runs side by side.

python -m benchmarks.against_release TRACES [--export FILE] [--only PART ...]
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import extender_cpu
from extender.local.processes import scratch_folder

RELEASE, FIRST_RELEASE = "9c5888b", "a898c2c"
ROOT = Path(__file__).parents[1]
PARTS = ("replay", "growth", "report", "environment", "extender")
# Each program runs under any release, and prints the CPU seconds of its work.
REPLAY = """
import sys, time
from dataclasses import replace
from pathlib import Path
from policies.comparison.compare import compare
from policies.comparison.runs import Entrant
from policies.options import PolicyOptions
from sim.replay.scenario import SETTLED
from sim.replay.source import DrawnSource
from sim.traces.reading import read_trace
trace, nodes, policy, seeds = sys.argv[1:]
source = DrawnSource(read_trace(Path(trace)), replace(SETTLED, nodes=int(nodes)))
entrants, started = [Entrant.named(policy, PolicyOptions())], time.process_time()
found = compare(source, entrants, range(int(seeds)))
print(found.mean(policy, "unserved_cpu"), (time.process_time() - started) / int(seeds))
"""
ENVIRONMENT = """
import time, gymnasium
from sim.envs import ENV_IDS
from policies.heuristics import RandomScheduler
env, agent, actions, over = gymnasium.make(ENV_IDS["trace"], machines=64, jobs=1024), RandomScheduler(0), [], False
env.reset(seed=0)
while not over:
    actions.append(agent.act(env))
    over = any(env.step(actions[-1])[2:4])
started = time.process_time()
for _ in range(3):
    env.reset(seed=0)
    for action in actions:
        env.step(action)
print(1000 * (time.process_time() - started) / 3 / len(actions))
"""
COMMAND = """
import contextlib, io, time, dovetail.cli
with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
    dovetail.cli.main()
print(time.process_time())
"""


def checkout(commit, folder):
    """Return a folder with that commit's source and its compiled loops."""
    source, site = folder / f"{commit}-source", folder / commit
    source.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    options = "--quiet", "--no-deps", "--no-build-isolation", f"--target={site}"
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return site


def run(site, program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return [float(each) for each in subprocess.check_output(command, cwd=site, text=True).split()]


def row(title, then, now, rounds):
    """`then` and `now` are the arguments of `run`. Each keeps a core busy until both have had their rounds."""
    runs, failed = ([], []), []

    def repeat(arguments, done):
        while min(map(len, runs)) < rounds and not failed:
            try:
                done.append(run(*arguments))
            except subprocess.CalledProcessError:
                failed.append(arguments)
                raise
        return np.mean(done, axis=0)

    with ThreadPoolExecutor(2) as pool:
        before, after = pool.map(repeat, (then, now), runs)
    unserved = f"{before[0]:.3%} and {after[0]:.3%}" if len(before) > 1 else ""
    show(title, before[-1], after[-1], unserved)


def show(title, before, after, unserved=""):
    print(f"| {title} | {before:.3g} | {after:.3g} | {after / before:.2f} | {unserved} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path)
    parser.add_argument("--export", type=Path, help=f"an export by {RELEASE}, for the reports")
    parser.add_argument("--new-export", type=Path, help="the same cluster, exported by this code")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    trace = options.traces.resolve() / "bitbrains-rnd-2013-09"
    with scratch_folder() as folder:
        old = checkout(RELEASE, folder)
        print("| work | CPU s before | CPU s now | ratio | unserved CPU |")
        for policy, seeds in (("kube-default", 10), ("dilation+moves", 3)):
            small = REPLAY, trace, 100, policy, seeds
            if "replay" in options.only:
                row(f"100 settled nodes, {policy}", (old, *small), (ROOT, *small), 2)
            if "growth" in options.only:
                # Seeds differ by two fifths in their number of pods, so both sizes get the same ones.
                sizes = ((ROOT, REPLAY, trace, nodes, policy, seeds // 2) for nodes in (100, 1000))
                row(f"from 100 to 1,000 nodes, {policy}", *sizes, 1)
        if "report" in options.only and options.export:
            common = "--jobs=1", f"--report={folder / 'report.html'}"
            then = old, COMMAND, "compare", f"--trace={options.export.resolve()}", *common
            for command in ("compare", "advise"):
                now = (
                    ROOT,
                    COMMAND,
                    command,
                    f"--trace={(options.new_export or options.export).resolve()}",
                    *common,
                )
                row(f"{command} --report, against compare --report", then, now, 1)
        if "environment" in options.only:
            first = checkout(FIRST_RELEASE, folder)
            row(
                f"1,000 steps of Trace-v0, against {FIRST_RELEASE}",
                (first, ENVIRONMENT),
                (ROOT, ENVIRONMENT),
                3,
            )
        if "extender" in options.only:
            start = f"import sys; sys.path.insert(0, {str(old)!r}); import dovetail.cli as c; c.main()"
            others = {"the extender, for 1,000 pods": (sys.executable, "-c", start)}
            for title, now, then in extender_cpu.compare(others, 4, 500):
                show(title, then.mean(), now.mean())


if __name__ == "__main__":
    main()
