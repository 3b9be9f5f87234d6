"""Sleeps in two threads, under functions with known names and lines."""

import sys
import threading
import time


def größe(depth: int) -> None:
    if depth > 0:
        größe(depth - 1)  # recurses
    sys.stdout.write("ready\n")
    sys.stdout.flush()
    time.sleep(600)  # main sleeps


class Worker(threading.Thread):
    def run(self, name: str = "größe", below: int = -7, zero: int = 0, huge: int = 1 << 40) -> None:
        for _ in range(3):
            pass

        sys.stdout.write("ready\n")
        sys.stdout.flush()
        time.sleep(600)  # worker sleeps


Worker(daemon=True).start()
größe(1)  # starts
