"""Time a taped rollout and its backward pass, beside newton 1.9's on the same load.

    python benchmarks/gradients.py [--joints 12] [--worlds 1 1024] [--steps 16] [--device cpu]

The loss is the sum of all efforts, and its gradient is taken by every parameter and by each step's state and targets.
A figure is the time of a whole rollout, with the backward pass and `Tape.zero`, over its number of steps. Both
libraries make each step's control and state beforehand, and are captured from the first step to the last gradient.

``PD`` has a torque-speed envelope, and ``PID`` a delay and an effort limit. Both go through `Actuator.step`. Neither
has two clamps: newton runs the second in place, and then passes a gradient through an effort that it has limited.
``battery`` is the chain of workload.py through `Model.step`. Newton has only the lagged coupling, so beside our
same-tick solve it does less work, and the gradients are not compared. It is also spared the battery's reset.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import newton_chain
import numpy as np
import timing
import warp as wp
import workload
from newton import actuators as theirs

from actuator_sim import actuators as ours

DT = 0.001
DELAY_STEPS = round(workload.DELAY / DT)
CHAINS = ("PD", "PID", "battery, lagged", "battery, same tick")
TOLERANCE = 1e-3
"""Of a gradient's largest entry; float32 rounding gives far less."""
_STRIDE = 20  # samples of the motion between steps, so that a short rollout moves in and out of its limits


@dataclass
class Contender:
    """``forward`` takes every step, and writes the efforts of ``controls``."""

    forward: Callable[[], None]
    controls: list[Any]
    gains: wp.array

    def __post_init__(self) -> None:
        self._seeds = {control.joint_f: wp.ones(len(control.joint_f)) for control in self.controls}

    def backward(self) -> wp.Tape:
        for effort in self._seeds:
            effort.zero_()
        with wp.Tape() as tape:
            self.forward()
        tape.backward(grads=self._seeds)
        return tape

    def run(self) -> None:
        self.backward().zero()

    def gradients(self) -> list[np.ndarray]:
        """Return the gradients by kp and by each step's position, velocity and position target."""
        tape = self.backward()
        names = ("joint_q", "joint_qd", "joint_target_q")
        found = [np.array([getattr(control, name).grad.numpy() for control in self.controls]) for name in names]
        found.append(self.gains.grad.numpy().copy())
        tape.zero()
        return found


