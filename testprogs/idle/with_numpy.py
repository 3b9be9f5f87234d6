"""Two ranks receive first, after numpy has multiplied matrices on its BLAS threads."""

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
product = numpy.ones((400, 400)) @ numpy.ones((400, 400))
print("ready", flush=True)
world.Recv(product, 1 - world.rank)
