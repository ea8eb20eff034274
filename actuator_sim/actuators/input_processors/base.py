"""The base of input processors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import warp as wp

from actuator_sim.actuators.part import Part, PartState
from actuator_sim.actuators.tick import checks
from actuator_sim.actuators.tick.routine import Routine
from actuator_sim.codegen.steps import Member, Port, index_port

INPUT_FIELDS = {
    "position": ("positions", "pos_indices"),
    "velocity": ("velocities", "vel_indices"),
    "target_position": ("target_pos", "target_pos_indices"),
    "target_velocity": ("target_vel", "target_vel_indices"),
    "feedforward": ("feedforward", "target_vel_indices"),
}
"""For each signal, the attributes of `InputProcessorBase.Inputs` that hold its array and its indices."""


def _is_index(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def input_ports() -> dict[str, Port]:
    """Return empty ports for the five drive inputs and the unprocessed state."""
    ports = {name: Port(index=index_port(), optional=name == "feedforward") for name in INPUT_FIELDS}
    ports["feedforward"].index = ports["target_velocity"].index
    return {**ports, "sim_positions": Port(), "sim_velocities": Port()}


class InputProcessorBase(Part):
    """Transforms an actuator's inputs before they reach the drive. Each processor gets the previous one's result.

    Subclasses override `resolve_arguments` and `process`; stateful ones also `is_stateful`, `state`
    and `update_state`. Return integer arguments as ``int`` and real ones as ``float``: a parameter is
    stored as int32 only when all its values are ``int``.
    """

    JOINT_PARAMS: ClassVar[set[str]] = set()
    """Arguments that name a joint by index or label, or ``None`` for the actuated one. The constructor gets
    ``<name>_indices`` into velocity-shaped arrays and ``<name>_pos_indices`` into position-shaped ones."""

    _slot_indices: wp.array[wp.uint32] | None = None

    class State(PartState):
        """Base of a processor's state."""

    @dataclass
    class Inputs:
        """Slot ``i`` reads ``positions[pos_indices[i]]`` and so on; ``feedforward`` uses ``target_vel_indices``.

        A processor that replaces a target array replaces its indices too. It keeps ``vel_indices`` and the shape
        of ``velocities``. ``sim_positions`` and ``sim_velocities`` are the unprocessed arrays, for other joints.
        """

        positions: wp.array[wp.float32]
        velocities: wp.array[wp.float32]
        target_pos: wp.array[wp.float32]
        target_vel: wp.array[wp.float32]
        feedforward: wp.array[wp.float32] | None
        pos_indices: wp.array[wp.uint32]
        vel_indices: wp.array[wp.uint32]
        target_pos_indices: wp.array[wp.uint32]
        target_vel_indices: wp.array[wp.uint32]
        sim_positions: wp.array[wp.float32]
        sim_velocities: wp.array[wp.float32]

    @classmethod
    def resolve_arguments(cls, args: dict[str, Any]) -> dict[str, Any]:
        """Check one slot's arguments and return them with defaults filled in. Raises `ValueError`."""
        # A joint is declared as a label, and may be an index.
        numbers = {name: int(args[name]) for name in cls.JOINT_PARAMS if _is_index(args.get(name))}
        return super().resolve_arguments({**args, **dict.fromkeys(numbers, "")}) | numbers

    @classmethod
    def size_for_rate(cls, rate: float) -> dict[str, Any]:
        """Return constructor arguments that a `Pipeline` adds for ticks at ``rate`` [Hz], such as a ring's size."""
        return {}

    def finalize(self, device: Any, num_actuators: int, requires_grad: bool = False) -> None:
        """Set up what depends on the device. `Actuator` calls it once."""
        self.requires_grad = requires_grad

    def process(self, inputs: Inputs, state: Any, dt: float | None) -> Inputs:
        """Return a copy of ``inputs`` with this processor's changes, for a step of ``dt`` [s]."""
        size, device = len(inputs.vel_indices), inputs.vel_indices.device
        if self._alone is None:
            member = Member(self, self.state_fields())
            (stages,) = checks.checked_stages(member, (checks.PROCESSOR, self.laws()))
            changed = {name for stage in stages for name in stage.writes if name in INPUT_FIELDS}
            if changed & {"target_velocity", "feedforward"}:
                changed |= {"target_velocity", "feedforward"}  # they share their indices
            self._ports = input_ports()
            self._results: Mapping[str, Port] = {
                name: Port(index=self._ports[name].index if name == "velocity" else None) for name in sorted(changed)
            }
            self._alone = Routine(stages, size, device, self._ports, self._results), member
        bind_inputs(self._ports, inputs)
        changes = {}
        for name, port in self._results.items():
            array, indices = INPUT_FIELDS[name]
            length = len(inputs.velocities) if name == "velocity" else size
            if port.array is None or len(port.array) != length or self.requires_grad:
                port.array = wp.zeros(length, device=device, requires_grad=self.requires_grad)
            changes[array] = port.array
            if name != "velocity":
                changes[indices] = self.slot_indices(size, device)
        self._run_alone(*self._alone, state, dt, self.requires_grad)
        return replace(inputs, **changes)

    def slot_indices(self, size: int, device: Any) -> wp.array[wp.uint32]:
        """Return the indices that put slot i on entry i. The first call uploads them, which a capture must not hold."""
        if self._slot_indices is None:
            self._slot_indices = wp.array(np.arange(size), dtype=wp.uint32, device=device)
        return self._slot_indices

    def update_state(self, inputs: Inputs, current_state: Any, next_state: Any) -> None:
        """Write ``next_state`` after the step. ``inputs`` are those that `process` received."""
        self._commit(next_state)

    def _adopt_joint(self, name: str, indices: Any, pos_indices: Any) -> None:
        """Store the index arrays of a joint parameter; those into positions default to those into velocities."""
        pos_indices = indices if pos_indices is None else pos_indices
        self._adopt(**{f"{name}_indices": indices, f"{name}_pos_indices": pos_indices})


def bind_inputs(ports: Mapping[str, Any], inputs: InputProcessorBase.Inputs) -> None:
    """Point indexed ports at the arrays of ``inputs``."""
    for name, port in ports.items():
        if name in INPUT_FIELDS:
            array, indices = INPUT_FIELDS[name]
            port.array, port.index.array = getattr(inputs, array), getattr(inputs, indices)
        else:
            port.array = getattr(inputs, name)
