"""Motors as loads on a supply, and the voltage at which they and the supply agree within one tick.

At bus voltage V a motor with back-EMF e and resistance R carries the current

    I(V) = clip(clip(current + slope·V, low, high), (duty_low·V − e)/R, (duty_high·V − e)/R)

and takes the power P(V) = I·(e + R·I). A source E behind Rb holds V where
h(V) = V² − E·V + Rb·ΣP(V) is not above zero. A current-limited motor is a constant-power load, so
several voltages can balance: the answer is the highest. Each I is piecewise linear, so h is piecewise
quadratic, and `solve_bus` walks down its pieces. Bisection and Newton's method can both miss that root.
"""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.numeric import clip

UNLIMITED = 1.0e9
"""A current [A] beyond any real one. Unlike infinity it can be multiplied by zero."""

_KNEE = 0.25  # under this share of the source voltage, a constant-power consumer turns into a resistor
_STEPS = 6
_SETTLED = 4.0e-6  # a step this small, relative to the voltage, is the last
_BELOW = 0.999999  # steps off a breakpoint by a few float32 roundings


@wp.struct
class Load:
    """One motor and its driver for one tick. All zeros is an open circuit."""

    current: float  # requested at 0 V [A]
    slope: float  # more for each volt [A/V]
    low: float  # current window [A]
    high: float
    window_voltage: float  # the window acts only above this [V]
    duty_low: float
    duty_high: float
    back_emf: float  # [V]
    resistance: float  # [Ω]
    conductance: float  # 1 / resistance [S]


@wp.func
def _current_and_slope(load: Load, voltage: float) -> tuple[float, float]:
    """Return the motor current [A] at a supply ``voltage`` of 0 V or more, and its slope there [A/V]."""
    request = load.current + load.slope * voltage
    held = wp.where(voltage > load.window_voltage, clip(request, load.low, load.high), request)
    least = (load.duty_low * voltage - load.back_emf) * load.conductance
    most = (load.duty_high * voltage - load.back_emf) * load.conductance
    current = clip(held, least, most)
    bounded = wp.where(held > most, load.duty_high, load.duty_low) * load.conductance
    return current, wp.where(current == held, wp.where(held == request, load.slope, 0.0), bounded)


@wp.func
def load_current(load: Load, voltage: float) -> float:
    """Return the motor current [A] at a supply ``voltage`` of 0 V or more."""
    current, _slope = _current_and_slope(load, voltage)
    return current


@wp.func
def load_power(load: Load, voltage: float) -> tuple[float, float]:
    """Return the power [W] that a motor takes at that voltage, and its slope there [W/V]."""
    current, slope = _current_and_slope(load, voltage)
    terminal = load.back_emf + load.resistance * current
    return current * terminal, slope * (terminal + load.resistance * current)


@wp.func
def consumer_current(power: float, source_voltage: float, voltage: float) -> float:
    """Return the current [A] of a constant ``power`` [W], which stays bounded as the voltage collapses."""
    held = wp.max(wp.max(voltage, _KNEE * source_voltage), 1.0e-6)
    return power * voltage / (held * held)


@wp.func
def _crossing(offset: float, slope: float, voltage: float, end: float) -> float:
    """Return where ``offset + slope·V`` changes sign between ``end`` and ``voltage``, or else ``end``."""
    if (offset + slope * voltage) * (offset + slope * end) < 0.0:
        return wp.clamp(-offset / slope, end, voltage)
    return end


@wp.func
def _piece(load: Load, voltage: float, end: float) -> tuple[float, float, float]:
    """Return p and q of the piece I = p + q·V that holds just under ``voltage``, and ``end`` raised to its start."""
    probe = voltage * _BELOW
    p = load.current
    q = load.slope
    if probe > load.window_voltage:
        end = wp.max(end, load.window_voltage)
        end = _crossing(p - load.high, q, probe, end)
        end = _crossing(p - load.low, q, probe, end)
        request = p + q * probe
        held = wp.clamp(request, load.low, load.high)
        p = wp.where(held == request, p, held)
        q = wp.where(held == request, q, 0.0)
    shorted = -load.back_emf * load.conductance
    most = load.duty_high * load.conductance
    least = load.duty_low * load.conductance
    end = _crossing(p - shorted, q - most, probe, end)
    end = _crossing(p - shorted, q - least, probe, end)
    above = p - shorted + (q - most) * probe > 0.0
    below = p - shorted + (q - least) * probe < 0.0
    return wp.where(above or below, shorted, p), wp.where(above, most, wp.where(below, least, q)), end


