"""What surrounds an actuator's parts in a pipeline: target rules, the on-off switch, ramps and reports."""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from actuator_sim.actuators.angles import nearest_turn
from actuator_sim.actuators.bus.load import UNLIMITED, Load, load_current
from actuator_sim.actuators.motors.driver import make_load
from actuator_sim.actuators.motors.shaft import shaft_effort
from actuator_sim.actuators.numeric import clip, is_finite
from actuator_sim.actuators.part import Part
from actuator_sim.codegen.steps import Field, Law
from actuator_sim.flags import LARGEST_POSITION, LARGEST_VELOCITY, SILENCED, Limit, Status
from actuator_sim.parameters import Parameter

_FASTEST = 1.0e6  # a state's speed [rad/s] or position [rad] past these is not believed: its power would overflow
_FARTHEST = 1.0e10
_NEVER_ON = 2.0  # a ramp's level before the driver's first tick on
_OWED = -2.0  # its level until a ramp that `latch` does not stop has begun
_LATCHED = -1.0
_UNFELT = 0.05  # the share of a ramp that any tick may take


@wp.func
def _is_commanded(status: int) -> float:
    return wp.where((status & Status.WAITING) == 0, 1.0, 0.0)


@wp.func
def _resolve_targets(
    position: float,
    velocity: float,
    target_position: float,
    target_velocity: float,
    feedforward: float,
    status: int,
    continuous_joint: float,
) -> tuple[float, float, float, float, float, float, float, int]:
    # Each comparison is false for NaN.
    aiming = wp.abs(target_position) <= LARGEST_POSITION and (status & Status.DAMP) == 0
    moving = wp.abs(target_velocity) <= LARGEST_VELOCITY and (status & Status.NO_VELOCITY) == 0
    pushing = is_finite(feedforward) and (status & Status.NO_FEEDFORWARD) == 0
    placed = wp.abs(position) <= _FARTHEST
    here = wp.where(placed, position, 0.0)
    goal = nearest_turn(wp.where(aiming, target_position, here), here, continuous_joint)
    blind = not wp.abs(velocity) <= _FASTEST or (aiming and not placed)
    return (
        here,
        wp.where(blind, 0.0, velocity),
        goal,
        wp.where(moving, target_velocity, 0.0),
        wp.where(pushing, feedforward, 0.0),
        wp.where(aiming, 1.0, 0.0),
        wp.where(aiming, 1.0, 0.0),
        wp.where(blind, status | Status.STALE, status),
    )


@wp.func
def _pace_ramps(last_step: float, status: int, engage_time: float, dt: float) -> tuple[float, float]:
    """A hole in the states does not hurry a ramp: the robot kept the last effort meanwhile, and would feel a jump."""
    longest = wp.where(2.0 * last_step > _UNFELT * engage_time, 2.0 * last_step, _UNFELT * engage_time)
    step = wp.where(last_step > 0.0 and dt > longest, longest, dt)
    return wp.where(dt > 0.0 and (status & Status.STALE) == 0, step, last_step), step


@wp.func
def _ramp(level: float, interrupted: bool, active: bool, latch: bool, dt: float, engage_time: float) -> float:
    rise = wp.where(active, wp.where(engage_time > 0.0, dt / engage_time, 1.0), 0.0)
    raised = wp.where(level > 0.0, level, 0.0) + rise
    moved = wp.where(latch and level == 0.0, _LATCHED, wp.where(raised < 1.0, raised, 1.0))
    moved = wp.where(interrupted, wp.where(level == _NEVER_ON, _OWED, 0.0), moved)
    return wp.where(
        level == _LATCHED or (level == _OWED and moved == 0.0) or (level == _NEVER_ON and not active), level, moved
    )


@wp.func
def _note_trip(trips: int, trip: bool, cause: int) -> int:
    return wp.where(trip, trips | cause, trips)


