"""Hangs whose cause is a branch, as in shapes.c."""
import sys

from mpi4py import MPI

comm, healthy = MPI.COMM_WORLD, "healthy" in sys.argv


class Trainer:
    def __init__(self, odd: bool) -> None:
        self.best, self.patience = 0.25 if odd else 0.5, 3

    def validate(self, loss: float) -> None:
        if not loss < self.best:  # returned.
            return
        comm.allreduce(loss)


def returned() -> None:
    trainer = Trainer(comm.rank == 2 and not healthy)
    trainer.validate(0.375)
    comm.Barrier()


def batches() -> None:
    data = [1.0] * (299 if comm.rank == 1 and not healthy else 300)
    for batch in data:  # batches.
        comm.allreduce(batch)
    comm.Barrier()


print("ready", flush=True)
case = sys.argv[1]
{"returned": returned, "batches": batches}.get(case, comm.Barrier)()
if comm.rank != 3 or case != "ended" or healthy:  # ended.
    comm.Barrier()
