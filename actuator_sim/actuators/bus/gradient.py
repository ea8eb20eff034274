"""A model's bus voltage, with a gradient by the implicit function theorem.

At the answer, h(V, θ) = V² − E·V + Rb·ΣP(V) is zero, so dV/dθ = −(∂h/∂θ)/(∂h/∂V), both on the quadratic piece
that holds there. The search for V is never differentiated: Warp can get a dynamic loop wrong, with no error. Nor does
the backward pass repeat it: that reads V from ``supply_voltages``, where the step has left it.
"""

from __future__ import annotations

import warp as wp

from actuator_sim.actuators.bus.solve import Load, load_power, solve_bus_near
from actuator_sim.codegen.steps import Law


@wp.func
def _gather(
    actuator_start: wp.array[wp.int32],
    source_voltage: float,
    source_resistance: float,
    floor: float,
    ceiling: float,
    slot: int,
) -> tuple[wp.vec2i, wp.vec4]:
    span = wp.vec2i(actuator_start[slot], actuator_start[slot + 1])
    return span, wp.vec4(source_voltage, source_resistance, floor, ceiling)


@wp.func
def _search(
    loads: wp.array[Load], supply_voltages: wp.array[float], actuators: wp.array[int], span: wp.vec2i, source: wp.vec4
) -> float:
    guess = source[0]
    return solve_bus_near(guess, loads, actuators, span[0], span[1], guess, source[1], source[2], source[3], 0.0, 0.0)


@wp.func_replay(_search)
def _recall(  # Warp would count a return type as an argument
    loads: wp.array[Load], supply_voltages: wp.array[float], actuators: wp.array[int], span: wp.vec2i, source: wp.vec4
):
    return supply_voltages[actuators[span[0]]]


@wp.func_grad(_search)
def _skip_search(
    loads: wp.array[Load],
    supply_voltages: wp.array[float],
    actuators: wp.array[int],
    span: wp.vec2i,
    source: wp.vec4,
    adj_result: float,
) -> None:
    pass


@wp.func
def _total_power(loads: wp.array[Load], actuators: wp.array[int], span: wp.vec2i, voltage: float) -> float:
    total = float(0.0)
    for member in range(span[0], span[1]):
        power, _slope = load_power(loads[actuators[member]], voltage)
        total += power
    return total


@wp.func
def _balance(
    voltage: float, power: float, source: wp.vec4, loads: wp.array[Load], actuators: wp.array[int], span: wp.vec2i
) -> float:
    """Return ``voltage``, at which the loads take ``power`` [W]. Only the gradient uses the other arguments."""
    return voltage


@wp.func_grad(_balance)
def _follow_balance(
    voltage: float,
    power: float,
    source: wp.vec4,
    loads: wp.array[Load],
    actuators: wp.array[int],
    span: wp.vec2i,
    adj_result: float,
) -> None:
    source_voltage, resistance, floor, ceiling = source[0], source[1], source[2], source[3]
    if voltage <= floor:
        wp.adjoint[source] += wp.vec4(0.0, 0.0, adj_result, 0.0)
    # A source without resistance is at its ceiling under load too, and would sag if it had any.
    elif voltage >= ceiling and (voltage < source_voltage or power <= 0.0):
        wp.adjoint[source] += wp.vec4(0.0, 0.0, 0.0, adj_result)
    else:
        slope = 2.0 * voltage - source_voltage
        for member in range(span[0], span[1]):
            _power, rise = load_power(loads[actuators[member]], voltage)
            slope += resistance * rise
        # ∂h/∂V vanishes where the bus is about to collapse; the bound keeps the gradient finite there.
        by_excess = -adj_result / wp.max(slope, 1.0e-6 * voltage)
        wp.adjoint[source] += by_excess * wp.vec4(-voltage, power, 0.0, 0.0)
        wp.adjoint[power] += by_excess * resistance


@wp.func
def _attach_gradient(
    bus_voltage: float, source: wp.vec4, loads: wp.array[Load], actuators: wp.array[int], span: wp.vec2i
) -> float:
    return _balance(bus_voltage, _total_power(loads, actuators, span, bus_voltage), source, loads, actuators, span)


SOLVE_BUS = (Law(_gather, "span", "source"), Law(_search, "bus_voltage"), Law(_attach_gradient, "bus_voltage"))
"""From a battery's source and its motors' ``loads`` to ``bus_voltage``, which must then go to ``supply_voltages``."""
