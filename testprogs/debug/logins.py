"""Crashes with secrets in its variables, once the file "fail" is there. Each holds "hunter2"."""
import os
import time

from mpi4py import MPI


def main():
    token = "hunter2"
    url = "https://me:hunter2@example.org/data"
    settings = {"port": 8080, "solver": "jacobi", "login": [{"port": 8081, "password": token}]}
    print("ready", flush=True)
    while not os.path.exists("fail"):
        time.sleep(0.001)
    MPI.COMM_WORLD.Abort(3)
    return url, settings


main()
