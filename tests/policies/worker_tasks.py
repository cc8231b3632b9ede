"""Tasks for `Workers`, in a module that is quick for a worker to import."""

import os
import sys
import time
from pathlib import Path

from policies.workers import Workers
from sim.errors import UserError


def meet(folder, task):
    """Returns only once two tasks run at the same time; says in which process, and on which Ray node."""
    (folder / str(task)).write_text(str(os.getpid()))
    while len(list(folder.iterdir())) < 2:
        time.sleep(0.02)
    node = sys.modules["ray"].get_runtime_context().get_node_id() if "ray" in sys.modules else None
    return task, os.getpid(), node


def fail(_, how):
    if how == "die":
        os._exit(9)
    raise UserError("line 7 is wrong")


def hang(folder, task):
    meet(folder, task)
    time.sleep(600)


def hang_in_two_workers(folder):
    with Workers(Path(folder), jobs=2) as workers:
        list(workers.map(hang, range(2)))


def try_ray(folder, address):
    with Workers(Path(folder), ray_address=address) as workers:
        print(len({node for *_, node in workers.map(meet, range(2))}), "nodes")
        try:
            list(workers.map(fail, ["politely"]))
        except UserError as error:
            print(error)
