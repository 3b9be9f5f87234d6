"""Faulty PyTorch programs of three ranks: faults.py CASE[,CASE…] [healthy].

The line that a finding must show is marked with the case's name and a full stop.
"""

import ctypes
import json
import os
import pickle
import queue
import signal
import socket
import sys
import threading
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

CASE = sys.argv[1]
FAULTY = "healthy" not in sys.argv


def skipped(rank: int) -> None:
    loss = torch.ones(3)
    if not (FAULTY and rank == 1):
        dist.all_reduce(loss)
    dist.barrier()  # skipped.


def uneven(rank: int) -> None:
    control = dist.new_group()
    model = DistributedDataParallel(torch.nn.Linear(4, 1))
    for batch in torch.ones(7 if FAULTY else 6, 2, 4)[rank::3]:
        model(batch).sum().backward()  # uneven.
    dist.barrier(control)


def buckets(rank: int) -> None:
    control = dist.new_group()
    model = DistributedDataParallel(torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(6)]), bucket_cap_mb=0.01)
    for _ in range(4 if FAULTY and rank == 2 else 3):
        model(torch.ones(2, 64)).sum().backward()  # buckets.
    dist.barrier(control)


def order(rank: int) -> None:
    data, other = dist.new_group([0, 1, 2]), dist.new_group([1, 2])
    t = torch.ones(2)
    if FAULTY and rank == 2:
        dist.all_reduce(t, group=other)  # order.
    dist.all_reduce(t, group=data)
    if rank == 1 or (rank == 2 and not FAULTY):
        dist.all_reduce(t, group=other)


def kinds(rank: int) -> None:
    t = torch.ones(4)
    if FAULTY and rank == 2:
        dist.broadcast(t, 0)  # kinds.
    else:
        dist.all_reduce(t)


def sizes(rank: int) -> None:
    t = torch.ones(600 if FAULTY and rank == 1 else 300)
    time.sleep(1 if rank == 1 else 0)
    dist.all_reduce(t)  # sizes.


def tag(rank: int) -> None:
    t = torch.ones(5)
    if rank == 0:
        dist.send(t, 1, tag=41 if FAULTY else 14)
    elif rank == 1:
        dist.recv(t, 0, tag=14)  # tag.
    dist.barrier()


def subgroup(rank: int) -> None:
    pair = dist.new_group([1, 2])
    t = torch.ones(5)
    if rank == 1:
        dist.send(t, 2, group=pair)
    elif rank == 2:
        dist.recv(t, 1, group=None if FAULTY else pair)  # subgroup.
    dist.barrier()


def ring(rank: int) -> None:
    t = torch.ones(5)
    if not FAULTY and rank == 0:
        dist.recv(t, 2)
    dist.send(t, (rank + 1) % 3)  # ring.
    if FAULTY or rank != 0:
        dist.recv(t, (rank - 1) % 3)


def wildcard(rank: int) -> None:
    t = torch.ones(1)
    if rank == 0:
        for _ in range(3 if FAULTY else 2):
            dist.recv(t, tag=7)  # wildcard.
    else:
        dist.send(t, 0, tag=7)
    dist.barrier()


def late_wait(rank: int) -> None:
    """A rank that has issued a collective takes part in it, wherever it waits meanwhile."""
    t = torch.ones(6, dtype=torch.int64)
    work = None
    if not (FAULTY and rank == 2):
        work = dist.all_reduce(t, async_op=True)
    if rank == 2:
        dist.recv(torch.ones(1), 0)
    if work is not None:
        work.wait()  # late_wait.
    if rank == 0:
        dist.send(torch.ones(1), 2)


def objects(rank: int) -> None:
    if rank == 0 or not FAULTY:
        dist.all_gather_object([None] * 3, {"rank": rank})  # objects.
    dist.barrier()


def new_group(rank: int) -> None:
    if rank != 1 or not FAULTY:
        dist.new_group([0, 1, 2])  # new_group.
    dist.barrier()


class Samples(Dataset[torch.Tensor]):
    def __init__(self, stuck: bool) -> None:
        self.stuck = stuck

    def __len__(self) -> int:
        return 4

    def __getitem__(self, index: int) -> torch.Tensor:
        if self.stuck and index == 2:
            threading.Event().wait()
        return torch.ones(2)


def loader(rank: int) -> None:
    for batch in DataLoader(Samples(FAULTY and rank == 1), num_workers=1, multiprocessing_context="fork"):  # loader.
        dist.all_reduce(batch)


def with_loader(rank: int) -> None:
    """Workers and their signal handler take nothing from the proof."""
    for step, batch in enumerate(DataLoader(Samples(False), num_workers=1, multiprocessing_context="fork")):
        if FAULTY and rank == 0 and step == 1:
            dist.barrier()  # with_loader.
        dist.all_reduce(batch)


