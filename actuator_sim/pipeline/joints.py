"""The joints of like groups, in all worlds, as one batch of parts and the chain that runs them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators import pass_through
from actuator_sim.actuators.actuator import Actuator
from actuator_sim.actuators.batching import batch_arguments
from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.correction import Correction
from actuator_sim.actuators.faults import JointFaults
from actuator_sim.actuators.implicit.inertial import InertialMode
from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.actuators.input_processors.delay import EXACT_RATE, DelayLine, check_delayed_values
from actuator_sim.actuators.input_processors.streams import is_random
from actuator_sim.actuators.joint import Joint, lower_level
from actuator_sim.actuators.part import assign_state, reset_state, restart_steps
from actuator_sim.actuators.shadow import Acceleration
from actuator_sim.actuators.tick.checks import CUSTOM, checked_chain
from actuator_sim.actuators.tick.joint_order import JointEmulation, JointOrder
from actuator_sim.actuators.tick.part_steps import PartSteps, is_fused
from actuator_sim.codegen.chain import Chain
from actuator_sim.codegen.steps import Member, Port, index_port
from actuator_sim.config.schema import Group
from actuator_sim.errors import ConfigError
from actuator_sim.flags import TIMEOUT_STATUS
from actuator_sim.pipeline.extras import Extras
from actuator_sim.pipeline.layout import BUS_SIGNALS, JOINT_SIGNALS, Layout
from actuator_sim.pipeline.part_values import Home

Slot = tuple[Group, int]
"""A group, and a joint's number within it."""

_SMALL = 1024  # joints over all worlds up to which a delay's ring has room to spare; beyond, its size costs time
_OUTPUTS = {"effort": "effort", "demand": "demanded_effort", "limit": "limit", "trips": "trips", "latched": "latched"}
_MOTOR_OUTPUTS = {"reported_current": "motor_current", "motor_temperature": "motor_temperature"}
_RANGE_OUTPUTS = {"least_effort": "min_effort", "most_effort": "max_effort"}
_AT_RESET = {
    **dict.fromkeys(("effort", "demanded_effort", "motor_current"), 0.0),
    **dict.fromkeys(("limit", "trips", "latched"), 0),
    **dict.fromkeys(("motor_temperature", *_RANGE_OUTPUTS.values()), math.nan),
}


def batch_key(group: Group, slot: int) -> Hashable:
    """Return what must be equal for joints to share a batch."""
    return tuple(part.specs[slot].batch_key() for part in group.parts), group.battery is None


def _rebooting(battery: int) -> str:
    return f"battery{battery}__rebooting"


