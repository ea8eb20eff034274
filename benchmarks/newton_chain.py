"""The benchmarks' chain, built from newton 1.9's actuators and captured as graphs."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import warp as wp
import workload
from newton import actuators

SUPPLY_ARRAYS = tuple(f"actuator_supply_{name}" for name in ("voltage", "current", "conductance"))


def parts(
    joints: int, worlds: int, device: Any, dt: float, requires_grad: bool = False
) -> tuple[actuators.Actuator, actuators.PowerSupplyBattery]:
    """Return the actuator of all joints, and a battery for each world."""
    slots, delay = joints * worlds, round(workload.DELAY / dt)
    filled = partial(wp.full, slots, dtype=float, device=device, requires_grad=requires_grad)
    whole = partial(wp.array, dtype=wp.int32, device=device)
    indices = wp.array(np.arange(slots), dtype=wp.uint32, device=device)
    actuator = actuators.Actuator(
        indices,
        actuators.ActuatorControlPD(filled(workload.KP), filled(workload.KD), output_space=actuators.OutputSpace.DUTY),
        command_interface=actuators.CommandInterfaceDelay(whole(np.full(slots, delay)), max_delay=max(delay, 1)),
        clamping=[actuators.ClampingCurrentDuty(filled(workload.MAX_CURRENT))],
        motor=actuators.MotorDC(
            filled(workload.KT), filled(workload.RESISTANCE), filled(0.0), use_power_supply=filled(1.0)
        ),
        actuator_indices=indices,
        requires_grad=requires_grad,
    )
    pack = actuators.PowerSupplyBattery
    packs = [pack.resolve_arguments(workload.battery(joints))] * worlds
    return actuator, pack(
        **pack.stack(packs, device=device, requires_grad=requires_grad),
        load_start=whole(np.arange(worlds + 1) * joints),
        loads=whole(np.arange(slots)),
    )


class NewtonChain:
    """``worlds`` robots, each with a battery of its own.

    ``state`` and ``control`` carry flat Warp arrays of ``worlds * joints`` values under Newton's names: write
    ``joint_q``, ``joint_qd``, ``joint_target_q``, ``joint_target_qd`` and ``joint_act``, step, and read ``joint_f``.
    """

    def __init__(self, joints: int, worlds: int = 1, device: str = "cpu", dt: float = 0.001) -> None:
        self._actuator, self._battery = parts(joints, worlds, device, dt)
        zeros = partial(wp.zeros, joints * worlds, device=device)
        controls = ("joint_target_q", "joint_target_qd", "joint_act", "joint_f", *SUPPLY_ARRAYS)
        self.state = SimpleNamespace(joint_q=zeros(), joint_qd=zeros())
        self.control = SimpleNamespace(**{name: zeros() for name in controls})
        self._actuator_states = [self._actuator.state(), self._actuator.state()]
        self.battery_states = [self._battery.state(), self._battery.state()]
        self._battery.reset(self.control, self.battery_states[0])

        # Newton's states are double-buffered. A graph for each direction spares it a copy a step.
        self._graphs = []
        for current in (0, 1):
            with wp.ScopedCapture(device) as capture:
                self.control.joint_f.zero_()
                self._actuator.step(
                    self.state, self.control, self._actuator_states[current], self._actuator_states[1 - current], dt
                )
                self._battery.step(self.control, self.battery_states[current], self.battery_states[1 - current], dt)
            self._graphs.append(capture.graph)
        self.latest = 0
        """Which of ``battery_states`` the last step wrote."""

    def step(self) -> None:
        """Advance by ``dt``. On CUDA this returns before the step has finished."""
        wp.capture_launch(self._graphs[self.latest])
        self.latest = 1 - self.latest
