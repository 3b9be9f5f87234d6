"""The main function of the Python programs here; see ../README.md."""

import os
import sys
import time
from collections.abc import Callable

from mpi4py import MPI


def run(step: Callable[[MPI.Intracomm, bool], None]) -> None:
    """Take one faulty step, or healthy ones until the time is up."""
    world = MPI.COMM_WORLD
    healthy = sys.argv[1:2] == ["healthy"]
    world.Barrier()
    print("ready", flush=True)
    end = time.monotonic() + (float(sys.argv[2]) if len(sys.argv) > 2 else 2)
    step(world, healthy)
    while healthy and world.bcast(time.monotonic() < end and not os.path.exists("stop")):
        step(world, healthy)
    print("correct", flush=True)
