"""The node, noting each uninterrupted part of its chores: `chores_node.py FILE.npy --ros-args ...`.

When it ends, FILE gets a row for each part: its start and end [ns on the monotonic clock], and its CPU time [ns].
"""

from __future__ import annotations

import sys
import time
from array import array

import numpy as np

from actuator_sim.ros.main import main
from actuator_sim.ros.node import Emulator

marks = array("q")  # the time and the CPU time, at the start and the end of each part in turn
do_chores, make_way = Emulator._do_chores, Emulator._make_way


def mark() -> None:
    marks.extend((time.monotonic_ns(), time.thread_time_ns()))


def marked_chores(emulator: Emulator) -> None:
    mark()
    do_chores(emulator)
    mark()


def marked_way(emulator: Emulator) -> int:
    mark()
    now = make_way(emulator)
    mark()
    return now


if __name__ == "__main__":
    Emulator._do_chores, Emulator._make_way = marked_chores, marked_way
    status = main([sys.argv[0], *sys.argv[2:]])
    start, cpu_before, end, cpu_after = np.reshape(marks, (-1, 4)).T
    np.save(sys.argv[1], np.c_[start, end, cpu_after - cpu_before])
    sys.exit(status)
