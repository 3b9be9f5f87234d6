"""Still: a Python timer sends the awaited message."""

import sys
import threading

from mpi4py import MPI

world = MPI.COMM_WORLD
world.Barrier()
print("ready", flush=True)
if world.rank == 0:
    timer = threading.Timer(float(sys.argv[1]), world.Send, args=(bytearray(1), 1))
    timer.start()
    world.Recv(bytearray(1), 1)
    timer.join()
else:
    world.Recv(bytearray(1), 0)
    world.Send(bytearray(1), 0)
print("correct")
