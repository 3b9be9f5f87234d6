"""A pickled object is sent with one tag and awaited with another.

Expect: deadlock tag-mismatch 0-1
"""

from corpus import MPI, run


def step(world: MPI.Intracomm, healthy: bool) -> None:
    if world.rank == 0:
        world.send({"dt": 0.5}, dest=1, tag=3)
    elif world.rank == 1:
        settings = world.recv(source=0, tag=3 if healthy else 4)  # HERE
        assert settings == {"dt": 0.5}
    world.Barrier()


run(step)
