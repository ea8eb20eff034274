"""The laws at a battery's terminals: its voltage under a known current, and the motors that are wired to it.

Battery ``slot`` powers ``actuators[actuator_start[slot]:actuator_start[slot + 1]]``.
"""

from __future__ import annotations

import warp as wp

from actuator_sim.codegen.steps import Law


@wp.func
def _actuator(actuators: wp.array[wp.int32], member: int) -> int:
    """Return ``actuators[member]``. With the sign bits cleared, the compiler drops Warp's negative-index handling."""
    return actuators[member & 0x7FFFFFFF] & 0x7FFFFFFF


@wp.func
def _sum_currents(
    supply_currents: wp.array[wp.float32],
    actuator_start: wp.array[wp.int32],
    actuators: wp.array[wp.int32],
    slot: int,
) -> float:
    total = float(0.0)
    for member in range(actuator_start[slot], actuator_start[slot + 1]):
        total += supply_currents[_actuator(actuators, member)]
    return total


@wp.func
def _terminal_voltage(
    source_voltage: float, source_resistance: float, floor: float, ceiling: float, current: float
) -> float:
    """Return a source's voltage [V] under a known ``current`` [A]."""
    return wp.max(wp.min(source_voltage - source_resistance * current, ceiling), floor)


@wp.func
def _distribute(
    bus_voltage: float,
    supply_voltages: wp.array[wp.float32],
    actuator_start: wp.array[wp.int32],
    actuators: wp.array[wp.int32],
    slot: int,
) -> None:
    for member in range(actuator_start[slot], actuator_start[slot + 1]):
        supply_voltages[_actuator(actuators, member)] = bus_voltage


@wp.func_replay(_distribute)
def _keep_voltages(  # Warp would count a return type as an argument
    bus_voltage: float,
    supply_voltages: wp.array[wp.float32],
    actuator_start: wp.array[wp.int32],
    actuators: wp.array[wp.int32],
    slot: int,
):
    """A backward pass must not write them again: a reset's would replace those of the step that followed it."""


SUM_CURRENTS = Law(_sum_currents, "current")
TERMINAL_VOLTAGE = Law(_terminal_voltage, "bus_voltage")
DISTRIBUTE = Law(_distribute)
