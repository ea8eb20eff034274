"""A joint's tick: every law, in the order in which it runs. `Actuator`, `Model`, `Pipeline` and the fits all run this.

To add a law, declare its results in `signals`, and list it in its phase below.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from actuator_sim.actuators import computer, correction, effort_range, faults, joint, pass_through, shadow
from actuator_sim.actuators.bus import warm_start
from actuator_sim.actuators.bus.load import Load
from actuator_sim.actuators.clamping.position_based import ClampingPositionBased
from actuator_sim.actuators.drives.base import DriveOutputSpace
from actuator_sim.actuators.drives.velocity import DriveVelocity
from actuator_sim.actuators.implicit.mode import ImplicitMode
from actuator_sim.actuators.motors import driver
from actuator_sim.actuators.numeric import COUNT_TICK
from actuator_sim.actuators.tick.part_steps import GATHER_INPUTS, PartSteps, same_tick_obstacle
from actuator_sim.actuators.tick.signals import Phase
from actuator_sim.actuators.trips import Driver
from actuator_sim.codegen.steps import Barrier, Call, Copy, Law, Member, Stage, Step

LAGGED = "or step with coupling='lagged'"


@dataclass(frozen=True, kw_only=True)
class JointEmulation:
    """What a pipeline puts around an actuator's parts. A member that is ``None`` has no laws in the tick."""

    joint: Member
    causes: Sequence[Member] = ()
    """For each guard, the holder of its ``cause`` bit."""
    computers: Sequence[str] = ()
    """The signals that say whether each of the robot's computers is resetting."""
    plain_bus: bool = True
    """Whether the keys by which a driver acts on its bus have no laws."""
    faults: Member | None = None
    correction: Member | None = None
    motion: Member | None = None
    effort_source: str = "model"
    command_output: str = "none"
    """The only kind of target that reaches the drive, if there is one."""
    reshapes: bool = False
    """Whether the results for the pass-through are wanted."""
    continuous: bool = False
    """Whether any of the joints is."""
    effort_range: bool = False
    """Whether the least and the most effort are wanted."""
    recorded_motion: bool = False
    """The states do not react to the efforts."""
    recorded_voltage: bool = False
    """A duty stands for its share of the signal of that name."""
    statistics: Sequence[Step] = ()