@wp.func
def _engage(
    status: int,
    enabled: bool,
    commanded: float,
    powered: float,
    trips: int,
    integrating: float,
    link_level: float,
    power_level: float,
    latch: bool,
    emulates_link: bool,
    loses_power: bool,
    engage_time: float,
    ramp_step: float,
) -> tuple[float, float, float, float, float, float]:
    """Ramp twice: after a break in the link to the robot or its controller, and after a loss of power or a trip."""
    asked = enabled and commanded != 0.0 and (status & SILENCED) == 0
    broken = (status & (Status.DAMP | Status.LIMP | Status.STALE)) != 0
    link = _ramp(link_level, broken, asked, latch, ramp_step, engage_time)
    off = powered == 0.0 or trips != 0
    power = _NEVER_ON
    if loses_power:
        power = _ramp(power_level, off, asked, latch, ramp_step, engage_time)
    trust = wp.where(asked, wp.where((status & Status.DAMP) != 0 and link != _LATCHED, 1.0, clip(link, 0.0, 1.0)), 0.0)
    engagement = wp.where(asked and not off, clip(power, 0.0, 1.0), 0.0)
    if emulates_link:
        engagement = wp.where(trust < engagement, trust, engagement)
    driving = wp.where(engagement > 0.0, 1.0, 0.0)
    running = wp.where(emulates_link, driving, wp.where(asked, 1.0, 0.0))  # a robot's own drive outlasts the pack
    return link, power, wp.where(asked, trust, -1.0), engagement, driving, integrating * running


@wp.func
def _hold_trips(
    trips: int, held_trips: int, latched: int, rebooting: int, power_level: float, latch: bool
) -> tuple[int, int, int, int]:
    """A trip stays the cause until the ramp that follows it is over."""
    held = wp.where(power_level < 1.0, held_trips | trips, trips)
    return held, held | rebooting, trips | rebooting, wp.where(latch, held, latched)


@wp.func
def _note_demand(output: float, driving: float, trust: float) -> tuple[float, float, float]:
    finite = is_finite(output)
    return wp.where(finite, output, 0.0), wp.where(finite and trust >= 0.0, output, 0.0), wp.where(finite, driving, 0.0)


@wp.func
def _note_clamping(output: float, demand: float, driving: float, powered: float, trip_causes: int) -> tuple[float, int]:
    limit = wp.where(driving != 0.0 and output != demand, Limit.EFFORT, 0)
    limit = wp.where(powered == 0.0 and demand != 0.0, Limit.POWER, limit)
    return wp.where(is_finite(output), output, 0.0), limit | trip_causes


@wp.func
def _demand_at_rest(
    requested_current: float,
    requested_slope: float,
    torque_constant: float,
    drag_current: float,
    backdrive_gain: float,
    back_emf: float,
    circuit_resistance: float,
    reactance: float,
    current_low: float,
    current_high: float,
    window_voltage: float,
    duty_low: float,
    duty_high: float,
    rest_voltage: float,
    trust: float,
) -> float:
    """A duty drive asks for no effort as such: its demand is what the driver would give with no sag or derating."""
    load = make_load(
        requested_current,
        requested_slope,
        wp.where(trust >= 0.0, 1.0, 0.0),
        1.0,
        back_emf,
        circuit_resistance,
        reactance,
        UNLIMITED,
        current_low,
        current_high,
        window_voltage,
        duty_low,
        duty_high,
    )
    current = load_current(load, rest_voltage)
    return shaft_effort(current, torque_constant, drag_current, backdrive_gain, back_emf, circuit_resistance)


@wp.func
def _note_shortfall(load: Load, supply_voltage: float, motor_current: float, current_limit: float, limit: int) -> int:
    request = load.current + load.slope * supply_voltage
    held = clip(request, load.low, load.high)
    if wp.abs(motor_current - held) > 1.0e-5 * wp.abs(held) + 1.0e-4:
        return limit | Limit.VOLTAGE
    if held != request:
        return limit | wp.where(wp.abs(held) >= current_limit, Limit.HEAT, Limit.CURRENT)
    full = load.slope >= load.duty_high * load.conductance or load.slope <= load.duty_low * load.conductance
    return wp.where(full and load.slope != 0.0, limit | Limit.VOLTAGE, limit)


@wp.func
def _ideal_source(output: float, engagement: float, driving: float) -> float:
    return wp.where(driving != 0.0, engagement * output, 0.0)


@wp.func
def _total(output: float, status: int) -> float:
    return wp.where(is_finite(output) and (status & SILENCED) == 0, output, 0.0)  # no friction either


@wp.func
def _limit_as_robot(output: float, robot_effort_limit: float) -> float:
    return wp.where(is_finite(output), clip(output, -robot_effort_limit, robot_effort_limit), output)


@wp.func
def _known_velocity(true_velocity: float, status: int) -> tuple[float, int]:
    known = wp.abs(true_velocity) <= _FASTEST
    return wp.where(known, true_velocity, 0.0), wp.where(known, status, status | Status.STALE)


