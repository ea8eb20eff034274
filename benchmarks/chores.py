"""How long the node's chores, such as diagnostics, hold up an answer, beside the echo's round trip.

  scripts/run dev python benchmarks/chores.py

States come at 1 kHz. One that is sent during a part of the chores is delayed by the rest of that part, but by no more
than the part's CPU time, which leaves out other processes. A virtual machine may count its host's stalls as CPU time.
"""

from __future__ import annotations

import argparse
import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import rclpy
import workload
from driver import Driver, Stream
from rclpy.signals import SignalHandlerOptions
from round_trip import HERE, await_answer, running
from timing import print_headings, print_row

from actuator_sim.demo.processes import isolate

RATE, WARM_UP = 1000.0, 2.0  # Hz, s


def load(command: list[str], folder: Path, joints: int, seconds: float) -> Stream:
    """Start a node, and return its answers to this long a spell of states."""
    namespace = f"/chores_{os.getpid()}_{Path(command[0]).stem}_{joints}"
    node = rclpy.create_node("driver", namespace=namespace)
    driver = Driver(node, joints, publishers=1, clock=False, seed=0)
    with running([*command, "-r", f"__ns:={namespace}"], folder) as process:
        await_answer(driver, process, command[0], folder)
        driver.stream(RATE, WARM_UP)
        stream = driver.stream(RATE, seconds)
    node.destroy_node()
    return stream


def delays(sent: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Return for how long [µs] the ``parts`` that `chores_node` notes held up the states sent at these times [ns]."""
    _, end, cpu = parts[np.searchsorted(parts[:, 0], sent, "right") - 1].T
    return np.clip(end - sent, 0, cpu) / 1e3


def measure(joints: int, seconds: float, folder: Path) -> None:
    """Print one row."""
    file, notes = folder / "parameters.yaml", folder / "parts.npy"
    workload.write_parameters(file, workload.parameters(joints, RATE))
    echo = np.median(load([str(HERE / "echo_node.py"), "--ros-args"], folder, joints, seconds / 4).round_trips)
    command = [str(HERE / "chores_node.py"), str(notes), "--ros-args", "--params-file", str(file)]
    sent, parts = load(command, folder, joints, seconds).sent_at, np.load(notes)
    delay, lengths = delays(sent, parts), parts[(parts[:, 0] > sent[0]) & (parts[:, 1] < sent[-1]), 2] / 1e3
    counts = len(sent), np.count_nonzero(delay), np.count_nonzero(delay > echo)
    print_row(
        joints, *(f"{one:.0f}" for one in (echo, lengths.max(), *counts, delay.max())), f"{delay.max() / echo:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--joints", type=int, nargs="+", default=[12, 29, 256])
    parser.add_argument("--seconds", type=float, default=20.0)
    options = parser.parse_args()
    isolate(os.environ)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that the running node ends too.
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    counts = "states", "delayed", "by more than the echo's round trip"
    print_headings("joints", "echo µs", "longest part µs", *counts, "longest delay µs", "over the echo's round trip")
    for joints in options.joints:
        with tempfile.TemporaryDirectory() as folder:
            measure(joints, options.seconds, Path(folder))


if __name__ == "__main__":
    main()
