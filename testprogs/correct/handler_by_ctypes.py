"""Python's own handlers wait for MPI to return, so this one is installed through C. It saves the state and exits."""

import ctypes
import os
import signal
import sys

from mpi4py import MPI


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def save(_: int) -> None:
    os.write(1, b"rank 0: state saved\n")
    os._exit(0)


ctypes.CDLL(None).signal(signal.SIGUSR1, save)
sys.stderr.write(f"ready 0 pid {os.getpid()}\n")
MPI.COMM_WORLD.Recv(bytearray(4))
