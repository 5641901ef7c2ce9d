"""Rank 1 is slow, and rank 0 polls for its message in the way that the step's number chooses."""

import time
from array import array

import tfprof
from mpi4py import MPI

world = MPI.COMM_WORLD
LATE_SECONDS = 0.04


def work():
    until = time.thread_time() + 0.002
    while time.thread_time() < until:
        pass


def poll_a_request(between):
    request = world.Irecv(array("d", [0]), 1)
    while not request.Test():
        between()


def poll_for_a_message():
    while not world.Iprobe(1):
        time.sleep(0.001)
    world.Recv(array("d", [0]), 1)


WAYS = [
    lambda: poll_a_request(lambda: None),
    lambda: poll_a_request(lambda: time.sleep(0.001)),
    poll_for_a_message,
    lambda: poll_a_request(work),
]

for step in range(1, 26):
    if world.rank == 0:
        world.Send(array("d", [0]), 1)
        WAYS[step % len(WAYS)]()
    else:
        world.Recv(array("d", [0]), 0)
        time.sleep(LATE_SECONDS)
        world.Send(array("d", [1]), 0)
    tfprof.step()
