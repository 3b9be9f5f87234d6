"""MPI waits on a thread, while the main thread is free to run a handler that sends."""

import os
import signal
import sys
import threading

from mpi4py import MPI

world = MPI.COMM_WORLD


def stop_all(*_: object) -> None:
    for rank in range(world.size):
        world.Send(bytes(4), rank)


signal.signal(signal.SIGUSR1, stop_all)
listener = threading.Thread(target=world.Recv, args=(bytearray(4), 0))
listener.start()
sys.stderr.write(f"ready {world.rank} pid {os.getpid()}\n")
listener.join()
sys.stdout.write(f"rank {world.rank}: done\n")
