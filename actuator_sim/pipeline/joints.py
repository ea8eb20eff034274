"""The joints of like groups, in all worlds, as one batch of parts and the chain that runs them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators import joint as laws
from actuator_sim.actuators import shadow
from actuator_sim.actuators.actuator import Actuator
from actuator_sim.actuators.batching import batch_arguments
from actuator_sim.actuators.bus import warm_start
from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.clamping.position_based import ClampingPositionBased
from actuator_sim.actuators.correction import KEEP_TARGETS, Correction
from actuator_sim.actuators.drives.base import DriveOutputSpace
from actuator_sim.actuators.faults import JointFaults
from actuator_sim.actuators.implicit.inertial import InertialMode
from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.actuators.input_processors.delay import EXACT_RATE, DelayLine, check_delayed_values
from actuator_sim.actuators.motors.base import own_supply
from actuator_sim.actuators.part import assign_state, reset_state, restart_steps
from actuator_sim.actuators.tick.joint_order import is_fused
from actuator_sim.actuators.tick.signals import DEFAULTS
from actuator_sim.codegen.chain import Chain
from actuator_sim.codegen.steps import Law, Member, Port, Stage, Step, index_port
from actuator_sim.config.schema import Group
from actuator_sim.errors import ConfigError
from actuator_sim.flags import TIMEOUT_STATUS
from actuator_sim.pipeline.layout import BUS_SIGNALS, JOINT_SIGNALS, Layout
from actuator_sim.pipeline.live import Home, store

Slot = tuple[Group, int]
"""A group, and a joint's number within it."""
_Faulty = Callable[..., list[Step]]  # gives the steps of these laws of faults, or none

_SMALL = 1024  # joints over all worlds up to which a delay's ring has room to spare; beyond, its size costs time
_OUTPUTS = {"effort": "effort", "demand": "demanded_effort", "limit": "limit"}
_MOTOR_OUTPUTS = ("motor_current", "motor_temperature")


def batch_key(group: Group, slot: int) -> Hashable:
    """Return what must be equal for joints to share a batch."""
    return tuple(part.specs[slot].batch_key() for part in group.parts), group.battery is None


