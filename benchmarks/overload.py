"""The node, set for 1 kHz, given states and commands at that rate and at multiples of it.

Every rate gets a fresh node and the same seconds of the same motion, by the stamps, so each should use the same charge.
A latency runs from just before a state is published until its answer has been taken; none is left out.

  scripts/run dev python benchmarks/overload.py --priority realtime
"""

from __future__ import annotations

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy
import workload
from driver import Driver
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import BatteryState
from soak import PRIORITIES, START_TIMEOUT, raise_priority

from actuator_sim.demo.processes import Children, isolate
from actuator_sim.errors import UserError

RATE = 1000  # Hz
COLUMNS = ("sent Hz", "answered %", "median ms", "p99 ms", "longest ms", "last tenth's p99 ms", "charge used mAh")


class Flood(Driver):
    def latencies(self) -> np.ndarray:
        """Return the last stream's round trips [ms], however late."""
        return np.array([delay / 1e6 for delay, _ in self._timed])


def measure(factor: int, joints: int, seconds: float, folder: Path) -> list[str]:
    """Return the `COLUMNS` for states at ``factor`` times the rate."""
    file, namespace = folder / "parameters.yaml", f"/times_{factor}"
    workload.write_parameters(file, workload.parameters(joints, RATE))
    node = rclpy.create_node("driver", namespace=namespace)
    driver = Flood(node, joints, publishers=1, clock=False, seed=0)
    newest = node.create_subscription(BatteryState, "battery_state", lambda _: None, 1).handle

    def charge() -> float:
        while not (taken := newest.take_message(BatteryState, False)):
            children.check()
        return taken[0].charge

    with Children(folder) as children:
        arguments = ["--ros-args", "--params-file", str(file), "-r", f"__ns:={namespace}"]
        children.start("node", "actuator_sim.ros.main", arguments)
        deadline = time.monotonic() + START_TIMEOUT
        while not driver.stream(100, 0.01).answers:
            children.check()
            if time.monotonic() > deadline:
                raise UserError("the node never answered")
        driver.stream(RATE, 2)
        before = charge()
        stream = driver.stream(factor * RATE, seconds)
        used = before - charge()
    node.destroy_node()
    delays = driver.latencies()
    spread = [*np.percentile(delays, [50, 99, 100]), np.percentile(delays[-len(delays) // 10 :], 99)]
    answered = 100 * len(delays) / stream.sent
    return [f"{stream.rate:.0f}", f"{answered:.1f}", *(f"{delay:.2f}" for delay in spread), f"{1e3 * used:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--factors", type=int, nargs="+", default=[1, 10, 50], help="multiples of the rate (default: 1 10 50)")
    add("--joints", type=int, default=29, help="default: 29")
    add("--seconds", type=int, default=10, help="of motion at each rate (default: 10)")
    add("--priority", choices=PRIORITIES, default="normal", help="nice is -15; realtime, SCHED_RR")
    options = parser.parse_args()
    if min(*options.factors, options.joints, options.seconds) < 1:
        parser.error("--factors, --joints and --seconds must be above zero")
    isolate(os.environ)
    raise_priority(options.priority)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that the node ends too.
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for factor in dict.fromkeys(options.factors):
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join(measure(factor, options.joints, options.seconds, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
