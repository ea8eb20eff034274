"""Applies a friction budget to a joint whose inertia and load belong to a plant at the far end of a delay.

A simulator applies the torque that stops the joint within one step, bounded by the budget. That takes the exact
inertia and load, and no delay. So does sign(v), or it chatters. Here a joint is in one of two conditions:

Sliding: friction is the whole budget, against the motion.
Stuck: the joint's effort is that of a spring and a damper that hold it in place, whatever the motor does,
for as long as that is within the budget of the motor's effort. They are as stiff as the delay allows.
"""

from __future__ import annotations

from collections.abc import Mapping

import warp as wp

from actuator_sim.actuators.numeric import is_finite
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.parameters import Parameter

SHORTEST_PERIOD = 0.001
"""Faster loops get no stiffer hold [s]: their delay is the network's, not a number of ticks."""
LOOP_DELAY_TICKS = 3

# With T the loop's delay, the damper is _DAMPING·inertia/T and the spring _STIFFNESS·damper/T. The delay turns
# that share of the damper into its opposite, so every inertia above about half the stated one is stable.
_DAMPING = 0.6
_STIFFNESS = 0.25
_FORGETTING = 0.9  # a tick keeps this share of the longest period so far, so that one short tick stiffens nothing

PARAMETERS: Mapping[str, Parameter] = {
    "inertia": Parameter(
        "The least inertia that the plant has at this joint, such as the motor's `armature`.", "kg·m²", positive=True
    ),
    "loop_delay_ticks": Parameter(
        "The most that the plant may be late in applying an effort.", "ticks", float(LOOP_DELAY_TICKS), minimum=0
    ),
}
STATE: Mapping[str, Field] = {
    name: Field() for name in ("period", "spring", "sliding", "external_effort", "last_velocity")
}
"""``spring`` is the spring's effort [N·m], and ``sliding`` the direction of sliding, or 0."""


@wp.func
def _stick_or_slip(
    output: float,
    true_velocity: float,
    budget: float,
    period: float,
    spring: float,
    sliding: float,
    external_effort: float,
    last_velocity: float,
    inertia: float,
    loop_delay_ticks: float,
    dt: float,
) -> tuple[float, float, float, float, float, float]:
    """Return the motor's effort ``output`` less friction, and the new state."""
    tick = wp.max(wp.max(dt, _FORGETTING * period), SHORTEST_PERIOD)
    horizon = (loop_delay_ticks + 1.0) * tick  # from a state to the end of the step in which its answer acts [s]
    if sliding * true_velocity > 0.0:
        effort = output - sliding * budget
        held, slipped = effort, sliding
    else:
        damper = _DAMPING * inertia / horizon * true_velocity
        stretched = spring - _STIFFNESS * damper * dt / horizon
        held = wp.clamp(stretched, output - budget, output + budget)
        slipped = wp.where((held - stretched) * true_velocity > 0.0, wp.sign(true_velocity), 0.0)
        effort = wp.clamp(held - damper, output - budget, output + budget)
    # The load's effort is inertia·acceleration − effort, smoothed over the horizon.
    change = wp.where(period > 0.0, true_velocity - last_velocity, 0.0)
    load = external_effort + (inertia * change - dt * (effort + external_effort)) / (horizon + dt)
    if not is_finite(load + held):  # an absurd state must not stay in memory
        return effort, 0.0, 0.0, 0.0, 0.0, 0.0
    if dt <= 0.0:
        return effort, period, spring, sliding, external_effort, last_velocity
    return effort, tick, held, slipped, load, true_velocity


LAWS = (Law(_stick_or_slip, "output", *STATE),)
"""They follow a law that writes ``budget``, which may read the state ``external_effort``."""
