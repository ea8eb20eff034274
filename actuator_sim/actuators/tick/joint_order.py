"""The order of an actuator's parts within a tick, as chain steps. `Actuator` and `Pipeline` both run these."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.drives.base import DriveBase, DriveOutputSpace
from actuator_sim.actuators.input_processors.base import GATHER_INPUTS, INPUT_FIELDS, InputProcessorBase, bind_inputs
from actuator_sim.actuators.motors import driver
from actuator_sim.actuators.part import Part
from actuator_sim.codegen.steps import Barrier, Call, Law, Member, Port, Stage, Step

_OWN_METHODS = ((InputProcessorBase, "process"), (DriveBase, "compute"), (ClampingBase, "modify_forces"))
_INPUTS = (*INPUT_FIELDS, "sim_positions", "sim_velocities")


def is_fused(part: Part | type[Part]) -> bool:
    """Return whether a part runs as laws inside generated kernels, rather than through a method of its own."""
    kind = part if isinstance(part, type) else type(part)
    return all(getattr(kind, name) is getattr(base, name) for base, name in _OWN_METHODS if issubclass(kind, base))


def same_tick_obstacle(space: DriveOutputSpace | str, clamps: Sequence[Any]) -> str | None:
    """Return why these clamps (parts or classes) behind such a drive cannot join the bus solve, or ``None``."""
    for clamp in _split_duty_clamps(clamps)[0]:
        name = (clamp if isinstance(clamp, type) else type(clamp)).__name__
        if clamp.WINDOW is not None:
            return f"{name} joins the same-tick solve only as the last duty clamp"
        if space != DriveOutputSpace.DUTY:
            return f"{name} bounds a duty, which behind an effort drive is known only after the same-tick solve"
        if clamp.uses_supply_voltage:
            return (
                f"{name} may need the supply voltage, which is known only after the same-tick solve. "
                "If it does not, add uses_supply_voltage = False to the class"
            )
    return None


def _split_duty_clamps(clamps: Sequence[Any]) -> tuple[list[Any], Any]:
    """Return the duty clamps that act on the duty itself, and the last one if it can be the driver's window."""
    duty = [clamp for clamp in clamps if clamp.input_space == DriveOutputSpace.DUTY]
    return (duty[:-1], duty[-1]) if duty and duty[-1].WINDOW and is_fused(duty[-1]) else (duty, None)


