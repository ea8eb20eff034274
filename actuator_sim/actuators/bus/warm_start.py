"""A pipeline's bus solve, which starts from the last tick's voltage.

It takes two steps for all joints at once, of which the second as a rule only confirms the first. A bus that has not
settled by then is solved by itself.
"""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.bus.solve import Load, expand_power, solve_bus_near, step_bus
from actuator_sim.codegen.steps import Barrier, Law, Member, Stage, Step


@wp.func
def _hand_over(load: Load, bus_settled: float, bus_loads: wp.array[Load], load_entry: wp.uint32) -> None:
    if bus_settled == 0.0:
        bus_loads[load_entry] = load


@wp.func
def _finish(
    settled: float,
    loads: wp.array[Load],
    actuator_start: wp.array[wp.int32],
    actuators: wp.array[wp.int32],
    bus_voltage: float,
    source_voltage: float,
    source_resistance: float,
    floor: float,
    ceiling: float,
    steady_current: float,
    other_power: float,
    slot: int,
) -> float:
    if settled != 0.0:
        return bus_voltage
    first, last, rb = actuator_start[slot], actuator_start[slot + 1], source_resistance
    return solve_bus_near(
        bus_voltage, loads, actuators, first, last, source_voltage, rb, floor, ceiling, steady_current, other_power
    )


@wp.func
def _nothing() -> wp.vec4:
    return wp.vec4()


def joint_steps() -> list[Step]:
    """Return a joint's side, up to where it waits for the answer. Both sets of terms are added to ``power_terms``."""
    first, second = (Stage(Law(expand_power, name)) for name in ("first_terms", "second_terms"))
    return [first, Barrier(), second, Barrier(), Stage(Law(_hand_over))]


def battery_steps(wiring: Member, prepare: list[Step]) -> list[Step]:
    """Return a battery's side, in turns with the joints'. ``no_terms`` is stored to ``power_terms``, to empty it.

    ``prepare`` runs before the solve, when ``power_terms`` holds the motors' power at the last tick's voltage.
    """
    empty, step = Stage(Law(_nothing, "no_terms")), Stage(Law(step_bus, "bus_voltage", "settled"))
    finish = Stage(Law(_finish, "bus_voltage"), wiring)
    return [empty, Barrier(), *prepare, step, empty, Barrier(), step, Barrier(), finish]
