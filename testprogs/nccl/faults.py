"""Faulty PyTorch programs of three ranks, on NCCL: faults.py CASE[,CASE…] [healthy].

The line that a finding must show is marked with the case's name and a full stop.
"""

import os
import sys
import time

import torch
import torch.distributed as dist

FAULTY = "healthy" not in sys.argv


def tensor(size: int = 1024) -> torch.Tensor:
    return torch.empty(size, device="cuda")


def skip(rank: int) -> None:
    dist.all_reduce(tensor())
    if not (FAULTY and rank == 1):
        dist.all_reduce(tensor())  # issued.
    torch.cuda.current_stream().synchronize()  # skip.
    if FAULTY:
        time.sleep(1000)


def kinds(rank: int) -> None:
    if FAULTY and rank == 2:
        dist.broadcast(tensor(), 0)
    else:
        dist.all_reduce(tensor())
    tensor(1).item()  # kinds.


def sizes(rank: int) -> None:
    dist.all_reduce(tensor(600 if FAULTY and rank == 1 else 500))
    torch.cuda.synchronize()  # sizes.


def order(rank: int) -> None:
    other = dist.new_group()
    dist.all_reduce(tensor(), group=other)
    for group in (other, None) if FAULTY and rank == 0 else (None, other):
        dist.all_reduce(tensor(), group=group)
    torch.cuda.synchronize()  # order.


def crossed(rank: int) -> None:
    on_host = dist.new_group(backend="gloo")
    if not (FAULTY and rank == 2):
        dist.all_reduce(tensor())
    torch.cuda.synchronize()  # crossed.
    dist.barrier(on_host)


def first(rank: int) -> None:
    """A group makes its communicator at its first collective, for which rank 0 hands out an id."""
    other = dist.new_group()
    if not (FAULTY and rank == 0):
        dist.all_reduce(tensor(), group=other)  # first.
    if FAULTY:
        time.sleep(1000)


def barrier(rank: int) -> None:
    """Rank 0 goes to a barrier early."""
    if not (FAULTY and rank == 0):
        dist.all_reduce(tensor(1 << 22))
        torch.cuda.synchronize()
    dist.barrier()  # barrier.


def stray(rank: int) -> None:
    if rank < 2:
        (dist.send if rank == 1 else dist.recv)(tensor(), 1 - rank)
    if FAULTY and rank == 1:
        dist.send(tensor(), 0)
    dist.all_reduce(tensor())
    torch.cuda.synchronize()  # stray.


def network(rank: int) -> None:
    """It has no mistake, and hangs with SIMULATED_BREAK=3."""
    dist.all_reduce(tensor())
    dist.all_reduce(tensor())
    torch.cuda.synchronize()  # network.


os.environ["NCCL_HOSTID"] = "node" + os.environ["RANK"]  # NCCL lets only different nodes use GPU 0
dist.init_process_group("nccl")
dist.all_reduce(tensor())
torch.cuda.synchronize()
print("ready", flush=True)
for name in sys.argv[1].split(","):
    globals()[name](dist.get_rank())
dist.destroy_process_group()