@wp.func
def solve_bus(
    loads: wp.array[Load],
    members: wp.array[wp.int32],
    first: int,
    last: int,
    source_voltage: float,
    source_resistance: float,
    floor: float,
    ceiling: float,
    other_current: float,
    other_power: float,
) -> float:
    """Return the highest voltage [V] that the source holds under ``loads[members[first:last]]``, or the floor.

    Other consumers draw ``other_current`` [A] and ``other_power`` [W]. Sums run in a fixed order.
    """
    rb = source_resistance
    source = source_voltage - rb * other_current
    knee = wp.max(_KNEE * source_voltage, 1.0e-6)
    resistor = rb * other_power / (knee * knee)

    # No motor returns more than e²/4R, which bounds the answer from above. The other sums bound h'.
    returned = float(0.0)
    steepness = float(0.0)
    push = float(0.0)
    for member in range(first, last):
        load = loads[members[member]]
        duty = wp.max(load.duty_high, -load.duty_low)
        returned += load.back_emf * load.back_emf * load.conductance
        steepness += duty * duty * load.conductance
        push += duty * wp.abs(load.back_emf) * load.conductance
    voltage = wp.min(ceiling, 0.5 * (source + wp.sqrt(source * source + rb * returned)))

    for _ in range(8 * (last - first) + 32):
        if not voltage > floor:
            return floor
        steady = voltage * _BELOW > knee
        end = wp.where(steady and other_power > 0.0, wp.max(floor, knee), floor)
        jump = float(floor)
        squares = float(0.0)
        linear = float(0.0)
        constant = wp.where(steady, other_power, 0.0)
        for member in range(first, last):
            load = loads[members[member]]
            p, q, raised = _piece(load, voltage, end)
            end = raised
            terminal = load.back_emf + load.resistance * p
            squares += load.resistance * q * q
            linear += q * (terminal + load.resistance * p)
            constant += p * terminal
            if load.window_voltage < voltage * _BELOW:
                jump = wp.max(jump, load.window_voltage)
        a = 1.0 + rb * squares + wp.where(steady, 0.0, resistor)
        b = rb * linear - source
        c = rb * constant
        discriminant = b * b - 4.0 * a * c
        if discriminant >= 0.0:
            spread = wp.sqrt(discriminant)
            upper = (spread - b) / (2.0 * a)
            # The slack keeps a root that rounding has put just past a breakpoint.
            if -spread - b <= 2.0 * a * voltage and upper >= end * _BELOW * _BELOW:
                return wp.max(wp.min(voltage, upper), floor)
        # h is positive at `end` and falls no faster than this, except where a window switches off.
        fall = 2.0 * end * (1.0 + rb * steepness + resistor) - source + rb * push
        voltage = jump
        if fall > 0.0:
            voltage = wp.max(jump, end - wp.max((a * end + b) * end + c, 0.0) / fall)
    return floor


@wp.func
def expand_power(load: Load, bus_voltage: float) -> wp.vec4:
    """Return a motor's power [W], its first and second-order terms in the voltage, and e²/R [W].

    The last is infinite at or under the voltage where the motor's current window starts, for there the power jumps.
    """
    current, slope = _current_and_slope(load, bus_voltage)
    terminal = load.back_emf + load.resistance * current
    returned = wp.where(bus_voltage > load.window_voltage, load.back_emf * load.back_emf * load.conductance, wp.inf)
    rise = slope * (terminal + load.resistance * current)
    return wp.vec4(current * terminal, rise, load.resistance * slope * slope, returned)


@wp.func
def step_bus(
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
    """Return the next guess [V], and 1 if it is the answer. A bus that has ``settled`` stays so.

    ``power_terms`` is the sum of `expand_power` at the guess ``bus_voltage``. The step solves that quadratic, so it is
    exact unless a motor meets or leaves a limit on the way. No motor's dP/dV is under −e²/8RV. Where h rises despite
    that, it rises at every higher voltage too, so a root found there is the highest.
    """
    rb = source_resistance
    source = source_voltage - rb * steady_current
    excess = bus_voltage * (bus_voltage - source) + rb * (power_terms[0] + other_power)
    rise = 2.0 * bus_voltage - source + rb * power_terms[1]
    discriminant = rise * rise - 4.0 * (1.0 + rb * power_terms[2]) * excess
    aim = bus_voltage - 2.0 * excess / (rise + wp.sqrt(wp.where(discriminant > 0.0, discriminant, 0.0)))
    aim = wp.where(aim > ceiling, ceiling, aim)
    # Each comparison is false for NaN.
    rising = (2.0 * bus_voltage - source) * 8.0 * bus_voltage > rb * power_terms[3]
    clear = aim > floor and bus_voltage > _KNEE * source_voltage
    near = rising and clear and wp.abs(aim - bus_voltage) <= _SETTLED * bus_voltage
    aim = wp.where(settled != 0.0, bus_voltage, aim)
    return wp.where(powered == 0.0, 0.0, aim), wp.where(near or powered == 0.0, 1.0, settled)


@wp.func
def solve_bus_near(
    guess: float,
    loads: wp.array[Load],
    members: wp.array[wp.int32],
    first: int,
    last: int,
    source_voltage: float,
    source_resistance: float,
    floor: float,
    ceiling: float,
    other_current: float,
    other_power: float,
) -> float:
    """Return what `solve_bus` does, several times sooner where ``guess`` [V] is near and the bus has not collapsed."""
    rb, voltage, steps = source_resistance, float(guess), int(0)
    while steps < _STEPS and voltage > floor:
        terms, member = wp.vec4(), int(first)
        while member < last:  # Warp's `for` costs as much again as this loop's body
            terms += expand_power(loads[members[member]], voltage)
            member += 1
        aim, done = step_bus(0.0, terms, voltage, source_voltage, rb, floor, ceiling, other_current, other_power, 1.0)
        if done != 0.0:
            return aim
        voltage = aim
        steps += 1
    return solve_bus(loads, members, first, last, source_voltage, rb, floor, ceiling, other_current, other_power)
