"""Ways in which three ranks are started, and fail to meet: starts.py CASE PORT [OTHER_PORT] [healthy].

The line that a finding must show is marked.
"""

import os
import subprocess
import sys
import threading
import time

import torch.distributed as dist
import torch.multiprocessing as mp

CASE, PORT = sys.argv[1], int(sys.argv[2])
FAULTY = "healthy" not in sys.argv


def work(rank: int) -> None:
    fault = CASE if FAULTY and rank == 2 else ""
    os.environ["MASTER_ADDR"] = "127.0.0.1"
    os.environ["MASTER_PORT"] = sys.argv[3] if fault == "port" else str(PORT)
    print("ready", flush=True)
    if fault == "late":
        threading.Event().wait()
    dist.init_process_group("gloo", rank=1 if fault == "number" else rank, world_size=4 if fault == "size" else 3)  # meets.
    dist.barrier()
    dist.destroy_process_group()


def own_launcher() -> None:
    """It starts two workers as DeepSpeed does. They have no group on gloo."""
    if "RANK" in os.environ:
        print("ready", flush=True)
        time.sleep(600)  # works.
        return
    shared = dict(os.environ, WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(PORT))
    for worker in [subprocess.Popen([sys.executable, *sys.argv], env=dict(shared, RANK=rank, LOCAL_RANK=rank)) for rank in "01"]:
        worker.wait()


if __name__ == "__main__":
    own_launcher() if CASE == "own_launcher" else mp.spawn(work, nprocs=3)