class Sequencer:
    """Turns an actuator's parts into steps. Before a run, set each member's states and ``custom_inputs``."""

    def __init__(self, actuator: Any) -> None:
        self.actuator = actuator
        self.members: dict[Part, Member] = {
            part: Member(part, part.state_fields() if is_fused(part) else {}) for part in actuator.parts
        }
        self.supply = actuator.motor and actuator.motor.supply_law()
        self.custom_inputs: dict[str, Any] = {}
        self.implicit: Any = None
        """An `ImplicitMode`, whose steps then replace those of the drive and the effort clamps."""
        self._in_order = wp.array(np.arange(actuator.num_actuators), dtype=wp.uint32, device=actuator.device)
        for part in actuator.input_processors:
            if not is_fused(part):  # its first call of the base's `process` may come inside a capture
                part.slot_indices(actuator.num_actuators, actuator.device)
        self._received: dict[Part, InputProcessorBase.Inputs] = {}

    def processor_steps(self, earlier: Sequence[Step] = ()) -> list[Step]:
        """From the raw inputs, through any ``earlier`` steps, to those that the drive sees."""
        steps = list(earlier)
        for part in self.actuator.input_processors:
            if is_fused(part):
                steps += self._stages(part)
            else:
                call = Call(self._processor_call(part), _INPUTS, tuple(INPUT_FIELDS), replaces=True)
                steps += [Stage(GATHER_INPUTS), call] if steps and isinstance(steps[-1], Stage) else [call]
        return steps

    def drive_steps(self, processed: bool) -> list[Step]:
        """From those inputs, which earlier steps may have ``processed``, to the drive's ``output``."""
        if self.implicit is not None:
            return self.implicit.drive_steps()
        drive = self.actuator.drive
        if is_fused(drive):
            return self._stages(drive)
        call = Call(self._call_drive, _INPUTS, ("output",))
        return [Stage(GATHER_INPUTS), call] if processed else [call]

    def effort_clamp_steps(self) -> list[Step]:
        """Bound an effort ``output``."""
        if self.implicit is not None:
            return self.implicit.effort_clamp_steps()
        clamps = [clamp for clamp in self.actuator.clamping if clamp.input_space == DriveOutputSpace.EFFORT]
        return [step for clamp in clamps for step in self._clamp_steps(clamp, ())]

    def circuit_steps(self) -> list[Step]:
        """Describe the motor to its driver. A tick runs them once, for they may keep state."""
        return self._stages(self.actuator.motor, self.actuator.motor.circuit_laws())

    def load_steps(
        self, same_tick: bool, space: DriveOutputSpace | None = None, has_circuit: bool = False
    ) -> list[Step]:
        """From ``output``, in the drive's space unless another is given, to the motor's ``load``.

        With ``same_tick`` they do without the supply voltage, which is not known yet.
        ``has_circuit`` says that `circuit_steps` have run, as they have in the implicit solve of a duty drive.
        """
        motor, space = self.actuator.motor, space or self.actuator.drive.output_space
        on_duty, window = _split_duty_clamps(self.actuator.clamping)
        if same_tick and (obstacle := same_tick_obstacle(space, self.actuator.clamping)):
            raise ValueError(obstacle)
        steps: list[Step] = [] if same_tick else self._stages(motor, [self.supply])
        if not has_circuit and (self.implicit is None or space == DriveOutputSpace.EFFORT):
            steps += self.circuit_steps()
        if on_duty and space == DriveOutputSpace.EFFORT:
            steps.append(Stage(driver.EFFORT_TO_DUTY))
        for clamp in on_duty:
            steps += self._clamp_steps(clamp, () if same_tick else ("supply_voltage",))
        if window is not None:
            steps += self._stages(window, [window.WINDOW])
        request = driver.REQUEST_DUTY if on_duty or space == DriveOutputSpace.DUTY else driver.REQUEST_EFFORT
        return [*steps, Stage(request), Stage(driver.MAKE_LOAD)]

    def motor_steps(self, same_tick: bool, between: Sequence[Step] = ()) -> list[Step]:
        """From the ``load`` to currents, any steps ``between``, and ``output``; with ``same_tick``, after the solve."""
        motor = self.actuator.motor
        wait = [Barrier(), *self._stages(motor, [self.supply])] if same_tick else []
        return [*wait, Stage(driver.DRAW_CURRENT), *between, *self._stages(motor)]

    def friction_steps(self) -> list[Step]:
        """Take the friction from ``output``."""
        return self._stages(self.actuator.friction) if self.actuator.friction else []

    def update_states(self) -> None:
        """Let the parts that run their own methods write their next state."""
        for part, member in self.members.items():
            if member.current is not None and not member.fields:
                if isinstance(part, InputProcessorBase):
                    part.update_state(self._received[part], member.current, member.next)
                elif isinstance(part, DriveBase):
                    part.update_state(member.current, member.next)

    def inputs(self, ports: Mapping[str, Port]) -> InputProcessorBase.Inputs:
        """Return the arrays behind a call's ports, as processors and drives take them."""
        fields = {name: ports[name].array for name in ("sim_positions", "sim_velocities")}
        for name, (array, indices) in INPUT_FIELDS.items():
            fields[array], fields[indices] = ports[name].array, self._indices(ports[name])
        return InputProcessorBase.Inputs(**fields)

    def _stages(self, part: Any, laws: Sequence[Law] | None = None) -> list[Step]:
        return [Stage(law, self.members[part]) for law in (part.laws() if laws is None else laws)]

    def _indices(self, port: Port) -> Any:
        return port.index.array if isinstance(port.index, Port) else self._in_order

    def _processor_call(self, part: InputProcessorBase) -> Callable[..., None]:
        def call(ports: Mapping[str, Port], results: Mapping[str, Port], dt: float | None) -> None:
            given = self._received[part] = self.inputs(ports)
            changed = part.process(given, self.members[part].current, dt)
            if changed.vel_indices is not given.vel_indices or changed.velocities.shape != given.velocities.shape:
                raise ValueError(f"{type(part).__name__} must keep vel_indices and the shape of velocities")
            bind_inputs(results, changed)

        return call

    def _call_drive(self, ports: Mapping[str, Port], results: Mapping[str, Port], dt: float | None) -> None:
        drive, given = self.actuator.drive, self.inputs(ports)
        arrays = (given.positions, given.velocities, given.target_pos, given.target_vel, given.feedforward)
        indices = (given.pos_indices, given.vel_indices, given.target_pos_indices, given.target_vel_indices)
        state, forces = self.members[drive].current, results["output"].array
        drive.compute(*arrays, *indices, forces, state, dt, device=forces.device, custom_inputs=self.custom_inputs)

    def _clamp_steps(self, clamp: ClampingBase, extra: tuple[str, ...]) -> list[Step]:
        if is_fused(clamp):
            return self._stages(clamp)

        def call(ports: Mapping[str, Port], results: Mapping[str, Port], dt: float | None) -> None:
            position, velocity, forces = ports["position"], ports["true_velocity"], results["output"].array
            state = (position.array, velocity.array, self._indices(position), self._indices(velocity))
            more = {name: ports[name].array for name in extra}
            clamp.modify_forces(ports["output"].array, forces, *state, device=forces.device, **more)

        return [Call(call, ("output", "position", "true_velocity", *extra), ("output",))]
