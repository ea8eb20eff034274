"""`wait: spin` changes how soon a real node answers, and nothing else."""

import signal

import numpy as np
import pytest
from setups import IDEAL, POWERED, vary

pytest.importorskip("rclpy", reason="rclpy is not installed")

from std_srvs.srv import Trigger


def test_a_spinning_node_gives_the_efforts_of_a_sleeping_one(start_node):
    answers = []
    for wait in ("sleep", "spin"):
        bench = start_node(vary(POWERED, {"g.drive.kd": 0.5}, wait=wait, state_timeout=0, command_timeout=0)).connect()
        answers.append([])
        for target, position, velocity in np.random.default_rng(0).normal(0, 1, (100, 3, 2)).tolist():
            bench.command(position=target)
            answers[-1].append(bench.tick(position=position, velocity=velocity))
    assert answers[0] == answers[1] and np.ptp(answers[0]) > 10


def test_a_spinning_node_keeps_its_watchdogs_and_services_and_ends_with_zero(start_node):
    bench = start_node(vary(IDEAL, wait="spin", state_timeout=1.0, on_command_timeout="zero")).connect()
    heard = bench.heard["joint_efforts"]

    def drive():
        bench.command(position=[1, 1])
        return bench.tick(dt=0.025) == [10, 10]

    bench.until(drive)
    bench.until(lambda: bench.tick() == [0, 0])
    bench.diagnosed("command timeout, drivers off: a, b", bench.tick)
    bench.diagnosed("stale state, so no effort: a, b")
    assert bench.call(Trigger, "actuator_sim/reset").success
    bench.until(drive)
    assert bench.end(signal.SIGINT) == 0
    bench.until(lambda: list(heard[-1].effort) == [0, 0])
