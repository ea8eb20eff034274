"""More states than the node can answer. benchmarks/overload.py has the timings."""

import time

import numpy as np
import pytest
from setups import ON_CELLS, vary

pytest.importorskip("rclpy", reason="rclpy is not installed")

from examples import seconds
from node_harness import joint_state
from rclpy.serialization import serialize_message
from sensor_msgs.msg import BatteryState, JointState

SLOW_DRIVE = """
import time
from actuator_sim.actuators import DrivePD
class Slow(DrivePD):
    def compute(self, *arguments, **options):
        time.sleep(0.005)
        super().compute(*arguments, **options)
"""
STATES, STEP = 5000, 0.002


def test_an_overloaded_node_skips_to_the_newest_state_and_loses_no_charge(start_node, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_DRIVE)  # so that it is overloaded on any machine
    changes = {
        "g.drive.type": "slow:Slow",
        "g.drive.kp": [10, 10],
        "main.ocv_voltage": [4.0, 4.0],
        "main.resistance": 0,
    }
    parameters = vary(ON_CELLS, changes, state_timeout=0, command_timeout=0)
    bench = start_node(parameters, python_path=[tmp_path]).connect()
    battery, heard = bench.listen(BatteryState, "battery_state"), bench.heard["joint_efforts"]
    bench.command(position=[0.5, 0])
    bench.tick()

    def charge():
        """Messages from before the flood may still be queued, so go by the stamps."""
        later = time.time() + 0.2
        bench.until(lambda: battery and seconds(battery[-1]) > later)
        return battery[-1].charge

    before, seen, start = charge(), len(heard), bench.time
    # Joint a draws the power; b's tiny error tells each state's answer from the others'.
    flood = [
        serialize_message(joint_state("ab", [0, -1e-7 * step], [0, 0], time=start + step * STEP))
        for step in range(1, STATES)
    ]
    publisher = bench.publisher(JointState, "joint_states")
    for state in flood:
        publisher.publish(state)
    bench.time = start + (STATES - 1) * STEP
    bench.tick(position=[0, -1e-7 * STATES], dt=STEP)

    steps = np.array([round((seconds(answer) - start) / STEP) for answer in heard[seen:]])
    assert len(steps) < STATES / 2 and steps[-1] == STATES and (np.diff(steps) >= 0).all()
    np.testing.assert_allclose(
        [answer.effort for answer in heard[seen:]], np.c_[0 * steps + 5, 1e-6 * steps], rtol=1e-4
    )
    current = (5 / 0.5) ** 2 * 1.0 / 24
    assert before - charge() == pytest.approx(current * STATES * STEP / 3600, rel=1e-3)
    status = bench.diagnosed("states skipped=")
    assert int(next(entry.value for entry in status.values if entry.key == "states skipped")) > 0