def heartbeat(rank: int) -> None:
    """The thread is like a logger's or a progress bar's, and is not the cause."""

    def beat() -> None:
        while True:
            time.sleep(5)

    threading.Thread(target=beat, daemon=True).start()
    if FAULTY and rank == 0:
        dist.all_reduce(torch.ones(4))  # heartbeat.
    dist.barrier()


def background(rank: int) -> None:
    """The threads wait in the ways of loggers, progress bars and profilers."""

    def redraw() -> None:
        while not threading.Event().wait(0.02):
            sum(range(100_000))

    def flush() -> None:
        queue.SimpleQueue[str]().get(timeout=1000)

    def listen() -> None:
        ours, _theirs = socket.socketpair()
        ours.recv(1)

    def serve() -> None:
        socket.create_server(("127.0.0.1", 0)).accept()

    def capture_output() -> None:
        os.read(os.pipe()[0], 1)

    for work in (redraw, flush, listen, serve, capture_output) if FAULTY else ():
        threading.Thread(target=work, daemon=True).start()
    if FAULTY and rank == 0:
        dist.all_reduce(torch.ones(4))  # background.
    dist.barrier()


class Cached(Samples):
    lock = threading.Lock()

    def __getitem__(self, index: int) -> torch.Tensor:
        with self.lock:
            return torch.ones(2)


def forked_lock(rank: int) -> None:
    """Another thread holds the lock as the worker is forked."""
    if FAULTY and rank == 1:
        holder = threading.Thread(target=Cached.lock.acquire)
        holder.start()
        holder.join()
    for batch in DataLoader(Cached(False), num_workers=1, multiprocessing_context="fork"):  # forked_lock.
        dist.all_reduce(batch)


def died(rank: int) -> None:
    dist.barrier()
    if FAULTY and rank == 1:
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGSEGV)  # died.
    dist.all_reduce(torch.ones(1))


def raised(rank: int) -> None:
    dist.barrier()
    if FAULTY and rank == 1:
        time.sleep(1)
        raise ValueError("a bad batch")
    dist.all_reduce(torch.ones(1))


def left(rank: int) -> None:
    dist.barrier()
    if FAULTY and rank == 1:
        time.sleep(1)
        os._exit(0)
    dist.all_reduce(torch.ones(1))


def slow(rank: int) -> None:
    """It is never faulty: one rank is late for each of many rounds."""
    t = torch.ones(1 << 20)
    for step in range(12):
        if step % 3 == rank:
            time.sleep(0.4)
        dist.all_reduce(t)
        if rank < 2:
            (dist.send, dist.recv)[rank](t, 1 - rank)


def ping_pong(rank: int) -> None:
    """It is never faulty, and never ends. Ranks 0 and 1 are nearly always in a receive."""
    t = torch.ones(1)
    while rank < 2:
        for call in (dist.send, dist.recv)[:: 1 if rank == 0 else -1]:
            call(t, 1 - rank)


def device(rank: int) -> None:
    """The libraries are stand-ins."""
    if rank == 1:
        ctypes.CDLL(os.environ["STAND_INS"] + "/libnccl.so.2").synchronize()  # device.
    ctypes.CDLL(os.environ["STAND_INS"] + "/libcuda.so.1").synchronize()


def rendezvous(rank: int) -> None:
    dist.barrier()


def dump_recorder(rank: int) -> None:
    """Writes the job's own record once the file named go appears in the folder."""
    folder = os.environ["RECORDER_FOLDER"]
    while not os.path.exists(folder + "/go"):
        time.sleep(0.05)
    entries = pickle.loads(torch._C._distributed_c10d._dump_fr_trace())["entries"]
    with open(f"{folder}/{rank}.part", "w") as out:
        json.dump(entries, out)
    os.rename(out.name, f"{folder}/{rank}.json")


def main(rank: int, address: str = "env://") -> None:
    if CASE == "rendezvous" and FAULTY and rank == 2:
        print("ready", flush=True)
        threading.Event().wait()  # rendezvous.
    if CASE == "rendezvous" and rank != 2:
        print("ready", flush=True)
    dist.init_process_group("gloo", init_method=address, rank=rank, world_size=int(os.environ.get("WORLD_SIZE", 3)))
    if "RECORDER_FOLDER" in os.environ:
        threading.Thread(target=dump_recorder, args=(rank,), daemon=True).start()
    ballast = torch.ones(int(os.environ.get("BALLAST_BYTES", 0)) if rank == 0 else 0, dtype=torch.uint8)
    print("ready", flush=True)
    for name in CASE.split(","):
        globals()[name](rank)
    dist.barrier()
    dist.destroy_process_group()
    del ballast


if __name__ == "__main__":
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    if "RANK" in os.environ:
        main(int(os.environ["RANK"]))
    elif "OMPI_COMM_WORLD_RANK" in os.environ:
        main(int(os.environ["OMPI_COMM_WORLD_RANK"]), os.environ["MEET_AT"])
    else:
        torch.multiprocessing.spawn(main, args=(os.environ["MEET_AT"],), nprocs=3)
