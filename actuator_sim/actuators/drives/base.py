"""The base of drives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.implicit.force import bind_columns
from actuator_sim.actuators.input_processors.base import input_ports
from actuator_sim.actuators.part import Part, PartState
from actuator_sim.actuators.tick import checks
from actuator_sim.actuators.tick.routine import Routine
from actuator_sim.codegen.steps import Law, Member, Port, index_port
from actuator_sim.parameters import Parameter


class DriveOutputSpace(str, Enum):
    """What a drive's output is: an effort [N·m or N], or a share of the supply voltage from -1 to 1."""

    EFFORT = "effort"
    DUTY = "duty"


OUTPUT_SPACE = Parameter(
    "Whether the output, and so the gains and the feedforward, is an effort or a motor's duty (-1 to 1).",
    default="effort",
    kind=str,
    choices=("effort", "duty"),
    shared=True,
)


class DriveBase(Part):
    """Computes an actuator's output from its targets and the joint state. Clamps may then bound it.

    Subclasses override `compute` and `resolve_arguments`. `resolve_arguments` checks values; the
    constructor gets arrays and checks only their shapes, which needs no copy from the device.

    For implicit mode, add ``evaluate_force(q, qd, target_q, target_qd, feedforward, params, i)``, a float64
    ``@wp.func``. Then set ``PACKED`` to the names of the parameter arrays, or override `bind_params`. A drive with
    state or custom inputs also needs `prepare_implicit` or `implicit_laws`. A pipeline captures `prepare_implicit`
    only if the class sets ``ignores_dt``, and reads the arrays ``implicit_dt`` and ``implicit_horizon`` instead.
    """

    output_space: DriveOutputSpace = DriveOutputSpace.EFFORT
    custom_inputs: tuple[str, ...] = ()
    """Names of further control arrays that `compute` gets, unchecked, and as ``None`` where absent."""
    needs_custom_inputs: ClassVar[bool] = False
    """Whether it is an error that one is absent. Otherwise a law reads it as zero."""
    evaluate_force: ClassVar[Any] = None
    """The law for the implicit solve, in float64; ``None`` where there is none:
    ``evaluate_force(q, qd, target_q, target_qd, feedforward, params: wp.array2d[float], i: int) -> wp.float64``."""
    PACKED: ClassVar[tuple[str, ...]] = ()
    """The array attributes that `bind_params` makes the columns of the parameter rows, unless it is overridden."""
    parameter_rows: wp.array[wp.float32] | None = None
    implicit_dt: wp.array[wp.float32]
    implicit_horizon: wp.array[wp.float32]
    """During `prepare_implicit`, the step that has passed (perhaps 0) and the one predicted [s], each of shape (N,).
    A drive that reads these in place of its ``dt`` argument can set ``ignores_dt``."""

    _alone_laws: Sequence[Law] = ()

    class State(PartState):
        """Base of a drive's state."""

    def custom_signals(self) -> Mapping[str, str]:
        """Return the name of each custom input, by the argument that laws take it as."""
        return {name: name for name in self.custom_inputs}

    def compute(
        self,
        positions: wp.array[wp.float32],
        velocities: wp.array[wp.float32],
        target_pos: wp.array[wp.float32],
        target_vel: wp.array[wp.float32],
        feedforward: wp.array[wp.float32] | None,
        pos_indices: wp.array[wp.uint32],
        vel_indices: wp.array[wp.uint32],
        target_pos_indices: wp.array[wp.uint32],
        target_vel_indices: wp.array[wp.uint32],
        forces: wp.array[wp.float32],
        state: Any,
        dt: float | None,
        device: Any = None,
        *,
        custom_inputs: dict[str, Any] | None = None,
    ) -> None:
        """Write each slot's output to ``forces``, shape (N,), for a step of ``dt`` [s]."""
        routine, member = self._routine_of(self.laws(), forces, {"output": Port()})
        routine.bind("position", positions, pos_indices)
        routine.bind("velocity", velocities, vel_indices)
        routine.bind("target_position", target_pos, target_pos_indices)
        routine.bind("target_velocity", target_vel, target_vel_indices)
        routine.bind("feedforward", feedforward)
        routine.bind("output", forces)
        self._bind_custom(routine, custom_inputs, vel_indices)
        self._run_alone(routine, member, state, dt, forces.requires_grad)

    def update_state(self, current_state: Any, next_state: Any) -> None:
        """Write ``next_state`` after `compute`."""
        self._commit(next_state)

    def bind_params(self) -> wp.array[wp.float32] | None:
        """Return the parameters as `evaluate_force` reads them, a row a slot, and point the attributes at the columns.

        ``None`` means that the drive has no implicit mode. Each call returns the same array.
        """
        if self.PACKED:
            if self.parameter_rows is None:
                first = getattr(self, self.PACKED[0])
                self.parameter_rows = wp.zeros((len(first), len(self.PACKED)), device=first.device)
            bind_columns(self, self.PACKED, self.parameter_rows)
        return self.parameter_rows

    def implicit_laws(self) -> Sequence[Law]:
        """Return what `prepare_implicit` does as laws, to be fused: they advance the state and write the rows."""
        return ()

    def prepare_implicit(
        self,
        positions: wp.array[wp.float32],
        velocities: wp.array[wp.float32],
        target_pos: wp.array[wp.float32],
        target_vel: wp.array[wp.float32],
        pos_indices: wp.array[wp.uint32],
        vel_indices: wp.array[wp.uint32],
        target_pos_indices: wp.array[wp.uint32],
        target_vel_indices: wp.array[wp.uint32],
        drive_state: Any,
        dt: float,
        inv_mass: wp.array[wp.float32] | None = None,
        device: Any = None,
        *,
        custom_inputs: dict[str, Any] | None = None,
    ) -> None:
        """Refresh the rows of `bind_params` before each implicit solve. A law with fixed parameters needs nothing.

        ``inv_mass`` is each slot's own inverse inertia. `update_state` follows, as it follows `compute`.
        """
        if laws := self.implicit_laws():
            routine, member = self._routine_of(laws, vel_indices, {})
            routine.bind("position", positions, pos_indices)
            routine.bind("velocity", velocities, vel_indices)
            routine.bind("target_position", target_pos, target_pos_indices)
            routine.bind("target_velocity", target_vel, target_vel_indices)
            routine.bind("horizon", dt)
            routine.bind("inverse_mass", inv_mass)
            self._bind_custom(routine, custom_inputs, vel_indices)
            self._run_alone(routine, member, drive_state, dt, False)

    def _bind_custom(self, routine: Routine, custom_inputs: dict[str, Any] | None, vel_indices: Any) -> None:
        for signal, name in self.custom_signals().items():
            array = (custom_inputs or {}).get(name)
            if array is None and self.needs_custom_inputs:
                raise ValueError(f"{type(self).__name__} needs the custom input {name}")
            routine.bind(checks.CUSTOM + signal, array, vel_indices)

    def _routine_of(self, laws: Sequence[Law], slots: Any, results: dict[str, Port]) -> tuple[Routine, Member]:
        """Return the routine that runs these laws by themselves, over as many slots as the array has."""
        if self._alone is None or [law.function for law in laws] != [law.function for law in self._alone_laws]:
            member = Member(self, self.state_fields())
            (stages,) = checks.checked_stages(member, (checks.DRIVE if results else checks.BEFORE_SOLVE, laws))
            sources = {checks.CUSTOM + name: Port(index=index_port(), optional=True) for name in self.custom_signals()}
            sources.update(input_ports(), horizon=Port(uniform=True), inverse_mass=Port(optional=True))
            self._alone = Routine(stages, len(slots), slots.device, sources, results), member
            self._alone_laws = laws
        return self._alone
