"""Two ranks of JAX, a library that pdbg does not read: jax_gather.py PORT [healthy]. Rank 0 alone gathers a metric."""

import os
import sys

import jax
from jax.experimental.multihost_utils import process_allgather

rank, address = int(os.environ["OMPI_COMM_WORLD_RANK"]), "127.0.0.1:" + sys.argv[1]
jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
process_allgather(jax.numpy.ones(4))
print("ready", flush=True)
if rank == 0 or "healthy" in sys.argv:
    process_allgather(jax.numpy.ones(4))  # gathers.