class JointBatch:
    """``homes`` says where each block's values live; `chain` builds one tick."""

    def __init__(self, slots: Sequence[Slot], layout: Layout) -> None:
        self._layout, self._slots, self.size = layout, slots, len(slots) * layout.worlds
        self._fed = slots[0][0].battery is not None
        self._same_tick = self._fed and layout.settings.coupling == "same_tick"
        self.columns = [layout.joints[group.joints[slot]] for group, slot in slots]
        self.continuous = np.isin(layout.settings.joints, layout.settings.continuous_joints)[self.columns]
        self._entries = layout.entries(self.columns, len(layout.joints))
        *parts, joint, faults = built = [self._build(number) for number in range(len(slots[0][0].parts))]
        indices = layout.indices(self._entries)
        self.actuator = Actuator(indices, **slots[0][0].chain(slots[0][1]).arrange(parts), actuator_indices=indices)
        self.custom = [part for part in parts if not is_fused(part)]
        self.capturable = self.actuator.is_graphable() and all(
            part.ignores_dt or isinstance(part, ClampingBase) for part in self.custom
        )
        self.members = dict(self.actuator.sequencer.members)
        self.joint, self._faults, self._motion = (
            self.members.setdefault(part, Member(part, part.state_fields()))
            for part in (joint, faults, shadow.Acceleration())
        )
        unlimited = joint.robot_effort_limit is None
        self._robot_limit = Member(SimpleNamespace(robot_effort_limit=math.inf)) if unlimited else self.joint
        self.correction: Member | None = None
        if layout.settings.effort_output == "correction":
            correction = Correction(layout.settings.engage_time, 1 / layout.settings.rate)
            self.correction = self.members[correction] = Member(correction, correction.state_fields())
        if joint.effort_mode == "implicit" and not layout.settings.shadow:
            self._set_implicit()
        for part, member in self.members.items():
            if part.is_stateful():
                member.current = part.state(self.size, layout.device)
                member.next = member.current if member.fields else part.state(self.size, layout.device)
        self._custom_inputs = {name: layout.custom_input(name) for name in self.actuator.drive.custom_inputs}
        self.actuator.sequencer.custom_inputs = self._custom_inputs
        self.homes: list[Home] = []
        for group in {group.name: group for group, _ in slots}.values():
            places, numbers = zip(*((n, slot) for n, (owner, slot) in enumerate(slots) if owner is group), strict=True)
            self.homes += [
                Home(resolved, self.members[part], list(numbers), list(places), len(slots))
                for resolved, part in zip(group.parts, built, strict=True)
            ]

    def chain(self, faults: bool) -> Chain:
        """Return one tick, with or without the laws of faults. At each barrier it waits for the bus."""
        settings = self._layout.settings

        def faulty(*some: Law) -> list[Step]:
            return [Stage(law, self._faults) for law in some if faults]

        steps: list[Step] = [Stage(laws.BEGIN), Stage(laws.PACE_RAMPS, self.joint), Stage(laws.KNOWN_VELOCITY)]
        steps += self._shadow_steps(faulty) if settings.shadow else self._model_steps(faulty)
        if self.correction is None:
            steps.append(Stage(laws.TOTAL))
        else:
            steps += [Stage(Correction.SHORTFALL, self._robot_limit), Stage(Correction.LAW, self.correction)]
        return Chain(steps, self.size, self._layout.device, *self._ports())

    def restart_chain(self, everything: bool) -> Chain:
        """Return the reset of the masked worlds: of all state and the outputs, or only of processors and the drive."""
        control = (*self.actuator.input_processors, self.actuator.drive)
        members = [member for part, member in self.members.items() if member.fields and (everything or part in control)]
        steps = [step for member in members for step in restart_steps(member)]
        layout, index = self._layout, self._layout.index(self._entries)
        zeros = {"effort": 0.0, "demanded_effort": 0.0, "limit": 0, "motor_current": 0.0, "motor_temperature": math.nan}
        results = {name: layout.port(name, index) for name in zeros if everything}
        return Chain(steps, self.size, layout.device, DEFAULTS | zeros, results, layout.mask(len(self._slots)))

    def reset_custom(self, selected: np.ndarray[Any, Any]) -> None:
        """Reset the state of users' own classes, for the joints selected in a (worlds, joints) array."""
        for part in self.custom:
            if self.members[part].current is not None:
                mask = wp.array(selected[:, self.columns].ravel(), dtype=wp.bool, device=self._layout.device)
                reset_state(self.members[part].current, mask, partial(part.state, self.size, self._layout.device))

    def write_gain(self, name: str, values: np.ndarray[Any, Any]) -> None:
        """Overwrite the drive's array of this name, if it has one, from a value for each of the set-up's joints."""
        array = getattr(self.actuator.drive, name, None)
        if isinstance(array, wp.array):
            store(array, len(self.columns), slice(None), values[self.columns])

    def named_columns(self, part: InputProcessorBase) -> list[int]:
        """Return the joints that one of the batch's processors names in its ``JOINT_PARAMS``."""
        number = self.actuator.input_processors.index(part)
        return [column for key in part.JOINT_PARAMS for column in self._named_columns(number, key)]

    def engagement(self) -> np.ndarray[Any, Any]:
        """Return each slot's lower ramp."""
        state = self.joint.current
        return laws.lower_level(state.link_level.numpy(), state.power_level.numpy())

    def advance_custom(self) -> None:
        """Move the state of users' own classes on. It is copied back, so that one graph serves every tick."""
        if self.custom and not self._layout.settings.shadow:
            self.actuator.sequencer.update_states()
            for part in self.custom:
                if self.members[part].current is not None:
                    assign_state(self.members[part].current, self.members[part].next)

    def _set_implicit(self) -> None:
        settings, actuator = self._layout.settings, self.actuator
        try:
            mode = InertialMode(actuator, self.joint, settings.rate, self._same_tick)
        except (NotImplementedError, ValueError) as error:
            raise ConfigError(f"actuators.{self._slots[0][0].name}.effort_mode: {error}") from error
        actuator.sequencer.implicit = mode
        # The solve stands in for the drive's `compute`, so only its `prepare_implicit` could freeze a dt.
        self.capturable = actuator.is_graphable() and all(
            part.ignores_dt for part in (*self.custom, actuator.drive) if mode.takes_dt(part)
        )

    def _model_steps(self, faulty: _Faulty) -> list[Step]:
        """From the inputs, through the actuator's parts, to the ``demand`` and the delivered ``output``."""
        order, motor = self.actuator.sequencer, self.actuator.motor
        duty = self.actuator.drive.output_space == DriveOutputSpace.DUTY
        bound = [Stage(laws.LIMIT_AS_ROBOT, self.joint)] if self._robot_limit is self.joint else []
        steps = order.processor_steps(faulty(*JointFaults.INPUT_LAWS))
        for clamp in self.actuator.clamping if self.continuous.any() else ():
            if isinstance(clamp, ClampingPositionBased) and clamp.repeats:
                steps.append(Stage(clamp.WITHIN_TURN, self.members[clamp]))
        steps += [Stage(KEEP_TARGETS)] if self.correction else []
        steps += [Stage(laws.RESOLVE_TARGETS), Stage(laws.ENGAGE, self.joint), *faulty(JointFaults.OPEN)]
        steps += [*order.drive_steps(processed=True), Stage(laws.NOTE_DEMAND), *order.effort_clamp_steps()]
        steps += [*([] if duty else bound), Stage(laws.NOTE_CLAMPING)]
        if motor is None:
            steps.append(Stage(laws.IDEAL_SOURCE))
        else:
            steps += order.load_steps(self._same_tick)
            if duty:
                steps += [] if self._fed else [Stage(Law(own_supply, "rest_voltage"), self.members[motor])]
                steps.append(Stage(laws.DEMAND_AT_REST))
            steps += faulty(JointFaults.SHORT)
            if self._fed and self._layout.recorded_motion:
                steps += [Stage(shadow.NO_OVERRUN), *self._motor_steps(Stage(shadow.OWN_LOAD))]
            else:
                steps += self._motor_steps()
            steps += bound if duty else []
        # A robot that takes a correction has its own friction.
        return [*steps, *faulty(JointFaults.WEAKEN), *([] if self.correction else order.friction_steps())]

    def _shadow_steps(self, faulty: _Faulty) -> list[Step]:
        """From the robot's state to its effort, the ``demand``, and what the motor could have delivered of it."""
        order = self.actuator.sequencer
        steps = [Stage(laws.ENGAGE, self.joint), *faulty(JointFaults.OPEN)]
        steps.append(
            Stage(shadow.BEST_SUPPLY) if self._same_tick else Stage(order.supply, self.members[self.actuator.motor])
        )
        steps += order.circuit_steps()
        if self._layout.settings.effort_source == "motion":
            steps += [Stage(shadow.Acceleration.LAW, self._motion), Stage(shadow.FROM_MOTION, self.joint)]
        else:
            steps += map(Stage, shadow.MEASURED[self.joint.part.measured_effort_unit])
        steps += map(Stage, (laws.NOTE_DEMAND, laws.NOTE_CLAMPING, *shadow.REQUEST_LAWS))
        steps += order.load_steps(self._same_tick, DriveOutputSpace.EFFORT, has_circuit=True)
        steps += [*faulty(JointFaults.SHORT), Stage(shadow.STAND_IN), *self._motor_steps(Stage(shadow.MOTOR_BEHIND))]
        return [*steps, *faulty(JointFaults.WEAKEN)]

    def _motor_steps(self, *between: Step) -> list[Step]:
        solve = warm_start.joint_steps() if self._same_tick else []
        motor = self.actuator.sequencer.motor_steps(self._same_tick, between)
        return [*solve, *motor, Stage(laws.NOTE_SHORTFALL), Stage(laws.DRAW)]

    def _ports(self) -> tuple[dict[str, Any], dict[str, Port]]:
        layout, index = self._layout, self._layout.index(self._entries)
        sources: dict[str, Any] = {name: layout.port(name, index) for name in (*JOINT_SIGNALS, "enabled", "status")}
        custom = self.actuator.drive.custom_signals()
        sources = {signal: Port(self._custom_inputs[name], index) for signal, name in custom.items()} | sources
        sources.update(dt=layout.dt, true_velocity=sources["velocity"], powered=1.0, bus_voltage=0.0)
        sources.update(sim_positions=sources["position"], sim_velocities=sources["velocity"])
        if self.continuous.any():
            by_slot = wp.array(np.tile(self.continuous, layout.worlds), dtype=wp.float32, device=layout.device)
            sources["continuous_joint"] = Port(by_slot)
        results = {signal: layout.port(name, index) for signal, name in _OUTPUTS.items()}
        if self.actuator.motor is not None:
            results.update({name: layout.port(name, index) for name in _MOTOR_OUTPUTS})
        if self._fed:
            packs = [layout.batteries[group.battery or ""] for group, _ in self._slots]
            pack = layout.index(layout.entries(packs, len(layout.batteries)))
            bus = {name: layout.port(name, pack) for name in BUS_SIGNALS}
            sources["bus_settled"] = bus.pop("settled")  # so plain a word could be a custom input's name
            sources.update(bus)
            results["drawn_current"] = layout.port("motors_current", pack, accumulate=True)
            if self._same_tick:
                sources.update(bus_loads=layout.port("loads"), load_entry=index_port(self.actuator.indices))
                terms = layout.port("power_terms", pack, accumulate=True)
                results.update(first_terms=terms, second_terms=terms)
            else:  # a user's own battery reads each motor's current
                results["supply_current"] = layout.port("supply_current", index)
        return DEFAULTS | sources, results

    def _named_columns(self, number: int, key: str) -> list[int]:
        named = [group.parts[number].specs[slot].values.get(key) for group, slot in self._slots]
        joints = self._layout.joints
        return [own if to is None else joints.get(to, to) for to, own in zip(named, self.columns, strict=True)]

    def _build(self, number: int) -> Any:
        """Build the part that stands at this place in every slot's group."""
        layout, settings = self._layout, self._layout.settings
        specs = [group.parts[number].specs[slot] for group, slot in self._slots]
        kind, more = specs[0].kind, dict[str, Any]()
        if issubclass(kind, InputProcessorBase):
            small = len(layout.joints) * layout.worlds <= _SMALL
            more = kind.size_for_rate(max(2 * settings.rate, EXACT_RATE if small else 0))
            for key in kind.JOINT_PARAMS:
                entries = layout.entries(self._named_columns(number, key), len(layout.joints))
                more[f"{key}_indices"] = more[f"{key}_pos_indices"] = layout.indices(entries)
        elif kind is laws.Joint:
            more = {
                "engage_time": settings.engage_time,
                "latch": settings.on_recovery == "latch",
                "emulates_link": settings.effort_output == "total" and not settings.shadow,
                "fed": self._fed,
            }
        elif kind is JointFaults:
            more = {
                "command_timeout": settings.command_timeout,
                "engage_time": settings.engage_time,
                "timeout_status": TIMEOUT_STATUS[settings.on_command_timeout],
            }
        try:
            part = kind(**batch_arguments(specs, layout.device, layout.worlds), **more)
            if isinstance(part, DelayLine):
                layout.delayed_values += part.rows * self.size
                check_delayed_values(layout.delayed_values)
            return part
        except (ValueError, TypeError) as error:
            raise ConfigError(f"{self._slots[0][0].parts[number].block.path}: {kind.__name__}: {error}") from error
