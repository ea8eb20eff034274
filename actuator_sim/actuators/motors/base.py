"""The base of motors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import warp as wp

from actuator_sim.actuators.motors import driver
from actuator_sim.actuators.part import Part
from actuator_sim.actuators.tick import checks
from actuator_sim.actuators.tick.routine import Routine
from actuator_sim.codegen.steps import Copy, Law, Member, Port, Stage, index_port
from actuator_sim.errors import ConfigError
from actuator_sim.parameters import Parameter

SUPPLY_PARAMETERS: Mapping[str, Parameter] = {
    "vin": Parameter("Voltage of the motor's own ideal supply, in place of a battery.", "V", None, positive=True),
    "supply_from_battery": Parameter(
        "Whether a battery feeds the motor. In YAML it follows from `vin`.", default=False, kind=bool, fixed=True
    ),
}


@wp.func
def _choose_supply(bus_voltage: float, vin: float, supply_from_battery: float) -> float:
    return wp.where(supply_from_battery != 0.0, bus_voltage, vin)


class MotorBase(Part):
    """A motor takes part in a tick twice, on either side of the bus solve.

    `circuit_laws` write ``torque_constant``, ``back_emf`` and ``circuit_resistance``, and may write
    ``current_limit``. `laws` then turn ``motor_current`` into the effort ``output``, and advance any state.
    """

    CIRCUIT: ClassVar[Law]
    vin: wp.array[wp.float32]
    supply_from_battery: wp.array[wp.float32]

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values["vin"] is None and not values["supply_from_battery"]:
            raise ConfigError("vin: is required unless a battery supplies the motor (supply_from_battery)")
        return {**values, "vin": values["vin"] or 0.0}

    def supply_stage(self) -> Stage:
        """Return the stage of ``supply_voltage``. It reads only the supply that the slots have, unless they differ."""
        fed = self.supply_from_battery.numpy()
        alike = Copy("supply_voltage", "bus_voltage" if fed.all() else "vin")
        return Stage(Law(_choose_supply, "supply_voltage") if fed.any() and not fed.all() else alike, Member(self))

    def circuit_laws(self) -> Sequence[Law]:
        """Return the laws that describe the motor to its driver."""
        return (self.CIRCUIT,)

    def compute(
        self,
        duty: wp.array[wp.float32],
        forces: wp.array[wp.float32],
        velocities: wp.array[wp.float32],
        vel_indices: wp.array[wp.uint32],
        supply_voltage: wp.array[wp.float32],
        actuator_indices: wp.array[wp.uint32] | None = None,
        supply_current: wp.array[wp.float32] | None = None,
        device: Any = None,
        *,
        state: Any = None,
        dt: float | None = None,
    ) -> None:
        """Write to ``forces`` the effort at each slot's ``duty`` and ``supply_voltage`` [V], all of shape (N,).

        With ``actuator_indices``, those entries of ``supply_current`` get the current drawn [A].
        """
        if self._alone is None:
            member, self._duty = Member(self, self.state_fields()), Port()
            circuit, effort = self.checked_stages(member)
            stages = [*circuit, *map(Stage, (driver.REQUEST_DUTY, driver.MAKE_LOAD, driver.DRAW_CURRENT)), *effort]
            sources = {"output": self._duty, "true_velocity": Port(index=index_port()), "supply_voltage": Port()}
            results = {"output": Port(), "supply_current": Port(index=index_port(), optional=True)}
            self._alone = Routine(stages, len(forces), forces.device, sources, results), member
        routine = self._alone[0]
        self._duty.array = duty
        routine.bind("true_velocity", velocities, vel_indices)
        routine.bind("supply_voltage", supply_voltage)
        routine.bind("output", forces)
        if actuator_indices is None:
            routine.bind("supply_current", None, vel_indices)  # the indices are loaded, though nothing is written
        else:
            routine.bind("supply_current", supply_current, actuator_indices)
        self._run_alone(*self._alone, state, dt, forces.requires_grad)

    def update_state(self, current_state: Any, next_state: Any) -> None:
        """Write ``next_state`` after `compute`."""
        self._commit(next_state)

    def resting_circuit(self) -> list[Stage]:
        """Return the circuit's stages in the initial state, for a clamp that runs outside a chain."""
        state = self.state(self._slots, self.vin.device)
        return self.checked_stages(state.member() if state else Member(self))[0]

    def checked_stages(self, member: Member) -> list[list[Stage]]:
        """Return the stages of `circuit_laws`, and those of `laws`."""
        return checks.checked_stages(member, (checks.CIRCUIT, self.circuit_laws()), (checks.MOTOR, self.laws()))