class JointOrder:
    """``phases`` holds the steps. With ``same_tick``, the motor waits at barriers for its bus to be solved."""

    def __init__(
        self,
        parts: PartSteps,
        same_tick: bool,
        implicit: ImplicitMode | None = None,
        emulation: JointEmulation | None = None,
    ) -> None:
        self._parts, self._same_tick, self._implicit, self._around = parts, same_tick, implicit, emulation
        self._actuator, self._has_motor = parts.actuator, parts.actuator.motor is not None
        self._shadow = emulation is not None and emulation.effort_source != "model"
        space = DriveOutputSpace.EFFORT if self._shadow else parts.actuator.drive.output_space
        self._by_duty = space == DriveOutputSpace.DUTY
        self._circuit_first = self._shadow or (implicit is not None and self._by_duty)
        self._robot_limits = emulation is not None and emulation.joint.part.robot_effort_limit is not None
        self._notes_limits = emulation is not None or not {"last_limit", "last_demand"}.isdisjoint(parts.last_values)
        self._knows_range = bool(emulation and emulation.effort_range) and (self._shadow or parts.clamps_can_repeat())
        if same_tick and (obstacle := same_tick_obstacle(space, parts.actuator.clamping)):
            raise ValueError(f"{obstacle}; {LAGGED}")
        self.phases: dict[Phase, list[Step]] = {
            Phase.INPUT: [*self._input()],
            Phase.SWITCH: [*self._switch(emulation)] if emulation else [],
            Phase.DRIVE: [*self._drive()],
            Phase.LOAD: [*self._load()] if self._has_motor else [],
            Phase.BUS: [*self._bus()] if same_tick else [],
            Phase.MOTOR: [*self._motor()]
            if self._has_motor
            else self._and_at_both_ends(self._emulated(joint.IDEAL_SOURCE)),
            Phase.RESULT: [*self._result()],
        }
        self.steps = [step for steps in self.phases.values() for step in steps]

    def _input(self) -> Iterator[Step]:
        """From the robot's state and the commands to what the drive sees."""
        parts, around = self._parts, self._around
        yield from self._emulated(COUNT_TICK, joint.COMMANDED, joint.PACE_RAMPS, joint.KNOWN_VELOCITY)
        for last in parts.last_values.values():
            yield from last.recall_stages(parts.members[last])
        # A corrected robot goes on with its own encoders and the live commands, and the drive here must see the same.
        # So faults of those do not act, and while the computer resets, the robot goes limp.
        corrected = bool(around and around.correction)
        lost = "trips" if corrected else "rebooting"
        faulty = [] if corrected else self._faults(*faults.JointFaults.INPUT_LAWS)
        for signal in around.computers if around else ():
            yield Stage(computer.ANY_RESET, Member(), {"rebooting": lost, "this_one": signal}, {"rebooting": lost})
        if self._shadow:
            return
        for before, steps in pairwise([[], faulty, *parts.processors]):
            if before and steps and isinstance(before[-1], Stage) and isinstance(steps[0], Call):
                yield from GATHER_INPUTS
            yield from steps
        for clamp in self._actuator.clamping if around and around.continuous else ():
            if isinstance(clamp, ClampingPositionBased) and clamp.repeats:
                yield Stage(clamp.WITHIN_TURN, parts.members[clamp])
        if around and around.correction:
            yield Stage(correction.KEEP_TARGETS)
        if around and around.command_output in pass_through.TAKE_ONLY:
            yield Stage(pass_through.TAKE_ONLY[around.command_output])
        yield from self._emulated(joint.RESOLVE_TARGETS)

    def _switch(self, around: JointEmulation) -> Iterator[Step]:
        """The driver's trips, guards, ramps and faults decide whether the driver is on, and how far."""
        yield from self._parts.trips
        for guard, cause in zip(self._parts.guards, around.causes, strict=True):
            yield from (*guard, Stage(joint.NOTE_TRIP, cause))
        yield from self._emulated(joint.ENGAGE)
        if around.causes or around.computers or self._parts.trips:
            yield from self._emulated(joint.HOLD_TRIPS)
        yield from self._faults(faults.JointFaults.OPEN)

    def _drive(self) -> Iterator[Step]:
        """To the ``output`` that is asked of the motor: the drive's within its clamps, or a shadowed robot's."""
        parts, around, implicit = self._parts, self._around, self._implicit
        if self._circuit_first:
            yield from (self._supply_before_solve(), *parts.circuit)
        if around and around.effort_source == "motion":
            yield Stage(shadow.Acceleration.LAW, around.motion or Member())
            yield Stage(shadow.FROM_MOTION, around.joint)
        elif around and around.effort_source == "measured":
            yield from map(Stage, shadow.MEASURED[around.joint.part.measured_effort_unit])
        elif implicit:
            yield from implicit.drive_steps()
        elif around and around.reshapes and isinstance(self._actuator.drive, DriveVelocity):
            yield Stage(DriveVelocity.WITH_GIVEN_INTEGRAL, parts.members[self._actuator.drive])
        else:
            drive = parts.drive_steps()
            if isinstance(drive[0], Call) and (around or parts.processors):
                yield from GATHER_INPUTS
            yield from drive
        yield from self._emulated(joint.NOTE_DEMAND)
        if not around and self._notes_limits:
            yield Stage(Copy("demand", "output"))
        if not around and not self._has_motor:
            yield Stage(Copy("computed_output", "output"))
        if not self._shadow:
            yield from (implicit or parts).effort_clamp_steps()
            if self._knows_range:
                yield from self._at_both_ends(parts.effort_clamp_steps())
            if self._robot_limits and not self._by_duty:
                yield from self._and_at_both_ends(self._emulated(joint.LIMIT_AS_ROBOT))
        if self._notes_limits:
            yield Stage(joint.NOTE_CLAMPING)

    def _load(self) -> Iterator[Step]:
        """To the ``load``: the motor and its driver, as the bus sees them."""
        parts, around = self._parts, self._around
        if not self._circuit_first:
            if not self._same_tick:
                yield self._actuator.motor.supply_stage()
            yield from parts.circuit
        if self._shadow:
            yield from (Stage(shadow.DRAG_WHILE_ON), Stage(driver.NEEDED_CURRENT))
            yield Stage(Copy("robot_current", "requested_current"))
        elif not self._by_duty:
            yield Stage(driver.NEEDED_CURRENT)
        if parts.on_duty and not self._by_duty:
            yield Stage(driver.EFFORT_TO_DUTY)
        yield from (*parts.duty_clamps(supply_known=not self._same_tick), *parts.window)
        if any("current_scale" in step.writes for step in parts.circuit):
            yield Stage(driver.SCALE_WINDOW)
        yield Stage(driver.REQUEST_DUTY if parts.on_duty or self._by_duty else driver.REQUEST_EFFORT)
        if around and around.recorded_voltage and self._by_duty:
            yield Stage(driver.AS_RECORDED)
        yield Stage(driver.MAKE_LOAD)
        if self._by_duty:
            yield from self._emulated(joint.DEMAND_AT_REST)
        if around and not around.plain_bus and parts.driver:
            yield Stage(Driver.TELL_BUS, parts.driver)
            if not self._shadow:  # a shadowed robot's own driver carries on
                yield Stage(Driver.RECTIFY, parts.driver)
        yield from self._faults(faults.JointFaults.SHORT)
        if self._shadow or self._cannot_slow():
            yield Stage(shadow.STAND_IN if self._shadow else shadow.NO_OVERRUN)

    def _bus(self) -> Iterator[Step]:
        """In turns with the battery, to the ``supply_voltage``."""
        if self._around:
            yield from (Stage(warm_start.FIRST_TERMS), Barrier(), Stage(warm_start.SECOND_TERMS), Barrier())
            yield Stage(warm_start.HAND_OVER)
        yield from (Barrier(), self._actuator.motor.supply_stage())

    def _motor(self) -> Iterator[Step]:
        """To the currents, the motor's effort and its heat."""
        yield Stage(driver.DRAW_CURRENT)
        if self._shadow or self._cannot_slow():
            yield Stage(shadow.MOTOR_BEHIND if self._shadow else Copy("load", "motor_load", Load))
        yield from self._parts.motor
        if not self._around:
            yield Stage(Copy("computed_output", "output"))
        if self._notes_limits:
            yield Stage(joint.NOTE_SHORTFALL)
        yield from self._emulated(Copy("drawn_current", "supply_current"), driver.REPORT_CURRENT)
        request = effort_range.AT_FULL_DUTY if self._by_duty else driver.NEEDED_CURRENT
        yield from self._at_both_ends([Stage(request), Stage(effort_range.ON_REQUEST)])
        if self._robot_limits and self._by_duty:
            yield from self._and_at_both_ends(self._emulated(joint.LIMIT_AS_ROBOT))

    def _result(self) -> Iterator[Step]:
        """To the ``effort`` that is published. Then the statistics, and what the next tick asks for as the last's."""
        parts, around = self._parts, self._around
        yield from self._and_at_both_ends(self._faults(faults.JointFaults.WEAKEN))
        if around and around.reshapes:
            yield from pass_through.result_stages(
                self._has_motor, self._by_duty, around.joint.part.measured_effort_unit
            )
        if around and around.correction:
            yield Stage(correction.Correction.SHORTFALL, around.joint if self._robot_limits else correction.NO_LIMIT)
            yield Stage(correction.Correction.LAW, around.correction)
        else:  # a robot that takes a correction has its own friction, as has a shadowed one
            if not self._shadow:
                yield from parts.friction
            yield from self._emulated(joint.TOTAL)
        if around:
            yield from around.statistics
        for last in parts.last_values.values():
            yield last.keep_stage(parts.members[last])

    def _at_both_ends(self, steps: Sequence[Step]) -> list[Step]:
        """Return laws of ``output`` as laws of the least and the most effort, if the tick works those out."""
        return [
            replace(step, read_as={**step.read_as, "output": end}, written_as={**step.written_as, "output": end})
            for end in (effort_range.ENDS if self._knows_range else ())
            for step in steps
            if isinstance(step, Stage)
        ]

    def _and_at_both_ends(self, steps: Sequence[Step]) -> list[Step]:
        return [*steps, *self._at_both_ends(steps)]

    def _supply_before_solve(self) -> Stage:
        if self._same_tick and self._around:
            return Stage(shadow.BEST_SUPPLY if self._shadow else Copy("supply_voltage", "rest_voltage"))
        stage: Stage = self._actuator.motor.supply_stage()
        return stage

    def _cannot_slow(self) -> bool:
        """Return whether a battery feeds the motor, on a motion that its braking does not slow."""
        return bool(self._around and self._around.recorded_motion and self._actuator.battery_fed)

    def _emulated(self, *laws: Law) -> list[Step]:
        """Return the stages of laws that run only in a pipeline, on the joint's own keys and ramps."""
        return [Stage(law, self._around.joint) for law in laws] if self._around else []

    def _faults(self, *laws: Law) -> list[Step]:
        return [Stage(law, self._around.faults) for law in laws] if self._around and self._around.faults else []
