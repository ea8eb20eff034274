"""Times one implicit step of this library and of newton 1.9, on the same robots, inputs and response object.

    python benchmarks/implicit.py [--joints 12] [--worlds 1 1024] [--device cpu]

Each robot is a chain of coupled revolute joints under a stiff PD drive. ``linear`` has no clamp. ``clamped`` has a
torque-speed envelope and an effort limit, which hold some joints. A step zeroes the output and runs the actuator with
a bias force; refreshing the response is the caller's work and is left out.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

import newton
import numpy as np
import timing
import warp as wp
from linkage import build_model
from newton import actuators as theirs

from actuator_sim import actuators as ours

DT = 0.005
LIBRARIES = (
    (ours.Actuator, ours.DrivePD, ours.ClampingDCMotor, ours.ClampingMaxEffort),
    (theirs.Actuator, theirs.ActuatorControlPD, theirs.ClampingEffortSpeed, theirs.ClampingMaxEffort),
)


def build_steps(model: newton.Model, clamped: bool) -> list[tuple[Callable[[], None], wp.array]]:
    """Return our step and then newton's, each with the array that it writes."""
    size, random = model.joint_dof_count, np.random.default_rng(0)
    array = partial(wp.array, dtype=wp.float32, device=model.device)
    filled = partial(wp.full, size, dtype=wp.float32, device=model.device)
    state, position = model.state(), random.uniform(-1, 1, size)
    state.joint_q.assign(array(position))
    state.joint_qd.assign(array(random.normal(0, 0.5, size)))
    targets = {"joint_target_q": array(position + random.normal(0, 0.01, size)), "joint_target_qd": filled(0.0)}
    bias, response = array(random.normal(0, 2, size)), theirs.JointSpaceResponse(model)
    response.refresh(state)

    def step(actuator: ours.Actuator, control: SimpleNamespace) -> None:
        control.joint_f.zero_()
        actuator.step(state, control, dt=DT, bias_force=bias)

    steps = []
    for Actuator, PD, Envelope, Limit in LIBRARIES:
        clamps = [Envelope(filled(60.0), filled(20.0), filled(50.0)), Limit(filled(30.0))] if clamped else []
        indices = wp.array(np.arange(size), dtype=wp.uint32, device=model.device)
        actuator = Actuator(indices, PD(filled(2000.0), filled(20.0)), clamping=clamps)
        actuator.set_effort_mode_implicit(response)
        control = SimpleNamespace(**targets, joint_act=filled(0.0), joint_f=filled(0.0))
        steps.append((partial(step, actuator, control), control.joint_f))
    return steps


def main() -> None:
    parser = timing.command_line(__doc__)
    parser.add_argument("--joints", type=int, default=12)
    parser.add_argument("--worlds", type=int, nargs="+", default=[1, 1024])
    options = timing.start(parser)
    timing.print_headings("Worlds", "Drive", "Launch", *timing.PAIR_HEADINGS, "Largest difference N·m")
    for worlds in options.worlds:
        model = build_model(options.joints, worlds)
        for case in ("linear", "clamped"):
            steps, outputs = zip(*build_steps(model, case == "clamped"), strict=True)
            for launch in timing.LAUNCHES:
                times = timing.time_in_turn([[step] for step in steps], launch)
                gap = np.abs(outputs[0].numpy() - outputs[1].numpy()).max()
                timing.print_row(worlds, case, launch, *timing.pair_cells(*times), f"{gap:.0e}")


if __name__ == "__main__":
    main()
