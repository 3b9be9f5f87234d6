"""Ranks that wait for their own child processes. Each takes the name of a case, and `healthy` for its cure."""
import multiprocessing
import os
import subprocess
import sys
import threading
import time

case, healthy = sys.argv[1], "healthy" in sys.argv


def square(x: int) -> int:
    return x * x


def take_lock(x: int) -> int:
    lock = threading.Lock()
    with lock:
        if not healthy:
            lock.acquire()  # pool_lock.
    return x


def compute(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def open_table() -> None:
    if not healthy:
        raise FileNotFoundError("table.h5")


# A worker that is spawned imports this file anew.
if case == "pool_init" and not healthy:
    from mpi4py import MPI  # pool_init.

if case == "locked":
    take_lock(0)
elif __name__ == "__main__":
    from mpi4py import MPI

    print("ready", flush=True)
    if case == "pool_init":
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            pool.map(square, range(8))
    elif case == "pool_lock":
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(take_lock, range(8))
    elif case == "pool_dies":
        sys.stderr = open(os.devnull, "w")
        with multiprocessing.get_context("fork").Pool(2, open_table) as pool:
            pool.map(square, range(8))  # pool_dies.
    elif case == "pool_busy":
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
            pool.map(compute, [0.1] * 600, 1)
    elif case == "script" and MPI.COMM_WORLD.rank == 1:
        subprocess.run(f"{sys.executable} {__file__} locked {sys.argv[2:] and 'healthy' or ''}; true", shell=True)
    MPI.COMM_WORLD.Barrier()