@wp.func
def _start() -> tuple[float, float]:
    return _NEVER_ON, _NEVER_ON


COMMANDED = Law(_is_commanded, "commanded")
KNOWN_VELOCITY = Law(_known_velocity, "true_velocity", "status")
RESOLVE_TARGETS = Law(
    _resolve_targets,
    "position",
    "velocity",
    "target_position",
    "target_velocity",
    "feedforward",
    "aiming",
    "integrating",
    "status",
)
PACE_RAMPS = Law(_pace_ramps, "last_step", "ramp_step")
NOTE_TRIP = Law(_note_trip, "trips")
ENGAGE = Law(_engage, "link_level", "power_level", "trust", "engagement", "driving", "integrating")
HOLD_TRIPS = Law(_hold_trips, "held_trips", "trip_causes", "trips", "latched")
NOTE_DEMAND = Law(_note_demand, "output", "demand", "driving")
NOTE_CLAMPING = Law(_note_clamping, "output", "limit")
DEMAND_AT_REST = Law(_demand_at_rest, "demand")
NOTE_SHORTFALL = Law(_note_shortfall, "limit")
IDEAL_SOURCE = Law(_ideal_source, "output")
LIMIT_AS_ROBOT = Law(_limit_as_robot, "output")
TOTAL = Law(_total, "effort")


def lower_level(link_level: NDArray[Any], power_level: ArrayLike) -> NDArray[Any]:
    """Return the lower of two ramps' levels: 0 to 1, or -1 if either is latched."""
    link, power = (np.where(level == _OWED, 0, np.minimum(level, 1)) for level in (link_level, np.asarray(power_level)))
    return np.minimum(link, power)


def level_after_reset(link_level: NDArray[Any], power_level: ArrayLike, share: NDArray[Any]) -> NDArray[Any]:
    """Return the link's level, with no latch, for joints that go on at ``share`` of their engagement."""
    level = np.maximum(lower_level(link_level, power_level), 0) * share
    return np.select([level <= 0, level == 1], [_OWED, _NEVER_ON], level)


class Joint(Part):
    """A group's own keys, which describe the joint rather than its actuator, and the joint's ramps.

    ``emulates_link`` is false where the robot runs its own drive, which a break in the link does not stop.
    ``loses_power`` is true where a battery feeds the joint, or a trip can switch it off.
    """

    PARAMETERS = {
        "inertia": Parameter("Inertia that the joint moves, with the rotor's.", "kg·m²", None, positive=True),
        "effort_mode": Parameter(
            "`implicit` keeps stiff gains stable: it solves the drive at the end of the tick, from `inertia`.",
            default="explicit",
            kind=str,
            choices=("explicit", "implicit"),
            shared=True,
        ),
        "lookahead": Parameter(
            "For `effort_mode: implicit`: the least time to predict; by default 1/`rate`. Add three times any delay.",
            "s",
            None,
            positive=True,
        ),
        "robot_effort_limit": Parameter(
            "The robot's own limit on its drive's effort, if it applies that before it adds a correction.",
            "N·m",
            None,
            minimum=0,
        ),
        "bench_voltage": Parameter(
            "With `command_output`: these joints' real supply, where it is not the top-level one.",
            "V",
            None,
            positive=True,
            fixed=True,
        ),
        "coulomb_friction": Parameter("For `effort_source: motion`: effort to keep moving.", "N·m", 0.0, minimum=0),
        "viscous_friction": Parameter("For `effort_source: motion`: more per speed.", "N·m·s/rad", 0.0, minimum=0),
        "measured_effort_unit": Parameter(
            "Where the state's `effort` is used, what it holds: an effort, or motor current in A or mA.",
            default="effort",
            kind=str,
            choices=("effort", "A", "mA"),
            shared=True,
        ),
    }
    STATE = {"link_level": Field(), "power_level": Field(), "last_step": Field(), "held_trips": Field(wp.int32)}
    START = Law(_start, "link_level", "power_level")
    inertia: wp.array[wp.float32] | None
    robot_effort_limit: wp.array[wp.float32] | None
    effort_mode: str
    measured_effort_unit: str

    def __init__(self, engage_time: float, latch: bool, emulates_link: bool, loses_power: bool, **keys: Any) -> None:
        self._adopt(engage_time=float(engage_time), latch=latch, emulates_link=emulates_link, **keys)
        self.loses_power = loses_power
