"""The implicit mode as chain steps, which stand in for a drive and its effort clamps.

For a duty law d, the effort solved for is k·(V·d − k·v')/R, so the back-EMF is implicit too. V is the supply that the
step starts with or, in a pipeline's same-tick solve, the pack's voltage at rest.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import warp as wp

from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.drives.base import DriveBase, DriveOutputSpace
from actuator_sim.actuators.implicit.force import SlotInputs, compose
from actuator_sim.actuators.implicit.options import ImplicitOptions, SolverSettings
from actuator_sim.actuators.implicit.uncoupled import uncoupled_law
from actuator_sim.actuators.tick.part_steps import GATHER_INPUTS, INPUTS, PartSteps
from actuator_sim.codegen.steps import Call, Copy, Law, Member, Port, Stage, Step

_MOST_NUMBERS = 1 << 28  # numbers; every slot has its own copy of a clamp's table
_PREPARE_READS = (*INPUTS, "inverse_mass", "horizon", "elapsed")


@wp.func
def _row(
    position: float,
    velocity: float,
    true_velocity: float,
    target_position: float,
    target_velocity: float,
    feedforward: float,
    aiming: float,
    effort_gain: float,
    effort_damping: float,
    horizon: float,
    drift: wp.float64,
) -> SlotInputs:
    return SlotInputs(
        position,
        velocity,
        true_velocity,
        target_position,
        target_velocity,
        feedforward,
        1.0 - aiming,
        effort_gain,
        effort_damping,
        horizon,
        drift,
    )


@wp.func
def _duty_drive(torque_constant: float, circuit_resistance: float, supply_voltage: float) -> tuple[float, float]:
    per_volt = torque_constant / circuit_resistance
    return per_volt * wp.max(supply_voltage, 0.0), per_volt * torque_constant


@wp.func
def _to_duty(output: float, effort_gain: float, effort_damping: float, true_velocity: float) -> float:
    """The duty that gives the solved effort at the present speed. None does without a supply."""
    if effort_gain <= 0.0:
        return 0.0
    return (output + effort_damping * true_velocity) / effort_gain


_ROW, _TO_DUTY = Law(_row, "row"), Law(_to_duty, "output")
_DUTY_DRIVE = Law(_duty_drive, "effort_gain", "effort_damping")


def _changes_law(kind: type, implicit: str, explicit: Sequence[str]) -> bool:
    """Return whether a class has changed its explicit law since it inherited its implicit one."""
    heir = next(base for base in kind.__mro__ if vars(base).keys() & {implicit, *explicit})
    return implicit not in vars(heir)


def implicit_obstacle(drive: Any, clamps: Sequence[Any]) -> str | None:
    """Return why this drive and these clamps (parts or classes) have no implicit mode, or ``None``."""
    laws = [(drive, "evaluate_force", "compute")]
    laws += [(clamp, "evaluate_clamp", "modify_forces") for clamp in effort_clamps(clamps)]
    for part, function, method in laws:
        kind = part if isinstance(part, type) else type(part)
        if getattr(part, function) is None:
            return f"{kind.__name__} has no law for the implicit mode: add {function} and bind_params to it"
        if function not in vars(part) and _changes_law(kind, function, (method, "laws", "LAW")):
            return f"{kind.__name__} changes its base class's law, so the implicit mode needs its own {function}"
    return None


def effort_clamps(clamps: Sequence[Any]) -> list[Any]:
    """Return the clamps that act inside the solve. Duty clamps belong to the motor's driver, which follows it."""
    return [clamp for clamp in clamps if clamp.input_space == DriveOutputSpace.EFFORT]


