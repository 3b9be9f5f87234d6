"""Loads the library that it is given once the file "load" is there, and calls it.

With "mpi" as its second argument it uses mpi4py and NumPy; otherwise it needs neither.
"""
import ctypes
import os
import sys
import threading
import time

SCALE = 2.5
field = None
if sys.argv[2] == "mpi":
    import numpy
    from mpi4py import MPI

    field = numpy.ones((30, 40)).T
    field[7, 20] = [1, numpy.nan][MPI.COMM_WORLD.rank]


class Mesh:
    def __init__(self) -> None:
        self.cells, self.name = 512, "coarse"


# The second has been made to keep its attributes in a dictionary.
MESHES = [Mesh(), Mesh()]
vars(MESHES[1])["cells"] = 64


def advance(count: int, name: str) -> None:
    plain = [None, True, -3, 2**70, 0.5, 1j, (b"ab", {4})]
    options = {"tolerance": 1e-3, 7: "süd"}
    print("ready", flush=True)
    while not os.path.exists("load"):
        threading.Event().wait(0.01)  # waits in frames of Python's own library
    kernel = ctypes.CDLL(sys.argv[1])
    while plain and options and name:
        kernel.triangle(count)  # CALL
        time.sleep(0.01)


advance(10, "Ω")
