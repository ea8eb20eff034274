"""One chain of parts over many joints, stepped on any object that carries the Warp arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import warp as wp

from actuator_sim.actuators.clamping.base import ClampingBase
from actuator_sim.actuators.drives.base import DriveBase, DriveOutputSpace
from actuator_sim.actuators.friction.base import FrictionBase
from actuator_sim.actuators.implicit.coupled import CoupledMode
from actuator_sim.actuators.implicit.options import ImplicitOptions as Options
from actuator_sim.actuators.input_processors.base import InputProcessorBase
from actuator_sim.actuators.input_processors.streams import separate_seeds
from actuator_sim.actuators.motors.base import MotorBase
from actuator_sim.actuators.part import Part, assign_state, reset_state
from actuator_sim.actuators.tick.checks import CUSTOM
from actuator_sim.actuators.tick.joint_order import JointOrder
from actuator_sim.actuators.tick.part_steps import PartSteps, is_fused
from actuator_sim.actuators.tick.routine import Routine
from actuator_sim.codegen.steps import Port, Step, index_port


def space_problem(space: DriveOutputSpace | str, clamps: Sequence[Any], has_motor: bool) -> str | None:
    """Return why a drive's output space does not fit these clamps (parts or classes) and motor, or ``None``."""
    if space == DriveOutputSpace.DUTY and not has_motor:
        return "a drive with output_space 'duty' needs a motor"
    for clamp in clamps:
        name = (clamp if isinstance(clamp, type) else type(clamp)).__name__
        if clamp.input_space == DriveOutputSpace.DUTY and not has_motor:
            return f"{name} bounds a duty, so it needs a motor"
        if clamp.input_space == DriveOutputSpace.EFFORT and space == DriveOutputSpace.DUTY:
            return f"{name} bounds an effort, but the drive's output_space is 'duty'; limit the motor's current instead"
    return None


