"""A pipeline's bus solve, which starts from the last tick's voltage.

Each step sums the motors' powers as a quadratic about a guess, and solves that. It is exact unless a motor meets or
leaves a limit on the way, so the second step as a rule only confirms the first. Those two run for all joints at once.
A bus that has not settled then gets further steps by itself and, failing those, the full search of `solve_bus`.

No motor's dP/dV is under −e²/8RV. Where h of `actuator_sim.actuators.bus` rises despite that, it rises at every
higher voltage too, so a root found there is the highest.
"""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.bus import KNEE, Load, current_and_slope, solve_bus
from actuator_sim.actuators.fusion.steps import Barrier, Law, Member, Stage, Step

_SETTLED = 4.0e-6  # a step this small, relative to the voltage, is the last
_FURTHER_STEPS = 4


@wp.func
def _expand(load: Load, bus_voltage: float) -> wp.vec4:
    """Return a motor's power [W], its first and second-order terms in the voltage, and e²/R [W].

    The last is infinite at or under the voltage where the motor's current window starts, for there the power jumps.
    """
    current, slope = current_and_slope(load, bus_voltage)
    terminal = load.back_emf + load.resistance * current
    returned = wp.where(bus_voltage > load.window_voltage, load.back_emf * load.back_emf * load.conductance, wp.inf)
    rise = slope * (terminal + load.resistance * current)
    return wp.vec4(current * terminal, rise, load.resistance * slope * slope, returned)


@wp.func
def _step(
    settled: float,
    power_terms: wp.vec4,
    bus_voltage: float,
    source_voltage: float,
    source_resistance: float,
    floor: float,
    ceiling: float,
    steady_current: float,
    other_power: float,
    powered: float,
) -> tuple[float, float]:
    """Return the next guess [V], and 1 if it is the answer. A bus that has ``settled`` stays so."""
    rb = source_resistance
    source = source_voltage - rb * steady_current
    excess = bus_voltage * (bus_voltage - source) + rb * (power_terms[0] + other_power)
    rise = 2.0 * bus_voltage - source + rb * power_terms[1]
    discriminant = rise * rise - 4.0 * (1.0 + rb * power_terms[2]) * excess
    aim = bus_voltage - 2.0 * excess / (rise + wp.sqrt(wp.where(discriminant > 0.0, discriminant, 0.0)))
    aim = wp.where(aim > ceiling, ceiling, aim)
    # Each comparison is false for NaN.
    rising = (2.0 * bus_voltage - source) * 8.0 * bus_voltage > rb * power_terms[3]
    clear = aim > floor and bus_voltage > KNEE * source_voltage
    near = rising and clear and wp.abs(aim - bus_voltage) <= _SETTLED * bus_voltage
    aim = wp.where(settled != 0.0, bus_voltage, aim)
    return wp.where(powered == 0.0, 0.0, aim), wp.where(near or powered == 0.0, 1.0, settled)


@wp.func
def _hand_over(load: Load, settled: float, loads: wp.array[Load], entry: wp.uint32) -> None:
    if settled == 0.0:
        loads[entry] = load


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
    first, last, guess = actuator_start[slot], actuator_start[slot + 1], float(bus_voltage)
    steps = int(0)
    while steps < _FURTHER_STEPS and guess > floor:
        terms = wp.vec4()
        member = int(first)
        while member < last:  # Warp's `for` costs as much again as this loop's body
            terms += _expand(loads[actuators[member]], guess)
            member += 1
        aim, done = _step(
            0.0, terms, guess, source_voltage, source_resistance, floor, ceiling, steady_current, other_power, 1.0
        )
        if done != 0.0:
            return aim
        guess = aim
        steps += 1
    return solve_bus(
        loads, actuators, first, last, source_voltage, source_resistance, floor, ceiling, steady_current, other_power
    )


@wp.func
def _nothing() -> wp.vec4:
    return wp.vec4()


def joint_steps() -> list[Step]:
    """Return a joint's side, up to where it waits for the answer. Both sets of terms are added to ``power_terms``."""
    first, second = (Stage(Law(_expand, name)) for name in ("first_terms", "second_terms"))
    return [first, Barrier(), second, Barrier(), Stage(Law(_hand_over))]


def battery_steps(wiring: Member) -> list[Step]:
    """Return a battery's side, in turns with the joints'. ``no_terms`` is stored to ``power_terms``, to empty it."""
    empty, step = Stage(Law(_nothing, "no_terms")), Stage(Law(_step, "bus_voltage", "settled"))
    return [empty, Barrier(), step, empty, Barrier(), step, Barrier(), Stage(Law(_finish, "bus_voltage"), wiring)]
