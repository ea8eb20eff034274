"""The base of clamps."""

from __future__ import annotations

from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.drives.base import DriveOutputSpace
from actuator_sim.actuators.implicit.force import bind_columns
from actuator_sim.actuators.part import Part
from actuator_sim.actuators.tick import checks
from actuator_sim.actuators.tick.routine import Routine
from actuator_sim.codegen.steps import Law, Member, Port, Stage, index_port


class ClampingBase(Part):
    """Bounds a drive's output. Clamps run in list order, effort clamps before duty clamps.

    Subclasses override `resolve_arguments` and `modify_forces`.

    For implicit mode, an effort clamp adds ``evaluate_clamp(value, q, qd, params, i, base)``. Then set ``PACKED`` to
    the names of the parameter arrays, or override `param_width` and `bind_params`.
    """

    input_space: DriveOutputSpace = DriveOutputSpace.EFFORT
    """What the clamp bounds. A duty clamp needs a motor."""
    uses_supply_voltage: ClassVar[bool] = True
    """Set it false in a duty clamp that ignores the supply voltage, so that it can run before the bus is solved."""
    WINDOW: ClassVar[Law | None] = None
    """A duty clamp's bounds as a current window and a duty range, with which it joins the bus solve."""
    evaluate_clamp: ClassVar[Any] = None
    """The law for the implicit solve, in float64; ``None`` where there is none:
    ``evaluate_clamp(value, q, qd, params: wp.array2d[float], i: int, base: int) -> wp.float64``."""
    PACKED: ClassVar[tuple[str, ...]] = ()
    """The array attributes that it reads from ``params[i, base:]``, unless `bind_params` is overridden."""
    bound_to: Any = None
    """The actuator whose parameter rows hold them."""
    _alone_slots = 0

    def attach_motor(self, motor: Any) -> None:
        """Learn which motor a duty clamp feeds. `Actuator` calls it once."""

    def param_width(self) -> int:
        """Return how many columns `evaluate_clamp` needs in a parameter row."""
        return len(self.PACKED)

    def bind_params(self, block: wp.array[wp.float32]) -> None:
        """Fill this clamp's (N, `param_width`) part of the parameter rows, and point the attributes at its columns."""
        if self.param_width() > len(self.PACKED):
            raise NotImplementedError(f"{type(self).__name__} must implement bind_params for the implicit mode")
        bind_columns(self, self.PACKED, block)

    def modify_forces(
        self,
        src_forces: wp.array[wp.float32],
        dst_forces: wp.array[wp.float32],
        positions: wp.array[wp.float32],
        velocities: wp.array[wp.float32],
        pos_indices: wp.array[wp.uint32],
        vel_indices: wp.array[wp.uint32],
        device: Any = None,
        *,
        supply_voltage: wp.array[wp.float32] | None = None,
    ) -> None:
        """Write the bounded ``src_forces`` to ``dst_forces``, both (N,). Duty clamps get each slot's supply [V]."""
        if self._alone is None or len(dst_forces) != self._alone_slots:  # a table serves any number of slots
            self._input, self._alone_slots = Port(), len(dst_forces)
            if any(isinstance(one, wp.array) and one.device != dst_forces.device for one in vars(self).values()):
                self.finalize(dst_forces.device, len(dst_forces))  # a table starts on Warp's default device
            sources = {
                "output": self._input,
                "position": Port(index=index_port()),
                "true_velocity": Port(index=index_port()),
                "supply_voltage": Port(optional=True),
            }
            routine = Routine(self.stages_alone(), len(dst_forces), dst_forces.device, sources, {"output": Port()})
            self._alone = routine, Member()
        routine = self._alone[0]
        self._input.array = src_forces
        routine.bind("position", positions, pos_indices)
        routine.bind("true_velocity", velocities, vel_indices)
        routine.bind("supply_voltage", supply_voltage)
        routine.bind("output", dst_forces)
        routine.run(None, dst_forces.requires_grad)

    def stages_alone(self) -> list[Stage]:
        """Return the stages that `modify_forces` runs, outside any tick."""
        place = checks.DUTY_CLAMP if self.input_space == DriveOutputSpace.DUTY else checks.EFFORT_CLAMP
        return checks.checked_stages(Member(self), (place, self.laws()))[0]
