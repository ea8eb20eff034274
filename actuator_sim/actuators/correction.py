"""What to add to the effort of a robot that runs its own drive, so that it gets what the emulated motors deliver."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import warp as wp
from numpy.typing import NDArray

from actuator_sim.actuators.numeric import clip, is_finite
from actuator_sim.actuators.part import Part
from actuator_sim.codegen.steps import Field, Law, Member
from actuator_sim.flags import Status

_UNSTARTED, _FOLLOWING, _FADING = 0, 1, 2  # the robot's demand has never been known, is known, or has been lost
_INTERRUPTED = 3  # differs from whatever follows
_ROUNDING = 1.0e-5  # of the driver's currents: this share of the demand, and so many N·m more


@wp.func
def _keep_targets(status: int) -> int:
    return status & ~(Status.NO_VELOCITY | Status.NO_FEEDFORWARD)


@wp.func
def _within(effort: float, demand: float) -> float:
    return clip(effort, wp.where(demand < 0.0, demand, 0.0), wp.where(demand > 0.0, demand, 0.0))


@wp.func
def _shortfall(output: float, demand: float, robot_effort_limit: float, driving: float) -> tuple[float, float]:
    """Return the robot's own effort, and the change that takes it to the delivered one, but not past zero."""
    own = clip(demand, -robot_effort_limit, robot_effort_limit)
    change = _within(wp.where(is_finite(output), output, own), own) - own
    real = wp.abs(change) > _ROUNDING * (wp.abs(own) + driving)
    return own, wp.where(real, change, 0.0)


@wp.func
def _blend(
    shortfall: float,
    robot_effort: float,
    trust: float,
    status: int,
    phase: int,
    last: float,
    held: float,
    held_share: float,
    engage_time: float,
    period: float,
    ramp_step: float,
) -> tuple[float, float, float, float, int]:
    known = trust > 0.0 and (status & Status.DAMP) == 0
    now = wp.where(known, _FOLLOWING, wp.where(phase == _UNSTARTED, _UNSTARTED, _FADING))
    changed = now != phase and phase != _UNSTARTED
    # The step that ends a silence also covers that silence, during which the robot held the last correction.
    share = wp.where(changed, 1.0, held_share)
    passed = wp.where(share == 1.0 and ramp_step > period, period, ramp_step)
    share -= wp.where(engage_time > 0.0, passed / engage_time, 1.0)
    share = wp.where(share > _ROUNDING, share, 0.0)
    start = wp.where(changed, last, held)
    blended = share * start + (1.0 - share) * wp.where(known, shortfall, 0.0)
    effort = wp.where(known, _within(blended, -robot_effort), blended)
    return effort, effort, start, share, now


KEEP_TARGETS = Law(_keep_targets, "status")
"""The robot goes on with a velocity target or a feedforward that has timed out here."""
NO_LIMIT = Member(SimpleNamespace(robot_effort_limit=math.inf))
"""For `Correction.SHORTFALL`, where the robot has no effort limit of its own."""


class Correction(Part):
    """Writes ``effort``: delivered minus demanded, which only ever takes from the robot's own effort.

    When the robot's demand stops being known, or becomes known again, the ``last`` correction is ``held``, and its
    share falls linearly to zero over ``engage_time`` [s]. ``period`` is the usual tick [s].
    """

    STATE = {
        **dict.fromkeys(("last", "held", "held_share"), Field()),
        "phase": Field(wp.int32),
    }
    SHORTFALL = Law(_shortfall, "robot_effort", "shortfall")
    LAW: ClassVar[Law] = Law(_blend, "effort", *STATE)

    def __init__(self, engage_time: float, period: float) -> None:
        self.engage_time, self.period = float(engage_time), float(period)


def set_out_from(state: Any, last: NDArray[Any]) -> None:
    """Make a `Correction`'s next step start a fade from ``last`` [N·m], one a slot, unless it has never acted."""
    state.last.assign(last)
    state.phase.assign(np.where(state.phase.numpy() == _UNSTARTED, _UNSTARTED, _INTERRUPTED))
