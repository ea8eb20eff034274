"""Notes when one core stands still, for the soak: `soak_stalls.py CORE FILE START`.

It wakes four times a tick, ahead of every other process of the soak. So if it wakes late, the core was away: the host
of a virtual machine took it, or the kernel did. FILE has a flag for each tick from START [ns on the monotonic clock].
"""

from __future__ import annotations

import os
import sys
import time

import numpy as np
from soak_peers import PERIOD

NAP = PERIOD // 4  # ns. A wake-up that is late by as much again is a stall.

if __name__ == "__main__":
    core, path, start = sys.argv[1:]
    os.sched_setaffinity(0, [int(core)])
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(20))
    stalled, woke = np.asarray(np.load(path, mmap_mode="r+")), time.monotonic_ns() - int(start)
    while woke // PERIOD < len(stalled):
        time.sleep(NAP / 1e9)
        due, woke = woke + NAP, time.monotonic_ns() - int(start)
        if woke - due > NAP:
            stalled[due // PERIOD : woke // PERIOD + 1] = True
