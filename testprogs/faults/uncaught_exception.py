"""An exception ends one rank's script, and mpi4py finalizes at exit.

Expect: deadlock missing-participant 2
"""

from corpus import MPI, run


def step(world: MPI.Intracomm, healthy: bool) -> None:
    weights = {0: 1, 1: 1, 2: 1, 3: 1} if healthy else {0: 1, 1: 1, 3: 1}
    weight = weights[world.rank]
    everyone = world.allgather(weight)  # HERE
    assert everyone == [1, 1, 1, 1]


run(step)
