"""rclpy reads what the writers write."""

import random

import numpy as np
import pytest
from cdr import NAMES, bits, numbers

pytest.importorskip("rclpy", reason="rclpy is not installed")

from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray

from actuator_sim.loop import wire


def test_rclpy_reads_what_the_writers_write():
    rng = random.Random(2)
    for _ in range(100):
        names, stamp = rng.sample(NAMES, rng.randrange(8)), rng.randrange(-(10**18), 10**18)
        fields, values = rng.sample(["position", "velocity", "effort"], rng.randint(1, 3)), numbers(rng, len(names))
        writer = wire.JointStateWriter(names, fields)
        for field in fields:
            getattr(writer, field)[:] = values
        state = deserialize_message(writer.message(stamp), JointState)
        assert state.name == names and state.header.stamp.sec * 10**9 + state.header.stamp.nanosec == stamp
        for field in ("position", "velocity", "effort"):
            assert bits(getattr(state, field)) == bits(values if field in fields else [])
        array = deserialize_message(wire.ArrayWriter(len(values)).message(np.array(values)), Float64MultiArray)
        assert bits(array.data) == bits(values)
    assert deserialize_message(wire.float_message(-2.5), Float64).data == -2.5
    assert [deserialize_message(wire.bool_message(on), Bool).data for on in (True, False)] == [True, False]
    clock = deserialize_message(wire.clock_message(3 * 10**9 + 4), Clock).clock
    assert (clock.sec, clock.nanosec) == (3, 4)


@pytest.mark.parametrize(("name", "cells"), [("a", 0), ("main", 1), ("spare_2", 6), ("akkü", 3)])
def test_rclpy_reads_a_battery_state(name, cells):
    reading = wire.BatteryReading(24.0, 30.0, -2.0, 10.0, 0.5, 2, 1, True, cells)
    state = deserialize_message(wire.BatteryStateWriter(name).message(5 * 10**9 + 6, reading), BatteryState)
    assert (state.header.stamp.sec, state.header.stamp.nanosec, state.location) == (5, 6, name)
    assert (state.voltage, state.temperature, state.current, state.percentage) == (24, 30, -2, 0.5)
    assert (state.charge, state.capacity, state.design_capacity, state.present) == (5, 10, 10, True)
    assert (state.power_supply_status, state.power_supply_health, state.power_supply_technology) == (2, 1, 0)
    assert list(state.cell_voltage) == [24 / (cells or 1)] * cells and list(state.cell_temperature) == [30] * cells


def test_a_stamp_that_no_message_can_hold_is_answered_with_the_last_that_one_can():
    state = deserialize_message(wire.JointStateWriter(["a"]).message((2**31 + 3) * 10**9), JointState)
    assert state.header.stamp.sec == 2**31 - 1
