"""Keeps two nodes on one computer from driving the same joint, which would get their efforts in turn."""

from __future__ import annotations

import fcntl
import hashlib
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from actuator_sim.errors import UserError

_PATIENCE = 3.0  # s, for a node that is just ending


def claim_outputs(domain: int, outputs: Sequence[str]) -> None:
    """Hold these outputs of a ROS domain until the process ends. Raises `UserError` if another process has one.

    Each is a lock on one byte of an empty file. The system frees those however a process ends, whereas the ROS graph
    shows a dead node for many seconds, and drops a frozen one that may go on.
    """
    try:
        file = os.open(Path(tempfile.gettempdir(), f"actuator_sim-{os.getuid()}.lock"), os.O_CREAT | os.O_WRONLY, 0o600)
    except OSError:  # a system with nowhere to write can still run one node
        return
    end = time.monotonic() + _PATIENCE
    for output in outputs:
        place = int.from_bytes(hashlib.sha256(f"{domain} {output}".encode()).digest()[:7], "big")
        while not _lock(file, place):
            if time.monotonic() > end:
                raise UserError(
                    f"another actuator_sim node on this computer already drives {output}. It may be suspended, or left "
                    "from an earlier launch: `pgrep -af actuator_sim` lists it. End it, or use another namespace"
                )
            time.sleep(0.1)


def _lock(file: int, place: int) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
    except (BlockingIOError, PermissionError):
        return False
    return True
