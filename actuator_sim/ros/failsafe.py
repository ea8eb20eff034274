"""The failsafe: a small process that leaves the robot safe when the node dies or freezes.

It has publishers of its own on the robot's topics, connected and silent. The node keeps a pipe to it open, whose end
is the node's death, and writes the time to shared memory, whose standing still is a freeze.
"""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import select
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from actuator_sim.errors import UserError

BEAT, CLOCK, ACTED = range(3)
"""The shared numbers: when the node was last seen to run [ns, as `Orders.offset` says]; its simulated time [ns]; and
1 from when the failsafe takes over from a frozen node until the node takes back."""
FAILSAFE_NAME = "_actuator_sim_failsafe"
"""How its node's name begins."""
_KEPT = 3  # twice the length of the kept bytes, plus the number of the copy that holds them
_START_TIME, _END_TIME = 60.0, 4.0  # s
_SHARE_OF_TIMEOUT = 0.8  # after which a node counts as frozen, so that the zero is there within the timeout


@dataclass(frozen=True)
class Orders:
    """What the failsafe must know. Times are in s unless stated."""

    name: str
    peers: list[str]
    """The names of the nodes that the node has found."""
    joints: list[str]
    topics: list[tuple[str, str, dict[str, int]]]
    """The type, full name and QoS of each topic that moves the robot."""
    untyped: list[str]
    """The full names of any others, which the sender opens once it knows their type."""
    sender: tuple[str, str]
    """The module and the name of the `Sender` that publishes on them."""
    options: dict[str, Any]
    """What else that must know, as JSON can hold it."""
    kept_size: int
    """The most bytes that it gives to `SharedState.keep`."""
    fade_time: float
    state_timeout: float
    """0 where a node may stand still for any time."""
    simulated_clock: str
    """The topic, with `use_sim_time`."""
    offset: int
    """What the node adds to the monotonic clock [ns] to get its wall time."""

    @property
    def patience(self) -> int:
        """How long [ns] the node may stand still, or 0 for ever."""
        return round(min(self.state_timeout, 1e6) * _SHARE_OF_TIMEOUT * 1e9)


class SharedState:
    """``numbers`` holds `BEAT`, `CLOCK` and `ACTED`; ``efforts`` the last correction published, and otherwise zeros.

    There is also room for the bytes that a sender needs for its last message.
    """

    def __init__(self, descriptor: int, orders: Orders) -> None:
        joints, room = len(orders.joints), orders.kept_size
        start = 32 + 4 * joints
        os.ftruncate(descriptor, start + 2 * room)
        memory = memoryview(mmap.mmap(descriptor, 0))
        self.numbers = memory[:32].cast("q")
        self.efforts = np.frombuffer(memory, np.float32, joints, 32)
        self._copies = memory[start : start + room], memory[start + room :]

    def keep(self, data: bytes) -> None:
        """Replace the kept bytes. They go beside the old ones, so that a death in the midst of it tears neither."""
        spare = 1 - self.numbers[_KEPT] % 2
        self._copies[spare][: len(data)] = data
        self.numbers[_KEPT] = 2 * len(data) + spare

    def kept(self) -> bytes:
        """Return the bytes that were last kept; none before the first."""
        size, copy = divmod(self.numbers[_KEPT], 2)
        return bytes(self._copies[copy][:size])


class Failsafe:
    """The node's side. The process starts at once, so that it loads while the node does, and acts after `arm`."""

    def __init__(self) -> None:
        # In memory, since a page that is on its way to a disk would hold up a tick.
        self._file = tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)  # noqa: SIM115
        self._orders = b""
        self._process = self._spawn()

    def share(self, orders: Orders) -> SharedState:
        """Return the memory that the failsafe reads."""
        return SharedState(self._file.fileno(), orders)

    def arm(self, orders: Orders) -> None:
        """Return once the failsafe has its publishers and has found its peers. Raises `UserError` if it cannot run."""
        self._orders = json.dumps(asdict(orders)).encode() + b"\n"
        self._tell(self._orders)
        answer: Any = self._process.stdout
        if not select.select([answer], [], [], _START_TIME)[0] or not answer.read(1):
            raise UserError("the failsafe, which stops the robot if the node dies, did not start; its message is above")

    def revive(self) -> bool:
        """Start a new failsafe if this one has died, and return whether it had."""
        if self._process.poll() is None:
            return False
        self.dismiss()
        self._process = self._spawn()
        self._tell(self._orders)
        return True

    def dismiss(self) -> None:
        """Close the pipe, and wait for the failsafe to end. It first ends any effort left standing."""
        if self._process.stdin and not self._process.stdin.closed:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=_END_TIME)

    def _tell(self, data: bytes) -> None:
        pipe: Any = self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            pipe.write(data)
            pipe.flush()

    def _spawn(self) -> subprocess.Popen[bytes]:
        paths = filter(None, (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")))
        enclave = [word for pair in pairwise(sys.argv) if pair[0] in ("-e", "--enclave") for word in pair]
        return subprocess.Popen(
            [sys.executable, "-m", f"{__name__}_process", str(self._file.fileno()), *enclave],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[self._file.fileno()],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # out of reach of the terminal's keys, and of signals to the node's group
        )
