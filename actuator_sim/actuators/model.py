"""What `Builder.finalize` returns: the actuators and batteries of a system, and one step of them all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp

from actuator_sim.actuators.actuator import Actuator
from actuator_sim.actuators.batteries.base import BatteryBase
from actuator_sim.actuators.bus.parts import BusMembers
from actuator_sim.actuators.tick.same_tick import SameTick
from actuator_sim.actuators.worlds import select_worlds
from actuator_sim.errors import suggest

States = Sequence[Actuator.State | None]


class Model:
    """Batched ``actuators`` and ``batteries``, and the supply arrays that join them.

    ``actuator_world`` holds the world of each actuator by its number, or -1. ``buses`` has an entry for each of
    ``batteries``: the parts of its bus, or ``None`` for a plain one.
    """

    def __init__(
        self,
        actuators: Sequence[Actuator],
        batteries: Sequence[BatteryBase],
        actuator_world: Sequence[int],
        world_count: int,
        device: Any,
        requires_grad: bool,
        buses: Sequence[BusMembers | None] = (),
    ) -> None:
        self.actuators, self.batteries = list(actuators), list(batteries)
        self.buses = list(buses) or [None] * len(batteries)
        self.world_count, self.device, self.requires_grad = world_count, device, requires_grad
        self.actuator_count = sum(actuator.num_actuators for actuator in actuators)
        self.actuator_supply_voltage = self._zeros(self.actuator_count)
        """Each actuator's supply voltage [V] before the first step."""
        for battery in batteries:
            battery.reset(self)
        worlds = np.asarray(actuator_world, dtype=np.int32)
        numbers: list[Any] = [actuator.actuator_indices for actuator in actuators]
        self._worlds = [wp.array(worlds[some.numpy()], device=device) for some in numbers]
        self._selected = [wp.zeros(len(world), dtype=wp.bool, device=device) for world in self._worlds]
        self._selected_buses = [wp.zeros(one.num_batteries, dtype=wp.bool, device=device) for one in batteries]
        self._lengths = self._extent("indices"), self._extent("target_pos_indices")
        self._same_tick: SameTick | None = None
        self._modes: list[Any] = []

    def state(self) -> list[Actuator.State | None]:
        """Return a new state for each of ``actuators``. Make two such lists, and swap them after each step."""
        return [actuator.state() for actuator in self.actuators]

    def control(self, sim_control: Any = None) -> Any:
        """Give ``sim_control`` new supply arrays, at the initial voltage, and return it.

        Without one, return a new object that also has zeroed targets, feedforward and output.
        """
        if sim_control is None:
            dofs, coordinates = self._lengths
            arrays = {name: self._zeros(dofs) for name in ("joint_target_qd", "joint_act", "joint_f")}
            sim_control = SimpleNamespace(joint_target_q=self._zeros(coordinates), **arrays)
        sim_control.actuator_supply_current = self._zeros(self.actuator_count)
        sim_control.actuator_supply_voltage = wp.clone(self.actuator_supply_voltage)
        return sim_control

    def step(
        self,
        sim_state: Any,
        sim_control: Any,
        current_states: States | None = None,
        next_states: States | None = None,
        dt: float | None = None,
        *,
        coupling: str = "same_tick",
        next_control: Any = None,
        bias_force: wp.array[wp.float32] | None = None,
    ) -> None:
        """Step all actuators and batteries by ``dt`` [s], adding the efforts to the control's zeroed output.

        With ``coupling="same_tick"`` the control gets the voltages at which this tick's motors ran. With ``"lagged"``
        the motors run on the voltages that it holds, and the next ones go to ``next_control`` if that is given.
        A lagged loop can oscillate. ``bias_force`` is for actuators in implicit mode.
        """
        current, following = (states or [None] * len(self.actuators) for states in (current_states, next_states))
        if dt is None or not 0 <= dt < math.inf:
            raise ValueError(f"dt must be a finite number of seconds, 0 or more, not {dt!r}")
        if coupling not in ("same_tick", "lagged"):
            raise ValueError(f"coupling: {coupling!r} is unknown. {suggest(coupling, ('same_tick', 'lagged'))}")
        if coupling == "same_tick" and self.batteries:
            modes = [actuator.implicit for actuator in self.actuators]
            if self._same_tick is None or modes != self._modes:
                self._modes = modes
                self._same_tick = SameTick(self.actuators, self.batteries, self.buses, self.device, self.requires_grad)
            self._same_tick.run(sim_state, sim_control, current, following, dt, bias_force)
            return
        if any(self.buses):
            raise ValueError("a capacitor, a brake or a limit on a battery's current needs coupling='same_tick'")
        for actuator, before, after in zip(self.actuators, current, following, strict=True):
            actuator.step(sim_state, sim_control, before, after, dt, bias_force=bias_force)
        for battery in self.batteries:
            battery.step_by(dt, sim_control, next_control)

    def reset(
        self, sim_control: Any, states: States | None = None, *, world_mask: wp.array[wp.bool] | None = None
    ) -> None:
        """Reset the batteries, the control's voltages and the current ``states``, in the selected worlds or all.

        ``world_mask`` has shape (world_count + 1,); its last entry selects what is outside any world.
        """
        for state, world, selected in zip(states, self._worlds, self._selected, strict=True) if states else ():
            if state is not None:
                select_worlds(world, self.world_count, world_mask, selected)
                state.reset(selected)
        for battery, bus, selected in zip(self.batteries, self.buses, self._selected_buses, strict=True):
            battery.reset(sim_control, world_mask=world_mask)
            if bus:
                select_worlds(battery.world, self.world_count, world_mask, selected)
                bus.bus.current.reset(selected)

    def _extent(self, name: str) -> int:
        return 1 + max((int(getattr(actuator, name).numpy().max()) for actuator in self.actuators), default=-1)

    def _zeros(self, size: int) -> Any:
        return wp.zeros(size, dtype=wp.float32, device=self.device, requires_grad=self.requires_grad)