class Actuator:
    """Runs input processors, the drive, effort clamps, duty clamps, the motor and friction, and adds the effort.

    ``indices`` holds each slot's degree of freedom, as uint32. ``pos_indices`` and ``effort_indices`` default to
    it, and ``target_pos_indices`` to ``pos_indices``. ``actuator_indices`` number the slots among all actuators
    of a model, for the supply arrays. The ``*_attr`` arguments name the arrays of the state and the control.
    Parts made of laws run as one kernel.

    A slot is one actuated joint. To build an actuator without `Builder`, give each part arrays with an entry a slot:
    ``Actuator(indices, DrivePD(kp, kd), clamping=[ClampingMaxEffort(limit)])``. Constructors check only shapes.
    A write to a part's array acts on the next step. `step` uses these float32 arrays:

    | Array, by its default name | Indexed by | Access |
    |---|---|---|
    | the state's ``joint_q`` | ``pos_indices`` | read |
    | the state's ``joint_qd`` | ``indices`` | read |
    | ``joint_target_q`` | ``target_pos_indices`` | read |
    | ``joint_target_qd`` | ``indices`` | read |
    | ``joint_act``, the feedforward; 0 if absent | ``indices`` | read |
    | ``joint_f`` | ``effort_indices`` | added to |
    | ``control_computed_output_attr``: the effort before clamps, or the motor's | ``effort_indices`` | added to |
    | ``actuator_supply_voltage`` [V] | ``actuator_indices`` | read by motors, written by batteries |
    | ``actuator_supply_current`` [A] | ``actuator_indices`` | written by motors |
    """

    ImplicitOptions = Options

    @dataclass
    class State:
        """What the parts keep between steps; ``None`` for a part that keeps nothing."""

        input_processor_states: list[Any] = field(default_factory=list)
        drive_state: Any = None
        motor_state: Any = None
        friction_state: Any = None
        other_states: list[Any] = field(default_factory=list)
        """The clamps', and the last tick's values that laws ask for."""
        _new: Callable[[int], Any] | None = field(default=None, repr=False, compare=False)

        def reset(self, mask: wp.array[wp.bool] | None = None) -> None:
            """Reset the slots selected by ``mask``, one bool a slot, or all."""
            for place, state in enumerate(self._all()):
                if state is not None and self._new is None:
                    state.reset(mask)
                elif state is not None and self._new is not None:
                    reset_state(state, mask, partial(self._new, place))

        def assign(self, other: Actuator.State) -> None:
            """Copy ``other`` in place, as a captured graph with an odd number of steps needs.

            Use it to save a state too, because consecutive states share their delay rings.
            """
            for mine, theirs in zip(self._all(), other._all(), strict=True):
                if mine is not None:
                    assign_state(mine, theirs)

        def _all(self) -> list[Any]:
            own = self.drive_state, self.motor_state, self.friction_state
            return [*self.input_processor_states, *own, *self.other_states]

    def __init__(
        self,
        indices: wp.array[wp.uint32],
        drive: DriveBase,
        input_processors: Sequence[InputProcessorBase] | None = None,
        clamping: Sequence[ClampingBase] | None = None,
        motor: MotorBase | None = None,
        pos_indices: wp.array[wp.uint32] | None = None,
        target_pos_indices: wp.array[wp.uint32] | None = None,
        effort_indices: wp.array[wp.uint32] | None = None,
        actuator_indices: wp.array[wp.uint32] | None = None,
        requires_grad: bool = False,
        *,
        friction: FrictionBase | None = None,
        state_pos_attr: str = "joint_q",
        state_vel_attr: str = "joint_qd",
        control_target_pos_attr: str = "joint_target_q",
        control_target_vel_attr: str = "joint_target_qd",
        control_feedforward_attr: str | None = "joint_act",
        control_output_attr: str = "joint_f",
        control_computed_output_attr: str | None = None,
    ) -> None:
        self.indices, self.device, self.num_actuators = indices, indices.device, len(indices)
        self.pos_indices = indices if pos_indices is None else pos_indices
        self.target_pos_indices = self.pos_indices if target_pos_indices is None else target_pos_indices
        self.effort_indices = indices if effort_indices is None else effort_indices
        self.actuator_indices = actuator_indices
        self.input_processors, self.clamping = list(input_processors or ()), list(clamping or ())
        self.drive, self.motor, self.friction, self.requires_grad = drive, motor, friction, requires_grad
        self.state_pos_attr, self.state_vel_attr = state_pos_attr, state_vel_attr
        self.control_target_pos_attr, self.control_target_vel_attr = control_target_pos_attr, control_target_vel_attr
        self.control_feedforward_attr, self.control_output_attr = control_feedforward_attr, control_output_attr
        self.control_computed_output_attr = control_computed_output_attr
        self._stateful: list[Any] = [*self.input_processors, drive, motor, friction]
        self.parts: list[Part] = [part for part in (*self._stateful, *self.clamping) if part is not None]
        self._check()
        separate_seeds(self.input_processors)
        for part in self.parts:
            part.requires_grad = requires_grad
            more = (requires_grad,) if isinstance(part, InputProcessorBase) else ()
            part.finalize(self.device, self.num_actuators, *more)
        for clamp in self.clamping:
            clamp.attach_motor(motor)
        self.battery_fed = motor is not None and bool(motor.supply_from_battery.numpy().any())
        if self.battery_fed and actuator_indices is None:
            raise ValueError("a motor with supply_from_battery needs actuator_indices")
        self.part_steps = PartSteps(self, {})
        self._stateful += [*self.clamping, *self.part_steps.last_values.values()]
        self.implicit: CoupledMode | None = None
        self._law_inputs = {CUSTOM + key: name for key, name in drive.custom_signals().items() if is_fused(drive)}
        self.sources, self.results = self._ports()
        self._lengths = self._least_lengths()
        self._routine: Routine | None = None

    def is_stateful(self) -> bool:
        """Return whether `step` needs two state objects."""
        return any(part.is_stateful() for part in self.part_steps.members)

    def is_graphable(self) -> bool:
        """Return whether `step` can be captured in a graph."""
        return all(part.is_graphable() for part in self.parts)

    def state(self) -> Actuator.State | None:
        """Return a new state, or ``None`` if no part keeps any. Make two, and swap them after each step."""
        if not self.is_stateful():
            return None
        states, count = list(map(self._part_state, range(len(self._stateful)))), len(self.input_processors)
        drive, motor, friction, *others = states[count:]
        return Actuator.State(states[:count], drive, motor, friction, others, self._part_state)

    def set_effort_mode_implicit(self, response: Any, options: Options | None = None) -> None:
        """Solve the drive and its clamps at the state that each step will end in, which keeps stiff gains stable.

        ``response`` is a `JointSpaceResponse`, or Newton's; refresh it before each step. The parts' parameter
        arrays become views of one table, so take references to them afterwards. Raises `NotImplementedError`
        with ``requires_grad``, ``effort_indices`` unlike ``indices``, or a part that has no implicit law.
        """
        self.implicit, self._routine = CoupledMode(self.part_steps, response, options), None

    def set_effort_mode_explicit(self) -> None:
        """Go back to evaluating the drive at the state that each step starts in."""
        self.implicit = self._routine = None

    def steps(self, same_tick: bool = False) -> list[Step]:
        """Return one tick as chain steps from `sources` to `results`."""
        return JointOrder(self.part_steps, same_tick, self.implicit).steps

    def bind(self, sim_state: Any, sim_control: Any, current: State | None, following: State | None) -> None:
        """Point the ports and members at the arrays of one step."""
        sources, results = self.sources, self.results
        attach = self._attach
        sources["sim_positions"].array = attach(sources["position"], sim_state, self.state_pos_attr)
        sources["sim_velocities"].array = attach(sources["velocity"], sim_state, self.state_vel_attr)
        attach(sources["target_position"], sim_control, self.control_target_pos_attr)
        attach(sources["target_velocity"], sim_control, self.control_target_vel_attr)
        attach(sources["feedforward"], sim_control, self.control_feedforward_attr or "")
        attach(results["output"], sim_control, self.control_output_attr)
        if "computed_output" in results:
            attach(results["computed_output"], sim_control, self.control_computed_output_attr or "")
        if "supply_current" in results:
            attach(sources["bus_voltage"], sim_control, "actuator_supply_voltage")
            attach(results["supply_current"], sim_control, "actuator_supply_current")
        for signal, name in self._law_inputs.items():
            attach(sources[signal], sim_control, name)
        for name in self.drive.custom_inputs:
            self.part_steps.custom_inputs[name] = getattr(sim_control, name, None)
        if current is None or following is None:
            if self.is_stateful():
                raise ValueError("this actuator is stateful: pass two objects from state(), and swap them each step")
            return
        for part, before, after in zip(self._stateful, current._all(), following._all(), strict=True):
            if before is not None:
                member = self.part_steps.members[part]
                member.current, member.next = before, after
                if member.fields:
                    after.follow(before, self.requires_grad)

    def step(
        self,
        sim_state: Any,
        sim_control: Any,
        current_act_state: State | None = None,
        next_act_state: State | None = None,
        dt: float | None = None,
        *,
        bias_force: wp.array[wp.float32] | None = None,
    ) -> None:
        """Add this step's effort to the control's output array, which the caller has zeroed. ``dt`` is in s.

        Only the implicit mode reads ``bias_force``: the effort that gravity and Coriolis terms take from each joint.
        """
        if self.implicit is not None:
            self.implicit.begin(sim_state, dt, bias_force)
        if self._routine is None:
            self._routine = Routine(self.steps(), self.num_actuators, self.device, self.sources, self.results)
        self.bind(sim_state, sim_control, current_act_state, next_act_state)
        self._routine.run(dt, self.requires_grad)
        self.part_steps.update_states()

    def _part_state(self, place: int) -> Any:
        part = self._stateful[place]
        return part.state(self.num_actuators, self.device) if part is not None and part.is_stateful() else None

    def _attach(self, port: Port, owner: Any, name: str) -> Any:
        """Point a port at one of the caller's arrays. Kernels check no bounds, so a new array is checked here."""
        array = getattr(owner, name, None) if port.optional else getattr(owner, name)
        if array is None:
            if not port.optional:
                raise ValueError(f"{name} is None, but this actuator needs that array")
        elif array is not port.array and len(array) < self._lengths[port]:
            raise ValueError(f"{name} has {len(array)} entries, but this actuator needs {self._lengths[port]}")
        port.array = array
        return array

    def _least_lengths(self) -> dict[Port, int]:
        ports = (*self.sources.values(), *self.results.values())
        indices = {port: [port.index.array] for port in ports if isinstance(port.index, Port)}
        for part in self.input_processors:
            for name in part.JOINT_PARAMS:
                indices[self.sources["position"]].append(getattr(part, f"{name}_pos_indices", None))
                indices[self.sources["velocity"]].append(getattr(part, f"{name}_indices", None))
        return {
            port: max((int(array.numpy().max()) + 1 for array in arrays if array), default=0)
            for port, arrays in indices.items()
        }

    def _check(self) -> None:
        for name in ("pos_indices", "target_pos_indices", "effort_indices", "actuator_indices"):
            indices = getattr(self, name)
            if indices is not None and indices.shape != self.indices.shape:
                raise ValueError(f"{name} has shape {indices.shape}, but indices has {self.indices.shape}")
        for part in self.parts:
            slots = getattr(part, "_slots", self.num_actuators)
            if slots != self.num_actuators:
                raise ValueError(f"{type(part).__name__} has {slots} slots, but indices has {self.num_actuators}")
        if self.motor is not None and type(self.motor).compute is not MotorBase.compute:
            raise ValueError(
                f"{type(self.motor).__name__} must declare laws: an Actuator never calls a motor's compute"
            )
        if problem := space_problem(self.drive.output_space, self.clamping, self.motor is not None):
            raise ValueError(problem)

    def _ports(self) -> tuple[dict[str, Port], dict[str, Port]]:
        ports: dict[int, Port] = {}

        def index(indices: Any) -> Port:
            """One array has one port, so that a kernel loads it once."""
            return ports.setdefault(id(indices), index_port(indices))

        dofs, efforts = index(self.indices), index(self.effort_indices)
        velocity = Port(index=dofs)
        sources = {
            "position": Port(index=index(self.pos_indices)),
            "velocity": velocity,
            "true_velocity": velocity,
            "target_position": Port(index=index(self.target_pos_indices)),
            "target_velocity": Port(index=dofs),
            "feedforward": Port(index=dofs, optional=True),
            "sim_positions": Port(),
            "sim_velocities": Port(),
            "bus_voltage": Port(optional=not self.battery_fed),
            **{key: Port(index=dofs, optional=not self.drive.needs_custom_inputs) for key in self._law_inputs},
        }
        results = {"output": Port(index=efforts, accumulate=True)}
        if self.control_computed_output_attr not in (None, self.control_output_attr):
            results["computed_output"] = Port(index=efforts, accumulate=True)
        if self.motor is not None and self.actuator_indices is not None:
            sources["bus_voltage"].index = index(self.actuator_indices)
            results["supply_current"] = Port(index=sources["bus_voltage"].index, optional=not self.battery_fed)
        return sources, results