def step_arrays(slots: int, steps: int) -> list[SimpleNamespace]:
    """Return a state and control in one for each step."""
    motion, taped = (
        workload.motion(slots, max(1000 // _STRIDE, steps)),
        partial(wp.array, dtype=float, requires_grad=True),
    )
    names, zeros = ("joint_q", "joint_qd", "joint_target_q", "joint_target_qd"), np.zeros(slots)
    return [
        SimpleNamespace(
            **{name: taped(samples[step]) for name, samples in zip(names, motion, strict=True)},
            **{name: taped(zeros) for name in ("joint_act", "joint_f")},
        )
        for step in range(steps)
    ]


def effort_chain(integral: bool, slots: int, steps: int, peer: bool) -> Contender:
    """Return a rollout of `Actuator.step` with an effort drive."""
    full, library = partial(wp.full, slots, requires_grad=True), theirs if peer else ours
    more = {}
    if integral:
        drive = (theirs.ActuatorControlPID if peer else ours.DrivePID)(*map(full, (60.0, 100.0, 1.0, 0.5)))
        lengths = wp.full(slots, DELAY_STEPS, dtype=wp.int32)
        delay = (theirs.CommandInterfaceDelay if peer else ours.InputProcessorDelay)(lengths, DELAY_STEPS)
        more = {"command_interface": delay} if peer else {"input_processors": [delay]}
        clamp = library.ClampingMaxEffort(full(8.0))
    else:
        drive = (theirs.ActuatorControlPD if peer else ours.DrivePD)(full(60.0), full(1.0))
        clamp = (theirs.ClampingEffortSpeed if peer else ours.ClampingDCMotor)(full(12.0), full(20.0), full(9.0))
    indices = wp.array(np.arange(slots), dtype=wp.uint32)
    actuator = library.Actuator(indices, drive, clamping=[clamp], requires_grad=True, **more)
    controls, states = step_arrays(slots, steps), [actuator.state() for _ in range(steps + 1)]

    def forward() -> None:
        for step, control in enumerate(controls):
            actuator.step(control, control, states[step], states[step + 1], DT)

    return Contender(forward, controls, drive.kp)


def our_battery_chain(coupling: str, joints: int, worlds: int, steps: int) -> Contender:
    """Return a rollout of `Model.step`, as docs/how-to/library.md shows it."""
    builder = ours.Builder()
    chain = {
        "input_processors": [(ours.InputProcessorDelay, {"delay_steps": DELAY_STEPS})],
        "clamping": [(ours.ClampingCurrentDuty, {"max_current": workload.MAX_CURRENT})],
        "motor": (ours.MotorDC, {"kt": workload.KT, "resistance": workload.RESISTANCE, "supply_from_battery": True}),
        "kp": workload.KP,
        "kd": workload.KD,
        "output_space": "duty",
    }
    for world in range(worlds):
        builder.begin_world()
        motors = [builder.add_actuator(ours.DrivePD, world * joints + joint, **chain) for joint in range(joints)]
        builder.add_battery(ours.BatteryEquivalentCircuit, motors, **workload.battery(joints))
        builder.end_world()
    model = builder.finalize(requires_grad=True)
    controls = [model.control(arrays) for arrays in step_arrays(joints * worlds, steps + 1)]
    states = [model.state() for _ in controls]

    def forward() -> None:
        model.reset(controls[0])
        for step, control in enumerate(controls[:-1]):
            model.step(
                control, control, *states[step : step + 2], DT, coupling=coupling, next_control=controls[step + 1]
            )

    return Contender(forward, controls[:-1], model.actuators[0].drive.kp)


def newton_battery_chain(joints: int, worlds: int, steps: int) -> Contender:
    """Return the same of newton's. Its battery is not shown the motors' conductance: that is quicker, and our law."""
    actuator, battery = newton_chain.parts(joints, worlds, wp.get_device(), DT, requires_grad=True)
    controls = step_arrays(joints * worlds, steps + 1)
    for control in controls:
        vars(control).update({name: wp.zeros_like(control.joint_f) for name in newton_chain.SUPPLY_ARRAYS})
    currents = [SimpleNamespace(actuator_supply_current=control.actuator_supply_current) for control in controls]
    states, charges = ([part.state() for _ in controls] for part in (actuator, battery))
    battery.reset(controls[0], charges[0])

    def forward() -> None:
        for step, control in enumerate(controls[:-1]):
            actuator.step(control, control, states[step], states[step + 1], DT)
            battery.step(currents[step], charges[step], charges[step + 1], DT, next_control=controls[step + 1])

    return Contender(forward, controls[:-1], actuator.control.kp)


def contenders(chain: str, joints: int, worlds: int, steps: int) -> list[Contender]:
    """Return ours, then newton's."""
    if chain in ("PD", "PID"):
        return [effort_chain(chain == "PID", joints * worlds, steps, peer) for peer in (False, True)]
    coupling = "lagged" if chain.endswith("lagged") else "same_tick"
    return [our_battery_chain(coupling, joints, worlds, steps), newton_battery_chain(joints, worlds, steps)]


def main() -> int:
    """Print a Markdown table, and fail if the gradients of like models differ."""
    parser = timing.command_line(__doc__)
    parser.add_argument("--joints", type=int, default=12)
    parser.add_argument("--worlds", type=int, nargs="+", default=[1, 1024])
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--only", nargs="+", choices=CHAINS, default=CHAINS)
    options = timing.start(parser)
    timing.print_headings("Worlds", "Chain", "Limited", "Launch", *timing.PAIR_HEADINGS, "Gradients differ by")
    worst = 0.0
    for worlds in options.worlds:
        for chain in options.only:
            pair = contenders(chain, options.joints, worlds, options.steps)
            own, peer = (contender.gradients() for contender in pair)
            limited, differ = f"{np.mean(peer[0] == 0):.0%}", ""  # a limited effort does not depend on the position
            if not chain.endswith("same tick"):
                gap = np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in zip(own, peer, strict=True)])
                worst, differ = np.maximum(worst, gap), f"{gap:.0e}"
            for launch in timing.LAUNCHES:
                times = timing.time_in_turn([[each.run] for each in pair], launch, options.steps)
                timing.print_row(worlds, chain, limited, launch, *timing.pair_cells(*times), differ)
    return int(not worst < TOLERANCE)


if __name__ == "__main__":
    raise SystemExit(main())
