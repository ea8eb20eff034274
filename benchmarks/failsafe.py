"""Time from a signal that kills or freezes the node until a subscriber has zero effort.

scripts/run dev python benchmarks/failsafe.py
"""

from __future__ import annotations

import argparse
import os
import resource
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy
import workload
from driver import Driver
from round_trip import await_answer, running
from sensor_msgs.msg import JointState

from actuator_sim.demo.processes import isolate

JOINTS, RATE = 12, 100.0
SIGNALS = (signal.SIGKILL, signal.SIGQUIT, signal.SIGINT, signal.SIGSTOP)


def time_to_zero(number: signal.Signals, namespace: str, folder: Path) -> float:
    """Return the time [ms] that one node's effort stands after this signal."""
    file = folder / "parameters.yaml"
    workload.write_parameters(file, workload.parameters(JOINTS, RATE))
    node, zeros = rclpy.create_node("driver", namespace=namespace), []
    driver = Driver(node, JOINTS, 1, False, 0)
    command = ["-m", "actuator_sim.ros.main", "--ros-args", "--params-file", str(file), "-r", f"__ns:={namespace}"]
    with running(command, folder) as process:
        await_answer(driver, process, "the node", folder)
        node.create_subscription(JointState, "joint_efforts", lambda m: any(m.effort) or zeros.append(m), 1)
        assert driver.stream(RATE, 2.0).mean_effort() > 0
        sent = time.monotonic()
        process.send_signal(number)
        while not zeros and time.monotonic() < sent + 5:
            rclpy.spin_once(node, timeout_sec=0.1)
        elapsed = time.monotonic() - sent
        process.send_signal(signal.SIGCONT)
    node.destroy_node()
    return 1e3 * elapsed if zeros else np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    rounds = range(parser.parse_args().rounds)
    isolate(os.environ)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    rclpy.init(args=[])
    print("| Signal | Median ms | Longest ms |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for number in SIGNALS:
            times = [time_to_zero(number, f"/{number.name}_{turn}", Path(folder)) for turn in rounds]
            print(f"| {number.name} | {np.median(times):.0f} | {max(times):.0f} |", flush=True)


if __name__ == "__main__":
    main()
