"""A barrier sits in a branch that only rank 0 takes.

Expect: deadlock collective-mismatch 0
"""

from corpus import MPI, run


def step(world: MPI.Intracomm, healthy: bool) -> None:
    if world.rank == 0 or healthy:
        world.Barrier()  # HERE
    ranks = world.allgather(world.rank)
    assert ranks == [0, 1, 2, 3]


run(step)
