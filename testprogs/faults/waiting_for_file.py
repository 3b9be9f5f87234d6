"""One rank sleeps until a file appears that never does.

Expect: stalled straggler 3
"""

import os
import time

from corpus import MPI, run


def step(world: MPI.Intracomm, healthy: bool) -> None:
    while world.rank == 3 and not os.path.exists("." if healthy else "input.ready"):
        time.sleep(60)  # HERE
    world.Barrier()


run(step)
