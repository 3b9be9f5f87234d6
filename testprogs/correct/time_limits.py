"""Two ranks of PyTorch whose waits have time limits: time_limits.py CASE SECONDS."""

import contextlib
import datetime
import os
import signal
import sys
import time

import torch
import torch.distributed as dist

CASE, LIMIT = sys.argv[1], datetime.timedelta(seconds=int(sys.argv[2]))
ATTEMPT = os.environ["TORCHELASTIC_RESTART_COUNT"]


def wait_in_vain(side: dist.ProcessGroup) -> None:
    if CASE == "monitored":
        dist.monitored_barrier(side, timeout=LIMIT)
    elif CASE == "wait":
        dist.irecv(torch.ones(1), 1, group=side).wait(timeout=LIMIT)
    else:
        dist.recv(torch.ones(1), 1, group=side)


def main(rank: int) -> None:
    store = f"file://{os.getcwd()}/store.{ATTEMPT}"
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    side = dist.new_group(timeout=LIMIT)
    dist.barrier()
    if CASE == "killed" and ATTEMPT == "0" and rank == 1:  # the launcher starts over
        time.sleep(LIMIT.seconds)
        os.kill(os.getpid(), signal.SIGKILL)
    elif CASE == "killed" and ATTEMPT == "1":
        while not os.path.exists("go"):
            time.sleep(0.01)
    elif CASE == "uncaught" and ATTEMPT == "0" and rank == 0:  # likewise
        wait_in_vain(side)
    elif CASE == "suppressed" and rank == 0:
        with contextlib.suppress(RuntimeError):
            wait_in_vain(side)
    elif CASE in ("monitored", "wait", "group") and rank == 0:
        try:
            wait_in_vain(side)
        except RuntimeError:
            pass
    dist.all_reduce(torch.ones(1))
    sys.stdout.write(f"rank {rank}: done\n")
    dist.destroy_process_group()


main(int(os.environ["RANK"]))