class JointBatch:
    """``homes`` says where each block's values live; `chain` builds one tick. ``causes`` names the bits of a limit."""

    def __init__(self, slots: Sequence[Slot], layout: Layout, causes: Mapping[int, str]) -> None:
        self._layout, self._slots, self.size = layout, slots, len(slots) * layout.worlds
        first, settings = slots[0][0], layout.settings
        self._fed = first.battery is not None
        self._same_tick = self._fed and settings.coupling == "same_tick"
        self.names = [group.joints[slot] for group, slot in slots]
        self.columns = [layout.joints[name] for name in self.names]
        self.every_slot = layout.columns(range(len(slots)), len(slots))
        self.continuous = np.isin(self.names, settings.continuous_joints)
        self._entries = layout.entries(self.columns, len(layout.joints))
        built = [self._build(number) for number in range(len(first.parts))]
        rest = iter(built)
        parts, guards = ([next(rest) for _ in blocks] for blocks in (first.chain, first.guards))
        joint, faults, driver = next(rest), next(rest), next(rest, None)
        packs = [layout.batteries.get(group.battery or "", 0) for group, _ in slots]
        self._packs = layout.entries(packs, len(layout.batteries))
        indices = layout.indices(self._entries)
        self.actuator = Actuator(indices, **first.arrange(parts), actuator_indices=indices)
        custom_inputs = {name: layout.custom_input(name) for name in self.actuator.drive.custom_inputs}
        self._steps = PartSteps(self.actuator, custom_inputs, guards, driver)
        self._causes = [self._cause(number, causes) for number in range(len(guards))]
        self.custom = [part for part in parts if not is_fused(part)]
        self.members = dict(self._steps.members)
        self.joint, self._faults, self._motion = map(self._member, (joint, faults, Acceleration()))
        corrects = settings.effort_output == "correction"
        self.correction = self._member(Correction(settings.engage_time, 1 / settings.rate)) if corrects else None
        self._reshapes = layout.options.reshapes and any(group.command_interfaces != () for group, _ in slots)
        predicts = joint.effort_mode == "implicit" and not (settings.shadow or self._reshapes)
        self._implicit = self._implicit_mode() if predicts else None
        timed = [part for part in self.custom if not isinstance(part, ClampingBase)]
        if self._implicit:  # the solve stands in for the drive's `compute`, so only `prepare_implicit` takes a dt
            timed = [part for part in (*timed, self.actuator.drive) if self._implicit.takes_dt(part)]
        self.graphable = self.actuator.is_graphable()
        self.capturable = self.graphable and all(part.ignores_dt for part in timed)
        for part, member in self.members.items():
            if part.is_stateful():
                member.current = part.state(self.size, layout.device)
                member.next = member.current if member.fields else part.state(self.size, layout.device)
        has_motor, has_heat = self.actuator.motor is not None, self._steps.has_heat
        self._statistics = (
            layout.statistics.joint_stages(self.columns, has_motor, has_heat) if layout.statistics else []
        )
        self.homes: list[Home] = []
        for group in {group.name: group for group, _ in slots}.values():
            places, numbers = zip(*((n, slot) for n, (owner, slot) in enumerate(slots) if owner is group), strict=True)
            self.homes += [
                Home(resolved, self.members[part], list(numbers), layout.columns(places, len(slots)))
                for resolved, part in zip(group.parts, built, strict=True)
            ]

    def order(self, extras: Extras) -> JointOrder:
        """Return the laws of one tick, with these ``extras``."""
        layout = self._layout
        emulation = JointEmulation(
            joint=self.joint,
            causes=self._causes,
            computers=[_rebooting(number) for number in layout.computers],
            plain_bus=not (extras.bus and self._fed),
            faults=self._faults if extras.faults else None,
            correction=self.correction,
            motion=self._motion,
            effort_source=layout.settings.effort_source,
            command_output=layout.settings.command_output,
            reshapes=self._reshapes,
            continuous=bool(self.continuous.any()),
            effort_range=layout.options.effort_range,
            recorded_motion=layout.options.recorded_motion,
            recorded_voltage="recorded_voltage" in layout.arrays,
            statistics=self._statistics,
        )
        return JointOrder(self._steps, self._same_tick, self._implicit, emulation)

    def chain(self, extras: Extras, dt: Port) -> Chain:
        """Return that tick on the pipeline's arrays. At each barrier it waits for the bus."""
        order, (sources, results) = self.order(extras), self._ports(dt)
        written = {name for step in order.steps for name in step.writes}
        # What no law writes keeps the value that a reset gave it.
        results = {name: port for name, port in results.items() if name in written}
        return checked_chain(order.steps, self.size, self._layout.device, sources, results)

    def restart_chain(self, everything: bool) -> Chain:
        """Return the reset: of all state and the outputs, or only of processors and the drive."""
        control = (*self.actuator.input_processors, self.actuator.drive, *self._steps.last_values.values())
        members = [member for part, member in self.members.items() if member.fields and (everything or part in control)]
        steps = [step for member in members for step in restart_steps(member)]
        layout, index = self._layout, self._layout.index(self._entries)
        results = {name: layout.port(name, index) for name in _AT_RESET if everything}
        return checked_chain(steps, self.size, layout.device, _AT_RESET, results)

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
            self.every_slot.write(array, values[..., self.columns])

    def named_columns(self, part: InputProcessorBase) -> list[int]:
        """Return the joints that one of the batch's processors names in its ``JOINT_PARAMS``."""
        number = self.actuator.input_processors.index(part)
        return [column for key in part.JOINT_PARAMS for column in self._named_columns(number, key)]

    def engagement(self) -> np.ndarray[Any, Any]:
        """Return each slot's lower ramp."""
        state = self.joint.current
        return lower_level(state.link_level.numpy(), state.power_level.numpy())

    def undervoltage_levels(self) -> np.ndarray[Any, Any]:
        """Return the voltage [V] under which each slot's driver trips, or 0."""
        default = self._layout.arrays["default_undervoltage"].numpy()[self._packs] if self._fed else np.zeros(self.size)
        given = self._steps.driver.part.undervoltage.numpy() if self._steps.driver else default
        return np.where(np.isnan(given), default, given)

    def advance_custom(self) -> None:
        """Move the state of users' own classes on. It is copied back, so that one graph serves every tick."""
        if self.custom and not self._layout.settings.shadow:
            self._steps.update_states()
            for part in self.custom:
                if self.members[part].current is not None:
                    assign_state(self.members[part].current, self.members[part].next)

    def _member(self, part: Any) -> Member:
        return self.members.setdefault(part, Member(part, part.state_fields()))

    def _cause(self, number: int, causes: Mapping[int, str]) -> Member:
        """Return the holder of each slot's bit for its guard of this number."""
        bits = {name: bit for bit, name in causes.items()}
        by_slot = [bits[group.guards[number].name] for group, _ in self._slots] * self._layout.worlds
        return Member(SimpleNamespace(cause=wp.array(by_slot, dtype=wp.int32, device=self._layout.device)))

    def _implicit_mode(self) -> InertialMode:
        try:
            return InertialMode(self._steps, self.joint, self._layout.settings.rate)
        except (NotImplementedError, ValueError) as error:
            raise ConfigError(f"actuators.{self._slots[0][0].name}.effort_mode: {error}") from error

    def _ports(self, dt: Port) -> tuple[dict[str, Any], dict[str, Port]]:
        layout, index = self._layout, self._layout.index(self._entries)
        sources: dict[str, Any] = {name: layout.port(name, index) for name in (*JOINT_SIGNALS, "enabled", "status")}
        for argument, name in self.actuator.drive.custom_signals().items():
            sources[CUSTOM + argument] = Port(self._steps.custom_inputs[name], index)
        if "recorded_voltage" in layout.arrays:
            sources["recorded_voltage"] = layout.port("recorded_voltage", index)
        sources.update(dt=dt, true_velocity=sources["velocity"], bus_voltage=0.0)
        sources.update(sim_positions=sources["position"], sim_velocities=sources["velocity"])
        if self.continuous.any():
            by_slot = wp.array(np.tile(self.continuous, layout.worlds), dtype=wp.float32, device=layout.device)
            sources["continuous_joint"] = Port(by_slot)
        results = {signal: layout.port(name, index) for signal, name in (_OUTPUTS | _RANGE_OUTPUTS).items()}
        if self._reshapes:
            sources[pass_through.INTEGRAL] = layout.port(pass_through.INTEGRAL, index)
            results.update({name: layout.port(name, index) for name in pass_through.RESULTS})
        for number in layout.computers:
            battery = layout.entries([number] * len(self._slots), len(layout.batteries))
            sources[_rebooting(number)] = layout.port("rebooting", index_port(layout.indices(battery)))
        if self.actuator.motor is not None:
            results.update({signal: layout.port(name, index) for signal, name in _MOTOR_OUTPUTS.items()})
            sources["rest_voltage"] = Port(self.actuator.motor.vin)
        if self._fed:
            pack = layout.index(self._packs)
            results["driver"] = layout.port("all_drivers", index)
            sources.update({name: layout.port(name, pack) for name in BUS_SIGNALS})
            results["drawn_current"] = layout.port("motors_current", pack, accumulate=True)
            if self._same_tick:
                sources.update(loads=layout.port("loads"), load_entry=index_port(self.actuator.indices))
                terms = layout.port("power_terms", pack, accumulate=True)
                results.update(first_terms=terms, second_terms=terms)
            else:  # a user's own battery reads each motor's current
                results["supply_current"] = layout.port("supply_current", index)
        return sources, results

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
                # Random draws go by the entry, so worlds that all have the first one's draw as it does.
                width = 0 if layout.options.as_batch and is_random(kind) else len(layout.joints)
                entries = layout.entries(self._named_columns(number, key), width)
                more[f"{key}_indices"] = more[f"{key}_pos_indices"] = layout.indices(entries)
        elif kind is Joint:
            more = {
                "engage_time": settings.engage_time,
                "latch": settings.on_recovery == "latch",
                "emulates_link": settings.effort_output == "total" and not settings.shadow,
                "loses_power": bool(self._slots[0][0].driver or self._slots[0][0].guards or layout.computers),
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
