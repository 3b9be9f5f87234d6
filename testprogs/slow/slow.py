"""The last rank has more work: on mpi4py, on a thread of its own, or in PyTorch."""
import os
import sys
import threading


def refine():
    return sum(i * i for i in range(400_000))


if sys.argv[1] == "torch":
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()

    def agree():
        dist.all_reduce(torch.zeros(1))
else:
    from mpi4py import MPI

    rank, size = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size

    def agree():
        MPI.COMM_WORLD.allreduce(0)


def solve():
    print("ready", rank, flush=True)
    while not os.path.exists("stop"):
        if rank == size - 1:
            refine()
        agree()


if sys.argv[1] == "thread":
    solver = threading.Thread(target=solve)
    solver.start()
    solver.join()
else:
    solve()
