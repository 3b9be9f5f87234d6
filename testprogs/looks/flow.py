"""Sleeps in the last round of a loop."""
import time


class Sleeper:
    def rest(self) -> None:
        print("ready", flush=True)
        time.sleep(600)


def work(sleeper: Sleeper, rounds: int) -> None:
    for i in range(rounds):  # loops
        if i + 1 == rounds:  # decides
            sleeper.rest()  # calls


work(Sleeper(), 5000)