class ImplicitMode:
    """Binds an actuator's parameters for the solve. A subclass says how its joints respond.

    Raises `NotImplementedError` for a part that has no implicit law.
    """

    lookahead = 0.0
    """The shortest step [s] to predict, which `prepare_implicit` is given when no time has passed."""

    def __init__(self, parts: PartSteps, options: ImplicitOptions) -> None:
        self._actuator = actuator = parts.actuator
        self._parts, drive = parts, actuator.drive
        self.settings = wp.zeros(1, dtype=SolverSettings, device=actuator.device)
        self.configure(options)
        if obstacle := implicit_obstacle(drive, actuator.clamping):
            raise NotImplementedError(obstacle)
        self._member, name = self._parts.members[drive], type(drive).__name__
        self.calls_prepare = type(drive).prepare_implicit is not DriveBase.prepare_implicit or bool(
            drive.implicit_laws() and drive.state_fields() and not self._member.fields
        )
        """Whether the drive prepares in Python, between two kernels."""
        if (drive.custom_inputs or self._member.fields) and not (self.calls_prepare or drive.implicit_laws()):
            raise NotImplementedError(f"{name} has custom inputs or state, so the implicit mode needs prepare_implicit")
        self.drive_params = params = drive.bind_params()
        if params is None:
            raise NotImplementedError(f"{name} has no implicit mode as it is set up: bind_params returned None")
        if (
            not isinstance(params, wp.array)
            or params.shape[:-1] != (actuator.num_actuators,)
            or params.dtype != wp.float32
        ):
            raise ValueError(f"{name}.bind_params must return a float32 array of shape ({actuator.num_actuators}, P)")
        self.force = compose(drive.evaluate_force, self._bind_clamps(effort_clamps(actuator.clamping)))

    def configure(self, options: ImplicitOptions) -> None:
        """Check the options, and store them where the kernels read them."""
        settings = SolverSettings()
        for name, value in options.checked().items():
            setattr(settings, name, value)
        self.settings.fill_(settings)

    def takes_dt(self, part: Any) -> bool:
        """Return whether a method of the drive, or of another part that is not fused, is given ``dt``."""
        return self.calls_prepare if part is self._actuator.drive else not isinstance(part, ClampingBase)

    def response_steps(self) -> list[Step]:
        """Write ``horizon`` [s], ``inverse_mass``, the response's diagonal, and ``drift`` [rad/s]."""
        raise NotImplementedError

    def solve_steps(self) -> list[Step]:
        """From each slot's ``row`` to the unclamped ``output`` and the ``solved_effort``."""
        return [Stage(uncoupled_law(self.force), Member(self))]

    def drive_steps(self) -> list[Step]:
        """From the drive's inputs to ``output``: the unclamped demand, or the duty that gives the solved effort.

        A duty drive's prediction needs the motor's circuit and a ``supply_voltage`` first.
        """
        drive, steps = self._actuator.drive, self.response_steps()
        if self.calls_prepare:
            steps += [
                *GATHER_INPUTS,
                Stage(Copy("elapsed", "dt")),
                Call("prepare_implicit", self._prepare, _PREPARE_READS, ()),
            ]
        else:
            steps += self._parts.before_solve()
        if drive.output_space == DriveOutputSpace.EFFORT:
            return [*steps, Stage(_ROW), *self.solve_steps()]
        return [*steps, Stage(_DUTY_DRIVE), Stage(_ROW), *self.solve_steps(), Stage(_TO_DUTY)]

    def effort_clamp_steps(self) -> list[Step]:
        """The clamps have acted inside the solve, so ``output`` becomes its result."""
        return [Stage(Copy("output", "solved_effort"))] if effort_clamps(self._actuator.clamping) else []

    def _bind_clamps(self, clamps: Sequence[Any]) -> tuple[tuple[Any, int], ...]:
        actuator = self._actuator
        for clamp in clamps:
            if clamp.bound_to not in (None, actuator):
                raise ValueError(
                    f"this {type(clamp).__name__} is already bound to another actuator in implicit mode, which would "
                    "no longer see its parameters: give each actuator its own"
                )
        ends = list(accumulate((clamp.param_width() for clamp in clamps), initial=0))
        if ends[-1] * actuator.num_actuators > _MOST_NUMBERS:
            raise ValueError(
                f"the clamps have {ends[-1]} numbers for each of {actuator.num_actuators} slots, but the implicit "
                f"mode holds {_MOST_NUMBERS} in all: use a shorter table"
            )
        # The spare column gives a clamp without parameters somewhere for its empty slice to start.
        self.clamp_params = wp.zeros((actuator.num_actuators, ends[-1] + 1), device=actuator.device)
        for clamp, first, last in zip(clamps, ends, ends[1:], strict=False):
            clamp.bind_params(self.clamp_params[:, first:last])
            clamp.bound_to = actuator
        return tuple((clamp.evaluate_clamp, first) for clamp, first in zip(clamps, ends, strict=False))

    def _prepare(self, ports: Mapping[str, Port], results: Mapping[str, Port], dt: float | None) -> None:
        drive, member, given = self._actuator.drive, self._member, self._parts.inputs(ports)
        drive.implicit_dt, drive.implicit_horizon = ports["elapsed"].array, ports["horizon"].array
        drive.prepare_implicit(
            *(given.positions, given.velocities, given.target_pos, given.target_vel),
            *(given.pos_indices, given.vel_indices, given.target_pos_indices, given.target_vel_indices),
            member.current,
            dt or self.lookahead,
            inv_mass=ports["inverse_mass"].array,
            device=self._actuator.device,
            **({"custom_inputs": self._parts.custom_inputs} if drive.custom_inputs else {}),
        )
        if member.fields and dt:
            drive.update_state(member.current, member.next)
