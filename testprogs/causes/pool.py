"""The tasks of a pool make a collective among its three workers, and the last batch has two. Usage: pool.py CASE"""

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def solve(part: int) -> int:
    return MPI.COMM_WORLD.allreduce(part)


if __name__ == "__main__":
    with MPIPoolExecutor(3) as pool:
        list(pool.map(abs, range(30)))
        print("ready", flush=True)
        list(pool.map(solve, range(2)))
